"""What is particular to PostgreSQL: names, NUL, locks, passwords and a server that is down."""

import json
import queue
import re
import socketserver
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from adbc_driver_postgresql import dbapi

from ingest import UsageError
from ingest.core.errors import LeaseLostError, PermanentError, TransientError
from ingest.delivery.errors import cause_of
from ingest.delivery.push import push
from ingest.delivery.request import PushRequest
from ingest.delivery.watch import Watch
from tests.delivery.targets import Postgres, cells
from tests.lake.writer import rows, unit
from tests.support.servers.postgres import PASSWORD, query


def command(*arguments):
    arguments = [sys.executable, "-m", "ingest", "push", *arguments]
    return subprocess.run(arguments, capture_output=True, text=True)


def test_the_command_takes_its_password_from_libpq(writer, postgres, monkeypatch):
    writer.publish(unit(), pa.table({"UF": ["AC", "RR"], "N": [1, 2], "other": [3, 4]}))
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    query(postgres.url, "CREATE SCHEMA health")
    url = postgres.url.replace(f":{PASSWORD}", "")
    options = "--table", "health.stays", "--where", "uf = 'RR'", "--columns", "n, UF"
    done = command(writer.location, "sih/rd", url, *options, "--json")
    report = json.loads(done.stdout)
    counts = [report[name] for name in ("added", "replaced", "removed", "unchanged", "rows")]
    assert (counts, report["table"]) == ([1, 0, 0, 0, 1], "health.stays")
    assert postgres.table("health.stays").to_pylist() == [{"n": 2, "uf": "RR", "_unit": 1}]
    assert command(writer.location, "sih/rd", postgres.url, *options).stdout == (
        "health.stays: 0 units added, 0 replaced, 0 removed, 1 unchanged. "
        "Wrote 0 rows; the table has 1.\n"
    )


def test_no_message_or_report_holds_the_password(writer, lake, postgres):
    writer.publish(unit(), rows(1))
    url = postgres.url
    in_query = f"{url.replace(f':{PASSWORD}', '')}?password={PASSWORD}"
    assert PASSWORD not in lake.push("sih/rd", url).model_dump_json()
    assert PASSWORD not in lake.push("sih/rd", in_query).model_dump_json()
    for wrong, kind, cause in [
        (url.replace(PASSWORD, f"{PASSWORD}x"), UsageError, "authentication failed"),
        (url.replace(f":{PASSWORD}", ""), UsageError, "no password"),
        (f"{url}x", UsageError, "does not exist"),
        (f"{url}?nope=1", UsageError, "nope"),
        (f"postgresql://ingest:{PASSWORD}@127.0.0.1:9/d", TransientError, "refused"),
        (url.replace(PASSWORD, f"{PASSWORD}%zz"), UsageError, "%25"),
        (url.replace(PASSWORD, f"x/{PASSWORD}"), UsageError, "%2F"),
        (f"{in_query}&{PASSWORD}", UsageError, "is written"),
        (url.replace("postgresql", "mysql"), UsageError, "is written"),
        (f"host=127.0.0.1 port=9 password={PASSWORD}", UsageError, "is written"),
    ]:
        with pytest.raises(kind, match=cause) as raised:
            lake.push("sih/rd", wrong)
        assert PASSWORD not in f"{raised.value} {raised.value.__cause__}"


def test_names_that_postgresql_would_cut_or_refuse_stay_apart(writer, lake, postgres):
    names = ["ç" * 40 + "a", "ç" * 40 + "b", "XMIN", "x" * 63]
    table = 'Odd"; DROP TABLE x; --'
    for number in range(2):
        writer.publish(unit(), pa.table({name: [name + str(number)] for name in names}))
        lake.push("sih/rd", postgres.url, table=table)
    found = postgres.table('"Odd""; DROP TABLE x; --"')
    assert list(found.to_pylist()[0].values())[:4] == [f"{name}1" for name in names]
    assert [name[:4] for name in found.column_names[:3]] == ["çççç", "çççç", "xmin"]
    assert found.column_names[3] == "x" * 63
    tables = {lake.push("sih/rd", postgres.url, table="t" * 63 + end).table for end in "ab"}
    assert len(tables) == 2


def test_a_unit_that_takes_many_messages_arrives_whole(writer, lake, postgres):
    numbers = [number if number % 7 else None for number in range(20_000)]
    kinds = [pa.int64(), pa.string(), pa.decimal128(22, 2), pa.bool_(), pa.float64()]
    table = pa.table([pa.array(numbers).cast(kind) for kind in kinds], list("abcde"))
    writer.publish(unit(), table)
    lake.push("sih/rd", postgres.url)
    assert postgres.table().select(list("abcde")).cast(table.schema).equals(table)


def test_a_nul_is_marked_with_a_warning(writer, lake, postgres):
    writer.publish(unit(), rows("a\0b", None, "c"))
    with pytest.warns(UserWarning, match="NUL.*in value"):
        lake.push("sih/rd", postgres.url)
    assert postgres.table()["value"].to_pylist() == ["a\ufffdb", None, "c"]


def test_a_nul_in_a_name_does_not_end_the_statement(writer, lake, postgres):
    writer.publish(unit(), pa.table({"a\0b": [1], "a\0c": [2]}))
    lake.push("sih/rd", postgres.url)
    assert list(postgres.table().to_pylist()[0].values())[:2] == [1, 2]


def test_accents_survive_in_a_latin1_database(writer, lake, postgres_server):
    query(postgres_server.url(), "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    url = postgres_server.url("latin")
    writer.publish(unit(), rows("São"))
    lake.push("sih/rd", url)
    assert query(url, "SELECT length(value) FROM sih_rd") == [(3,)]
    writer.publish(unit(), rows("🦟"))
    with pytest.raises(PermanentError, match="LATIN1"):
        lake.push("sih/rd", url)


def test_a_dropped_table_is_made_again_and_its_successor_is_not_ours(writer, lake, postgres):
    writer.publish(unit(), rows(1))
    for _ in range(2):
        assert lake.push("sih/rd", postgres.url).added == 1
        query(postgres.url, "DROP TABLE sih_rd")
    postgres.make_foreign()
    with pytest.raises(UsageError, match="did not make"):
        lake.push("sih/rd", postgres.url)


def test_views_and_indexes_stay_and_a_view_in_the_way_is_named(writer, lake, postgres):
    writer.publish(unit("a"), rows(1))
    lake.push("sih/rd", postgres.url)
    query(postgres.url, "CREATE VIEW totals AS SELECT sum(value)::int FROM sih_rd")
    query(postgres.url, "CREATE INDEX mine ON sih_rd (value)")
    writer.publish(unit("b"), pa.table({"value": [2], "new": [1]}))
    lake.push("sih/rd", postgres.url)
    writer.publish(unit("c"), rows("x"))
    with pytest.raises(PermanentError, match=r"view totals.*Drop what depends"):
        lake.push("sih/rd", postgres.url, accept_types=True)
    assert query(postgres.url, "TABLE totals") == [(3,)]
    query(postgres.url, "DROP VIEW totals")
    assert lake.push("sih/rd", postgres.url, accept_types=True).unchanged == 2
    assert query(postgres.url, "SELECT 1 FROM pg_indexes WHERE indexname = 'mine'")


def test_a_long_query_holds_up_a_new_column_but_not_other_readers(writer, lake, postgres):
    writer.publish(unit("a"), rows(1))
    lake.push("sih/rd", postgres.url)
    writer.publish(unit("b"), pa.table({"new": [2]}))
    impatient = Postgres(f"{postgres.url}?options=-c%20lock_timeout%3D30s")
    with ThreadPoolExecutor(1) as pool:
        with dbapi.connect(postgres.url) as slow, slow.cursor() as cursor:
            cursor.execute("LOCK sih_rd IN ACCESS SHARE MODE")
            pushing = pool.submit(lake.push, "sih/rd", postgres.url)
            postgres.wait_for_a_blocked_session()
            assert len(cells(impatient.table())) == 1
        assert pushing.result().added == 1


def test_a_push_catches_up_after_the_server_was_down(writer, lake, postgres, postgres_server):
    writer.publish(unit(), rows(1))
    postgres_server.stop()
    try:
        with pytest.raises(TransientError, match="Push again"):
            lake.push("sih/rd", postgres.url)
    finally:
        postgres_server.start()
    assert lake.push("sih/rd", postgres.url).rows == 1


class Recorder(Watch):
    def __init__(self, **limits):
        super().__init__(**limits)
        self.told, self.cancelled = queue.Queue(), False

    def waiting_for(self, what):
        self.told.put(what)

    def is_cancelled(self):
        return self.cancelled


def test_a_push_names_the_lock_and_its_holder_and_can_be_cancelled(writer, lake, postgres):
    writer.publish(unit(), rows(1))
    lake.push("sih/rd", postgres.url)
    writer.publish(unit(), rows(2))
    request, watch = PushRequest(target=postgres.url), Recorder()
    with (
        ThreadPoolExecutor(2) as pool,
        dbapi.connect(f"{postgres.url}?application_name=metabase") as other,
        other.cursor() as cursor,
    ):
        cursor.execute("LOCK sih_rd IN SHARE MODE")
        pushing = pool.submit(push, writer.store, "sih/rd", request, watch)
        told = watch.told.get(timeout=60)
        assert re.search(r"lock on sih_rd, held by session \d+ \(user ingest, metabase", told)
        waiting = "SELECT application_name FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
        assert query(postgres.url, waiting) == [("ingest push sih/rd",)]
        with pytest.raises(TransientError, match=r"too long.*ingest push sih/rd") as raised:
            push(writer.store, "sih/rd", request, Watch(lock_seconds=3))
        assert cause_of(raised.value) == "postgres-55P03"
        watch.cancelled = True
        with pytest.raises(LeaseLostError):
            pushing.result(60)
        assert query(postgres.url, waiting) == []
    assert postgres.table()["value"].to_pylist() == [1]


def test_a_table_in_a_publication_has_its_units_replaced(writer, lake, postgres):
    writer.publish(unit(), rows(1))
    lake.push("sih/rd", postgres.url)
    query(postgres.url, "CREATE PUBLICATION everything FOR ALL TABLES")
    query(postgres.url, "CREATE USER clerk PASSWORD 'clerk'")
    query(postgres.url, "GRANT ALL ON sih_rd, _ingest_pushes TO clerk")
    clerk = postgres.url.replace(f"ingest:{PASSWORD}", "clerk:clerk")
    writer.publish(unit(), rows(2))
    with pytest.raises(UsageError, match=r'TABLE "public"\."sih_rd" REPLICA IDENTITY FULL'):
        lake.push("sih/rd", clerk)
    assert lake.push("sih/rd", postgres.url).replaced == 1
    writer.publish(unit(), rows(3))
    assert lake.push("sih/rd", clerk).replaced == 1
    assert postgres.table()["value"].to_pylist() == [3]


@pytest.mark.parametrize(("width", "state"), [(1601, "54011"), (1100, "54000")])
def test_a_table_that_is_too_wide_gets_a_short_error(writer, lake, postgres, width, state):
    writer.publish(unit(), pa.table({f"c{number}": [number] for number in range(width)}))
    with pytest.raises(PermanentError, match="--columns") as raised:
        lake.push("sih/rd", postgres.url)
    assert (cause_of(raised.value), len(str(raised.value)) < 400) == (f"postgres-{state}", True)
    assert lake.push("sih/rd", postgres.url, columns="c1").rows == 1


@pytest.mark.parametrize(("state", "kind"), [("55000", PermanentError), ("55P03", TransientError)])
def test_an_error_is_classed_by_its_code(writer, lake, postgres, state, kind):
    writer.publish(unit(), rows(1))
    lake.push("sih/rd", postgres.url)
    body = f"BEGIN RAISE 'não' USING ERRCODE = '{state}', DETAIL = NEW::text; END"
    query(postgres.url, f"CREATE FUNCTION f() RETURNS trigger AS $${body}$$ LANGUAGE plpgsql")
    query(postgres.url, "CREATE TRIGGER t BEFORE INSERT ON sih_rd FOR ROW EXECUTE FUNCTION f()")
    writer.publish(unit(), rows(987654321))
    with pytest.raises(kind, match="push: não") as raised:
        lake.push("sih/rd", postgres.url)
    assert "987654321" not in str(raised.value)
    assert cause_of(raised.value) == f"postgres-{state}"


@pytest.mark.parametrize(
    ("state", "text", "kind"),
    [
        ("28P01", 'autenticação do tipo senha falhou para o usuário "a"', UsageError),
        ("3D000", 'o banco de dados "d" não existe', UsageError),
        ("53300", 'conexões demais para o papel "password"', TransientError),
        ("57P03", "o sistema de banco de dados está iniciando", TransientError),
    ],
)
def test_a_refused_login_is_classed_by_its_code_in_any_language(writer, lake, state, text, kind):
    class Refusing(socketserver.StreamRequestHandler):
        def handle(self):
            self.rfile.read(int.from_bytes(self.rfile.read(4)) - 4)
            fields = f"SFATAL\0C{state}\0M{text}\0\0".encode()
            self.wfile.write(b"E" + (len(fields) + 4).to_bytes(4) + fields)

    writer.publish(unit(), rows(1))
    with socketserver.TCPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"postgresql://a@127.0.0.1:{server.server_address[1]}/d?sslmode=disable"
        try:
            with pytest.raises(kind, match=f": {text}"):
                lake.push("sih/rd", url)
        finally:
            server.shutdown()

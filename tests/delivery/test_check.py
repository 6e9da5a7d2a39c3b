"""A push can be tried against its real target, and that changes nothing."""

from pathlib import Path

from adbc_driver_postgresql import dbapi

from ingest.core.findings import doubts
from ingest.delivery.push import check
from ingest.delivery.request import PushRequest
from tests.lake.writer import rows, unit
from tests.support.servers.postgres import PASSWORD, query


def problems(store, url, dataset="sih/rd", **options):
    return [one.text for one in doubts(check(store, dataset, PushRequest(target=url, **options)))]


def test_a_missing_database_schema_and_column_are_each_found(writer, postgres):
    writer.publish(unit(), rows(1))
    column, database = problems(writer.store, f"{postgres.url}x", where="nope = 1")
    assert ("nope" in column, "does not exist" in database) == (True, True)
    column, schema = problems(writer.store, postgres.url, table="gone.t", columns=("nope",))
    assert ("nope" in column, "schema gone does not exist" in schema) == (True, True)
    assert problems(None, postgres.url, table="gone.t") == [schema]
    (note,) = check(writer.store, "sim/do", PushRequest(target=postgres.url, where="a = 1"))
    assert (note.level, note.code) == ("note", "not-checked")


def test_a_check_writes_nothing_and_foresees_a_hold(writer, lake, target):
    writer.publish(unit("a"), rows(1))
    assert check(writer.store, "sih/rd", PushRequest(target=target.url)) == []
    if hasattr(target, "location"):
        assert not Path(target.location).exists()
    else:
        assert query(target.url, "SELECT 1 FROM pg_tables WHERE schemaname = 'public'") == []
    lake.push("sih/rd", target.url)
    writer.publish(unit("b"), rows("x"))
    (problem,) = problems(writer.store, target.url)
    assert "--accept-types" in problem
    assert problems(writer.store, target.url, accept_types=True) == []
    assert len(target.table()) == 1


def test_a_check_finds_missing_rights_and_waits_for_no_lock(writer, lake, postgres):
    writer.publish(unit(), rows(1))
    query(postgres.url, "CREATE USER guest PASSWORD 'guest'")
    query(postgres.url, "REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    (problem,) = problems(writer.store, postgres.url.replace(f"ingest:{PASSWORD}", "guest:guest"))
    assert "may not create tables" in problem
    lake.push("sih/rd", postgres.url)
    with dbapi.connect(postgres.url) as other, other.cursor() as cursor:
        cursor.execute("LOCK sih_rd")
        assert problems(writer.store, postgres.url) == []

"""What every target promises. It is compared with `ingest sql`, cell for cell."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest

import ingest
from ingest import UsageError
from ingest.core.errors import LeaseLostError, PermanentError
from ingest.core.model import Failure
from ingest.core.value import replace
from ingest.decoding.descriptions import describe
from ingest.delivery.push import push as push_watched
from ingest.delivery.request import PushRequest
from ingest.delivery.rows import Rows
from ingest.delivery.watch import Watch
from ingest.lake.metadata import manifest_store
from ingest.lake.metadata.manifest import Identity, Manifest, Restamp
from ingest.lake.storage import object_keys
from tests.decoding.kits import DecodedLake, cnv, definition
from tests.delivery.targets import Postgres, cells
from tests.lake.writer import KEY, Writer, month, now, rows, unit

JANUARY, FEBRUARY, MARCH = (month("AC", 2024, number) for number in (1, 2, 3))

also_on_s3 = pytest.mark.parametrize("target", ["postgres", "delta", "delta_s3"], indirect=True)


def expected(lake, query='FROM "sih/rd"'):
    return cells(pa.table(lake.sql(query).arrow()))


def push(lake, target, **options):
    """Added, replaced, removed, unchanged and rows, once the target is seen to be right."""
    report = lake.push("sih/rd", target.url, **options)
    query = f'SELECT {options.get("columns", "*")} FROM "sih/rd"'
    wanted = expected(lake, f"{query} WHERE {options.get('where', 'true')}")
    assert cells(target.table()) == wanted
    assert report.total_rows == len(wanted)
    return report.added, report.replaced, report.removed, report.unchanged, report.rows


def edit(writer, one, change):
    key = object_keys.manifest_key(one.dataset, one.id)
    manifest_store.update(writer.store, key, lambda old: old.with_last(change(old.current)))


def fail(writer, one):
    failed = replace(Manifest.blank(Identity.of(one)), failure=Failure(reason="503", since=now()))
    manifest_store.save(writer.store, failed, manifest_store.load(writer.store, failed.key))


@contextmanager
def watching(target):
    """Gives the list of all that a reader saw meanwhile."""
    seen, stop = [], threading.Event()

    def watch():
        while not stop.is_set():
            seen.append(cells(target.table()))
            stop.wait(0.2)

    with ThreadPoolExecutor(1) as pool:
        reader = pool.submit(watch)
        try:
            yield seen
        finally:
            stop.set()
        reader.result()


def filled(table):
    """PostgreSQL gets a new column, still empty, before it gets the rows."""
    return table and [{k: v for k, v in row.items() if v is not None} for row in table]


@also_on_s3
def test_only_the_units_that_differ_are_moved(writer, lake, target):
    writer.publish(JANUARY, [rows(1, 2), rows(3)])
    writer.publish(FEBRUARY, rows(4))
    writer.publish(month("RR", 2024, 1), rows(1).slice(0, 0))
    assert push(lake, target) == (3, 0, 0, 0, 4)
    assert push(lake, target) == (0, 0, 0, 3, 0)
    writer.publish(FEBRUARY, rows(5, 6))
    writer.publish(MARCH, rows(7))
    assert push(lake, target) == (1, 1, 0, 2, 3)
    lake.remove("sih/rd", "RDAC2401")
    lake.gc(keep_versions=0)
    assert push(lake, target) == (0, 0, 1, 3, 0)
    lake.remove("sih/rd")
    assert push(lake, target) == (0, 0, 3, 0, 0)
    assert push(lake, target) == (0, 0, 0, 0, 0)
    writer.publish(JANUARY, rows(8))
    assert push(lake, target) == (1, 0, 0, 0, 1)


def test_units_that_share_a_partition_or_a_source_are_told_apart(writer, lake, target):
    writer.publish(unit("a", id="first"), rows(1, 1))
    writer.publish(unit("a", id="second"), rows(1))
    push(lake, target)
    writer.publish(unit("a", id="first"), {"x": rows(2), "y": rows(3)})
    assert push(lake, target) == (0, 1, 0, 1, 2)


def test_a_file_that_becomes_final_with_the_same_bytes_is_updated(writer, lake, target):
    writer.publish(unit(release="preliminary"), rows(1))
    push(lake, target)
    edit(
        writer, unit(), lambda v: v.with_restamp(Restamp(at=now(), files=v.files, release="final"))
    )
    assert push(lake, target) == (0, 1, 0, 0, 1)
    assert cells(target.table())[0]["_preliminary"] is False


def test_columns_come_and_go_and_types_widen(writer, lake, target):
    writer.publish(JANUARY, pa.table({"n": pa.array([1], pa.int32()), "at": [date(2024, 1, 2)]}))
    push(lake, target)
    writer.publish(FEBRUARY, pa.table({"new": ["x"], "seen": [datetime(2024, 2, 1, tzinfo=UTC)]}))
    assert push(lake, target) == (1, 0, 0, 1, 1)
    noon = datetime.fromisoformat("2024-03-01T12:00")
    writer.publish(MARCH, pa.table({"N": [Decimal("2.50")], "at": [noon]}))
    moved = push(lake, target)
    assert moved == ((1, 0, 0, 2, 1) if isinstance(target, Postgres) else (1, 2, 0, 0, 3))
    writer.publish(month("AC", 2024, 4), pa.table({"n": ["007"], "at": ["soon"]}))
    push(lake, target, accept_types=True)
    assert [row["n"] for row in cells(target.table())] == ["1", None, "2.50", "007"]
    for name in ("RDAC2404", "RDAC2403", "RDAC2402"):
        lake.remove("sih/rd", name)
        push(lake, target, accept_types=True)
    writer.publish(unit("unpartitioned", partitions={"kind": "a b/c"}), pa.table({"n": ["x"]}))
    push(lake, target, accept_types=True)


def test_a_change_of_filter_or_columns_is_applied_to_the_whole_table(writer, lake, target):
    for one in (JANUARY, FEBRUARY):
        writer.publish(one, pa.table({"UF": ["AC", "RR", "RR"], "n": [1, 2, 3]}))
    assert push(lake, target, where="uf = 'RR'") == (2, 0, 0, 0, 4)
    assert push(lake, target, where="uf = 'RR'") == (0, 0, 0, 2, 0)
    assert push(lake, target, where="uf = 'AC' AND month = 2") == (0, 2, 0, 0, 1)
    assert push(lake, target, where="uf = 'AC' AND month = 2") == (0, 0, 0, 2, 0)
    assert push(lake, target, where="uf = 'AC'", columns="N, year") == (0, 2, 0, 0, 2)
    assert push(lake, target) == (0, 2, 0, 0, 6)
    for options, cause in [
        ({"where": "nope = 1"}, "nope"),
        ({"where": "true; SELECT 1"}, "(?i)syntax|expression"),
        ({"columns": "n,UFF"}, "Did you mean UF"),
    ]:
        with pytest.raises(UsageError, match=cause):
            lake.push("sih/rd", target.url, **options)
    assert push(lake, target) == (0, 0, 0, 2, 0)


def test_a_filter_is_applied_again_when_a_type_changes_its_meaning(writer, lake, target):
    writer.publish(JANUARY, rows(9, 10))
    push(lake, target, where="value > '9'")
    writer.publish(FEBRUARY, rows("x"))
    assert push(lake, target, where="value > '9'", accept_types=True) == (1, 1, 0, 0, 1)


def test_a_change_of_decoding_is_applied_to_the_whole_table(target, tmp_path):
    site = DecodedLake(tmp_path)

    def kit(label):
        files = {"RD2008.DEF": definition("XSex, SEXO, 1, SEXO.CNV")}
        site.kit("sih", files | {"SEXO.CNV": cnv("1 1", (label, "1"))})

    def moved(decoded=True):
        report = site.lake.push("sih/rd", target.url, decoded=decoded)
        wanted = site.lake.sql('FROM "sih/rd"', decoded=decoded).arrow()
        assert cells(target.table()) == cells(pa.table(wanted))
        return report.added, report.replaced

    kit("Masc")
    site.data("sih/rd", "2022-01", SEXO=["1"])
    assert [moved(False), moved(), moved()] == [(1, 0), (0, 1), (0, 0)]
    site.data("sih/rd", "2022-02", SEXO=["3"])
    assert moved() == (1, 0)
    kit("Masculino")
    assert moved() == (0, 2)
    assert {row["sexo_label"] for row in cells(target.table())} == {"Masculino", None}
    site.data("sih/rd", "2022-03", SEXO=["1"], sex=["the file's own"])
    assert [moved(), moved(False)] == [(1, 2), (0, 3)]


def test_a_lake_on_s3_is_pushed_too(target, delta_s3, tmp_path):
    writer = Writer(f"{delta_s3.location}-lake", tmp_path)
    writer.publish(JANUARY, rows(1, 2))
    assert push(ingest.Lake(writer.location), target) == (1, 0, 0, 0, 2)


def test_every_type_keeps_its_extreme_values(writer, lake, target):
    amounts = ["0", "-0.01", "10000.00", "100000000.10", "9" * 36 + ".99", "-10000000000000000"]
    columns = {
        "amount": pa.array(map(Decimal, amounts), pa.decimal128(38, 2)),
        "fraction": pa.array(map(Decimal, ["0.00001", "-0.000000001", "0.1"]), pa.decimal128(9, 9)),
        "tiny": pa.array([-128, 127], pa.int8()),
        "byte": pa.array([255], pa.uint8()),
        "large": [-(2**63), 2**63 - 1],
        "huge": pa.array([2**64 - 1], pa.uint64()),
        "single": pa.array([0.1], pa.float32()),
        "double": [0.1, float("inf"), 5e-324],
        "flag": [True, False],
        "day": [date(1, 1, 1), date(9999, 12, 31), date(1899, 12, 30)],
        "moment": [datetime.fromisoformat("9999-12-31T23:59:59.999999")],
        "zoned": pa.array([1], pa.timestamp("ms", "America/Manaus")),
        "nanos": pa.array([-1000], pa.timestamp("ns")),
        "bytes": [b"\0\xff", b""],
        "text": ["", " ação 🦟 ", "\\N", "a\tb\r\n\\.\n", "'); DROP TABLE sih_rd; --"],
        "nothing": [None],
    }
    arrays = {name: pa.array(values) for name, values in columns.items()}
    padded = {n: pa.concat_arrays([a, pa.nulls(7 - len(a), a.type)]) for n, a in arrays.items()}
    writer.publish(JANUARY, pa.table(padded))
    push(lake, target)


def test_lists_and_times_arrive_as_themselves_or_as_text(writer, lake, target):
    writer.publish(unit(), pa.table({"a": [[1, 2]], "b": [{"c": "d"}], "t": [time(1, 2, 3)]}))
    lake.push("sih/rd", target.url)
    (row,) = cells(target.table())
    in_postgres, in_delta = ["[1,2]", '{"c":"d"}', time(1, 2, 3)], [[1, 2], {"c": "d"}, "01:02:03"]
    assert [row[n] for n in "abt"] == (in_postgres if isinstance(target, Postgres) else in_delta)


def test_odd_names_stay_names(writer, lake, target):
    names = ['a"; DROP TABLE sih_rd; --', "it's", "a.b", "$1", "%s", "Nº de óbitos (%)", "select"]
    names += ["`", "back\\slash", "_unit_", "n", "state_"]
    for number, name in enumerate("aba"):
        writer.publish(unit(name), pa.table({one: [f"{one}{number}"] for one in names}))
        push(lake, target)


def test_a_files_own_unit_column_gets_a_suffix(writer, lake, target):
    writer.publish(unit(), pa.table({"_unit": ["ward 3"]}))
    lake.push("sih/rd", target.url)
    assert cells(target.table())[0]["_unit_2"] == "ward 3"


@also_on_s3
def test_a_table_that_ingest_did_not_make_is_left_alone(writer, lake, target):
    writer.publish(unit(), rows(1))
    target.make_foreign()
    with pytest.raises(UsageError, match="Ingest did not make it"):
        lake.push("sih/rd", target.url)
    assert cells(target.table()) == [{"value": 7}]


def test_the_table_of_another_dataset_is_left_alone(writer, lake, target):
    writer.publish(unit(), rows(1))
    writer.publish(unit(dataset="sih_rd"), rows(2))
    push(lake, target)
    with pytest.raises(UsageError, match="holds the dataset sih/rd"):
        lake.push("sih_rd", target.url)
    assert push(lake, target) == (0, 0, 0, 1, 0)


def test_units_that_someone_deleted_from_the_target_come_back(writer, lake, target):
    writer.publish(JANUARY, rows(1))
    writer.publish(FEBRUARY, rows(2))
    push(lake, target)
    for condition in ("value = 1", "true"):
        target.delete(condition)
        push(lake, target)


@pytest.mark.parametrize("damage", ["object", "manifest", "count", "value"])
def test_a_push_that_cannot_give_every_row_changes_nothing(writer, lake, target, damage):
    writer.publish(unit(), rows(1))
    writer.publish(unit("other"), rows(2))
    push(lake, target)
    before = cells(target.table())
    writer.publish(unit("other"), rows(3))
    writer.publish(unit(), rows(4, 5))
    if damage == "count":
        edit(writer, unit(), lambda v: replace(v, outputs=(replace(v.outputs[0], rows=3),)))
    elif damage == "value":
        writer.publish(unit(), pa.table({"at": pa.array([1], pa.timestamp("ns"))}))
    else:
        writer.remove(KEY, writer.manifest(unit()).current.outputs[0].file)
    if damage == "manifest":
        writer.overwrite(object_keys.manifest_key("sih/rd", "RDAC2401"), b"{")
    with pytest.raises(PermanentError, match="--columns" if damage == "value" else "ingest verify"):
        lake.push("sih/rd", target.url)
    assert filled(cells(target.table())) == before


@also_on_s3
def test_a_push_killed_at_any_step_leaves_the_old_rows_or_the_new(
    writer, lake, target, killer, tmp_path, monkeypatch
):
    """Each kill leaves its remains for the next push, which gets one step further."""
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    scenes = [
        [(JANUARY, rows(1, 2)), (FEBRUARY, rows(3))],
        [(JANUARY, rows(4, 5)), (MARCH, pa.table({"value": [6], "new": ["x"]}))],
        [(JANUARY, rows("text", "more"))],
    ]
    before = None
    with watching(target) as seen:
        states = [before]
        for scene in scenes:
            for one, content in scene:
                writer.publish(one, content)
            states.append(after := filled(expected(lake)))
            outcomes = []
            while killer.kills_at(len(outcomes), lake.location, target.url):
                outcomes.append(filled(cells(target.table())))
                assert outcomes[-1] in (before, after), len(outcomes)
            assert (outcomes[:3], outcomes[-1]) == ([before] * 3, after)
            assert push(lake, target)[:3] == (0, 0, 0)
            before = after
    assert seen
    assert list(temporary.iterdir()) == []
    assert [table for table in seen if filled(table) not in states] == []


@pytest.mark.parametrize("change", ["first", "rows", "type"])
@also_on_s3
@pytest.mark.posix
def test_of_two_racing_pushes_the_newer_rows_stay(
    writer, lake, target, change, killer, monkeypatch
):
    """The slow push has its snapshot, and stalls in its rows while the lake moves on."""
    writer.publish(JANUARY, rows(1, 2))
    states = [None]
    if change != "first":
        push(lake, target)
        states = [expected(lake)]
    writer.publish(FEBRUARY, pa.table({"value": ["3" if change == "type" else 3], "new": [1]}))
    states.append(expected(lake))
    stalled, resume, batches = threading.Event(), threading.Event(), Rows._batches

    def stalling(*arguments):
        yield from batches(*arguments)
        if not stalled.is_set():
            stalled.set()
            resume.wait(60)

    monkeypatch.setattr(Rows, "_batches", stalling)
    with ThreadPoolExecutor(2) as pool:
        slow = pool.submit(lake.push, "sih/rd", target.url, accept_types=True)
        try:
            assert stalled.wait(60)
            assert filled(cells(target.table())) == filled(states[0])
            writer.publish(FEBRUARY, rows(4, 5))
            states.append(expected(lake))
            with watching(target) as seen:
                fast = pool.submit(killer.kills_at, None, lake.location, target.url)
                if isinstance(target, Postgres):
                    target.wait_for_a_blocked_session()
                else:
                    fast.result()
                resume.set()
                slow.result(), fast.result()
        finally:
            resume.set()
    assert cells(target.table()) == states[-1]
    assert [table for table in seen if filled(table) not in map(filled, states)] == []
    assert push(lake, target)[:3] == (0, 0, 0)


def test_real_death_records_of_three_layouts_equal_the_query(samples, target, lake):
    widths = []
    for year in (1997, 2009, 2022):
        ingest.run([str(samples / f"dbc/DORR{year}.dbc")], lake.location, dataset="sih/rd")
        lake.push("sih/rd", target.url)
        found, wanted = cells(target.table()), expected(lake)
        is_equal = found == wanted  # Kept apart, so that a failure prints no record.
        assert is_equal
        widths.append(len(wanted[0]))
    assert len(set(widths)) == 3
    assert len(wanted) == sum(file.rows for file in lake.ls()) > 5000


def test_columns_carry_their_descriptions_and_others_comments_stay(writer, lake, target):
    writer.publish(JANUARY, pa.table({"SEXO": ["1"], "IDADE": [1], "unknown": [1]}))
    push(lake, target)
    target.comment("IDADE", "mine")
    writer.publish(FEBRUARY, pa.table({"VAL_TOT": [1]}))
    push(lake, target)
    comments = target.comments()
    assert comments["sexo"] == describe("sih/rd", "SEXO") is not None
    assert comments["val_tot"] == describe("sih/rd", "VAL_TOT") is not None
    assert (comments["idade"], comments["unknown"]) == ("mine", None)


def test_a_push_that_is_cancelled_at_any_moment_commits_nothing(writer, lake, target):
    class Cancelling(Watch):
        def __init__(self, after):
            super().__init__()
            self.answers = iter([False] * after)

        def is_cancelled(self):
            return next(self.answers, True)

    writer.publish(JANUARY, rows(1))
    push(lake, target)
    before, request = cells(target.table()), PushRequest(target=target.url)
    writer.publish(JANUARY, rows(2))
    for after in itertools.count():
        with suppress(LeaseLostError):
            push_watched(writer.store, "sih/rd", request, Cancelling(after))
            break
        assert cells(target.table()) == before
    assert after >= 3
    assert cells(target.table()) == expected(lake)


def test_one_table_of_a_dataset_is_pushed_with_its_own_columns(writer, lake, target):
    named = {"table": "sih_rd"} if isinstance(target, Postgres) else {}
    writer.publish(JANUARY, {"beds": pa.table({"beds": [1]}), "staff": pa.table({"staff": [2]})})
    writer.publish(FEBRUARY, {"beds": pa.table({"beds": [3]}), "staff": pa.table({"staff": [4]})})
    assert lake.push("sih/rd/beds", target.url, **named).rows == 2
    writer.publish(FEBRUARY, {"rooms": rows(5), "staff": pa.table({"staff": [4]})})
    assert lake.push("sih/rd/beds", target.url, **named).removed == 1
    assert cells(target.table()) == expected(lake, 'FROM "sih/rd/beds"')
    assert "staff" not in target.table().column_names


def test_a_unit_that_gains_partitions_is_pushed_again(writer, lake, target):
    writer.publish(unit("alone"), rows(1))
    writer.publish(JANUARY, rows(2))
    push(lake, target)
    writer.lake_writer.set_partitions("sih/rd", "alone", FEBRUARY.partitions)
    assert push(lake, target) == (0, 1, 0, 1, 1)


def test_a_push_names_the_file_that_is_absent(writer, lake, target):
    writer.publish(JANUARY, rows(1))
    fail(writer, FEBRUARY)
    with pytest.warns(UserWarning, match=FEBRUARY.name):
        report = lake.push("sih/rd", target.url)
    assert (report.rows, [one.level for one in report.findings]) == (1, ["doubt"])

import datetime as dt
import pickle
import subprocess
import sys
from decimal import Decimal
from itertools import product

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

from ingest import Lake, UsageError
from ingest.core.errors import PermanentError
from ingest.core.value import replace
from ingest.lake.query import duckdb_view, snapshot
from ingest.lake.query.pruning import pruned
from ingest.lake.query.type_promotion import widen
from tests.lake.writer import Writer, month, now, rows, unit

OLD = pa.table(
    {
        "contador": [9, 10, 100],
        "DAY": [dt.date(1997, 1, 2), None, dt.date(9999, 1, 1)],
        "tags": [[1], [], None],
        "PRICE": [1, 2, 2**62],
        "gone": ["a", "b", "c"],
    }
)
NEW = pa.table({"CONTADOR": ["007"], "DAY": ["0/0"], "PRICE": [Decimal("0.25")], "Year": ["own"]})


def drifting(lake, old=OLD):
    lake.publish(month("RR", 2022, 1, release="preliminary"), NEW)
    lake.publish(month("AC", 1997, 12), [old[:2], old[:0], old[2:]])


def query(lake, text, as_of=None):
    result = Lake(lake.location, pytest.fail).sql(text, as_of)
    return [dict(zip(result.columns, row, strict=True)) for row in result.fetchall()]


def by_view(lake, text):
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute(duckdb_view.create_view(lake.location, snapshot.take(lake.store, "sih/rd")))
    return connection.sql(text).to_arrow_table().to_pylist()


def test_layouts_unite_under_the_newest_spelling_without_loss(every_lake):
    drifting(every_lake)
    old_source = "ftp://origin.test/RDAC9712{}.dbc".format
    assert every_lake.table().to_pydict() == {
        "CONTADOR": ["9", "10", "100", "007"],
        "DAY": ["1997-01-02", None, "9999-01-01", "0/0"],
        "PRICE": [1, 2, 2**62, Decimal("0.25")],
        "Year_2": [None, None, None, "own"],
        "tags": [[1], [], None, None],
        "gone": ["a", "b", "c", None],
        "state": ["AC", "AC", "AC", "RR"],
        "year": [1997, 1997, 1997, 2022],
        "month": [12, 12, 12, 1],
        "_source": [*map(old_source, "aac"), "ftp://origin.test/RDRR2201.dbc"],
        "_preliminary": [False, False, False, True],
    }


@pytest.mark.parametrize(
    ("condition", "found"),
    [
        (ds.field("CONTADOR") == "10", ["10"]),
        (ds.field("CONTADOR") < "2", ["10", "100", "007"]),
        (ds.field("DAY").isin(["9999-01-01", "x"]), ["100"]),
        (ds.field("PRICE") < Decimal("1.5"), ["9", "007"]),
        (ds.field("gone").is_null(), ["007"]),
    ],
)
def test_a_filter_on_a_renamed_or_retyped_column_finds_its_rows(disk, condition, found):
    drifting(disk)
    table = Lake(disk.location).dataset("sih/rd").to_table(filter=condition)
    assert table["CONTADOR"].to_pylist() == found


def test_pandas_polars_and_other_processes_read_the_same_table(lake):
    drifting(lake)
    dataset = Lake(lake.location).dataset("sih/rd")
    assert isinstance(dataset, ds.Dataset)
    assert dataset.to_table().to_pandas()["CONTADOR"].tolist() == ["9", "10", "100", "007"]
    frame = pl.scan_pyarrow_dataset(dataset).filter(pl.col("year") < 2000).collect()
    assert frame["CONTADOR"].to_list() == ["9", "10", "100"]
    assert pickle.loads(pickle.dumps(dataset)).to_table() == dataset.to_table()


@pytest.mark.parametrize(
    "where", ["", "WHERE year > 0", "WHERE _source LIKE '%c.dbc' OR month = 1"]
)
def test_sql_and_the_printed_view_give_the_datasets_rows(tmp_path, where):
    lake = Writer(str(tmp_path / "year=1" / "it's [here]"), tmp_path)
    old = OLD.drop_columns("tags").append_column("File_Index", pa.array("xyz"))
    lake.publish(month("RR", 2022, 1, release="preliminary"), NEW)
    lake.publish(month("AC", 1997, 11), old[:1])
    lake.publish(month("AC", 1997, 12), [old[:2], old[:0], old[2:]])
    whole = lake.table().to_pylist()
    wanted = whole[3:] if "LIKE" in where else whole
    text = f'SELECT * FROM "sih/rd" {where} ORDER BY year, month, PRICE'
    assert query(lake, text) == by_view(lake, text) == wanted
    assert by_view(lake, 'SELECT DISTINCT month FROM "sih/rd" WHERE month = 12') == [{"month": 12}]


@pytest.mark.parametrize("where", ["year = 2022", "month IN (1, 2)", "state > 'AC'"])
def test_a_filter_on_a_partition_opens_no_other_file(lake, where):
    drifting(lake, OLD.drop_columns("tags"))
    key = snapshot.take(lake.store, "sih/rd").files[0].place
    lake.overwrite(key, bytes(len(lake.read(key))))
    lake.remove(*lake.keys("_ingest/index/"))
    dataset = f'SELECT CONTADOR FROM "sih/rd" WHERE {where}'
    assert query(lake, dataset) == [{"CONTADOR": "007"}]
    with pytest.raises(PermanentError, match="ingest verify"):
        lake.table()


@pytest.mark.parametrize(
    "where",
    [
        "year = 2021 AND month = 2",
        "year = 2021 OR month = 2",
        "year BETWEEN 2021 AND 2030 AND value > 5",
        "year = 2020 OR value = 8",
        "year = 1900",
        "month = 02 AND state = 'RR'",
        "month = '02'",
        "year = 2020 AND value < (SELECT count(*) FROM {table}) - 3",
        "month IS NULL",
        "month IS NOT NULL AND state <> 'AC'",
        "month NOT IN (1, 3)",
        "NOT (month = 1)",
        "month IS DISTINCT FROM 1",
        "_preliminary",
        "NOT _preliminary AND year > 2020.5",
        "year = (SELECT max(year) FROM {table} WHERE state = 'AC' AND month = 1)",
    ],
)
def test_skipping_files_loses_no_row(disk, where):
    periods = product(("AC", "RR"), (2020, 2021), (1, 2))
    for value, (state, year, number) in enumerate(periods, 1):
        release = "preliminary" if value % 3 else "final"
        disk.publish(month(state, year, number, release=release), rows(value))
    disk.publish(replace(month("SP", 2021, 1), partitions={"state": "SP", "year": "2021"}), rows(9))
    text = f"SELECT value FROM {{table}} WHERE {where} ORDER BY 1".format(table='"sih/rd"')
    assert query(disk, text) == by_view(disk, text)


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("-- a month\nFROM \"sih/rd\" t WHERE year = 2022 AND state = 'RR' AND PRICE < 1;", 1),
        ('(SELECT 1 FROM "sih/rd" WHERE year = 2022)', 1),
        ('FROM "sih/rd" WHERE year = 2022 OR month = 12', None),
        ('FROM "sih/rd" AS t(year) WHERE year = 2022', None),
        ('FROM "sih/rd" WHERE year = 2022 USING SAMPLE 1', None),
        ('FROM "sih/rd" WHERE year = 2022 UNION ALL FROM "sih/rd"', None),
        ('WITH "sih/rd" AS (SELECT 2022 AS year) FROM "sih/rd" WHERE year = 2022', None),
        ('FROM "sih/rd" WHERE year = 2022; FROM "sih/rd"', None),
    ],
)
def test_only_a_simple_query_is_pruned_before_duckdb_sees_it(disk, text, kept):
    drifting(disk)
    part = pruned(duckdb.connect(), snapshot.take(disk.store, "sih/rd"), text)
    assert (part and len(part.files)) == kept
    assert not kept or len(query(disk, text)) == 1


def test_a_dataset_of_unlike_files_is_never_misread(disk, tmp_path):
    drifting(disk)
    dataset = Lake(disk.location).dataset("sih/rd")
    old = dataset.filter(ds.field("year") < 2000).filter(ds.field("gone") > "a")
    for same in (old, pickle.loads(pickle.dumps(old)), old.sort_by("PRICE")):
        assert same.to_table(columns=["CONTADOR"]).to_pydict() == {"CONTADOR": ["10", "100"]}
    assert (dataset.count_rows(), dataset.head(1)["CONTADOR"].to_pylist()) == (4, ["9"])
    assert dataset.to_table(columns={"n": ds.field("CONTADOR")})["n"][0].as_py() == "9"
    assert duckdb.from_arrow(dataset).filter("CONTADOR = '10'").count("*").fetchall() == [(1,)]
    ds.write_dataset(dataset, tmp_path / "copy", format="parquet")
    assert ds.dataset(tmp_path / "copy").to_table()["CONTADOR"].null_count == 0
    with pytest.raises(OSError, match="read this dataset with scanner"):
        ds.Scanner.from_dataset(dataset).to_table()


def test_a_process_ends_cleanly_while_a_scan_still_reads_ahead(disk):
    for number in range(30):
        disk.publish(unit(f"{number:02}"), pa.table({"A" if number == 29 else "a": range(20_000)}))
    script = f"import ingest; ingest.Lake({disk.location!r}).dataset('sih/rd').head(1)"
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


def test_columns_that_cannot_share_a_type_or_a_name_stay_apart(disk):
    disk.publish(unit("b"), pa.table({"a": [1], "A": [2], "x": [{"k": 1}], "_source": ["own"]}))
    disk.publish(unit("a"), pa.table({"A": [3], "x": [b"\xff"], "n": [None]}))
    assert disk.table().drop_columns(["_source", "_preliminary"]).to_pydict() == {
        "a": [None, 1],
        "A_2": [3, 2],
        "x": [None, {"k": 1}],
        "_source_2": [None, "own"],
        "x_2": [b"\xff", None],
        "n": [None, None],
    }


def test_the_tables_of_an_archive_are_told_apart(disk):
    disk.publish(unit("zip"), {"people": rows(1), "places": rows(2)})
    disk.publish(unit("lone", partitions={"month": "01"}), rows(3))
    found = query(disk, 'SELECT value, _table, month FROM "sih/rd" ORDER BY 1')
    assert [tuple(row.values()) for row in found] == [
        (1, "people", None),
        (2, "places", None),
        (3, None, "01"),
    ]
    assert query(disk, "SELECT value FROM \"sih/rd\" WHERE _table = 'places'") == [{"value": 2}]


EXTREMES = {
    "int8": pa.array([-128], pa.int8()),
    "uint64": pa.array([2**64 - 1], pa.uint64()),
    "int32": pa.array([-(2**31)], pa.int32()),
    "int64": pa.array([2**63 - 1]),
    "float": pa.array([0.5], pa.float32()),
    "double": pa.array([0.1]),
    "decimal": pa.array([Decimal("9" * 30 + ".99")]),
    "fraction": pa.array([Decimal("0." + "1" * 19)]),
    "date": pa.array([dt.date(9999, 12, 31)]),
    "moment": pa.array([dt.datetime.fromisoformat("2020-01-01T01:02:03")], pa.timestamp("ms")),
    "zoned": pa.array([dt.datetime(2020, 1, 1, tzinfo=dt.UTC)]),
    "bool": pa.array([True]),
    "dictionary": pa.array(["x"]).dictionary_encode(),
    "large": pa.array(["y"], pa.large_string()),
}


@pytest.mark.posix
def test_every_pair_of_types_reads_back_as_its_value_or_its_text(disk):
    pairs = [(a, b) for a in EXTREMES for b in EXTREMES if a <= b]
    for side in (0, 1):
        disk.publish(unit(f"u{side}"), pa.table({"+".join(p): EXTREMES[p[side]] for p in pairs}))
    table = disk.table()
    for pair in pairs:
        column = table["+".join(pair)]
        for name, value in zip(pair, column, strict=True):
            original = EXTREMES[name]
            if column.type == pa.string():
                assert value.as_py() == original.cast(pa.string())[0].as_py()
            else:
                assert value.cast(original.type) == original[0]


@pytest.mark.parametrize(
    ("types", "widest"),
    [
        (["int8", "uint32", "null"], "int64"),
        (["int64", "uint64"], "decimal128(20, 0)"),
        (["int64", "decimal128(12, 2)"], "decimal128(21, 2)"),
        (["decimal128(38, 0)", "decimal128(2, 1)"], "string"),
        (["int32", "float"], "double"),
        (["int64", "double"], "string"),
        (["date32[day]", "timestamp[ms]"], "timestamp[us]"),
        (["date32[day]", "timestamp[ns]"], "string"),
        (["timestamp[ms, tz=-03:00]", "timestamp[us, tz=UTC]"], "timestamp[us, tz=UTC]"),
        (["timestamp[ms]", "timestamp[ms, tz=UTC]"], "string"),
    ],
)
def test_types_widen_only_where_nothing_is_lost(types, widest):
    assert widen(types) == widest


def test_the_past_is_given_as_it_was(every_lake):
    lake, moments = every_lake, [now()]
    for one, content in [("a", rows(1)), ("b", rows(5)), ("a", rows(2, 3)), ("a", rows(4))]:
        lake.publish(unit(one), content)
        moments.append(now())
    assert [lake.values(moment) for moment in moments] == [[], [1], [1, 5], [2, 3, 5], [4, 5]]
    total = 'SELECT sum(value) AS n FROM "sih/rd"'
    assert [query(lake, total, moment)[0]["n"] for moment in moments] == [None, 1, 6, 10, 9]


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2026-03-01", "2026-03-01T23:59:59.999999Z"),
        ("2026-03-01 12:00", "2026-03-01T12:00Z"),
        ("2026-03-01T09:00-03:00", "2026-03-01T12:00Z"),
    ],
)
def test_a_time_is_utc_and_a_date_is_its_end(text, moment):
    assert snapshot.parse_moment(text) == dt.datetime.fromisoformat(moment)


def test_wrong_names_get_a_hint(disk, tmp_path):
    disk.publish(unit(), rows(1))
    lake = Lake(tmp_path / "lake")
    assert (lake.datasets(), repr(lake)) == (["sih/rd"], f"Lake({disk.store.location!r})")
    with pytest.raises(UsageError, match="It has sih/rd"):
        lake.dataset("sih/dr")
    with pytest.raises(UsageError, match="is not a time"):
        lake.dataset("sih/rd", as_of="last week")
    with pytest.raises(UsageError, match="There is no lake"):
        Lake(tmp_path / "elsewhere")


def test_reading_writes_nothing(proxied, proxy):
    drifting(proxied)
    proxy.requests.clear()
    assert len(proxied.table()) == 4
    proxied.problems()
    assert not any(request.writes for request in proxy.requests)


@pytest.mark.parametrize(
    "name",
    [
        *("__filename", "__fragment_index", "__batch_index", "__last_in_fragment"),
        *("filename", "file_row_number", "rowid", ".a", "a.b", "[0]", 'say "a"', "*"),
    ],
)
def test_a_column_may_have_a_name_that_an_engine_uses_itself(disk, name):
    disk.publish(unit("a"), pa.table({name: ["own", "other"], "value": [1, 2]}))
    disk.publish(unit("b"), rows(3))
    column = duckdb_view.identifier(name)
    text = f"SELECT {column}, value FROM \"sih/rd\" WHERE {column} = 'own'"
    assert query(disk, text) == by_view(disk, text) == [{name: "own", "value": 1}]
    in_pyarrow = f"{name}_2" if name.startswith("__") else name
    assert disk.table().to_pydict()[in_pyarrow] == ["own", "other", None]


def test_the_printed_view_holds_no_code_that_a_terminal_obeys(disk):
    one = unit(partitions={"kind": "\x9b2J\u202e"})
    disk.publish(one, pa.table({"a\x1b]0;title\x07": [1], "ação\ntotal": [2]}))
    assert Lake(disk.location).view("sih/rd").replace("\n", "").isprintable()
    assert by_view(disk, 'SELECT * EXCLUDE (_source, _preliminary) FROM "sih/rd"') == [
        {"a\\x1b]0;title\\x07": 1, "ação\ntotal": 2, "kind": "\x9b2J\u202e"}
    ]

"""A tool that is given a dataset's folder gets every column and row, or fails loudly."""

import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from ingest.core.options import ConvertOptions
from ingest.lake.maintenance import remove
from ingest.lake.metadata.schema_file import is_schema_file
from tests.lake.writer import before_each, month, rows, unit

TOOLS = {
    "pandas": lambda at: pa.Table.from_pandas(pd.read_parquet(at)),
    "pyarrow": lambda at: ds.dataset(at, partitioning="hive").to_table(),
    "polars": lambda at: pl.read_parquet(at).to_arrow(),
    "polars, lenient": lambda at: pl.read_parquet(at, missing_columns="insert").to_arrow(),
    "DuckDB": lambda at: duckdb.sql(f"FROM '{at}/**/*.parquet'").to_arrow_table(),
    "DuckDB, by name": lambda at: duckdb.sql(
        f"FROM read_parquet('{at}/**/*.parquet', union_by_name = true, hive_partitioning = true)"
    ).to_arrow_table(),
}
LOUD = (pl.exceptions.PolarsError, duckdb.Error)
STORIES = {
    "same": [{"a": ["1"]}, {"a": ["2"]}],
    "gained": [{"a": ["1"]}, {"a": ["2"], "b": ["x"]}],
    "lost": [{"a": ["1"], "b": ["x"]}, {"a": ["2"]}],
    "reordered": [{"a": ["1"], "b": ["x"]}, {"b": ["y"], "a": ["2"]}],
    "case": [{"uf": ["AC"]}, {"UF": ["RR"]}, {"Uf": ["SP"], "b": ["x"]}],
    "number to text": [{"a": [7]}, {"a": ["007"]}],
    "wider decimal": [{"a": [Decimal(1)]}, {"a": [Decimal("22.55")]}],
    "integer to float": [{"a": [2**53 + 1]}, {"a": [0.5]}],
}


def filled(lake, files, partitioned=True, ends=True, numbers=(1, 2, 3)):
    for number, columns in zip(numbers, files, strict=False):
        one = month("AC", 2024, number) if partitioned else unit(f"{number}")
        lake.publish(one, pa.table(columns))
    if ends:
        lake.finish_job(one)
    return f"{lake.location}/sih/rd"


def schema_files(lake):
    return list(filter(is_schema_file, lake.keys()))


def assert_whole(at, files, spelt=str):
    expected = {}
    for columns in files:
        for name, values in columns.items():
            expected.setdefault(name.lower(), set()).update(map(str, values))
    for tool, read in TOOLS.items():
        with suppress(*(LOUD if tool.startswith("polars") or tool == "DuckDB" else ())):
            table, found = read(at), {}
            for name, column in zip(table.column_names, table.columns, strict=True):
                for value in column.drop_null().to_pylist():
                    if name not in ("state", "year", "month"):
                        found.setdefault(spelt(name), set()).add(str(value).removesuffix(".00"))
            assert (found, len(table)) == (expected, len(files)), tool


@pytest.mark.parametrize("partitioned", [True, False])
@pytest.mark.parametrize("story", STORIES)
def test_no_tool_gets_part_in_silence(disk, story, partitioned):
    assert_whole(filled(disk, STORIES[story], partitioned), STORIES[story])
    assert disk.problems() == {}


@pytest.mark.parametrize("numbers", [(1, 2, 3), (3, 2, 1)])
@pytest.mark.parametrize("partitioned", [True, False])
@pytest.mark.parametrize("story", STORIES)
def test_nor_before_the_job_has_ended(disk, story, partitioned, numbers):
    at = filled(disk, STORIES[story], partitioned, ends=False, numbers=numbers)
    assert_whole(at, STORIES[story], str.lower)  # Each spelling is a column until then.


@pytest.mark.parametrize("new", [{"a": ["3"]}, {"c": ["3"]}])
def test_nor_at_any_step_of_a_commit_whose_file_sorts_first(disk, monkeypatch, new):
    at, files = filled(disk, STORIES["gained"]), STORIES["gained"]
    attempt, path = disk.begin(month("AC", 1992, 1), pa.table(new)), Path(at, "state=AC/year=1992")
    before_each(disk.store, monkeypatch, lambda: assert_whole(at, files + [new] * path.exists()))
    attempt.commit()
    assert pd.read_parquet(at, filters=[("year", "<", 2000)])["year"].tolist() == [1992]


def test_writers_that_race_lose_none_of_each_others_columns(lake):
    attempts = [lake.begin(month("AC", 2024, n), pa.table({f"c{n}": [n]})) for n in range(1, 5)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda attempt: attempt.commit(), attempts))
    first = pq.read_schema(io.BytesIO(lake.read(lake.keys("sih/")[0])))
    assert sorted(first.names) == ["c1", "c2", "c3", "c4"]


def test_a_job_that_ends_does_not_take_away_the_column_of_anothers_commit(disk):
    at = filled(disk, [{"a": ["1"]}])
    attempt = disk.begin(month("AC", 2024, 2), pa.table({"a": ["2"], "b": ["x"]}))
    attempt.commit(before_put=lambda: disk.finish_job(unit()))
    assert_whole(at, STORIES["gained"])


def test_a_commit_that_brings_no_column_writes_nothing_for_the_folder(proxied, proxy):
    filled(proxied, STORIES["gained"])
    for number, requests in [(3, ["GET"]), (1, [])]:
        proxy.requests.clear()
        proxied.publish(month("AC", 2024, number), pa.table({"a": ["3"]}))
        ours = (one for one in proxy.requests if "!schema" in one.path or "/columns/" in one.path)
        assert [one.method for one in ours] == requests


def test_a_job_that_ends_leaves_no_made_up_partition(disk):
    at = Path(filled(disk, STORIES["gained"]))
    assert [path.name for path in at.iterdir()] == ["state=AC"]


def test_the_tables_of_an_archive_lie_in_the_datasets_own_folder(disk):
    disk.publish(unit("x"), {"a": rows(1), "b": pa.table({"other": [2]})})
    disk.finish_job(unit("x"))
    assert {key.rpartition("/")[0] for key in disk.keys("sih/")} == {"sih/rd"}
    assert pd.read_parquet(f"{disk.location}/sih/rd").count().to_dict() == {"value": 1, "other": 1}


def test_files_beside_partitions_are_read_too_or_the_folder_is_refused(disk):
    at = filled(disk, [{"value": [1]}])
    disk.publish(unit("loose"), rows(2))
    disk.finish_job(unit())
    assert sorted(pd.read_parquet(at)["value"]) == [1, 2]
    # Spark would skip the loose file, but refuses a folder that is no partition.
    assert [key.count("/") for key in schema_files(disk) if "=" not in key] == [3]


def test_the_schema_file_is_there_only_while_it_is_needed_and_always_first(lake):
    filled(lake, STORIES["same"])
    assert schema_files(lake) == []
    for one in (month("AC", 2025, 1), month("AC", 1992, 1)):
        lake.publish(one, pa.table({"a": ["3"], "b": ["x"]}))
        assert (schema_files(lake)[0], lake.problems()) == (lake.keys("sih/")[0], {})
        lake.finish_job(one)
        assert (schema_files(lake), lake.problems()) == (lake.keys("sih/")[:1], {})
    lake.remove(*schema_files(lake))
    assert "may miss columns" in "".join(lake.problems().values())
    remove.retire(lake.store, [lake.manifest(month("AC", year, 1)) for year in (1992, 2025)])
    assert schema_files(lake) == []


def test_a_dropped_column_leaves_the_schema_file(disk):
    at = filled(disk, [{"a": [1], "CPF": ["x"]}, {"b": [1]}])
    again = pa.table({"a": [1], "CPF": ["x"]})
    disk.publish(month("AC", 2024, 1), again, options=ConvertOptions(drop_columns=("CPF",)))
    disk.finish_job(unit())
    assert sorted(ds.dataset(at).schema.names) == ["a", "b"]


def test_only_the_visible_copy_is_respelled_and_it_is_made_again_if_it_is_lost(disk):
    at, odd = filled(disk, [{"uf": ["AC"]}, {"UF": ["RR"]}, {"UF": ["SP"]}]), month("AC", 2024, 1)
    (key,) = disk.manifest(odd).data_keys
    assert ds.dataset(f"{disk.location}/{disk.file(odd)}").schema.names == ["uf"]
    disk.remove(key)
    assert disk.state(odd).intact
    assert pd.read_parquet(at)["UF"].tolist() == ["AC", "RR", "SP"]
    assert (disk.problems(), schema_files(disk)) == ({}, [])


def test_a_quiet_night_costs_no_more_where_the_files_differ(proxied, proxy):
    filled(proxied, STORIES["case"])
    proxy.requests.clear()
    proxied.lake_writer.dataset_state("sih/rd")
    assert [request.method for request in proxy.requests] == ["GET"] * 3

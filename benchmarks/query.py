"""A 10,000-file dataset: queries beside DuckDB on a plain glob."""

import argparse
import hashlib
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ingest.core.model import Column, FetchedFile, Table, Unit
from ingest.core.options import ConvertOptions
from ingest.lake.query import snapshot
from ingest.lake.storage import open_store
from ingest.lake.writer import LakeWriter

BENCH = Path(__file__).parent.parent / ".bench" / "query"
DATASET = "sih/rd"
STATES = [f"{first}{second}" for first in "ABC" for second in "ABCDEFGHI"]
ROWS = 2000
ONE_MONTH = "WHERE year = 2020 AND month = 6"
SELECT = "SELECT count(*), sum(AMOUNT), count(DISTINCT CODE_01) FROM"

PLAIN_DUCKDB = """
import duckdb, json, sys
duckdb.execute("SET enable_progress_bar = false")
print(json.dumps(duckdb.sql(sys.argv[1]).fetchall()))
"""


def layout(year):
    """Like SIH RD, it gains columns over the years, and one of them changes case."""
    chance = random.Random(year)
    width = 113 if year >= 2014 else 86 if year >= 2008 else 41
    columns = {
        f"CODE_{number:02}": [f"{chance.randrange(50):04}" for _ in range(ROWS)]
        for number in range(width - 2)
    }
    columns["AMOUNT"] = [chance.randrange(10_000) for _ in range(ROWS)]
    columns["CONTADOR" if year >= 2000 else "contador"] = list(range(ROWS))
    return pa.table(columns)


def units(count):
    for number in range(count):
        months, state = divmod(number, len(STATES))
        year, month = 2025 - months // 12, months % 12 + 1
        name = f"RD{STATES[state]}{year}{month:02}"
        partitions = {"state": STATES[state], "year": str(year), "month": str(month)}
        source = f"ftp://origin.test/{name}.dbc"
        yield Unit(
            id=name, source=source, dataset=DATASET, name=name, files=(), partitions=partitions
        )


def publish(lake_writer, unit, data):
    sha256 = hashlib.sha256(unit.id.encode()).hexdigest()
    file = FetchedFile(url=unit.source, name=unit.name, size=1, sha256=sha256, proof="size")
    draft = lake_writer.draft(
        unit, lake_writer.observe(unit), [file], ConvertOptions(), 1, keep_raw=False
    )
    columns = tuple(Column(name=field.name, type=str(field.type)) for field in data.schema)
    table = Table(name=None, rows=len(data), rows_by_file=(len(data),), columns=columns)
    with tempfile.NamedTemporaryFile() as output:
        with pq.ParquetWriter(output.name, data.schema, compression="zstd") as writer:
            writer.write_table(data)
            writer.add_key_value_metadata(dict(draft.footer(table)))
        draft.commit([], [(table, Path(output.name))], lambda: None)


def fill(location, count):
    lake_writer = LakeWriter(location)
    lake_writer.check()
    every = list(units(count))
    layouts = {year: layout(int(year)) for year in {u.partitions["year"] for u in every}}
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda unit: publish(lake_writer, unit, layouts[unit.partitions["year"]]), every
            )
        )
    lake_writer.refresh(DATASET)


def timed(command):
    """Wall seconds, the answer, and CPU seconds."""
    start, used = time.perf_counter(), sum(os.times()[2:4])
    (row,) = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    answer = list(row.values() if isinstance(row, dict) else row)
    return time.perf_counter() - start, answer, sum(os.times()[2:4]) - used


def ours(lake, where):
    query = f'{SELECT} "{DATASET}" {where}'
    return [sys.executable, "-m", "ingest", "sql", str(lake), query, "--json"]


def plain(lake, where):
    files = f"read_parquet('{lake}/{DATASET}/**/*.parquet')"
    return [sys.executable, "-c", PLAIN_DUCKDB, f"{SELECT} {files} {where}"]


def opened_by_one_month(lake):
    """Every other object is blanked in a copy of the lake, so opening one would fail."""
    with tempfile.TemporaryDirectory(dir=BENCH) as folder:
        copy = Path(folder) / "lake"
        shutil.copytree(lake, copy, copy_function=os.link)
        kept = 0
        for data_file in snapshot.take(open_store(str(copy)), DATASET).files:
            path = copy / data_file.place
            if data_file.manifest.period == "2020-06":
                kept += 1
            else:
                size = path.stat().st_size
                path.unlink()
                with path.open("wb") as file:
                    file.truncate(size)
        assert timed(ours(copy, ONE_MONTH))[1] == timed(ours(lake, ONE_MONTH))[1]
    return kept


def queries(count, runs):
    lake = BENCH / f"lake-{count}"
    if not (lake / "_ingest" / "index").is_dir():
        shutil.rmtree(lake, ignore_errors=True)
        fill(str(lake), count)
    print("| Query | Tool | Wall | CPU |\n|---|---|---|---|")
    for label, where in (("One month", ONE_MONTH), ("Full scan", "")):
        commands = {"`ingest sql`": ours(lake, where), "DuckDB, plain glob": plain(lake, where)}
        results = [[timed(command) for command in commands.values()] for _ in range(runs)]
        assert len({str(result[1]) for run in results for result in run}) == 1, results
        for tool, column in zip(commands, zip(*results, strict=True), strict=True):
            wall, cpu = (statistics.median(result[n] for result in column) for n in (0, 2))
            print(f"| {label} | {tool} | {wall:.2f} s | {cpu:.2f} s |")
    print(f"\nOne month needs {opened_by_one_month(lake)} of {count:,} files.\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    queries(arguments.files, arguments.runs)


if __name__ == "__main__":
    main()

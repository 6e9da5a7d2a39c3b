"""A push to PostgreSQL beside dlt on the same Parquet: python -m benchmarks.push

Each contender is a whole process, and fills a new database of one local server. dlt is installed
under .bench/. It loads Parquet through ADBC, which is its fastest way; `--dlt csv` tries the other.
"""

import argparse
import json
import random
import shutil
import sys
import tempfile
import time
from datetime import date, timedelta
from decimal import Decimal

import pyarrow as pa

from benchmarks import convert
from benchmarks.query import DATASET, publish, units
from ingest.lake.writer import LakeWriter
from tests.support.servers.postgres import postgres, query

convert.ENVIRONMENTS["dlt"] = "dlt[postgres,parquet]==1.31.0 adbc-driver-postgresql==1.13.0"
PEER = convert.PROJECT / "benchmarks" / "push_peers.py"


def admissions(rows, seed):
    """Twelve columns, most of them short codes, as in a DATASUS file."""
    chance = random.Random(seed)

    def numbers(limit):
        return [chance.randrange(limit) for _ in range(rows)]

    widths = enumerate([13, 6, 6, 10, 4, 4, 2, 1])
    columns = {f"CODE_{n}": [f"{x:0{width}}" for x in numbers(10**width)] for n, width in widths}
    columns["DAYS"], columns["AMOUNT"] = numbers(60), numbers(10_000)
    columns["PRICE"] = pa.array([Decimal(n) / 100 for n in numbers(10**6)], pa.decimal128(12, 2))
    columns["ADMITTED"] = [date(2024, 1, 1) + timedelta(days) for days in numbers(365)]
    return pa.table(columns)


def fill(lake, count, rows):
    if not (lake / "_ingest" / "index").is_dir():
        shutil.rmtree(lake, ignore_errors=True)
        writer, data = LakeWriter(str(lake)), admissions(rows, 0)
        writer.check()
        for unit in units(count):
            publish(writer, unit, data)
        writer.dataset_state(DATASET)


def measure(label, *command):
    start = time.perf_counter()
    run = convert.run(*command)
    wall = time.perf_counter() - start
    print(f"| {label} | {wall:.1f} s | {run.cpu:.1f} s | {run.megabytes:.0f} MB |", flush=True)
    return wall, run.printed


def totals(url, table):
    return query(url, f"SELECT count(*), sum(amount)::text, sum(price)::text FROM {table}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=10_000, help="in each unit")
    parser.add_argument("--dlt", nargs="*", choices=["parquet", "csv"], default=["parquet"])
    parser.add_argument("--prepare", action="store_true", help="only install dlt and fill the lake")
    given = parser.parse_args()
    lake = convert.BENCH / "push" / f"lake-{given.units}-{given.rows}"
    fill(lake, given.units, given.rows)
    peer = convert.peer_python("dlt") if given.dlt else None
    if given.prepare:
        return
    with postgres(durable=True) as server:
        print(f"| {given.units * given.rows:,} rows | Wall | CPU of the client | Peak memory |")
        print("|---|--:|--:|--:|")
        url = server.new_database()
        push = sys.executable, "-m", "ingest", "push", lake, DATASET, url, "--json"
        ours, _ = measure("Ingest", *push)
        wanted = totals(url, "sih_rd")
        assert wanted[0][0] == given.units * given.rows
        publish(LakeWriter(str(lake)), next(units(1)), admissions(given.rows, 0))
        report = json.loads(measure(f"Ingest, 1 unit of {given.units:,} changed", *push)[1])
        assert (report["replaced"], totals(url, "sih_rd")) == (1, wanted)
        theirs = []
        for file_format in given.dlt:
            # The next contender must not share the machine with this one's vacuum or checkpoint.
            query(server.url(), f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")
            url = server.new_database()
            with tempfile.TemporaryDirectory(dir=convert.BENCH) as work:
                command = peer, PEER, lake / DATASET, url, file_format, work
                theirs.append(measure(f"dlt, by {file_format}", *command)[0])
            assert totals(url, "peer.sih_rd") == wanted
    if theirs:
        print(f"\nIngest is {min(theirs) / ours:.2f} times as fast as dlt at its fastest.")


if __name__ == "__main__":
    main()

"""A push to PostgreSQL beside dlt on the same Parquet: python -m benchmarks.push

The contenders take turns, as whole processes, and each fills a new database of one local server.
dlt is installed under .bench/. It loads Parquet through ADBC, which is its fastest way;
`--dlt csv` tries the other.
"""

import argparse
import json
import random
import shutil
import sys
import tempfile
from collections import defaultdict
from datetime import date, timedelta
from decimal import Decimal
from functools import partial
from statistics import median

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


def totals(url, table):
    return query(url, f"SELECT count(*), sum(amount)::text, sum(price)::text FROM {table}")


def ours(url, lake, rows):
    """A first push, and one after a unit has changed."""
    push = sys.executable, "-m", "ingest", "push", lake, DATASET, url, "--json"
    first = convert.run(*push)
    wanted = totals(url, "sih_rd")
    publish(LakeWriter(str(lake)), next(units(1)), admissions(rows, 0))
    second = convert.run(*push)
    assert (json.loads(second.printed)["replaced"], totals(url, "sih_rd")) == (1, wanted)
    return {"Ingest": first, "Ingest, one unit changed": second}, wanted


def dlt(url, lake, file_format):
    with tempfile.TemporaryDirectory(dir=convert.BENCH) as work:
        run = convert.run(convert.peer_python("dlt"), PEER, lake / DATASET, url, file_format, work)
    return {f"dlt, by {file_format}": run}, totals(url, "peer.sih_rd")


def take_turns(contenders, rounds, rows):
    """The first round does not count: the server then creates the WAL files that it reuses."""
    results = defaultdict(list)
    with postgres(durable=True) as server:
        answers = []
        for contender in contenders * (rounds + 1):
            url = server.new_database()
            runs, answer = contender(url)
            answers.append(answer)
            assert answer == answers[0]
            assert answer[0][0] == rows
            for name, run in runs.items():
                results[name].append(run)
            # The next contender must not share the machine with this one's vacuum or checkpoint.
            query(server.url(), f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")
    return {name: runs[1:] for name, runs in results.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=10_000, help="in each unit")
    parser.add_argument("--dlt", nargs="*", choices=["parquet", "csv"], default=["parquet"])
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    lake = convert.BENCH / "push" / f"lake-{given.units}-{given.rows}"
    fill(lake, given.units, given.rows)
    contenders = [partial(ours, lake=lake, rows=given.rows)]
    contenders += [partial(dlt, lake=lake, file_format=one) for one in given.dlt]
    results = take_turns(contenders, given.rounds, given.units * given.rows)
    print(
        f"| {given.units * given.rows:,} rows | Wall | Each run | CPU of the client | Peak memory |"
    )
    print("|---|--:|--:|--:|--:|")
    for name, runs in results.items():
        wall, cpu = median(run.wall for run in runs), median(run.cpu for run in runs)
        each, peak = ", ".join(f"{run.wall:.1f}" for run in runs), max(r.megabytes for r in runs)
        print(f"| {name} | {wall:.1f} s | {each} | {cpu:.1f} s | {peak:.0f} MB |")


if __name__ == "__main__":
    main()

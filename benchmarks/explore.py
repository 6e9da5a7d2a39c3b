"""/explore on 10 million invented deaths, beside DuckDB on a plain glob, and under 20 questions."""

import argparse
import shutil
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import duckdb
import httpx
import numpy as np
import pyarrow as pa

from benchmarks.dashboard import timed
from benchmarks.query import publish
from ingest.sources.datasus.catalogue import STATES
from tests.decoding.kits import DecodedLake
from tests.lake.writer import unit
from tests.support.fleet import Fleet, wait_until
from tests.support.servers.redis import RedisServer, free_port
from tests.web.support import answers

BENCH = Path(__file__).parent.parent / ".bench" / "explore"
YEARS = range(2018, 2023)
QUESTIONS = {
    "State by year": "by=state&across=year",
    "Two of the file's columns": "by=RACACOR&across=SEXO",
    "Age group by sex, both decoded": "by=age_group&across=sex",
    "The 20 first municipalities, for one chapter": "by=municipality&top=20&in.icd_chapter=IX",
}
AT_ONCE = 20


def fill(folder, rows):
    lake, chance = DecodedLake(folder), np.random.default_rng(0)
    lake.references()
    files = [(state, year) for state in STATES for year in YEARS]
    for number, (state, year) in enumerate(files):
        count = len(range(number, rows, len(files)))
        values = {
            "SEXO": ["1", "2"],
            "RACACOR": list("12345"),
            "IDADE": [f"4{age:02}" for age in range(100)],
            "CODMUNRES": [f"14{place:04}" for place in range(200)],
            "CAUSABAS": [f"{letter}{code:03}" for letter in "CIJRX" for code in range(400)],
            "DTOBITO": [
                f"{day:02}{month:02}{year}" for day in range(1, 29) for month in range(1, 13)
            ],
        }
        data = {
            name: pa.array(it).take(chance.integers(len(it), size=count))
            for name, it in values.items()
        }
        identity = {
            "id": f"datasus:sim/do/{state}/{year}",
            "partitions": {"state": state, "year": str(year)},
        }
        publish(lake.lake_writer, unit(f"DO{state}{year}", "sim/do", **identity), pa.table(data))
    lake.lake_writer.refresh("sim/do")


def measure(lake, runs, folder):
    def load(path):
        reply = http.get(path)
        assert "<tfoot>" in reply.text or path == "/", reply.text[-3000:]
        reply.raise_for_status()

    def median(work, *arguments):
        return statistics.median(timed(work, *arguments) for _ in range(runs))

    paths = {name: f"/explore?dataset=sim/do&{query}" for name, query in QUESTIONS.items()}
    with RedisServer(folder) as redis, Fleet(folder, redis.url, {"INGEST_LAKE": lake}) as fleet:
        http = httpx.Client(base_url=f"http://127.0.0.1:{free_port()}", timeout=90)
        fleet.start("serve", "--port", http.base_url.port)
        wait_until(lambda: answers(http), "the server")
        yield "The form, on the first visit", f"{timed(http.get, '/explore?dataset=sim/do'):.2f} s"
        for name, path in paths.items():
            first = timed(load, path)
            yield f"{name}, with its chart", f"{median(load, path):.2f} s, {first:.2f} s at first"
        yield "The first page, alone", f"{median(load, '/'):.2f} s"
        with ThreadPoolExecutor(AT_ONCE) as pool:
            asked = [
                pool.submit(timed, load, path) for path in ([*paths.values()] * AT_ONCE)[:AT_ONCE]
            ]
            pages = []
            while not all(each.done() for each in asked):
                pages.append(timed(load, "/"))
                wait(asked, timeout=0.5)
        yield (
            f"The first page, beside {AT_ONCE} questions",
            f"{statistics.median(pages):.2f} s, {max(pages):.2f} s at most",
        )
        yield (
            f"The last of those {AT_ONCE} answers",
            f"{max(each.result() for each in asked):.2f} s",
        )
    plain = f"SELECT RACACOR, SEXO, count(*) FROM '{lake}/sim/do/**/DO*.parquet' GROUP BY ALL"
    yield (
        "DuckDB alone, two of the file's columns",
        f"{median(lambda: duckdb.sql(plain).fetchall()):.2f} s",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    kept = BENCH / str(options.rows)
    if not (kept / "filled").exists():
        shutil.rmtree(kept, ignore_errors=True)
        kept.mkdir(parents=True)
        fill(kept, options.rows)
        (kept / "filled").touch()
    print(f"| Case, with {options.rows:,} rows | Result |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for case, result in measure(kept / "lake", options.runs, folder):
            print(f"| {case} | {result} |", flush=True)


if __name__ == "__main__":
    main()

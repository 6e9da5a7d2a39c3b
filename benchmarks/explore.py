"""/explore on 10 million invented deaths, beside DuckDB on a plain glob, and under 20 questions."""

import argparse
import shutil
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait

import duckdb
import httpx

from benchmarks.dashboard import timed
from benchmarks.tabulate import BENCH, fill
from tests.support.fleet import Fleet, wait_until
from tests.support.servers.redis import RedisServer, free_port
from tests.web.support import answers

QUESTIONS = {
    "State by year": "by=state&across=year",
    "Two of the file's columns": "by=RACACOR&across=SEXO",
    "Age group by sex, both decoded": "by=age_group&across=sex",
    "Municipal rates of one chapter": "by=municipality&rate=100000&in.icd_chapter=IX",
}
AT_ONCE = 20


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
    print(f"| Case, with {options.rows:,} rows | Result |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for case, result in measure(kept / "lake", options.runs, folder):
            print(f"| {case} | {result} |", flush=True)


if __name__ == "__main__":
    main()

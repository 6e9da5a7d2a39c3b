"""The dashboard's pages on a lake of 10,000 units, beside `ingest coverage` of the same lake."""

import argparse
import shutil
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil

from benchmarks.query import DATASET, layout, publish, units
from ingest.lake.writer import LakeWriter
from ingest.service.client import Client
from tests.support.fleet import Fleet, ingest, wait_until
from tests.support.servers.redis import RedisServer, free_port
from tests.web.support import answers

BENCH = Path(__file__).parent.parent / ".bench" / "dashboard"
PAGES = {"The first page": "/", "A dataset's page": f"/datasets/{DATASET}"}


def fill(lake, count):
    """No page reads a row, so each unit has one. Only the newest year has all 113 columns."""
    writer = LakeWriter(str(lake))
    writer.check()
    wide = layout(2025).slice(0, 1)
    narrow = wide.select(["AMOUNT"])

    def add(unit):
        publish(writer, unit, wide if unit.partitions["year"] == "2025" else narrow)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, units(count)))
    writer.refresh(DATASET)


def timed(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def measure(lake, count, runs, folder):
    def is_whole(path):
        return f"{count:,}" in http.get(path).text

    def load(path):
        assert is_whole(path), f"{path} lacks the lake's figures"

    def cpu():
        return sum(psutil.Process(server.pid).cpu_times()[:2])

    with RedisServer(folder) as redis, Fleet(folder, redis.url, {"INGEST_LAKE": lake}) as fleet:
        http = httpx.Client(base_url=f"http://127.0.0.1:{free_port()}", timeout=60)
        server = fleet.start("serve", "--port", http.base_url.port)
        wait_until(lambda: "dashboard are at" in server.log.read_text(), "the server")
        cold = timed(wait_until, lambda: answers(http) and is_whole("/"), "the first reading")
        yield "From the server's start to its first whole page", f"{cold:.2f} s"
        for name, path in PAGES.items():
            # A job that ends makes the server read the lake again, while it serves pages.
            Client(redis.url).submit("http://127.0.0.1:9/a.csv", lake).cancel()
            slowest = max(timed(load, path) for _ in range(runs))
            yield f"{name}, just after a job has ended", f"{slowest:.2f} s at most"
            wait_until(lambda: not psutil.Process(server.pid).cpu_percent(0.5), "the reading")
            before = cpu()
            median = statistics.median(timed(load, path) for _ in range(runs))
            yield name, f"{median:.2f} s, {(cpu() - before) / runs:.2f} s of CPU"
    yield "`ingest coverage`", f"{timed(ingest, 'coverage', lake):.2f} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    lake = BENCH / f"lake-{options.units}"
    if not (lake / "_ingest" / "index").is_dir():
        shutil.rmtree(lake, ignore_errors=True)
        fill(lake, options.units)
    print(f"| Case, with {options.units:,} units | Result |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for case, result in measure(lake, options.units, options.runs, folder):
            print(f"| {case} | {result} |", flush=True)


if __name__ == "__main__":
    main()

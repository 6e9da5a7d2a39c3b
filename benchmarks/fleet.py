"""The fleet on a real Redis, with default settings: recovery, scaling, fairness and a soak."""

import argparse
import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil

from ingest.service.client import Client
from tests.support.fleet import Fleet, wait_until
from tests.support.origins.ftp import Fault, FtpOrigin, put
from tests.support.servers.redis import RedisServer

RIGGED = [sys.executable, "-P", str(Path(__file__).parents[1] / "tests/e2e/rigged.py")]
CSV = b"a,b\n" + b"1,2\n" * 2500


class Rig(NamedTuple):
    fleet: Fleet
    client: Client
    ftp: FtpOrigin
    redis: RedisServer
    lake: Path


@contextmanager
def rig(**env: object) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (
            RedisServer(folder, persistent=True) as redis,
            FtpOrigin(folder / "origin") as ftp,
            Fleet(folder, redis.url, {"GATE": folder / "gate", **env}) as fleet,
        ):
            yield Rig(fleet, Client(redis.url), ftp, redis, folder / "lake")


def offer(ftp: FtpOrigin, folder: str, count: int) -> str:
    for number in range(count):
        put(ftp.folder, f"{folder}/{number}.csv", CSV + f"{folder},{number}\n".encode())
    return f"{ftp.url}/{folder}/"


def recovery() -> None:
    print("| kill -9 of | during | seconds until the step runs again |\n|---|---|---|")
    for victim, step in [
        *(("the host", step) for step in ("listing", "download", "conversion")),
        *(("its Celery workers", step) for step in ("listing", "download", "conversion")),
        *(("their children", step) for step in ("listing", "conversion")),
    ]:
        print(f"| {victim} | {step} | {_recover(victim, step):.1f} |", flush=True)


def _recover(victim: str, step: str) -> float:
    with rig() as (fleet, client, ftp, _, lake):
        entered = fleet.folder / "gate.entered"
        entered.touch()
        put(ftp.folder, "gated.csv", CSV)
        ftp.script("/", Fault(stall=0 if step == "listing" else None))
        ftp.script("/gated.csv", Fault(stall=0 if step == "download" else None))
        starts = {
            "listing": lambda: len(ftp.requests("LIST")),
            "download": lambda: len(ftp.requests("RETR")),
            "conversion": lambda: len(entered.read_text().split()),
        }[step]
        host = fleet.worker("a", command=RIGGED)
        job = client.submit(f"{ftp.url}/gated.csv", lake)
        wait_until(starts)
        spare = fleet.worker("b", command=RIGGED)
        wait_until(lambda: "is up" in spare.log.read_text())
        workers, killed = psutil.Process(host.pid).children(), time.monotonic()
        if victim == "the host":
            host.kill()
        for worker in workers if victim != "the host" else []:
            for process in worker.children() if victim == "their children" else [worker]:
                process.send_signal(signal.SIGKILL)
        wait_until(lambda: starts() > 1)
        seconds = time.monotonic() - killed
        (fleet.folder / "gate").touch()
        assert job.wait(60).state == "succeeded"
        return seconds


def scaling() -> None:
    print("| workers | files a second | share of linear |\n|---|---|---|")
    rates = {}
    for workers in (1, 2, 4, 8):
        with rig(INGEST_HOST_CONNECTIONS=16) as (fleet, client, ftp, redis, lake):
            for number in range(workers):
                fleet.worker(str(number), concurrency=1)
            ftp.rate = len(CSV)  # One second for each file, on each connection.
            wait_until(lambda: redis.client.zcard("ingest:hosts") == workers)  # noqa: B023
            client.submit(offer(ftp, "warm", 2 * workers), lake).wait()
            report = client.submit(offer(ftp, "timed", 12 * workers), lake).wait()
            assert report.counts["published"] == 12 * workers
        rates[workers] = 12 * workers / (report.finished_at - report.created_at).total_seconds()
        share = rates[workers] / rates[1] / workers
        print(f"| {workers} | {rates[workers]:.2f} | {share:.0%} |", flush=True)


def backfill(count: int = 50_000) -> None:
    print(f"| one file, submitted while {count:,} are | seconds to its download | to its end |")
    print("|---|---|---|")
    with rig() as (fleet, client, ftp, redis, lake):
        source = offer(ftp, "backfill", count)
        fleet.worker()
        client.submit(offer(ftp, "warm", 1), lake).wait()
        big = client.submit(source, lake)
        for phase in ("planned", "mirrored"):
            if phase == "mirrored":
                wait_until(lambda: big.status(limit=0).counts["published"] > 200, seconds=600)
            small, start = client.submit(offer(ftp, phase, 1), lake), time.monotonic()
            wait_until(lambda: f"/{phase}/0.csv" in ftp.requests("RETR"))  # noqa: B023
            began = time.monotonic() - start
            assert small.wait(60).state == "succeeded"
            print(f"| being {phase} | {began:.2f} | {time.monotonic() - start:.2f} |", flush=True)
        print(f"\nRedis holds {redis.client.info('memory')['used_memory'] / 1e6:.0f} MB.")


def soak(count: int = 20_000) -> None:
    print("| files | memory of all processes (PSS), MB | descriptors | Redis, MB |")
    print("|---|---|---|---|")
    start, batch = time.monotonic(), count // 20
    with rig(INGEST_JOB_TTL=10) as (fleet, client, ftp, redis, lake):
        host = psutil.Process(fleet.worker(concurrency=8).pid)
        for number in range(1, 21):
            report = client.submit(offer(ftp, f"batch{number}", batch), lake).wait()
            assert report.counts["published"] == batch
            ftp.log.clear()
            if number in (2, 5, 10, 15, 20):
                family = [host, *host.children(recursive=True)]
                memory = sum(process.memory_full_info().pss for process in family) / 1e6
                descriptors = sum(process.num_fds() for process in family)
                used = redis.client.info("memory")["used_memory"] / 1e6
                row = f"| {number * batch:,} | {memory:.0f} | {descriptors} | {used:.1f} |"
                print(row, flush=True)
        assert not fleet.leftovers()
    print(f"\n{count / (time.monotonic() - start):.0f} files a second.")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (recovery, scaling, backfill, soak)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default, all")
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    for name in parser.parse_args().parts or parts:
        parts[name]()
        print()

"""The service's ways in: importing the client, submitting, and reading a large job.

Each has a peer in the same run: what Celery alone takes, or reading the whole job.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import httpx
from celery import Celery

from ingest.core.settings import load_settings
from ingest.mirror.report import FileReport
from ingest.service.client import Client
from ingest.service.jobs.connection import Broker
from tests.support.fleet import Fleet, wait_until
from tests.support.servers.redis import RedisServer, free_port
from tests.web.support import answers, ended_job

SOURCE = "datasus:sih/rd?state=AC&year=2024"


def row(measure, ours, peer=""):
    print(f"| {measure} | {ours} | {peer} |", flush=True)


def timed(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def medians(calls, times):
    """Milliseconds for each call, taken in turns so that all share the machine's load."""
    rounds = [[timed(call) for call in calls] for _ in range(times)]
    return [f"{1000 * statistics.median(column):.1f} ms" for column in zip(*rounds, strict=True)]


def imports(times):
    def seconds(statement):
        code = f"import time; t = time.perf_counter(); {statement}; print(time.perf_counter() - t)"
        return float(subprocess.check_output([sys.executable, "-c", code]))

    statements = ("from ingest import Client", "from celery import Celery; import redis")
    rounds = [list(map(seconds, statements)) for _ in range(times)]
    ours, peer = (1000 * statistics.median(column) for column in zip(*rounds, strict=True))
    row("Import `ingest.Client`", f"{ours:.0f} ms", f"{peer:.0f} ms to import Celery and redis")


def latency(redis, http, times):
    client, app = Client(), Celery(broker=redis.url, set_as_current=False)
    ours, peer, over_http = medians(
        [
            lambda: client.submit([SOURCE]),
            lambda: app.send_task("ingest.sync", kwargs={"sources": [SOURCE]}, queue="peer"),
            lambda: http.post("/v1/jobs", json={"sources": [SOURCE]}).raise_for_status(),
        ],
        times,
    )
    row("`Client.submit`", ours, f"{peer} for a bare `send_task`")
    row("`POST /v1/jobs`", over_http)


def submit_share(share):
    """One client, as a process. It sends every tenth job twice, as after a lost reply."""
    client, jobs = Client(), []
    for number in share:
        for _ in range(1 + (number % 10 == 0)):
            job = client.submit([f"http://127.0.0.1:9/{number}.csv"], idempotency_key=str(number))
        jobs.append(job.id)
    return jobs


def crowd(redis, http, submissions, clients):
    def post_share(share):
        with httpx.Client(base_url=http.base_url, timeout=120, verify=False) as own:
            jobs = []
            for number in share:
                body = {"sources": [f"http://127.0.0.1:9/{number}.csv"]}
                for _ in range(1 + (number % 10 == 0)):
                    reply = own.post(
                        "/v1/jobs", json=body, headers={"Idempotency-Key": str(number)}
                    )
                jobs.append(reply.raise_for_status().json()["job"])
            return jobs

    shares = [range(first, submissions, clients) for first in range(clients)]
    processes = ProcessPoolExecutor(clients, multiprocessing.get_context("fork"))
    for way, pool, send in [
        ("Python", processes, submit_share),
        ("HTTP", ThreadPoolExecutor(clients), post_share),
    ]:
        redis.client.flushall()
        started = time.perf_counter()
        with pool:
            told = {job for jobs in pool.map(send, shares) for job in jobs}
        rate = submissions / (time.perf_counter() - started)
        messages = map(json.loads, redis.client.lrange("ingest", 0, -1))
        queued = Counter(message["headers"]["id"] for message in messages)
        recorded = {report.job for report in Client().jobs(limit=2 * submissions)}
        lost = submissions - len(told & recorded & set(queued))
        doubled = max(queued.total(), len(recorded)) - len(told & set(queued))
        measure = f"{submissions:,} submissions from {clients} {way} clients"
        row(measure, f"{lost} lost, {doubled} doubled, {rate:,.0f} a second")
        assert lost == doubled == 0


def status(http, files):
    def report(number):
        return FileReport(
            source=f"ftp://127.0.0.1:9/dissemin/publicos/SIHSUS/200801_/Dados/RD{number:06}.dbc",
            state="published",
            attempts=1,
            sha256=f"{number:064x}",
            bytes=301_122,
            rows=4315,
            outputs=[f"sih/rd/state=AC/year=2024/month=1/RD{number:06}.parquet"],
        )

    job = Client().job(ended_job(Broker(None, load_settings()), map(report, range(files))))
    offset = max(0, files - 1000)
    assert len(job.status(offset, 1000).files) == files - offset
    page, whole, over_http, dashboard = medians(
        [
            lambda: job.status(offset, 1000),
            job.status,
            lambda: http.get(f"/v1/jobs/{job.id}?offset={offset}").raise_for_status(),
            lambda: http.get(f"/jobs/{job.id}?offset={offset}").raise_for_status(),
        ],
        times=11,
    )
    row(f"Status of a {files:,}-file job, last 1,000 files", page, f"{whole} for all its files")
    row("The same over HTTP", over_http)
    row("Its page on the dashboard", dashboard)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    sizes = {"imports": 11, "calls": 1000, "submissions": 10_000, "clients": 50, "files": 50_000}
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    flags = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        RedisServer(folder, persistent=True) as redis,
        Fleet(folder, redis.url) as fleet,
        httpx.Client(base_url=f"http://127.0.0.1:{free_port()}", timeout=120) as http,
    ):
        # No worker runs, so no source is ever fetched.
        os.environ.update(INGEST_BROKER_URL=redis.url, INGEST_LAKE=folder, INGEST_API_TOKEN="")
        fleet.start("serve", "--port", http.base_url.port)
        wait_until(lambda: answers(http), "the API")
        print("| Measure | Ingest | Beside |\n|---|---|---|")
        imports(flags.imports)
        latency(redis, http, flags.calls)
        crowd(redis, http, flags.submissions, flags.clients)
        status(http, flags.files)


if __name__ == "__main__":
    main()

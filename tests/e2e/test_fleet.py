"""Real workers on a real Redis, and what happens when any part of them is killed."""

import os
import signal
import socket
import sys
import threading
import time
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest

from ingest.core.errors import IngestError
from ingest.service.client import Client
from tests.support.fleet import Fleet, ingest, wait_until
from tests.support.origins.ftp import FtpOrigin
from tests.support.origins.http import Fault, HttpOrigin, put
from tests.support.servers.redis import RedisServer
from tests.support.servers.s3 import moto, proxy
from tests.support.servers.tcp import Link

RIGGED = [sys.executable, "-P", str(Path(__file__).with_name("rigged.py"))]
LEASE = 3
SHORT_LEASES = {"INGEST_LEASE_SECONDS": LEASE}


def table(word, rows=3):
    return b"n,word\n" + b"".join(b"%d,%b\n" % (n, word.encode()) for n in range(rows))


def words_in(lake):
    return {p.stem: set(pq.read_table(p)["word"].to_pylist()) for p in lake.glob("**/*.parquet")}


class Gate:
    def __init__(self, path):
        self._path, self._entered = path, path.with_suffix(".entered")

    def wait_for_converter(self):
        text = wait_until(lambda: self._entered.exists() and self._entered.read_text())
        self._entered.unlink()
        return int(text.split()[-1])

    def open(self):
        self._path.touch()


@pytest.fixture(autouse=True)
def long_leases(monkeypatch):
    """A busy machine must not make one lapse. A host that is to lose its own has short ones."""
    monkeypatch.setenv("INGEST_LEASE_SECONDS", "30")


@pytest.fixture
def gate(tmp_path, monkeypatch):
    monkeypatch.setenv("GATE", str(tmp_path / "gate"))
    return Gate(tmp_path / "gate")


@pytest.fixture
def lake(tmp_path):
    return tmp_path / "lake"


@pytest.fixture
def http(tmp_path):
    with HttpOrigin(tmp_path / "origin") as origin:
        yield origin


@pytest.fixture
def ftp(tmp_path):
    with FtpOrigin(tmp_path / "origin") as origin:
        yield origin


def offer(origin, name, word="whole", rows=3, **when):
    put(origin.folder, name, table(word, rows), **when)
    return f"{origin.url}/{name}"


def wait_for_partial(fleet, size=1):
    def partial():
        parts = (part for folder in fleet.leftovers() for part in folder.glob(".*.part"))
        return any(part.stat().st_size >= size for part in parts)

    wait_until(partial, "a partial file")


def test_a_killed_hosts_download_is_redone_elsewhere_and_its_scratch_swept(
    fleet, client, http, lake
):
    http.script("/a.csv", Fault(stall=10))
    doomed = fleet.worker("a", env=SHORT_LEASES)
    job = client.submit(offer(http, "a.csv"), lake)
    wait_until(lambda: http.requests("GET") and fleet.leftovers())
    doomed.kill()
    fleet.worker("b")

    report = job.wait(90)
    assert (report.state, report.files[0].attempts) == ("succeeded", 2)
    assert words_in(lake) == {"a": {"whole"}}
    assert fleet.leftovers()
    fleet.worker("a")
    wait_until(lambda: not fleet.leftovers(), "the sweep")


def test_each_process_of_a_host_can_be_killed_in_each_step(fleet, client, http, ftp, lake, gate):
    host = psutil.Process(fleet.worker(command=RIGGED).pid)

    def kill_workers():
        for worker in host.children():
            worker.kill()

    ftp.script("/", Fault(stall=0))
    ftp.script("/gated.csv", Fault(stall=10))
    job = client.submit(offer(ftp, "gated.csv"), lake)
    wait_until(lambda: ftp.requests("LIST"), "the listing")
    kill_workers()
    wait_until(lambda: ftp.requests("RETR"), "the download")
    kill_workers()
    os.kill(gate.wait_for_converter(), signal.SIGKILL)
    its_worker = psutil.Process(gate.wait_for_converter()).parent()
    assert its_worker in host.children()
    its_worker.kill()
    gate.wait_for_converter()
    gate.open()

    assert job.wait(90).counts["published"] == 1
    assert words_in(lake) == {"gated": {"whole"}}
    wait_until(lambda: not fleet.leftovers())

    family = host.children(recursive=True)
    host.kill()
    wait_until(lambda: all(map(is_gone, family)), "the orphans to exit")


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("how", ["frozen", "cut off from Redis"])
def test_a_host_that_comes_back_cannot_replace_newer_data(
    how, fleet, client, redis_server, http, lake, gate
):
    with Link(redis_server.port) as link:
        env = {"INGEST_BROKER_URL": f"redis://127.0.0.1:{link.port}/0", **SHORT_LEASES}
        late = fleet.worker("late", env=env, command=RIGGED)
        job = client.submit(offer(http, "gated.csv", "old"), lake)
        gate.wait_for_converter()
        late.signal_group(signal.SIGSTOP) if how == "frozen" else link.cut()
        offer(http, "gated.csv", "new", mtime=time.time() - 60)
        other = fleet.worker("other")
        assert job.wait(90).state == "succeeded"
        published = [*lake.rglob("*.parquet"), *lake.glob("_ingest/manifests/**/*.json")]
        before = {path: path.read_bytes() for path in published}
        assert len(before) == 2

        gate.open()
        late.signal_group(signal.SIGCONT)
        link.heal()
        other.stop()
        assert client.submit(offer(http, "next.csv"), lake).wait(90).state == "succeeded"
        wait_until(lambda: not fleet.leftovers(), "the late host to clean up")

    assert words_in(lake) == {"gated": {"new"}, "next": {"whole"}}
    assert all(path.read_bytes() == content for path, content in before.items())
    ingest("verify", lake, status=0)


def test_two_jobs_for_one_unit_download_it_once_however_long_it_takes(fleet, client, http, lake):
    url = offer(http, "a.csv", rows=2000)
    http.always("/a.csv", Fault(rate=len(table("whole", 2000)) / (3 * LEASE)))
    for host in "ab":
        fleet.worker(host, env=SHORT_LEASES)
    jobs = [client.submit(url, lake) for _ in range(2)]

    assert sorted(job.wait(90).files[0].state for job in jobs) == ["published", "unchanged"]
    assert http.requests("GET") == ["/a.csv"]


@pytest.mark.parametrize("first_to_commit", ["older", "newer"])
def test_of_two_racing_runs_the_newer_data_wins(first_to_commit, fleet, http, lake):
    def start(name, word, mtime):
        url, sent, go = (
            offer(http, "a.csv", word, mtime=mtime),
            threading.Event(),
            threading.Event(),
        )
        # Its bytes are fixed and sent, but the last chunk waits.
        http.script("/a.csv", Fault(framing="chunked", after=lambda: (sent.set(), go.wait())))
        run = fleet.start("run", url, "--to", lake, name=name)
        assert sent.wait(90)
        return run, go

    runs = {"older": start("older", "old", 1e9), "newer": start("newer", "new", 1.1e9)}
    for run, go in (runs.pop(first_to_commit), *runs.values()):
        go.set()
        assert run.popen.wait(90) == 0
    assert words_in(lake) == {"a": {"new"}}
    ingest("verify", lake, status=0)


def test_a_deploy_converts_finished_downloads_and_keeps_ftp_progress(
    fleet, client, ftp, lake, gate
):
    urls = [offer(ftp, "gated.csv"), offer(ftp, "long.csv", rows=50_000)]
    ftp.script("/long.csv", Fault(stall=300_000))
    old = fleet.worker("a", command=RIGGED)
    job = client.submit(urls, lake)
    gate.wait_for_converter()
    wait_for_partial(fleet, 200_000)

    old.signal_group(signal.SIGTERM)
    wait_until(lambda: "Stopping" in old.log.read_text())
    gate.open()
    assert old.popen.wait(60) == 0
    assert words_in(lake) == {"gated": {"whole"}}

    fleet.worker("a")
    assert job.wait(90).counts["published"] == 2
    assert ftp.requests("RETR").count("/gated.csv") == 1
    assert [int(offset) > 100_000 for offset in ftp.requests("REST")] == [True]
    assert [pq.read_metadata(path).num_rows for path in lake.rglob("long.parquet")] == [50_000]
    wait_until(lambda: not fleet.leftovers())


def test_jobs_go_on_when_redis_restarts_with_persistence(fleet, client, redis_server, http, lake):
    restarted = threading.Event()
    http.script("/slow.csv", Fault(before=restarted.wait))
    http.script("/busy.csv", Fault(status=503, headers={"Retry-After": "3"}))
    worker = fleet.worker(env={"INGEST_LEASE_SECONDS": 2 * LEASE})
    job = client.submit([offer(http, name) for name in ("slow.csv", "busy.csv", "c.csv")], lake)
    wait_until(lambda: any(file.attempt_errors for file in job.status().files))
    wait_until(lambda: "/slow.csv" in http.requests("GET"))
    redis_server.process.terminate()
    redis_server.process.wait()
    wait_until(lambda: "Check that it is running" in worker.log.read_text())
    redis_server.start()
    restarted.set()

    assert job.wait(90).counts["published"] == 3
    assert http.requests("GET").count("/slow.csv") == 1


def test_a_job_lost_with_redis_is_reported_and_only_the_rest_is_redone(
    needs_redis, tmp_path, http, lake
):
    http.script("/b.csv", Fault(stall=5))
    urls = [offer(http, "a.csv"), offer(http, "b.csv")]
    with RedisServer(tmp_path) as server, Fleet(tmp_path, server.url) as fleet:
        fleet.worker(env=SHORT_LEASES)
        client = Client(server.url)
        job = client.submit(urls, lake)
        wait_until(lambda: job.status().counts["published"] and "/b.csv" in http.requests("GET"))
        server.kill()
        restart = threading.Timer(1, server.start)
        restart.start()
        with pytest.raises(IngestError, match="lost when Redis restarted"):
            job.wait(90)
        restart.join()

        states = [file.state for file in client.submit(urls, lake).wait(90).files]
        assert states == ["unchanged", "published"]
        wait_until(lambda: not fleet.leftovers())


def test_a_message_lost_outright_is_sent_again(fleet, client, redis_server, http, lake):
    job = client.submit(offer(http, "a.csv"), lake)
    assert redis_server.client.delete("ingest") == 1
    redis_server.client.zadd("ingest:plans", {job.id: 1}, xx=True)  # Its time to arrive is over.
    fleet.worker()
    assert job.wait(90).state == "succeeded"


def test_a_file_that_kills_its_worker_fails_after_three_crashes(fleet, client, http, lake):
    fleet.worker(command=RIGGED)
    names = ("poison.csv", "bug.csv", "good.csv")
    poison, bug, good = client.submit([offer(http, name) for name in names], lake).wait(120).files

    assert (poison.state, poison.attempts) == ("failed", 3)
    assert "crashed its worker 3 times (signal 9 (SIGKILL))" in poison.error
    assert (bug.state, bug.attempts) == ("failed", 1)
    assert "ZeroDivisionError" in bug.error
    assert good.state == "published"
    wait_until(lambda: not fleet.leftovers())


def test_s3_trouble_is_retried_without_a_new_download(fleet, client, http):
    def data_put(name):
        return lambda request: request.method == "PUT" and request.path.endswith(f"{name}.parquet")

    with moto() as server, proxy(server) as s3:
        bucket = server.new_bucket()
        s3.fail(500, data_put("errors"), times=6)
        s3.fail(409, data_put("conflict"))
        s3.fail("lose_reply", data_put("lost"))
        fleet.worker(env={**s3.env, "INGEST_MAX_RETRIES": 10})
        urls = [offer(http, f"{name}.csv") for name in ("errors", "conflict", "lost")]
        report = client.submit(urls, f"s3://{bucket}").wait(120)

        assert [(file.state, file.attempts) for file in report.files] == [("published", 1)] * 3
        assert len(http.requests("GET")) == 3
        assert server.unfinished_uploads(bucket) == []
        ingest("verify", f"s3://{bucket}", env=server.env, status=0)


def test_downloads_wait_for_scratch_and_a_file_that_can_never_fit_fails(fleet, client, http, lake):
    urls = [offer(http, f"{n}.csv", rows=5000) for n in range(4)]
    size, used = len(table("whole", 5000)), []

    def measure():
        files = (file for folder in fleet.leftovers() for file in folder.glob("*.csv*"))
        used.append(sum(1 for _ in files))

    for n in range(4):
        http.always(f"/{n}.csv", Fault(rate=size * 2, after=measure))
    fleet.worker(concurrency=4, env={"INGEST_SCRATCH_LIMIT": 3 * size})
    *fitting, huge = (
        client.submit([*urls, offer(http, "huge.csv", rows=50_000)], lake).wait(90).files
    )

    assert [(file.state, file.attempts) for file in fitting] == [("published", 1)] * 4
    assert max(used) == 1
    http.always("/huge.csv", Fault(framing="chunked"))
    (unsized,) = client.submit(huge.source, lake).wait(90).files
    for file in (huge, unsized):
        assert (file.state, file.attempts) == ("failed", 1)
        assert "can never fit" in file.error


def test_the_fleet_keeps_to_an_origins_connection_limit(fleet, client, ftp, lake):
    for n in range(16):
        offer(ftp, f"{n}.csv")
        ftp.always(f"/{n}.csv", Fault(rate=200))
    for host in "abc":
        fleet.worker(host, concurrency=4, env={"INGEST_HOST_CONNECTIONS": 2})
    jobs = [client.submit(f"{ftp.url}/*.csv", lake, dataset=name) for name in ("x", "y")]

    assert {file.attempts for job in jobs for file in job.wait(120).files} == {1}
    assert ftp.peak_connections == 2


def test_a_dead_origin_is_probed_by_a_few_files_and_not_by_all(fleet, client, http, lake):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        dead = [f"http://127.0.0.1:{reserved.getsockname()[1]}/{n}.csv" for n in range(40)]
        fleet.worker(concurrency=4)
        *files, alive = client.submit([*dead, offer(http, "a.csv")], lake).wait(90).files

    assert alive.state == "published"
    assert {file.state for file in files} == {"failed"}
    untried = [file for file in files if not file.attempts]
    assert len(untried) >= 35
    assert "its host is down" in untried[0].error


def test_a_small_job_overtakes_a_backfill_which_can_then_be_cancelled_and_retried(
    fleet, client, ftp, lake
):
    for n in range(600):
        offer(ftp, f"old/{n}.csv")
        ftp.always(f"/old/{n}.csv", Fault(rate=100))
    fleet.worker()
    backfill = client.submit(f"{ftp.url}/old/", lake, force=True)
    wait_until(lambda: backfill.status(limit=0).counts["published"])
    assert client.submit(offer(ftp, "urgent.csv"), lake).wait(90).state == "succeeded"
    assert backfill.status(limit=0).counts["published"] < 300

    report = ingest("cancel", backfill.id, "--json", env=fleet.env, status=0).json
    assert {file["state"] for file in report["files"]} == {"published", "cancelled"}
    wait_until(lambda: not fleet.leftovers())
    done = {file["source"] for file in report["files"] if file["state"] == "published"}
    again = client.job(ingest("retry", backfill.id, env=fleet.env, status=0).stdout.strip())
    planned = wait_until(lambda: len(files := again.status().files) == 600 and files)
    left_alone = [file for file in planned if file.state == "unchanged" and not file.attempts]
    assert {file.source for file in left_alone} == done
    assert "has not ended" in ingest("retry", again.id, env=fleet.env, status=1).stderr

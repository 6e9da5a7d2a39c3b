"""A run in the caller's process keeps the fleet's rules."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq
import pytest

import ingest
from ingest.core.system import FOLDER_LOCK
from ingest.lake.reports.mirrors import load_all
from ingest.lake.storage import open_store
from ingest.runner.run import run_jobs
from tests.runner.conftest import CSV
from tests.support.fleet import wait_until
from tests.support.origins.ftp import FtpOrigin
from tests.support.origins.http import Fault, HttpOrigin, put
from tests.support.servers.redis import free_port


def offer(origin, count):
    for number in range(count):
        put(origin.folder, f"{number}.csv", b"number\n%d\n" % number)
    return [f"{origin.url}/{number}.csv" for number in range(count)]


def test_a_file_is_fetched_only_when_it_or_the_options_change_or_it_is_forced(http, lake):
    def mirror(**options):
        http.log.clear()
        (file,) = ingest.run(f"{http.url}/states.csv", lake, **options).files
        assert file.attempts == len(http.requests("GET"))
        return file.state, file.attempts

    assert mirror(dry_run=True) == ("planned", 0)
    assert not lake.exists()
    assert mirror() == ("published", 1)
    (output,) = lake.glob("**/*.parquet")
    first = output.read_bytes()
    assert mirror() == ("unchanged", 0)
    put(http.folder, "states.csv", CSV, mtime=1.6e9)
    assert mirror() == ("unchanged", 1)
    assert mirror() == ("unchanged", 0)
    assert output.read_bytes() == first
    assert mirror(force=True) == ("published", 1)
    assert mirror(drop_columns=["name"]) == ("published", 1)
    put(http.folder, "states.csv", CSV.replace(b"007", b"008"), mtime=1.65e9)
    assert mirror() == ("held", 1)
    assert mirror(restore_columns=True) == ("published", 1)
    assert pq.read_table(output)["code"].to_pylist() == ["008", "012"]


def test_any_mirror_can_opt_in_to_holding_what_shrinks(http, lake):
    def mirror(**options):
        job = ingest.run(f"{http.url}/states.csv", lake, max_shrink=0.25, **options)
        return [(file.state, file.attempts) for file in job.files]

    assert mirror() == [("published", 1)]
    put(http.folder, "states.csv", b"code,name\n007,Acre\n", mtime=1.6e9)
    assert mirror() == [("held", 1)]
    assert mirror() == [("held", 0)]
    assert mirror(accept_shrink=True) == [("published", 1)]


def test_a_cut_is_retried_and_a_failure_costs_one_file(http, lake, scratch_dir):
    http.script("/states.csv", Fault(cut=12))
    report = ingest.run([f"{http.url}/states.csv", f"{http.url}/gone.csv"], to=lake, dataset="br")

    assert report.state == "failed"
    assert report.counts == {"published": 1, "unchanged": 0, "skipped": 0, "held": 0, "failed": 1}
    assert [(file.attempts, file.rows) for file in report.files] == [(2, 2), (1, None)]
    assert pq.read_table(lake / "br" / "states.parquet")["code"].to_pylist() == ["007", "012"]
    assert {path.name for path in scratch_dir.iterdir()} <= {FOLDER_LOCK}


def test_a_unit_that_waits_for_its_retry_holds_no_slot_and_pauses_only_its_origin(
    http, lake, tmp_path
):
    asked = {}

    def note(name, **fault):
        return Fault(before=lambda: asked.setdefault(name, time.monotonic()), **fault)

    with HttpOrigin(tmp_path / "other") as other:
        http.script("/0.csv", note("refused", status=429, headers={"Retry-After": "1"}))
        http.script("/0.csv", note("retried"))
        http.script("/1.csv", note("same origin"))
        put(other.folder, "a.csv", CSV)
        other.script("/a.csv", note("other origin"))
        request = {"sources": [*offer(http, 2), f"{other.url}/a.csv"], "to": str(lake)}
        (job,) = run_jobs([request], concurrency=1)
    assert job.status().counts["published"] == 3
    assert list(asked)[:2] == ["refused", "other origin"]
    assert min(asked["retried"], asked["same origin"]) - asked["refused"] >= 1


def test_downloads_run_side_by_side_up_to_the_origins_limit(lake, tmp_path, monkeypatch):
    monkeypatch.setenv("INGEST_HOST_CONNECTIONS", "3")
    together = threading.Barrier(3, timeout=60)
    with FtpOrigin(tmp_path / "ftp") as ftp:
        offer(ftp, 9)
        for number in range(9):
            ftp.script(f"/{number}.csv", Fault(before=together.wait))
        report = ingest.run(f"{ftp.url}/", lake)
    assert [(file.state, file.attempts) for file in report.files] == [("published", 1)] * 9
    assert ftp.peak_connections == 3


def test_an_origin_that_is_down_fails_its_waiting_units_untried(http, lake):
    sources = [f"http://127.0.0.1:{port}/{n}.csv" for port in [free_port()] for n in range(30)]
    *dead, alive = ingest.run([*sources, f"{http.url}/states.csv"], lake).files
    assert ({file.state for file in dead}, alive.state) == ({"failed"}, "published")
    assert sum(bool(file.attempts) for file in dead) <= 8
    assert "its host is down" in dead[-1].error


def test_two_runs_in_two_threads_publish_each_file_of_one_lake_once(http, lake, scratch_dir):
    sources = offer(http, 6)
    with ThreadPoolExecutor() as pool:
        reports = list(pool.map(lambda _: ingest.run(sources, lake, dataset="d"), range(2)))
    assert [report.state for report in reports] == ["succeeded"] * 2
    assert sum(report.counts["published"] for report in reports) == 6
    assert sorted(pq.read_table(lake / "d")["number"].to_pylist()) == list("012345")
    assert {path.name for path in scratch_dir.iterdir()} <= {FOLDER_LOCK}


def test_an_interrupted_notebook_cell_publishes_nothing_afterwards(http, lake, scratch_dir):
    threads, gate = set(threading.enumerate()), threading.Event()
    http.script("/states.csv", Fault(before=gate.wait))

    def interrupt(*_):
        if http.requests("GET"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_jobs([{"sources": f"{http.url}/states.csv", "to": str(lake)}], watch=interrupt)
    assert {path.name for path in scratch_dir.iterdir()} <= {FOLDER_LOCK}
    gate.set()
    wait_until(lambda: set(threading.enumerate()) <= threads, "its threads to end")
    assert {path.name for path in [*scratch_dir.iterdir(), *lake.rglob("*.parquet")]} <= {
        FOLDER_LOCK
    }


def test_a_bug_outside_any_unit_stops_the_run_and_is_named(http, lake, monkeypatch):
    monkeypatch.setattr("ingest.runner.local.converters._may_crash", lambda _: 1 / 0)
    with pytest.raises(ingest.IngestError, match="ZeroDivisionError"):
        ingest.run(f"{http.url}/states.csv", lake)


def test_the_dry_run_of_a_mirror_leaves_no_record(http, lake):
    request = {"sources": f"{http.url}/states.csv", "to": str(lake), "mirror": "m"}
    run_jobs([request | {"dry_run": True}])
    assert not lake.exists()
    (job,) = run_jobs([request])
    (record,) = load_all(open_store(str(lake)))
    assert (record.last_run.job, record.last_success) == (job.id, job.status().finished_at)

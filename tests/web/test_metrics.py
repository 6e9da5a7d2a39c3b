import re
from datetime import timedelta

import pytest

from ingest.core.value import replace
from ingest.lake.reports.mirrors import PushRecord, Run
from ingest.mirror.leases import Queued
from ingest.mirror.report import FileReport
from ingest.mirror.work import WorkItem
from ingest.service.client import Client
from ingest.service.jobs.leasing.hosts import Capacity, Host
from ingest.service.jobs.leasing.planning_lease import PlanLease
from ingest.service.jobs.schedules import MirrorState, Schedules
from ingest.service.jobs.upkeep import UpkeepReport, UpkeepStore
from tests.conftest import ROOT
from tests.lake.writer import month, now, rows, unit
from tests.web.morning import PART, declare, hold, keep_record
from tests.web.support import SOURCE, ended_job, scrape


def test_metrics_count_outcomes_and_what_waits(http, broker):
    ended_job(broker, [FileReport(source=SOURCE, state=s) for s in ("held", "skipped", "skipped")])
    lease = PlanLease(broker, Client().submit(SOURCE).id, "host")
    works = [WorkItem(unit=unit(f"u{n}"), entries=(n,)) for n in range(3)]
    lease.add_work("lake", [Queued(work, "origin", 0) for work in works])
    lease.start([])
    Client().submit(SOURCE)
    host = Host(broker, "host", Capacity(1, 1))
    host.heartbeat()
    host.admit(room=1)
    assert {name: value for name, value in scrape(http).items() if value} == {
        "ingest_jobs_total failed": 1,
        "ingest_files_total held": 1,
        "ingest_files_total skipped": 2,
        "ingest_workers": 1,
        "ingest_open_jobs": 2,
        "ingest_queue_depth": 2,
        "ingest_units waiting": 2,
        "ingest_units downloading": 1,
    }


def test_a_mirror_ages_until_it_succeeds_even_if_it_never_has(http, broker):
    mirrors, age = Schedules(broker), "ingest_mirror_seconds_since_success m"
    due = mirrors.now() + timedelta(hours=1)
    mirrors.declare(MirrorState(name="m", schedule="every 1h", due=due))
    broker.redis.hset("ingest:mirror:m", "declared", due.timestamp() - 10_000)
    ended_job(broker, [FileReport(source=SOURCE, state="failed")], mirror="m")
    assert scrape(http)[age] > 6000
    assert scrape(http)["ingest_mirror_runs_total m failed"] == 1
    ended_job(broker, [], mirror="m")
    assert scrape(http)[age] < 1000
    assert scrape(http)["ingest_mirror_next_run_timestamp_seconds m"] == due.timestamp()


def test_a_mirrors_run_holds_staleness_and_pushes_outlive_redis(http, broker, writer):
    day = timedelta(days=1)
    hold(writer, month("SP", 2024, 2), PART)
    times = {"started": now() - timedelta(seconds=90), "finished": now()}
    run = Run(job="j", state="failed", counts={"held": 2, "failed": 1}, error="No.", **times)
    push = PushRecord(
        entry=0, target="db", dataset="sih/rd", state="failed", job="j", job_started=now()
    )
    keep_record(
        writer,
        "m",
        datasets=("sih/rd",),
        last_run=run,
        last_success=now() - day,
        newest_data=now() - 3 * day,
        max_age=2 * day,
        pushes=(replace(push, error="Refused.", behind_since=now() - day),),
    )
    declare(broker, "m")
    UpkeepStore(broker).finish(UpkeepReport(lake="l", finished_at=now(), total_problems=3))
    expected = {
        "mirror_last_run_success m": 0,
        "mirror_failing m": 1,
        "mirror_catching_up m": 0,
        "mirror_last_run_duration_seconds m": 90,
        "mirror_last_run_files m held": 2,
        "mirror_held_units m": 1,
        "mirror_stale m": 1,
        "mirror_seconds_since_success m": 86400,
        "mirror_data_age_seconds m": 3 * 86400,
        "push_failing sih/rd 0 m db": 1,
        "push_lag_seconds sih/rd 0 m db": 86400,
        "upkeep_problems l": 3,
        "upkeep_failing l": 0,
    }
    served = scrape(http)
    assert {name: served[f"ingest_{name}"] for name in expected} == pytest.approx(
        expected, rel=0.01
    )

    writer.publish(month("SP", 2024, 2), rows(1))
    ended_job(broker, [])
    http.post("/v1/mirrors/m/pause")
    served = scrape(http)
    assert (served["ingest_mirror_held_units m"], served["ingest_mirror_paused m"]) == (0, 1)
    assert "ingest_mirror_next_run_timestamp_seconds m" not in served


def test_the_example_alerts_and_the_manual_name_real_metrics(http):
    def named_in(path):
        return set(re.findall(r"ingest_\w+", (ROOT / path).read_text()))

    served = set(re.findall(r"# TYPE (\w+)", http.get("/metrics").text))
    assert set() < named_in("examples/alerts.yml") < named_in("docs/metrics.md") == served

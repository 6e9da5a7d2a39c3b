import re
from datetime import timedelta

import yaml

from ingest.mirror.leases import Queued
from ingest.mirror.report import FileReport
from ingest.mirror.work import WorkItem
from ingest.service.client import Client
from ingest.service.jobs.leasing.hosts import Capacity, Host
from ingest.service.jobs.leasing.planning_lease import PlanLease
from ingest.service.jobs.schedules import MirrorState, Schedules
from tests.conftest import ROOT
from tests.lake.writer import unit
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
    ended_job(broker, [], mirror="m")
    assert scrape(http)[age] < 1000
    assert scrape(http)["ingest_mirror_next_run_timestamp_seconds m"] == due.timestamp()


def test_the_example_alerts_and_the_manual_name_real_metrics(http):
    served = set(re.findall(r"# TYPE (\w+)", http.get("/metrics").text))
    (group,) = yaml.safe_load((ROOT / "examples/alerts.yml").read_text())["groups"]
    used = set(re.findall(r"ingest_\w+", " ".join(rule["expr"] for rule in group["rules"])))
    assert set() < used <= served
    assert set(re.findall(r"`(ingest_\w+)", (ROOT / "docs/service.md").read_text())) == served

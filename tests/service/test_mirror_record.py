from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from ingest.core.errors import PermanentError, TransientError
from ingest.core.value import replace
from ingest.lake.reports import mirrors
from ingest.mirror.finish import dataset_change
from ingest.mirror.report import FileReport, JobReport, PushStatus
from ingest.mirror.request import JobRequest
from ingest.service.jobs.job_store import JobStore
from ingest.service.jobs.leasing.planning_lease import PlanLease
from ingest.service.jobs.schedules import Schedules
from ingest.service.mirror_record import record_data, up_to_date
from tests.lake.writer import Writer, rows, unit

INSTANT, DAY = timedelta(microseconds=1), timedelta(days=1)
PUSH = PushStatus(entry=0, target="postgresql://db.test/d", dataset="d")


@pytest.fixture
def writer(tmp_path):
    return Writer(str(tmp_path / "lake"), tmp_path)


def publish(writer, name, count, **options):
    writer.publish(unit(name, "d"), rows(*range(count)), **options)


def units(writer):
    return {each.name: each for each in writer.lake_writer.refresh("d").manifests}


def run(writer, listed=(), published=(), max_age=INSTANT):
    stored, store = units(writer), writer.lake_writer.store
    files = [FileReport(source=name, outputs=list(stored[name].data_keys)) for name in listed]
    report = JobReport(job="j", state="running", files=files, total_files=len(files))
    job_store = SimpleNamespace(report=lambda *_, **__: report)
    request = JobRequest(to=store.location, mirror="m", max_age=max_age)
    fresh = {"d": [stored[name] for name in published]}
    return record_data("j", request, ["d"] if listed else [], fresh, store, job_store)


def troubles(record):
    return [finding.code for finding in record.troubles()]


def test_only_new_bytes_of_the_mirrors_own_files_make_it_younger(writer):
    publish(writer, "ours", 5)
    first = run(writer, ["ours"]).newest_data
    assert first == units(writer)["ours"].current.published_at

    publish(writer, "theirs", 5)
    publish(writer, "ours", 5, converter=2)
    assert run(writer, ["ours"], ["ours"]).newest_data == first

    publish(writer, "ours", 6)
    assert run(writer, ["ours"], ["ours"]).newest_data > first


def test_a_mirror_that_never_brings_data_ages_too(writer):
    assert run(writer, max_age=DAY).alarm() is None
    assert "The mirror m has had no new data since" in run(writer).alarm()
    assert run(writer, max_age=None).alarm() is None


def test_a_night_with_the_origin_down_keeps_the_datasets_and_their_age(writer):
    publish(writer, "cases", 5)
    record = run(writer, ["cases"], ["cases"], DAY)
    assert run(writer, max_age=DAY) == record


def test_a_damaged_record_fails_the_check_until_the_mirror_runs(writer, tmp_path):
    run(writer)
    (path,) = (tmp_path / "lake/_ingest/mirrors").iterdir()
    path.write_text("{")
    with pytest.raises(PermanentError, match="is damaged"):
        mirrors.load_all(writer.lake_writer.store)
    assert [run(writer)] == mirrors.load_all(writer.lake_writer.store)


def test_a_record_of_an_earlier_release_is_read():
    stored = """{"mirror":"m","first_run":"2026-01-01T00:00:00Z","datasets":["d"],
        "newest_data":"2026-01-02T00:00:00Z","max_age":"P2D"}"""
    assert troubles(mirrors.MirrorRecord.model_validate_json(stored)) == ["stale"]


@pytest.mark.parametrize(
    ("minutes", "state", "found"),
    [(4.9, {}, []), (5, {}, ["late"]), (60, {"paused": True}, []), (60, {"removed": True}, [])],
)
def test_a_scheduled_run_is_late_after_five_minutes(minutes, state, found):
    due = datetime.now(UTC) - timedelta(minutes=minutes)
    assert troubles(replace(mirrors.blank("m"), next_run=due, **state)) == found


class Nights:
    """Jobs of one mirror on a broker, and the record that follows them."""

    def __init__(self, broker):
        self.broker, self.jobs, self.record = broker, JobStore(broker), mirrors.blank("m")

    def begin(self, job):
        self.jobs.create(job, {"mirror": "m"})
        return PlanLease(self.broker, job, "host")

    def begin_push(self, job):
        lease = self.begin(job)
        lease.start([])
        lease.close([], pushes=[PUSH])

    def end_push(self, job, state, error=None):
        self.jobs.update_push(job, 0, replace(PUSH, state=state, error=error))

    def read(self):
        self.record = up_to_date(self.record, Schedules(self.broker).all()["m"], self.jobs)
        return self.record


def test_a_push_is_behind_from_its_first_failure_until_one_works(broker):
    nights = Nights(broker)
    nights.begin_push("first")
    assert troubles(nights.read()) == []
    nights.end_push("first", "failed", "It is down.")
    (first,) = nights.read().pushes

    broker.redis.flushall()
    nights.begin_push("second")
    assert (troubles(nights.read()), nights.record.last_run.job) == (["push-failed"], "first")
    nights.end_push("second", "failed", "It is still down.")
    assert nights.read().pushes[0].behind_since == first.behind_since
    assert nights.record.last_success is None

    nights.end_push("second", "succeeded")
    record = nights.read()
    assert (troubles(record), record.last_run.state) == ([], "succeeded")
    assert record.last_success
    assert nights.read() == record


def test_a_run_that_could_not_list_is_a_trouble_until_the_next_works(broker):
    nights = Nights(broker)
    nights.begin("first").fail(TransientError("The origin answered 503."))
    assert "The origin answered 503." in next(nights.read().troubles()).cause
    nights.begin("second").close([])
    assert troubles(nights.read()) == []


def test_row_deltas_add_up_and_a_loss_is_named_first(writer):
    for name, count in (("a", 10), ("b", 10), ("a", 8), ("b", 40), ("c", 5)):
        publish(writer, name, count)
    change = dataset_change("d", list(units(writer).values()))
    assert (change.added, change.replaced, change.row_delta) == (1, 2, 33)
    assert [(each.name, each.row_delta) for each in change.units] == [
        ("a", -2),
        ("b", 30),
        ("c", 5),
    ]

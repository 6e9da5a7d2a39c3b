from ingest.core.value import replace
from ingest.mirror.report import PushStatus
from ingest.mirror.retries import RetryState
from ingest.service.client import JobQueue
from ingest.service.fleet_runtime import FleetRuntime
from ingest.service.followups.push import push
from ingest.service.jobs.job_store import JobStore
from ingest.service.jobs.leasing.outbox import take_due
from ingest.service.jobs.leasing.planning_lease import PlanLease

URL = "http://127.0.0.1:9"
PUSH = PushStatus(entry=0, target="delta+/out", dataset="d")


def test_a_retry_is_linked_both_ways_and_asking_twice_makes_one(broker):
    queue = JobQueue(broker)
    first = queue.submit({"sources": [f"{URL}/a.csv"], "to": "/lake"})
    first.cancel()
    second = first.retry(idempotency_key="click")
    assert first.retry().id == second.id
    assert (first.status().retried_by, second.status().retry_of) == (second.id, first.id)
    second.cancel()
    assert first.retry(idempotency_key="click").id == second.id
    assert first.retry().id == first.status().retried_by != second.id


def test_jobs_are_found_by_state_mirror_and_source(broker):
    queue = JobQueue(broker)
    a, b, c = (
        queue.submit({"sources": [f"{URL}/{name}.csv"], "to": "/lake", "mirror": name}).id
        for name in ("Births", "deaths", "stillbirths")
    )
    queue.job(c).cancel()

    def found(*page, **filters):
        jobs, total = queue.store.recent(*page, **filters)
        return [each.job for each in jobs], total

    assert found(state="queued") == ([b, a], 2)
    assert found(mirror="deaths") == ([b], 1)
    assert found(1, 5, source="births") == ([a], 2)
    assert found(source="births", state="cancelled") == ([c], 1)


def pushing(broker, job):
    """A job of the mirror m that has only its two pushes left."""
    JobStore(broker).create(job, {"mirror": "m"})
    lease = PlanLease(broker, job, "host")
    lease.start([])
    lease.close([], pushes=[PUSH, PUSH])
    return JobStore(broker)


def test_a_job_ends_with_its_last_push_and_a_repeated_result_counts_once(broker):
    jobs = pushing(broker, "job")
    assert take_due(broker) == [("pushes", "job 0"), ("pushes", "job 1")]
    for _ in range(2):
        jobs.update_push("job", 0, replace(PUSH, state="failed"))
    assert jobs.report("job").state == "running"
    jobs.update_push("job", 1, replace(PUSH, state="succeeded"))
    assert jobs.report("job").state == "failed"


def test_a_push_is_dropped_once_its_job_is_cancelled_expired_or_overtaken(broker):
    jobs = pushing(broker, "old")
    for number in (0, 1):
        jobs.update_push("old", number, replace(PUSH, state="failed"))
    pushing(broker, "new").cancel("new")
    assert [each.state for each in jobs.report("new").pushes] == ["cancelled"] * 2
    runtime = FleetRuntime(
        broker.settings.model_copy(update={"broker_url": broker.url}), None, None
    )
    broker.redis.zadd("ingest:pushes", {"expired 0": 0})
    for item in ("old 0", "new 0", "expired 0"):
        assert push(item, runtime, RetryState(0, None)) == "no longer wanted"

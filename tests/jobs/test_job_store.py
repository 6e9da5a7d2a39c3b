from ingest.client import JobQueue

URL = "http://127.0.0.1:9"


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

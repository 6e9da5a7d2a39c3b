import pytest

from ingest.core.errors import LeaseLostError, PermanentError, TransientError
from ingest.core.settings import Settings
from ingest.mirror.retries import RetryLaterError, RetryState
from ingest.service.followups.outbox_task import attempt
from ingest.service.jobs.connection import QUEUE, Broker, key
from ingest.service.jobs.digests import Digests
from ingest.service.jobs.job_store import JobStore
from ingest.service.jobs.leasing.outbox import OwedItem, take_due
from ingest.service.jobs.leasing.planning_lease import PlanLease
from ingest.service.jobs.schedules import Schedules


def is_owed(broker, outbox):
    return bool(broker.redis.exists(key(outbox)))


LAST_TRY = RetryState(5, None)


@pytest.fixture
def item(broker):
    """A new task's handle on the one item that is owed."""
    broker.redis.zadd(key("messages"), {"a": 0})
    assert take_due(broker) == [("messages", "a")]
    return lambda: OwedItem(broker, "messages", "a")


def let_time_pass(broker):
    for index in (key("messages"), key("messages", "later")):
        broker.redis.zadd(index, {"a": 1}, xx=True)


def fail(error):
    def work():
        raise error

    return work


def test_one_task_at_a_time_has_an_item_and_none_after_it_is_done(broker, item):
    def work():
        with pytest.raises(LeaseLostError):
            item().claim()
        assert take_due(broker) == []
        return "done"

    assert attempt(item(), LAST_TRY, work) == "done"
    with pytest.raises(LeaseLostError):
        item().claim()
    assert broker.redis.keys() == []


def test_a_silent_item_is_handed_out_again_unless_its_message_may_be_queued(broker, item):
    let_time_pass(broker)
    broker.redis.rpush(QUEUE, "a message")
    broker.redis.zadd(key("webhooks"), {"new": 0})
    assert take_due(broker) == [("webhooks", "new")]
    broker.redis.delete(QUEUE)
    let_time_pass(broker)
    assert take_due(broker) == [("messages", "a")]


def test_the_item_of_a_dead_task_waits_for_no_backlog_but_for_a_redis_that_is_just_back(
    broker, item
):
    silent = item()
    silent.claim()
    let_time_pass(broker)
    broker.redis.rpush(QUEUE, "a message")
    assert take_due(broker, with_lapsed=False) == []
    assert take_due(broker) == [("messages", "a")]
    with pytest.raises(LeaseLostError):
        silent.settle()


def test_a_change_that_comes_while_a_mirror_is_recorded_is_recorded_too(broker):
    Schedules(broker).tell_lake("m")
    assert take_due(broker) == [("records", "m")]
    with pytest.raises(LeaseLostError):
        attempt(
            OwedItem(broker, "records", "m"), LAST_TRY, lambda: Schedules(broker).tell_lake("m")
        )
    assert take_due(broker) == [("records", "m")]


def test_an_item_that_keeps_killing_its_worker_is_given_up(broker, item):
    for _ in range(3):
        item().claim()
        let_time_pass(broker)
        assert take_due(broker) == [("messages", "a")]
    with pytest.raises(PermanentError, match="died 3 times"):
        attempt(item(), LAST_TRY, lambda: "done")
    assert broker.redis.keys() == []


def test_an_outage_longer_than_the_retries_is_caught_up_later(broker, item):
    for retries in range(5):
        with pytest.raises(RetryLaterError):
            attempt(item(), RetryState(retries, 1), fail(TransientError("down")))
    with pytest.raises(TransientError):
        attempt(item(), LAST_TRY, fail(TransientError("down")))
    assert (is_owed(broker, "messages"), take_due(broker)) == (False, [])
    let_time_pass(broker)
    assert take_due(broker) == [("messages", "a")]


def test_an_unexpected_error_is_reported_without_its_text(broker, item):
    errors = []
    with pytest.raises(PermanentError):
        attempt(item(), LAST_TRY, fail(KeyError("a secret")), on_failure=errors.append)
    assert [str(error) for error in errors] == ["Unexpected KeyError; see the worker's log."]


def test_a_digest_waits_for_the_mirrors_that_were_running_but_not_for_later_ones(broker):
    digests = Digests(Broker(broker.url, Settings(notify_urls="json://127.0.0.1:9")))
    jobs = JobStore(broker)
    for name in "ab":
        jobs.create(name, {"mirror": name})
    jobs.cancel("a")
    jobs.create("c", {"mirror": "c"})
    digests.gather()
    assert not is_owed(broker, "digests")
    jobs.cancel("b")
    digests.gather()
    assert (is_owed(broker, "digests"), digests.untold()) == (True, [("job", "a"), ("job", "b")])

    Digests(broker).gather()
    assert digests.untold() == []


def test_a_stuck_mirror_holds_back_good_news_but_not_anothers_trouble(broker):
    digests = Digests(Broker(broker.url, Settings(notify_urls="json://127.0.0.1:9")))
    jobs = JobStore(broker)
    for name in ("stuck", "good", "bad"):
        jobs.create(name, {"mirror": name})
    broker.redis.hset(key("mirror", "stuck"), "started", 0)

    def ended_a_while_ago(job):
        broker.redis.zincrby(key("untold"), -20, f"job {job}")
        digests.gather()
        return is_owed(broker, "digests")

    PlanLease(broker, "good", "host").close([])
    assert not ended_a_while_ago("good")
    PlanLease(broker, "bad", "host").fail(PermanentError("It answered 404."))
    assert ended_a_while_ago("bad")

import socket
import time
from urllib.parse import urlsplit

import pytest

from ingest.core.errors import LeaseLostError, TransientError, UnreachableError
from ingest.core.findings import doubt
from ingest.core.model import RemoteFile, Unit
from ingest.core.settings import Settings
from ingest.core.value import replace
from ingest.mirror.leases import Queued
from ingest.mirror.report import FileReport
from ingest.mirror.work import WorkItem
from ingest.runner.embedded_redis import EmbeddedBroker
from ingest.service.jobs.capacity import Capacity
from ingest.service.jobs.connection import QUEUE, Broker, key
from ingest.service.jobs.job_store import JobStore, UnknownJobError
from ingest.service.jobs.leasing.hosts import Host
from ingest.service.jobs.leasing.origin_slots import FleetSlots
from ingest.service.jobs.leasing.outbox import take_due
from ingest.service.jobs.leasing.planning_lease import PlanLease
from ingest.service.jobs.leasing.unit_lease import Lease, report_crash
from tests.support.fleet import wait_until
from tests.support.servers.redis import fake_redis

ROOM = 10**9
REQUEST = {"sources": ["http://origin/x"], "to": "/lake"}


def plan(broker, job, names, origin="origin", size=0, lock=None):
    JobStore(broker).create(job, REQUEST)
    lease = PlanLease(broker, job, "planner")
    lease.add_files((entry, FileReport(source=name)) for entry, name in enumerate(names))
    units = [
        Unit(id=name, source=name, dataset="d", name=name, files=[RemoteFile(url=name, name=name)])
        for name in names
    ]
    queued = [
        Queued(WorkItem(unit=u, entries=[n]), origin, size, lock) for n, u in enumerate(units)
    ]
    for _ in range(2):  # As when the reply is lost and the command is sent again.
        lease.add_work("/lake", queued)
    lease.start([])


def host(broker, name="a", downloads=8):
    return Host(broker, name, Capacity(downloads, converters=1))


def admitted(taker, room=ROOM):
    return {work.unit.name: token for token, work in taker.admit(room)}


def finish(broker, token, state="unchanged", step=0):
    lease = Lease(broker, token, step)
    report = FileReport(source=lease.work.unit.name, state=state)
    lease.finish([(lease.work.entries[0], report)], published=state == "published")
    return lease.ended_job


def lost_plans(broker):
    return [item for outbox, item in take_due(broker) if outbox == "plans"]


def make_overdue(broker, deadlines):
    for member in broker.redis.zrange(key(deadlines), 0, -1):
        broker.redis.zadd(key(deadlines), {member: 1})


def test_units_that_share_a_lock_go_one_at_a_time_in_the_order_of_the_plan(broker):
    names = [f"{number:02}" for number in range(40)]
    plan(broker, "job", names, lock="family")
    for name in names:
        tokens = admitted(host(broker))
        assert list(tokens) == [name]
        finish(broker, tokens[name])
    assert JobStore(broker).report("job").state == "succeeded"


def test_a_doubt_of_the_job_itself_fails_it(broker):
    JobStore(broker).create("job", REQUEST)
    PlanLease(broker, "job", "planner").start([doubt("listing-incomplete", "It has no end.")])
    assert JobStore(broker).report("job").state == "failed"


def test_a_job_says_what_it_waits_for(broker):
    def wait():
        return JobStore(broker).report("job").waiting_for

    JobStore(broker).create("job", REQUEST)
    assert wait() == "It waits for a worker, and none is running."
    host(broker).heartbeat()
    assert "to finish planning" in wait()
    plan(broker, "job", ["a"])
    assert "its turn at the origin" in wait()
    lease = Lease(broker, admitted(host(broker))["a"], 0)
    assert wait() is None
    lease.postpone(60, TransientError("a: it answered 503."), [])
    assert wait() == "It waits to try a file again: a: it answered 503."


def test_a_job_ends_when_its_last_unit_does_and_leaves_only_its_record(broker):
    plan(broker, "job", ["a", "b"])
    tokens = admitted(host(broker))
    finish(broker, tokens["a"])
    assert JobStore(broker).report("job").state == "running"
    finish(broker, tokens["b"], "held")

    report = JobStore(broker).report("job")
    assert (report.state, report.counts["unchanged"], report.counts["held"]) == ("failed", 1, 1)
    kept = {"jobs", "expiry", "webhooks", "untold", "metrics"}
    kept |= {"job:job", "files:job", "changes:job"}
    assert set(broker.redis.keys()) == {key(name) for name in kept}
    assert all(broker.redis.ttl(name) > 0 for name in broker.redis.keys("*:job"))


def test_a_lease_is_taken_on_trust_only_for_a_moment(broker, monkeypatch):
    plan(broker, "job", ["a"])
    now = time.monotonic()
    monkeypatch.setattr("ingest.service.jobs.leasing.unit_lease.monotonic", lambda: now)
    lease = Lease(broker, admitted(host(broker))["a"], 0)
    JobStore(broker).cancel("job")
    lease.ensure()
    now += 0.3
    with pytest.raises(LeaseLostError):
        lease.ensure()


def test_the_whole_fleet_shares_an_origins_connections(broker):
    plan(broker, "job", list("abcd"))
    plan(broker, "other", ["elsewhere"], origin="second")
    first = admitted(host(broker, "one"))
    assert set(first) == {"a", "b", "elsewhere"}
    assert not admitted(host(broker, "two"))
    Lease(broker, first["a"], 0).advance(1, [])
    assert set(admitted(host(broker, "two"))) == {"c"}


@pytest.mark.parametrize(
    ("scheme", "size", "ready"),
    [("ftp", 9, 1), ("ftps", 9, 1), ("ftp", 0, 0), ("ftp", 10**7, 0), ("http", 9, 0)],
)
def test_one_small_ftp_unit_gets_ready_beside_busy_connections(broker, scheme, size, ready):
    plan(broker, "job", [f"{scheme}://origin/{name}" for name in "abcde"], size=size)
    assert len(admitted(host(broker))) == 2 + ready


def test_no_unit_waits_for_the_connections_of_another_host(broker):
    plan(broker, "job", [f"ftp://origin/{name}" for name in "abcde"], size=9)
    assert len(admitted(host(broker, "one", downloads=2))) == 2
    assert not admitted(host(broker, "two"))


def test_a_claim_brings_the_reports_of_all_the_units_files(broker):
    plan(broker, "job", ["a", "b"])
    tokens = admitted(host(broker))
    lease = Lease(broker, tokens["a"], 0)
    assert lease.reports() == [FileReport(source="a")]
    entry = lease.new_entry()
    lease.requeue(replace(lease.work, entries=(entry, 0)), [(entry, FileReport(source="part"))])
    again = Lease(broker, admitted(host(broker))["a"], 0)
    assert [report.source for report in again.reports()] == ["part", "a"]


def test_a_small_job_goes_before_the_rest_of_a_backfill(broker):
    plan(broker, "backfill", [f"old{n}" for n in range(2000)])
    running = admitted(host(broker))
    plan(broker, "small", ["urgent"])
    finish(broker, running["old0"])
    assert set(admitted(host(broker))) == {"urgent"}


def test_one_unit_is_leased_to_one_job_at_a_time(broker):
    plan(broker, "first", ["same"])
    plan(broker, "second", ["same", "own"])
    tokens = admitted(host(broker))
    assert (tokens["same"].job, tokens["own"].job) == ("first", "second")
    finish(broker, tokens["own"])
    assert not admitted(host(broker))
    finish(broker, tokens["same"])
    assert admitted(host(broker))["same"].job == "second"


def test_a_step_is_claimed_once(broker):
    plan(broker, "job", ["a"])
    token = admitted(host(broker))["a"]
    lease = Lease(broker, token, 0)
    for step in (0, 1):
        with pytest.raises(LeaseLostError):
            Lease(broker, token, step)
    lease.advance(1, [])
    with pytest.raises(LeaseLostError):
        Lease(broker, token, 0)
    assert Lease(broker, token, 1).work.unit.name == "a"


def test_a_lapsed_lease_goes_to_another_host_and_its_old_holder_can_do_nothing(broker):
    plan(broker, "job", ["a"])
    frozen = Lease(broker, admitted(host(broker, "frozen"))["a"], 0)
    host(broker, "b").reap()
    frozen.renew()
    make_overdue(broker, "leases")
    host(broker, "b").reap()

    assert Lease(broker, admitted(host(broker, "b"))["a"], 0).lapses == 1
    assert host(broker, "frozen").heartbeat() == {"download"}
    for act in (frozen.renew, lambda: frozen.advance(1, []), lambda: frozen.finish([], True)):
        with pytest.raises(LeaseLostError):
            act()


def test_a_conversion_waiting_behind_a_busy_converter_does_not_lapse(broker):
    plan(broker, "job", ["a", "b"])
    taker = host(broker)
    tokens = admitted(taker)
    for token in tokens.values():
        Lease(broker, token, 0).advance(1, [])
    running = Lease(broker, tokens["a"], 1)
    make_overdue(broker, "leases")
    running.renew()
    taker.heartbeat()
    taker.reap()
    assert len(taker.holdings()) == 2

    running.finish([], published=False)
    make_overdue(broker, "leases")
    taker.heartbeat()
    taker.reap()
    assert taker.holdings() == []


def test_downloads_wait_while_conversion_is_behind(broker):
    plan(broker, "job", [str(n) for n in range(20)])
    taker, downloaded = host(broker, downloads=1), []
    while tokens := admitted(taker):
        downloaded += tokens.values()
        Lease(broker, downloaded[-1], 0).advance(1, [])
    assert len(downloaded) == 4
    finish(broker, downloaded[0], step=1)
    assert len(admitted(taker)) == 1


def test_downloads_wait_for_scratch_space(broker):
    plan(broker, "job", ["a", "b"], size=600)
    tokens = admitted(host(broker), room=1000)
    assert set(tokens) == {"a"}
    finish(broker, tokens["a"])
    assert set(admitted(host(broker), room=1000)) == {"b"}


def test_a_size_learned_late_must_fit_beside_the_others(broker):
    plan(broker, "job", ["a", "b"])
    first, second = (Lease(broker, token, 0) for token in admitted(host(broker)).values())
    assert first.reserve(600, room=1000)
    assert not second.reserve(600, room=1000)


@pytest.mark.parametrize(
    ("error", "goes_on"),
    [
        (TransientError("cut"), True),
        (TransientError("429", retry_after=60), False),
        (UnreachableError("down"), False),
    ],
)
def test_an_origin_that_is_down_or_asks_for_a_wait_gets_no_new_units(broker, error, goes_on):
    plan(broker, "job", list("abc"))
    Lease(broker, admitted(host(broker))["a"], 0).postpone(60, error, [])
    assert bool(admitted(host(broker))) == goes_on


def test_crashes_are_counted_against_the_unit(broker):
    plan(broker, "job", ["a"])
    for _ in range(2):
        report_crash(broker, admitted(host(broker))["a"], "signal 9")
    lease = Lease(broker, admitted(host(broker))["a"], 0)
    assert (lease.crashes, lease.crash_cause, lease.lapses) == (2, "signal 9", 0)


def test_cancelling_ends_leases_and_the_line(broker):
    plan(broker, "job", list("abc"))
    lease = Lease(broker, admitted(host(broker))["a"], 0)
    JobStore(broker).cancel("job")
    with pytest.raises(LeaseLostError):
        lease.renew()
    assert not admitted(host(broker))
    assert [file.state for file in JobStore(broker).report("job").files] == ["cancelled"] * 3


def test_a_lost_message_is_sent_again_unless_it_may_still_be_queued(broker):
    JobStore(broker).create("job", REQUEST)
    assert lost_plans(broker) == []
    broker.redis.lpush(QUEUE, "a backlog")
    make_overdue(broker, "plans")
    assert lost_plans(broker) == []
    broker.redis.delete(QUEUE)
    make_overdue(broker, "plans")
    assert lost_plans(broker) == ["job"]


def test_a_second_planner_starts_from_nothing(broker):
    JobStore(broker).create("job", REQUEST)
    dead = PlanLease(broker, "job", "a")
    dead.add_files([(0, FileReport(source="half", state="failed"))])
    with pytest.raises(LeaseLostError):
        PlanLease(broker, "job", "b")
    host(broker, "a").hand_back("sync")
    assert lost_plans(broker) == ["job"]
    PlanLease(broker, "job", "b").start([])
    with pytest.raises(LeaseLostError):
        dead.start([])
    report = JobStore(broker).report("job")
    assert (report.state, report.files) == ("succeeded", [])


def test_a_job_that_keeps_killing_its_planner_fails(broker):
    JobStore(broker).create("job", REQUEST)
    for _ in range(10):
        PlanLease(broker, "job", "a")
        make_overdue(broker, "plans")
        lost_plans(broker)
    with pytest.raises(LeaseLostError):
        PlanLease(broker, "job", "a")
    report = JobStore(broker).report("job")
    assert report.state == "failed"
    assert "died 10 times" in report.error


def test_a_wrap_up_that_never_started_is_sent_as_a_sync(broker):
    plan(broker, "job", ["a"])
    assert finish(broker, admitted(host(broker))["a"], "published")
    make_overdue(broker, "plans")
    assert lost_plans(broker) == ["job"]
    lease = PlanLease(broker, "job", "b")
    assert (lease.wrapping_up, lease.published_units()) == (True, [("d", "a", 0)])


def test_a_wrap_up_that_works_at_its_second_try_keeps_no_error(broker):
    plan(broker, "job", ["a"])
    finish(broker, admitted(host(broker))["a"], "published")
    PlanLease(broker, "job", "a").postpone(0, TransientError("The lake is away."))
    PlanLease(broker, "job", "a").close([])
    report = JobStore(broker).report("job")
    assert (report.state, report.error) == ("succeeded", None)


def test_records_expire(broker_url, broker):
    brief = Broker(broker_url, Settings(job_ttl=1))
    plan(brief, "job", [])

    def is_forgotten():
        host(brief).reap()
        return JobStore(brief).recent() == ([], 0)

    wait_until(is_forgotten)
    time.sleep(0.01)
    with pytest.raises(UnknownJobError, match="expired"):
        JobStore(brief).report("job")


def test_slots_go_in_order_of_arrival_and_lapse_with_their_holder(broker):
    slots = FleetSlots(broker)
    assert [slots.take("o", claim) for claim in "abcd"] == [True, True, False, False]
    assert slots.wanted("o")
    slots.release("o", "a")
    assert [slots.take("o", claim) for claim in "dc"] == [False, True]
    broker.redis.zadd(key("slot-deadlines", "o"), {"b": 0})
    assert not slots.wanted("o")
    assert slots.take("o", "d")


@pytest.mark.parametrize("kind", ["redis", "fakeredis"])
def test_the_embedded_broker_refuses_a_client_without_its_password(kind, request):
    def reply_to(url, commands):
        with socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=30) as client:
            client.sendall(commands)
            return client.recv(100)

    if kind == "redis":
        request.getfixturevalue("needs_redis")
        embedded = EmbeddedBroker()
        request.addfinalizer(embedded.stop)
        assert reply_to(embedded.url, b"*1\r\n$4\r\nPING\r\n").startswith(b"-NOAUTH")
    else:
        with fake_redis() as url:
            assert reply_to(url, b"*1\r\n$4\r\nPING\r\n").startswith(b"-NOAUTH")


def test_a_full_server_lowers_the_limit_unless_there_is_no_other_connection(broker):
    slots = FleetSlots(broker)
    assert slots.take("o", "a")
    assert not slots.shrink("o", "a")
    assert slots.take("o", "b")
    assert slots.shrink("o", "b")
    assert [slots.take("o", claim) for claim in "ab"] == [True, False]

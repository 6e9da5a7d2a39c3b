import threading
from types import SimpleNamespace

from ingest.core.errors import BrokerError
from ingest.service.jobs.leasing.lease import RedisLease
from tests.support.fleet import wait_until


def lease(reply):
    settings = SimpleNamespace(lease_seconds=0.05)
    return RedisLease(SimpleNamespace(settings=settings, run=lambda *_: reply()), "script")


def away():
    raise BrokerError("away")


def test_one_thread_renews_every_lease_whatever_happens_to_the_others():
    threads = []
    taken, unconfirmed, later = lease(lambda: None), lease(away), lease(lambda: None)
    kept = lease(lambda: threads.append(threading.current_thread()) or 1)
    with kept.renewing(), taken.renewing(), unconfirmed.renewing():
        wait_until(lambda: len(threads) > 3 and taken.is_lost)
    assert (unconfirmed.is_lost, kept.is_lost) == (False, False)
    (thread,) = set(threads)
    wait_until(lambda: not thread.is_alive())
    with later.renewing():
        wait_until(lambda: later.is_lost)

import threading

from ingest.core.errors import BrokerError, LeaseLostError
from ingest.service.jobs.leasing.keepalive import renewing
from tests.support.fleet import wait_until


def raising(error):
    def renew():
        raise error

    return renew


def test_one_thread_renews_every_lease_whatever_happens_to_the_others():
    threads = []
    with (
        renewing(raising(LeaseLostError()), 0.01) as taken,
        renewing(raising(BrokerError("away")), 0.01) as unconfirmed,
        renewing(lambda: threads.append(threading.current_thread()), 0.01) as kept,
    ):
        wait_until(lambda: len(threads) > 3)
    assert [one.is_set() for one in (taken, unconfirmed, kept)] == [True, False, False]
    (thread,) = set(threads)
    wait_until(lambda: not thread.is_alive())
    with renewing(raising(LeaseLostError()), 0.01) as later:
        assert later.wait(30)

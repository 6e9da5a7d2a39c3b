"""Renewing a lease from a thread, so that a stalled socket or a long conversion cannot."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ingest.jobs.connection import BrokerError, LeaseLostError


@contextmanager
def renewing(renew: Callable[[], None], interval: float) -> Iterator[threading.Event]:
    """Yield an event that is set once the lease is known to be lost."""
    done, lost = threading.Event(), threading.Event()

    def keep() -> None:
        while not done.wait(interval):
            try:
                renew()
            except LeaseLostError:
                lost.set()
                return
            except BrokerError:
                continue  # Redis may come back with our lease intact.

    threading.Thread(target=keep, name="lease", daemon=True).start()
    try:
        yield lost
    finally:
        done.set()

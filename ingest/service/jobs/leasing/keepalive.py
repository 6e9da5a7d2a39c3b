"""Renewing leases from a thread, so that a stalled socket or a long conversion cannot."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from ingest.core.errors import BrokerError, LeaseLostError


@contextmanager
def renewing(renew: Callable[[], None], interval: float) -> Iterator[threading.Event]:
    """Yield an event that is set once the lease is known to be lost."""
    renewer, lost = _renewer(os.getpid(), interval), threading.Event()
    renewer.add(lost, renew)
    try:
        yield lost
    finally:
        renewer.remove(lost)


class _Renewer:
    """One thread serves many tasks, as most end before their first renewal. It ends when idle."""

    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._lock = threading.Lock()
        self._renewals: dict[threading.Event, Callable[[], None]] = {}
        self._thread: threading.Thread | None = None

    def add(self, lost: threading.Event, renew: Callable[[], None]) -> None:
        with self._lock:
            self._renewals[lost] = renew
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._run, name="leases", daemon=True)
                self._thread.start()

    def remove(self, lost: threading.Event) -> None:
        with self._lock:
            self._renewals.pop(lost, None)

    def _run(self) -> None:
        while True:
            time.sleep(self._interval)
            with self._lock:
                if not (renewals := list(self._renewals.items())):
                    self._thread = None
                    return
            for lost, renew in renewals:
                try:
                    renew()
                except LeaseLostError:
                    lost.set()
                    self.remove(lost)
                except BrokerError:
                    continue  # Redis may come back with our lease intact.


@cache
def _renewer(pid: int, interval: float) -> _Renewer:
    """By `pid`, because a forked child has neither its parent's thread nor its leases."""
    return _Renewer(interval)

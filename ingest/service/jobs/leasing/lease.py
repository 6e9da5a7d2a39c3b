"""What every lease in Redis does: act only while it is held, and be renewed from a thread."""

import os
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from ingest.core.errors import BrokerError, LeaseLostError
from ingest.service.jobs.connection import Broker

# A download's progress goes with each renewal.
_LONGEST_INTERVAL = 0.5


class RedisLease:
    """One task's hold on a `subject`. Its `script` answers nil once the hold is gone."""

    def __init__(self, broker: Broker, script: str, *subject: str, host: str = "") -> None:
        self.is_lost = False
        self._broker = broker
        self._script = script
        self._key = (*subject, f"{host}:{uuid.uuid4().hex}")
        self._interval = min(_LONGEST_INTERVAL, broker.settings.lease_seconds / 5)

    def renew(self) -> None:
        self._run("renew")

    @contextmanager
    def renewing(self) -> Iterator[None]:
        """A thread does it, since a stalled socket or a long conversion cannot."""
        renewer = _renewer(os.getpid(), self._interval)
        renewer.add(self)
        try:
            yield
        finally:
            renewer.remove(self)

    def _run(self, operation: str, *arguments: str | float) -> Any:
        reply = self._broker.run(self._script, operation, *self._key, *arguments)
        if reply is None:
            self.is_lost = True
            raise LeaseLostError
        return reply


class _Renewer:
    """One thread serves many tasks, as most end before their first renewal. It ends when idle."""

    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._lock = threading.Lock()
        self._leases: set[RedisLease] = set()
        self._thread: threading.Thread | None = None

    def add(self, lease: RedisLease) -> None:
        with self._lock:
            self._leases.add(lease)
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._run, name="leases", daemon=True)
                self._thread.start()

    def remove(self, lease: RedisLease) -> None:
        with self._lock:
            self._leases.discard(lease)

    def _run(self) -> None:
        while True:
            time.sleep(self._interval)
            with self._lock:
                if not (leases := [each for each in self._leases if not each.is_lost]):
                    self._thread = None
                    return
            for lease in leases:
                # Redis may come back with the lease intact.
                with suppress(BrokerError, LeaseLostError):
                    lease.renew()


@cache
def _renewer(pid: int, interval: float) -> _Renewer:
    """By `pid`, because a forked child has neither its parent's thread nor its leases."""
    return _Renewer(interval)

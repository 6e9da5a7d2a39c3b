"""One process's limit on connections to each origin."""

import threading
from collections import defaultdict
from time import monotonic

from ingest.service.jobs.leasing.origin_slots import FULL_SECONDS


class LocalSlots:
    """Claims line up, and the first `limit` may connect."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._lock = threading.Lock()
        self._lines: dict[str, list[str]] = defaultdict(list)
        self._shrunk: dict[str, tuple[int, float]] = {}

    def take(self, origin: str, claim: str) -> bool:
        with self._lock:
            if claim not in self._lines[origin]:
                self._lines[origin].append(claim)
            return claim in self._granted(origin)

    def release(self, origin: str, claim: str) -> None:
        with self._lock:
            self._lines[origin] = [each for each in self._lines[origin] if each != claim]

    def wanted(self, origin: str) -> bool:
        with self._lock:
            return self._lines[origin] != self._granted(origin)

    def shrink(self, origin: str, claim: str) -> bool:
        with self._lock:
            if others := sum(each != claim for each in self._granted(origin)):
                self._shrunk[origin] = (others, monotonic() + FULL_SECONDS)
            return bool(others)

    def _granted(self, origin: str) -> list[str]:
        fewer, until = self._shrunk.get(origin, (0, 0))
        return self._lines[origin][: fewer if monotonic() < until else self._limit]

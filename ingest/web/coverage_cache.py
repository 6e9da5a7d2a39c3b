"""Coverage for the dashboard. Reading a large lake is slow, so no page waits long for it."""

import threading
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from ingest.errors import IngestError

if TYPE_CHECKING:
    from ingest.lake.reports.coverage import Coverage

_PATIENCE = 3
_FRESH_SECONDS = 60
# After a read, rest this many times as long as it took.
_REST = 5


class LakeView(NamedTuple):
    location: str
    datasets: "list[Coverage]"
    remark: str | None = None


class _Reading:
    def __init__(self, location: str, version: int, before: LakeView | None) -> None:
        self.view = before or LakeView(location, [], "Reading the lake…")
        self._version = version
        self._started = time.monotonic()
        self._took = 0.0
        self._thread = threading.Thread(target=self._read, args=(location,), daemon=True)
        self._thread.start()

    def wait(self) -> LakeView:
        self._thread.join(max(0, self._started + _PATIENCE - time.monotonic()))
        return self.view

    def is_stale(self, version: int) -> bool:
        age = time.monotonic() - self._started
        rested = self._took < _PATIENCE or age > _REST * self._took
        return (
            not self._thread.is_alive()
            and rested
            and (version != self._version or age > _FRESH_SECONDS)
        )

    def _read(self, location: str) -> None:
        from ingest.lake.reports.coverage import coverage

        try:
            self.view = LakeView(location, coverage(location))
        except (IngestError, OSError) as error:
            self.view = LakeView(location, [], str(error))
        self._took = time.monotonic() - self._started


class Lakes:
    def __init__(self) -> None:
        self._readings: dict[str, _Reading] = {}
        self._lock = threading.Lock()

    def views(self, locations: Iterable[str], version: int) -> list[LakeView]:
        """`version` is any number that changes when a job ends."""
        readings = []
        with self._lock:
            for location in locations:
                last = self._readings.get(location)
                if not last or last.is_stale(version):
                    self._readings[location] = _Reading(
                        location, version, last.view if last else None
                    )
                readings.append(self._readings[location])
        return [reading.wait() for reading in readings]

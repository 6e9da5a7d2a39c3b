"""Coverage for the dashboard. Reading a large lake is slow, so no page waits long for it."""

import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from ingest.errors import IngestError

if TYPE_CHECKING:
    from ingest.lake.reports.coverage import Coverage

_WAIT_SECONDS = 3
_FRESH_SECONDS = 60
# After a read, rest this many times as long as it took.
_REST = 5


class LakeView(NamedTuple):
    location: str
    datasets: "list[Coverage]"
    remark: str | None = None


class _Reading:
    """One reading of a lake, and of the lakes within it."""

    def __init__(self, location: str, version: int, before: list[LakeView] | None) -> None:
        self.views = before or [LakeView(location, [], "Reading the lake…")]
        self._version = version
        self._started = time.monotonic()
        self._took = 0.0
        self._thread = threading.Thread(target=self._read, args=(location,), daemon=True)
        self._thread.start()

    def wait(self) -> list[LakeView]:
        self._thread.join(max(0, self._started + _WAIT_SECONDS - time.monotonic()))
        return self.views

    def is_stale(self, version: int) -> bool:
        age = time.monotonic() - self._started
        rested = self._took < _WAIT_SECONDS or age > _REST * self._took
        return (
            not self._thread.is_alive()
            and rested
            and (version != self._version or age > _FRESH_SECONDS)
        )

    def _read(self, location: str) -> None:
        from ingest.lake.metadata.nesting import inner_lakes
        from ingest.lake.storage import open_store

        places = [location]
        with suppress(IngestError, OSError):  # The lake's own view gives the cause.
            store = open_store(location)
            places += [f"{store.location}/{folder}" for folder in inner_lakes(store)]
        self.views = list(map(_view, places))
        self._took = time.monotonic() - self._started


def _view(location: str) -> LakeView:
    from ingest.lake.reports.coverage import coverage

    try:
        return LakeView(location, coverage(location))
    except (IngestError, OSError) as error:
        return LakeView(location, [], str(error))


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
                        location, version, last.views if last else None
                    )
                readings.append(self._readings[location])
        # A mirror may also name a lake that lies within another.
        views = {view.location: view for reading in readings for view in reading.wait()}
        return list(views.values())

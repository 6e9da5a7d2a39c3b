"""What the dashboard knows of the lakes. Reading a large one is slow, so a thread does it."""

import threading
import time
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from math import inf
from typing import NamedTuple

from ingest.api.lake import Lake
from ingest.core.errors import IngestError
from ingest.decoding.catalogue import CODE_TABLE_PREFIXES
from ingest.lake.metadata import catalog
from ingest.lake.metadata.nesting import inner_lakes
from ingest.lake.metadata.opening import is_marked
from ingest.lake.reports import mirrors
from ingest.lake.reports.coverage import Coverage
from ingest.lake.reports.mirrors import MirrorRecord
from ingest.lake.reports.schema_changes import ColumnHistory
from ingest.lake.storage import open_store
from ingest.service.mirrors import MirrorStatus

_WAIT_SECONDS = 3
# A page waits for a new reading only if the last one was this quick.
_QUICK_SECONDS = 0.5
_FRESH_SECONDS = 60
# After a slow reading, rest this many times as long as it took.
_REST = 5
_ALL_DAYS = 99_999


class DatasetView(NamedTuple):
    coverage: Coverage
    columns: Sequence[ColumnHistory]


class LakeView(NamedTuple):
    """While `is_pending`, the rest is from an older reading, or empty if there was none."""

    location: str
    datasets: Mapping[str, DatasetView] = {}
    mirrors: Sequence[MirrorRecord] = ()
    error: str | None = None
    is_pending: bool = False
    is_absent: bool = False


def is_published(report: Coverage) -> bool:
    """A mistyped address leaves the mark of its failure, and that alone is no dataset."""
    return bool(report.units or report.changes or report.damaged)


def is_code_table(report: Coverage) -> bool:
    return report.dataset.startswith(CODE_TABLE_PREFIXES)


def still_held(mirror: MirrorStatus, lakes: Iterable[LakeView]) -> int:
    """What is unsettled of its last run's holds. All of them, if its lake has not been read."""
    if not (mirror.last_run and (held := mirror.last_run.counts.get("held", 0))):
        return 0
    reports = [
        lake.datasets[name].coverage
        for lake in lakes
        for name in mirror.datasets
        if lake.location == mirror.lake and name in lake.datasets
    ]
    return sum(len(report.held) for report in reports) if reports else held


class _LakeScan:
    """One reading of a lake, and of the lakes within it."""

    def __init__(self, location: str, version: Hashable, last: "_LakeScan | None") -> None:
        self.views: list[LakeView] = last.views if last else [LakeView(location)]
        # The version and the time that `views` are of.
        self._views_of: tuple[Hashable, float] = last._views_of if last else (None, -inf)
        self._version = version
        self._started = time.monotonic()
        self._took: float = last._took if last else 0
        self._thread = threading.Thread(target=self._read, args=(location,), daemon=True)
        self._thread.start()

    def wait(self, version: Hashable) -> list[LakeView]:
        if self._took < _QUICK_SECONDS:
            self._thread.join(max(0, self._started + _WAIT_SECONDS - time.monotonic()))
        seen, read_at = self._views_of
        is_behind = seen != version or time.monotonic() - read_at > 2 * _FRESH_SECONDS
        return [view._replace(is_pending=is_behind) for view in self.views]

    def is_stale(self, version: Hashable) -> bool:
        age = time.monotonic() - self._started
        rested = self._took < _WAIT_SECONDS or age > _REST * self._took
        return (
            not self._thread.is_alive()
            and rested
            and (version != self._version or age > _FRESH_SECONDS)
        )

    def _read(self, location: str) -> None:
        places = [location]
        with suppress(IngestError, OSError):  # The lake's own view gives the cause.
            store = open_store(location)
            places += [f"{store.location}/{folder}" for folder in inner_lakes(store)]
        before = {view.location: view.datasets for view in self.views}
        self.views = [_view(place, before.get(place, {})) for place in places]
        self._views_of = (self._version, time.monotonic())
        self._took = time.monotonic() - self._started


def _view(location: str, before: Mapping[str, DatasetView]) -> LakeView:
    try:
        store = open_store(location)
        if not is_marked(store) and not catalog.datasets(store):
            return LakeView(location, is_absent=True)
        # What the warnings say is in the coverage too.
        lake = Lake(location, on_warning=lambda _: None)
        datasets = {}
        for report in lake.coverage(days=_ALL_DAYS):
            old = before.get(report.dataset)
            is_same = old and old.coverage == report
            columns = old.columns if old and is_same else lake.schema(report.dataset)
            datasets[report.dataset] = DatasetView(report, columns)
    except (IngestError, OSError) as error:
        return LakeView(location, error=str(error))
    try:
        return LakeView(location, datasets, mirrors.load_all(store))
    except (IngestError, OSError) as error:
        return LakeView(location, datasets, error=str(error))


class Lakes:
    def __init__(self) -> None:
        self._readings: dict[str, _LakeScan] = {}
        self._lock = threading.Lock()
        self._own_changes = 0

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Afterwards every lake is read again, although no job has ended."""
        try:
            yield
        finally:
            self._own_changes += 1

    def start_reading(self, location: str, version: Hashable = None) -> _LakeScan:
        """`version` is any number that changes when a job ends."""
        with self._lock:
            last = self._readings.get(location)
            if not last or last.is_stale(version):
                self._readings[location] = _LakeScan(location, version, last)
            return self._readings[location]

    def views(self, locations: Iterable[str], version: Hashable) -> list[LakeView]:
        version = (version, self._own_changes)
        readings = [self.start_reading(location, version) for location in locations]
        # A mirror may also name a lake that lies within another.
        views = {view.location: view for reading in readings for view in reading.wait(version)}
        return list(views.values())

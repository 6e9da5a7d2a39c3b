"""What a mirror needs of whoever runs it: a place for its report, and the right to a unit."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from ingest.core.errors import TransientError
from ingest.core.findings import Finding
from ingest.core.model import Unit
from ingest.core.value import replace
from ingest.mirror.report import FileReport
from ingest.mirror.request import JobRequest
from ingest.mirror.work import WorkItem

# Each with its place in the job's report.
Reports = Iterable[tuple[int, FileReport]]


class Queued(NamedTuple):
    work: WorkItem
    origin: str
    scratch_bytes: int
    # Units with the same lock take turns, in the order of the plan. Default: the unit's id.
    lock: str | None = None


def untried(work: WorkItem, reason: str) -> Reports:
    """The reports of a unit that `fail_waiting` gives up."""
    failed = FileReport(source="", state="failed", error=reason, transient=True)
    return [
        (entry, replace(failed, source=file.url, bytes=file.size))
        for entry, file in zip(work.entries, work.unit.files, strict=True)
    ]


class JobLease(Protocol):
    """The right to plan a job."""

    job: str

    def add_files(self, reports: Reports) -> None: ...

    def add_work(self, lake: str, queued: Sequence[Queued]) -> None:
        """Store units. None is handed out before `start`."""

    def start(self, findings: Sequence[Finding], datasets: Sequence[str]) -> None: ...


class UnitLease(Protocol):
    """The right to one step of a unit. Every method raises LeaseLostError once it is gone."""

    request: JobRequest
    work: WorkItem
    lapses: int
    crashes: int
    crash_cause: str

    def reports(self) -> list[FileReport]: ...

    def renewing(self) -> AbstractContextManager[None]: ...

    def ensure(self) -> None: ...

    def note_progress(self, received: int, size: int | None) -> None: ...

    def begin_attempt(self, reports: Reports) -> None: ...

    def reserve(self, scratch_bytes: int, room: int) -> bool: ...

    def advance(self, received: int, reports: Reports) -> None: ...

    def postpone(self, seconds: float, error: TransientError, reports: Reports) -> None: ...

    def finish(self, reports: Reports, published: bool) -> None: ...

    def requeue(self, work: WorkItem, reports: Reports) -> None: ...

    def new_entry(self) -> int: ...

    def fail_waiting(self, reason: str) -> list[Unit]: ...

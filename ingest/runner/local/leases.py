"""A run's leases. Nobody else can take its work, so they are lost only when it is stopped."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

from ingest.core.errors import LeaseLostError, TransientError, UnreachableError, UsageError
from ingest.core.findings import Finding
from ingest.core.model import Unit
from ingest.core.text import printable
from ingest.mirror.leases import Queued, Reports, untried
from ingest.mirror.report import DatasetChange, FileReport, PushStatus
from ingest.mirror.request import JobRequest
from ingest.mirror.work import WorkItem
from ingest.runner.local.jobs import JobRecord, LocalJobs
from ingest.runner.local.scheduler import Place, Scheduler
from ingest.service.interfaces import Outbox, PublishedUnit


class LocalSyncLease:
    def __init__(
        self, record: JobRecord, scheduler: Scheduler, push: Callable[[str], None]
    ) -> None:
        self.job = record.id
        self.wrapping_up = record.is_wrapping_up
        if not self.wrapping_up:
            record.clear()  # An earlier try may have listed some files.
        self._record, self._scheduler, self._push = record, scheduler, push
        self._places: list[Place] = []

    def renewing(self) -> AbstractContextManager[None]:
        return nullcontext()

    def add_files(self, reports: Reports) -> None:
        self._record.write(reports)

    def add_work(self, lake: str, queued: Sequence[Queued]) -> None:
        self._places += [Place.of(self.job, lake, each) for each in queued]

    def start(self, findings: Sequence[Finding], datasets: Sequence[str]) -> None:
        self._record.update(findings=tuple(findings), datasets=list(datasets), error=None)
        self.wrapping_up = not self._places and self._record.end_work()
        self._scheduler.add(self._places)
        self._places = []

    def postpone(self, seconds: float, error: Exception) -> None:
        self._record.update(error=str(error))
        self._record.note_wait(f"It waits to list its sources again: {error}", seconds)

    def fail(self, error: Exception) -> None:
        misconfigured = isinstance(error, UsageError)
        self._record.update(error=printable(str(error)), misconfigured=misconfigured)
        self._record.end()

    def published_units(self) -> list[PublishedUnit]:
        return self._record.published

    def datasets(self) -> list[str]:
        return self._record.summary().datasets

    def close(
        self,
        findings: Sequence[Finding],
        changes: Sequence[DatasetChange],
        stale: str | None,
        pushes: Sequence[PushStatus],
        transient: bool,
    ) -> None:
        self._record.update(findings=tuple(findings), changes=list(changes), pushes=list(pushes))
        self._record.update(stale=stale, error=None)
        for number in range(len(pushes)):
            self._push(f"{self.job} {number}")
        if not pushes:
            self._record.end()


class LocalLease:
    """`is_over` once the unit has ended, or is back in line."""

    lapses = 0
    is_over = False

    def __init__(
        self, request: JobRequest, place: Place, step: int, scheduler: Scheduler, jobs: LocalJobs
    ) -> None:
        self.request, self.work = request, place.work
        self.crashes, self.crash_cause = place.crashes, place.crash_cause
        self._place, self._step, self._scheduler, self._jobs = place, step, scheduler, jobs
        self._record = jobs.records[place.job]
        if place.stage == "retrying":
            place.stage = "downloading"

    def reports(self) -> list[FileReport]:
        return [self._record.file(entry) for entry in self.work.entries]

    def renewing(self) -> AbstractContextManager[None]:
        return nullcontext()

    def ensure(self) -> None:
        if self._jobs.is_stopped:
            raise LeaseLostError

    def note_progress(self, received: int, size: int | None) -> None:
        self.ensure()
        self._place.received, self._place.size = received, size

    def begin_attempt(self, reports: Reports) -> None:
        self._write(reports)

    def reserve(self, scratch_bytes: int, room: int) -> bool:
        return self._scheduler.reserve(self._place, scratch_bytes, room)

    def advance(self, received: int, reports: Reports) -> None:
        self._write(reports)
        is_last = self._step + 1 == len(self.work.entries)
        self._scheduler.move(self._place, "converting" if is_last else "downloading")

    def postpone(self, seconds: float, error: TransientError, reports: Reports) -> None:
        self._write(reports)
        self._record.note_wait(f"It waits to try a file again: {printable(str(error))}", seconds)
        if self._place.stage != "converting":
            is_down, pause = isinstance(error, UnreachableError), seconds * bool(error.retry_after)
            self._scheduler.move(self._place, "retrying", is_down, pause)

    def finish(self, reports: Reports, published: bool) -> None:
        self._write(reports)
        if published:
            unit = self.work.unit
            self._record.published.append(
                PublishedUnit(unit.dataset, unit.id, self.work.entries[0])
            )
        self.is_over = True
        self._scheduler.end(self._place)

    def requeue(self, work: WorkItem, reports: Reports) -> None:
        self._write(reports)
        self._place.stored = work.model_dump_json(exclude_defaults=True)
        self.is_over = True
        self._scheduler.requeue(self._place)

    def crashed(self, cause: str) -> None:
        self.ensure()
        self._place.crashes, self._place.crash_cause = self.crashes + 1, cause
        self._scheduler.requeue(self._place)

    def new_entry(self) -> int:
        return self._record.new_entry()

    def fail_waiting(self, reason: str) -> list[Unit]:
        works = [place.work for place in self._scheduler.give_up_beside(self._place)]
        self._write(each for work in works for each in untried(work, reason))
        return [work.unit for work in works]

    def _write(self, reports: Reports) -> None:
        self.ensure()
        self._record.write(reports)


class LocalItem:
    """What is owed beside a job's files. A run has no later time at which to catch up."""

    def __init__(self, outbox: Outbox) -> None:
        self.outbox = outbox
        self.is_settled = False

    def claim(self) -> int:
        return 0

    def renewing(self) -> AbstractContextManager[None]:
        return nullcontext()

    def postpone(self, seconds: float) -> None:
        pass

    def shelve(self) -> None:
        pass

    def settle(self) -> None:
        self.is_settled = True

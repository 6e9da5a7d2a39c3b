"""The record of a run's jobs."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from time import monotonic
from typing import Any

from ingest.core.findings import doubts
from ingest.core.urls import without_signatures
from ingest.core.value import replace
from ingest.mirror.leases import Reports
from ingest.mirror.report import Activity, FileReport, JobReport, Outcome, PushStatus
from ingest.service.interfaces import PublishedUnit
from ingest.service.jobs.job_store import UnknownJobError, new_report, wait_of_pushes


class JobRecord:
    """Its files are kept as JSON, in a fifth of the memory, since there can be 200,000."""

    def __init__(self, job: str, request: dict[str, Any], on_end: Callable[[str], None]) -> None:
        self.id = job
        self.request = request
        self.published: list[PublishedUnit] = []
        self.changes: list[int] = []
        self.is_wrapping_up = False
        self._on_end = on_end
        self._lock = threading.RLock()
        self._summary = replace(
            new_report(job, request),
            state="running",
            mirror=None if request.get("dry_run") else request.get("mirror"),
            created_at=datetime.now(UTC),
        )
        self._files: dict[int, tuple[str, str]] = {}
        self._counts: Counter[str] = Counter()
        self._wait = ("", 0.0)

    def summary(self) -> JobReport:
        with self._lock:
            summary, (cause, until) = self._summary, self._wait
            wait = cause if monotonic() < until else wait_of_pushes(summary.pushes)
            return replace(
                summary,
                counts={outcome: self._counts[outcome] for outcome in summary.counts},
                total_files=len(self._files),
                waiting_for=without_signatures(wait) if wait and not summary.done else None,
            )

    def update(self, **fields: Any) -> None:
        with self._lock:
            self._summary = replace(self._summary, **fields)

    def note_wait(self, cause: str, seconds: float) -> None:
        self._wait = (cause, monotonic() + seconds)

    def clear(self) -> None:
        with self._lock:
            self._files, self._counts = {}, Counter()

    def write(self, reports: Reports) -> None:
        with self._lock:
            for entry, report in reports:
                if entry in self._files:
                    self._counts[self._files[entry][0]] -= 1
                    self.changes.append(entry)
                self._files[entry] = (report.state, report.model_dump_json(exclude_defaults=True))
                self._counts[report.state] += 1

    def new_entry(self) -> int:
        with self._lock:
            self.write([(len(self._files), FileReport(source=""))])
            return len(self._files) - 1

    def file(self, entry: int) -> FileReport:
        return FileReport.model_validate_json(self._files[entry][1])

    def entries_with(self, outcome: Outcome) -> list[int]:
        with self._lock:
            return [entry for entry, (state, _) in self._files.items() if state == outcome]

    def update_push(self, number: int, push: PushStatus) -> None:
        with self._lock:
            pushes = [*self._summary.pushes[:number], push, *self._summary.pushes[number + 1 :]]
            self.update(pushes=pushes)
            if any(each.state in ("queued", "running", "retrying") for each in pushes):
                return
            if any(each.state != "succeeded" for each in pushes):
                self.update(error="A push failed, so its target is behind the lake.")
        self.end()

    def end_work(self) -> bool:
        """No unit is left. Returns whether the job needs its wrap-up; if not, it ends."""
        self.is_wrapping_up = bool(self.published or self._summary.mirror)
        if not self.is_wrapping_up:
            self.end()
        return self.is_wrapping_up

    def end(self) -> None:
        summary = self.summary()
        has_bad_files = summary.counts["failed"] or summary.counts["held"]
        is_failed = summary.error or doubts(summary.findings) or has_bad_files
        self.update(state="failed" if is_failed else "succeeded", finished_at=datetime.now(UTC))
        self._on_end(self.id)


class LocalJobs:
    def __init__(
        self, on_end: Callable[[str], None], activity: Callable[[str], list[Activity]]
    ) -> None:
        self.records: dict[str, JobRecord] = {}
        self.is_stopped = False
        self._on_end = on_end
        self._activity = activity

    def create(self, job: str, request: dict[str, Any]) -> tuple[str, bool]:
        if is_new := job not in self.records:
            self.records[job] = JobRecord(job, request, self._on_end)
        return job, is_new

    def request(self, job: str) -> dict[str, Any]:
        return self.records[job].request

    def report(self, job: str, offset: int = 0, limit: int | None = None) -> JobReport:
        if job not in self.records:
            raise UnknownJobError(job)
        summary = self.records[job].summary()
        entries = range(summary.total_files)[offset:][:limit]
        return replace(summary, files=list(self.files(job, entries).values()))

    def files(self, job: str, entries: Sequence[int]) -> dict[int, FileReport]:
        return {entry: self.records[job].file(entry) for entry in entries}

    def files_with(self, report: JobReport, outcome: Outcome) -> Iterator[FileReport]:
        record = self.records[report.job]
        return map(record.file, record.entries_with(outcome))

    def changes(self, job: str, since: int) -> list[int]:
        return self.records[job].changes[since:]

    def activity(self, job: str) -> list[Activity]:
        return self._activity(job)

    def is_cancelled(self, job: str) -> bool:
        return self.is_stopped

    def update_push(self, job: str, number: int, push: PushStatus) -> None:
        self.records[job].update_push(number, push)

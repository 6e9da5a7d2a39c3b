"""What the plans of a mirror and of a rebuild share: the job's report and its queue of work."""

import logging
from collections.abc import Sequence
from typing import Any

from ingest.core.findings import Finding
from ingest.core.model import Unit
from ingest.core.text import plural
from ingest.mirror.leases import JobLease, Queued
from ingest.mirror.outcome import UnitOutcome, first_reports
from ingest.mirror.report import FileReport
from ingest.mirror.runtime import scratch_needed
from ingest.mirror.work import WorkItem

log = logging.getLogger(__name__)

# Work is queued by origin, and what is read from the lake has none.
LAKE_ORIGIN = "lake"


class Plan:
    """Collects a job's files and work, and writes them at each `flush`."""

    def __init__(self, lease: JobLease, lake: str) -> None:
        self.job = lease.job
        self.findings: list[Finding] = []
        self._lease = lease
        self._lake = lake
        self._reports: list[tuple[int, FileReport]] = []
        self._queued: list[Queued] = []
        self._datasets: set[str] = set()
        self._entries = self._to_do = 0

    def report(self, reports: Sequence[FileReport]) -> tuple[int, ...]:
        """Returns their places in the job's report."""
        entries = range(self._entries, self._entries + len(reports))
        self._reports += zip(entries, reports, strict=True)
        self._entries = entries.stop
        return tuple(entries)

    def settle(self, unit: Unit, outcome: UnitOutcome) -> None:
        """Report a unit that needs no work."""
        if outcome.outcome != "skipped":
            self._datasets.add(unit.dataset)
        self.report(outcome.applied_to(unit, first_reports(unit)))

    def queue(self, unit: Unit, origin: str, after: str | None = None, **work: Any) -> None:
        """`after` is the id of a unit that must be done first."""
        self._datasets.add(unit.dataset)
        entries = self.report(first_reports(unit))
        needed = scratch_needed([file.size for file in unit.files])
        self._queued.append(
            Queued(WorkItem(unit=unit, entries=entries, **work), origin, needed, after)
        )
        self._to_do += 1

    def flush(self) -> None:
        self._lease.add_files(self._reports)
        self._lease.add_work(self._lake, self._queued)
        self._reports, self._queued = [], []

    def start(self) -> str:
        """Let the workers begin. Returns a summary."""
        self.flush()
        self._lease.start(list(dict.fromkeys(self.findings)), sorted(self._datasets))
        summary = f"{plural(self._entries, 'file')} listed, {plural(self._to_do, 'unit')} to do."
        log.info(summary, extra={"job": self._lease.job})
        return summary

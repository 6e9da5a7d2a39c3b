"""Whether a unit needs fetching, judged from its listing and what the lake holds."""

from collections.abc import Sequence
from typing import NamedTuple

from ingest.errors import PermanentError, TransientError
from ingest.jobs.report import FileReport, Outcome
from ingest.jobs.request import JobRequest
from ingest.model import FetchedFile, Published, RemoteFile, Unit, UnitState
from ingest.pipeline.runtime import Runtime
from ingest.sources.registry import review
from ingest.value import replace


class UnitOutcome(NamedTuple):
    """How a unit ends. `published` is the version that the lake is left with, if it is ours."""

    outcome: Outcome
    published: Published | None = None
    error: str | None = None
    warnings: Sequence[str] = ()

    def applied_to(self, unit: Unit, reports: Sequence[FileReport]) -> list[FileReport]:
        ended = [
            replace(
                report,
                state=self.outcome,
                error=self.error,
                warnings=list(dict.fromkeys([*report.warnings, *self.warnings])),
                outputs=list(self.published.outputs) if self.published else [],
            )
            for report in reports
        ]
        if not self.published:
            return ended
        # By name: when only an older file is left at the origin, these are not the same files.
        versions = zip(self.published.files, self.published.rows_by_file, strict=True)
        known = {file.name: (file, rows) for file, rows in versions}
        for position, listed in enumerate(unit.files):
            if listed.name in known:
                file, rows = known[listed.name]
                ended[position] = replace(
                    ended[position], sha256=file.sha256, bytes=file.size, rows=rows
                )
        return ended


def first_reports(unit: Unit) -> list[FileReport]:
    return [
        FileReport(source=file.url, bytes=file.size, warnings=list(unit.warnings))
        for file in unit.files
    ]


def shrink_limit(unit: Unit, request: JobRequest) -> float | None:
    if request.accept_shrink or request.rebuild:
        return None
    return unit.max_shrink if request.max_shrink is None else request.max_shrink


class ChangeDetector:
    """Gives a verdict, and records it in the lake, or returns None for a unit to fetch."""

    def __init__(self, runtime: Runtime, request: JobRequest) -> None:
        self._runtime = runtime
        self._request = request
        self._options = request.convert_options()
        self._lake_writer = runtime.lake_writer(request.to)
        self._writes = not request.dry_run

    def reject(self, unit: Unit, standing: UnitState | None) -> UnitOutcome | None:
        """Refuse what is not data, not whole, or older than what we have."""
        if unit.error:
            return UnitOutcome("failed", error=unit.error)
        if unit.skip:
            return UnitOutcome("skipped", warnings=[unit.skip])
        published = standing.published if standing else None
        unit = review(unit, published)
        if unit.skip:
            if self._writes and standing and not standing.missing_since:
                self._lake_writer.mark_missing(unit.dataset, unit.id)
            return UnitOutcome("unchanged", published, warnings=[unit.skip])
        if unit.hold:
            if self._writes and not (
                standing and standing.hold and standing.hold.reason == unit.hold
            ):
                self._lake_writer.hold(unit, unit.hold)
            return UnitOutcome("held", error=unit.hold)
        return None

    def is_unchanged(self, unit: Unit, standing: UnitState | None) -> UnitOutcome | None:
        """Spot, by size and time, files that were already published or already held."""
        if not standing or not (published := standing.published):
            return None
        files = [self.stamped(file) for file in unit.files]
        hold = standing.hold
        if hold and _same(files, hold.files) and shrink_limit(unit, self._request) is not None:
            return UnitOutcome("held", error=hold.reason)
        if not (standing.intact and published.options == self._options):
            return None
        if not _same(files, published.files):
            return None
        if self._writes and (hold or standing.missing_since):
            self._lake_writer.mark_present(unit.dataset, unit.id)
        return UnitOutcome("unchanged", published)

    def stamped(self, file: RemoteFile) -> RemoteFile:
        """Ask the server for what the listing did not say."""
        if file.stamp is not None:
            return file
        runtime, request = self._runtime, self._request
        try:
            headers = runtime.secret_headers(request, file)
            return runtime.network.stat(file, runtime.reach(request, file), headers)
        except (TransientError, PermanentError):
            return file  # The download meets the same fault, with retries and a report.


def _same(listed: Sequence[RemoteFile], fetched: Sequence[FetchedFile]) -> bool:
    return len(listed) == len(fetched) and all(
        new.stamp is not None
        and (new.url, new.stamp, new.portal) == (old.url, old.stamp, old.portal)
        and new.size in (old.size, None)
        for new, old in zip(listed, fetched, strict=True)
    )

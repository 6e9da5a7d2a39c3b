"""Whether a unit needs fetching, judged from its listing and what the lake holds."""

from collections.abc import Sequence
from typing import NamedTuple

from ingest.core.errors import PermanentError, TransientError
from ingest.core.findings import Finding, note
from ingest.core.model import FetchedFile, Hold, Published, RemoteFile, ReviewTerms, Unit, UnitState
from ingest.core.urls import normalise
from ingest.core.value import replace
from ingest.mirror.report import FileReport, Outcome
from ingest.mirror.request import JobRequest
from ingest.mirror.runtime import Runtime
from ingest.sources.registry import review
from ingest.sources.web.index_rows import has_same_row


class UnitOutcome(NamedTuple):
    """How a unit ends. `published` is the version that the lake is left with, if it is ours."""

    outcome: Outcome
    published: Published | None = None
    error: str | None = None
    findings: Sequence[Finding] = ()

    def applied_to(self, unit: Unit, reports: Sequence[FileReport]) -> list[FileReport]:
        ended = [
            replace(
                report,
                state=self.outcome,
                error=self.error,
                findings=tuple(dict.fromkeys([*report.findings, *self.findings])),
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
        FileReport(source=file.url, bytes=file.size, findings=unit.findings) for file in unit.files
    ]


def review_terms(unit: Unit, request: JobRequest) -> ReviewTerms:
    return ReviewTerms(
        options=unit.options or request.convert_options(),
        accept_shrink=request.accept_shrink,
        restore_columns=request.restore_columns,
        max_shrink=unit.max_shrink if request.max_shrink is None else request.max_shrink,
    )


class ChangeDetector:
    """Says how a unit ends and records that in the lake, or returns None for a unit to fetch."""

    def __init__(self, runtime: Runtime, request: JobRequest) -> None:
        self._runtime = runtime
        self._request = request
        self._options = request.convert_options()
        self._lake_writer = runtime.lake_writer(request.to)
        self._writes = not request.dry_run

    def reject(self, unit: Unit, state: UnitState | None) -> UnitOutcome | None:
        """Refuse what is not data, not whole, or older than what we have."""
        state = state or UnitState(unit_id=unit.id)
        if unit.error:
            if self._writes and not (state.failure and state.failure.reason == unit.error):
                self._lake_writer.mark_failed(unit, unit.error)
            return UnitOutcome("failed", error=unit.error)
        if unit.skip:
            if self._writes and state.failure:
                self._lake_writer.mark_present(unit.dataset, unit.id)
            return UnitOutcome("skipped", findings=[note("skipped", unit.skip)])
        unit = review(unit, state.published)
        if unit.skip:
            if self._writes and not state.missing_since:
                self._lake_writer.mark_missing(unit.dataset, unit.id)
            return UnitOutcome("unchanged", state.published, findings=[note("skipped", unit.skip)])
        if unit.hold:
            if self._writes and not (state.hold and state.hold.reason == unit.hold):
                self._lake_writer.hold(unit, unit.hold)
            return UnitOutcome("held", error=unit.hold)
        return None

    def is_unchanged(self, unit: Unit, state: UnitState | None) -> UnitOutcome | None:
        """Spot, by size and time, files that were already published or already held."""
        if not state or not (state.published or state.hold):
            return None
        published, hold = state.published, state.hold
        files = [self.stamped(_by_index_row(file, published), unit) for file in unit.files]
        if hold and _same(files, hold.files) and self._would_hold_again(unit, hold, published):
            return UnitOutcome("held", error=hold.reason)
        options = unit.options or self._options
        if not (published and state.intact and published.options == options):
            return None
        if not _same(files, published.files):
            return None
        if self._writes and is_troubled(state):
            self._lake_writer.mark_present(unit.dataset, unit.id)
        return UnitOutcome("unchanged", published)

    def _would_hold_again(self, unit: Unit, hold: Hold, published: Published | None) -> bool:
        terms = review_terms(unit, self._request)
        if hold.terms or not published:
            return hold.terms == terms
        # Holds used to record no terms, and had one cause: the loss of rows.
        return published.options == terms.options and not terms.accept_shrink

    def stamped(self, file: RemoteFile, unit: Unit | None = None) -> RemoteFile:
        """Ask the server for what the listing did not say."""
        if file.stamp is not None:
            return file
        runtime, request = self._runtime, self._request
        try:
            headers = runtime.secret_headers(request, file, unit)
            return runtime.network.stat(file, runtime.policy(request, file), headers)
        except (TransientError, PermanentError):
            return file  # The download meets the same fault, with retries and a report.


def is_troubled(state: UnitState | None) -> bool:
    return bool(state and (state.hold or state.failure or state.missing_since))


def _by_index_row(file: RemoteFile, published: Published | None) -> RemoteFile:
    """A file keeps its stored stamp, with no request, while its row in an index is the same."""
    old = published.files[0] if published else None
    return replace(file, stamp=old.stamp) if old and has_same_row(file, old) else file


def _same(listed: Sequence[RemoteFile], fetched: Sequence[FetchedFile]) -> bool:
    return len(listed) == len(fetched) and all(map(_same_file, listed, fetched))


def _same_file(new: RemoteFile, old: FetchedFile) -> bool:
    # A proxy can add the closing chunk to a cut reply, so such a file needs a better proof.
    if old.proof == "chunked":
        return False
    return (
        new.stamp is not None
        and (new.stamp, _claims(new)) == (old.stamp, _claims(old))
        and new.size in (old.size, None)
        and (new.url == old.url or normalise(new.url) == normalise(old.url))
    )


def _claims(file: RemoteFile) -> tuple[int | None, str | None]:
    return (file.portal.size, file.portal.hash) if file.portal else (None, None)

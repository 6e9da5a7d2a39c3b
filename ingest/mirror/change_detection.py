"""Whether a unit needs fetching, judged from its listing and what the lake holds."""

from collections.abc import Sequence

from ingest.core.errors import PermanentError, TransientError
from ingest.core.findings import OF_THE_DOWNLOAD, Finding, doubt, doubts, note, texts
from ingest.core.model import FetchedFile, Hold, Published, RemoteFile, ReviewTerms, Unit, UnitState
from ingest.core.urls import normalise
from ingest.core.value import replace
from ingest.mirror import copies
from ingest.mirror.outcome import UnitOutcome, held
from ingest.mirror.request import JobRequest
from ingest.mirror.review import allowed
from ingest.mirror.runtime import Runtime
from ingest.sources.registry import review
from ingest.sources.web.index_rows import has_same_row


def review_terms(unit: Unit, request: JobRequest) -> ReviewTerms:
    options = unit.options or request.convert_options()
    return ReviewTerms(
        options=options,
        accept_shrink=request.accept_shrink,
        restore_columns=request.restore_columns,
        max_shrink=request.max_shrink,
        allow=request.allow,
        keep_raw=request.keep_raw
        if "keep_raw" in request.model_fields_set
        else not options.is_filtered,
        restricted=request.restricted,
    )


def listing_doubts(unit: Unit) -> list[Finding]:
    return [doubt("part-missing", unit.hold)] if unit.hold else []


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
            if self._writes and (state.failure or state.hold):
                self._lake_writer.mark_present(unit.dataset, unit.id)
            return UnitOutcome("skipped", findings=[note("skipped", unit.skip)])
        if unit.fallback and (outcome := self._reject_copy(unit, state)):
            return outcome
        unit = review(unit, state.published)
        if unit.skip:
            if self._writes and not state.missing_since:
                self._lake_writer.mark_missing(unit.dataset, unit.id)
            return UnitOutcome("unchanged", state.published, findings=[note("skipped", unit.skip)])
        return self._hold_unfetched(unit, state)

    def _reject_copy(self, unit: Unit, state: UnitState) -> UnitOutcome | None:
        """What the lake knows from the origin stays as it is, and so do its marks."""
        if state.missing_since:
            cause = "Only a copy has it. The origin had stopped listing it."
            return UnitOutcome("skipped", findings=[note("skipped", cause)])
        if not (published := state.published):
            return None
        sized = replace(unit, files=tuple(self.stamped(file, unit) for file in unit.files))
        options, force = unit.options or self._options, self._request.force
        if copies.is_worth_fetching(sized, state, options, force):
            return None
        if state.hold:
            return held(state.hold, self._lake_writer.store.location, unit)
        is_alike = copies.have_same_sizes(sized.files, published.files)
        findings = [] if is_alike else [copies.kept(unit, published)]
        return UnitOutcome("unchanged", published, findings=findings)

    def _hold_unfetched(self, unit: Unit, state: UnitState) -> UnitOutcome | None:
        terms, hold = review_terms(unit, self._request), state.hold
        findings = tuple(doubts(allowed([*unit.findings, *listing_doubts(unit)], terms)))
        if not findings or (state.published and _same(unit.files, state.published.files)):
            return None
        is_known = hold and (_same(unit.files, hold.files) or hold.is_of(unit.files))
        if hold and is_known and hold.accepted:
            return None
        if not self._writes:
            return UnitOutcome("held", error=" ".join(texts(findings)), findings=findings)
        if not (hold and is_known and hold.terms == terms):
            hold = self._lake_writer.hold(unit, findings, terms)
        return held(hold, self._lake_writer.store.location, unit)

    def is_unchanged(
        self, unit: Unit, state: UnitState | None, containers: Sequence[str] | None = None
    ) -> UnitOutcome | None:
        """Spot, by size and time, files that were already published, held or withheld.

        `containers` are the commits of the units that may have its rows, if none is to change.
        """
        if not state or not (state.published or state.hold or state.overlap):
            return None
        published, hold, overlap = state.published, state.hold, state.overlap
        files = [self.stamped(_by_index_row(file, published), unit) for file in unit.files]
        if hold and _same(files, hold.files) and self._would_hold_again(unit, hold):
            return held(hold, self._lake_writer.store.location, unit)
        if hold and hold.accepted:
            return None
        if not published and overlap and overlap.compared == containers:
            is_same = _same(files, overlap.files)
            return UnitOutcome("skipped", findings=overlap.findings) if is_same else None
        options = unit.options or self._options
        if not (published and state.intact and published.options == options):
            return None
        if not _same(files, published.files) or (
            hold and _same(files, hold.files) and _may_pass(hold)
        ):
            return None
        if self._writes and is_troubled(state):
            self._lake_writer.mark_present(unit.dataset, unit.id)
        if self._writes and unit.partitions and unit.partitions != state.partitions:
            self._lake_writer.set_partitions(unit.dataset, unit.id, unit.partitions)
        return UnitOutcome("unchanged", published)

    def _would_hold_again(self, unit: Unit, hold: Hold) -> bool:
        # The holds of earlier releases have no findings, and kept no bytes.
        is_lasting = hold.findings and not (hold.accepted or _may_pass(hold))
        return bool(is_lasting) and hold.terms == review_terms(unit, self._request)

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


def _may_pass(hold: Hold) -> bool:
    """Whether a new download, or a change in another unit, could end it."""
    return any(each.code in {*OF_THE_DOWNLOAD, "doubled"} for each in doubts(hold.findings))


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

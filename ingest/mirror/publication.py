"""Converting, reviewing and committing one version of a unit."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import get_args

from ingest.core.errors import (
    ConflictError,
    FormatError,
    NotDataError,
    TransientError,
)
from ingest.core.findings import OF_THE_DOWNLOAD, DoubtCode, Finding, doubt, doubts, note, settled
from ingest.core.model import Overlap, same_bytes
from ingest.core.value import replace
from ingest.formats import error_bodies
from ingest.formats.conversion import Conversion, Input, convert_files
from ingest.formats.options import CONVERTER_VERSION
from ingest.lake.commit import Draft
from ingest.lake.maintenance import remove
from ingest.lake.metadata.manifest import Manifest
from ingest.lake.writer import WritePrecondition
from ingest.mirror import copies
from ingest.mirror.baseline import baseline
from ingest.mirror.change_detection import (
    is_troubled,
    listing_doubts,
    review_terms,
)
from ingest.mirror.family import has_left
from ingest.mirror.outcome import UnitOutcome, held
from ingest.mirror.overlap import overlap_with, predecessor_of
from ingest.mirror.review import allowed, review
from ingest.mirror.rows import RowComparer
from ingest.mirror.unit_task import UnitTask
from ingest.sources import registry
from ingest.transfer.attempt import CompleteFile

_LEAKS = ("dropped-column", "looks-dropped")


class ContinuedError(Exception):
    """Another writer has made this file the next version of a unit, perhaps with newer bytes."""


class Publication:
    """Convert, review and commit. `unit` changes if the file turns out to continue another."""

    def __init__(
        self, task: UnitTask, precondition: WritePrecondition, parts: Sequence[CompleteFile]
    ) -> None:
        self.unit = task.unit
        self._task, self._work, self._precondition = task, task.work, precondition
        self._parts, self._files = parts, [part.file for part in parts]
        self._lake_writer = task.runtime.lake_writer(task.request.to)
        self._rows = RowComparer(self._lake_writer.store, parts[0].path.parent)
        self._terms = task.work.terms or review_terms(task.unit, task.request)
        if rebuilding := task.work.rebuilding:
            self._terms = replace(self._terms, options=rebuilding.options)
        # A plain rebuild learns nothing about what the origin offers.
        self._is_offer = not rebuilding or bool(task.work.terms)

    def run(self) -> UnitOutcome:
        """Raises ConflictError if another writer came first."""
        is_copy = self.unit.fallback and not self._work.rebuilding
        if is_copy and (refused := self._refuse_lag()):
            return refused
        try:
            outcome = self._if_unchanged() or self._convert(look_back=True)
        except FormatError as error:
            outcome = self._unconverted(error)
        # A commit of the same files cannot tell that they came from the origin.
        if (
            self._is_offer
            and outcome.outcome != "held"
            and is_troubled(self._precondition.standing)
        ):
            self._lake_writer.mark_present(self.unit.dataset, self.unit.id)
        if is_copy and outcome.outcome == "published":
            return outcome._replace(findings=[copies.taken(self.unit)])
        return outcome

    def _refuse_lag(self) -> UnitOutcome | None:
        state, stored = self._precondition.standing, self._stored()
        if not (state and stored and (old := state.published)):
            return None
        if not same_bytes(old.files, self._files):
            is_needed = copies.must_convert(state, self._terms.options, self._work.force)
            return copies.refuse_lag(self.unit, self._files, old, stored, is_needed)
        if not old.files[0].fallback:  # The lake must not forget that the origin gave them.
            self._files = list(old.files)
        return None

    def _if_unchanged(self) -> UnitOutcome | None:
        old, state = self._precondition.published, self._precondition.standing
        if self._work.force or not (old and state and state.intact):
            return None
        if old.options != self._terms.options or not same_bytes(old.files, self._files):
            return None
        known = {finding.code for finding in old.findings}
        if doubts(settled(allowed(self._found(), self._terms), known, "")):
            return None
        restamped = self._lake_writer.restamp(self.unit, self._precondition, self._files)
        return UnitOutcome("unchanged", restamped)

    def _convert(self, *, look_back: bool) -> UnitOutcome:
        with self._converted() as (draft, conversion):
            tables = [each.path for each in conversion.outputs if not each.table.aside]
            found = [*self._found(), *conversion.findings]
            if look_back and not self._precondition.published:
                candidates = self._work.predecessors
                left = partial(has_left, runtime=self._task.runtime, request=self._task.request)
                old = predecessor_of(
                    self.unit, tables, candidates, self._lake_writer, self._rows, left
                )
                if isinstance(old, Manifest):
                    self._continue(old)
                    # Again, since each footer names its unit and version.
                    return self._if_unchanged() or self._convert(look_back=False)
                found += old
            wholes = (
                self._lake_writer.manifest(self.unit.dataset, m) for m in self._work.containers
            )
            containers = [whole for whole in wholes if whole and whole.current]
            is_contained, overlap = overlap_with(
                self._files[0].name, tables, containers, self._rows
            )
            if is_contained:
                return self._withhold(overlap)
            return self._review(draft, conversion, [*found, *overlap.findings], overlap)

    def _review(
        self, draft: Draft, conversion: Conversion, found: list[Finding], overlap: Overlap
    ) -> UnitOutcome:
        unit, lake_writer, outputs = self.unit, self._lake_writer, conversion.outputs
        stored = self._stored()
        old = baseline(
            lake_writer, self._rows, stored, self._parts, outputs, self._work.dropped_columns
        )
        tables = [output.table for output in outputs]
        verdict = review(unit.name, tables, found, old, self._terms, self._accepted())
        if doubts(verdict.findings):
            may_leak = old.dropped_columns or self._terms.options.drop_columns
            return self._hold(verdict.findings, keep=not may_leak)
        raw = [part.path for part in self._parts]
        published = draft.commit(raw, outputs, self._task.lease.ensure, verdict)
        if any(each.code == "doubled" for each in found):
            overlap = Overlap(compared=overlap.compared, accepted=True)
        if overlap != Overlap():
            lake_writer.mark_overlap(unit.dataset, unit.id, overlap)
        return UnitOutcome("published", published)

    @contextmanager
    def _converted(self) -> Iterator[tuple[Draft, Conversion]]:
        options, keep_raw = self._terms.options, self._terms.keep_raw
        draft = self._lake_writer.draft(
            self.unit, self._precondition, self._files, options, CONVERTER_VERSION, keep_raw
        )
        inputs = [Input(part.path, part.file.name) for part in self._parts]
        conversion = convert_files(inputs, self._parts[0].path.parent, options, draft.footer)
        try:
            yield draft, conversion
        except TransientError:
            for output in conversion.outputs:  # The retry keeps only the downloads.
                output.path.unlink(missing_ok=True)
            raise

    def _found(self) -> list[Finding]:
        """What the listing and the downloads showed."""
        unit, state = self.unit, self._precondition.standing
        found = [each for each in unit.findings if each.code != "rebuilt"]
        found += [each for receipt in self._task.message.receipts for each in receipt.findings]
        if not self._work.rebuilding:
            # The source's own rules again: only the hashes show that no other part has changed.
            fetched = replace(unit, files=tuple(self._files))
            found += listing_doubts(registry.review(fetched, self._precondition.published))
        elif self._work.terms and state and state.hold:
            found += [each for each in state.hold.findings if each.code != "changes"]
        elif self._precondition.published:
            found += [f for f in self._precondition.published.findings if f.code in OF_THE_DOWNLOAD]
        return found

    def _accepted(self) -> Collection[str]:
        hold = self._precondition.standing.hold if self._precondition.standing else None
        if not (hold and hold.accepted and hold.is_of(self._files)):
            return ()
        shown = {each.code for each in hold.findings}
        if not hold.files:  # It was never read. A month that lacks a part has fewer rows.
            return {*shown, "rows-lost"}
        return {code for code in get_args(DoubtCode) if code in shown or code not in _LEAKS}

    def _stored(self) -> Manifest | None:
        if not (published := self._precondition.published):
            return None
        stored = self._lake_writer.manifest(self.unit.dataset, self.unit.id)
        if not (stored and stored.current and stored.current.commit == published.commit):
            raise ConflictError(f"{self.unit.name} was published by another writer.")
        return stored

    def _continue(self, old: Manifest) -> None:
        listed = self.unit.listed_as or self.unit.id
        self.unit = replace(
            self.unit, id=old.unit_id, listed_as=None if listed == old.unit_id else listed
        )
        if (old.listed_as or old.unit_id) == listed:
            raise ContinuedError
        assert old.current
        self._precondition = self._lake_writer.observe(self.unit)
        seen = self._precondition.published
        if not seen or seen.commit != old.current.commit:
            raise ConflictError(f"{old.name} was published by another writer.")
        cause = (
            f"{self._files[0].name} took the place of {seen.files[0].name}, which left the origin "
            "and stays in history."
        )
        self.unit = replace(self.unit, findings=(*self.unit.findings, note("renamed", cause)))

    def _withhold(self, overlap: Overlap) -> UnitOutcome:
        self._task.lease.ensure()
        if stored := self._stored():
            remove.retire(self._lake_writer.store, [stored])
        self._lake_writer.mark_withheld(self.unit, replace(overlap, files=tuple(self._files)))
        return UnitOutcome("skipped", findings=overlap.findings)

    def _hold(self, findings: Sequence[Finding], *, keep: bool) -> UnitOutcome:
        self._task.lease.ensure()
        state, lake = self._precondition.standing, self._lake_writer.store.location
        if not self._is_offer and state and state.hold:
            reason = " ".join(each.text for each in doubts(findings))
            return UnitOutcome("held", error=reason, findings=findings)
        paths = [part.path for part in self._parts] if keep else []
        hold = self._lake_writer.hold(self.unit, findings, self._terms, self._files, paths)
        return held(hold, lake, self.unit)

    def _unconverted(self, error: FormatError) -> UnitOutcome:
        """The error is raised for a unit that must fail."""
        published = self._precondition.published
        if isinstance(error, NotDataError) and not (published or self.unit.required):
            return UnitOutcome("skipped", findings=[note("skipped", str(error))])
        for part in self._parts if published else ():
            if error_bodies.speaks_of_error(error_bodies.tail_of(part.path)):
                finding = doubt(
                    "unreadable",
                    f"{part.file.name} is an error message, not a table.",
                    "Check the file at its origin: it is fetched again when it changes.",
                )
                return self._hold([finding], keep=False)
        raise error

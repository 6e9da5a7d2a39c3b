"""`ingest.convert_and_upload`: from complete files to a new version in the lake."""

from collections.abc import Sequence

from ingest.core.errors import ConflictError, FormatError, NotDataError, TransientError
from ingest.core.findings import note
from ingest.core.model import FetchedFile, Published, Unit, same_bytes
from ingest.core.options import ConvertOptions
from ingest.core.value import replace
from ingest.formats import error_bodies
from ingest.formats.conversion import Conversion, Input, convert_files
from ingest.formats.options import CONVERTER_VERSION
from ingest.lake.writer import WritePrecondition
from ingest.mirror.change_detection import UnitOutcome, is_troubled, review_terms
from ingest.mirror.retries import RetryState
from ingest.mirror.review import Baseline, Candidate, review
from ingest.mirror.unit_task import UnitTask
from ingest.sources import registry
from ingest.transfer.attempt import CompleteFile, verify_receipt


def convert_and_upload(task: UnitTask, retry_state: RetryState) -> str:
    """Returns how the unit ended."""
    message, runtime = task.message, task.runtime
    assert message.seen, "only a download makes this message"
    with task.handling_errors(retry_state):
        try:
            parts = [verify_receipt(runtime.scratch, receipt) for receipt in message.receipts]
        except TransientError:
            return task.replan(task.unit)  # Our copy is gone or damaged: fetch it again.
        if len(parts) > 1 and not task.work.rebuilding:
            # Parts from both sides of a republication would make a month that never existed.
            now = task.relisted()
            if _listing(now) != _listing(task.unit):
                return task.replan(now)
        try:
            return task.finish(publish(task, message.seen, parts))
        except ConflictError:
            return task.replan(task.unit if task.work.rebuilding else task.relisted())


def _listing(unit: Unit | None) -> object:
    return unit and [(file.url, file.size, file.stamp) for file in unit.files]


def publish(
    task: UnitTask, precondition: WritePrecondition, parts: Sequence[CompleteFile]
) -> UnitOutcome:
    """Convert, review and commit. Raises ConflictError if another writer came first."""
    request, unit, rebuilding = task.request, task.unit, task.work.rebuilding
    lake_writer = task.runtime.lake_writer(request.to)
    files = [part.file for part in parts]
    terms = review_terms(unit, request)
    if rebuilding:
        terms = replace(terms, options=rebuilding.options, max_shrink=None)
    if not task.work.force and _is_current(precondition, files, terms.options):
        return UnitOutcome("unchanged", lake_writer.restamp(unit, precondition, files))

    def held(reason: str) -> UnitOutcome:
        if not rebuilding:  # The lake's holds are about what the origin offers.
            lake_writer.hold(unit, reason, files, terms)
        return UnitOutcome("held", error=reason)

    # The source's own rules again: only the hashes show that no other part has changed.
    fetched = replace(unit, files=tuple(files))
    if not rebuilding and (reason := registry.review(fetched, precondition.published).hold):
        return held(reason)

    draft = lake_writer.draft(
        unit, precondition, files, terms.options, CONVERTER_VERSION, request.keep_raw
    )
    inputs, outputs = [Input(part.path, part.file.name) for part in parts], []
    try:
        conversion = convert_files(inputs, parts[0].path.parent, terms.options, draft.footer)
        outputs = conversion.outputs
        baseline = _baseline(task, precondition.published, files)
        findings = review(_candidate(unit, conversion), baseline, terms)
        if findings.hold:
            return held(findings.hold)
        raw = [part.path for part in parts]
        published = draft.commit(raw, outputs, before_put=task.lease.ensure)
        outcome = UnitOutcome(
            "published",
            published,
            findings=[
                *conversion.findings,
                *(note("unsorted", text) for text in findings.warnings),
            ],
        )
    except FormatError as error:
        if reason := _hold_for_unconverted(error, precondition.published, parts):
            return held(reason)
        outcome = UnitOutcome("skipped", findings=[note("skipped", str(error))])
    except TransientError:
        for output in outputs:  # The retry keeps only the downloads.
            output.path.unlink(missing_ok=True)
        raise
    # A commit of the same files cannot tell that they came from the origin.
    if not rebuilding and is_troubled(precondition.standing):
        lake_writer.mark_present(unit.dataset, unit.id)
    return outcome


def _hold_for_unconverted(
    error: FormatError, published: Published | None, parts: Sequence[CompleteFile]
) -> str | None:
    """None for a document that was never data. The error is raised for a unit that must fail."""
    if not published and isinstance(error, NotDataError):
        return None
    for part in parts:
        if published and error_bodies.speaks_of_error(error_bodies.tail_of(part.path)):
            return (
                f"{part.file.name} is an error message, not a table. The old version stays. "
                "Check the file at its origin: it is fetched again when it changes."
            )
    raise error


def _is_current(
    precondition: WritePrecondition, files: Sequence[FetchedFile], options: ConvertOptions
) -> bool:
    old, state = precondition.published, precondition.standing
    if not (old and state and state.intact and old.options == options):
        return False
    return same_bytes(old.files, files)


def _candidate(unit: Unit, conversion: Conversion) -> Candidate:
    tables = [output.table for output in conversion.outputs]
    return Candidate(unit.name, tables, conversion.text_tails, conversion.skipped)


def _baseline(
    task: UnitTask, published: Published | None, files: Sequence[FetchedFile]
) -> Baseline:
    if not published:
        return Baseline(dropped_columns=task.work.dropped_columns)
    tables, dropped = task.runtime.lake_writer(task.request.to).current_tables(task.unit)
    dropped.update(task.work.dropped_columns)
    return Baseline(tables, dropped, same_bytes(published.files, files))

"""`ingest.convert_and_upload`: from complete files to a new version in the lake."""

import shutil
from collections.abc import Sequence

from ingest.errors import ConflictError, NotDataError, TransientError
from ingest.formats.conversion import Input, convert_files
from ingest.formats.options import CONVERTER_VERSION
from ingest.lake.writer import WritePrecondition
from ingest.model import FetchedFile, Published, Unit, same_bytes
from ingest.options import ConvertOptions
from ingest.pipeline.change_detection import UnitOutcome, shrink_limit
from ingest.pipeline.retries import RetryState
from ingest.pipeline.runtime import Runtime
from ingest.pipeline.unit_task import UnitMessage, UnitTask
from ingest.sources.registry import review
from ingest.transfer.attempt import CompleteFile, verify_receipt
from ingest.value import replace


def convert_and_upload(step: UnitMessage, runtime: Runtime, retry_state: RetryState) -> str:
    """Returns how the unit ended."""
    assert step.seen, "only a download makes this step"
    run = UnitTask(step, runtime)
    with run.handling_errors(retry_state):
        try:
            parts = [verify_receipt(runtime.scratch, receipt) for receipt in step.receipts]
        except TransientError:
            return run.replan(run.unit)  # Our copy is gone or damaged: fetch it again.
        if len(parts) > 1 and not run.work.rebuilding:
            # Parts from both sides of a republication would make a month that never existed.
            now = run.relisted()
            if _listing(now) != _listing(run.unit):
                return run.replan(now)
        try:
            return run.finish(_publish(run, step.seen, parts))
        except ConflictError:
            return run.replan(run.unit if run.work.rebuilding else run.relisted())


def _listing(unit: Unit | None) -> object:
    return unit and [(file.url, file.size, file.stamp) for file in unit.files]


def _publish(run: UnitTask, seen: WritePrecondition, parts: Sequence[CompleteFile]) -> UnitOutcome:
    request, unit, lake_writer = run.request, run.unit, run.runtime.lake_writer(run.request.to)
    files = [part.file for part in parts]
    options = run.work.rebuilding.options if run.work.rebuilding else request.convert_options()
    if not run.work.force and _is_current(seen, files, options):
        return UnitOutcome("unchanged", lake_writer.restamp(unit, seen, files))

    if not run.work.rebuilding and (
        reason := review(replace(unit, files=tuple(files)), seen.published).hold
    ):
        lake_writer.hold(
            unit, reason, files
        )  # Only the hashes show that no other part has changed.
        return UnitOutcome("held", error=reason)

    draft = lake_writer.draft(unit, seen, files, options, CONVERTER_VERSION, request.keep_raw)
    folder = run.runtime.scratch.new_directory(run.tag)
    try:
        inputs = [Input(part.path, part.file.name) for part in parts]
        conversion = convert_files(inputs, folder, options, draft.footer)
        rows = sum(output.table.rows for output in conversion.outputs)
        if reason := _shrinkage(unit, seen.published, rows, shrink_limit(unit, request)):
            lake_writer.hold(unit, reason, files)
            return UnitOutcome("held", error=reason)
        raw = [part.path for part in parts]
        published = draft.commit(raw, conversion.outputs, before_put=run.lease.ensure)
    except NotDataError as error:
        if seen.published:
            raise  # It used to be data, so something is wrong.
        return UnitOutcome("skipped", warnings=[str(error)])
    except TransientError:
        shutil.rmtree(folder, ignore_errors=True)  # The retry keeps only the downloads.
        raise
    return UnitOutcome("published", published, warnings=conversion.warnings)


def _is_current(
    seen: WritePrecondition, files: Sequence[FetchedFile], options: ConvertOptions
) -> bool:
    old = seen.published
    if not (old and seen.standing and seen.standing.intact and old.options == options):
        return False
    return same_bytes(old.files, files)


def _shrinkage(unit: Unit, old: Published | None, rows: int, limit: float | None) -> str | None:
    before = sum(old.rows_by_file) if old else 0
    if limit is None or before == 0 or (before - rows) / before <= limit:
        return None
    return (
        f"{unit.name} shrank from {before:,} to {rows:,} rows, more than {limit:.0%}. "
        "The old version stays. If the new one is right, run with --accept-shrink."
    )

"""Planning a rebuild: the units to convert again from the originals that the lake keeps."""

from ingest.core.findings import note
from ingest.core.value import replace
from ingest.formats.options import CONVERTER_VERSION, may_read_differently
from ingest.lake.writer import LakeWriter
from ingest.mirror.outcome import UnitOutcome
from ingest.mirror.plan_accept import plan_accept
from ingest.mirror.planning import LAKE_ORIGIN, Plan
from ingest.mirror.request import JobRequest
from ingest.mirror.work import Rebuilding


def plan_rebuild(plan: Plan, request: JobRequest, lake_writer: LakeWriter) -> None:
    if request.accept and request.dataset:
        plan_accept(plan, request.dataset, lake_writer)
        return
    changes = request.given_convert_options()
    for old in lake_writer.outdated(
        request.dataset,
        CONVERTER_VERSION,
        changes,
        request.force,
        request.dry_run,
        may_read_differently,
    ):
        unit = replace(old.unit, findings=(note("rebuilt", old.reason),))
        if unit.skip:
            plan.settle(unit, UnitOutcome("skipped", findings=[note("no-original", unit.skip)]))
        elif unit.error or request.dry_run:
            plan.settle(unit, UnitOutcome("failed" if unit.error else "planned", error=unit.error))
        else:
            rebuilding = Rebuilding(files=old.files, options=old.options)
            plan.queue(unit, LAKE_ORIGIN, force=True, rebuilding=rebuilding)

"""Planning a rebuild: the units to convert again from the originals that the lake keeps."""

from ingest.core.findings import note
from ingest.core.value import replace
from ingest.formats.options import CONVERTER_VERSION, may_read_differently
from ingest.lake.writer import LakeWriter
from ingest.mirror.change_detection import UnitOutcome
from ingest.mirror.planning import Plan
from ingest.mirror.request import JobRequest
from ingest.mirror.work import Rebuilding

# Work is queued by origin, and a rebuild reads from none.
_ORIGIN = "lake"


def plan_rebuild(plan: Plan, request: JobRequest, lake_writer: LakeWriter) -> None:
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
        if unit.error or request.dry_run:
            plan.settle(unit, UnitOutcome("failed" if unit.error else "planned", error=unit.error))
        else:
            rebuilding = Rebuilding(files=old.files, options=old.options)
            plan.queue(unit, _ORIGIN, force=True, rebuilding=rebuilding)

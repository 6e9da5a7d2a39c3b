"""`ingest.upkeep`: `gc` and `verify` on one lake, with a report for the message."""

import logging
from datetime import UTC, datetime
from typing import Any

from ingest.core.errors import UsageError
from ingest.core.text import plural
from ingest.lake.maintenance import gc, verify
from ingest.lake.metadata.opening import open_existing
from ingest.lake.reports import mirrors
from ingest.lake.storage.base import Store
from ingest.mirror.retries import RetryState
from ingest.service.fleet_runtime import FleetRuntime
from ingest.service.followups.outbox_task import attempt
from ingest.service.jobs.upkeep import UpkeepReport, UpkeepRequest, UpkeepStore

log = logging.getLogger(__name__)

_PROBLEMS_KEPT = 100


def upkeep(lake: str, runtime: FleetRuntime, retry_state: RetryState) -> str:
    upkeep_store = UpkeepStore(runtime.broker)

    def finish(**findings: Any) -> UpkeepReport:
        report = UpkeepReport(lake=lake, finished_at=datetime.now(UTC), **findings)
        upkeep_store.finish(report)
        return report

    def work() -> str:
        request = upkeep_store.request(lake)
        try:
            store = open_existing(lake)
        except UsageError:
            if lake in upkeep_store.reports() or _has_run(request, runtime):
                raise
            return "No mirror has made the lake yet."
        report = finish(**_collect(store, request), **_check(store, request))
        summary = (
            f"Upkeep of {lake} removed {plural(report.removed_objects, 'object')}, verified "
            f"{report.verified_objects:,} and found {plural(report.total_problems, 'problem')}."
        )
        log.log(logging.WARNING if report.problems else logging.INFO, "%s", summary)
        return summary

    def fail(error: Exception) -> None:
        finish(error=str(error))

    return attempt(runtime.owed("upkeep", lake), retry_state, work, on_failure=fail)


def _has_run(request: UpkeepRequest, runtime: FleetRuntime) -> bool:
    """Whether the lake should be there. With no mirror, nothing here will make it."""
    ours = list(filter(None, map(runtime.mirror_state, request.mirrors)))
    return not ours or any(mirror.succeeded for mirror in ours)


def _collect(store: Store, request: UpkeepRequest) -> dict[str, Any]:
    retention = gc.Retention(versions=request.keep_versions, days=request.keep_days)
    collected = gc.collect(store, retention)
    return {"removed_objects": len(collected.removed), "warnings": collected.warnings}


def _check(store: Store, request: UpkeepRequest) -> dict[str, Any]:
    alarms = [each.alarm() for each in mirrors.load_all(store) if each.mirror in request.mirrors]
    findings: dict[str, Any] = {"stale": list(filter(None, alarms))}
    if request.verify:
        report = verify.verify(store)
        kept = report.problems[:_PROBLEMS_KEPT]
        findings["problems"] = [f"{each.key} {each.problem}. {each.remedy}" for each in kept]
        findings["total_problems"] = len(report.problems)
        findings["verified_objects"] = report.objects
    return findings

"""All that Redis and the lakes say of the service, gathered once for a page."""

import logging
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from ingest.core.errors import BrokerError
from ingest.mirror.report import JobReport
from ingest.service.client import JobQueue
from ingest.service.jobs.schedules import ConfigState, MirrorState
from ingest.service.jobs.stats import FleetStats, read_stats
from ingest.service.jobs.upkeep import UpkeepReport, UpkeepStore
from ingest.service.mirrors import MirrorStatus, status_of
from ingest.web.coverage_cache import LakeView, is_published, still_held
from ingest.web.dashboard.job_finder import JobFinder
from ingest.web.state import Service, version_of

log = logging.getLogger(__name__)

_RECENT_JOBS = 8

Standing = Literal[
    "failed",
    "unpushed",
    "held",
    "late",
    "cancelled",
    "running",
    "paused",
    "waiting",
    "succeeded",
    "settled",
]


class ServiceStatus(NamedTuple):
    """`stats` and `finder` are None if Redis does not answer."""

    lakes: Sequence[LakeView]
    states: Mapping[str, MirrorState]
    mirrors: Sequence[MirrorStatus]
    stats: FleetStats | None = None
    finder: JobFinder | None = None
    jobs: Sequence[JobReport] = ()
    total_jobs: int = 0
    upkeep: Sequence[UpkeepReport] = ()
    config: ConfigState | None = None

    @property
    def is_pending(self) -> bool:
        return any(lake.is_pending for lake in self.lakes)

    def job(self, id: str) -> JobReport | None:
        """None if its record has expired, or cannot be read."""
        return self.finder.report(id) if self.finder else None

    def shows(self, lake: str, dataset: str) -> bool:
        """Whether the dataset has a page."""
        found = (each.datasets.get(dataset) for each in self.lakes if each.location == lake)
        return any(view and (is_published(view.coverage) or view.coverage.held) for view in found)

    def lacks_beat(self, mirror: MirrorStatus) -> bool:
        state = self.states[mirror.name]
        is_stopped = not state.due or state.is_overdue(datetime.now(UTC))
        return bool(self.stats and mirror.schedule and not mirror.paused and is_stopped)

    def standing(self, mirror: MirrorStatus) -> Standing:
        """The worst that can be said of it now."""
        run, codes = mirror.last_run, {finding.code for finding in mirror.findings}
        facts: dict[Standing, object] = {
            "paused": mirror.paused,
            "failed": "run-failed" in codes,
            "cancelled": run and run.state == "cancelled",
            "unpushed": "push-failed" in codes,
            "held": still_held(mirror, self.lakes),
            "late": "late" in codes,
            "running": mirror.running,
            "waiting": not run,
            "succeeded": run and run.state == "succeeded",
            "settled": run and run.counts.get("held"),
        }
        return next((standing for standing, is_so in facts.items() if is_so), "failed")


def read_status(service: Service) -> ServiceStatus:
    try:
        return _with_redis(service)
    except BrokerError as error:
        log.warning("%s", error)
        states = service.configured
        lakes = service.lake_views(service.lake_locations(states), None)
        return ServiceStatus(lakes, states, _mirrors(states, lakes, None))


def _with_redis(service: Service) -> ServiceStatus:
    stats, states = read_stats(service.broker), service.mirrors.states()
    jobs, total = service.job_store.recent(0, _RECENT_JOBS)
    lakes = service.lake_views(service.lake_locations(states), stats)
    return ServiceStatus(
        lakes=lakes,
        states=states,
        mirrors=_mirrors(states, lakes, service.queue),
        stats=stats,
        finder=JobFinder(service, version_of(stats)),
        jobs=jobs,
        total_jobs=total,
        upkeep=list(UpkeepStore(service.broker).reports().values()),
        config=service.mirrors.schedules.config(),
    )


def _mirrors(
    states: Mapping[str, MirrorState], lakes: Sequence[LakeView], queue: JobQueue | None
) -> list[MirrorStatus]:
    """Their records come from the last reading, so that a slow lake holds up no page."""
    records = {(lake.location, each.mirror): each for lake in lakes for each in lake.mirrors}
    return [
        status_of(state, queue, lambda lake, name: records.get((lake, name)))
        for state in states.values()
    ]

"""All that Redis and the lakes say of the service, gathered once for a page."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from ingest.core.errors import BrokerError
from ingest.mirror.report import FileReport, JobReport
from ingest.service.jobs.job_store import UnknownJobError
from ingest.service.jobs.schedules import MirrorState
from ingest.service.jobs.search import entries_with
from ingest.service.jobs.stats import FleetStats, read_stats
from ingest.service.jobs.upkeep import UpkeepReport, UpkeepStore
from ingest.web.coverage_cache import LakeView
from ingest.web.state import Service

log = logging.getLogger(__name__)

_RECENT_JOBS = 50
_MOST_FILES_READ = 500


class FailedJob(NamedTuple):
    """`files` are the first that failed or were held."""

    report: JobReport
    files: Sequence[FileReport]


class ServiceStatus(NamedTuple):
    """`stats` is None if Redis does not answer. `pushed_by` has a job for each mirror's name."""

    lakes: Sequence[LakeView]
    mirrors: Mapping[str, MirrorState]
    stats: FleetStats | None = None
    jobs: Sequence[JobReport] = ()
    total_jobs: int = 0
    failed_jobs: Sequence[FailedJob] = ()
    pushed_by: Mapping[str, JobReport] = {}
    upkeep: Sequence[UpkeepReport] = ()


def read_status(service: Service) -> ServiceStatus:
    try:
        return _with_redis(service)
    except BrokerError as error:
        log.warning("%s", error)
        locations = service.lake_locations(service.configured)
        return ServiceStatus(service.lakes.views(locations, None), service.configured)


def _with_redis(service: Service) -> ServiceStatus:
    stats, mirrors = read_stats(service.broker), service.mirrors()
    jobs, total = service.job_store.recent(0, _RECENT_JOBS)
    of_mirrors = _reports(service, (each.job for each in mirrors.values()))
    pushers = _reports(service, (each.pushed_by for each in mirrors.values()))
    failed = {job.job: job for job in (*jobs, *of_mirrors) if job.state == "failed"}
    ended = sum(count for name, count in stats.totals.items() if name.startswith("jobs:"))
    return ServiceStatus(
        lakes=service.lakes.views(service.lake_locations(mirrors), ended),
        mirrors=mirrors,
        stats=stats,
        jobs=jobs,
        total_jobs=total,
        failed_jobs=[
            FailedJob(job, _troubled_files(service, job.job))
            for job in failed.values()
            if not job.dry_run
        ],
        pushed_by={job.mirror: job for job in pushers if job.mirror},
        upkeep=list(UpkeepStore(service.broker).reports().values()),
    )


def _reports(service: Service, jobs: Iterable[str | None]) -> list[JobReport]:
    """Those whose records have not expired."""
    found = []
    for job in filter(None, jobs):
        try:
            found.append(service.job_store.report(job, limit=0))
        except UnknownJobError:
            continue
    return found


@lru_cache(maxsize=256)  # The files of a job that has ended never change.
def _troubled_files(service: Service, job: str) -> list[FileReport]:
    report = service.job_store.report(job, limit=0)
    entries = [
        entry
        for outcome in ("failed", "held")
        for entry in islice(entries_with(service.broker, report, outcome), _MOST_FILES_READ)
    ]
    return list(service.job_store.files(job, entries).values())

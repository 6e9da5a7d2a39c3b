"""Finding the job that tells of a trouble. The lake records no jobs, and their records expire."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache, partial
from itertools import islice
from sys import maxsize

from ingest.core.findings import Finding, doubts
from ingest.lake.reports.coverage import Trouble
from ingest.mirror.report import FileReport, JobReport
from ingest.service.mirror_record import report_of
from ingest.web.state import Service

_MOST_FILES_READ = 500


class JobFinder:
    """For one page. `version` is any number that changes when a job ends."""

    def __init__(self, service: Service, version: int) -> None:
        self._service = service
        self._version = version
        self.report = cache(partial(report_of, service.job_store))

    def telling_of(self, lake: str, unit: Trouble) -> JobReport | None:
        """The newest that is still on record."""
        index, name = _by_cause(self._service, self._version), unit.name.casefold()
        for cause in causes(unit.findings, unit.reason):
            for source, job in index.get((lake, cause), ()):
                if source == unit.source or name in source.casefold():
                    return self.report(job)
        return None


def causes(findings: Iterable[Finding], text: str | None) -> list[str]:
    """By which a job's file and the lake's mark are known to tell of one trouble."""
    return [*(each.cause for each in doubts(findings)), *filter(None, [text])]


@lru_cache(maxsize=1)
def _by_cause(service: Service, _: int) -> Mapping[tuple[str | None, str], list[tuple[str, str]]]:
    """For each lake and cause, the sources that had it, each with its job, newest first."""
    index = defaultdict(list)
    for job in service.job_store.recent(0, maxsize, state="failed")[0]:
        for file in () if job.dry_run else _troubled_files(service, job.job):
            for cause in causes(file.findings, file.error):
                index[job.to, cause].append((file.source, job.job))
    return index


@lru_cache(maxsize=1024)  # The files of a job that has ended never change.
def _troubled_files(service: Service, job: str) -> list[FileReport]:
    """The first that failed or were held."""
    report = report_of(service.job_store, job)
    if not report:
        return []
    failed, held = (service.job_store.files_with(report, each) for each in ("failed", "held"))
    return [*islice(failed, _MOST_FILES_READ), *islice(held, _MOST_FILES_READ)]

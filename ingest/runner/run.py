"""Jobs run to their end inside the caller's process, by the same Celery tasks as on a fleet."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ingest.core.errors import UsageError
from ingest.core.logs import errors_only
from ingest.core.options import JobOptions, takes
from ingest.core.settings import load_settings
from ingest.mirror.report import JobReport
from ingest.mirror.validation import checked_request
from ingest.runner.local.runtime import LocalRuntime
from ingest.service.client import JobView, Location, request_of
from ingest.service.jobs.capacity import Capacity
from ingest.transfer.scratch import Scratch

Watcher = Callable[[Sequence[JobView], Sequence[JobReport]], None]

_WATCH_SECONDS = 0.2
# A commit to S3 waits for five round trips, and here a thread that waits costs nothing.
_S3_COMMITS = 24


@takes(JobOptions)
def run(
    sources: Sequence[Location] | Location, to: Location | None = None, **options: Any
) -> JobReport:
    """Mirror `sources` into the lake `to`, and return the report. A failed file raises nothing."""
    (job,) = run_jobs([request_of(sources, to, options)])
    return job.status()


def run_jobs(
    given: Sequence[Mapping[str, Any]],
    concurrency: int | None = None,
    watch: Watcher = lambda *_: None,
) -> list[JobView]:
    """Returns when all have ended. Until then it calls `watch` often, in the caller's thread."""
    settings = load_settings()
    requests = [checked_request(each, settings) for each in given]
    uses_s3 = any(request.to.startswith("s3:") for request in requests)
    capacity = Capacity.of(os.cpu_count() or 1, concurrency, uses_s3)
    if uses_s3 and not concurrency:
        capacity = capacity._replace(converters=max(capacity.converters, _S3_COMMITS))
    with errors_only(settings), Scratch.own(settings.scratch_dir) as scratch:
        scratch.sweep()
        runtime = LocalRuntime(settings, scratch, capacity)
        try:
            jobs = [JobView(runtime.job_store, job) for job in runtime.submit(requests)]
            is_working = True
            while is_working:
                is_working = runtime.work(_WATCH_SECONDS)
                watch(jobs, [job.status(limit=0) for job in jobs])
            runtime.tell()
        finally:
            runtime.stop()
    for summary in (job.status(limit=0) for job in jobs):
        if summary.misconfigured:
            raise UsageError(summary.error)
    return jobs

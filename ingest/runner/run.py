"""A whole service for the length of one call: the same tasks, on real workers."""

import logging
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from ingest.core.errors import IngestError, UsageError
from ingest.core.options import JobOptions, takes
from ingest.core.settings import load_settings
from ingest.mirror.report import JobReport
from ingest.runner.children import dismiss, spawn
from ingest.runner.embedded_redis import EmbeddedBroker
from ingest.service.client import Job, JobQueue, Location, request_of
from ingest.service.jobs.connection import Broker
from ingest.service.jobs.digests import Digests, unreached
from ingest.service.jobs.outbox import is_owed

log = logging.getLogger(__name__)

Watcher = Callable[[Sequence[Job], Sequence[JobReport]], None]

_POLL_SECONDS = 0.03
_WEBHOOK_TIMEOUT = 15
_MESSAGE_TIMEOUT = 90


@takes(JobOptions)
def run(
    sources: Sequence[Location] | Location, to: Location | None = None, **options: Any
) -> JobReport:
    """Mirror `sources` into the lake `to`, and return the report. A failed file raises nothing."""
    with finished_jobs([request_of(sources, to, options)]) as (job,):
        return job.status()


@contextmanager
def finished_jobs(
    requests: Sequence[Mapping[str, Any]],
    concurrency: int | None = None,
    watch: Watcher = lambda *_: None,
) -> Iterator[list[Job]]:
    """Run them, calling `watch` often. Their reports can be read until the block ends."""
    lakes = [request.get("to") or os.environ.get("INGEST_LAKE") for request in requests]
    uses_s3 = any(str(lake).startswith("s3:") for lake in lakes)
    with _service(concurrency, uses_s3) as (queue, check_alive):
        jobs = [queue.submit(request) for request in requests]
        pause = _POLL_SECONDS
        while True:
            summaries = [job.status(limit=0) for job in jobs]
            watch(jobs, summaries)
            if all(summary.done for summary in summaries):
                break
            check_alive()
            time.sleep(pause)
            pause = min(pause * 1.01, 0.25)
        _await_notices(queue.broker)
        for summary in summaries:
            if summary.misconfigured:
                raise UsageError(summary.error)
        yield jobs


@contextmanager
def _service(
    concurrency: int | None, uses_s3: bool
) -> Iterator[tuple[JobQueue, Callable[[], None]]]:
    with ExitStack() as stack:
        broker = EmbeddedBroker()
        stack.callback(broker.stop)
        host = spawn("ingest.runner.run_worker", str(concurrency or 0), "s3" if uses_s3 else "")
        stack.callback(dismiss, host)
        print(broker.url, file=host.stdin, flush=True)

        def check_alive() -> None:
            if host.poll() is None:
                return
            assert host.stdout
            if complaint := host.stdout.readline().strip():
                raise UsageError(complaint)
            raise IngestError("The workers were stopped. Run again: only what is missing is done.")

        yield JobQueue(Broker(broker.url, load_settings())), check_alive


def _await_notices(broker: Broker) -> None:
    """The workers end with the run, so they get some time for what follows its jobs."""
    _wait_while(lambda: is_owed(broker, "records"), _WEBHOOK_TIMEOUT)
    if broker.settings.webhook_url:
        _wait_while(lambda: is_owed(broker, "webhooks"), _WEBHOOK_TIMEOUT)
    if broker.settings.notify_urls:
        digests = Digests(broker)
        _wait_while(digests.is_pending, _MESSAGE_TIMEOUT)
        for place in digests.unreached():
            log.warning("%s", unreached(place))


def _wait_while(is_busy: Callable[[], bool], timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline and is_busy():
        time.sleep(_POLL_SECONDS)

"""A whole service for the length of one call: the same tasks, on real workers."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from ingest.errors import IngestError, UsageError
from ingest.runner.children import dismiss, spawn
from ingest.runner.embedded_redis import EmbeddedBroker

if TYPE_CHECKING:
    from ingest.client import Client, Job, Location
    from ingest.jobs.report import JobReport

Watcher = Callable[[Sequence["Job"], Sequence["JobReport"]], None]

_POLL_SECONDS = 0.03
_WEBHOOK_SECONDS = 15


def run(
    sources: "Sequence[Location] | Location", to: "Location | None" = None, **options: Any
) -> "JobReport":
    """Mirror `sources` into the lake `to`, and return the report. A failed file raises nothing."""
    with finished_jobs([{**options, "sources": sources, "to": to}]) as (job,):
        return job.status()


@contextmanager
def finished_jobs(
    requests: Sequence[Mapping[str, Any]],
    concurrency: int | None = None,
    watch: Watcher = lambda *_: None,
) -> "Iterator[list[Job]]":
    """Run them, calling `watch` often. Their reports can be read until the block ends."""
    lakes = [request.get("to") or os.environ.get("INGEST_LAKE") for request in requests]
    uses_s3 = any(str(lake).startswith("s3:") for lake in lakes)
    with _service(concurrency, uses_s3) as (client, check_alive):
        jobs = [client.submit(**request) for request in requests]
        pause = _POLL_SECONDS
        while True:
            summaries = [job.status(limit=0) for job in jobs]
            watch(jobs, summaries)
            if all(summary.done for summary in summaries):
                break
            check_alive()
            time.sleep(pause)
            pause = min(pause * 1.01, 0.25)
        _await_webhooks(client, jobs)
        for summary in summaries:
            if summary.misconfigured:
                raise UsageError(summary.error)
        yield jobs


@contextmanager
def _service(
    concurrency: int | None, uses_s3: bool
) -> "Iterator[tuple[Client, Callable[[], None]]]":
    with ExitStack() as stack:
        # Both start before our own imports, so that all three load at once.
        broker = EmbeddedBroker()
        stack.callback(broker.stop)
        host = spawn("ingest.runner.run_worker", str(concurrency or 0), "s3" if uses_s3 else "")
        stack.callback(dismiss, host)
        print(broker.url, file=host.stdin, flush=True)
        from ingest.client import Client

        def check_alive() -> None:
            if host.poll() is None:
                return
            assert host.stdout
            if complaint := host.stdout.readline().strip():
                raise UsageError(complaint)
            raise IngestError("The workers were stopped. Run again: only what is missing is done.")

        yield Client(broker.url), check_alive


def _await_webhooks(client: "Client", jobs: "Sequence[Job]") -> None:
    from ingest.jobs.webhooks import Webhooks

    if client._broker.settings.webhook_url:
        webhooks, deadline = Webhooks(client._broker), time.monotonic() + _WEBHOOK_SECONDS
        while time.monotonic() < deadline and any(webhooks.is_owed(job.id) for job in jobs):
            time.sleep(_POLL_SECONDS)

"""Submitting and following jobs from any program. It stays light enough for a web app."""

import os
import threading
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ingest.core.errors import BrokerError, IngestError, UsageError
from ingest.core.options import JobOptions, takes
from ingest.core.settings import load_settings
from ingest.core.urls import without_signatures
from ingest.mirror.report import JobReport
from ingest.service.interfaces import Jobs
from ingest.service.jobs.connection import QUEUE, Broker
from ingest.service.jobs.job_store import JobStore, UnknownJobError

if TYPE_CHECKING:
    from celery import Celery

Location = str | os.PathLike[str]

_KEYED_JOBS = uuid.UUID("6f1f3c0e-5b0a-4d57-9d0e-0c1b7a52e6a4")
_BROKER_TIMEOUT = 60
# A message from another Celery app is nowhere to be seen between the queue and its claim.
_UNKNOWN_JOB_TIMEOUT = 2


class KeyReusedError(UsageError):
    """An idempotency key came with another request than the first time."""


class UnfinishedJobError(IngestError):
    """Only a job that has ended can be retried."""


class Client:
    """A handle on the service at `broker_url`, or INGEST_BROKER_URL. Threads may share it."""

    def __init__(self, broker_url: str | None = None) -> None:
        self._queue = JobQueue(Broker(broker_url, load_settings()))

    @takes(JobOptions)
    def submit(
        self,
        sources: Sequence[Location] | Location,
        to: Location | None = None,
        *,
        idempotency_key: str | None = None,
        **options: Any,
    ) -> "Job":
        """Queue a job. A repeated `idempotency_key` returns the first job and queues nothing."""
        return self._queue.submit(request_of(sources, to, options), idempotency_key)

    def job(self, job_id: str) -> "Job":
        return self._queue.job(job_id)

    def jobs(self, offset: int = 0, limit: int = 50) -> list[JobReport]:
        """Newest first, without their files."""
        return self._queue.store.recent(offset, limit)[0]


class JobQueue:
    """What `Client` and the service's own parts submit through. It reads no file of the caller."""

    def __init__(self, broker: Broker) -> None:
        self.broker = broker
        self.store = JobStore(broker)
        self._app: Celery | None = None
        self._app_lock = threading.Lock()

    def submit(self, given: Mapping[str, Any], idempotency_key: str | None = None) -> "Job":
        """`given` has the fields of a `JobRequest`."""
        from ingest.mirror.validation import checked_request

        request = checked_request(given, self.broker.settings).as_kwargs()
        app = self._celery()
        keyed = idempotency_key is not None
        wanted = str(uuid.uuid5(_KEYED_JOBS, ascii(idempotency_key)) if keyed else uuid.uuid4())
        job, is_new = self.store.create(wanted, request)
        if is_new:
            send_sync(app, job, request)
        elif job == wanted and self.store.request(job) != request:
            raise KeyReusedError(
                "That idempotency key was used for another request. Use a new one."
            )
        return self.job(job)

    def job(self, job_id: str) -> "Job":
        return Job(self, job_id)

    def poll(self, job_id: str, deadline: float = float("inf")) -> JobReport:
        """The job's report without its files. It waits for a Redis that is restarting."""
        unknown_until = broker_until = float("inf")
        while True:
            try:
                return self.store.report(job_id, limit=0)
            except UnknownJobError:
                unknown_until = min(unknown_until, time.monotonic() + _UNKNOWN_JOB_TIMEOUT)
                if time.monotonic() > min(unknown_until, deadline):
                    raise
            except BrokerError:
                broker_until = min(broker_until, time.monotonic() + _BROKER_TIMEOUT)
                if time.monotonic() > min(broker_until, deadline):
                    raise
            time.sleep(0.2)

    def _celery(self) -> "Celery":
        with self._app_lock:
            if self._app is None:
                from ingest.service.jobs.celery_app import PrivateCelery, point_at

                app = PrivateCelery()
                point_at(app, self.broker.url)
                self._app = app
            return self._app


class JobView:
    """A job to look at, of the service or of a run."""

    def __init__(self, store: Jobs, job_id: str) -> None:
        self.id = job_id
        self.store = store

    def status(self, offset: int = 0, limit: int | None = None) -> JobReport:
        """The job as it is now, with `limit` files from `offset` on; by default, all."""
        if offset < 0 or (limit or 0) < 0:
            raise UsageError("offset and limit cannot be negative.")
        return self.store.report(self.id, offset, limit)


class Job(JobView):
    def __init__(self, queue: JobQueue, job_id: str) -> None:
        super().__init__(queue.store, job_id)
        self.queue = queue

    def __repr__(self) -> str:
        return f"Job({self.id!r})"

    def wait(self, timeout: float | None = None) -> JobReport:
        """The final report. Raises TimeoutError, with the job still going, after `timeout` s."""
        deadline = float("inf") if timeout is None else time.monotonic() + timeout
        pause = 0.02
        while not self.queue.poll(self.id, deadline).done:
            if time.monotonic() >= deadline:
                raise TimeoutError(f"Job {self.id} has not ended after {timeout} s. It goes on.")
            time.sleep(max(0, min(pause, deadline - time.monotonic())))
            pause = min(pause * 1.2, 0.5)
        return self.status()

    def cancel(self) -> JobReport:
        """Stop what is not yet published. A job that has ended is left as it is."""
        self.queue.store.cancel(self.id)
        return self.status(limit=0)

    def retry(self, *, idempotency_key: str | None = None) -> "Job":
        """A new job for the same request, which does only what this one left undone.

        While an earlier retry has not ended, that one is returned.
        """
        if not self.status(limit=0).done:
            raise UnfinishedJobError(f"Job {self.id} has not ended. Wait for it, or cancel it.")
        request = {**self.queue.store.request(self.id), "retry_of": self.id}
        return self.queue.submit(request, idempotency_key)


def request_of(
    sources: Sequence[Location] | Location, to: Location | None, options: Mapping[str, Any]
) -> dict[str, Any]:
    """A Python call's arguments as a request. What is wrong is left for its check to name."""
    from ingest.formats.option_files import with_file_contents

    many: Sequence[object] = sources if isinstance(sources, list | tuple) else [sources]
    return {
        # A restricted job may come from a visitor, who must not make this program read a file.
        **(options if options.get("restricted") else with_file_contents(options)),
        "sources": [os.fspath(each) if isinstance(each, os.PathLike) else each for each in many],
        "to": to and os.fspath(to),
    }


def send_sync(app: "Celery", job: str, request: dict[str, Any]) -> None:
    from kombu.exceptions import OperationalError

    # The record is what counts: a worker sends the message again if it never arrives.
    with suppress(OperationalError):
        app.send_task(
            "ingest.sync",
            kwargs=request,
            kwargsrepr=without_signatures(repr(request))[:1000],  # Flower shows it.
            task_id=job,
            queue=QUEUE,
            retry_policy={"max_retries": 1},  # Enough to replace a stale connection.
            add_to_parent=False,
        )

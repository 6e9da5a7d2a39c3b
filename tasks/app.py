"""The workers' Celery app and its tasks. Each decodes, makes one call and encodes."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from celery import Task, chain
from celery.utils.time import get_exponential_backoff_interval

from ingest.core.errors import IngestError, LeaseLostError
from ingest.mirror.download import download as download_file
from ingest.mirror.retries import RetryLaterError, RetryState
from ingest.mirror.unit_task import UnitMessage
from ingest.mirror.work import LeaseToken, WorkItem
from ingest.service.followups import digest, notifications, upkeep, webhook
from ingest.service.followups.push import push as push_dataset
from ingest.service.host import Host
from ingest.service.jobs.celery_app import new_app
from ingest.service.jobs.leasing.hosts import queue_of
from ingest.service.jobs.outbox import Outbox
from ingest.service.steps import run_step
from ingest.service.sync import sync as sync_job

if TYPE_CHECKING:
    AnyTask = Task[..., Any]
else:
    AnyTask = Task

Json = dict[str, Any]
Result = TypeVar("Result")

app = new_app()

_runtime: Host


def use_runtime(runtime: Host) -> None:
    global _runtime
    _runtime = runtime


@app.task(name="ingest.sync", bind=True, shared=False, throws=(IngestError,), acks_late=True)
def sync(self: AnyTask, /, sources: object = (), to: object = None, **options: object) -> str:
    given = {"sources": sources, "to": to, **options}
    return _attempt(
        self, lambda retry_state: sync_job(str(self.request.id), given, _runtime, retry_state)
    )


@app.task(name="ingest.download", bind=True, shared=False, throws=(IngestError,))
def download(self: AnyTask, message: Json) -> Json | str:
    decoded = UnitMessage.model_validate(message)
    result = _attempt(
        self, lambda retry_state: run_step(download_file, decoded, _runtime, retry_state)
    )
    if isinstance(result, UnitMessage):
        return _encoded(result)
    self.request.chain = None  # There is nothing to convert.
    return result


@app.task(name="ingest.convert_and_upload", bind=True, shared=False, throws=(IngestError,))
def convert_and_upload(self: AnyTask, message: Json) -> str:
    from ingest.mirror import publish  # Only the converting worker pays for pyarrow.

    decoded = UnitMessage.model_validate(message)
    return _attempt(
        self,
        lambda retry_state: run_step(publish.convert_and_upload, decoded, _runtime, retry_state),
    )


@app.task(name="ingest.notify", bind=True, shared=False, throws=(IngestError,))
def notify(self: AnyTask, job: str) -> str:
    return _attempt(self, lambda retry_state: webhook.notify(job, _runtime, retry_state))


@app.task(name="ingest.push", bind=True, shared=False, throws=(IngestError,))
def push(self: AnyTask, item: str) -> str:
    return _attempt(self, lambda retry_state: push_dataset(item, _runtime, retry_state))


@app.task(name="ingest.digest", bind=True, shared=False, throws=(IngestError,))
def make_digest(self: AnyTask, item: str) -> str:
    return _attempt(self, lambda retry_state: digest.digest(item, _runtime, retry_state))


@app.task(name="ingest.send_message", bind=True, shared=False, throws=(IngestError,))
def send_message(self: AnyTask, item: str) -> str:
    return _attempt(
        self, lambda retry_state: notifications.send_message(item, _runtime, retry_state)
    )


@app.task(name="ingest.upkeep", bind=True, shared=False, throws=(IngestError,))
def keep_up(self: AnyTask, lake: str) -> str:
    return _attempt(self, lambda retry_state: upkeep.upkeep(lake, _runtime, retry_state))


OUTBOX_TASKS: dict[Outbox, AnyTask] = {
    "pushes": push,
    "webhooks": notify,
    "digests": make_digest,
    "messages": send_message,
    "upkeep": keep_up,
}


def send_chain(host: str, token: LeaseToken, work: WorkItem) -> None:
    """A download for each file, then one conversion, all on the host that holds the files."""
    tasks = [
        download.s().set(**_options(queue_of("download", host), token, file.url))
        for file in work.unit.files
    ]
    subject = f"{work.unit.dataset}/{work.unit.name}"
    tasks.append(convert_and_upload.s().set(**_options(queue_of("convert", host), token, subject)))
    chain(*tasks, app=app).apply_async((_encoded(UnitMessage(ticket=token)),))


def _options(queue: str, token: LeaseToken, subject: str) -> Json:
    # Flower shows `argsrepr`. A URL's query is left out of it, as it may be signed.
    shown = f"({subject.partition('?')[0]!r}, job={token.job!r})"
    return {"queue": queue, "argsrepr": shown}


def _encoded(message: UnitMessage) -> Json:
    return message.model_dump(mode="json", exclude_defaults=True)


def _attempt(task: AnyTask, work: Callable[[RetryState], Result]) -> Result | str:
    settings, retries = _runtime.settings, task.request.retries
    longest = int(settings.max_retry_delay * 1000)
    backoff = get_exponential_backoff_interval(1000, retries, longest, full_jitter=True) / 1000
    try:
        return work(RetryState(retries, backoff if retries < settings.max_retries else None))
    except RetryLaterError as later:
        options: Json = {"argsrepr": task.request.get("argsrepr"), "countdown": later.delay}
        raise task.retry(exc=later.error, max_retries=settings.max_retries, **options) from None
    except LeaseLostError:
        return "cancelled, or taken by another worker"

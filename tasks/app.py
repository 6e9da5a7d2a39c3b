"""The workers' Celery app and its tasks. Each decodes, makes one call and encodes."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from celery import Task, chain
from celery.utils.time import get_exponential_backoff_interval

from ingest.core.errors import IngestError, LeaseLostError
from ingest.mirror.download import download as download_file
from ingest.mirror.retries import RetryLaterError, RetryState
from ingest.mirror.unit_task import UnitMessage, UnitTask
from ingest.mirror.work import LeaseToken, WorkItem
from ingest.service.followups import digest, notifications, outcome, push, upkeep, webhook
from ingest.service.host import HostRuntime
from ingest.service.jobs.celery_app import new_app
from ingest.service.jobs.leasing.hosts import queue_of
from ingest.service.jobs.outbox import Outbox
from ingest.service.steps import run_step
from ingest.service.sync import sync as sync_job
from ingest.tasks.large_units import LARGE_BYTES, Turns

if TYPE_CHECKING:
    AnyTask = Task[..., Any]
else:
    AnyTask = Task

Json = dict[str, Any]
Result = TypeVar("Result")

app = new_app()

_runtime: HostRuntime
_large_turns: Turns


def use_runtime(runtime: HostRuntime) -> None:
    global _runtime
    _runtime = runtime


def limit_large_units(count: int) -> None:
    global _large_turns
    _large_turns = Turns(count)


class LeasedTask(AnyTask):
    throws = (IngestError,)

    def attempt(self, work: Callable[..., Result], *arguments: object) -> Result | str:
        """Call `work` with the arguments, the runtime and how many retries are left."""
        settings, retries = _runtime.settings, self.request.retries
        longest = int(settings.max_retry_delay * 1000)
        backoff = get_exponential_backoff_interval(1000, retries, longest, full_jitter=True) / 1000
        retry_state = RetryState(retries, backoff if retries < settings.max_retries else None)
        try:
            return work(*arguments, _runtime, retry_state)
        except RetryLaterError as later:
            options: Json = {name: self.request.get(name) for name in ("argsrepr", "kwargsrepr")}
            options["countdown"] = later.delay
            raise self.retry(exc=later.error, max_retries=settings.max_retries, **options) from None
        except LeaseLostError:
            return "cancelled, or taken by another worker"


_task: Callable[..., Callable[[Callable[..., object]], AnyTask]] = partial(
    app.task, base=LeasedTask, bind=True, shared=False
)


@_task(name="ingest.sync", acks_late=True)
def sync(self: LeasedTask, /, sources: object = (), to: object = None, **options: object) -> str:
    return self.attempt(sync_job, str(self.request.id), {"sources": sources, "to": to, **options})


@_task(name="ingest.download")
def download(self: LeasedTask, message: Json) -> Json | str:
    result = self.attempt(run_step, download_file, UnitMessage.model_validate(message))
    if isinstance(result, UnitMessage):
        return _encoded(result)
    self.request.chain = None  # There is nothing to convert.
    return str(result)


@_task(name="ingest.convert_and_upload")
def convert_and_upload(self: LeasedTask, message: Json) -> str:
    return self.attempt(run_step, _convert_in_turn, UnitMessage.model_validate(message))


def _convert_in_turn(task: UnitTask, retry_state: RetryState) -> str:
    from ingest.mirror import publish  # Only the converting worker pays for pyarrow.

    with ExitStack() as turn:
        if sum(receipt.file.size for receipt in task.message.receipts) > LARGE_BYTES:
            with task.lease.renewing():
                turn.enter_context(_large_turns.taken())
        return publish.convert_and_upload(task, retry_state)


def _followup(name: str, work: Callable[[str, HostRuntime, RetryState], str]) -> AnyTask:
    def followup(self: LeasedTask, item: str) -> str:
        return self.attempt(work, item)

    return _task(name=name)(followup)


OUTBOX_TASKS: dict[Outbox, AnyTask] = {
    "pushes": _followup("ingest.push", push.push),
    "webhooks": _followup("ingest.notify", webhook.notify),
    "digests": _followup("ingest.digest", digest.digest),
    "messages": _followup("ingest.send_message", notifications.send_message),
    "upkeep": _followup("ingest.upkeep", upkeep.upkeep),
    "records": _followup("ingest.record", outcome.record),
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

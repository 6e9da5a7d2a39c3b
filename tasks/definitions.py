"""The Celery tasks, the same on a fleet and in one process. Each decodes, calls and encodes."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from celery import Celery, Task, chain
from celery.utils.time import get_exponential_backoff_interval

from ingest.core.errors import IngestError, LeaseLostError
from ingest.mirror.download import download as download_file
from ingest.mirror.retries import RetryLaterError, RetryState
from ingest.mirror.unit_task import UnitMessage
from ingest.mirror.work import LeaseToken, WorkItem
from ingest.service.host import HostRuntime, Result
from ingest.service.interfaces import Outbox
from ingest.service.jobs.connection import queue_of
from ingest.service.sync import sync as sync_job

if TYPE_CHECKING:
    AnyTask = Task[..., Any]
else:
    AnyTask = Task

Json = dict[str, Any]

# Each task's name, and its work in `service.followups`, which is imported when it is first done.
_FOLLOWUPS: dict[Outbox, tuple[str, str]] = {
    "pushes": ("ingest.push", "push:push"),
    "webhooks": ("ingest.notify", "webhook:notify"),
    "digests": ("ingest.digest", "digest:digest"),
    "messages": ("ingest.send_message", "notifications:send_message"),
    "upkeep": ("ingest.upkeep", "upkeep:upkeep"),
    "records": ("ingest.record", "outcome:record"),
}


class LeasedTask(AnyTask):
    throws = (IngestError,)
    tasks: "Tasks"

    def attempt(self, work: Callable[[HostRuntime, RetryState], Result]) -> Result | str:
        runtime, retries = self.tasks.runtime, self.request.retries
        settings = runtime.settings
        longest = int(settings.max_retry_delay * 1000)
        backoff = get_exponential_backoff_interval(1000, retries, longest, full_jitter=True) / 1000
        retry_state = RetryState(retries, backoff if retries < settings.max_retries else None)
        try:
            return work(runtime, retry_state)
        except RetryLaterError as later:
            options: Json = {name: self.request.get(name) for name in ("argsrepr", "kwargsrepr")}
            options["countdown"] = later.delay
            raise self.retry(exc=later.error, max_retries=settings.max_retries, **options) from None
        except LeaseLostError:
            return "cancelled, or taken by another worker"


def sync(self: LeasedTask, /, sources: object = (), to: object = None, **options: object) -> str:
    job, given = str(self.request.id), {"sources": sources, "to": to, **options}
    return self.attempt(lambda runtime, retry: sync_job(job, given, runtime, retry))


def download(self: LeasedTask, message: Json) -> Json | str:
    decoded = UnitMessage.model_validate(message)
    result = self.attempt(lambda runtime, retry: runtime.run_step(download_file, decoded, retry))
    if isinstance(result, UnitMessage):
        return _encoded(result)
    self.request.chain = None  # There is nothing to convert.
    return str(result)


def convert_and_upload(self: LeasedTask, message: Json) -> str:
    decoded = UnitMessage.model_validate(message)
    return self.attempt(lambda runtime, retry: runtime.run_step(runtime.convert, decoded, retry))


def _followup(work: str) -> Callable[[LeasedTask, str], str]:
    def followup(self: LeasedTask, item: str) -> str:
        do = resolve_name(f"ingest.service.followups.{work}")
        return str(self.attempt(lambda runtime, retry: do(item, runtime, retry)))

    return followup


class Tasks:
    """The tasks of one app. A process sets `runtime` before it runs any."""

    runtime: HostRuntime

    def __init__(self, app: Celery) -> None:
        self.app = app
        self.sync = self._add("ingest.sync", sync, acks_late=True)
        self.download = self._add("ingest.download", download)
        self.convert_and_upload = self._add("ingest.convert_and_upload", convert_and_upload)
        self.followups = {
            outbox: self._add(name, _followup(work)) for outbox, (name, work) in _FOLLOWUPS.items()
        }

    def send_chain(self, host: str, token: LeaseToken, work: WorkItem) -> None:
        """A download for each file, then one conversion, all on the host that holds the files."""
        steps = [
            self.download.s().set(**_options(queue_of("download", host), token, file.url))
            for file in work.unit.files
        ]
        last = _options(queue_of("convert", host), token, f"{work.unit.dataset}/{work.unit.name}")
        steps.append(self.convert_and_upload.s().set(**last))
        chain(*steps, app=self.app).apply_async((_encoded(UnitMessage(ticket=token)),))

    def _add(self, name: str, body: Callable[..., object], **options: Any) -> AnyTask:
        options |= {"base": LeasedTask, "bind": True, "shared": False, "tasks": self}
        task: AnyTask = self.app.task(name=name, **options)(body)
        return task


def _options(queue: str, token: LeaseToken, subject: str) -> Json:
    # Flower shows `argsrepr`. A URL's query is left out of it, as it may be signed.
    shown = f"({subject.partition('?')[0]!r}, job={token.job!r})"
    return {"queue": queue, "argsrepr": shown}


def _encoded(message: UnitMessage) -> Json:
    return message.model_dump(mode="json", exclude_defaults=True)

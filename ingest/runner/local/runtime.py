"""What a run keeps between tasks, and which it sends when: the part of Redis and a supervisor."""

import logging
import uuid
from collections.abc import Sequence
from time import monotonic

from ingest.core.errors import IngestError
from ingest.core.settings import Settings
from ingest.mirror.request import JobRequest
from ingest.mirror.retries import RetryState
from ingest.mirror.runtime import scratch_room
from ingest.mirror.unit_task import UnitMessage, UnitTask
from ingest.mirror.work import LeaseToken, WorkItem
from ingest.runner.local.converters import Converters
from ingest.runner.local.jobs import LocalJobs
from ingest.runner.local.leases import LocalItem, LocalLease, LocalSyncLease
from ingest.runner.local.scheduler import Scheduler
from ingest.runner.local.slots import LocalSlots
from ingest.runner.local.worker import LocalCelery
from ingest.service.followups.notifications import destinations
from ingest.service.host import HostRuntime, Result, Step
from ingest.service.interfaces import Outbox
from ingest.service.jobs.capacity import MOST_LEASES, PLANNERS, Capacity
from ingest.service.jobs.connection import QUEUE, queue_of
from ingest.service.jobs.digests import Message, unreached
from ingest.service.jobs.schedules import MirrorState
from ingest.tasks.definitions import Tasks
from ingest.transfer.scratch import Scratch

log = logging.getLogger(__name__)

_HOST = "here"
_NOTICE_SECONDS = 15
_MESSAGE_SECONDS = 90
# For a commit that is under way. A stalled download is not waited for.
_STOP_SECONDS = 1


class LocalRuntime(HostRuntime):
    job_store: LocalJobs

    def __init__(self, settings: Settings, scratch: Scratch, capacity: Capacity) -> None:
        super().__init__(settings, scratch, LocalSlots(settings.host_connections))
        self._destinations = len(destinations(settings))  # A wrong URL is refused before any work.
        sizes = {QUEUE: PLANNERS, queue_of("convert", _HOST): capacity.converters}
        self._app = LocalCelery(lambda queue: sizes.get(queue, MOST_LEASES))
        self._tasks = Tasks(self._app)
        self._tasks.runtime = self
        self._scheduler = Scheduler(
            capacity,
            settings.host_connections,
            lambda: scratch_room(settings, scratch),
            self._send_chain,
            self._wrap_up,
        )
        self._converters = Converters(
            settings, scratch, capacity.processes, self._scheduler.__len__
        )
        self.job_store = LocalJobs(
            self._follow_up, lambda job: self._scheduler.activity(job, _HOST)
        )
        self._requests: dict[str, JobRequest] = {}
        self._owed: dict[tuple[Outbox, str], LocalItem] = {}
        self._message: Message | None = None

    def submit(self, requests: Sequence[JobRequest]) -> list[str]:
        self._requests = {str(uuid.uuid4()): request for request in requests}
        for job, request in self._requests.items():
            self.job_store.create(job, request.as_kwargs())
        for job in self._requests:
            self._send_sync(job)
        return list(self._requests)

    def work(self, seconds: float) -> bool:
        """Let the tasks run for a while. False once every job has ended."""
        self._scheduler.admit()  # An origin's pause may be over, or the disk may have more room.
        is_busy = self._app.serve(seconds)
        if all(self.job_store.report(job, limit=0).done for job in self._requests):
            return False
        if error := self._app.failure:
            raise IngestError(f"The run stopped at an unexpected {error!r}.") from error
        if not is_busy:
            raise IngestError("The run stopped early. Run again: only what is missing is done.")
        return True

    def tell(self) -> None:
        """The tasks end with the run, so they get some time for what follows its jobs."""
        if self._destinations:
            from ingest.service.followups.digest import message_about

            self._message = message_about(self._requests, self.job_store)
        places = range(self._destinations if self._message else 0)
        for place in places:
            self._owe("messages", f"run {place}")
        deadline = monotonic() + (_MESSAGE_SECONDS if places else _NOTICE_SECONDS)
        while monotonic() < deadline and self._app.serve(0.2):
            pass
        for place in places:
            if not self._owed["messages", f"run {place}"].is_settled:
                log.error("%s", unreached(place))

    def stop(self) -> None:
        self.job_store.is_stopped = True
        self._converters.stop()
        self._app.stop(_STOP_SECONDS)
        self.network.close()
        for tag in self.scratch.tags():
            self.scratch.discard(tag)

    def sync_lease(self, job: str) -> LocalSyncLease:
        record = self.job_store.records[job]
        return LocalSyncLease(
            record, self._scheduler, lambda item: self._owe("pushes", item, QUEUE)
        )

    def run_step(self, step: Step[Result], message: UnitMessage, retry_state: RetryState) -> Result:
        token, done = message.ticket, len(message.receipts)
        place = self._scheduler.place_of(token)
        lease = LocalLease(self._requests[token.job], place, done, self._scheduler, self.job_store)
        try:
            return step(UnitTask(message, self, lease), retry_state)
        finally:
            if self.job_store.is_stopped:  # This task may have outlasted the run.
                self.scratch.discard(token.tag)

    def convert(self, task: UnitTask, retry_state: RetryState) -> str:
        return self._converters.convert(task, retry_state)

    def owed(self, outbox: Outbox, item: str) -> LocalItem:
        return self._owed[outbox, item]

    def message(self, name: str) -> Message | None:
        return self._message

    def mirror_state(self, name: str) -> MirrorState | None:
        reports = (self.job_store.report(job, limit=0) for job in self._requests)
        if not (job := next((each for each in reports if each.mirror == name), None)):
            return None
        return MirrorState(
            name=name,
            ended=job.job if job.done else None,
            # A job that failed before its wrap-up has not come to its pushes.
            pushed_by=job.job if job.pushes or not job.error else None,
            succeeded=job.finished_at if job.state == "succeeded" else None,
        )

    def _send_sync(self, job: str) -> None:
        self._tasks.sync.apply_async(kwargs=self.job_store.request(job), task_id=job, queue=QUEUE)

    def _send_chain(self, token: LeaseToken, work: WorkItem) -> None:
        self._tasks.send_chain(_HOST, token, work)

    def _wrap_up(self, job: str) -> None:
        if self.job_store.records[job].end_work():
            self._send_sync(job)

    def _follow_up(self, job: str) -> None:
        if self.settings.webhook_url:
            self._owe("webhooks", job)
        if mirror := self.job_store.report(job, limit=0).mirror:
            self._owe("records", f"{mirror} 0")

    def _owe(self, outbox: Outbox, item: str, queue: str = queue_of("download", _HOST)) -> None:
        self._owed[outbox, item] = LocalItem(outbox)
        self._tasks.followups[outbox].apply_async((item,), queue=queue)

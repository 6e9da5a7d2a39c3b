"""What one process of a fleet's host keeps between tasks."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress

from ingest.core.errors import LeaseLostError
from ingest.core.settings import Settings
from ingest.mirror.retries import RetryState
from ingest.mirror.unit_task import UnitMessage, UnitTask
from ingest.service.finalize import wrap_up
from ingest.service.host import HostRuntime, Result, Step
from ingest.service.interfaces import Outbox
from ingest.service.jobs.connection import Broker
from ingest.service.jobs.digests import Digests, Message
from ingest.service.jobs.job_store import JobStore
from ingest.service.jobs.leasing.origin_slots import FleetSlots
from ingest.service.jobs.leasing.outbox import OwedItem
from ingest.service.jobs.leasing.planning_lease import PlanLease
from ingest.service.jobs.leasing.unit_lease import Lease
from ingest.service.jobs.schedules import MirrorState, Schedules
from ingest.transfer.scratch import Scratch

# Ten seconds: a finished download should outlive a restart of Redis.
_RESENDS = 20


class FleetRuntime(HostRuntime):
    def __init__(
        self,
        settings: Settings,
        scratch: Scratch,
        large_turn: Callable[[], AbstractContextManager[None]],
    ) -> None:
        super().__init__(settings, scratch, FleetSlots(Broker(None, settings)))
        self.broker = Broker(None, settings, _RESENDS)
        self.job_store = JobStore(self.broker)
        self._large_turn = large_turn

    def sync_lease(self, job: str) -> PlanLease:
        return PlanLease(self.broker, job, self.scratch.owner)

    def run_step(self, step: Step[Result], message: UnitMessage, retry_state: RetryState) -> Result:
        """The step that ends a job also wraps it up."""
        lease = Lease(self.broker, message.ticket, len(message.receipts))
        try:
            return step(UnitTask(message, self, lease), retry_state)
        finally:
            if lease.ended_job:
                with suppress(LeaseLostError):
                    job_lease = self.sync_lease(message.ticket.job)
                    with job_lease.renewing():
                        wrap_up(job_lease, self)

    def convert(self, task: UnitTask, retry_state: RetryState) -> str:
        from ingest.mirror import publish  # Only the converting worker pays for pyarrow.

        with ExitStack() as turn:
            if task.message.is_large:
                with task.lease.renewing():
                    turn.enter_context(self._large_turn())
            return publish.convert_and_upload(task, retry_state)

    def owed(self, outbox: Outbox, item: str) -> OwedItem:
        return OwedItem(self.broker, outbox, item)

    def message(self, name: str) -> Message | None:
        return Digests(self.broker).message(name)

    def mirror_state(self, name: str) -> MirrorState | None:
        return Schedules(self.broker).named([name]).get(name)

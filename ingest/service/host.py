"""What a task is given: the mirror's connections, and the state of the jobs wherever that is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeVar

from ingest.mirror.retries import RetryState
from ingest.mirror.runtime import Runtime
from ingest.mirror.unit_task import UnitMessage, UnitTask
from ingest.service.interfaces import Jobs, Outbox, Owed, SyncLease
from ingest.service.jobs.digests import Message
from ingest.service.jobs.schedules import MirrorState

Result = TypeVar("Result")
Step = Callable[[UnitTask, RetryState], Result]


class HostRuntime(Runtime, ABC):
    """A worker has a `FleetRuntime`, and `ingest run` a `LocalRuntime`."""

    job_store: Jobs

    @abstractmethod
    def sync_lease(self, job: str) -> SyncLease:
        """Raises LeaseLostError if the job is planned, finished or being planned."""

    @abstractmethod
    def run_step(self, step: Step[Result], message: UnitMessage, retry_state: RetryState) -> Result:
        """One step of a unit's chain, under its lease."""

    @abstractmethod
    def convert(self, task: UnitTask, retry_state: RetryState) -> str:
        """The chain's last step, once there is room for it."""

    @abstractmethod
    def owed(self, outbox: Outbox, item: str) -> Owed: ...

    @abstractmethod
    def message(self, name: str) -> Message | None: ...

    @abstractmethod
    def mirror_state(self, name: str) -> MirrorState | None: ...

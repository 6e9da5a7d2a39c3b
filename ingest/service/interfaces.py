"""What the tasks need of a job's state. A fleet keeps it in Redis, and a run in its own memory."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, NamedTuple, Protocol

from ingest.core.findings import Finding
from ingest.mirror.leases import JobLease
from ingest.mirror.report import Activity, DatasetChange, FileReport, JobReport, Outcome, PushStatus

Outbox = Literal["pushes", "webhooks", "digests", "messages", "upkeep", "records"]


class PublishedUnit(NamedTuple):
    """A unit that the job published, and its first entry in the report."""

    dataset: str
    unit_id: str
    entry: int


class Jobs(Protocol):
    def create(self, job: str, request: dict[str, Any]) -> tuple[str, bool]:
        """The job that stands for the request, and whether this call made it."""

    def request(self, job: str) -> dict[str, Any]: ...

    def report(self, job: str, offset: int = 0, limit: int | None = None) -> JobReport:
        """The job, with `limit` files from `offset` on."""

    def files(self, job: str, entries: Sequence[int]) -> dict[int, FileReport]: ...

    def files_with(self, report: JobReport, outcome: Outcome) -> Iterator[FileReport]: ...

    def changes(self, job: str, since: int) -> list[int]:
        """The entries that changed after the plan, in order, leaving out the first `since`."""

    def activity(self, job: str) -> list[Activity]: ...

    def is_cancelled(self, job: str) -> bool: ...

    def update_push(self, job: str, number: int, push: PushStatus) -> None:
        """The last push to end also ends the job."""


class SyncLease(JobLease, Protocol):
    """The right to plan a job or, once it is `wrapping_up`, to end it."""

    wrapping_up: bool

    def renewing(self) -> AbstractContextManager[None]: ...

    def postpone(self, seconds: float, error: Exception) -> None: ...

    def fail(self, error: Exception) -> None: ...

    def published_units(self) -> list[PublishedUnit]: ...

    def datasets(self) -> list[str]:
        """Those of the units that the job listed."""

    def close(
        self,
        findings: Sequence[Finding],
        changes: Sequence[DatasetChange],
        stale: str | None,
        pushes: Sequence[PushStatus],
        transient: bool,
    ) -> None:
        """End the job, or leave that to its last push. A `transient` failure may pass."""


class Owed(Protocol):
    """One item of an outbox. Once it is claimed, the rest raise LeaseLostError if that lapsed."""

    outbox: Outbox

    def claim(self) -> int:
        """Returns how many tasks died on it. Raises LeaseLostError if it is done or taken."""

    def renewing(self) -> AbstractContextManager[object]: ...

    def postpone(self, seconds: float) -> None:
        """Celery retries the task in `seconds`."""

    def shelve(self) -> None:
        """Its retries ran out, and it is still wanted."""

    def settle(self) -> None: ...

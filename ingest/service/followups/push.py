"""`ingest.push`: make one of a mirror's targets equal to its dataset."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ingest.core.errors import BrokerError, IngestError, LeaseLostError, UsageError
from ingest.core.value import replace
from ingest.delivery.errors import PushHeldError, cause_of
from ingest.delivery.request import PushRequest
from ingest.delivery.watch import Watch
from ingest.lake.metadata import catalog
from ingest.lake.storage.base import Store
from ingest.mirror.report import JobReport, PushState, PushStatus
from ingest.mirror.request import JobRequest
from ingest.mirror.retries import RetryState
from ingest.mirror.validation import checked_request
from ingest.service.followups.outbox_task import attempt
from ingest.service.host import HostRuntime
from ingest.service.interfaces import Owed
from ingest.service.jobs.job_store import UnknownJobError
from ingest.service.jobs.schedules import MirrorState

log = logging.getLogger(__name__)

# A longer wait would keep a process from other mirrors. The push is retried.
_LOCK_SECONDS = 60
_AMBIGUOUS = (
    "The mirror fills several datasets, and this target holds one. Set `dataset` in its push."
)


def plan_pushes(request: JobRequest, datasets: Sequence[str], store: Store) -> Iterator[PushStatus]:
    """One for each of the mirror's pushes and each dataset that it covers."""
    if request.pushes:
        with suppress(IngestError):  # The pushes will meet the same error, and report it.
            stored = catalog.datasets(store)
            datasets = [name for name in datasets if name in stored]
    for entry, each in enumerate(request.pushes):
        wanted = PushRequest(**each.options)
        covered: Sequence[str | None] = [each.dataset] if each.dataset else datasets
        if len(covered) > 1 and (wanted.table or wanted.delta_location):
            covered = [None]
        for dataset in covered:
            yield PushStatus(entry=entry, target=wanted.shown, dataset=dataset, table=wanted.table)


def push(item: str, runtime: HostRuntime, retry_state: RetryState) -> str:
    owed = runtime.owed("pushes", item)
    job, number = item.split()
    with suppress(UnknownJobError):
        report = runtime.job_store.report(job, limit=0)
        mirror = runtime.mirror_state(report.mirror or "")
        if _is_wanted(report, report.pushes[int(number)], mirror):
            if report.done and mirror and mirror.paused:
                owed.claim()
                owed.shelve()
                return "paused"
            try:
                return _PushTask(report, int(number), runtime).run(owed, retry_state)
            except LeaseLostError:
                if not runtime.job_store.is_cancelled(job):
                    raise
    owed.claim()
    owed.settle()
    return "no longer wanted"


def _is_wanted(report: JobReport, status: PushStatus, mirror: MirrorState | None) -> bool:
    if status.state in ("succeeded", "held") or report.state == "cancelled":
        return False
    # A later job has taken over, perhaps with other options.
    return not report.done or bool(mirror and not mirror.removed and mirror.pushed_by == report.job)


class _PushTask(Watch):
    def __init__(self, report: JobReport, number: int, runtime: HostRuntime) -> None:
        super().__init__(_LOCK_SECONDS)
        self._job, self._number, self._runtime = report.job, number, runtime
        self._status = report.pushes[number]
        self._is_catching_up = self._status.state == "failed"

    def run(self, owed: Owed, retry_state: RetryState) -> str:
        return attempt(
            owed,
            # A catch-up is one try, and the push stays failed until it works.
            retry_state._replace(backoff=None) if self._is_catching_up else retry_state,
            self._push,
            on_retry=lambda why: self._stop("retrying", why),
            on_failure=lambda why: self._stop("failed", why),
            job=self._job,
        )

    def waiting_for(self, what: str | None) -> None:
        self._save(replace(self._status, waiting_for=what))

    def is_cancelled(self) -> bool:
        with suppress(BrokerError):
            return self._runtime.job_store.is_cancelled(self._job)
        return False

    def _stop(self, state: PushState, why: IngestError) -> None:
        status = replace(self._status, error=str(why), cause=cause_of(why), waiting_for=None)
        if isinstance(why, PushHeldError):
            state, status = "held", replace(status, findings=why.findings)
        self._save(replace(status, state=state))

    def _push(self) -> str:
        from ingest.delivery.push import push  # Only a worker that pushes pays for pyarrow.
        from ingest.service.config import with_password

        status = replace(self._status, attempts=self._status.attempts + 1)
        self._save(status if self._is_catching_up else replace(status, state="running", error=None))
        if status.dataset is None:
            raise UsageError(_AMBIGUOUS)
        runtime = self._runtime
        request = checked_request(runtime.job_store.request(self._job), runtime.settings)
        wanted = with_password(request.pushes[status.entry], request.mirror or "")
        try:
            done = push(runtime.lake_writer(request.to).store, status.dataset, wanted, self)
        except LeaseLostError:
            self._save(replace(self._status, state="cancelled", waiting_for=None))
            raise
        counts = done.model_dump(include={"added", "replaced", "removed", "unchanged", "rows"})
        status = replace(status, table=done.table, findings=done.findings, **counts)
        self._save(replace(status, state="succeeded", error=None, cause=None))
        log.info("Pushed %s", self._status.describe(), extra={"job": self._job})
        return self._status.describe()

    def _save(self, status: PushStatus) -> None:
        self._status = status
        self._runtime.job_store.update_push(self._job, self._number, status)

"""`ingest.push`: make one of a mirror's targets equal to its dataset."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ingest.core.errors import IngestError, UsageError
from ingest.core.value import replace
from ingest.delivery.request import PushRequest
from ingest.lake.metadata import catalog
from ingest.lake.storage.base import Store
from ingest.mirror.report import JobReport, PushStatus
from ingest.mirror.request import JobRequest, MirrorPush
from ingest.mirror.retries import RetryState
from ingest.mirror.validation import checked_request
from ingest.service.config import load_config, without_password
from ingest.service.followups.outbox_task import attempt
from ingest.service.host import Host
from ingest.service.jobs.job_store import UnknownJobError
from ingest.service.jobs.outbox import OwedItem
from ingest.service.jobs.schedules import Schedules

log = logging.getLogger(__name__)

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


def push(item: str, runtime: Host, retry_state: RetryState) -> str:
    owed = OwedItem(runtime.broker, "pushes", item)
    job, number = item.split()
    with suppress(UnknownJobError):
        report = runtime.job_store.report(job, limit=0)
        if _is_wanted(report, report.pushes[int(number)], runtime):
            return _PushTask(report, int(number), runtime).run(owed, retry_state)
    owed.settle()
    return "no longer wanted"


def _is_wanted(report: JobReport, status: PushStatus, runtime: Host) -> bool:
    if status.state == "succeeded" or report.state == "cancelled":
        return False
    mirror = Schedules(runtime.broker).all().get(report.mirror or "")
    # A later job has taken over, perhaps with other options.
    return not report.done or bool(mirror and mirror.pushed_by == report.job)


class _PushTask:
    def __init__(self, report: JobReport, number: int, runtime: Host) -> None:
        self._job, self._number, self._runtime = report.job, number, runtime
        self._status = report.pushes[number]
        self._is_catching_up = self._status.state == "failed"

    def run(self, owed: OwedItem, retry_state: RetryState) -> str:
        return attempt(
            owed,
            # A catch-up is one try, and the push stays failed until it works.
            retry_state._replace(backoff=None) if self._is_catching_up else retry_state,
            self._push,
            on_retry=lambda why: self._save(
                replace(self._status, state="retrying", error=str(why))
            ),
            on_failure=lambda why: self._save(
                replace(self._status, state="failed", error=str(why))
            ),
            job=self._job,
        )

    def _push(self) -> str:
        from ingest.delivery.push import push  # Only a worker that pushes pays for pyarrow.

        status = replace(self._status, attempts=self._status.attempts + 1)
        self._save(status if self._is_catching_up else replace(status, state="running", error=None))
        if status.dataset is None:
            raise UsageError(_AMBIGUOUS)
        runtime = self._runtime
        request = checked_request(runtime.job_store.request(self._job), runtime.settings)
        wanted = _with_password(request.pushes[status.entry], request.mirror or "")
        done = push(runtime.lake_writer(request.to).store, status.dataset, wanted)
        counts = done.model_dump(include={"added", "replaced", "removed", "unchanged", "rows"})
        status = replace(status, table=done.table, warnings=list(done.warnings), **counts)
        self._save(replace(status, state="succeeded", error=None))
        log.info("Pushed %s", self._status.describe(), extra={"job": self._job})
        return self._status.describe()

    def _save(self, status: PushStatus) -> None:
        self._status = status
        self._runtime.job_store.update_push(self._job, self._number, status)


def _with_password(entry: MirrorPush, mirror: str) -> PushRequest:
    """A password never travels through Redis, so the worker reads it where it was written."""
    wanted = PushRequest(**entry.options)
    if entry.password_file and (path := Path(entry.password_file)).exists():
        configured = load_config(path).mirrors.get(mirror)
        for each in configured.push if configured else ():
            if without_password(each.target) == wanted.target:
                return replace(wanted, target=each.target)
    return wanted  # libpq looks in PGPASSWORD and ~/.pgpass.

"""What is kept of a job's end: one line in the log and, for a mirror, its record in the lake."""

import logging

from ingest.core.errors import UsageError
from ingest.lake.metadata.opening import is_marked
from ingest.lake.reports import mirrors
from ingest.lake.reports.mirrors import MirrorRecord
from ingest.mirror.retries import RetryState
from ingest.service.followups.outbox_task import attempt
from ingest.service.host import HostRuntime
from ingest.service.jobs.job_store import JobStore
from ingest.service.mirror_record import report_of, up_to_date

log = logging.getLogger(__name__)


def log_outcome(job_store: JobStore, job: str) -> None:
    report = report_of(job_store, job)
    if not (report and report.created_at and report.finished_at):
        return
    seconds = round((report.finished_at - report.created_at).total_seconds(), 1)
    counts = ", ".join(f"{count:,} {state}" for state, count in report.counts.items() if count)
    line = f"The job {report.state} in {seconds} s: {counts or 'no files'}. {report.error or ''}"
    context = {
        "job": job,
        "outcome": report.state,
        "figures": {"seconds": seconds, **report.counts},
    }
    log.log(
        logging.INFO if report.state == "succeeded" else logging.WARNING,
        "%s",
        line.rstrip(),
        extra=context | ({"mirror": report.mirror} if report.mirror else {}),
    )


def record(item: str, runtime: HostRuntime, retry_state: RetryState) -> str:
    """`ingest.record`: copy a mirror's state from Redis to its lake."""
    name = item.removesuffix(" 0")
    return attempt(runtime.owed("records", item), retry_state, lambda: _record(name, runtime))


def _record(name: str, runtime: HostRuntime) -> str:
    if not (state := runtime.mirror_state(name)):
        return "no longer wanted"
    job = report_of(runtime.job_store, state.ended)
    lake = state.request["to"] if state.request else job and job.to
    try:
        store = runtime.lake_writer(lake).store if lake else None
    except UsageError:  # Its job has said so.
        store = None
    if not (store and is_marked(store)):
        return "No job has made the lake yet."

    def change(stored: MirrorRecord) -> MirrorRecord:
        # Redis is read after the lake, so that the loser of a race never restores an older state.
        return up_to_date(stored, runtime.mirror_state(name) or state, runtime.job_store)

    mirrors.update(store, name, change)
    return "recorded"

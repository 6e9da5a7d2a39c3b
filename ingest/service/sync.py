"""`ingest.sync`: plan a job, or end one whose units are all done."""

import re
from typing import Any

from ingest.core.errors import BrokerError, IngestError, LeaseLostError, PermanentError, UsageError
from ingest.mirror.plan_mirror import MirrorPlanner
from ingest.mirror.plan_rebuild import plan_rebuild
from ingest.mirror.planning import Plan
from ingest.mirror.request import JobRequest
from ingest.mirror.retries import RetryLaterError, RetryState
from ingest.mirror.validation import checked_request
from ingest.service.finalize import wrap_up
from ingest.service.host import HostRuntime
from ingest.service.interfaces import SyncLease
from ingest.service.mirror_record import report_of

_JOB_ID = r"[\w.:-]{1,64}"


def sync(job: str, given: dict[str, Any], runtime: HostRuntime, retry_state: RetryState) -> str:
    """Returns a line for whoever watches the task."""
    running, _ = runtime.job_store.create(job, given)
    if running != job:
        return f"The mirror is still running as job {running}."
    lease = runtime.sync_lease(job)
    try:
        with lease.renewing():
            if lease.wrapping_up:
                wrap_up(lease, runtime)
                return "Wrapped up."
            if not re.fullmatch(_JOB_ID, job, re.ASCII):  # It goes into URLs and file names.
                raise UsageError("A job's id is up to 64 letters, digits, '.', ':', '_' and '-'.")
            request = checked_request(given, runtime.settings)
            return _plan(lease, request, runtime, retry_state)
    except (BrokerError, LeaseLostError):
        raise
    except Exception as error:
        if (delay := retry_state.delay_after(error)) is not None:
            lease.postpone(delay, error)
            raise RetryLaterError(error, delay) from None
        expected = isinstance(error, IngestError)
        lease.fail(error if expected else PermanentError(f"Unexpected {error!r}; see the log."))
        raise


def _plan(
    lease: SyncLease, request: JobRequest, runtime: HostRuntime, retry_state: RetryState
) -> str:
    plan, lake_writer = Plan(lease, request.to), runtime.lake_writer(request.to)
    if not request.dry_run:
        lake_writer.check()
    if request.rebuild:
        plan_rebuild(plan, request, lake_writer)
    else:
        retried = report_of(runtime.job_store, request.retry_of) if request.force else None
        files = runtime.job_store.files_with(retried, "published") if retried else ()
        already_forced = {file.source for file in files}
        MirrorPlanner(plan, request, runtime, retry_state, already_forced).run()
    summary = plan.start()
    if lease.wrapping_up:
        wrap_up(lease, runtime)
    return summary

"""One step of a unit's chain, under its lease. The step that ends a job also wraps it up."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from ingest.core.errors import LeaseLostError
from ingest.mirror.retries import RetryState
from ingest.mirror.unit_task import UnitMessage, UnitTask
from ingest.service.finalize import wrap_up
from ingest.service.host import HostRuntime
from ingest.service.jobs.leasing.planning_lease import PlanLease
from ingest.service.jobs.leasing.unit_lease import Lease

Result = TypeVar("Result")


def run_step(
    step: Callable[[UnitTask, RetryState], Result],
    message: UnitMessage,
    runtime: HostRuntime,
    retry_state: RetryState,
) -> Result:
    lease = Lease(runtime.broker, message.ticket, len(message.receipts))
    try:
        return step(UnitTask(message, runtime, lease), retry_state)
    finally:
        if lease.ended_job:
            with suppress(LeaseLostError):
                job_lease = PlanLease(runtime.broker, message.ticket.job, runtime.host)
                with job_lease.renewing():
                    wrap_up(job_lease, runtime)

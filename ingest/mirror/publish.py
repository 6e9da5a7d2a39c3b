"""`ingest.convert_and_upload`: from complete files to a new version in the lake."""

from ingest.core.errors import (
    ConflictError,
    TransientError,
)
from ingest.core.model import Unit
from ingest.mirror.failover import Failover
from ingest.mirror.publication import ContinuedError, Publication
from ingest.mirror.retries import RetryState
from ingest.mirror.unit_task import UnitTask
from ingest.transfer.attempt import verify_receipt


def convert_and_upload(task: UnitTask, retry_state: RetryState) -> str:
    """Returns how the unit ended."""
    message, runtime = task.message, task.runtime
    assert message.seen, "only a download makes this message"
    with task.handling_errors(retry_state):
        try:
            parts = [verify_receipt(runtime.scratch, receipt) for receipt in message.receipts]
        except TransientError:
            return task.replan(task.unit)  # Our copy is gone or damaged: fetch it again.
        if len(parts) > 1 and not task.work.rebuilding:
            # Parts from both sides of a republication would make a month that never existed.
            try:
                now = task.relisted()
            except TransientError as error:
                return Failover(task).recover(error, retry_state)
            if _listing(now) != _listing(task.unit):
                return task.replan(now)
        publication = Publication(task, message.seen, parts)
        try:
            outcome = publication.run()
        except ContinuedError:
            task.continue_as(publication.unit)
            return task.replan(task.relisted())
        except ConflictError:
            return task.replan(task.unit if task.work.rebuilding else task.relisted())
        task.continue_as(publication.unit)
        return task.finish(outcome)


def _listing(unit: Unit | None) -> object:
    return unit and [(file.url, file.size, file.stamp) for file in unit.files]

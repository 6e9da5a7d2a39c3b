"""One attempt at an item of an outbox: claim it, do it, and decide what follows a failure."""

import logging
from collections.abc import Callable

from ingest.core.errors import (
    BrokerError,
    IngestError,
    LeaseLostError,
    PermanentError,
    TransientError,
)
from ingest.mirror.retries import RetryLaterError, RetryState
from ingest.service.interfaces import Owed

log = logging.getLogger(__name__)

_MOST_DEATHS = 3
# What these owe is still wanted after an outage that outlasts Celery's retries.
_CATCHING_UP = ("pushes", "messages", "records")


def attempt(
    item: Owed,
    retry_state: RetryState,
    work: Callable[[], str],
    *,
    on_retry: Callable[[IngestError], None] = lambda _: None,
    on_failure: Callable[[IngestError], None] = lambda _: None,
    job: str | None = None,
) -> str:
    """Returns what `work` does: a line for whoever watches the task."""
    context = {"job": job} if job else {}
    deaths = item.claim()
    try:
        with item.renewing():
            result = _guarded(work, deaths)
    except BrokerError:
        raise
    except IngestError as error:
        log.warning("%s", error, extra=context)
        if (delay := retry_state.delay_after(error)) is not None:
            on_retry(error)
            item.postpone(delay)
            raise RetryLaterError(error, delay) from None
        on_failure(error)
        if isinstance(error, TransientError) and item.outbox in _CATCHING_UP:
            item.shelve()
        else:
            item.settle()
        raise
    item.settle()
    return result


def _guarded(work: Callable[[], str], deaths: int) -> str:
    if deaths >= _MOST_DEATHS:
        raise PermanentError(f"Its worker died {deaths} times. Check the workers' memory and logs.")
    try:
        return work()
    except (IngestError, LeaseLostError):
        raise
    except Exception as error:
        log.exception("Unexpected error.")
        raise PermanentError(f"Unexpected {type(error).__name__}; see the worker's log.") from None

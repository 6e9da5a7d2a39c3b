"""The pipeline's side of Celery's retry loop."""

from typing import NamedTuple

from ingest.core.errors import TransientError

LONGEST_RETRY_AFTER = 3600


class RetryState(NamedTuple):
    """How many times the task was retried, and its next backoff; None on its last try."""

    retries: int
    backoff: float | None

    def delay_after(self, error: Exception) -> float | None:
        """The seconds to wait before the next try, or None if there is to be none."""
        if self.backoff is None or not isinstance(error, TransientError):
            return None
        asked = error.retry_after or 0
        return None if asked > LONGEST_RETRY_AFTER else max(self.backoff, asked)


class RetryLaterError(Exception):
    """The lease is extended; the task should ask Celery to retry it in `delay` seconds."""

    def __init__(self, error: Exception, delay: float) -> None:
        super().__init__(error, delay)
        self.error = error
        self.delay = delay

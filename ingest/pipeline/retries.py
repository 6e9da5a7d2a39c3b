"""The pipeline's side of Celery's retry loop."""

from typing import NamedTuple

from ingest.errors import TransientError

LONGEST_RETRY_AFTER = 3600


class RetryState(NamedTuple):
    """How many times the task was retried, and its next backoff; None on its last try."""

    retries: int
    backoff: float | None

    def delay_after(self, error: TransientError) -> float | None:
        asked = error.retry_after or 0
        if self.backoff is None or asked > LONGEST_RETRY_AFTER:
            return None
        return max(self.backoff, asked)


class RetryLaterError(Exception):
    """The lease is extended; the task should ask Celery to retry it in `delay` seconds."""

    def __init__(self, error: TransientError, delay: float) -> None:
        super().__init__(error, delay)
        self.error = error
        self.delay = delay

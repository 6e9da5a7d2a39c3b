"""When to start a dead process again: for `ingest up`'s parts and `ingest worker`'s workers."""

import time

_FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 30
_STABLE_SECONDS = 30


class Restarts:
    """Counts one process's failures in a row. Running for a while starts the count again."""

    def __init__(self) -> None:
        self.failures = 0
        self.note_start()

    def note_start(self) -> None:
        self._started = time.monotonic()

    def note_failure(self) -> None:
        was_stable = time.monotonic() - self._started > _STABLE_SECONDS
        self.failures = 1 if was_stable else self.failures + 1

    @property
    def pause(self) -> float:
        """Seconds to wait before the next start. It doubles with each failure."""
        return min(_FIRST_PAUSE * 2.0 ** min(self.failures - 1, 10), _LONGEST_PAUSE)

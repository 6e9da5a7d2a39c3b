"""Letting pyarrow's threads finish with our Python files before the interpreter ends.

A scan reads ahead, and goes on after `head()` or LIMIT has returned. A thread that then calls
into an interpreter that is shutting down hangs or aborts the process, and pyarrow has no way to
wait for one. So at exit further reads are refused, and we wait until the threads are still.
"""

import atexit
import time
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakSet

_TICK = 0.02
_LONGEST_WAIT = 3.0
_QUIET_TIME = 0.1
# A reader that is paused, not ended, keeps its files open for good.
_QUIET_TIME_WITH_OPEN_FILES = 1.0


class ExitGuard:
    """Does nothing in a process that has scanned no file."""

    def __init__(self) -> None:
        self.open_files: WeakSet[object] = WeakSet()
        self._calls: set[object] = set()
        self._is_closing = False
        self._last_call: float | None = None

    @contextmanager
    def call(self) -> Iterator[None]:
        """Wraps each call that pyarrow makes into our code."""
        if self._last_call is None:
            atexit.register(self._wait)
        self._last_call = time.monotonic()
        if self._is_closing:
            raise OSError("The process is ending.")
        self._calls.add(call := object())
        try:
            yield
        finally:
            self._last_call = time.monotonic()
            self._calls.remove(call)

    def _wait(self) -> None:
        self._is_closing = True
        deadline = time.monotonic() + _LONGEST_WAIT
        while time.monotonic() < deadline:
            worked = time.process_time()
            time.sleep(_TICK)
            is_busy = self._calls or time.process_time() - worked > _TICK / 50
            needed = _QUIET_TIME_WITH_OPEN_FILES if self.open_files else _QUIET_TIME
            if not is_busy and time.monotonic() - (self._last_call or 0) > needed:
                return


EXIT_GUARD = ExitGuard()

"""Letting pyarrow's threads finish with our Python files before the interpreter ends.

A scan reads ahead, and goes on after `head()` or LIMIT has returned. A thread that then calls
into an interpreter that is shutting down hangs or aborts the process, and pyarrow has no way to
wait for one. So at exit further reads are refused, and we wait until the threads are still.
"""

import atexit
import time
from weakref import WeakSet

_TICK = 0.05
_LONGEST_WAIT = 3.0
# A reader that is paused, not ended, keeps its files open for good.
_PATIENCE_WITH_OPEN_FILES = 1.0


class Drain:
    def __init__(self) -> None:
        self.files: WeakSet[object] = WeakSet()
        self._is_armed = False
        self._is_closing = False
        self._last_call = 0.0

    def arm(self) -> None:
        if not self._is_armed:
            self._is_armed = True
            atexit.register(self._wait)

    def admit(self) -> None:
        self._last_call = time.monotonic()
        if self._is_closing:
            raise OSError("The process is ending.")

    def _wait(self) -> None:
        self._is_closing = True
        deadline = time.monotonic() + _LONGEST_WAIT
        while time.monotonic() < deadline:
            worked = time.process_time()
            time.sleep(_TICK)
            is_busy = time.process_time() - worked > _TICK / 50
            silence = time.monotonic() - self._last_call
            if not is_busy and silence > (_PATIENCE_WITH_OPEN_FILES if self.files else 2 * _TICK):
                return


DRAIN = Drain()

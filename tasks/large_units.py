"""A limit on how many large units a host converts at once, since each takes much memory."""

import fcntl
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle


class Turns:
    """Shared with forked processes. Each turn is a lock, so one that dies gives its turn back."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._file = tempfile.TemporaryFile()  # noqa: SIM115

    @contextmanager
    def taken(self) -> Iterator[None]:
        for turn in cycle(range(self._count)):
            with suppress(BlockingIOError, PermissionError):
                fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, turn)
                break
            time.sleep(0.01)
        try:
            yield
        finally:
            fcntl.lockf(self._file, fcntl.LOCK_UN, 1, turn)

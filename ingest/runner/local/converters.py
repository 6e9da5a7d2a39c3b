"""Where a run converts a unit: in the task's own thread, or in a process started for the need."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import IO, Any, cast

from ingest.core.errors import LeaseLostError
from ingest.core.registry import BUILT_IN
from ingest.core.settings import Settings
from ingest.formats.base import Format
from ingest.formats.registry import FORMATS, HEAD_BYTES, format_named
from ingest.mirror.retries import RetryState
from ingest.mirror.unit_task import UnitTask
from ingest.runner.children import python
from ingest.runner.local.converter import EXPECTED, Assignment, RemoteCall, send
from ingest.runner.local.leases import LocalLease
from ingest.service.jobs.capacity import Capacity
from ingest.transfer.scratch import Scratch
from ingest.transfer.writer import final_path

# Their readers are other projects' native code. That of workbooks has a process of its own.
_MAY_CRASH = ("7z", "parquet")
# A process takes as long to start as some dozens of small units take to convert.
_UNITS_WORTH_A_PROCESS = 150
# The run's own process, which downloads, can feed no more. Each takes about 40 MB.
_MOST_HELPERS = 3
# Of the units in our own threads together, which bounds the memory that they take.
_MOST_BYTES_HERE = 6 << 20
_LEAN = {"ARROW_DEFAULT_MEMORY_POOL": "system", "OPENBLAS_NUM_THREADS": "1"}
# It imports what we would. The run decides when it stops, also at Ctrl-C.
_PROGRAM = """
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
sys.path[:] = sys.argv[1:]
from ingest.runner.collector import collect_less_often
collect_less_often()
from ingest.runner.local.converter import main
main()
"""


class _CrashError(Exception):
    """The process is gone."""


class _Converter:
    def __init__(self, settings: Settings, scratch: Scratch) -> None:
        self._process = subprocess.Popen(
            [*python(), "-c", _PROGRAM, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**_LEAN, **os.environ},
        )
        self._setup = (settings, scratch.root, scratch.owner)

    def await_start(self) -> None:
        self._ask(self._setup)

    def convert(self, task: UnitTask, retry_state: RetryState) -> str:
        lease = task.lease
        reply = self._ask(
            Assignment(task.message, lease.request, lease.work, task.reports, retry_state)
        )
        while isinstance(reply, RemoteCall):
            lease.work = reply.work or lease.work
            callee = lease if reply.work else task.runtime.client(task.request)
            try:
                result = getattr(callee, reply.method)(*reply.arguments, **reply.options)
            except EXPECTED as error:
                result = error
            reply = self._ask(result)
        if isinstance(reply, Exception):
            raise reply
        return str(reply)

    def kill(self) -> int:
        with suppress(OSError), self._process:
            self._process.kill()
        return self._process.wait()

    def _ask(self, value: object) -> Any:
        try:
            send(cast(IO[bytes], self._process.stdin), value)
            return pickle.load(cast(IO[bytes], self._process.stdout))
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            status = self.kill()
            raise _CrashError(f"signal {-status}" if status < 0 else f"status {status}") from None


class Converters:
    """`units_left` tells whether there is enough work for another process."""

    def __init__(
        self, settings: Settings, scratch: Scratch, most: int, units_left: Callable[[], int]
    ) -> None:
        self._settings, self._scratch = settings, scratch
        self._most, self._units_left = most, units_left
        self._changed = threading.Condition()
        self._all: set[_Converter] = set()
        self._idle: list[_Converter] = []
        self._bytes_here = 0
        self._is_stopped = False

    def convert(self, task: UnitTask, retry_state: RetryState) -> str:
        lease = cast(LocalLease, task.lease)
        converter = self._take(task)
        if not converter:
            return self._convert_here(task, retry_state)
        try:
            return converter.convert(task, retry_state)
        except _CrashError as crash:
            self._forget(converter)
            if not lease.is_over:
                self._scratch.discard(task.tag)
                lease.crashed(str(crash))
            return "crashed"
        finally:
            with self._changed:
                if converter in self._all:
                    self._idle.append(converter)
                self._changed.notify_all()

    def stop(self) -> None:
        with self._changed:
            self._is_stopped = True
            self._changed.notify_all()
            running, self._all = self._all, set()
        for converter in running:
            converter.kill()

    def _convert_here(self, task: UnitTask, retry_state: RetryState) -> str:
        from ingest.mirror import publish  # A run that finds nothing new needs no pyarrow.

        with self._changed:
            self._changed.wait_for(lambda: self._bytes_here < _MOST_BYTES_HERE)
            self._bytes_here += task.message.size
        try:
            task.lease.ensure()
            return publish.convert_and_upload(task, retry_state)
        finally:
            with self._changed:
                self._bytes_here -= task.message.size
                self._changed.notify_all()

    def _take(self, task: UnitTask) -> _Converter | None:
        is_needed = task.message.is_large or task.lease.crashes or _may_crash(task)
        # A process takes one unit at a time, and would mostly wait for S3.
        if not is_needed and task.request.to.startswith("s3:"):
            return None
        most = self._most_needed() if is_needed else self._most_helpers()
        with self._changed:
            if is_needed:
                self._changed.wait_for(
                    lambda: self._idle or len(self._all) < most or self._is_stopped
                )
            if self._is_stopped:
                raise LeaseLostError
            if self._idle:
                return self._idle.pop()
            if len(self._all) >= most:
                return None
            converter = _Converter(self._settings, self._scratch)
            self._all.add(converter)
        try:
            converter.await_start()
        except _CrashError as crash:
            self._forget(converter)
            raise ChildProcessError(f"a converter ended with {crash} as it started") from None
        return converter

    def _most_needed(self) -> int:
        return Capacity.of(_cores(), self._most, uses_s3=False).processes

    def _most_helpers(self) -> int:
        worthwhile = min(self._units_left() // _UNITS_WORTH_A_PROCESS, self._most - 1)
        return worthwhile and min(worthwhile, _cores(), _MOST_HELPERS)

    def _forget(self, converter: _Converter) -> None:
        with self._changed:
            self._all.discard(converter)
            self._changed.notify_all()


@cache
def _cores() -> int:
    from loky import cpu_count  # It knows a container's limit, and is slow to import.

    return int(cpu_count())


@cache
def _has_plugins() -> bool:
    return any(each.package != BUILT_IN for each in FORMATS.describe())


@cache
def _risky_formats() -> list[Format]:
    return [format_named(name) for name in _MAY_CRASH]


def _may_crash(task: UnitTask) -> bool:
    if _has_plugins():
        return True
    for receipt in task.message.receipts:
        path = final_path(task.runtime.scratch.root / receipt.directory, receipt.file.name)
        with suppress(OSError), path.open("rb") as file:  # One that is gone is fetched again.
            head = file.read(HEAD_BYTES)
            if any(kind.matches(head) for kind in _risky_formats()):
                return True
    return False

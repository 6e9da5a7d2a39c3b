"""A process that converts and publishes units for a run, and the pipe between the two.

The run sends a unit. The process answers with calls on the unit's lease or on its origin, which the
run makes for it, and at last with how the unit ended.
"""

import logging
import os
import pickle
import threading
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, NamedTuple, cast

from ingest.core.errors import IngestError, LeaseLostError
from ingest.core.interfaces import OriginClient, UnlimitedSlots
from ingest.core.logs import start_logging
from ingest.core.model import AddressPolicy
from ingest.core.settings import Settings
from ingest.mirror.leases import UnitLease
from ingest.mirror.report import FileReport
from ingest.mirror.request import JobRequest
from ingest.mirror.retries import RetryLaterError, RetryState
from ingest.mirror.runtime import Runtime
from ingest.mirror.unit_task import UnitMessage, UnitTask
from ingest.mirror.work import WorkItem
from ingest.transfer.scratch import Scratch

EXPECTED = (IngestError, LeaseLostError, RetryLaterError)


class Assignment(NamedTuple):
    message: UnitMessage
    request: JobRequest
    work: WorkItem
    reports: list[FileReport]
    retry_state: RetryState


class RemoteCall(NamedTuple):
    """With the lease's `work`, which may have turned out to continue another unit."""

    work: WorkItem | None
    method: str
    arguments: tuple[object, ...]
    options: dict[str, object]


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Pickle would call an error's constructor with its text alone."""
        if isinstance(value, EXPECTED):
            return _error, (type(value), value.args), vars(value)
        return NotImplemented


def _error(kind: type[Exception], arguments: tuple[object, ...]) -> Exception:
    return kind.__new__(kind, *arguments)


def send(pipe: IO[bytes], value: object) -> None:
    _Pickler(pipe).dump(value)
    pipe.flush()


class _Pipe:
    """The process ends with its stdin, and so with the run, however that goes."""

    def __init__(self) -> None:
        # A plug-in may print, or start a program that reads.
        self._input, self._output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._received: SimpleQueue[Any] = SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    def receive(self) -> Any:
        return self._received.get()

    def send(self, value: object) -> None:
        try:
            send(self._output, value)
        except OSError:
            os._exit(0)

    def call(self, work: WorkItem | None, method: str, /, *arguments: Any, **options: Any) -> Any:
        self.send(RemoteCall(work, method, arguments, options))
        if isinstance(reply := self.receive(), Exception):
            raise reply
        return reply

    def _read(self) -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._received.put(pickle.load(self._input))
        os._exit(0)


class _RemoteLease:
    def __init__(self, pipe: _Pipe, assignment: Assignment) -> None:
        self.request, self.work = assignment.request, assignment.work
        self.reports = assignment.reports.copy
        self._pipe = pipe

    def renewing(self) -> AbstractContextManager[None]:
        return nullcontext()

    def ensure(self) -> None:
        """A run that is stopped kills this process."""

    def __getattr__(self, method: str) -> Any:
        return partial(self._pipe.call, self.work, method)


class _RemoteClient:
    def __init__(self, pipe: _Pipe) -> None:
        self._pipe = pipe

    def __getattr__(self, method: str) -> Any:
        return partial(self._pipe.call, None, method)


class _ConverterRuntime(Runtime):
    def __init__(self, settings: Settings, scratch: Scratch, pipe: _Pipe) -> None:
        super().__init__(settings, scratch, UnlimitedSlots())
        self._pipe = pipe

    def client_under(self, policy: AddressPolicy) -> OriginClient:
        """The run's own connections, which keep to the origin's limit."""
        return cast(OriginClient, _RemoteClient(self._pipe))


def main() -> None:
    pipe = _Pipe()
    from ingest.mirror import publish  # Only a process that converts pays for pyarrow.

    settings, root, owner = cast(tuple[Settings, Path, str], pipe.receive())
    start_logging(settings, logging.ERROR)
    runtime = _ConverterRuntime(settings, Scratch(root, owner), pipe)
    pipe.send("ready")
    while True:
        assignment: Assignment = pipe.receive()
        lease = cast(UnitLease, _RemoteLease(pipe, assignment))
        task = UnitTask(assignment.message, runtime, lease)
        try:
            pipe.send(publish.convert_and_upload(task, assignment.retry_state))
        except EXPECTED as error:
            pipe.send(error)

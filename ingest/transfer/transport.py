"""What every protocol gives the writer, and the watchdog that reads it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from time import monotonic
from typing import NamedTuple, Protocol

from ingest.errors import TransientError
from ingest.model import AddressPolicy, Proof, RemoteFile
from ingest.settings import Settings

CHUNK_BYTES = 256 * 1024
_ON_WAIT_SECONDS = 1.0


@dataclass(frozen=True)
class RequestContext:
    """On whose terms a request is made. `on_wait` is called while it waits, and may raise."""

    policy: AddressPolicy
    secret_headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    on_wait: Callable[[], None] = lambda: None


class Resume(NamedTuple):
    """Read from `offset`, if the file is still at `version`."""

    offset: int
    version: str


@dataclass(frozen=True)
class Body:
    """A file's bytes from `start` on.

    `size` is what the whole file must measure. `proof` is None when nothing shows where the file
    ends. `version` is set when a later attempt may resume this one.
    """

    chunks: Iterator[bytes]
    size: int | None
    proof: Proof | None
    stamp: str | None = None
    modified: datetime | None = None
    start: int = 0
    version: str | None = None


class Transport(Protocol):
    """Reads one kind of URL. It never touches scratch, backs off or retries a failure.

    Leaving `open` can raise too: only then is it known that the file did not change.
    """

    def open(
        self, file: RemoteFile, context: RequestContext, resume: Resume | None = None
    ) -> AbstractContextManager[Body]: ...

    def stat(self, file: RemoteFile, context: RequestContext) -> RemoteFile: ...


class Watchdog:
    """Ends a transfer that stalls or trickles. Only time spent waiting for the origin counts."""

    def __init__(self, settings: Settings, on_wait: Callable[[], None]) -> None:
        self._window = settings.read_timeout
        self._min_speed = settings.min_speed
        self._on_wait = on_wait
        self._waited = 0.0
        self._received = 0

    def read(self, receive: Callable[[float], bytes]) -> bytes:
        """`receive(seconds)` returns some bytes, none at the end, or raises TimeoutError."""
        began = monotonic()
        while True:
            try:
                data = receive(min(self._window / 4, _ON_WAIT_SECONDS))
                break
            except TimeoutError:
                if monotonic() - began >= self._window:
                    raise TransientError(
                        f"the origin stalled: nothing came for {self._window:g} s "
                        "(INGEST_READ_TIMEOUT)."
                    ) from None
            self._on_wait()
        self._waited += monotonic() - began
        self._received += len(data)
        if data and self._waited >= self._window:
            speed = self._received / self._waited
            if speed < self._min_speed:
                raise TransientError(
                    f"the transfer is too slow: {speed:,.0f} bytes a second, under the "
                    f"{self._min_speed:,.0f} of INGEST_MIN_SPEED."
                )
            self._waited, self._received = 0.0, 0
        return data

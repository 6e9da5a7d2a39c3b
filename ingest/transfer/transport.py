"""What a transport must offer, and the watchdog that ends a stalled read."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from time import monotonic, sleep
from typing import NamedTuple, Protocol, runtime_checkable

from ingest.core.errors import TransientError
from ingest.core.findings import Finding
from ingest.core.interfaces import Reply
from ingest.core.model import AddressPolicy, Entry, Proof, RemoteFile
from ingest.core.settings import Settings

CHUNK_BYTES = 256 * 1024
_ON_WAIT_SECONDS = 1.0


@dataclass(frozen=True)
class RequestContext:
    """What goes with each request.

    `on_wait` is called while the request waits, and may raise to abort it. `bypass_caches` is set
    when the answer is wanted as a second opinion, which a cached copy of the first is not.
    `verifies_checksum` says that the caller can check the file by a checksum within it.
    `known_sha256` is that of the file's published version.
    """

    policy: AddressPolicy
    secret_headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    on_wait: Callable[[], None] = lambda: None
    bypass_caches: bool = False
    verifies_checksum: bool = False
    known_sha256: str | None = None


class Resume(NamedTuple):
    """Read from `offset`, if the file is still at `version`."""

    offset: int
    version: str


@dataclass(frozen=True)
class Body:
    """A file's bytes from `start` on.

    `size` is what the whole file must measure. `proof` is None unless the origin announced where
    the file ends; other proof is then sought. `has_end_mark` says that `chunks` raises if the
    stream lacks its closing mark, which rules out a cut on the last hop only. `version` is set when
    a later attempt may resume this one. `needs_checksum` says that the transport did not watch for
    a change at the origin, since the caller `verifies_checksum`. `total_rows` is how many rows an
    API says that its whole answer has, and `row_limit` where it is known to stop. `findings` are
    read after the last chunk. `age` is how many seconds ago the file changed, if it can be written
    in place.
    """

    chunks: Iterator[bytes]
    size: int | None
    proof: Proof | None
    stamp: str | None = None
    modified: datetime | None = None
    start: int = 0
    version: str | None = None
    has_end_mark: bool = False
    findings: Sequence[Finding] = ()
    needs_checksum: bool = False
    total_rows: int | None = None
    row_limit: int | None = None
    age: float | None = None


class Transport(Protocol):
    """Reads the URLs of one scheme. It never touches scratch, backs off or retries a failure.

    It is made as `Class(settings, pool)`, and raises only TransientError and PermanentError.
    """

    def check_access(self, url: str, policy: AddressPolicy) -> None:
        """Raise PermanentError if this transport cannot keep to the policy. It is called first.

        `policy.public_only` marks API jobs and portal links. They must not reach a private
        address or a local path, nor borrow credentials that are not tied to the URL's host.
        """

    def stat(self, file: RemoteFile, context: RequestContext) -> RemoteFile:
        """The file with the size, stamp and time that `open` would give."""

    def open(
        self, file: RemoteFile, context: RequestContext, resume: Resume | None = None
    ) -> AbstractContextManager[Body]:
        """Start reading. Leaving may raise too: only then is it known that nothing changed."""


@runtime_checkable
class FolderLister(Protocol):
    """A transport that can also list folders."""

    def list_folder(self, url: str, context: RequestContext) -> list[Entry]:
        """Every entry, or an error: never a part of them. A missing folder is RefusedError."""


@runtime_checkable
class PageGetter(Protocol):
    """A transport that can also fetch a portal's reply into memory."""

    def get(self, url: str, context: RequestContext) -> Reply:
        """Statuses worth a retry raise; all others are returned."""

    def get_page(self, url: str, context: RequestContext) -> Reply | None:
        """None if the reply is not an HTML page. An error status raises."""


def pause(seconds: float, on_wait: Callable[[], None]) -> None:
    """`on_wait` ends the wait if the job is cancelled. No connection should be held meanwhile."""
    deadline = monotonic() + seconds
    while (left := deadline - monotonic()) > 0:
        sleep(min(left, _ON_WAIT_SECONDS))
        on_wait()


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

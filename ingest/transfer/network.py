"""A process's way to origins: one pool of connections, and a transport for each kind of URL."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ingest.errors import IngestError, PermanentError
from ingest.model import Entry, Reach, RemoteFile
from ingest.ports import Browser, Reply, Slots
from ingest.settings import Settings
from ingest.text import printable
from ingest.transfer.body import Call, Transport
from ingest.transfer.ftp import FtpTransport
from ingest.transfer.local import LocalTransport
from ingest.transfer.pool import Pool
from ingest.transfer.urls import bad_url, scheme_of

if TYPE_CHECKING:
    from ingest.transfer.http import HttpTransport


class Network:
    """Thread-safe. It starts no thread before its first connection, so it may precede a fork."""

    def __init__(self, settings: Settings, slots: Slots) -> None:
        self._settings = settings
        self._pool = Pool(settings, slots)

    def browser(self, reach: Reach) -> Browser:
        return _Browser(self, reach)

    def stat(
        self, file: RemoteFile, reach: Reach, secret_headers: Mapping[str, str] | None = None
    ) -> RemoteFile:
        """The size, stamp and time that a download would record, without the download."""
        with about(file.name):
            found = self.transport(file.url, reach).stat(file, Call(reach, secret_headers or {}))
        return file.but(size=found.size) if file.stamp else found

    def close(self) -> None:
        self._pool.close()

    def transport(self, url: str, reach: Reach) -> Transport:
        return self.web() if scheme_of(url) in ("http", "https") else self.folders(url, reach)

    def web(self) -> "HttpTransport":
        from ingest.transfer.http import HttpTransport  # httpx is slow to import.

        return HttpTransport(self._settings, self._pool)

    def folders(self, url: str, reach: Reach) -> FtpTransport | LocalTransport:
        if scheme_of(url) in ("ftp", "ftps"):
            return FtpTransport(self._settings, self._pool)
        if scheme_of(url) != "file":
            raise bad_url(url)
        if reach.public_only:
            raise PermanentError("API jobs and portal links may not read local files.")
        return LocalTransport()


class _Browser:
    def __init__(self, network: Network, reach: Reach) -> None:
        self._network = network
        self._reach = reach

    def list_folder(self, url: str) -> list[Entry]:
        with about(url):
            return self._network.folders(url, self._reach).list_folder(url, Call(self._reach))

    def get(self, url: str, secret_headers: Mapping[str, str] | None = None) -> Reply:
        with about(url.partition("?")[0]):
            return self._network.web().get(url, Call(self._reach, secret_headers or {}))


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Make each error name its file, and make the origin's words in it safe to show."""
    try:
        yield
    except IngestError as error:
        error.args = (printable(f"{subject}: {error}"),)
        raise

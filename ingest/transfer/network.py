"""A process's way to origins: one pool of connections, and a transport for each kind of URL."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ingest.errors import IngestError, PermanentError
from ingest.interfaces import OriginClient, Reply, Slots
from ingest.model import AddressPolicy, Entry, RemoteFile
from ingest.settings import Settings
from ingest.text import printable
from ingest.transfer.ftp.transport import FtpTransport
from ingest.transfer.local import LocalTransport
from ingest.transfer.pool import Pool
from ingest.transfer.transport import RequestContext, Transport
from ingest.urls import bad_url, scheme_of
from ingest.value import replace

if TYPE_CHECKING:
    from ingest.transfer.http.transport import HttpTransport


class Network:
    """Thread-safe. It starts no thread before its first connection, so it may precede a fork."""

    def __init__(self, settings: Settings, slots: Slots) -> None:
        self._settings = settings
        self._pool = Pool(settings, slots)

    def client(self, policy: AddressPolicy) -> OriginClient:
        return _OriginClient(self, policy)

    browser = client

    def stat(
        self,
        file: RemoteFile,
        policy: AddressPolicy,
        secret_headers: Mapping[str, str] | None = None,
    ) -> RemoteFile:
        """The size, stamp and time that a download would record, without the download."""
        with naming_file(file.name):
            found = self.transport(file.url, policy).stat(
                file, RequestContext(policy, secret_headers or {})
            )
        return replace(file, size=found.size) if file.stamp else found

    def close(self) -> None:
        self._pool.close()

    def transport(self, url: str, policy: AddressPolicy) -> Transport:
        return self.web() if scheme_of(url) in ("http", "https") else self.folders(url, policy)

    def web(self) -> "HttpTransport":
        from ingest.transfer.http.transport import HttpTransport  # httpx is slow to import.

        return HttpTransport(self._settings, self._pool)

    def folders(self, url: str, policy: AddressPolicy) -> FtpTransport | LocalTransport:
        if scheme_of(url) in ("ftp", "ftps"):
            return FtpTransport(self._settings, self._pool)
        if scheme_of(url) != "file":
            raise bad_url(url)
        if policy.public_only:
            raise PermanentError("API jobs and portal links may not read local files.")
        return LocalTransport()


class _OriginClient:
    def __init__(self, network: Network, policy: AddressPolicy) -> None:
        self._network = network
        self._policy = policy

    def list_folder(self, url: str) -> list[Entry]:
        with naming_file(url):
            return self._network.folders(url, self._policy).list_folder(
                url, RequestContext(self._policy)
            )

    def get(self, url: str, secret_headers: Mapping[str, str] | None = None) -> Reply:
        with naming_file(url.partition("?")[0]):
            return self._network.web().get(url, RequestContext(self._policy, secret_headers or {}))


@contextmanager
def naming_file(subject: str) -> Iterator[None]:
    """Make each error name its file, and make the origin's words in it safe to show."""
    try:
        yield
    except IngestError as error:
        error.args = (printable(f"{subject}: {error}"),)
        raise

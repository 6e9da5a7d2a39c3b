"""A process's way to origins: one pool of connections, and a transport for each kind of URL."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from ingest.core.errors import IngestError, PermanentError
from ingest.core.interfaces import OriginClient, Reply, Slots
from ingest.core.model import AddressPolicy, Entry, RemoteFile
from ingest.core.settings import Settings
from ingest.core.text import printable
from ingest.core.urls import bad_url, scheme_of, server_of, without_signatures
from ingest.core.value import replace
from ingest.transfer.pool import Pool
from ingest.transfer.registry import TRANSPORTS
from ingest.transfer.transport import FolderLister, PageGetter, RequestContext, Transport


class Network:
    """Thread-safe. It starts no thread before its first connection, so it may precede a fork."""

    def __init__(self, settings: Settings, slots: Slots) -> None:
        self.settings = settings
        self._pool = Pool(settings, slots)

    def client(self, policy: AddressPolicy) -> OriginClient:
        return _OriginClient(self, policy)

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
        """The transport of this URL's scheme, once it has agreed to keep to the policy."""
        make_transport = TRANSPORTS.get(scheme_of(url))
        if make_transport is None:
            raise bad_url(url)
        transport = make_transport(self.settings, self._pool)
        transport.check_access(url, policy)
        return transport


class _OriginClient:
    def __init__(self, network: Network, policy: AddressPolicy) -> None:
        self._network = network
        self._policy = policy

    def list_folder(self, url: str) -> list[Entry]:
        with naming_file(url):
            transport = self._network.transport(url, self._policy)
            if not isinstance(transport, FolderLister):
                raise PermanentError(f"{scheme_of(url)}:// folders cannot be listed. Name a file.")
            return transport.list_folder(url, RequestContext(self._policy))

    def get(self, url: str, secret_headers: Mapping[str, str] | None = None) -> Reply:
        with naming_file(url.partition("?")[0]):
            return self._getter(url).get(url, RequestContext(self._policy, secret_headers or {}))

    def get_page(self, url: str, linked_from: str | None = None) -> Reply | None:
        policy = self._policy
        if linked_from and not policy.public_only:
            allowed = (*policy.allowed_hosts, server_of(linked_from).host)
            policy = AddressPolicy(public_only=True, allowed_hosts=allowed)
        with naming_file(url.partition("?")[0]):
            return self._getter(url).get_page(url, RequestContext(policy))

    def stat(self, file: RemoteFile) -> RemoteFile:
        return self._network.stat(file, self._policy)

    def _getter(self, url: str) -> PageGetter:
        transport = self._network.transport(url, self._policy)
        if not isinstance(transport, PageGetter):
            raise PermanentError("this is not a valid address for a portal. Use http or https.")
        return transport


@contextmanager
def naming_file(subject: str) -> Iterator[None]:
    """Make each error name its file, and make the origin's words in it safe to show."""
    try:
        yield
    except IngestError as error:
        error.args = (printable(without_signatures(f"{subject}: {error}")),)
        raise

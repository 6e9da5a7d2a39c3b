"""What one layer needs of a sibling that it may not import. The pipeline joins them."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple, Protocol

from ingest.core.errors import PermanentError
from ingest.core.model import Entry, RemoteFile


class AbsentError(PermanentError):
    """A web server has nothing at this address."""


class Reply(NamedTuple):
    """`url` is where any redirects ended. The names of `headers` are in lower case."""

    status: int
    url: str
    content_type: str
    body: bytes
    headers: Mapping[str, str] = MappingProxyType({})


class OriginClient(Protocol):
    """How a source looks at an origin. Nothing here sleeps or retries."""

    def list_folder(self, url: str) -> list[Entry]:
        """List an ftp://, ftps:// or file:// folder. A line that does not parse is an error."""

    def get(self, url: str, secret_headers: Mapping[str, str] | None = None) -> Reply:
        """Fetch a portal's reply. Statuses worth a retry raise; all others are returned.

        `secret_headers` go with the first request only, never after a redirect.
        """

    def get_page(self, url: str, linked_from: str | None = None) -> Reply | None:
        """Fetch an HTML page. None if the address gives something else, which is left unread.

        An error status raises. A page that another one links to may not be at a private address,
        unless it is on the same host.
        """

    def stat(self, file: RemoteFile) -> RemoteFile:
        """The file with its size and stamp. Raises AbsentError if a web server lacks it."""


class Slots(Protocol):
    """The fleet's limit on connections to each origin. `claim` names one connection."""

    def take(self, origin: str, claim: str) -> bool:
        """Join the line, or keep the place in it. True once the claim may connect."""

    def release(self, origin: str, claim: str) -> None:
        """Give up the slot, or the place in line."""

    def wanted(self, origin: str) -> bool:
        """Whether any claim is waiting, so that idle connections should close."""

    def shrink(self, origin: str, claim: str) -> bool:
        """The server refused this claim as one too many: make do with the others for a while.

        False if no other claim holds a slot, so that there is none to wait for.
        """


class UnlimitedSlots:
    """The slots of a process that works alone, with no fleet. `held` has the open claims."""

    def __init__(self) -> None:
        self.held: set[str] = set()

    def take(self, origin: str, claim: str) -> bool:
        self.held.add(claim)
        return True

    def release(self, origin: str, claim: str) -> None:
        self.held.discard(claim)

    def wanted(self, origin: str) -> bool:
        return False

    def shrink(self, origin: str, claim: str) -> bool:
        return False

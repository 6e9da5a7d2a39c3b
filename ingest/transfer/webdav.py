"""WebDAV: PROPFIND lists a folder, and the HTTP transport fetches its files."""

import re
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace as replace_context
from typing import TypeVar
from urllib.parse import quote, unquote_to_bytes
from xml.etree import ElementTree

from ingest.core.errors import PermanentError, RefusedError, TransientError
from ingest.core.interfaces import Reply
from ingest.core.model import AddressPolicy, Entry, RemoteFile
from ingest.core.settings import Settings
from ingest.core.text import readable
from ingest.core.urls import SHARES, server_of
from ingest.core.value import replace
from ingest.transfer.credentials import login_for
from ingest.transfer.http.status import parse_date
from ingest.transfer.http.transport import HttpTransport
from ingest.transfer.pool import Pool
from ingest.transfer.transport import Body, RequestContext, Resume

T = TypeVar("T")

_SHARE = re.compile(rf"(?P<site>.*){re.escape(SHARES)}(?P<token>[\w-]+)(?P<path>/.*)")
_PROPFIND = (
    b'<?xml version="1.0" encoding="utf-8"?><propfind xmlns="DAV:"><prop><resourcetype/>'
    b"<getcontentlength/><getlastmodified/><getetag/></prop></propfind>"
)
# Nextcloud may refuse to list a share without the last one.
_HEADERS = {"Depth": "1", "Content-Type": "application/xml", "X-Requested-With": "XMLHttpRequest"}


class NotAFolderError(PermanentError):
    """The address that was listed is a file's."""


class WebDavTransport:
    def __init__(self, settings: Settings, pool: Pool) -> None:
        self._http = HttpTransport(settings, pool)

    def check_access(self, url: str, policy: AddressPolicy) -> None:
        """Any policy can be kept: each connection's address is checked as it is made."""

    def stat(self, file: RemoteFile, context: RequestContext) -> RemoteFile:
        def stat(url: str, context: RequestContext) -> RemoteFile:
            return self._http.stat(replace(file, signed_url=url), context)

        found = _at_either_address(file.download_url, context, stat)
        return replace(found, signed_url=file.signed_url)

    @contextmanager
    def open(
        self, file: RemoteFile, context: RequestContext, resume: Resume | None = None
    ) -> Iterator[Body]:
        with ExitStack() as reply:

            def open_file(url: str, context: RequestContext) -> Body:
                return reply.enter_context(self._http.open(replace(file, signed_url=url), context))

            yield _at_either_address(file.download_url, context, open_file)

    def list_folder(self, url: str, context: RequestContext) -> list[Entry]:
        folder = f"{url.rstrip('/')}/"

        def list_at(url: str, context: RequestContext) -> list[Entry]:
            return _entries(folder, self._http.ask("PROPFIND", url, context, _HEADERS, _PROPFIND))

        return _at_either_address(folder, context, list_at)


def _at_either_address(
    url: str, context: RequestContext, request: Callable[[str, RequestContext], T]
) -> T:
    """Before Nextcloud 29, all shares have one address, and the token is the user's name."""
    url = url.removeprefix("webdav+")
    try:
        return request(url, context)
    except NotAFolderError:
        raise
    except (PermanentError, RefusedError) as error:
        if not (share := _SHARE.fullmatch(url)):
            raise
        refusal = error
    user, password = login_for(server_of(url).host) or ("", "")
    login = f"{share['token']}:{password if user == 'anonymous' else ''}"
    headers = {"Authorization": f"Basic {b64encode(login.encode()).decode()}"}
    older = f"{share['site']}/public.php/webdav{share['path']}"
    try:
        return request(older, replace_context(context, secret_headers=headers))
    except NotAFolderError:
        raise
    except (PermanentError, RefusedError):
        raise refusal from None


def _entries(folder: str, reply: Reply) -> list[Entry]:
    members = {_path(each): each for each in _responses(reply)}
    # A proxy may have changed the paths, but the folder's own is still the shortest.
    own = min(members, key=len)
    if not _entry(folder, b"", members.pop(own)).is_folder:
        raise NotAFolderError("it is a file, not a folder.")
    if any(path.rpartition(b"/")[0] != own for path in members):
        raise PermanentError("the server listed files of other folders too.")
    names = {path.rpartition(b"/")[2]: member for path, member in members.items()}
    return [_entry(folder, name, names[name]) for name in names if name not in (b".", b"..")]


def _responses(reply: Reply) -> list[ElementTree.Element]:
    if reply.status == 404:
        raise RefusedError("the server has no such folder (HTTP 404). Check the path.")
    if reply.status == 401:
        raise PermanentError(
            "the server wants a login (HTTP 401). Put one for that host in the worker's .netrc. "
            "For a share with a password, the login is `anonymous`."
        )
    if reply.status != 207:
        raise PermanentError(
            f"the server answered HTTP {reply.status}, and not with a WebDAV listing. "
            "Check the address, and that this login may list it."
        )
    with suppress(ElementTree.ParseError):
        if responses := ElementTree.fromstring(reply.body).findall("{DAV:}response"):
            return responses
    raise TransientError("the reply is not a whole WebDAV listing.")


def _path(response: ElementTree.Element) -> bytes:
    href = re.sub("^https?://[^/]*", "", response.findtext("{DAV:}href", "").strip())
    # A server that shortens a listing says so with a status, such as 507.
    if not _is_success(status := response.findtext("{DAV:}status", "HTTP/1.1 200")):
        raise TransientError(f"the listing is incomplete: it has '{status[:80]}' for {href[:200]}.")
    return unquote_to_bytes(href).rstrip(b"/")


def _entry(folder: str, name: bytes, response: ElementTree.Element) -> Entry:
    found = {
        each.tag.removeprefix("{DAV:}"): each
        for group in response.iterfind("{DAV:}propstat")
        if _is_success(group.findtext("{DAV:}status", ""))
        for each in group.iterfind("{DAV:}prop/*")
    }
    is_folder = any(each.find("{DAV:}collection") is not None for each in found.values())
    size, etag, time = (
        (found[tag].text or "").strip() if tag in found else ""
        for tag in ("getcontentlength", "getetag", "getlastmodified")
    )
    # Apache's tag is weak for the first second only.
    stamp = f"{etag.removeprefix('W/')} {time}".strip() or None
    length = int(size) if re.fullmatch("[0-9]{1,19}", size) and not is_folder else None
    return Entry(folder + quote(name), readable(name), is_folder, length, stamp, parse_date(time))


def _is_success(status: str) -> bool:
    return bool(re.match(r"\s*HTTP/\S+ 2\d\d", status))

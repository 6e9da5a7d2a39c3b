"""HTTP and HTTPS: what a reply says of its file, and whether it is all of it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from functools import partial
from itertools import chain
from urllib.parse import unquote_plus

import httpx

from ingest.core.errors import PermanentError, TransientError
from ingest.core.interfaces import Reply
from ingest.core.markup import is_page
from ingest.core.model import AddressPolicy, RemoteFile
from ingest.core.settings import Settings
from ingest.core.value import replace
from ingest.transfer.http.client import open_response
from ingest.transfer.http.content import SNIFF_BYTES, decoded, encoding_of, refuse_page
from ingest.transfer.http.link_header import links_in
from ingest.transfer.http.resume import read_resuming
from ingest.transfer.http.session import announced_length, drain
from ingest.transfer.http.status import demand_success, parse_date, raise_if_transient
from ingest.transfer.pool import DroppedError, Pool
from ingest.transfer.stillness import age_of
from ingest.transfer.transport import Body, RequestContext, Resume

MAX_REPLY_BYTES = 128 * 1024 * 1024
_SOCRATA_PATH = re.compile(r"/resource/\w{4}-\w{4}\.(csv|json|geojson)")
_ITEM_RANGE = re.compile(
    r"(?!bytes)(?:\w{1,20}[ =])?(?P<first>\d{1,19})-(?P<last>\d{1,19})/(?P<total>\d{1,19})"
)


class HttpTransport:
    def __init__(self, settings: Settings, pool: Pool) -> None:
        self._settings = settings
        self._request = partial(open_response, settings, pool)

    def check_access(self, url: str, policy: AddressPolicy) -> None:
        """Any policy can be kept: each connection's address is checked as it is made."""

    def get(self, url: str, context: RequestContext) -> Reply:
        with self._request(context, "GET", url) as response:
            raise_if_transient(response)
            return _read_reply(response, decoded(response.iter_raw(), encoding_of(response)))

    def ask(
        self,
        method: str,
        url: str,
        context: RequestContext,
        headers: Mapping[str, str],
        content: bytes,
    ) -> Reply:
        """As `get`, with another method. A server that lacks it answers 501, which is returned."""
        with self._request(context, method, url, headers, content) as response:
            if response.status_code != 501:
                raise_if_transient(response)
            return _read_reply(response, decoded(response.iter_raw(), encoding_of(response)))

    def get_page(self, url: str, context: RequestContext) -> Reply | None:
        with self._request(context, "GET", url) as response:
            demand_success(response)
            chunks, head = decoded(response.iter_raw(), encoding_of(response)), b""
            while len(head) < SNIFF_BYTES and (chunk := next(chunks, None)) is not None:
                head += chunk
            if not is_page(head, response.headers.get("Content-Type", "")):
                return None
            return _read_reply(response, chain([head], chunks))

    def stat(self, file: RemoteFile, context: RequestContext) -> RemoteFile:
        # Servers refuse HEAD in every way: 405, 501, 403 for a signed link, or by hanging up.
        with suppress(DroppedError), self._request(context, "HEAD", file.download_url) as response:
            drain(response)
            if response.status_code == 429:
                raise_if_transient(response)
            found = _describe(file, response) if response.status_code == 200 else None
            if found and found.size:
                return found
        with self._request(context, "GET", file.download_url, {"Range": "bytes=0-0"}) as response:
            drain(response)
            if response.status_code != 416:  # As an empty file gives.
                demand_success(response)
            return _describe(file, response)

    @contextmanager
    def open(
        self, file: RemoteFile, context: RequestContext, resume: Resume | None = None
    ) -> Iterator[Body]:
        with ExitStack() as connection:

            def get(headers: Mapping[str, str]) -> httpx.Response:
                connection.close()  # Its slot may be the only one.
                return connection.enter_context(
                    self._request(context, "GET", file.download_url, headers)
                )

            response = get({})
            demand_success(response)
            _refuse_one_of_many(response)
            encoding, size = encoding_of(response, file.name), announced_length(response)
            if response.status_code == 206 or _names_byte_range(response):
                whole = _whole_range(response)
                size = size if encoding else whole
            chunks = decoded(read_resuming(response, get, self._settings.min_speed), encoding)
            if not file.name.lower().endswith((".html", ".htm")):
                chunks = refuse_page(chunks, file.name)
            yield Body(
                chunks,
                size=None if encoding else size,
                # A proxy adds a closing chunk, or a gzip trailer, to a cut reply too.
                proof=None if size is None else "length",
                stamp=_stamp(response),
                modified=_modified(response),
                has_end_mark=bool(encoding) or "Transfer-Encoding" in response.headers,
                total_rows=_total_rows(response),
                row_limit=_socrata_limit(response),
                age=None if size is None or encoding else _age(response),
            )


def _read_reply(response: httpx.Response, chunks: Iterator[bytes]) -> Reply:
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if len(body) > MAX_REPLY_BYTES:
            raise PermanentError(f"the reply is longer than {MAX_REPLY_BYTES:,} bytes.")
    headers = dict(response.headers)
    content_type = headers.get("content-type", "")
    return Reply(response.status_code, str(response.url), content_type, bytes(body), headers)


def _describe(file: RemoteFile, response: httpx.Response) -> RemoteFile:
    _refuse_one_of_many(response)
    size = announced_length(response)
    if response.status_code != 200:
        total = response.headers.get("Content-Range", "").rpartition("/")[2]
        size = int(total) if total.isdecimal() else None
    return replace(
        file,
        size=None if encoding_of(response, file.name) else size,
        stamp=_stamp(response),
        modified=_modified(response) or file.modified,
    )


def _stamp(response: httpx.Response) -> str | None:
    return response.headers.get("ETag") or response.headers.get("Last-Modified") or None


def _modified(response: httpx.Response) -> datetime | None:
    return parse_date(response.headers.get("Last-Modified", ""))


def _age(response: httpx.Response) -> float | None:
    """By the server's own clock. A bucket shows an object only when its upload has ended."""
    if "x-amz-request-id" in response.headers:
        return None
    return age_of(_modified(response), parse_date(response.headers.get("Date", "")))


def _refuse_one_of_many(response: httpx.Response) -> None:
    """Refuse a reply whose headers say that it is one page of an API's answer."""
    links = links_in(response.headers.get("Link", ""))
    span = _ITEM_RANGE.fullmatch(response.headers.get("Content-Range", ""))
    if other := {"next", "prev", "previous"} & links.keys():
        sign = f"its Link header names a {min(other)} page"
    elif span and int(span["last"]) - int(span["first"]) + 1 < int(span["total"]):
        sign = f"its Content-Range is '{span[0]}'"
    else:
        return
    raise PermanentError(
        f"the reply is only one page of a longer answer: {sign}. "
        "To fetch every page, write api+ before the address; or use the site's export."
    )


def _total_rows(response: httpx.Response) -> int | None:
    total = response.headers.get("X-Total-Count", "")
    return int(total) if re.fullmatch(r"[0-9]{1,19}", total) else None


def _socrata_limit(response: httpx.Response) -> int | None:
    """Socrata stops at `$limit`, or at 1,000 rows, and says nothing of the others."""
    url = response.url
    if not ("X-SODA2-Fields" in response.headers or _SOCRATA_PATH.fullmatch(url.path)):
        return None
    limit = re.search(r"(?i)\blimit[= ]([0-9]{1,18})\b", unquote_plus(url.query.decode()))
    return int(limit[1]) if limit else 1000


def _names_byte_range(response: httpx.Response) -> bool:
    """A proxy may turn a 206 into a 200, and leave this header."""
    return bool(re.fullmatch(r"bytes \d+-\d+/\d+", response.headers.get("Content-Range", "")))


def _whole_range(response: httpx.Response) -> int:
    """We asked for no range, so a 206 will do only if it spans the file."""
    span = response.headers.get("Content-Range", "")
    match = re.fullmatch(r"bytes 0-([0-9]{1,19})/([0-9]{1,19})", span)
    if not match or int(match[1]) + 1 < int(match[2]):
        raise TransientError(f"the origin sent only a part of the file ('{span[:80]}').")
    return int(match[2])

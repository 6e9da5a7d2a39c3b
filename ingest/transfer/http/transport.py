"""HTTP and HTTPS: redirects, statuses, and what a reply says of its own length."""

import base64
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import NamedTuple

import httpx

from ingest.errors import PermanentError, TransientError, UnreachableError
from ingest.interfaces import Reply
from ingest.model import Proof, RemoteFile
from ingest.settings import Settings
from ingest.transfer.address_policy import must_be_public
from ingest.transfer.credentials import login_for
from ingest.transfer.http.content import inflate, refuse_page
from ingest.transfer.http.session import HttpSession
from ingest.transfer.pool import DroppedError, Pool
from ingest.transfer.transport import Body, RequestContext, Resume
from ingest.urls import bad_url, origin_of, server_of
from ingest.value import replace

MAX_REPLY_BYTES = 128 * 1024 * 1024
_MAX_REDIRECTS = 10
# A body up to this size is read and dropped, which is cheaper than a new connection.
_DRAIN_BYTES = 16 * 1024
_HEADERS = {"User-Agent": "ingest", "Accept": "*/*", "Accept-Encoding": "identity"}
_REMEDIES = {
    401: "Put a login for that host in the worker's .netrc, or check the portal's token.",
    403: "The origin denies access to it.",
    404: "Check the address; the file may have been removed.",
    407: "Put the proxy's login in its variable, as http://NAME:PASSWORD@HOST:PORT.",
}


class _Exchange(NamedTuple):
    session: HttpSession
    response: httpx.Response

    @property
    def is_chunked(self) -> bool:
        return "Transfer-Encoding" in self.response.headers

    @property
    def length(self) -> int | None:
        """Of the body as sent."""
        text = self.response.headers.get("Content-Length", "")
        return int(text) if text.isdecimal() and not self.is_chunked else None

    @property
    def stamp(self) -> str | None:
        headers = self.response.headers
        return headers.get("ETag") or headers.get("Last-Modified") or None

    @property
    def modified(self) -> datetime | None:
        return _parse_date(self.response.headers.get("Last-Modified", ""))

    def is_encoded(self, name: str) -> bool:
        encoding = self.response.headers.get("Content-Encoding", "").strip().lower()
        if encoding in ("br", "zstd", "compress"):
            raise PermanentError(f"the origin encodes it as '{encoding}', though asked not to.")
        # Servers label a .gz file so, too. There the compressed bytes are the file.
        is_archive = name.lower().endswith((".gz", ".tgz"))
        return encoding in ("gzip", "x-gzip", "deflate") and not is_archive

    def read(self) -> Iterator[bytes]:
        has_body = self.response.request.method == "GET" and self.response.status_code != 304
        return self.session.read(self.response, self.length if has_body else 0)

    def drain(self) -> None:
        is_small = self.length is not None and self.length <= _DRAIN_BYTES
        if is_small or self.response.request.method == "HEAD":
            with suppress(TransientError):
                for _ in self.read():
                    pass


class HttpTransport:
    def __init__(self, settings: Settings, pool: Pool) -> None:
        self._settings = settings
        self._pool = pool

    def get(self, url: str, context: RequestContext) -> Reply:
        with self._follow("GET", url, context) as exchange:
            response, body = exchange.response, bytearray()
            _raise_if_transient(response)
            for chunk in inflate(exchange.read()) if exchange.is_encoded("") else exchange.read():
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    raise PermanentError(f"the reply is longer than {MAX_REPLY_BYTES:,} bytes.")
        content_type = response.headers.get("Content-Type", "")
        return Reply(response.status_code, str(response.url), content_type, bytes(body))

    def stat(self, file: RemoteFile, context: RequestContext) -> RemoteFile:
        # Servers refuse HEAD in every way: 405, 501, 403 for a signed link, or by hanging up.
        with suppress(DroppedError), self._follow("HEAD", file.url, context) as exchange:
            exchange.drain()
            if exchange.response.status_code == 429:
                _raise_if_transient(exchange.response)
            found = _describe(file, exchange) if exchange.response.status_code == 200 else None
            if found and found.size:
                return found
        with self._follow("GET", file.url, context, {"Range": "bytes=0-0"}) as exchange:
            exchange.drain()
            if exchange.response.status_code != 416:  # As an empty file gives.
                _demand_success(exchange.response)
            return _describe(file, exchange)

    @contextmanager
    def open(
        self, file: RemoteFile, context: RequestContext, resume: Resume | None = None
    ) -> Iterator[Body]:
        with self._follow("GET", file.url, context) as exchange:
            _demand_success(exchange.response)
            chunks, size = exchange.read(), exchange.length
            if exchange.response.status_code == 206:
                size = _whole_range(exchange.response)
            proof: Proof | None = "length" if size is not None else None
            if exchange.is_chunked:
                proof = "chunked"
            if exchange.is_encoded(file.name):
                chunks, size, proof = inflate(chunks), None, proof or "format"
            if not file.name.lower().endswith((".html", ".htm")):
                chunks = refuse_page(chunks)
            yield Body(chunks, size, proof, exchange.stamp, exchange.modified)

    @contextmanager
    def _follow(
        self,
        method: str,
        url: str,
        context: RequestContext,
        headers: Mapping[str, str] | None = None,
    ) -> Iterator[_Exchange]:
        """Each hop has its own session, so it passes the guard and holds its own host's slot."""
        secrets, cookies = context.secret_headers, httpx.Cookies()
        was_secure, first = False, origin_of(url)
        for _ in range(_MAX_REDIRECTS + 1):
            request = _request(method, url, {**(headers or {}), **secrets}, cookies, was_secure)
            with (
                _naming_redirect(origin_of(url) == first),
                self._send(request, context) as (session, response),
            ):
                exchange = _Exchange(session, response)
                if not response.has_redirect_location:
                    yield exchange
                    return
                exchange.drain()
            cookies.extract_cookies(response)
            url, secrets = _redirected(response), {}
            was_secure |= request.url.scheme == "https"
        raise PermanentError(f"the origin redirects more than {_MAX_REDIRECTS} times.")

    def _send(
        self, request: httpx.Request, context: RequestContext
    ) -> AbstractContextManager[tuple[HttpSession, httpx.Response]]:
        server = server_of(f"{request.url.scheme}://{request.url.netloc.decode()}")
        public_only = must_be_public(server, context.policy)
        return self._pool.use(
            str(server),
            (server.scheme, public_only),
            lambda: HttpSession(server, public_only, self._settings),
            lambda session: session.send(request, context.on_wait),
            context.on_wait,
        )


@contextmanager
def _naming_redirect(is_first_host: bool) -> Iterator[None]:
    """A dead host behind a redirect says nothing of the first host's other files."""
    try:
        yield
    except UnreachableError as error:
        if is_first_host:
            raise
        raise TransientError(f"after a redirect, {error}") from None


def _request(
    method: str, url: str, headers: Mapping[str, str], cookies: httpx.Cookies, was_secure: bool
) -> httpx.Request:
    try:
        encoded = {name: value.encode() for name, value in {**_HEADERS, **headers}.items()}
        request = httpx.Request(method, url, headers=list(encoded.items()), cookies=cookies)  # type: ignore[arg-type]
        scheme, host = request.url.scheme, request.url.host
    except (httpx.InvalidURL, ValueError):
        raise bad_url(url) from None
    if scheme not in ("http", "https"):
        raise bad_url(url)
    downgraded = was_secure and scheme == "http"
    if "Authorization" not in request.headers and not downgraded and (login := login_for(host)):
        token = base64.b64encode(":".join(login).encode()).decode()
        request.headers["Authorization"] = f"Basic {token}"
    return request


def _redirected(response: httpx.Response) -> str:
    with suppress(httpx.InvalidURL, ValueError):
        url = response.url.join(response.headers["Location"])
        if url.scheme in ("http", "https"):
            return str(url.copy_with(userinfo=b""))
    raise PermanentError("the origin redirects to something other than an http or https address.")


def _describe(file: RemoteFile, exchange: _Exchange) -> RemoteFile:
    size = exchange.length
    if exchange.response.status_code != 200:
        total = exchange.response.headers.get("Content-Range", "").rpartition("/")[2]
        size = int(total) if total.isdecimal() else None
    return replace(
        file,
        size=None if exchange.is_encoded(file.name) else size,
        stamp=exchange.stamp,
        modified=exchange.modified or file.modified,
    )


def _whole_range(response: httpx.Response) -> int:
    """We asked for no range, so a 206 will do only if it spans the file."""
    span = response.headers.get("Content-Range", "")
    match = re.fullmatch(r"bytes 0-([0-9]{1,19})/([0-9]{1,19})", span)
    if not match or int(match[1]) + 1 != int(match[2]):
        raise TransientError(f"the origin sent only a part of the file (206, '{span[:80]}').")
    return int(match[2])


def _demand_success(response: httpx.Response) -> None:
    _raise_if_transient(response)
    if response.status_code not in (200, 203, 206):
        raise PermanentError(
            f"{_status(response)} {_REMEDIES.get(response.status_code, '')}".strip()
        )


def _raise_if_transient(response: httpx.Response) -> None:
    # 202: the file is still being prepared.
    if response.status_code >= 500 or response.status_code in (202, 408, 425, 429):
        raise TransientError(_status(response), _retry_after(response.headers))


def _status(response: httpx.Response) -> str:
    status = f"{response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}"
    return f"{response.url.netloc.decode()} answered HTTP {status.strip()}."


def _retry_after(headers: httpx.Headers) -> float | None:
    text = headers.get("Retry-After", "").strip()
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", text):
        return float(text)
    if (when := _parse_date(text)) is None:
        return None
    # The server's own Date, so that a difference between our clocks does not count.
    now = _parse_date(headers.get("Date", "")) or datetime.now(UTC)
    return max(0.0, (when - now).total_seconds())


def _parse_date(text: str) -> datetime | None:
    try:
        time = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)

"""One HTTP connection, direct or by proxy, to an address that passed the address policy.

It drives httpcore, the engine of httpx, since only there can we choose the address and see the
bytes as they arrive.
"""

import re
import ssl
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import httpcore
import httpx

from ingest.core.errors import PermanentError, TransientError, UnreachableError
from ingest.core.settings import Settings
from ingest.core.urls import Server, bracketed, server_of
from ingest.transfer.address_policy import resolve
from ingest.transfer.pool import DroppedError
from ingest.transfer.tls import handshake_error, tls_context
from ingest.transfer.transport import CHUNK_BYTES, Watchdog

_CLOSE_TIMEOUT = 0.25
# A body up to this size is read and dropped, which is cheaper than a new connection.
_DRAIN_BYTES = 16 * 1024
_HEAD = re.compile(rb"(?:HTTP/\S+ 1\d\d.*?\n\r?\n)*.*?\n\r?\n", re.DOTALL)
_BROKEN = (httpcore.NetworkError, httpcore.TimeoutException, httpcore.RemoteProtocolError)


class HttpSession(httpcore.NetworkBackend):
    def __init__(self, server: Server, public_only: bool, settings: Settings) -> None:
        self.is_reusable = True
        self.server = server
        self._settings = settings
        self._proxy = _proxy_for(server, settings)
        # A proxy would resolve the name again, so it is given the address that was checked.
        self._addresses = (
            self._resolve(public_only) if public_only or not self._proxy else [server.host]
        )
        self.target = bracketed(self._addresses[0]) if self._proxy else server.host
        self.watchdog = Watchdog(settings, lambda: None)
        self.stream: _CountingStream | None = None
        self._pool = httpcore.ConnectionPool(
            ssl_context=tls_context(server, settings) if server.scheme == "https" else None,
            proxy=self._proxy,
            max_connections=1,
            network_backend=self,
        )

    def send(self, request: httpx.Request, on_wait: Callable[[], None]) -> httpx.Response:
        """Return once the reply's head has come. Its body comes from `iter_raw`."""
        self.is_reusable = False
        self.watchdog = Watchdog(self._settings, on_wait)
        if self.stream:
            self.stream.expect_head()
        scheme, _, port = self.server
        url = httpcore.URL(scheme=scheme, host=self.target, port=port, target=request.url.raw_path)
        timeouts = dict.fromkeys(("connect", "write"), self._settings.read_timeout)
        with self._connecting():
            reply = self._pool.handle_request(
                httpcore.Request(
                    request.method,
                    url,
                    headers=request.headers.raw,
                    content=request.read(),
                    extensions={"timeout": timeouts},
                )
            )
        assert self.stream
        self.stream.end_head()
        self.watchdog = Watchdog(self._settings, on_wait)
        response = httpx.Response(
            reply.status,
            headers=reply.headers,
            stream=_BodyStream(lambda: self._read(reply, response)),
            request=request,
            extensions=reply.extensions,
        )
        return response

    def _read(self, reply: httpcore.Response, response: httpx.Response) -> Iterator[bytes]:
        """The body as sent, which must have the length that was announced."""
        has_body = response.request.method != "HEAD" and response.status_code not in (204, 304)
        length = announced_length(response) if has_body else 0
        assert self.stream
        received = 0
        try:
            for chunk in reply.iter_stream():
                received += len(chunk)
                yield chunk
        except _BROKEN as error:
            of = f"of {length:,} bytes" if length else "bytes, before its end"
            cause = "" if isinstance(error, httpcore.RemoteProtocolError) else f" ({error})"
            raise TransientError(f"transfer ended at {received:,} {of}{cause}.") from None
        closes = (
            response.http_version == "HTTP/1.0" or response.headers.get("Connection") == "close"
        )
        if length is not None and self.stream.has_more_than(length, closes):
            raise TransientError(f"the origin sent more than the {length:,} bytes it announced.")
        reply.close()
        self.is_reusable = not closes

    def close(self) -> None:
        self._pool.close()

    def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[httpcore.SOCKET_OPTION] | None = None,
    ) -> httpcore.NetworkStream:
        *others, last = [host] if self._proxy else self._addresses
        for address in others:
            with suppress(httpcore.ConnectError, httpcore.ConnectTimeout):
                return _CountingStream(
                    httpcore.SyncBackend().connect_tcp(address, port, timeout), self
                )
        return _CountingStream(httpcore.SyncBackend().connect_tcp(last, port, timeout), self)

    def _resolve(self, public_only: bool) -> list[str]:
        try:
            return resolve(self.server, public_only)
        except OSError as error:
            remedy = " If only the proxy knows that name, add it to INGEST_ALLOWED_HOSTS."
            raise UnreachableError(
                f"could not find {self.server.host}: {error.strerror}."
                f"{remedy if self._proxy else ''}"
            ) from None

    @contextmanager
    def _connecting(self) -> Iterator[None]:
        where = f"{self.server}{' through the proxy' if self._proxy else ''}"
        try:
            yield
        except (httpcore.ConnectError, httpcore.ConnectTimeout) as error:
            if error.args and (refusal := handshake_error(self.server, error.args[0])):
                raise refusal from None
            raise UnreachableError(f"could not connect to {where}: {error}.") from None
        except httpcore.ProxyError as error:
            kind = PermanentError if str(error)[:3] in ("403", "407") else UnreachableError
            raise kind(f"the proxy answered '{error}' for {self.server}.") from None
        except httpcore.LocalProtocolError:
            # The library's message would quote the header.
            raise PermanentError("a token holds a character that HTTP does not allow.") from None
        except _BROKEN as error:
            raise DroppedError(f"{where} gave no valid reply: {str(error)[:200]}") from None


def announced_length(response: httpx.Response) -> int | None:
    """The length of the body as sent."""
    text = response.headers.get("Content-Length", "")
    return int(text) if text.isdecimal() and "Transfer-Encoding" not in response.headers else None


def drain(response: httpx.Response) -> None:
    """Drop a body that is not wanted. If it is small, its connection can be used again."""
    length = announced_length(response)
    if response.request.method == "HEAD" or (length is not None and length <= _DRAIN_BYTES):
        with suppress(TransientError):
            for _ in response.iter_raw():
                pass


class _BodyStream(httpx.SyncByteStream):
    def __init__(self, read: Callable[[], Iterator[bytes]]) -> None:
        self._read = read

    def __iter__(self) -> Iterator[bytes]:
        return self._read()


class _CountingStream(httpcore.NetworkStream):
    """Puts reads under the watchdog, and counts a body's bytes: httpcore hides any surplus."""

    def __init__(self, stream: httpcore.NetworkStream, session: HttpSession) -> None:
        self._stream = stream
        self._session = session
        self._body_bytes = 0
        self.expect_head()
        session.stream = self

    def expect_head(self) -> None:
        self._head: bytearray | None = bytearray()

    def end_head(self) -> None:
        received, self._head = self._head or b"", None
        head = _HEAD.match(received)
        self._body_bytes = len(received) - head.end() if head else 0

    def has_more_than(self, length: int, closes: bool) -> bool:
        if self._body_bytes > length:
            return True
        if closes or self._stream.get_extra_info("is_readable"):
            with suppress(*_BROKEN):
                return bool(self._stream.read(1, _CLOSE_TIMEOUT))
        return False

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        data = self._session.watchdog.read(self._receive)
        self._body_bytes += len(data)
        if self._head is not None:
            self._head += data
        return data

    def _receive(self, seconds: float) -> bytes:
        try:
            return self._stream.read(CHUNK_BYTES, seconds)
        except httpcore.ReadTimeout:
            raise TimeoutError from None

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._stream.write(buffer, timeout)

    def close(self) -> None:
        self._stream.close()

    def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> httpcore.NetworkStream:
        if server_hostname == self._session.target:
            server_hostname = self._session.server.host
        return _CountingStream(
            self._stream.start_tls(ssl_context, server_hostname, timeout), self._session
        )

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)


def _proxy_for(server: Server, settings: Settings) -> httpcore.Proxy | None:
    """A proxy that `httpx.Client` found for itself would be used without our address check."""
    proxies = getproxies_environment()
    url = proxies.get(server.scheme) or proxies.get("all")
    if not url or proxy_bypass_environment(f"{server.host}:{server.port}", proxies):
        return None
    url = url if "://" in url else f"http://{url}"
    try:
        proxy, address = httpx.Proxy(url), server_of(url)
    except (PermanentError, httpx.InvalidURL, ValueError):
        raise PermanentError(
            f"the proxy must be an http:// or https:// address. Correct {server.scheme.upper()}"
            f"_PROXY or ALL_PROXY, or add {server.host} to NO_PROXY."
        ) from None
    return httpcore.Proxy(
        httpcore.URL(scheme=address.scheme, host=address.host, port=address.port, target="/"),
        auth=proxy.raw_auth,
        ssl_context=tls_context(address, settings) if address.scheme == "https" else None,
    )

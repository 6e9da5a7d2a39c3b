"""How FTP and SFTP reach a server: directly, or through the proxy of INGEST_FTP_PROXY."""

import re
import socket
from base64 import b64encode
from contextlib import closing
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any
from urllib.parse import unquote

from python_socks import ProxyConnectionError, ProxyError, ProxyType
from python_socks.sync import Proxy as SocksProxy

from ingest.core.errors import PermanentError
from ingest.core.settings import Settings
from ingest.core.urls import Server, bracketed
from ingest.transfer.address_policy import resolve

# The login ends at the last @, so a password needs no escaping and cannot pass for the host.
_PROXY = re.compile(
    r"(?P<scheme>socks5h?|http)://(?:(?P<user>[^:]*)(?::(?P<password>.*))?@)?"
    r"(?P<host>[\w.-]+|\[[0-9a-f:]+\])(?::(?P<port>[0-9]{1,5}))?/?",
    re.IGNORECASE,
)
_SOCKS_NOT_ALLOWED = 2


class Route:
    """Its methods raise OSError, or PermanentError if the proxy will not serve us."""

    def __init__(self, server: Server, public_only: bool, settings: Settings) -> None:
        self._server = server
        self._public_only = public_only
        self._timeout = settings.read_timeout
        secret = settings.ftp_proxy
        self._proxy = _parse(secret.get_secret_value()) if secret else None

    def addresses(self) -> list[str]:
        """A name that must be public is resolved here, since a proxy would not check it."""
        if self._proxy and self._proxy.server.scheme != "socks5" and not self._public_only:
            return [self._server.host]
        return resolve(self._server, self._public_only)

    def connect(self, address: str, port: int) -> socket.socket:
        if not self._proxy:
            return socket.create_connection((address, port), self._timeout)
        through = _through_http if self._proxy.server.scheme == "http" else _through_socks
        try:
            return through(self._proxy, address, port, self._timeout)
        except (OSError, HTTPException, ProxyError) as error:
            cause = getattr(error, "strerror", None) or str(error)[:200]
            raise OSError(f"the proxy {self._proxy.server} made no connection ({cause})") from None


@dataclass(frozen=True)
class _Proxy:
    server: Server
    user: str
    password: str = field(repr=False)

    def refusal(self, port: int | None = None) -> PermanentError:
        """Of the login, unless a port is given."""
        if port is None:
            return PermanentError(
                f"the proxy {self.server} refused the login. Write it in INGEST_FTP_PROXY, as "
                f"{self.server.scheme}://NAME:PASSWORD@{self.server}."
            )
        return PermanentError(
            f"the proxy {self.server} does not allow a connection to port {port} of that server. "
            "Ask its owner to allow it. FTP also needs the server's passive ports, above 1023."
        )


def _parse(url: str) -> _Proxy:
    found = _PROXY.fullmatch(url.strip())
    if not found or int(found["port"] or 0) > 65535:
        raise PermanentError(
            "INGEST_FTP_PROXY is not a proxy's address. Write socks5://, socks5h:// or http://, "
            "then NAME:PASSWORD@ if it wants a login, and then HOST:PORT."
        )
    scheme = found["scheme"].lower()
    port = int(found["port"] or (80 if scheme == "http" else 1080))
    server = Server(scheme, found["host"].strip("[]"), port)
    return _Proxy(server, unquote(found["user"] or ""), unquote(found["password"] or ""))


def _through_socks(proxy: _Proxy, address: str, port: int, timeout: float) -> socket.socket:
    _, host, own_port = proxy.server
    socks = SocksProxy(ProxyType.SOCKS5, host, own_port, proxy.user, proxy.password, rdns=True)
    try:
        return socks.connect(address, port, timeout)
    except ProxyConnectionError as error:
        raise error.__cause__ or error from None
    except UnicodeError:  # Its message would quote the login.
        raise proxy.refusal() from None
    except ProxyError as error:
        if "authentication" in str(error):  # The library gives these no code.
            raise proxy.refusal() from None
        if error.error_code == _SOCKS_NOT_ALLOWED:
            raise proxy.refusal(port) from None
        raise


class _UnbufferedReply(HTTPResponse):
    """FTP and SSH servers speak first. A buffer would swallow their greeting with this reply."""

    def __init__(self, sock: socket.socket, *arguments: Any, **options: Any) -> None:
        super().__init__(sock, *arguments, **options)
        self.fp.close()
        self.fp = sock.makefile("rb", buffering=0)  # type: ignore[assignment]


def _through_http(proxy: _Proxy, address: str, port: int, timeout: float) -> socket.socket:
    target = f"{bracketed(address)}:{port}"
    headers = {"Host": target}
    if proxy.user:
        login = b64encode(f"{proxy.user}:{proxy.password}".encode()).decode()
        headers["Proxy-Authorization"] = f"Basic {login}"
    with closing(HTTPConnection(proxy.server.host, proxy.server.port, timeout)) as connection:
        connection.request("CONNECT", target, headers=headers)
        with _UnbufferedReply(connection.sock, method="CONNECT") as reply:
            reply.begin()
        if reply.status in (401, 407):
            raise proxy.refusal()
        if reply.status in (403, 405):
            raise proxy.refusal(port)
        if reply.status // 100 != 2:
            raise OSError(f"it answered HTTP {reply.status}")
        tunnel: socket.socket = connection.sock.dup()
    return tunnel

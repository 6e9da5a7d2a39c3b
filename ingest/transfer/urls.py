"""Taking URLs apart. Light enough for any process to import."""

import re
from typing import NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

from ingest.errors import PermanentError
from ingest.text import printable

_PORTS = {"http": 80, "https": 443, "ftp": 21, "ftps": 21}


class Server(NamedTuple):
    scheme: str
    host: str
    port: int

    def __str__(self) -> str:
        return f"{bracketed(self.host)}:{self.port}"


def bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def scheme_of(url: str) -> str:
    return url.partition(":")[0].lower()


def server_of(url: str) -> Server:
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna").decode()
        if re.fullmatch(r"[\w.:-]+", host) and parts.scheme in _PORTS:
            return Server(parts.scheme, host, parts.port or _PORTS[parts.scheme])
    except ValueError:
        pass
    raise bad_url(url)


def origin_of(url: str) -> str:
    """The key of connection limits and back-off. Never raises: a bad URL fails when fetched."""
    if scheme_of(url) == "file":
        return "local"
    try:
        return str(server_of(url))
    except PermanentError:
        return "invalid"


def path_of(url: str) -> bytes:
    """The path of an FTP or file URL, in the origin's own bytes. `?` and `#` are part of it."""
    return b"/" + unquote_to_bytes(url.partition("://")[2].partition("/")[2])


def bad_url(url: str) -> PermanentError:
    # A query may hold a signature, and what precedes an @ a password.
    shown = printable(url.partition("?")[0].rpartition("@")[2][:200])
    return PermanentError(f"'{shown}' is not a valid http, https, ftp or ftps address.")

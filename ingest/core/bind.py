"""Opening a port, on loopback unless a secret protects it."""

import ipaddress
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from platformdirs import user_state_path

from ingest.core.errors import UsageError

LOOPBACK = "127.0.0.1"


def is_loopback(host: str) -> bool:
    """By its spelling alone: what a name resolves to is for its owner to choose."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def names_loopback(host_header: str) -> bool:
    try:
        return "@" not in host_header and is_loopback(urlsplit(f"//{host_header}").hostname or "")
    except ValueError:
        return False


def require_loopback(host: str, missing_secret: str) -> None:
    if not is_loopback(host):
        raise UsageError(
            f"Listening on {host!r} would let anyone in. Set {missing_secret}, or leave out --host."
        )


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise UsageError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another --port or --host."
        ) from None
    # Connections inherit it. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def sign_in_link(host: str, port: int, key: str) -> Iterator[str]:
    """Keep the link in a file of the user's alone. Yields it at a terminal, else that file."""
    link = f"http://{f'[{host}]' if ':' in host else host}:{port}/sign-in?token={key}"
    path = user_state_path("ingest") / f"sign-in-{port}-{os.getpid()}.txt"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.touch(0o600, exist_ok=False)
        path.write_text(f"{link}\n")
    except OSError as error:
        trouble = f"no link, since {path} cannot be written: {error.strerror}. Set XDG_STATE_HOME."
        yield link if sys.stdout.isatty() else trouble
        return
    try:
        yield link if sys.stdout.isatty() else f"the link is in {path}"
    finally:
        path.unlink(missing_ok=True)

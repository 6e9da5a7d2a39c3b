"""The embedded broker, on loopback behind a random password: Redis if installed, else fakeredis."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from ingest.core.errors import UsageError
from ingest.runner.children import ModuleProcess, when_dismissed

_START_TRIES = 3


class EmbeddedBroker(ModuleProcess):
    """Starts at once; `url` waits for it. With a `folder`, a real Redis persists there."""

    def __init__(self, folder: Path | None = None, like: str = "") -> None:
        """`like` is the URL of an earlier broker, whose port and password this one takes."""
        super().__init__(__name__, str(folder or ""), env={"INGEST_BROKER_URL": like})

    @cached_property
    def url(self) -> str:
        assert self.process.stdout
        if not (url := self.process.stdout.readline().decode().strip()):
            raise UsageError(
                "The embedded broker did not start. Check that the redis-server or valkey-server "
                "on PATH runs, or take it off PATH to use the built-in one."
            )
        return url


def _announce(password: str, port: int) -> None:
    print(f"redis://:{password}@127.0.0.1:{port}/0", flush=True)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _answers(port: int, password: str) -> bool:
    try:
        with socket.create_connection(("127.0.0.1", port), timeout=1) as connection:
            connection.sendall(f"AUTH {password}\r\n".encode())
            return connection.recv(16).startswith(b"+OK")
    except OSError:
        return False


def _serve_redis(program: str, port: int, password: str, folder: str) -> bool:
    """False if it never answered, as when another process took the port first."""
    persistence = f'appendonly yes\ndir "{folder}"' if folder else "dbfilename ingest-unsaved.rdb"
    server = subprocess.Popen([program, "-"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    assert server.stdin
    with server.stdin as config:  # Arguments would show the password to every user.
        lines = [
            "bind 127.0.0.1",
            f"port {port}",
            f"requirepass {password}",
            'save ""',
            persistence,
        ]
        config.write("\n".join(lines).encode())
    while not _answers(port, password):
        if server.poll() is not None:
            return False
        time.sleep(0.005)
    when_dismissed(server.terminate)
    _announce(password, port)
    server.wait()
    return True


def _main(folder: str) -> None:
    like = urlsplit(os.environ["INGEST_BROKER_URL"])
    password, port = like.password or secrets.token_hex(16), like.port or 0
    if program := shutil.which("redis-server") or shutil.which("valkey-server"):
        for _ in range(_START_TRIES):
            if _serve_redis(program, port or _free_port(), password, folder):
                return
    else:
        listener = socket.create_server(("127.0.0.1", port), backlog=256)
        when_dismissed(lambda: os._exit(0))
        _announce(password, listener.getsockname()[1])  # Clients queue while fakeredis loads.
        from ingest.runner.fakeredis_server import serve

        serve(listener, password)


if __name__ == "__main__":
    _main(sys.argv[1])

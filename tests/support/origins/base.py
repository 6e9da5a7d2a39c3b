"""What the FTP and HTTP test origins share: a loopback listener, scripted faults and a log."""

import os
import socket
import threading
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

LONG_AGO = 1_700_000_000


@dataclass(frozen=True)
class Fault:
    """How one download goes wrong. `Fault()` is a sound one."""

    cut: int | None = None  # Close after this many bytes. FTP still answers `ending`.
    stall: int | None = None  # Go silent after this many bytes.
    rate: float | None = None  # Bytes a second.
    status: int | None = None  # Answer this in place of the file.
    body: bytes | None = None  # Send these bytes in place of the file's.
    before: Callable[[], object] | None = None  # Runs before the file is opened; may block.
    after: Callable[[], object] | None = None  # Runs once the bytes are sent.
    ending: str | None = "226 Transfer complete."  # FTP. None hangs up instead.
    # HTTP: "length", "chunked", "close", or "proxied", which closes a cut body's chunks properly.
    framing: str = "length"
    headers: dict[str, str] = field(default_factory=dict)  # HTTP.


class Request(NamedTuple):
    verb: str
    path: str
    headers: dict[str, str]


def put(folder, name, content, mtime=LONG_AGO):
    """Publish a file at an origin. It is dated in the past, since fresh files are not resumed."""
    path = Path(folder) / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    os.utime(path, (mtime, mtime))
    return path


class Origin:
    """Serves `folder` while in a `with` block, one thread for each connection."""

    scheme = ""

    def __init__(self, folder, *, rate=None, tls=None, host="127.0.0.1"):
        self.folder = Path(folder)
        self.rate = rate
        self.tls = tls
        self.log = []
        self.connections = self.open_connections = self.peak_connections = 0
        self._lock = threading.Lock()
        self._scripts = defaultdict(deque)
        self._always = {}
        self._sockets = set()
        self._stopped = threading.Event()
        self._listener = socket.create_server((host, 0), backlog=128)
        self.host, self.port = self._listener.getsockname()
        self.address = f"{self.host}:{self.port}"
        self.url = f"{self.scheme}{'s' if tls else ''}://{self.address}"

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.hang_up()

    def script(self, path, *faults):
        """The next downloads of `path` (such as "/a.dbc") meet these faults, one each."""
        self._scripts[path].extend(faults)

    def always(self, path, fault):
        """Every unscripted download of `path` meets this fault. None mends it."""
        self._always[path] = fault

    def requests(self, verb):
        """The paths that were asked for with this verb, in order."""
        return [request.path for request in self.log if request.verb == verb]

    def hang_up(self):
        """Drop every open connection."""
        for connection in list(self._sockets):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def serve(self, connection):
        raise NotImplementedError

    def next_fault(self, path):
        with self._lock:
            script = self._scripts[path]
            fault = script.popleft() if script else self._always.get(path) or Fault()
        if fault.before:
            fault.before()
        return fault

    def send(self, stream, write, fault):
        """Pass the stream to `write` as the fault allows. True if it was not cut short."""
        rate = fault.rate or self.rate
        step = max(1, int(rate / 20)) if rate else 1 << 18
        stop = fault.cut if fault.stall is None else fault.stall
        sent = 0
        while block := stream.read(step if stop is None else min(step, stop - sent)):
            write(block)
            sent += len(block)
            if rate:
                self._stopped.wait(len(block) / rate)
        if fault.after:
            fault.after()
        return stop is None

    def _accept(self):
        with suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._attend, args=(connection,), daemon=True).start()

    def _attend(self, connection):
        with self._lock:
            self.connections += 1
            self.open_connections += 1
            self.peak_connections = max(self.peak_connections, self.open_connections)
        # The copy keeps the connection open until it is counted out, whatever TLS does to it.
        with connection, connection.dup() as copy:
            self._sockets.add(copy)
            try:
                with suppress(OSError):
                    self.serve(connection)
            finally:
                with self._lock:
                    self.open_connections -= 1
                self._sockets.discard(copy)


def wait_for_hang_up(connection):
    while connection.recv(4096):
        pass

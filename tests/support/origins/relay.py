"""Faults for origins that nobody here wrote, struck on the wire."""

import socket
import threading
from contextlib import suppress

from tests.support.origins.base import Fault, Origin

# Longer than the hosts' read timeout.
STALL = 5


class Relay(Origin):
    """Stands in front of the server at `port`, which serves `folder`.

    It cannot read the protocol, so a fault strikes whichever reply comes next, a listing or a file.
    """

    def __init__(self, scheme, port, folder):
        self.scheme, self._upstream = scheme, ("127.0.0.1", port)
        super().__init__(folder)

    def script(self, _, *faults):
        super().script("", *faults)

    def serve(self, connection):
        with socket.create_connection(self._upstream) as server:
            threading.Thread(target=_forward, args=(connection, server), daemon=True).start()
            self._relay_replies(server, connection)
            connection.shutdown(socket.SHUT_RDWR)

    def _relay_replies(self, server, client):
        fault, left = None, 0
        while data := server.recv(65536):
            if fault is None:
                with suppress(IndexError):
                    fault = self._scripts[""].popleft()
                    left = fault.cut or fault.stall or 0
            if fault and len(data) > left:
                if fault.before:
                    fault.before()
                client.sendall(data[:left])
                if fault.after:
                    fault.after()
                if fault.stall is not None:
                    self._stopped.wait(STALL)
                return
            client.sendall(data)
            left -= len(data)


def _forward(client, server):
    with suppress(OSError):
        while data := client.recv(65536):
            server.sendall(data)
    with suppress(OSError):
        server.shutdown(socket.SHUT_RDWR)


def cut_once_read(cut, read):
    """A fault, and the `progress` to give the download. A reset would lose the unread bytes."""
    has_read = threading.Event()

    def progress(size, _):
        if size > read:
            has_read.set()

    return Fault(cut=cut, after=lambda: has_read.wait(20)), progress

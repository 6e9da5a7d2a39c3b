"""A forward proxy that takes every request to one origin on loopback, whatever it names."""

import select
import socket

from tests.support.origins.base import Origin, Request


class Proxy(Origin):
    scheme = "http"

    def __init__(self, origin, refusal=None, tls=None):
        super().__init__("", tls=tls)
        self._origin = origin
        self._refusal = refusal

    def serve(self, connection):
        if self.tls:
            connection = self.tls.wrap_socket(connection, server_side=True)
        head = connection.recv(65536)
        first, *lines = head.decode().strip().split("\r\n")
        verb, target, _ = first.split()
        self.log.append(Request(verb, target, dict(line.split(": ", 1) for line in lines)))
        if self._refusal:
            connection.sendall(f"HTTP/1.1 {self._refusal}\r\nContent-Length: 0\r\n\r\n".encode())
            return
        with socket.create_connection((self._origin.host, self._origin.port)) as upstream:
            if verb == "CONNECT":
                connection.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
            else:
                upstream.sendall(head)
            other = {connection: upstream, upstream: connection}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

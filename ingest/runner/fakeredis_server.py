"""fakeredis on a socket.

Its own TCP server polls each connection every 10 ms, and cuts replies that fill the socket's
buffer. This one blocks instead, with a thread for each direction.
"""

import socket
import threading
from contextlib import suppress
from typing import Any

from fakeredis import FakeRedisConnection, FakeServer
from fakeredis._clients._tcp_server import encode_reply

_CLOSED = object()


def serve(listener: socket.socket, password: str) -> None:
    server = FakeServer(config={b"requirepass": password.encode()})
    while True:
        client, _ = listener.accept()
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=_converse, args=(client, server, password), daemon=True).start()


def _converse(client: socket.socket, server: FakeServer, password: str) -> None:
    connection: Any = FakeRedisConnection(server=server, protocol=2, password=password)
    fake = connection.get_socket()
    replies = fake.responses
    with client, suppress(OSError):
        greeting = client.recv(65536)
        # fakeredis checks a password that it is given, but serves a client that gives none.
        if password.encode() not in greeting:
            client.sendall(b"-NOAUTH Authentication required.\r\n")
            return
        threading.Thread(target=_reply, args=(client, fake, replies), daemon=True).start()
        fake.sendall(greeting)
        while received := client.recv(1 << 20):
            fake.sendall(received)
    replies.put(_CLOSED)
    connection.disconnect()


def _reply(client: socket.socket, fake: Any, replies: Any) -> None:
    with suppress(OSError):
        while (reply := replies.get()) is not _CLOSED:
            client.sendall(encode_reply(reply, fake._client_info.protocol_version))

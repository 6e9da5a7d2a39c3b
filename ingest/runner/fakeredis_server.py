"""fakeredis's TCP server, on a socket that is already open and behind a password."""

import socket
import threading
from contextlib import suppress
from typing import Any

from fakeredis import TcpFakeServer

_CLOSED = object()


def serve(listener: socket.socket, password: str) -> None:
    server: Any = TcpFakeServer(listener.getsockname(), bind_and_activate=False)
    server.socket.close()
    server.socket = listener
    server.fake_server.config[b"requirepass"] = password.encode()

    class BlockingHandler(server.RequestHandlerClass):  # type: ignore[misc]
        """The stock one polls every 10 ms, and cuts replies that fill the socket's buffer."""

        disable_nagle_algorithm = True

        def handle(self) -> None:
            self.connection.setblocking(True)
            fake = self.current_client.get_socket()
            replies = fake.responses
            threading.Thread(target=self.send_replies, args=(replies,), daemon=True).start()
            with suppress(OSError):
                self.receive_commands(fake)
            replies.put(_CLOSED)

        def receive_commands(self, fake: Any) -> None:
            received = self.connection.recv(65536)
            # fakeredis checks a password that it is given, but serves a client that gives none.
            if password.encode() not in received:
                self.connection.sendall(b"-NOAUTH Authentication required.\r\n")
                return
            while received:
                fake.sendall(received)
                received = self.connection.recv(1 << 20)

        def send_replies(self, replies: Any) -> None:
            with suppress(OSError, ValueError):  # The connection has closed.
                while (reply := replies.get()) is not _CLOSED:
                    self.writer.dump(reply)

    server.RequestHandlerClass = BlockingHandler
    server.serve_forever()

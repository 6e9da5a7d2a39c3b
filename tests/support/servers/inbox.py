"""Where the morning message goes: an SMTP server and a webhook on loopback."""

import json
import threading
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

from tests.support.servers.redis import free_port


class SmtpInbox:
    def __init__(self):
        self.mails = []
        self._server = Controller(self, hostname="127.0.0.1", port=free_port(), ready_timeout=60)
        self.url = f"mailto://127.0.0.1:{self._server.port}?from=ingest@a.test&to=b@a.test,c@a.test"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.mails.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop()


class WebhookInbox(ThreadingHTTPServer):
    """While `is_down`, it answers 503 and counts the call in `refused`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"json://127.0.0.1:{self.server_port}/secret-path"
        self.messages, self.is_down, self.refused = [], False, 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if is_down := self.server.is_down:
            self.server.refused += 1
        else:
            self.server.messages.append(message)
        self.send_response(503 if is_down else 200)
        self.end_headers()

    def log_message(self, *_):
        pass

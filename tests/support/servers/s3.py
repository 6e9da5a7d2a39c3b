"""S3 servers on loopback, and a proxy that counts requests and injects faults."""

import http.client
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError


class S3Server:
    def __init__(self, endpoint):
        self.endpoint = endpoint
        self.client = boto3.Session().client(
            "s3",
            endpoint_url=endpoint,
            aws_access_key_id="dummy",
            aws_secret_access_key="dummy",
            region_name="us-east-1",
            config=Config(
                retries={"total_max_attempts": 1},
                request_checksum_calculation="when_required",
                proxies={},
            ),
        )

    @property
    def env(self):
        """What a process needs in its environment to use this server."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def new_bucket(self):
        name = f"b{secrets.token_hex(6)}"
        self.client.create_bucket(Bucket=name)
        return name

    def keys(self, bucket, prefix=""):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
        return [item["Key"] for page in pages for item in page.get("Contents", ())]

    def read(self, bucket, key):
        return self.client.get_object(Bucket=bucket, Key=key)["Body"].read()

    def unfinished_uploads(self, bucket):
        return [
            u["Key"] for u in self.client.list_multipart_uploads(Bucket=bucket).get("Uploads", ())
        ]


def _free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [one.getsockname()[1] for one in sockets]


@contextmanager
def _running(command, port):
    server = S3Server(f"http://127.0.0.1:{port}")
    with tempfile.TemporaryFile() as log:
        env = {name: value for name, value in os.environ.items() if "COVERAGE" not in name}
        process = subprocess.Popen(command, stdout=log, stderr=log, env=env | server.env)
        try:
            deadline = time.monotonic() + 180
            while True:
                with suppress(BotoCoreError, ClientError):
                    # SeaweedFS fills its first bucket at once, and then no other for 15 seconds.
                    for _ in range(2):
                        server.client.put_object(Bucket=server.new_bucket(), Key="ready", Body=b"1")
                    break
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"{command[0]} did not start: {log.read()[-2000:]!r}")
                time.sleep(0.1)
            yield server
        finally:
            process.kill()
            process.wait()


@contextmanager
def moto():
    (port,) = _free_ports(1)
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    with _running(command, port) as server:
        yield server


def has_seaweedfs():
    return shutil.which("weed") is not None


@contextmanager
def seaweedfs():
    services = ("s3", "master", "volume", "filer")
    names = [f"{service}.port{kind}" for service in services for kind in ("", ".grpc")]
    ports = _free_ports(len(names))
    with tempfile.TemporaryDirectory(prefix="seaweedfs-") as folder:
        command = [
            *("weed", "server", "-s3", f"-dir={folder}"),
            *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1"),
            *("-master.telemetry=false", "-s3.port.iceberg=0", "-master.peers=none"),
            *("-volume.max=5000", "-master.volumeSizeLimitMB=1024", "-volume.minFreeSpace=0"),
            f"-filer.localSocket={folder}/filer.sock",
            f"-s3.localSocket={folder}/s3.sock",
            *(f"-{name}={port}" for name, port in zip(names, ports, strict=True)),
        ]
        with _running(command, ports[0]) as server:
            yield server


class Request(NamedTuple):
    method: str
    path: str
    query: str
    headers: dict[str, str]

    @property
    def writes(self):
        return self.method in ("PUT", "POST", "DELETE")


@dataclass
class _Fault:
    action: int | str | Callable[[], None]
    when: Callable[[Request], bool]
    times: float


_CODES = {403: "AccessDenied", 409: "ConditionalRequestConflict", 501: "NotImplemented"}


class S3Proxy(S3Server):
    """Stands before a server. `requests` logs what came, and `fail` scripts what goes wrong."""

    def __init__(self, endpoint, upstream):
        super().__init__(endpoint)
        self.upstream = upstream
        self.requests = []
        self._faults = []
        self._lock = threading.Lock()

    def fail(self, action, when=lambda request: True, times=1):
        """Apply `action` to the next `times` requests that `when` accepts.

        It is a status to answer with; "drop" (hang up at once); "stall" (never answer);
        "lose_reply" (pass it on, then hang up); "cut" (send half the reply); "corrupt" (change a
        byte of the body); "ignore_conditions"; "bare_etags" (refuse a quoted If-Match, as Ceph
        does); "throttle" (as STS does); or a function to call before passing it on.
        """
        with self._lock:
            self._faults.append(_Fault(action, when, times))

    def heal(self):
        with self._lock:
            self._faults.clear()

    def action_for(self, request):
        with self._lock:
            self.requests.append(request)
            for fault in self._faults:
                if fault.times > 0 and fault.when(request):
                    fault.times -= 1
                    return fault.action
        return None


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        headers = {name.lower(): value for name, value in self.headers.items()}
        headers.pop("expect", None)
        url = urlsplit(self.path)
        action = self.server.proxy.action_for(
            Request(self.command, unquote(url.path), url.query, dict(headers))
        )
        if action == "bare_etags" and "if-match" in headers:
            if headers["if-match"].startswith('"'):
                action = 412
            headers["if-match"] = f'"{headers["if-match"]}"'
        if isinstance(action, int):
            error = f"<Error><Code>{_CODES.get(action, 'InternalError')}</Code></Error>".encode()
            self.answer(action, [("Content-Length", len(error))], error)
            return
        if action == "throttle":
            error = b"<ErrorResponse><Error><Code>Throttling</Code></Error></ErrorResponse>"
            self.answer(400, [("Content-Length", len(error))], error)
            return
        if action == "stall":
            self.rfile.read(1)
        if action in ("drop", "stall") or len(body) < length:
            self.close_connection = True
            return
        if action == "ignore_conditions":
            headers = {k: v for k, v in headers.items() if k not in ("if-match", "if-none-match")}
        elif action == "corrupt":
            body = bytes([body[0] ^ 1]) + body[1:]
        elif callable(action):
            action()
        status, reply_headers, content = self.forward(headers, body)
        if action in ("lose_reply", "cut"):
            self.close_connection = True
        if action != "lose_reply":
            self.answer(
                status, reply_headers, content[: len(content) // 2 if action == "cut" else None]
            )

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay  # noqa: N815

    def forward(self, headers, body):
        connection = http.client.HTTPConnection(
            urlsplit(self.server.proxy.upstream.endpoint).netloc
        )
        try:
            connection.request(self.command, self.path, body or None, headers)
            reply = connection.getresponse()
            content = reply.read()
        finally:
            connection.close()
        length = reply.getheader("Content-Length", 0) if self.command == "HEAD" else len(content)
        framing = ("connection", "content-length", "transfer-encoding")
        kept = [(name, value) for name, value in reply.getheaders() if name.lower() not in framing]
        return reply.status, [*kept, ("Content-Length", length)], content

    def answer(self, status, headers, content):
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def log_message(self, *_):
        pass


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):  # Tests kill their clients.
            super().handle_error(request, client_address)


@contextmanager
def proxy(upstream):
    with _Listener(("127.0.0.1", 0), _Handler) as listener:
        listener.proxy = S3Proxy(f"http://127.0.0.1:{listener.server_port}", upstream)
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield listener.proxy
        finally:
            listener.shutdown()

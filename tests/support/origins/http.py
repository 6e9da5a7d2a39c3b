"""An HTTP origin on loopback that serves a folder and misbehaves on request."""

import io
import re
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote, urlsplit

from tests.support.origins.base import Fault, Origin, Request, put, wait_for_hang_up

__all__ = ["Fault", "HttpOrigin", "put"]


class HttpOrigin(Origin):
    """`without` names what it lacks: "HEAD", "Range", "If-Range", "ETag", "Last-Modified".

    Only with `resumes` does it offer ranges, and serve the rest of a file.
    Faults apply to GET; `heads` maps a path to the fault that its HEAD meets. A
    redirect is `Fault(status=302, headers={"Location": url})`.
    """

    scheme = "http"

    def __init__(self, folder, *, without=(), resumes=False, **options):
        super().__init__(folder, **options)
        self.without = set(without)
        self.resumes = resumes
        self.heads = {}

    def serve(self, connection):
        if self.tls:
            connection = self.tls.wrap_socket(connection, server_side=True)
        with connection:
            _Handler(connection, (self.host, 0), self)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_HEAD(self):
        path = self._note()
        usual = Fault(status=405) if "HEAD" in self.server.without else Fault()
        self._answer(path, self.server.heads.get(path, usual))

    def do_GET(self):
        path = self._note()
        self._answer(path, self.server.next_fault(path))

    def _note(self):
        path = unquote(urlsplit(self.path).path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.log.append(Request(self.command, path, headers))
        return path

    def _answer(self, path, fault):
        status, headers, stream = self._content(self.server.folder / path.lstrip("/"), fault)
        with stream:
            size = stream.seek(0, io.SEEK_END)
            stream.seek(0)
            headers |= {
                "length": {"Content-Length": str(size)},
                "chunked": {"Transfer-Encoding": "chunked"},
                "proxied": {"Transfer-Encoding": "chunked"},
                "close": {"Connection": "close"},
            }[fault.framing]
            self.send_response(status)
            for name, value in (headers | fault.headers).items():
                self.send_header(name, value)
            self.end_headers()
            if self.command == "GET":
                self._send_body(stream, fault)

    def _content(self, file, fault):
        if fault.status or fault.body is not None:
            return fault.status or 200, {}, io.BytesIO(fault.body or b"")
        if not file.is_file():
            return 404, {}, io.BytesIO(b"Not found")
        facts, without = file.stat(), self.server.without
        validators = {
            "ETag": f'"{facts.st_mtime_ns:x}-{facts.st_size:x}"',
            "Last-Modified": formatdate(facts.st_mtime, usegmt=True),
        }
        headers = {name: value for name, value in validators.items() if name not in without}
        if self.headers["Range"] == "bytes=0-0" and "Range" not in without:
            with file.open("rb") as stream:
                headers["Content-Range"] = f"bytes 0-0/{facts.st_size}"
                return 206, headers, io.BytesIO(stream.read(1))
        if not self.server.resumes:
            return 200, headers, file.open("rb")
        rest = re.fullmatch(r"bytes=(\d+)-", self.headers["Range"] or "")
        if rest and (self.headers["If-Range"] in headers.values() or "If-Range" in without):
            headers["Content-Range"] = f"bytes {rest[1]}-{facts.st_size - 1}/{facts.st_size}"
            return 206, headers, io.BytesIO(file.read_bytes()[int(rest[1]) :])
        return 200, headers | {"Accept-Ranges": "bytes"}, file.open("rb")

    def _send_body(self, stream, fault):
        chunked = fault.framing in ("chunked", "proxied")

        def write(block):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(block), block) if chunked else block)

        if not self.server.send(stream, write, fault) and fault.framing != "proxied":
            self.close_connection = True
            if fault.stall is not None:
                wait_for_hang_up(self.connection)
        elif chunked:
            write(b"")

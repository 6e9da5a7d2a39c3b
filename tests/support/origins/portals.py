"""Data portals on loopback: CKAN, the Saude portal and dados.gov.br. Each also serves files."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes = b""


class Answer(NamedTuple):
    status: int
    body: object = b""
    headers: tuple = ()


def page(text, status=200):
    body = f"<!DOCTYPE html><html><body>{text}</body></html>".encode()
    return Answer(status, body, (("Content-Type", "text/html"),))


def redirect(url):
    return Answer(302, headers=(("Location", url),))


class Site:
    """Serves `files` by path. `intercept(request)` may answer first, or change the site."""

    def __init__(self):
        self.files = {}
        self.packages = {}
        self.requests = []
        self.intercept = lambda request: None

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.site = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def put(self, path, content):
        self.files[path] = content.encode() if isinstance(content, str) else content
        return self.url + path

    def add(self, name, *resources, **fields):
        self.packages[name] = {
            "id": f"id-{name}",
            "name": name,
            "resources": [*resources],
            **fields,
        }
        return self.packages[name]

    def find(self, name):
        return next((p for p in self.packages.values() if name in (p["name"], p["id"])), None)

    def saw(self, secret):
        """The paths of the requests that held this text anywhere."""
        return [request.path for request in self.requests if secret in repr(request)]

    def answer(self, request):
        self.requests.append(request)
        if intercepted := self.intercept(request):
            return intercepted
        if request.path in self.files:
            body = self.files[request.path]
            return Answer(200, body, (("ETag", f'"{hashlib.sha256(body).hexdigest()}"'),))
        return self.route(request) or page("Not found", 404)

    def route(self, request):
        return None


def resource(id, name, url, format="CSV", **fields):
    return {"id": id, "name": name, "url": url, "format": format, "hash": "", "size": None} | fields


class Ckan(Site):
    """Unless told to sort, a search gives another order at each call, as edits would cause."""

    def __init__(self, prefix="", token=None, max_rows=1000):
        super().__init__()
        self.prefix, self.token, self.max_rows = prefix, token, max_rows

    def source(self, rest=""):
        return f"ckan+{self.url}{self.prefix}{rest}"

    def route(self, request):
        action = request.path.removeprefix(f"{self.prefix}/api/3/action/")
        trusted = self.token is not None and request.headers.get("authorization") == self.token
        if action == "package_search":
            return self._search(request.query, trusted)
        if action != "package_show":
            return None
        package = self.find(request.query["id"])
        if not package:
            return ckan_error(404, "Not Found Error", message="Not found")
        if package.get("private") and not trusted:
            return ckan_error(403, "Authorization Error", message="Access denied")
        return Answer(200, {"success": True, "result": package})

    def _search(self, query, trusted):
        terms = [term.split(":", 1) for term in query.get("fq", "").split(" AND ") if term]
        found = [
            package
            for name, package in sorted(self.packages.items())
            if query.get("q", "") in name
            and all(package.get(key) == value.strip('"') for key, value in terms)
            and (not package.get("private") or (trusted and query.get("include_private") == "true"))
        ]
        if query.get("sort") != "name asc" and len(self.requests) % 2:
            found.reverse()
        start, rows = int(query.get("start", 0)), min(int(query.get("rows", 10)), self.max_rows)
        result = {"count": len(found), "results": found[start : start + rows]}
        return Answer(200, {"success": True, "result": result})


def ckan_error(status, kind, **fields):
    return Answer(status, {"success": False, "error": {"__type": kind, **fields}})


class Saude(Site):
    """A Next.js site: no action API, and data paths that hold the id of the current build."""

    build = 1

    def deploy(self):
        self.build += 1

    def route(self, request):
        if request.path == "/":
            data = json.dumps({"props": {}, "page": "/", "buildId": f"b-{self.build}"})
            return page(f'<script id="__NEXT_DATA__" type="application/json">{data}</script>')
        path = request.path.removeprefix(f"/_next/data/b-{self.build}/")
        if path == "dataset.json":
            names = [name for name in self.packages if request.query.get("q", "") in name]
            number = int(request.query["page"])
            shown = [{"name": name} for name in names[20 * (number - 1) : 20 * number]]
            props = {"numberOfPackages": len(names), "packages": shown, "page": str(number)}
            return Answer(200, {"pageProps": props, "__N_SSP": True})
        package = self.find(request.query.get("slug"))
        if package and path == f"dataset/{package['name']}.json":
            return Answer(200, {"pageProps": package, "__N_SSP": True})
        return None


class DadosGov(Site):
    def __init__(self, key):
        super().__init__()
        self.key = key

    def route(self, request):
        name = request.path.removeprefix("/dados/api/publico/conjuntos-dados/")
        if request.headers.get("chave-api-dados-abertos") != self.key:
            return Answer(401)
        package = self.find(name)
        if not package:
            return None
        resources = [
            {
                "id": each["id"],
                "titulo": each["name"],
                "link": f" {each['url']} ",
                "formato": each["format"].lower(),
                "tamanho": each["size"] or 0,
                "nomeArquivo": None,
                "dataUltimaAtualizacaoArquivo": "Indisponível",
            }
            for each in package["resources"]
        ]
        return Answer(200, {"id": package["id"], "nome": package["name"], "recursos": resources})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        url = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        sent = self.rfile.read(int(headers.get("content-length", 0)))
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), headers, sent)
        status, body, extra = self.server.site.answer(request)
        self.send_response(status)
        if not isinstance(body, bytes):
            body = json.dumps(body).encode()
            self.send_header("Content-Type", "application/json")
        for name, value in (*extra, ("Content-Length", str(len(body)))):
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_HEAD = do_POST = do_DELETE = do_PROPFIND = do_GET  # noqa: N815

    def log_message(self, *_):
        pass

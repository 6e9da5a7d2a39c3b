"""`ingest flower`: Flower, made read-only and kept from seeing secrets."""

import asyncio
import base64
import hmac
import logging
import os
import re
import signal
from collections import defaultdict
from typing import Any

from flower.app import Flower  # type: ignore[import-untyped]
from flower.options import options  # type: ignore[import-untyped]
from flower.urls import settings as page_settings  # type: ignore[import-untyped]
from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPHeaders, HTTPServerRequest
from tornado.ioloop import IOLoop
from tornado.web import ErrorHandler, OutputTransform, RequestHandler

from ingest.core.bind import listen, names_loopback, require_loopback
from ingest.core.errors import BrokerError
from ingest.core.settings import Settings
from ingest.service.jobs.celery_app import PrivateCelery, point_at
from ingest.service.jobs.connection import Broker
from ingest.web.credentials import SESSION_COOKIE, Credentials

log = logging.getLogger(__name__)

_OPEN = ("/healthcheck", "/metrics")
_FORGET_WORKERS_AFTER = 3600
_PASSWORD = re.compile(r"(?<=://)[^/\s]*@")
# A query may be a signature. That of a CKAN search is only its terms.
_QUERY = re.compile(
    r"""(?<!ckan\+)(\b(?:http|ftp)s?://[^\s?"]*\?)(?:[^\s'"]|'(?=[\w&=%]))+""", re.I
)


def serve(settings: Settings, host: str, port: int) -> None:
    """Serve until SIGTERM or SIGINT."""
    if not (settings.flower_password or settings.api_token):
        require_loopback(host, "INGEST_FLOWER_PASSWORD")
    broker = Broker(None, settings)
    # `find_handler` guards it. Flower has no option for this, only the variable.
    os.environ["FLOWER_UNAUTHENTICATED_API"] = "true"
    # Its API could send any task, past every rule that ours enforces.
    options.read_only = True
    # Our workers send events anyway, and another app's on the same Redis are not ours to change.
    options.enable_events = False
    options.purge_offline_workers = _FORGET_WORKERS_AFTER
    options.tasks_columns = "name,state,retries,args,kwargs,received,runtime,worker,uuid"
    logging.getLogger("flower.inspector").setLevel(logging.ERROR)  # It warns if no worker is up.

    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    listener = listen(host, port)
    listener.setblocking(False)
    flower = _Flower(broker)
    HTTPServer(flower).add_sockets([listener])
    for number in (signal.SIGTERM, signal.SIGINT):
        # It keeps nothing, and its threads may be waiting for a Redis that is gone.
        loop.add_signal_handler(number, os._exit, 0)
    log.info("Flower is at http://%s:%s/.", host, port)
    flower.start()


def censored(value: Any) -> Any:
    if isinstance(value, str):
        return _QUERY.sub(r"\1...", _PASSWORD.sub("", value))
    if isinstance(value, dict):
        return {key: censored(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [censored(each) for each in value]
    return value


class _WorkerFacts(dict[str, Any]):
    """Where Flower keeps what a worker says of itself."""

    def __setitem__(self, name: str, value: Any) -> None:
        super().__setitem__(name, censored(value))


class _SameOriginOnly(OutputTransform):
    """With its API open, Flower invites every site to read it."""

    def transform_first_chunk(
        self, status_code: int, headers: HTTPHeaders, chunk: bytes, finishing: bool
    ) -> tuple[int, HTTPHeaders, bytes]:
        headers.pop("Access-Control-Allow-Origin", None)
        return status_code, headers, chunk


class _AskForPassword(RequestHandler):
    def prepare(self) -> None:
        self.set_status(401)
        self.set_header("WWW-Authenticate", 'Basic realm="Flower", charset="UTF-8"')
        self.finish("Sign in as ingest, with INGEST_API_TOKEN or INGEST_FLOWER_PASSWORD.")


class _Flower(Flower):  # type: ignore[misc]
    def __init__(self, broker: Broker) -> None:
        app = PrivateCelery()
        point_at(app, broker.url)
        super().__init__(options, app, io_loop=IOLoop.current(), **page_settings)
        # Flower would spell both from the connection, whose scheme is our transport's class.
        self.broker_uri, self.broker_uri_with_password = broker.address, broker.url
        self.inspector.workers = defaultdict(_WorkerFacts)
        # A worker's `conf` would show more of the broker than its address.
        methods = self.inspector.inspect_methods
        self.inspector.inspect_methods = tuple(name for name in methods if name != "conf")
        self._credentials = Credentials(broker)
        secrets = (broker.settings.flower_password, broker.settings.api_token)
        self._logins = [
            b"Basic " + base64.b64encode(f"ingest:{secret.get_secret_value()}".encode())
            for secret in filter(None, secrets)
        ]
        self.add_transform(_SameOriginOnly)
        self._record, self.events.on_event = self.events.on_event, self._on_event

    def _on_event(self, event: dict[str, Any]) -> None:
        self._record(censored(event))
        # Flower itself asks only those workers about themselves that were there before it.
        if event["type"] == "worker-heartbeat" and event["hostname"] not in self.workers:
            self.io_loop.add_callback(self.update_workers, event["hostname"])

    def find_handler(self, request: HTTPServerRequest, **kwargs: Any) -> Any:
        if not self._logins and not names_loopback(request.host):
            return self.get_handler_delegate(request, ErrorHandler, {"status_code": 403})
        if self._logins and request.path not in _OPEN and not self._admits(request):
            return self.get_handler_delegate(request, _AskForPassword)
        return super().find_handler(request, **kwargs)

    def _admits(self, request: HTTPServerRequest) -> bool:
        """A browser sends the dashboard's cookie to every port of its host, so to this one too."""
        header = request.headers.get("Authorization", "")
        if any(hmac.compare_digest(header.encode("latin-1"), login) for login in self._logins):
            return True
        cookie = request.cookies.get(SESSION_COOKIE)
        try:
            role = self._credentials.role_of(header, cookie.value if cookie else None)
        except BrokerError:
            return False
        return self._credentials.are_required and role == "operator"

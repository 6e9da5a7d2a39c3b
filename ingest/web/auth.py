"""Who may ask, and how much. Every request passes here before any route sees it."""

import hmac
import secrets

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ingest.core.bind import names_loopback
from ingest.core.errors import BrokerError
from ingest.service.jobs.connection import Broker, key
from ingest.web.pages import redis_is_down, refusal

MAX_BODY = 1 << 20
SESSION_COOKIE = "ingest_session"
SESSION_SECONDS = 12 * 3600

_OPEN = {("GET", "/healthz"), ("HEAD", "/healthz"), ("GET", "/sign-in"), ("POST", "/sign-in")}


class Credentials:
    """The token, and browser sessions. Redis keeps those, so that every server sees one end."""

    def __init__(self, token: str, broker: Broker) -> None:
        self._token = token.strip().encode()
        self._broker = broker

    def is_token(self, given: bytes) -> bool:
        return bool(given.strip()) and hmac.compare_digest(given.strip(), self._token)

    def new_session(self) -> str:
        session = secrets.token_urlsafe()
        with self._broker.reachable():
            self._broker.redis.set(self._key(session), "", ex=SESSION_SECONDS)
        return session

    def end_session(self, request: Request) -> None:
        with self._broker.reachable():
            self._broker.redis.delete(self._key(request.cookies.get(SESSION_COOKIE, "")))

    def admit(self, request: Request) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self.is_token(given.encode("latin-1"))
        if not (session := request.cookies.get(SESSION_COOKIE)):
            return False
        with self._broker.reachable():
            return bool(self._broker.redis.exists(self._key(session)))

    def _key(self, session: str) -> str:
        """It depends on the token, so a new token ends all sessions. It reveals no cookie."""
        return key("session", hmac.digest(self._token, session.encode(), "sha256").hex())


class Guard:
    def __init__(self, app: ASGIApp, credentials: Credentials | None) -> None:
        self._app = app
        self._credentials = credentials

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        if refused := await self._refusal(request):
            return await refused(scope, receive, send)
        body, more = bytearray(), True
        while more:  # A chunked body declares no length.
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            body += message.get("body", b"")
            more = message.get("more_body", False)
            if len(body) > MAX_BODY:
                return await _too_large(request)(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)

    async def _refusal(self, request: Request) -> Response | None:
        if not self._credentials and not names_loopback(request.headers.get("host", "")):
            # A page whose own name is pointed at 127.0.0.1 would pass as same-origin.
            reason = "Without INGEST_API_TOKEN, this server answers only to localhost."
            return refusal(request, 403, reason)
        if _is_cross_site(request):
            return refusal(request, 403, "Requests from other sites' pages are refused.")
        is_open = (request.method, request.scope["path"]) in _OPEN
        if self._credentials and not is_open:
            try:
                is_admitted = await run_in_threadpool(self._credentials.admit, request)
            except BrokerError as error:
                return redis_is_down(request, error)
            if not is_admitted:
                reason = "Send INGEST_API_TOKEN as `Authorization: Bearer TOKEN`."
                return refusal(request, 401, reason, next=_page_asked_for(request))
        if int(request.headers.get("content-length", 0)) > MAX_BODY:
            return _too_large(request)
        return None


def _page_asked_for(request: Request) -> str:
    """A form's address is no page to come back to."""
    path, query = request.scope["raw_path"], request.scope["query_string"]
    asked: bytes = path + b"?" + query if query else path
    return asked.decode("latin-1") if request.method == "GET" else "/"


def _is_cross_site(request: Request) -> bool:
    """Browsers set these headers and pages cannot. A program that sends neither is no browser."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site == "same-origin":  # Holds behind a proxy that rewrites Host.
        return False
    if origin is not None and origin.partition("://")[2] != request.headers.get("host"):
        return True
    return request.method not in ("GET", "HEAD") and site not in (None, "none")


def _too_large(request: Request) -> Response:
    return refusal(request, 413, f"A body may have {MAX_BODY:,} bytes. Split it into several jobs.")

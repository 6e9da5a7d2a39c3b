"""Who may ask, and how much. Every request passes here before any route sees it."""

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ingest.core.bind import names_loopback
from ingest.core.errors import BrokerError
from ingest.web import links
from ingest.web.credentials import SESSION_COOKIE, VISITOR, Credentials, Visitor
from ingest.web.language import LANGUAGE, language_of
from ingest.web.language import gettext as _
from ingest.web.pages import redis_is_down, refusal

MAX_BODY = 1 << 20

_OPEN = {
    ("GET", "/healthz"),
    ("HEAD", "/healthz"),
    ("GET", "/language"),
    ("GET", "/sign-in"),
    ("POST", "/sign-in"),
}
_READING = ("GET", "HEAD")


class Guard:
    def __init__(self, app: ASGIApp, credentials: Credentials, root: str) -> None:
        self._app = app
        self._credentials = credentials
        self._root = root

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        links.ROOT.set(self._root)
        VISITOR.set(Visitor(is_signed_in=False, can_change=not self._credentials.are_required))
        request = Request(self._under_root(scope), receive)
        LANGUAGE.set("en" if links.path_of(request).startswith("/v1/") else language_of(request))
        try:
            body = await _body(request)
        except ClientDisconnect:
            return None
        if body is None:
            reason = _("A body may have %(most)s bytes. Split it into several jobs.", most=MAX_BODY)
            return await refusal(request, 413, reason)(scope, receive, send)
        if refused := await self._refusal(request, body):
            return await refused(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(request.scope, replay, send)

    def _under_root(self, scope: Scope) -> Scope:
        """A proxy may have taken the root off the path, and a health check knows nothing of it."""
        added = "" if f"{scope['path']}/".startswith(f"{self._root}/") else self._root
        return {
            **scope,
            "root_path": self._root,
            "path": added + scope["path"],
            "raw_path": added.encode() + scope["raw_path"],
        }

    async def _refusal(self, request: Request, body: bytes) -> Response | None:
        is_locked, path = self._credentials.are_required, links.path_of(request)
        if not is_locked and not names_loopback(request.headers.get("host", "")):
            # A page whose own name is pointed at 127.0.0.1 would pass as same-origin.
            reason = _("Without INGEST_API_TOKEN, this server answers only to localhost.")
            return refusal(request, 403, reason)
        if _is_cross_site(request):
            return refusal(request, 403, _("Requests from other sites' pages are refused."))
        given = request.headers.get("authorization", ""), request.cookies.get(SESSION_COOKIE)
        needs_token = is_locked and (request.method, path) not in _OPEN
        try:
            role = await run_in_threadpool(self._credentials.role_of, *given)
        except BrokerError as error:
            return redis_is_down(request, error) if needs_token else None
        VISITOR.set(Visitor(bool(role), can_change=role == "operator" or not is_locked))
        if needs_token and not role:
            reason = "Send INGEST_API_TOKEN as `Authorization: Bearer TOKEN`."
            draft = body.decode(errors="replace") if path == "/jobs" else ""
            return refusal(request, 401, reason, next=links.way_back(request), draft=draft)
        if needs_token and role == "reader" and request.method not in _READING:
            reason = _("This token can only read. To change anything, use INGEST_API_TOKEN.")
            return None if path == "/sign-out" else refusal(request, 403, reason)
        return None


async def _body(request: Request) -> bytes | None:
    """None as soon as it is known to be too large. A chunked one declares no length."""
    if int(request.headers.get("content-length", 0)) > MAX_BODY:
        return None
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY:
            return None
    return bytes(body)


def _is_cross_site(request: Request) -> bool:
    """Browsers set these headers and pages cannot. A program that sends neither is no browser."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site == "same-origin":  # Holds behind a proxy that rewrites Host.
        return False
    if origin is not None and origin.partition("://")[2] != request.headers.get("host"):
        return True
    return request.method not in _READING and site not in (None, "none")

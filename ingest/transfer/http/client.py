"""An `httpx.Client` whose connections come from our pool, and go only to checked addresses.

httpx follows the redirects and keeps their cookies. Each hop comes back to `_PooledTransport`, so
it passes the address policy and holds a slot of its own host.
"""

import logging
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager

import httpx

from ingest.core.errors import PermanentError, TransientError, UnreachableError
from ingest.core.settings import Settings
from ingest.core.urls import bad_url, origin_of, server_of, without_signatures
from ingest.transfer.address_policy import must_be_public
from ingest.transfer.credentials import login_for
from ingest.transfer.http.session import HttpSession, drain
from ingest.transfer.pool import Pool
from ingest.transfer.transport import RequestContext

_MAX_REDIRECTS = 10
_SCHEMES = ("http", "https")
_BAD_REDIRECT = "the origin redirects to something other than an http or https address."


def _without_secrets(record: logging.LogRecord) -> bool:
    record.msg, record.args = without_signatures(record.getMessage()), ()
    return True


# httpx logs each address, and a program that imports Ingest may show that log.
logging.getLogger("httpx").addFilter(_without_secrets)


@contextmanager
def open_response(
    settings: Settings,
    pool: Pool,
    context: RequestContext,
    method: str,
    url: str,
    headers: Mapping[str, str] | None = None,
    content: bytes | None = None,
) -> Iterator[httpx.Response]:
    """The reply at the end of any redirects, with its body still to be read."""
    # A client for each request, so that no cookie passes from one job to another.
    client = httpx.Client(
        transport=_PooledTransport(settings, pool, context),
        auth=httpx.Auth(),  # Or it would log in with a name and password found in the URL.
        follow_redirects=True,
        max_redirects=_MAX_REDIRECTS,
    )
    common = {"User-Agent": settings.user_agent, "Accept": "*/*", "Accept-Encoding": "identity"}
    if context.bypass_caches:
        common["Cache-Control"] = "no-cache"
    try:
        request = httpx.Request(method, url, headers={**common, **(headers or {})}, content=content)
    except (httpx.InvalidURL, ValueError):
        raise bad_url(url) from None
    if request.url.scheme not in _SCHEMES:
        raise bad_url(url)
    with client:
        try:
            response = client.send(request, stream=True)
        except httpx.TooManyRedirects:
            raise PermanentError(
                f"the origin redirects more than {_MAX_REDIRECTS} times."
            ) from None
        except (httpx.RemoteProtocolError, httpx.InvalidURL, ValueError):
            raise PermanentError(_BAD_REDIRECT) from None
        yield response


class _PooledTransport(httpx.BaseTransport):
    """Serves one request and its redirects. It holds the latest hop's session until it closes."""

    def __init__(self, settings: Settings, pool: Pool, context: RequestContext) -> None:
        self._settings = settings
        self._pool = pool
        self._context = context
        self._hops: list[httpx.URL] = []
        self._session = ExitStack()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if request.url.scheme not in _SCHEMES:
            raise PermanentError(_BAD_REDIRECT)
        self.close()
        self._hops.append(request.url)
        try:
            return self._send(self._with_credentials(request))
        except UnreachableError as error:
            if origin_of(str(request.url)) == origin_of(str(self._hops[0])):
                raise
            # A dead host behind a redirect says nothing of the first host's other files.
            raise TransientError(f"after a redirect, {error}") from None

    def close(self) -> None:
        self._session.close()

    def _with_credentials(self, request: httpx.Request) -> httpx.Request:
        """A copy, since httpx passes the original's headers on to the next hop."""
        secrets = self._context.secret_headers if len(self._hops) == 1 else {}
        encoded = [(name.encode(), value.encode()) for name, value in secrets.items()]
        headers = request.headers.raw + encoded
        copy = httpx.Request(request.method, request.url, headers=headers, stream=request.stream)
        left_tls = request.url.scheme == "http" and any(h.scheme == "https" for h in self._hops)
        if left_tls or "Authorization" in copy.headers:
            return copy
        login = login_for(request.url.host)
        return next(httpx.BasicAuth(*login).auth_flow(copy)) if login else copy

    def _send(self, request: httpx.Request) -> httpx.Response:
        server = server_of(f"{request.url.scheme}://{request.url.netloc.decode()}")
        public_only = must_be_public(server, self._context.policy)
        on_wait = self._context.on_wait
        lent: AbstractContextManager[tuple[HttpSession, httpx.Response]] = self._pool.use(
            str(server),
            (server.scheme, public_only),
            lambda: HttpSession(server, public_only, self._settings),
            lambda session: session.send(request, on_wait),
            on_wait,
        )
        _, response = self._session.enter_context(lent)
        if not response.has_redirect_location:
            return response
        # httpx would read a redirect's body into memory, however long it is.
        drain(response)
        return httpx.Response(response.status_code, headers=response.headers)

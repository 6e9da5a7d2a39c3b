"""Asking for one page: the host's key, and retries that do not lose the pages before."""

import json
import re
from contextlib import suppress
from dataclasses import replace

from ingest.core.errors import PermanentError, TransientError, UnreachableError, UsageError
from ingest.core.interfaces import Reply
from ingest.core.settings import Settings
from ingest.core.text import plural
from ingest.core.urls import root_of, server_of
from ingest.transfer.http.transport import HttpTransport
from ingest.transfer.paging.page import ApiPage, read_page
from ingest.transfer.transport import RequestContext, pause

# A longer wait is left to the task's own retry, which frees the worker and starts over.
LONGEST_WAIT = 900
_PROBE_RETRIES = 2
_HEADER = re.compile(r"([\w-]+): *([!-~][ -~]*)", re.ASCII)


class NoPageError(PermanentError):
    """The API refuses this address, as many do past their last page."""

    def __init__(self, status: int) -> None:
        remedy = "Check its address and its parameters."
        if status in (401, 403):
            remedy = "If it wants a key, set INGEST_ORIGIN_KEYS."
        super().__init__(f"the API answered HTTP {status}. {remedy}")
        self.status = status


class _GaveUpError(PermanentError):
    pass


class Fetcher:
    def __init__(self, http: HttpTransport, settings: Settings, context: RequestContext) -> None:
        self._http = http
        self._settings = settings
        self._context = context
        self._keys = _keys_by_root(settings)
        self._last: ApiPage | None = None
        self._path: tuple[str, ...] | None = None

    def get(self, url: str, retries: int | None = None, body: object = None) -> ApiPage:
        """With a `body`, it is a POST of that JSON."""
        retries = self._settings.max_retries if retries is None else retries
        tries = 0
        while True:
            try:
                return self._ask(url, body)
            except TransientError as error:
                asked, tries = error.retry_after or 0, tries + 1
                if asked > LONGEST_WAIT or (isinstance(error, UnreachableError) and not self._last):
                    raise
                if tries > retries:
                    raise _GaveUpError(
                        f"{error} Gave up on one page after {plural(tries, 'request')}, so nothing"
                        " was published. Run again later."
                    ) from None
                backoff = min(2.0 ** (tries - 1), self._settings.max_retry_delay)
                pause(max(asked, backoff), self._context.on_wait)

    def probe(self, url: str) -> ApiPage | None:
        """A page that may not exist. APIs say so with any status, even 500."""
        with suppress(NoPageError, _GaveUpError):
            return self.get(url, min(_PROBE_RETRIES, self._settings.max_retries))
        assert self._last
        self.get(self._last.url)  # Its silence means nothing unless the API is still up.
        return None

    def discard(self, url: str, body: object) -> None:
        """Ask the API to free what it keeps for us. If it does not, that expires."""
        with suppress(TransientError, PermanentError):
            self._send("DELETE", url, body)

    def _send(self, method: str, url: str, body: object) -> Reply:
        server_of(url)
        context = replace(self._context, secret_headers=self._keys.get(root_of(url), {}))
        if body is None:
            return self._http.get(url, context)
        headers = {"Content-Type": "application/json"}
        return self._http.ask(method, url, context, headers, json.dumps(body).encode())

    def _ask(self, url: str, body: object) -> ApiPage:
        reply = self._send("POST", url, body)
        if reply.status not in (200, 203, 204, 206):
            raise NoPageError(reply.status)
        self._last = page = read_page(url, reply, self._path)
        if page.rows:
            self._path = page.path
        return page


def _keys_by_root(settings: Settings) -> dict[str, dict[str, str]]:
    text = settings.origin_keys.get_secret_value() if settings.origin_keys else "{}"
    with suppress(ValueError, AttributeError, TypeError, UsageError):
        keys = {root_of(url): _HEADER.fullmatch(line) for url, line in json.loads(text).items()}
        if all(keys.values()):
            return {root: {found[1]: found[2]} for root, found in keys.items() if found}
    raise PermanentError(
        'INGEST_ORIGIN_KEYS cannot be read. Write it as {"https://host": "Header-Name: key"}.'
    )

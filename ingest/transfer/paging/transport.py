"""`api+https://…` as a file: each page's array of rows, as the API wrote it, one after another."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

from ingest.core.model import AddressPolicy, RemoteFile
from ingest.core.settings import Settings
from ingest.transfer.http.transport import HttpTransport
from ingest.transfer.paging.fetcher import Fetcher
from ingest.transfer.paging.walks import Walk
from ingest.transfer.pool import Pool
from ingest.transfer.transport import Body, RequestContext, Resume


class PagedTransport:
    """Unlike other transports it retries, so that one failed page does not cost the others."""

    def __init__(self, settings: Settings, pool: Pool) -> None:
        self._settings = settings
        self._http = HttpTransport(settings, pool)

    def check_access(self, url: str, policy: AddressPolicy) -> None:
        """Each page's address is checked as its connection is made."""

    def stat(self, file: RemoteFile, context: RequestContext) -> RemoteFile:
        """One page's stamp says nothing of the others, so every run reads them all."""
        return file

    @contextmanager
    def open(
        self, file: RemoteFile, context: RequestContext, resume: Resume | None = None
    ) -> Iterator[Body]:
        fetcher = Fetcher(self._http, self._settings, context)
        walk = Walk(file.download_url.removeprefix("api+"), fetcher)
        yield Body(
            _chunks(walk, context.known_sha256),
            size=None,
            proof="rows" if walk.tally.totals else "format",
            findings=walk.findings,
        )


def _chunks(walk: Walk, known_sha256: str | None) -> Iterator[bytes]:
    digest = hashlib.sha256()
    for page in walk.pages():
        digest.update(chunk := page.text + b"\n")
        yield chunk
    walk.check_order(is_new=digest.hexdigest() != known_sha256)
    if not walk.tally.rows:
        yield b"[]\n"

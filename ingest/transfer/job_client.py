"""An origin client that remembers, for the length of one job, what it has learnt."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache

from ingest.core.errors import TransientError, UnreachableError
from ingest.core.interfaces import OriginClient, Reply
from ingest.core.model import Entry, RemoteFile
from ingest.core.urls import origin_of


class JobClient:
    """Fourteen SIA groups share one folder of 54,000 files: list it once.

    `silent` has the origins that did not answer. Each new try could cost a whole timeout.
    Those that are `given_up` have stayed so through all of a unit's retries.
    """

    def __init__(self, client: OriginClient) -> None:
        self.silent: dict[str, TransientError] = {}
        self.given_up: set[str] = set()
        self._client = client
        self._list_folder = lru_cache(maxsize=4)(client.list_folder)

    def list_folder(self, url: str) -> list[Entry]:
        with self._unless_silent(url):
            return self._list_folder(url)

    def get(self, url: str, secret_headers: Mapping[str, str] | None = None) -> Reply:
        return self._client.get(url, secret_headers)

    def get_page(self, url: str, linked_from: str | None = None) -> Reply | None:
        with self._unless_silent(url):
            return self._client.get_page(url, linked_from)

    def stat(self, file: RemoteFile) -> RemoteFile:
        return self._client.stat(file)

    @contextmanager
    def _unless_silent(self, url: str) -> Iterator[None]:
        if known := self.silent.get(origin_of(url)):
            raise UnreachableError(str(known))
        try:
            yield
        except UnreachableError as error:
            self.silent[origin_of(url)] = error
            raise

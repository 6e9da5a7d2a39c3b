"""A web server's directory index, as a folder or a glob."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import urlsplit

from ingest.core.errors import PermanentError, TransientError, UnreachableError
from ingest.core.interfaces import AbsentError, OriginClient
from ingest.core.model import Entry, RemoteFile, Unit
from ingest.core.settings import Settings
from ingest.core.urls import normalise, root_of, scheme_of
from ingest.core.value import replace
from ingest.sources.base import NothingListedError
from ingest.sources.files import FileSource, split_glob
from ingest.sources.naming import name_in
from ingest.sources.web.index_reader import IndexReader
from ingest.sources.web.page import why_not_a_table

# As Apache adds when a column's heading is clicked.
_SORTING = re.compile(r"([CNMSDOFV]=\w[;&]?)*")
_WILDCARD = re.compile(r"\*|\[[^/]+\]")


class GivesDataError(Exception):
    """The address looks like a folder or a glob, but is one file. An argument says where it is."""


def index_named_by(url: str) -> "IndexSource | None":
    """None if the address can only be a file's."""
    parts = urlsplit(url)
    if scheme_of(url) not in ("http", "https"):
        return None
    if _WILDCARD.search(parts.path) and "=" not in parts.query:
        return IndexSource(url, url.removeprefix(root_of(url)))  # Here `?` is a wildcard too.
    if parts.path.endswith("/") and _SORTING.fullmatch(parts.query):
        return IndexSource(url, parts.path)
    return None


class IndexSource(FileSource):
    def __init__(self, uri: str, path: str) -> None:
        names = path.removesuffix("/").split("/")[1:]
        fixed, pattern = split_glob(names, is_folder=path.endswith("/"))
        self._url = "/".join([root_of(uri), *fixed, ""])
        self._is_glob = bool(_WILDCARD.search(path))
        super().__init__(uri, self._url, tuple(name_in(name) for name in pattern))

    def units(self, client: OriginClient, settings: Settings, restricted: bool) -> Iterator[Unit]:
        """Raises GivesDataError before any unit, if at all."""
        try:
            units = list(super().units(client, settings, restricted))
        except UnreachableError:
            raise
        except (PermanentError, TransientError) as error:
            if self._is_glob and _gives_data(client, self.uri):
                raise GivesDataError from None
            if isinstance(error, NothingListedError):
                # An index empties when its disk is not mounted, so nothing is marked as missing.
                raise AbsentError(f"{self.uri}: the index lists no such file.") from None
            raise
        if self._is_glob and normalise(self.uri) in {unit.id for unit in units}:
            raise GivesDataError
        for unit in units:
            skip = unit.skip or why_not_a_table(unit.files[0].name, self.pattern[-1])
            yield replace(unit, skip=skip) if skip else unit

    def _find(self, client: OriginClient) -> Iterable[Entry]:
        reply = client.get_page(self._url)
        if reply is None and not self._is_glob:
            raise GivesDataError
        if reply is None:
            raise PermanentError(f"{self._url} is not a directory index, so no glob can be used.")
        self._reader = IndexReader(client, self._folder, reply, self.pattern[-1], self.findings)
        entries = self._listings[self.base] = self._reader.top
        return self._walk(client, entries, self.pattern, 0)

    def _list(self, client: OriginClient, folder: Entry) -> list[Entry]:
        return self._reader.list_folder(f"{folder.url}/")

    def _file_of(self, entry: Entry) -> RemoteFile:
        return self._reader.file_of(entry)


def _gives_data(client: OriginClient, url: str) -> bool:
    with suppress(PermanentError, TransientError):
        return client.get_page(url) is None
    return False

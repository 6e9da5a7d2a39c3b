"""An http or https address: one file, a directory index, or a portal's or a share's page."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from ingest.core.interfaces import OriginClient
from ingest.core.model import RemoteFile, Unit, UnitState
from ingest.core.settings import Settings
from ingest.core.text import safe_name
from ingest.core.urls import (
    if_signed,
    is_named_by_key,
    normalise,
    root_of,
    split_url,
    without_keys,
    without_signature,
)
from ingest.sources.base import Source
from ingest.sources.matching import StoredUnits
from ingest.sources.naming import dataset_of_folder, has_data_ending, stem_of
from ingest.sources.portals import ckan
from ingest.sources.portals.dadosgov import DadosGovSource
from ingest.sources.portals.portal import RESOURCE_FILTERS
from ingest.sources.portals.saude import SaudeSource
from ingest.sources.web.index import GivesDataError, index_named_by
from ingest.sources.web.nextcloud import share_named_by

_DATASET_PAGE = re.compile(
    r"(?P<prefix>.*)/(?P<kind>dataset|conjuntos-dados)/(?P<name>[\w-]+)"
    r"(?:/resource/(?P<resource>[\w-]+))?/?"
)


class UrlSource(Source):
    def __init__(self, uri: str) -> None:
        parts = split_url(uri)
        self._parts = parts._replace(path=parts.path or "/", fragment="")
        super().__init__(self._parts.geturl())
        self._id = normalise(self.uri)
        # Whether stored units that differ from it only in a key are this one under an older key.
        self._may_be_renewed = without_keys(self._id) != self._id and not is_named_by_key(self._id)
        self._index = share_named_by(self.uri) or index_named_by(self.uri)
        # The source that does the work, unless the address turns out to be one file.
        self._listing: Source | None = self._index

    def units(self, client: OriginClient, settings: Settings, restricted: bool) -> Iterator[Unit]:
        self._listing = self._find_portal(client, settings) or self._index
        address = self.uri
        if self._listing:
            self._listing.findings = self.findings
            try:
                yield from self._listing.units(client, settings, restricted)
                return
            except GivesDataError as file:
                self._listing, address = None, str(file) or address
        source = without_signature(self.uri)
        name = safe_name(unquote(urlsplit(source).path.rpartition("/")[2]))
        url = without_signature(address)
        yield Unit(
            id=self._id,
            source=source,
            signed_source=if_signed(self.uri),
            dataset=_dataset_of(self._id),
            name=stem_of(name),
            files=(RemoteFile(url=url, name=name, signed_url=if_signed(address)),),
            required=True,
        )

    def datasets(self) -> Collection[str]:
        if self._listing:
            return self._listing.datasets()
        return [_dataset_of(self._id)] if self._may_be_renewed else ()

    def covers(self, state: UnitState) -> bool:
        if self._listing and self._listing is not self._index:
            return self._listing.covers(state)
        if self._listing and self._listing.covers(state):
            return True
        file = state.published.files[0] if state.published else None
        last_url = (file.portal or file).url if file else state.unit_id
        ids = {normalise(state.unit_id), normalise(last_url)}
        is_older = self._may_be_renewed and without_keys(self._id) in map(without_keys, ids)
        return is_older or self._id in ids

    def stored_id(self, unit: Unit, stored: StoredUnits) -> str | None:
        """A web server has no listing to show that a name is gone, so few renames are certain."""
        if self._listing:
            return self._listing.stored_id(unit, stored)
        if not is_named_by_key(self._id):
            return stored.find_alike(unit.id, self.uri, _likeness)
        # Another token may be another file, so only their rows can show that the two are one.
        found = stored.find(unit.id)
        self._may_be_renewed = not (found and stored.is_published(found))
        return found

    def reconcile(self, units: Sequence[Unit], stored: StoredUnits) -> Sequence[Unit]:
        return self._listing.reconcile(units, stored) if self._listing else units

    @classmethod
    def secret_headers(
        cls, file: RemoteFile, settings: Settings, restricted: bool
    ) -> Mapping[str, str]:
        return ckan.CkanSource.secret_headers(file, settings, restricted)

    def _find_portal(self, client: OriginClient, settings: Settings) -> Source | None:
        page = _DATASET_PAGE.fullmatch(self._parts.path)
        if not page:
            return None
        root = root_of(self.uri)
        filters = [pair for pair in parse_qsl(self._parts.query) if pair[0] in RESOURCE_FILTERS]
        if page["resource"]:
            filters.append(("resource", page["resource"]))
        query = f"?{urlencode(filters)}" if filters else ""
        if root == root_of(settings.saude_url):
            return SaudeSource(f"saude:{page['name']}{query}")
        if root == root_of(settings.dadosgov_url):
            return DadosGovSource(f"dadosgov:{page['name']}{query}")
        if page["kind"] != "dataset":
            return None
        return ckan.recognise(f"{root}{page['prefix']}/dataset/{page['name']}{query}", client)


def _dataset_of(url: str) -> str:
    return dataset_of_folder(root_of(url) + urlsplit(url).path.rpartition("/")[0])


def _likeness(url: str) -> tuple[str, str]:
    """The URL with its accents composed, and a data file's ending in lower case. It has no key."""
    address, _, query = without_keys(url).partition("?")
    path = unicodedata.normalize("NFC", unquote(address, errors="surrogateescape"))
    stem, dot, ending = path.rpartition(".")
    return (stem + dot + ending.lower() if has_data_ending(path) else path), query

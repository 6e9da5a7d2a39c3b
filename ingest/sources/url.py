"""One file on the web, or a portal's page pasted from the browser."""

import re
from collections.abc import Collection, Iterator
from urllib.parse import parse_qsl, unquote, urlencode

from ingest.interfaces import OriginClient
from ingest.model import RemoteFile, Unit, UnitState
from ingest.settings import Settings
from ingest.sources.base import Source
from ingest.sources.naming import dataset_of_folder, root_of, split_url, stem_of
from ingest.sources.portals import ckan, dadosgov, saude
from ingest.sources.portals.portal import RESOURCE_FILTERS
from ingest.text import safe_name

_DATASET_PAGE = re.compile(
    r"(?P<prefix>.*)/(?P<kind>dataset|conjuntos-dados)/(?P<name>[\w-]+)"
    r"(?:/resource/(?P<resource>[\w-]+))?/?"
)


class UrlSource:
    is_local = False

    def __init__(self, spelling: str) -> None:
        parts = split_url(spelling)
        self._parts = parts._replace(path=parts.path or "/", fragment="")
        self.spelling = self._parts.geturl()
        self._portal: Source | None = None

    def units(self, browser: OriginClient, settings: Settings, restricted: bool) -> Iterator[Unit]:
        self._portal = self._find_portal(browser, settings)
        if self._portal:
            yield from self._portal.units(browser, settings, restricted)
            return
        folder, _, name = self._parts.path.rpartition("/")
        name = safe_name(unquote(name))
        yield Unit(
            id=self.spelling,
            source=self.spelling,
            dataset=dataset_of_folder(root_of(self.spelling) + folder),
            name=stem_of(name),
            files=(RemoteFile(url=self.spelling, name=name),),
        )

    def datasets(self) -> Collection[str]:
        return self._portal.datasets() if self._portal else ()

    def covers(self, standing: UnitState) -> bool:
        return self._portal.covers(standing) if self._portal else standing.unit_id == self.spelling

    def _find_portal(self, browser: OriginClient, settings: Settings) -> Source | None:
        page = _DATASET_PAGE.fullmatch(self._parts.path)
        if not page:
            return None
        root = root_of(self.spelling)
        filters = [pair for pair in parse_qsl(self._parts.query) if pair[0] in RESOURCE_FILTERS]
        if page["resource"]:
            filters.append(("resource", page["resource"]))
        query = f"?{urlencode(filters)}" if filters else ""
        if root == root_of(settings.saude_url):
            return saude.parse(f"saude:{page['name']}{query}")
        if root == root_of(settings.dadosgov_url):
            return dadosgov.parse(f"dadosgov:{page['name']}{query}")
        if page["kind"] != "dataset":
            return None
        return ckan.recognise(f"{root}{page['prefix']}/dataset/{page['name']}{query}", browser)

"""DATASUS's reference tables (`datasus:ref/…`) and TabWin kits (`datasus:kit/…`) as units."""

import re
import tomllib
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ingest.core.errors import UsageError
from ingest.core.interfaces import OriginClient
from ingest.core.model import Entry, Unit, UnitState
from ingest.core.options import ConvertOptions
from ingest.core.settings import Settings
from ingest.core.text import suggest
from ingest.core.urls import root_of
from ingest.core.value import replace
from ingest.sources.base import NothingListedError, Source, read_filters
from ingest.sources.datasus.catalogue import ROOT, Title
from ingest.sources.datasus.cnes_base import CnesBaseSource
from ingest.sources.datasus.copies import CopiedSource
from ingest.sources.datasus.editions import FILTERS, MonthlyArchives
from ingest.sources.datasus.query import read_query
from ingest.sources.datasus.sigtap import SigtapSource
from ingest.sources.datasus.source import DatasusSource
from ingest.sources.folders import age_key, list_if_present, named, remote_file

MUNICIPALITIES = "ref/municipalities"
POPULATION = "ref/population"
FACILITIES = "ref/facilities"

_TERRITORY_FOLDERS = ("/territorio/tabelas", f"{ROOT}/territorio/tabelas")
_TERRITORY = re.compile(r"(?:(\d\d)\W)?.*base_territorial.*\.zip", re.IGNORECASE)
# The first year of the preferred series. The older one serves only the years before it.
_FIRST_SVS_YEAR = 2000
_MONTHLY: dict[str, type[MonthlyArchives]] = {
    source.dataset: source for source in (SigtapSource, CnesBaseSource)
}


class Reference(NamedTuple):
    """`name` is also its dataset. `options` compile the file at `path`."""

    name: str
    title: Title
    options: ConvertOptions
    path: str

    @property
    def filters(self) -> list[str]:
        return list(FILTERS) if self.name in _MONTHLY else ["year"] * (self.name == POPULATION)


@cache
def references() -> dict[str, Reference]:
    entries = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {
        name: Reference(
            name,
            Title(*each["title"]),
            ConvertOptions(**each.get("options", {"format": "tabwin"})),
            each.get("path", ""),
        )
        for name, each in entries.items()
    }


def source_class(uri: str) -> type[Source]:
    return _MONTHLY.get(uri.partition(":")[2].partition("?")[0].strip("/").lower(), ReferenceSource)


class ReferenceSource(CopiedSource):
    """Its units have their own reading options, since their tables have a fixed shape."""

    def __init__(self, uri: str) -> None:
        super().__init__(uri)
        name, _, self._filters = uri.partition(":")[2].partition("?")
        if not (reference := references().get(name.strip("/").lower())):
            raise UsageError(
                f"DATASUS has no reference table {name!r}.{suggest(name, references())} "
                "`ingest sources` lists them all."
            )
        self._reference = reference
        if self._filters and not reference.filters:
            raise UsageError(f"{reference.name} is one table, and takes no filter.")
        read_filters(self._filters, reference.filters, uri)
        self._years = read_query(f"datasus:ibge/pops?{self._filters}")

    def offered(self, client: OriginClient, settings: Settings) -> Iterator[Unit]:
        if self._reference.name == POPULATION:
            yield from self._population(client, settings)
            return
        if not (entry := self._find(client, settings)):
            raise NothingListedError(f"{self.uri}: DATASUS does not list {self._reference.path}.")
        name = self._reference.name
        yield Unit(
            id=f"datasus:{name}",
            source=f"datasus:{name}",
            dataset=name,
            name=name.partition("/")[2],
            files=(remote_file(entry),),
            options=self._reference.options,
        )

    def lacking(self, unit_ids: Collection[str]) -> list[str]:
        years = map(str, sorted(self._years.named_years))
        return [year for year in years if f"datasus:{POPULATION}/{year}" not in unit_ids]

    def datasets(self) -> Collection[str]:
        return [self._reference.name]

    def covers(self, state: UnitState) -> bool:
        year = state.partitions.get("year", "")
        is_wanted = not (year and self._years.years) or int(year) in self._years.years
        return is_wanted and state.unit_id == f"datasus:{self._reference.name}/{year}".rstrip("/")

    def _find(self, client: OriginClient, settings: Settings) -> Entry | None:
        if self._reference.name == FACILITIES:
            months = CnesBaseSource(self.uri).newest_editions(client, settings)
            return months[max(months)] if months else None
        root = root_of(settings.datasus_url)
        folder, _, file = self._reference.path.rpartition("/")
        entry = _newest_territory(client, root) if self._reference.name == MUNICIPALITIES else None
        return entry or next(iter(named(_list(client, f"{root}{ROOT}/{folder}"), file)), None)

    def _population(self, client: OriginClient, settings: Settings) -> Iterator[Unit]:
        found = set()
        for group, is_older in (("ibge/pops", False), ("ibge/pop", True)):
            source = DatasusSource(f"datasus:{group}?{self._filters}")
            try:
                units = [unit for unit in source.offered(client, settings) if not unit.skip]
            except NothingListedError:
                continue
            for unit in units:
                if ((year := int(unit.partitions["year"])) < _FIRST_SVS_YEAR) == is_older:
                    found.add(year)
                    yield replace(
                        unit,
                        id=f"datasus:{POPULATION}/{year}",
                        source=f"datasus:{POPULATION}?year={year}",
                        dataset=POPULATION,
                        options=self._reference.options,
                    )
        if not found:
            raise NothingListedError(f"{self.uri}: DATASUS lists no such file.")


def _list(client: OriginClient, folder: str) -> list[Entry]:
    return list_if_present(client, f"{folder.rstrip('/')}/") or []


def _newest_territory(client: OriginClient, root: str) -> Entry | None:
    """There is a folder for each year, and in it an archive whose name starts with its month."""
    for path in _TERRITORY_FOLDERS:
        entries = _list(client, f"{root}{path}")
        years = [each for each in entries if each.is_folder and re.fullmatch(r"\d{4}", each.name)]
        for year in sorted(years, key=lambda each: each.name, reverse=True):
            if found := _newest_archive(_list(client, year.url)):
                return found
        if found := _newest_archive(entries):
            return found
    return None


def _newest_archive(entries: list[Entry]) -> Entry | None:
    months = {
        entry: int(found[1] or 0)
        for entry in entries
        if not entry.is_folder and (found := _TERRITORY.fullmatch(entry.name))
    }
    return min(months, key=lambda entry: (-months[entry], age_key(entry)), default=None)

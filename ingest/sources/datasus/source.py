"""A group of DATASUS as units: one for each place and period, with all its parts."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from ingest.interfaces import OriginClient
from ingest.model import Entry, Release, Unit, UnitState
from ingest.settings import Settings
from ingest.sources.base import NothingListedError
from ingest.sources.datasus.catalogue import ABROAD, NATIONAL, ROOT, STATES
from ingest.sources.datasus.names import Slice, names_in
from ingest.sources.datasus.parts import Offer, choose
from ingest.sources.datasus.query import Query, read_query
from ingest.sources.files import remote_file
from ingest.sources.folders import list_if_present
from ingest.sources.naming import root_of, stem_of

_MAX_SHRINK = 0.2
_UNIT_ID = re.compile(r"datasus:(\w+/\w+)/(\w\w)/(\d{4})(?:-(\d\d))?")
_ON_REQUEST = {
    NATIONAL: "A national file repeats the states' rows. For a dataset of its own, add state=BR.",
    ABROAD: "EX (abroad) is not a state. For a dataset of its own, add state=EX.",
}


def parse(spelling: str) -> "DatasusSource":
    return DatasusSource(spelling, read_query(spelling))


@dataclass(frozen=True)
class DatasusSource:
    spelling: str
    query: Query
    is_local = False

    def units(self, browser: OriginClient, settings: Settings, restricted: bool) -> Iterator[Unit]:
        offers, left = self._list(browser, settings)
        if not offers:
            note = f" It has {left[0][0].name}, which was left: {left[0][1]}" if left else ""
            raise NothingListedError(f"{self.spelling}: DATASUS lists no such file.{note}")
        for where in sorted(offers, key=lambda at: (-at.year, -(at.month or 0), at.place)):
            yield from self._units_of(where, offers.pop(where))
        for entry, reason in left:
            yield self._skipped(entry, reason)

    def datasets(self) -> Collection[str]:
        return {self.query.group.dataset(place) for place in self.query.places}

    def covers(self, standing: UnitState) -> bool:
        found = _UNIT_ID.fullmatch(standing.unit_id)
        if not found or found[1] != self.query.group.name:
            return False
        release = standing.published.release if standing.published else None
        if release and self.query.release not in (None, release):
            return False
        where = Slice(int(found[3]), int(found[4]) if found[4] else None, found[2])
        return where.place in self.query.places and self.query.wants_period(where)

    def _list(
        self, browser: OriginClient, settings: Settings
    ) -> tuple[dict[Slice, list[Offer]], list[tuple[Entry, str]]]:
        query = self.query
        offers: dict[Slice, list[Offer]] = {}
        left = []
        for folder in filter(query.needs, query.group.folders):
            names = names_in(folder.path)
            for entry in _files_in(folder.path, browser, settings):
                name = names.read(entry.name)
                if isinstance(name, str):
                    left.append((entry, name))
                elif name.group is query.group and query.wants_period(name.slice):
                    if name.slice.place in query.places:
                        offer = Offer(entry, name, folder.preliminary)
                        offers.setdefault(name.slice, []).append(offer)
                    elif query.places == STATES.keys():
                        left.append((entry, _ON_REQUEST[name.slice.place]))
        return offers, left

    def _units_of(self, where: Slice, offers: list[Offer]) -> Iterator[Unit]:
        group = self.query.group
        choice = choose(offers)
        partitions = {"state": where.place} if where.place in STATES else {}
        partitions["year"] = period = str(where.year)
        source = f"datasus:{group.name}?state={where.place}&year={where.year}"
        if where.month:
            partitions["month"] = str(where.month)
            period += f"-{where.month:02}"
            source += f"&month={where.month}"
        release: Release = "preliminary" if choice.taken[0].preliminary else "final"
        yield Unit(
            id=f"datasus:{group.name}/{where.place}/{period}",
            source=f"{source}&release={release}" if self.query.release else source,
            dataset=group.dataset(where.place),
            name=choice.taken[0].name.stem,
            files=tuple(remote_file(offer.entry) for offer in choice.taken),
            partitions=partitions,
            release=release if group.has_releases else None,
            max_shrink=_MAX_SHRINK,
            warnings=tuple(choice.warnings),
            hold=choice.hold,
        )
        for offer, reason in choice.left:
            yield self._skipped(offer.entry, reason)

    def _skipped(self, entry: Entry, reason: str) -> Unit:
        return Unit(
            id=f"left:{entry.url}",
            source=self.spelling,
            dataset=self.query.group.name,
            name=stem_of(entry.name),
            files=(remote_file(entry),),
            skip=reason,
        )


def _files_in(path: str, browser: OriginClient, settings: Settings) -> list[Entry]:
    entries = list_if_present(browser, f"{root_of(settings.datasus_url)}{ROOT}/{path}/")
    return [entry for entry in entries or [] if not entry.is_folder]

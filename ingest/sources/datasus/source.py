"""A group of DATASUS as units: one for each place and period, with all its parts."""

import re
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime

from ingest.core.interfaces import OriginClient
from ingest.core.model import Entry, Published, Release, Unit, UnitState
from ingest.core.settings import Settings
from ingest.core.urls import root_of, without_signature
from ingest.sources.base import NothingListedError
from ingest.sources.datasus import republish_rules
from ingest.sources.datasus.absences import absent
from ingest.sources.datasus.catalogue import ABROAD, NATIONAL, ROOT, STATES
from ingest.sources.datasus.copies import CopiedSource, CopyClient
from ingest.sources.datasus.names import Period, Slice, names_in
from ingest.sources.datasus.parts import Choice, OfferedFile, choose, doubt_of_last_part
from ingest.sources.datasus.query import read_query
from ingest.sources.folders import list_if_present, remote_file
from ingest.sources.naming import stem_of

_UNIT_ID = re.compile(r"datasus:(\w+/\w+)/(\w\w)/(\d{4})(?:-(\d\d))?")
_ON_REQUEST = {
    NATIONAL: "A national file repeats the states' rows. For a dataset of its own, add state=BR.",
    ABROAD: "EX (abroad) is not a state. For a dataset of its own, add state=EX.",
}


class DatasusSource(CopiedSource):
    def __init__(self, uri: str) -> None:
        super().__init__(uri)
        self.query = read_query(uri)
        self._periods: set[Period] = set()
        # The parts in the last listing, whatever periods are asked for.
        self._parts: dict[Slice, list[OfferedFile]] = {}

    def offered(self, client: OriginClient, settings: Settings) -> Iterator[Unit]:
        if self.query.last:
            self.query = self.query.with_newest(self._periods_of_places(client, settings))
        offers, left = self._list(client, settings)
        if not offers:
            hint = f" It has {left[0][0].name}, which was left: {left[0][1]}" if left else ""
            raise NothingListedError(f"{self.uri}: DATASUS lists no such file.{hint}")
        for where in sorted(offers, key=lambda at: (-at.year, -(at.month or 0), at.place)):
            yield from self._units_of(where, self._choose(where, offers.pop(where), client))
        for entry, reason in left:
            yield self._skipped(entry, reason)

    def lacking(self, unit_ids: Collection[str]) -> list[str]:
        slices = list(filter(None, map(self._slice_of, unit_ids)))
        return absent(self.query, slices, self._periods, datetime.now(UTC).date())

    def datasets(self) -> Collection[str]:
        return {self.query.group.dataset(place) for place in self.query.places}

    def covers(self, state: UnitState) -> bool:
        where = self._slice_of(state.unit_id)
        if not where or self.query.last:
            return False
        release = state.published.release if state.published else None
        if release and self.query.release not in (None, release):
            return False
        return self.query.wants_period(where)

    def take_newest_of(self, unit_ids: Iterable[str]) -> None:
        """Settle `last` by these stored units, for when the origin cannot be asked."""
        slices = filter(None, map(self._slice_of, unit_ids))
        self.query = self.query.with_newest({where.period for where in slices})

    def _slice_of(self, unit_id: str) -> Slice | None:
        """None for a unit of another group or place."""
        found = _UNIT_ID.fullmatch(unit_id)
        if not found or found[1] != self.query.group.name or found[2] not in self.query.places:
            return None
        return Slice(int(found[3]), int(found[4]) if found[4] else None, found[2])

    @classmethod
    def review(cls, unit: Unit, published: Published) -> Unit:
        return republish_rules.review(unit, published)

    def _periods_of_places(self, client: OriginClient, settings: Settings) -> set[Period]:
        query = self.query
        return {
            name.slice.period
            for folder in filter(query.needs, query.group.folders)
            for entry in _files_in(folder.path, client, settings)
            if not isinstance(name := names_in(folder.path).read(entry.name), str)
            and name.group.name == query.group.name
            and name.slice.place in query.places
        }

    def _list(
        self, client: OriginClient, settings: Settings
    ) -> tuple[dict[Slice, list[OfferedFile]], list[tuple[Entry, str]]]:
        query = self.query
        offers: dict[Slice, list[OfferedFile]] = {}
        left, self._parts = [], {}
        for folder in filter(query.needs, query.group.folders):
            names = names_in(folder.path)
            for entry in _files_in(folder.path, client, settings):
                name = names.read(entry.name)
                if isinstance(name, str):
                    left.append((entry, name))
                elif name.group.name == query.group.name:
                    self._periods.add(name.slice.period)
                    offer = OfferedFile(entry, name, folder.preliminary)
                    if name.part:
                        self._parts.setdefault(name.slice, []).append(offer)
                    if not query.wants_period(name.slice):
                        continue
                    if name.slice.place in query.places:
                        offers.setdefault(name.slice, []).append(offer)
                    elif query.places == STATES.keys():
                        left.append((entry, _ON_REQUEST[name.slice.place]))
        return offers, left

    def _choose(self, where: Slice, offers: list[OfferedFile], client: OriginClient) -> Choice:
        def size_of(entry: Entry) -> int:
            return entry.size or client.stat(remote_file(entry)).size or 0

        is_copy = isinstance(client, CopyClient)
        choice = choose(offers, is_copy)
        if not is_copy or choice.hold or where.month_before not in self._parts:
            return choice
        before = choose(self._parts[where.month_before], is_copy).taken
        return choice._replace(hold=doubt_of_last_part(choice.taken, before, size_of))

    def _units_of(self, where: Slice, choice: Choice) -> Iterator[Unit]:
        group = self.query.group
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
            findings=tuple(choice.notes),
            hold=choice.hold,
        )
        for offer, reason in choice.left:
            yield self._skipped(offer.entry, reason)

    def _skipped(self, entry: Entry, reason: str) -> Unit:
        return Unit(
            id=f"left:{without_signature(entry.url)}",
            source=self.uri,
            dataset=self.query.group.name,
            name=stem_of(entry.name),
            files=(remote_file(entry),),
            skip=reason,
        )


def _files_in(path: str, client: OriginClient, settings: Settings) -> list[Entry]:
    entries = list_if_present(client, f"{root_of(settings.datasus_url)}{ROOT}/{path}/")
    return [entry for entry in entries or [] if not entry.is_folder]

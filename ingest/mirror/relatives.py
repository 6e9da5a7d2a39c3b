"""Which units may hold the same rows, judged by their names and their times at the origin."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from heapq import nlargest
from operator import itemgetter
from typing import NamedTuple

from ingest.core.editions import is_alias, roles_of, series_of, shared_start, wholes_of, words_of
from ingest.core.model import RemoteFile, Unit
from ingest.lake.metadata.manifest import Manifest
from ingest.lake.reports.doubles import file_of, folder_of, were_side_by_side
from ingest.sources.naming import ARCHIVE_ENDINGS, TABLE_ENDINGS, stem_of

# Each costs a reading of its rows.
_MOST_COMPARED = 4
_NEIGHBOURS = 30
# A whole is read once for each part. With more parts, `likely_whole` finds it.
_MOST_PARTS = 200


class Relative(NamedTuple):
    """A unit as the origin lists it, or as the lake last fetched it."""

    id: str
    partitions: Mapping[str, str]
    file: RemoteFile

    @property
    def place(self) -> Hashable:
        """Its partition and its folder."""
        return frozenset(self.partitions.items()), folder_of(self.id, self.file)


def containers(members: Iterable[Relative], *, twins: bool = False) -> dict[str, list[str]]:
    """By id, the units that may have all of a unit's rows, the likeliest first.

    They are the files that an alias may copy, and the whole beside a part. Sources choose among
    `twins` themselves, so only older lakes have those.
    """
    folders: dict[Hashable, list[Relative]] = defaultdict(list)
    for member in members:
        folders[member.place].append(member)
    found = {}
    for folder in (each for each in folders.values() if len(each) > 1):
        by_words: dict[tuple[str, ...], list[Relative]] = defaultdict(list)
        stems = {member.id: stem_of(member.file.name) for member in folder}
        for member in sorted(folder, key=_format_rank):
            for role in (words_of(stems[member.id]), *roles_of(stems[member.id])):
                by_words[role].append(member)
        dated = [each for each in folder if not is_alias(stems[each.id])]
        for member in folder:
            stem = stems[member.id]
            names = dict.fromkeys(wholes_of(stem, member.file.name))
            others = [each for name in names for each in by_words.get(name, ())]
            if is_alias(stem):
                others += _copied_by(member, dated)
            if twins and (best := by_words[words_of(stem)][0]) is not member:
                others += [best] if _format_rank(best) < _format_rank(member) else []
            if others:
                found[member.id] = [each.id for each in others[:_MOST_COMPARED]]
    parts = Counter(whole for wholes in found.values() for whole in wholes)
    few = {part: [w for w in wholes if parts[w] <= _MOST_PARTS] for part, wholes in found.items()}
    return {part: wholes for part, wholes in few.items() if wholes}


def likely_whole(units: Sequence[Manifest]) -> tuple[Manifest, list[Manifest]]:
    """The largest of a folder's units, and the others if they have about as many rows together."""
    rows = {unit.unit_id: unit.versions[-1].rows for unit in units}
    largest = max(units, key=lambda unit: rows[unit.unit_id])
    others = [unit for unit in units if unit is not largest]
    own = rows[largest.unit_id]
    is_sum = len(others) > 1 and abs(sum(rows.values()) - 2 * own) <= own / 10
    return largest, others if is_sum else []


def _copied_by(alias: Relative, dated: Sequence[Relative]) -> list[Relative]:
    def likeness(other: Relative) -> tuple[bool, float, str]:
        time = other.file.modified.timestamp() if other.file.modified else 0
        return other.file.size == alias.file.size, time, other.file.name

    return nlargest(_MOST_COMPARED, dated, key=likeness)


def _format_rank(member: Relative) -> int:
    endings = (*TABLE_ENDINGS, *ARCHIVE_ENDINGS)
    ending = member.file.name.rpartition(".")[2].lower()
    return endings.index(ending) if ending in endings else len(endings)


class Editions:
    """Published units, by partition and by name. No look-up grows with their number."""

    def __init__(self, manifests: Iterable[Manifest]) -> None:
        self._groups: dict[Hashable, list[tuple[str, Manifest]]] = defaultdict(list)
        named = [(file_of(m).name, m) for m in manifests if m.current and m.current.rows]
        for name, manifest in sorted(named, key=itemgetter(0)):
            self._groups[_series(manifest.partitions, name)].append((name, manifest))
        self._latest: dict[Hashable, list[Manifest]] = defaultdict(list)
        for _, manifest in sorted(named, key=lambda pair: -_left_at(pair[1])):
            self._latest[frozenset(manifest.partitions.items())].append(manifest)

    def of(self, unit: Unit) -> list[Manifest]:
        """Those with its name, but for dates and numbers. The closest names come first."""
        return self._around(unit.partitions, unit.files[0].name)

    def beside(self, gone: Manifest, listed: Collection[str] = ()) -> list[Manifest]:
        """Other editions of its name that are `listed`, or that the origin once had beside it."""
        return [
            other
            for other in self._around(gone.partitions, file_of(gone).name)
            if other is not gone and (other.unit_id in listed or were_side_by_side(other, gone))
        ][:_MOST_COMPARED]

    def likeliest_before(self, unit: Unit) -> list[Manifest]:
        """If these have left the origin: those that a new unit is likeliest to continue."""
        file, editions = unit.files[0], self.of(unit)
        latest = self._latest.get(frozenset(unit.partitions.items()), [])[:_NEIGHBOURS]
        closeness = {old.unit_id: -place for place, old in enumerate(editions)}

        def likeness(old: Manifest) -> tuple[bool, bool, bool, float, int]:
            was, place = file_of(old), closeness.get(old.unit_id)
            is_same = was.name == file.name, was.size == file.size
            return *is_same, place is not None, _left_at(old), place or 0

        candidates = {old.unit_id: old for old in (*editions, *latest)}
        return nlargest(_MOST_COMPARED, candidates.values(), key=likeness)

    def _around(self, partitions: Mapping[str, str], name: str) -> list[Manifest]:
        group = self._groups.get(_series(partitions, name), [])
        at = bisect_left(group, name, key=itemgetter(0))
        near = group[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS]
        return [unit for _, unit in sorted(near, key=lambda pair: -shared_start(pair[0], name))]


def _series(partitions: Mapping[str, str], name: str) -> Hashable:
    return frozenset(partitions.items()), series_of(stem_of(name))


def _left_at(unit: Manifest) -> float:
    """A unit with no mark has left just now."""
    return unit.missing_since.timestamp() if unit.missing_since else math.inf

"""Which units may hold the same rows, judged by their names and their times at the origin."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from ingest.core.editions import is_alias, series_of, shared_start, wholes_of, words_of
from ingest.core.model import RemoteFile, Unit
from ingest.lake.metadata.manifest import Manifest
from ingest.lake.reports.doubles import file_of, folder_of, were_side_by_side
from ingest.mirror.work import Predecessor
from ingest.sources.naming import ARCHIVE_ENDINGS, TABLE_ENDINGS, stem_of

# Each costs a reading of its rows.
_MOST_COMPARED = 4


class Relative(NamedTuple):
    """A unit as the origin lists it, or as the lake last fetched it."""

    id: str
    partitions: Mapping[str, str]
    file: RemoteFile


def containers(members: Iterable[Relative], *, twins: bool = False) -> dict[str, list[str]]:
    """By id, the units that may have all of a unit's rows, the likeliest first.

    They are the files that an alias may copy, and the whole beside a part. Sources choose among
    `twins` themselves, so only older lakes have those.
    """
    folders: dict[Hashable, list[Relative]] = defaultdict(list)
    for member in members:
        place = folder_of(member.id, member.file)
        folders[frozenset(member.partitions.items()), place].append(member)
    found = {}
    for folder in (each for each in folders.values() if len(each) > 1):
        by_words: dict[tuple[str, ...], list[Relative]] = defaultdict(list)
        for member in sorted(folder, key=_format_rank):
            by_words[tuple(words_of(stem_of(member.file.name)))].append(member)
        for member in folder:
            stem = stem_of(member.file.name)
            others = [each for name in wholes_of(stem) for each in by_words.get(name, ())]
            if is_alias(stem):
                others += _copied_by(member, folder)
            if twins and (best := by_words[tuple(words_of(stem))][0]) is not member:
                others += [best] if _format_rank(best) < _format_rank(member) else []
            if others:
                found[member.id] = [each.id for each in others[:_MOST_COMPARED]]
    return found


def _copied_by(alias: Relative, folder: Sequence[Relative]) -> list[Relative]:
    def likeness(other: Relative) -> tuple[bool, float, str]:
        time = other.file.modified.timestamp() if other.file.modified else 0
        return other.file.size == alias.file.size, time, other.file.name

    dated = (each for each in folder if not is_alias(stem_of(each.file.name)))
    return sorted(dated, key=likeness, reverse=True)


def _format_rank(member: Relative) -> int:
    endings = (*TABLE_ENDINGS, *ARCHIVE_ENDINGS)
    ending = member.file.name.rpartition(".")[2].lower()
    return endings.index(ending) if ending in endings else len(endings)


class Editions:
    """A dataset's published units, by partition and by their names without dates."""

    def __init__(self, manifests: Iterable[Manifest]) -> None:
        self._series: dict[Hashable, list[Manifest]] = defaultdict(list)
        for manifest in manifests:
            if manifest.current and manifest.current.rows:
                self._series[_series(manifest.partitions, file_of(manifest))].append(manifest)

    def of(self, unit: Unit) -> list[Manifest]:
        """The closest names first."""
        return _closest(
            unit.files[0], self._series.get(_series(unit.partitions, unit.files[0]), [])
        )

    def beside(self, gone: Manifest, listed: Collection[str] = ()) -> list[Manifest]:
        """Other editions of its name that are `listed`, or that the origin once had beside it."""
        others = [
            other
            for other in self._series[_series(gone.partitions, file_of(gone))]
            if other is not gone and (other.unit_id in listed or were_side_by_side(other, gone))
        ]
        return _closest(file_of(gone), others)

    def predecessors(
        self, unit: Unit, gone: Iterable[Manifest], listed: Collection[str]
    ) -> tuple[Predecessor, ...]:
        """Of the units that left the origin, those that this new one is likeliest to continue."""
        file = unit.files[0]
        series = _series(unit.partitions, file)

        def likeness(old: Manifest) -> tuple[bool, bool, bool, float, int]:
            was = file_of(old)
            return (
                was.name == file.name,
                was.size == file.size,
                _series(old.partitions, was) == series,
                old.missing_since.timestamp() if old.missing_since else float("inf"),
                shared_start(was.name, file.name),
            )

        alike = (old for old in gone if old.partitions == unit.partitions)
        return tuple(
            Predecessor(
                unit_id=old.unit_id,
                listed_as=old.listed_as,
                beside=tuple(other.unit_id for other in self.beside(old, listed)),
            )
            for old in sorted(alike, key=likeness, reverse=True)[:_MOST_COMPARED]
        )


def _series(partitions: Mapping[str, str], file: RemoteFile) -> Hashable:
    return frozenset(partitions.items()), series_of(stem_of(file.name))


def _closest(file: RemoteFile, others: Iterable[Manifest]) -> list[Manifest]:
    def closeness(other: Manifest) -> tuple[int, float]:
        shared = shared_start(file.name, file_of(other).name)
        return -shared, abs(file_of(other).size - (file.size or 0))

    return sorted(others, key=closeness)[:_MOST_COMPARED]

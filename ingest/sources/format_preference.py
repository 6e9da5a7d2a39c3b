"""One table offered in several formats must reach the lake once, even as the offer changes."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import NamedTuple

from ingest.core.model import RemoteFile, Unit
from ingest.core.urls import without_keys
from ingest.core.value import replace
from ingest.sources.matching import StoredUnits
from ingest.sources.naming import BEST_FIRST, endings_of, name_in

OTHER_FORMAT = "The same table comes in several formats:"


class Edition(NamedTuple):
    """One format of a table. Two editions are of one table if they share any of their `marks`."""

    format: str
    marks: Collection[Hashable]


EditionOf = Callable[[str, RemoteFile], Edition | None]


def edition_of_file(unit_id: str, file: RemoteFile) -> Edition | None:
    """In a folder or on a page, twins have addresses that differ only in the file's endings."""
    endings = endings_of(file.name).lower()
    if not endings or ".xml" in endings:
        return None
    name = file.name.casefold()
    before, _, after = name_in(without_keys(file.url)).casefold().rpartition(name)
    return Edition(endings[1:], [(before, name.removesuffix(endings), after)])


def with_one_format(units: Sequence[Unit]) -> list[Unit]:
    """Of each set of twins, those that are not in the best format get a `skip`."""
    twins: dict[Hashable, list[tuple[str, Unit]]] = defaultdict(list)
    for unit in units:
        if not (unit.skip or unit.error) and (edition := edition_of_file(unit.id, unit.files[0])):
            twins[tuple(edition.marks)].append((edition.format, unit))
    skips: dict[str, str] = {}
    for offered in twins.values():
        files = [unit.files[0] for _, unit in offered]
        tables = [each for each in offered if not _describes(each[1].files[0], files)]
        best = min((format_ for format_, _ in tables), key=_rank)
        skips |= {unit.id: best.upper() for format_, unit in offered if format_ != best}
    return [
        replace(unit, skip=f"{OTHER_FORMAT} {skips[unit.id]} is taken instead.")
        if unit.id in skips
        else unit
        for unit in units
    ]


def _rank(format_: str) -> tuple[int, int, str]:
    """A table's format counts before its wrapping: CSV.GZ is better than JSON."""
    return BEST_FIRST.index(format_.partition(".")[0]), format_.count("."), format_


def _describes(file: RemoteFile, twins: Sequence[RemoteFile]) -> bool:
    """A plain text that is far smaller than its twin is about the table, as its metadata is."""
    largest = max(twin.size or 0 for twin in twins)
    is_plain = file.name.lower().endswith((".csv", ".tsv", ".json"))
    return bool(is_plain and file.size and largest > max(20 * file.size, 1 << 16))


def keep_published_formats(
    units: Sequence[Unit],
    stored: StoredUnits,
    edition_of: EditionOf,
) -> list[Unit]:
    """Stay with the format that a dataset already has, when a better one appears or it vanishes.

    Each format has an identity of its own, so taking the other would publish its rows twice.
    """
    if all(stored.is_published(unit.id) and not unit.skip for unit in units):
        return list(units)
    editions = {unit.id: edition_of(unit.id, unit.files[0]) for unit in units}
    # As they were published, and as they are listed now: a title or a format may have changed.
    before = stored.derived(_formats_by_mark, edition_of)
    now: dict[Hashable, set[str]] = defaultdict(set)
    for unit_id, listed in editions.items():
        if listed and stored.is_published(unit_id):
            for mark in listed.marks:
                now[mark].add(listed.format)

    def settle(unit: Unit) -> Unit:
        if stored.is_published(unit.id):
            return replace(unit, skip=None) if (unit.skip or "").startswith(OTHER_FORMAT) else unit
        edition = editions[unit.id]
        if unit.skip or not edition:
            return unit
        published = {
            each for mark in edition.marks for each in now[mark] or before.get(mark, set())
        }
        if not published or edition.format in published:
            return unit
        return replace(
            unit,
            skip=f"{OTHER_FORMAT} {min(published).upper()} is already published."
            " To change, retire that one with `ingest rm`.",
        )

    return [settle(unit) for unit in units]


def _formats_by_mark(stored: StoredUnits, edition_of: EditionOf) -> dict[Hashable, set[str]]:
    formats: dict[Hashable, set[str]] = defaultdict(set)
    for unit_id, state in stored.states.items():
        if state.published and (edition := edition_of(unit_id, state.published.files[0])):
            for mark in edition.marks:
                formats[mark].add(edition.format)
    return formats

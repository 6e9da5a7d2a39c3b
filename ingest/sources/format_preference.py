"""One table offered in several formats must reach the lake once, even as the offer changes."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import NamedTuple

from ingest.core.model import RemoteFile, Unit
from ingest.core.value import replace
from ingest.sources.matching import StoredUnits

OTHER_FORMAT = "The same table comes in several formats:"


class Edition(NamedTuple):
    """One format of a table. Two editions are of one table if they share any of their `marks`."""

    format: str
    marks: Collection[Hashable]


def keep_published_formats(
    units: Sequence[Unit],
    stored: StoredUnits,
    edition_of: Callable[[str, RemoteFile], Edition | None],
) -> list[Unit]:
    """Stay with the format that a dataset already has, when a better one appears or it vanishes.

    Each format has an identity of its own, so taking the other would publish its rows twice.
    """
    editions = {unit.id: edition_of(unit.id, unit.files[0]) for unit in units}
    is_settled = all(stored.is_published(unit.id) and not unit.skip for unit in units)
    if is_settled or not any(editions.values()):
        return list(units)
    formats: dict[Hashable, set[str]] = defaultdict(set)
    for unit_id, state in stored.states.items():
        if state.published:
            # As it was published, and as it is listed now: its title may have changed.
            versions = edition_of(unit_id, state.published.files[0]), editions.get(unit_id)
            for edition in filter(None, versions):
                for mark in edition.marks:
                    formats[mark].add(edition.format)

    def settle(unit: Unit) -> Unit:
        if stored.is_published(unit.id):
            return replace(unit, skip=None) if (unit.skip or "").startswith(OTHER_FORMAT) else unit
        edition = editions[unit.id]
        if unit.skip or not edition:
            return unit
        published = {format_ for mark in edition.marks for format_ in formats.get(mark, ())}
        if not published or edition.format in published:
            return unit
        return replace(
            unit,
            skip=f"{OTHER_FORMAT} {min(published).upper()} is already published."
            " To change, retire that one with `ingest rm`.",
        )

    return [settle(unit) for unit in units]

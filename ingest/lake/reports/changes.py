"""What a consumer has yet to load: the units that changed since its cursor."""

import hashlib
import zlib
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from typing import Literal

from ingest.core.errors import PermanentError, UsageError
from ingest.core.text import plural
from ingest.core.urls import without_signature
from ingest.core.value import Value
from ingest.lake.metadata import catalog
from ingest.lake.metadata.manifest import Manifest
from ingest.lake.reports.cursor import Cursor, Event
from ingest.lake.storage.base import Store

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class UnitChange(Value):
    """A unit as it is now. A removed one has no rows, and the `outputs` that it last had."""

    dataset: str
    unit: str
    name: str
    kind: Literal["added", "replaced", "removed"]
    rows: int
    partitions: dict[str, str]
    outputs: tuple[str, ...]
    published_at: datetime


class Changes(Value):
    """`more` says that the limit left some changes for the next call.

    `reset` says that the lake has lost history that the cursor covered, so all is listed again.
    """

    changes: tuple[UnitChange, ...]
    cursor: str
    more: bool
    reset: bool


def changes(store: Store, dataset: str | None, after: str | None, limit: int | None) -> Changes:
    """One entry for each changed unit, in the order of their first unseen changes."""
    if limit is not None and limit < 1:
        raise UsageError(f"The limit must be 1 or more, not {limit}.")
    scope = zlib.crc32((dataset or "").strip("/").encode(errors="replace"))
    cursor = Cursor.parse(after) if after else Cursor.of(scope, [])
    if cursor.scope != scope:
        raise UsageError(
            "That cursor was given for another choice of datasets. Ask for the same dataset as "
            "then, or give no cursor to start from the beginning."
        )
    owners = {event: unit for unit in _manifests(store, dataset) for event, _ in _events(unit)}
    events = sorted(owners)
    seen, is_reset = cursor.seen(events)

    listed: dict[str, UnitChange] = {}
    covered = set(seen)
    for event in (event for event in events if event.id not in seen):
        unit = owners[event]
        # A consumer without a cursor has nothing to remove.
        if unit.key not in listed and (after or unit.current):
            if len(listed) == limit:
                break
            listed[unit.key] = _change(unit, seen)
        covered.add(event.id)
    return Changes(
        changes=tuple(listed.values()),
        cursor=str(Cursor.of(scope, [event for event in events if event.id in covered])),
        more=len(covered) < len(events),
        reset=is_reset,
    )


def _manifests(store: Store, dataset: str | None) -> Iterator[Manifest]:
    for name in catalog.select(store, dataset):
        units = catalog.read(store, name)
        if units.unreadable:
            raise PermanentError(
                f"{name} has {plural(len(units.unreadable), 'unreadable manifest')}, so its "
                "changes are not known. Run `ingest verify`, and then ask with the same cursor."
            )
        yield from units.manifests


def _events(unit: Manifest) -> Iterator[tuple[Event, bool | None]]:
    """Oldest first, each with whether the unit had data after it. `gc` keeps all these records.

    Changes of partitions come last, and say nothing about data.
    """
    for version in unit.versions:
        for moment, has_data in ((version.published_at, True), (version.retired_at, False)):
            if moment:
                yield _event(moment, f"{version.commit} {version.number} {has_data}"), has_data
    for number, moment in enumerate(unit.repartitioned_at):
        yield _event(moment, f"{unit.tag} partitions {number}"), None


def _event(moment: datetime, name: str) -> Event:
    """The time is no part of the id: a commit that a repair finishes gets another."""
    digest = hashlib.sha256(name.encode()).digest()
    return Event((moment - _EPOCH) // timedelta(microseconds=1), int.from_bytes(digest[:8]))


def _change(unit: Manifest, seen: Collection[int]) -> UnitChange:
    last = unit.versions[-1]
    states = [state for event, state in _events(unit) if event.id in seen and state is not None]
    is_loaded = bool(states) and states[-1]
    return UnitChange(
        dataset=unit.dataset,
        unit=without_signature(unit.unit_id),
        name=unit.name,
        kind="removed" if last.retired_at else "replaced" if is_loaded else "added",
        rows=0 if last.retired_at else last.rows,
        partitions=unit.partitions,
        outputs=last.keys,
        published_at=last.retired_at or last.published_at,
    )

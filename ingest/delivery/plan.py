"""Which units a push must move, from the target's record and a snapshot."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import count

from ingest.core.value import replace
from ingest.delivery.target import PushedUnit, PushState, Target, Update
from ingest.lake.metadata.manifest import Manifest, Version
from ingest.lake.query.merged_schema import MergedSchema
from ingest.lake.query.snapshot import Snapshot
from ingest.lake.query.type_promotion import plain, timestamp_parts
from ingest.lake.storage.object_keys import digest

_NUMBERS = ("int", "uint", "decimal", "halffloat", "float", "double")


def fingerprints(snapshot: Snapshot, recipe: str, by_type: bool) -> dict[str, str]:
    """By unit tag, a digest of all that its pushed rows depend on.

    `recipe` stands for the filter and the decoding. Both may give another result once a column
    has another type, so with them the types count too (`by_type`).
    """
    layouts = defaultdict(list)
    for column in MergedSchema(snapshot).columns:
        for layout, (name, _) in column.members.items():
            layouts[layout].append((name, column.name.lower(), column.type if by_type else ""))
    mappings = {layout: digest(repr(sorted(columns))) for layout, columns in layouts.items()}
    facts: dict[str, list[str]] = defaultdict(list)
    for file in snapshot.files:
        facts[file.manifest.tag] += [
            file.output.sha256,
            mappings.get(file.output.schema_id, ""),
            # These can change while the Parquet stays the same.
            str(file.version.release),
            *(source.url for source in file.version.files),
            *(moment.isoformat() for moment in file.manifest.repartitioned_at),
        ]
    return {tag: digest(recipe, *texts) for tag, texts in facts.items()}


def plan(
    target: Target,
    old: PushState,
    shape: PushState,
    wanted: Mapping[str, str],
    units: Mapping[str, Manifest],
) -> Update:
    """`shape` has the new columns, and `wanted` the fingerprint of each unit, by its tag."""
    can_stay = _values_survive(old, shape) and target.can_reshape(old, shape)
    numbers = count(max((unit.number for unit in old.units.values()), default=0) + 1)
    planned, kept, loaded = {}, {}, []
    for tag, fingerprint in wanted.items():
        manifest, held = units[tag], old.units.get(tag)
        unit = PushedUnit(
            fingerprint=fingerprint,
            first_commit=manifest.versions[0].commit,
            content=content_of(manifest.versions[-1]),
        )
        if can_stay and held and held.fingerprint == fingerprint:
            planned[tag] = replace(unit, number=held.number, rows=held.rows)
            kept[tag] = held.number
        else:
            planned[tag] = replace(unit, number=next(numbers))
            loaded.append(planned[tag].number)
    return Update(
        old=old,
        planned=replace(shape, units=planned),
        kept=list(kept.values()),
        deleted=[unit.number for tag, unit in old.units.items() if tag not in kept],
        loaded=loaded,
    )


def content_of(version: Version) -> str:
    """The same in every lake that has made the same number of rows from the same bytes."""
    return digest(str(version.rows), *(file.sha256 for file in version.files))[:16]


def kind_of(type_name: str) -> str:
    """A query that works on one type of a kind works on the others."""
    if type_name.startswith(_NUMBERS):
        return "number"
    if parts := timestamp_parts(type_name):
        return "instant" if parts[1] else "date"
    return "date" if type_name.startswith("date") else plain(type_name)


def _values_survive(old: PushState, new: PushState) -> bool:
    types = {column.name: column.type for column in old.columns}
    return all(_casts_exactly(types.get(one.name, one.type), one.type) for one in new.columns)


def _casts_exactly(old: str, new: str) -> bool:
    """Whether a database's cast gives the values that the lake gives in the new type.

    Both types hold the values of a unit that stays, so only the way to write them as text is
    in doubt: 1.5 may have become 1.50.
    """
    return kind_of(old) == kind_of(new) or (old.startswith(("int", "uint")) and new == "string")

"""Which units a push must move, from the target's record and a snapshot."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import count

from ingest.core.value import replace
from ingest.delivery.target import PushedUnit, PushState, Target, Update
from ingest.lake.query.merged_schema import MergedSchema
from ingest.lake.query.snapshot import Snapshot
from ingest.lake.storage.object_keys import digest

_NUMBERS = ("int", "uint", "decimal", "float", "double")
_MOMENTS = ("date", "timestamp")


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
        ]
    return {tag: digest(recipe, *texts) for tag, texts in facts.items()}


def plan(target: Target, old: PushState, shape: PushState, wanted: Mapping[str, str]) -> Update:
    """`shape` has the new columns, and `wanted` the fingerprint of each unit."""
    can_stay = _values_survive(old, shape) and target.can_reshape(old, shape)
    kept = {
        tag: unit
        for tag, unit in old.units.items()
        if can_stay and wanted.get(tag) == unit.fingerprint
    }
    numbers = count(max((unit.number for unit in old.units.values()), default=0) + 1)
    loaded = {
        tag: PushedUnit(number=next(numbers), fingerprint=fingerprint)
        for tag, fingerprint in wanted.items()
        if tag not in kept
    }
    return Update(
        planned=replace(shape, units=kept | loaded),
        kept=[unit.number for unit in kept.values()],
        deleted=[unit.number for tag, unit in old.units.items() if tag not in kept],
        loaded=[unit.number for unit in loaded.values()],
    )


def _values_survive(old: PushState, new: PushState) -> bool:
    types = {column.name: column.type for column in old.columns}
    return all(_casts_exactly(types.get(one.name, one.type), one.type) for one in new.columns)


def _casts_exactly(old: str, new: str) -> bool:
    """Whether a database's cast gives the values that the lake gives in the new type.

    Both types hold the values of a unit that stays, so only the way to write them as text is
    in doubt: 1.5 may have become 1.50.
    """
    return (
        old == new
        or any(old.startswith(kind) and new.startswith(kind) for kind in (_NUMBERS, _MOMENTS))
        or (old.startswith(("int", "uint")) and new == "string")
    )

"""Notes on new units that do not look like the rest of their dataset."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from ingest.core.findings import Finding, note
from ingest.core.model import RESCUED
from ingest.core.text import plural, some_of
from ingest.lake.metadata.catalog import Catalog
from ingest.lake.metadata.manifest import Manifest, Version, dropped

# A unit is thin with under a tenth of the rows of each of the last three, if they have 100.
_NEIGHBOURS = 3
_THIN_SHARE = 0.1
_FEWEST_ROWS = 100


class _Shape(NamedTuple):
    """`columns` has each name by its lower case. `is_new` means first published by this job."""

    manifest: Manifest
    version: Version
    columns: dict[str, str]
    is_new: bool


def notes(units: Catalog, published: Collection[str]) -> Iterator[tuple[str, Finding]]:
    """By unit id. A unit that was replaced has been compared with its own last version."""

    @cache
    def columns(schema_ids: tuple[str, ...]) -> dict[str, str]:
        names = (name for one in schema_ids for name, _ in units.schemas[one])
        return {name.casefold(): name for name in names if name != RESCUED}

    shapes = [
        _Shape(
            manifest,
            version,
            columns(tuple(output.schema_id for output in version.outputs if not output.aside)),
            is_new=manifest.unit_id in published and version.number == 1,
        )
        for manifest in sorted(units.manifests, key=_in_order)
        if (version := manifest.current)
    ]
    for shape, finding in [*_unrelated(shapes), *_incomplete(shapes)]:
        yield shape.manifest.unit_id, finding


def _unrelated(shapes: Sequence[_Shape]) -> Iterator[tuple[_Shape, Finding]]:
    known: set[str] = set()
    for shape in sorted(shapes, key=lambda shape: shape.is_new):
        if shape.is_new and known and known.isdisjoint(shape.columns):
            yield (
                shape,
                note(
                    "other-columns",
                    f"Shares no column with the rest of {shape.manifest.dataset}.",
                    "If it is another table, give it a --dataset of its own.",
                ),
            )
        known.update(shape.columns)


def _incomplete(shapes: Sequence[_Shape]) -> Iterator[tuple[_Shape, Finding]]:
    """A column that every state loses in the same month is reported once."""
    old = [shape for shape in shapes if not shape.is_new]
    universal = set.intersection(*(set(shape.columns) for shape in old)) if old else set()
    reported: set[str] = set()
    for shape, earlier in _newest(shapes):
        if earlier:
            expected, owner = earlier[-1].columns, earlier[-1].manifest.name
        elif universal and not shape.manifest.period:
            expected = {key: name for key, name in old[0].columns.items() if key in universal}
            owner = f"the rest of {shape.manifest.dataset}"
        else:
            continue
        gone = expected.keys() - shape.columns.keys() - dropped(shape.version.options) - reported
        if gone and not expected.keys().isdisjoint(shape.columns):
            reported |= gone
            names = some_of([name for key, name in expected.items() if key in gone])
            cause = f"Lacks {plural(len(gone), 'column')} that {owner} has: {names}."
            yield shape, note("other-columns", cause)
        usual = min((one.version.rows for one in earlier), default=0)
        # An empty period is the origin's own statement, and a preliminary one is still filling.
        is_thin = usual >= _FEWEST_ROWS and 0 < shape.version.rows < usual * _THIN_SHARE
        if is_thin and shape.version.release != "preliminary":
            rows = plural(shape.version.rows, "row")
            cause = f"Has only {rows}, where {owner} has {earlier[-1].version.rows:,}."
            yield shape, note("few-rows", cause)


def _newest(shapes: Sequence[_Shape]) -> Iterator[tuple[_Shape, Sequence[_Shape]]]:
    """New units, each with the last ones before it. Of a backfill, only the latest is news."""
    series = defaultdict(list)
    for shape in shapes:
        series[_series(shape.manifest)].append(shape)
    for members in series.values():
        is_backfill = True
        for place, shape in enumerate(members):
            is_backfill &= shape.is_new
            if shape.is_new and (not is_backfill or shape is members[-1]):
                yield shape, members[max(0, place - _NEIGHBOURS) : place]


def _series(manifest: Manifest) -> Hashable:
    """Units that differ only in time: one state's periods, or names that differ in digits."""
    place = frozenset(
        pair for pair in manifest.partitions.items() if pair[0] not in ("year", "month")
    )
    return place if manifest.period else (place, re.sub(r"\d+", "0", manifest.name.casefold()))


def _in_order(manifest: Manifest) -> tuple[str, str]:
    """By period, then by name, with 9 before 10."""
    return manifest.period or "", re.sub(r"\d+", lambda digits: digits[0].zfill(12), manifest.name)

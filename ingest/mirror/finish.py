"""After a job's last unit: compare its units with their dataset, and say what changed."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from ingest.core.findings import Finding, note
from ingest.lake.metadata.catalog import Catalog
from ingest.lake.metadata.manifest import Manifest
from ingest.lake.reports import doubles, outliers, schema_changes
from ingest.lake.writer import LakeWriter
from ingest.mirror.report import DatasetChange, UnitDelta

_UNITS_NAMED = 10


def finish_dataset(
    lake_writer: LakeWriter, units: Catalog, published: Collection[str]
) -> dict[str, list[Finding]]:
    """Returns warnings by unit id."""
    warnings: dict[str, list[Finding]] = defaultdict(list)
    for found in (
        schema_changes.warnings(units, published),
        outliers.warnings(units, published),
        {
            one.kept.unit_id: [one.warning]
            for one in doubles.find(units, lake_writer.store.location)
            if one.kept.unit_id in published
        },
        lake_writer.purge_dropped_originals(units, published),
    ):
        for unit_id, lines in found.items():
            warnings[unit_id] += [note("unsorted", text) for text in lines]
    return dict(warnings)


def dataset_change(dataset: str, published: Sequence[Manifest]) -> DatasetChange:
    changes = [_unit_change(unit) for unit in published if unit.current]
    added = sum(change.kind == "added" for change in changes)
    # A loss of rows is what a reader most wants to see.
    changes.sort(key=lambda change: (change.row_delta >= 0, -abs(change.row_delta), change.name))
    return DatasetChange(
        dataset=dataset,
        added=added,
        replaced=len(changes) - added,
        row_delta=sum(change.row_delta for change in changes),
        units=changes[:_UNITS_NAMED],
    )


def _unit_change(unit: Manifest) -> UnitDelta:
    *earlier, current = unit.versions
    before = earlier[-1].rows if earlier and not earlier[-1].retired_at else None
    return UnitDelta(
        name=unit.name,
        kind="added" if before is None else "replaced",
        rows=current.rows,
        row_delta=current.rows - (before or 0),
    )

"""After a job's last unit: compare its units with their dataset, and say what changed."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from ingest.core.findings import Finding, about, note
from ingest.lake.metadata.catalog import Catalog
from ingest.lake.metadata.manifest import Manifest
from ingest.lake.reports import outliers, schema_changes
from ingest.lake.writer import LakeWriter
from ingest.mirror.report import DatasetChange, UnitDelta

_UNITS_NAMED = 10


def finish_dataset(
    lake_writer: LakeWriter, units: Catalog, published: Collection[str]
) -> dict[str, list[Finding]]:
    """Returns notes by unit id. Those about a unit's data are also stored with its version."""
    notes: dict[str, list[Finding]] = defaultdict(list)
    for unit_id, finding in [
        *schema_changes.notes(units, published),
        *outliers.notes(units, published),
    ]:
        notes[unit_id].append(finding)
    for unit in (unit for unit in units.manifests if unit.unit_id in notes):
        notes[unit.unit_id] = about(unit.name, notes[unit.unit_id])
        lake_writer.add_notes(unit, notes[unit.unit_id])
    if notes:
        units = lake_writer.refresh(units.dataset)
    for unit_id, lines in lake_writer.purge_dropped_originals(units, published).items():
        notes[unit_id] += [note("dropped-values", line) for line in lines]
    return dict(notes)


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

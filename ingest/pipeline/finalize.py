"""The end of a job: update the lake's index, compare with the dataset, and say what changed."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from ingest.errors import PermanentError, TransientError, UsageError
from ingest.jobs.job_store import JobStore
from ingest.jobs.leasing.planning_lease import PlanLease
from ingest.jobs.report import DatasetChange, UnitDelta
from ingest.lake.metadata.catalog import Catalog
from ingest.lake.metadata.manifest import Manifest
from ingest.lake.writer import LakeWriter
from ingest.pipeline.followups.push import plan_pushes
from ingest.pipeline.mirror_record import own_datasets, record_run
from ingest.pipeline.runtime import Runtime
from ingest.validation import checked_request
from ingest.value import replace

_LAKE_ERRORS = (TransientError, PermanentError, UsageError)
_UNITS_NAMED = 10


def wrap_up(lease: PlanLease, runtime: Runtime) -> None:
    job_store, job = runtime.job_store, lease.job
    request = checked_request(job_store.request(job), runtime.settings)
    lake_writer = runtime.lake_writer(request.to)
    warnings = list(job_store.report(job, limit=0).warnings)
    entries: dict[str, dict[str, int]] = defaultdict(dict)
    for dataset, unit_id, entry in lease.published_units():
        entries[dataset][unit_id] = entry
    published: dict[str, list[Manifest]] = {}
    for dataset, places in entries.items():
        try:
            units = lake_writer.refresh(dataset)
            published[dataset] = [unit for unit in units.manifests if unit.unit_id in places]
            _add_warnings(lease, job_store, places, finish_dataset(lake_writer, units, places))
        except _LAKE_ERRORS as error:
            warnings.append(f"{dataset} is published, but its columns were not compared: {error}")
    datasets, stale = own_datasets(request, lease.datasets()), None
    if request.mirror:
        try:
            record = record_run(job, request, datasets, published, runtime)
            datasets, stale = record.datasets, record.alarm()
        except _LAKE_ERRORS as error:
            warnings.append(f"The age of the mirror's data was not recorded: {error}")
    changes = [dataset_change(dataset, units) for dataset, units in published.items()]
    pushes = list(plan_pushes(request, datasets, lake_writer.store))
    lease.close(warnings, changes, stale, pushes)


def finish_dataset(
    lake_writer: LakeWriter, units: Catalog, published: Collection[str]
) -> dict[str, list[str]]:
    """Returns warnings by unit id."""
    warnings: dict[str, list[str]] = defaultdict(list)
    for found in (
        lake_writer.schema_warnings(units, published),
        lake_writer.dataset_warnings(units, published),
        lake_writer.purge_dropped_originals(units, published),
    ):
        for unit_id, lines in found.items():
            warnings[unit_id] += lines
    return dict(warnings)


def _add_warnings(
    lease: PlanLease,
    job_store: JobStore,
    places: Mapping[str, int],
    by_unit: Mapping[str, list[str]],
) -> None:
    added = {places[unit_id]: lines for unit_id, lines in by_unit.items()}
    lease.add_files(
        (entry, replace(report, warnings=list(dict.fromkeys([*report.warnings, *added[entry]]))))
        for entry, report in job_store.files(lease.job, list(added)).items()
    )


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

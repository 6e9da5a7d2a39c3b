"""The end of a job that published: update the lake's index, and compare with the dataset."""

from collections import defaultdict
from collections.abc import Collection

from ingest.errors import PermanentError, TransientError, UsageError
from ingest.jobs.leasing.planning_lease import PlanLease
from ingest.lake.writer import LakeWriter
from ingest.pipeline.runtime import Runtime
from ingest.validation import checked_request
from ingest.value import replace


def wrap_up(lease: PlanLease, runtime: Runtime) -> None:
    records, job = runtime.records, lease.job
    warnings = list(records.report(job, limit=0).warnings)
    entries: dict[str, dict[str, int]] = defaultdict(dict)
    for dataset, unit_id, entry in lease.fresh():
        entries[dataset][unit_id] = entry
    lake = checked_request(records.request(job), runtime.settings).to
    for dataset, units in entries.items():
        try:
            by_unit = finish_dataset(runtime.lake_writer(lake), dataset, units)
        except (TransientError, PermanentError, UsageError) as error:
            warnings.append(f"{dataset} is published, but its columns were not compared: {error}")
            continue
        added = {units[unit_id]: lines for unit_id, lines in by_unit.items()}
        lease.add_files(
            (
                entry,
                replace(report, warnings=list(dict.fromkeys([*report.warnings, *added[entry]]))),
            )
            for entry, report in records.files(job, list(added)).items()
        )
    lease.close(warnings)


def finish_dataset(
    lake_writer: LakeWriter, dataset: str, published: Collection[str]
) -> dict[str, list[str]]:
    """Returns warnings by unit id. One reading of the dataset serves every step."""
    units = lake_writer.refresh(dataset)
    warnings: dict[str, list[str]] = defaultdict(list)
    for found in (
        lake_writer.schema_warnings(units, published),
        lake_writer.dataset_warnings(units, published),
        lake_writer.purge_dropped_originals(units, published),
    ):
        for unit_id, lines in found.items():
            warnings[unit_id] += lines
    return dict(warnings)

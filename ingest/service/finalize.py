"""The end of a job: update the lake's index, compare with the dataset, and say what changed."""

from collections import defaultdict
from collections.abc import Mapping

from ingest.core.errors import PermanentError, TransientError, UsageError
from ingest.core.findings import Finding, doubt, note
from ingest.core.value import replace
from ingest.lake.metadata.manifest import Manifest
from ingest.mirror.finish import dataset_change, finish_dataset
from ingest.mirror.leftovers import settle_doubles
from ingest.mirror.validation import checked_request
from ingest.service.followups.push import plan_pushes
from ingest.service.host import HostRuntime
from ingest.service.interfaces import Jobs, SyncLease
from ingest.service.mirror_record import own_datasets, record_data

_LAKE_ERRORS = (TransientError, PermanentError, UsageError)


def wrap_up(lease: SyncLease, runtime: HostRuntime) -> None:
    job_store, job = runtime.job_store, lease.job
    request = checked_request(job_store.request(job), runtime.settings)
    lake_writer = runtime.lake_writer(request.to)
    report = job_store.report(job, limit=0)
    findings = list(report.findings)
    transient = any(file.transient for file in job_store.files_with(report, "failed"))
    entries: dict[str, dict[str, int]] = defaultdict(dict)
    for dataset, unit_id, entry in lease.published_units():
        entries[dataset][unit_id] = entry
    published: dict[str, list[Manifest]] = {}
    for dataset, places in entries.items():
        try:
            units = lake_writer.refresh(dataset)
            published[dataset] = [unit for unit in units.manifests if unit.unit_id in places]
            _add_findings(lease, job_store, places, finish_dataset(lake_writer, units, places))
            findings = [f for f in findings if (f.code, f.subject) != ("doubled", dataset)]
            findings += settle_doubles(units, request, runtime, job)
        except _LAKE_ERRORS as error:
            cause = f"{dataset} is published, but was not checked for doubles: {error}"
            findings.append(doubt("failed", cause, subject=dataset))
            transient |= isinstance(error, TransientError)
    datasets, stale = own_datasets(request, lease.datasets()), None
    if request.mirror:
        try:
            record = record_data(job, request, datasets, published, lake_writer.store, job_store)
            datasets, stale = record.datasets, record.alarm()
        except _LAKE_ERRORS as error:
            findings.append(note("lake", f"The age of the mirror's data was not recorded: {error}"))
    changes = [dataset_change(dataset, units) for dataset, units in published.items()]
    pushes = list(plan_pushes(request, datasets, lake_writer.store))
    lease.close(findings, changes, stale, pushes, transient)


def _add_findings(
    lease: SyncLease,
    job_store: Jobs,
    places: Mapping[str, int],
    by_unit: Mapping[str, list[Finding]],
) -> None:
    added = {places[unit_id]: lines for unit_id, lines in by_unit.items()}
    lease.add_files(
        (entry, replace(report, findings=tuple(dict.fromkeys([*report.findings, *added[entry]]))))
        for entry, report in job_store.files(lease.job, list(added)).items()
    )

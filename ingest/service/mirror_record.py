"""After a mirror's job: note in the lake which datasets it fills, and when new data last came."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

from ingest.core.value import replace
from ingest.decoding.catalogue import CODE_TABLE_PREFIXES
from ingest.lake.metadata import catalog
from ingest.lake.metadata.manifest import Manifest
from ingest.lake.reports import freshness
from ingest.lake.reports.freshness import Freshness
from ingest.mirror.request import JobRequest
from ingest.service.host import Host
from ingest.service.jobs.job_store import JobStore

_PAGE = 5000


def own_datasets(request: JobRequest, listed: Sequence[str]) -> Sequence[str]:
    """Without the code tables that `decoded` brings along."""
    own = [name for name in listed if not name.startswith(CODE_TABLE_PREFIXES)]
    return own if request.decoded else listed


def record_run(
    job: str,
    request: JobRequest,
    datasets: Sequence[str],
    published: Mapping[str, Sequence[Manifest]],
    runtime: Host,
) -> Freshness:
    """`published` are the job's new versions, by dataset. A quiet night writes nothing."""
    assert request.mirror
    store = runtime.lake_writer(request.to).store
    stored = freshness.load(store, request.mirror)
    record = stored or Freshness(mirror=request.mirror, first_run=datetime.now(UTC))
    # An origin that is down lists nothing.
    record = replace(record, max_age=request.max_age, datasets=tuple(datasets) or record.datasets)
    record = record.with_data([unit for name in datasets for unit in published.get(name, ())])
    if record.max_age and (record.alarm() or not record.newest_data):
        # Another job may have brought the mirror's files. Those of other mirrors do not count.
        ours = set(_outputs(runtime.job_store, job))
        units = (unit for name in datasets for unit in catalog.read(store, name).manifests)
        record = record.with_data([unit for unit in units if ours & unit.data_keys])
    if record != stored:
        freshness.save(store, record)
    return record


def _outputs(job_store: JobStore, job: str) -> Iterator[str]:
    for offset in range(0, job_store.report(job, limit=0).total_files, _PAGE):
        for file in job_store.report(job, offset, _PAGE).files:
            yield from file.outputs

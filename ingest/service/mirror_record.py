"""Keeping a mirror's record in the lake: its datasets and their age, its runs and its pushes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain

from ingest.core.findings import doubts
from ingest.core.urls import without_signatures
from ingest.core.value import replace
from ingest.decoding.catalogue import CODE_TABLE_PREFIXES
from ingest.lake.metadata import catalog
from ingest.lake.metadata.manifest import Manifest
from ingest.lake.reports import mirrors
from ingest.lake.reports.mirrors import MirrorRecord, PushRecord, Run
from ingest.lake.storage.base import Store
from ingest.mirror.report import JobReport, PushStatus
from ingest.mirror.request import JobRequest
from ingest.service.interfaces import Jobs
from ingest.service.jobs.job_store import UnknownJobError
from ingest.service.jobs.schedules import MirrorState

_PAGE = 5000


def own_datasets(request: JobRequest, listed: Sequence[str]) -> Sequence[str]:
    """Without the code tables that `decoded` brings along."""
    own = [name for name in listed if not name.startswith(CODE_TABLE_PREFIXES)]
    return own if request.decoded else listed


def record_data(
    job: str,
    request: JobRequest,
    datasets: Sequence[str],
    published: Mapping[str, Sequence[Manifest]],
    store: Store,
    job_store: Jobs,
) -> MirrorRecord:
    """`published` are the job's new versions, by dataset."""

    def change(record: MirrorRecord) -> MirrorRecord:
        # An origin that is down lists nothing.
        filled = tuple(datasets) or record.datasets
        record = replace(record, max_age=request.max_age, datasets=filled, removed=False)
        record = record.with_data([unit for name in datasets for unit in published.get(name, ())])
        if record.max_age and (record.alarm() or not record.newest_data):
            # Another job may have brought the mirror's files. Those of other mirrors do not count.
            ours = set(_outputs(job_store, job))
            units = (unit for name in datasets for unit in catalog.read(store, name).manifests)
            record = record.with_data([unit for unit in units if ours & unit.data_keys])
        return record

    assert request.mirror
    return mirrors.update(store, request.mirror, change)


def _outputs(job_store: Jobs, job: str) -> Iterator[str]:
    for offset in range(0, job_store.report(job, limit=0).total_files, _PAGE):
        for file in job_store.report(job, offset, _PAGE).files:
            yield from file.outputs


def up_to_date(record: MirrorRecord, state: MirrorState, job_store: Jobs) -> MirrorRecord:
    """The record with what Redis knows that is newer. Redis may know less, or nothing."""
    if state.declared:
        record = replace(
            record,
            schedule=state.schedule,
            timezone=state.timezone,
            next_run=state.due,
            catch_up_at=state.catch_up_at,
            removed=state.removed,
        )
    if state.paused is not None:
        record = replace(record, paused=state.paused)
    if job := report_of(job_store, state.ended):
        record = _with_run(record, job, state, job_store)
    if job := report_of(job_store, state.pushed_by):
        record = _with_pushes(record, job)
    successes = filter(None, [record.last_success, state.succeeded])
    return replace(record, last_success=max(successes, default=None))


def report_of(job_store: Jobs, job: str | None) -> JobReport | None:
    """None if its record has expired."""
    with suppress(UnknownJobError):
        return job_store.report(job, limit=0) if job else None
    return None


def _with_run(
    record: MirrorRecord, job: JobReport, state: MirrorState, job_store: Jobs
) -> MirrorRecord:
    assert job.created_at
    assert job.finished_at
    last = record.last_run
    if last and last.finished > job.finished_at:
        return record
    if not last or last.job != job.job:
        errors = chain(
            (file.error for file in job_store.files_with(job, "failed")),
            # The lake's coverage shows a double for as long as it is there.
            (each.text for each in doubts(job.findings) if each.code != "doubled"),
        )
        error = (None if job.pushes else job.error) or next(errors, None)
        last = Run(
            job=job.job,
            state=job.state,
            started=job.created_at,
            finished=job.finished_at,
            counts=job.counts,
            error=error and without_signatures(error),
        )
    has_caught_up = state.succeeded and state.succeeded >= last.finished
    return replace(record, last_run=replace(last, state="succeeded") if has_caught_up else last)


def _with_pushes(record: MirrorRecord, job: JobReport) -> MirrorRecord:
    assert job.created_at
    if any(push.job_started > job.created_at for push in record.pushes):
        return record
    before = {(push.entry, push.target, push.dataset): push for push in record.pushes}
    pushes = (
        _push(push, job, before.get((push.entry, push.target, push.dataset))) for push in job.pushes
    )
    return replace(record, pushes=tuple(pushes))


def _push(push: PushStatus, job: JobReport, before: PushRecord | None) -> PushRecord:
    if before and (before.job, before.state) == (job.job, "succeeded"):
        return before
    fields = (before.model_dump() if before else {}) | {
        **push.model_dump(include={"entry", "target", "dataset", "state"}),
        "table": push.table or (before and before.table),
        "job": job.job,
        "job_started": job.created_at,
    }
    if push.state == "succeeded":
        fields |= {"last_success": datetime.now(UTC), "behind_since": None, "error": None}
    else:
        fields["behind_since"] = fields.get("behind_since") or job.created_at
    if push.state in ("failed", "held", "cancelled"):
        fields["error"] = "It was cancelled." if push.state == "cancelled" else push.error
    return PushRecord.model_validate(fields)

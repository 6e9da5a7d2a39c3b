"""Mirrors by name: how each is doing, and running, pausing and resuming one."""

from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import Field

from ingest.core.errors import IngestError, UsageError
from ingest.core.findings import Findings
from ingest.core.text import suggest
from ingest.core.urls import without_signature
from ingest.core.value import replace
from ingest.lake.metadata.opening import open_existing
from ingest.lake.reports import mirrors
from ingest.lake.reports.mirrors import MirrorRecord
from ingest.lake.storage import open_store
from ingest.mirror.report import JobReport
from ingest.service.client import Job, JobQueue
from ingest.service.config import Mirror, load_config
from ingest.service.jobs.cron import next_run
from ingest.service.jobs.schedules import MirrorState, Schedules
from ingest.service.mirror_record import report_of, up_to_date

# From a lake and a mirror's name to its record there.
RecordReader = Callable[[str, str], MirrorRecord | None]


class UnknownMirrorError(UsageError):
    """No config file of the service has a mirror of that name."""


class MirrorStatus(MirrorRecord):
    """The lake's record, brought up to date. `findings` are its troubles.

    `declared` is when beat first saw it, and `runs` counts its jobs by state since Redis began.
    With a `lake_error`, the record could not be read, and this is only what Redis knows.
    """

    name: str
    lake: str | None
    sources: tuple[str, ...]
    running: JobReport | None = None
    declared: datetime | None = None
    runs: dict[str, int] = Field(default_factory=dict)
    findings: Findings = ()
    lake_error: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


def read_record(lake: str, name: str) -> MirrorRecord | None:
    return mirrors.load(open_store(lake), name)


def records_in(lake: str, config: Path | None) -> list[MirrorRecord]:
    """Those of the lake. A `config` says which mirrors count, with what max_age and schedule."""
    records = mirrors.load_all(open_existing(lake))
    if config is None:
        return records
    configured = load_config(config).mirrors
    return [
        _as_configured(each, configured[each.mirror], lake)
        for each in records
        if each.mirror in configured
    ]


def _as_configured(record: MirrorRecord, mirror: Mirror, lake: str) -> MirrorRecord:
    due = record.next_run if mirror.schedule else None
    if mirror.schedule and not due:  # No beat has taken it up.
        since = record.last_run.started if record.last_run else record.first_run
        due = next_run(mirror.schedule, mirror.timezone, since)
    return replace(record, max_age=mirror.request(lake).max_age, next_run=due, removed=False)


def status_of(
    state: MirrorState, queue: JobQueue | None = None, read: RecordReader = read_record
) -> MirrorStatus:
    """With no `queue`, Redis is not asked."""
    request, record, lake_error = state.request or {}, None, None
    try:
        record = read(request["to"], state.name) if request else None
    except IngestError as error:
        lake_error = str(error)
    record, job = record or mirrors.blank(state.name), None
    if queue:
        record, job = up_to_date(record, state, queue.store), report_of(queue.store, state.job)
    record = replace(record, schedule=state.schedule, timezone=state.timezone)
    return MirrorStatus(
        **dict(record),
        name=state.name,
        lake=request.get("to"),
        sources=tuple(map(without_signature, request.get("sources", ()))),
        running=job if job and not job.done else None,
        declared=state.declared,
        runs=state.runs,
        findings=tuple(record.troubles()),
        lake_error=lake_error,
    )


class Mirrors:
    """`configured` are the caller's own, which count until a beat declares them."""

    def __init__(
        self,
        queue: JobQueue,
        configured: Mapping[str, MirrorState] | None = None,
        read: RecordReader = read_record,
    ) -> None:
        self._queue = queue
        self._configured = {} if configured is None else configured
        self._read = read
        self.schedules = Schedules(queue.broker)

    def states(self) -> dict[str, MirrorState]:
        """What Redis knows. No lake is read."""
        states = self.schedules.all()
        for name, ours in self._configured.items():
            if not (known := states.get(name, ours)).declared:
                states[name] = replace(known, **ours.model_dump(exclude_unset=True))
        return states

    def all(self) -> list[MirrorStatus]:
        return [status_of(state, self._queue, self._read) for state in self.states().values()]

    def status(self, name: str) -> MirrorStatus:
        return status_of(self._state(name), self._queue, self._read)

    def run(self, name: str) -> Job:
        """Also while it is paused. If it is running already, that job is returned."""
        return self._queue.submit(self._state(name).request or {})

    def pause(self, name: str) -> MirrorStatus:
        """Beat starts no more runs of it. One that is running goes on."""
        return self._set_paused(name, True)

    def resume(self, name: str) -> MirrorStatus:
        return self._set_paused(name, False)

    def _set_paused(self, name: str, paused: bool) -> MirrorStatus:
        self.schedules.update(self._state(name).name, "paused", int(paused))
        return self.status(name)

    def _state(self, name: str) -> MirrorState:
        states = {each: state for each, state in self.states().items() if state.request}
        if name not in states:
            known = f"Its mirrors are {', '.join(states)}." if states else "Is beat running?"
            raise UnknownMirrorError(
                f"The service has no mirror {name!r}.{suggest(name, states)} {known}"
            )
        return states[name]

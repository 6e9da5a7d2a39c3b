"""`ingest beat`: Celery beat, with each mirror's due time kept in Redis.

No beat leads. Each submits a due mirror under a key made from its due time, and then moves that
time on. So two beats make one job, and a beat that dies between the two steps loses nothing.
"""

import logging
import signal
from datetime import datetime
from typing import Any

from celery.beat import Scheduler, Service

from ingest.core.errors import BrokerError, IngestError, UsageError
from ingest.core.settings import Settings
from ingest.core.text import plural
from ingest.core.value import replace
from ingest.service.client import JobQueue, KeyReusedError
from ingest.service.jobs.celery_app import PrivateCelery
from ingest.service.jobs.connection import Broker
from ingest.service.jobs.cron import first_run, next_run
from ingest.service.jobs.job_store import UnknownJobError
from ingest.service.jobs.schedules import UPKEEP, ConfigState, MirrorState, Schedules, record_of
from ingest.service.jobs.upkeep import UpkeepPlan, UpkeepStore
from ingest.service.live_config import LiveConfig
from ingest.service.mirrors import read_record

log = logging.getLogger(__name__)

_LONGEST_NAP = 1.0


def serve(settings: Settings, config: LiveConfig) -> None:
    """Start mirrors and upkeep as they fall due, until SIGTERM or SIGINT."""
    timetable = Timetable(settings, config)

    class MirrorScheduler(Scheduler):
        def tick(self, *_: Any, **__: Any) -> float:
            return timetable.tick()

    service = Service(PrivateCelery(), scheduler_cls=MirrorScheduler)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: service.stop())
    service.start()


class Timetable:
    def __init__(self, settings: Settings, config: LiveConfig) -> None:
        self._queue = JobQueue(Broker(None, settings))
        self._schedules = Schedules(self._queue.broker)
        self._config = config
        self._declared: dict[str, MirrorState] | None = None
        self._reported: ConfigState | None = None

    def tick(self) -> float:
        """Submit what is due. Returns the seconds to sleep."""
        self._config.refresh()
        ours = self._config.mirrors
        try:
            now = self._schedules.now()
            known = self._declare(ours, now)
            dues = [
                self._run_if_due(ours[name], known[name], now) for name in ours if name in known
            ]
            if self._config.upkeep:
                dues.append(self._keep_up_if_due(self._config.upkeep, now))
        except (BrokerError, UnknownJobError) as error:  # Redis is away, or was just emptied.
            log.warning("%s", error)
            return _LONGEST_NAP
        return max(0, min([_LONGEST_NAP, *((due - now).total_seconds() for due in dues if due)]))

    def _declare(self, ours: dict[str, MirrorState], now: datetime) -> dict[str, MirrorState]:
        """A file that was just loaded is the truth. Later, only what Redis lost is put back."""
        known, before = self._schedules.all(), self._declared
        lost = {name for name in ours if not (name in known and known[name].request)}
        changed = [name for name in ours if name in lost or ours[name] != (before or {}).get(name)]
        for name in changed:
            mirror = ours[name]
            due = first_run(mirror.schedule, mirror.timezone, now) if mirror.schedule else None
            mirror = replace(mirror, due=due)
            self._schedules.declare(_as_the_lake_has_it(mirror) if name in lost else mirror)
        for name in (known if before is None else before).keys() - ours.keys():
            self._schedules.forget(name)
        self._report_config(now, is_new=ours is not before)
        if before is None:
            scheduled = sum(bool(mirror.schedule) for mirror in ours.values())
            log.info("Beat is up, with %s on a schedule.", plural(scheduled, "mirror"))
        self._declared = ours
        return self._schedules.all() if changed else known

    def _report_config(self, now: datetime, is_new: bool) -> None:
        loaded = now if is_new or not self._reported else self._reported.loaded
        state = ConfigState(path=str(self._config.path), loaded=loaded, error=self._config.error)
        if state != self._reported or not self._schedules.config():
            self._schedules.set_config(state)
            if is_new and not self._config.upkeep:
                self._schedules.due(UPKEEP, None, "", None)
        self._reported = state

    def _keep_up_if_due(self, plan: UpkeepPlan, now: datetime) -> datetime | None:
        """Returns when it is due next."""
        first = first_run(plan.schedule, plan.timezone, now)
        due = self._schedules.due(UPKEEP, plan.schedule, plan.timezone, first)
        if not due or due > now:
            return due
        following = next_run(plan.schedule, plan.timezone, now)
        UpkeepStore(self._queue.broker).set_requests(plan.requests)
        lakes = [request.lake for request in plan.requests]
        self._schedules.advance(UPKEEP, due, following, lakes)
        log.info("Upkeep is due.")
        return following

    def _run_if_due(self, ours: MirrorState, state: MirrorState, now: datetime) -> datetime | None:
        """Returns when it is due next."""
        if ours.schedule and state.due and state.due <= now:
            if not state.paused:
                self._submit(ours, state, f"beat {ours.name} {state.due.isoformat()}", "is due")
            # Counting from now makes any number of missed runs one.
            following = next_run(ours.schedule, ours.timezone, now)
            self._schedules.advance(record_of(ours.name), state.due, following)
            self._schedules.tell_lake(ours.name)  # Only a live worker does it.
            return following
        if state.catch_up_at and state.catch_up_at <= now:
            self._submit(ours, state, f"catch up {state.ended}", "catches up", retry_of=state.ended)
            return state.due
        return state.catch_up_at or state.due

    def _submit(
        self, ours: MirrorState, state: MirrorState, key: str, why: str, **more: object
    ) -> None:
        assert ours.request
        try:
            job = self._queue.submit(ours.request | more, key)
        except KeyReusedError:
            log.warning("Another beat ran mirror %s from a different config file.", ours.name)
        except UsageError as error:
            log.error("Mirror %s cannot start: %s", ours.name, error)
            self._schedules.update(ours.name, "failures", 0)
        else:
            context = {"job": job.id, "mirror": ours.name}
            if job.id == state.job:
                wait = job.status(limit=0).waiting_for or ""
                line = f"Mirror {ours.name} skips a run, since its last job has not ended. {wait}"
                log.warning("%s", line.rstrip(), extra=context)
            else:
                log.info("Mirror %s %s; this job runs it.", ours.name, why, extra=context)


def _as_the_lake_has_it(mirror: MirrorState) -> MirrorState:
    """When Redis has lost it, a mirror stays paused, and a run that it was owed stays due."""
    assert mirror.request
    try:
        record = read_record(mirror.request["to"], mirror.name)
    except IngestError as error:
        log.warning("Beat cannot read the state of mirror %s in its lake: %s", mirror.name, error)
        return mirror
    if not record:
        return mirror
    is_same = (record.schedule, record.timezone) == (mirror.schedule, mirror.timezone)
    owed = filter(None, [record.catch_up_at, record.next_run if is_same else mirror.due])
    due = min(owed, default=mirror.due) if mirror.schedule else None
    return replace(mirror, paused=record.paused, due=due)

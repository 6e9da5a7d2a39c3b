"""`ingest beat`: Celery beat, with each mirror's due time kept in Redis.

No beat leads. Each submits a due mirror under a key made from its due time, and then moves that
time on. So two beats make one job, and a beat that dies between the two steps loses nothing.
"""

import logging
import signal
from datetime import datetime
from typing import Any

from celery.beat import Scheduler, Service

from ingest.core.errors import BrokerError, UsageError
from ingest.core.settings import Settings
from ingest.core.text import plural
from ingest.core.value import replace
from ingest.service.client import JobQueue, KeyReusedError
from ingest.service.jobs.celery_app import new_app
from ingest.service.jobs.connection import Broker
from ingest.service.jobs.cron import first_run, next_run
from ingest.service.jobs.schedules import MirrorState, Schedules
from ingest.service.jobs.upkeep import UpkeepPlan, UpkeepStore

log = logging.getLogger(__name__)

_LONGEST_NAP = 1.0


def serve(settings: Settings, mirrors: dict[str, MirrorState], upkeep: UpkeepPlan | None) -> None:
    """Start mirrors and upkeep as they fall due, until SIGTERM or SIGINT."""
    timetable = Timetable(settings, mirrors, upkeep)

    class MirrorScheduler(Scheduler):
        def tick(self, *_: Any, **__: Any) -> float:
            return timetable.tick()

    service = Service(new_app(), scheduler_cls=MirrorScheduler)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: service.stop())
    service.start()


class Timetable:
    def __init__(
        self, settings: Settings, mirrors: dict[str, MirrorState], upkeep: UpkeepPlan | None = None
    ) -> None:
        self._queue = JobQueue(Broker(None, settings))
        self._mirrors = Schedules(self._queue.broker)
        self._ours = mirrors
        self._upkeep = upkeep
        self._started = False

    def tick(self) -> float:
        """Submit what is due. Returns the seconds to sleep."""
        try:
            now, known = self._mirrors.now(), self._mirrors.all()
            if self._declare(now, known):
                known = self._mirrors.all()
            dues = [
                self._submit_if_due(mirror, known[name].due, now)
                for name, mirror in self._ours.items()
                if name in known
            ]
            if self._upkeep:
                dues.append(self._keep_up_if_due(self._upkeep, now))
        except BrokerError as error:
            log.warning("%s", error)
            return _LONGEST_NAP
        return min([_LONGEST_NAP, *((due - now).total_seconds() for due in dues if due)])

    def _declare(self, now: datetime, known: dict[str, MirrorState]) -> bool:
        """At the start, the file is the truth. Later, only what Redis has lost is put back."""
        present = {name for name, mirror in known.items() if mirror.request and self._started}
        absent = [mirror for name, mirror in self._ours.items() if name not in present]
        for mirror in absent:
            due = first_run(mirror.schedule, mirror.timezone, now) if mirror.schedule else None
            self._mirrors.declare(replace(mirror, due=due))
        if not self._started:
            for name in known.keys() - self._ours.keys():
                self._mirrors.forget(name)
            scheduled = sum(bool(mirror.schedule) for mirror in absent)
            log.info("Beat is up, with %s on a schedule.", plural(scheduled, "mirror"))
            self._started = True
        return bool(absent)

    def _keep_up_if_due(self, plan: UpkeepPlan, now: datetime) -> datetime:
        """Returns when it is due next."""
        upkeep = UpkeepStore(self._queue.broker)
        due = upkeep.declare(plan, first_run(plan.schedule, plan.timezone, now))
        if due > now:
            return due
        following = next_run(plan.schedule, plan.timezone, now)
        upkeep.start(plan.requests, due, following)
        log.info("Upkeep is due.")
        return following

    def _submit_if_due(
        self, mirror: MirrorState, due: datetime | None, now: datetime
    ) -> datetime | None:
        """Returns when it is due next."""
        if not mirror.schedule or not due:
            return None
        if due > now:
            return due
        assert mirror.request
        key = f"beat {mirror.name} {due.isoformat()}"
        try:
            job = self._queue.submit(mirror.request, key)
            log.info("Mirror %s is due; this job runs it.", mirror.name, extra={"job": job.id})
        except KeyReusedError:
            log.warning("Another beat ran mirror %s from a different config file.", mirror.name)
        except UsageError as error:
            log.error("Mirror %s cannot start: %s", mirror.name, error)
        # Counting from now makes any number of missed runs one.
        following = next_run(mirror.schedule, mirror.timezone, now)
        self._mirrors.advance(mirror.name, due, following)
        return following

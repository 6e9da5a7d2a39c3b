"""One task's hold on one step of a unit. Every method raises LeaseLostError once it is gone."""

import json
from functools import lru_cache
from time import monotonic

from ingest.core.errors import LeaseLostError, TransientError, UnreachableError
from ingest.core.model import Unit
from ingest.core.text import printable
from ingest.mirror.leases import Reports, untried
from ingest.mirror.report import FileReport
from ingest.mirror.request import JobRequest
from ingest.mirror.work import LeaseToken, WorkItem
from ingest.service.interfaces import PublishedUnit
from ingest.service.jobs.connection import Broker, flatten, key
from ingest.service.jobs.leasing.lease import RedisLease

# Every unit of a job has the same request, which may name a thousand sources.
_parsed_request = lru_cache(maxsize=64)(JobRequest.model_validate_json)


class Lease(RedisLease):
    def __init__(self, broker: Broker, token: LeaseToken, step: int) -> None:
        super().__init__(broker, "leases", token.generation)
        self.token = token
        self.ended_job = False
        self._step = step
        self._progress: tuple[int, int | str] = (0, "")
        self._confirmed = monotonic()
        claim = self._run("claim", step)
        request, work, self._first_report, lapses, crashes, self.crash_cause = claim
        self.request = _parsed_request(request)
        self.work = WorkItem.model_validate_json(work)
        self.lapses, self.crashes = int(lapses), int(crashes)

    def reports(self) -> list[FileReport]:
        """Of the unit's files. Most units have one, whose report came with the claim."""
        stored = [self._first_report]
        if self.work.entries != (self.token.number,):
            with self._broker.reachable():
                stored = self._broker.redis.hmget(key("files", self.token.job), self.work.entries)
        return [FileReport.model_validate_json(text) for text in stored if text]

    def renew(self) -> None:
        asked = monotonic()
        self._run("renew", *self._progress)
        self._confirmed = asked

    def ensure(self) -> None:
        """Renew it, unless that was done so lately that it cannot have lapsed."""
        if monotonic() - self._confirmed > self._interval / 2:
            self.renew()

    def note_progress(self, received: int, size: int | None) -> None:
        """Cheap enough for every chunk: the renewing thread sends it."""
        self._progress = (received, "" if size is None else size)
        if self.is_lost:
            raise LeaseLostError

    def begin_attempt(self, reports: Reports) -> None:
        self._run("attempt", *flatten(reports))

    def reserve(self, scratch_bytes: int, room: int) -> bool:
        return bool(self._run("reserve", scratch_bytes, room))

    def advance(self, received: int, reports: Reports) -> None:
        last = self._step + 1 == len(self.work.entries)
        self._run("advance", self._step + 1, int(last), received, *flatten(reports))

    def postpone(self, seconds: float, error: TransientError, reports: Reports) -> None:
        """Keep the unit through a backoff, and let the origin's other units learn from it."""
        origin_state = "paused" if error.retry_after else ""
        if isinstance(error, UnreachableError):
            origin_state = "down"
        self._run("postpone", seconds, origin_state, printable(str(error)), *flatten(reports))

    def finish(self, reports: Reports, published: bool) -> None:
        """Sets `ended_job` if this was the job's last unit, and the job needs its wrap-up."""
        unit = self.work.unit
        published_unit = (
            json.dumps(PublishedUnit(unit.dataset, unit.id, self.work.entries[0]))
            if published
            else ""
        )
        self.ended_job = bool(self._run("finish", published_unit, *flatten(reports)))

    def requeue(self, work: WorkItem, reports: Reports) -> None:
        self._run("requeue", work.model_dump_json(exclude_defaults=True), *flatten(reports))

    def new_entry(self) -> int:
        with self._broker.reachable():
            return int(self._broker.redis.hincrby(key("job", self.token.job), "entries", 1)) - 1

    def fail_waiting(self, reason: str) -> list[Unit]:
        """Fail, untried, the job's units that wait for the same origin, if it is still down."""
        failed = []
        while waiting := self._run("peek_line"):
            work = WorkItem.model_validate_json(waiting[1])
            if self._run("fail_waiting", waiting[0], *flatten(untried(work, reason))):
                failed.append(work.unit)
        return failed


def report_crash(broker: Broker, token: LeaseToken, cause: str) -> None:
    """Put back a unit whose task died under a live parent, and count that against it."""
    broker.run("leases", "crashed", token.generation, "", cause)

"""The mirrors that beat knows: when each is due, and how its last run went."""

import json
from datetime import UTC, datetime, timedelta
from typing import Any

from ingest.core.value import Value
from ingest.service.jobs.connection import Broker, key

_GRACE = timedelta(minutes=1)


class MirrorState(Value):
    """`job`, `state` and `started` are its last run's. `declared` is when beat first saw it.

    `pushed_by` is the job whose `pushes` are the latest, and `stale` is that job's alarm.
    """

    name: str
    request: dict[str, Any] | None = None
    schedule: str | None = None
    timezone: str = "UTC"
    declared: datetime | None = None
    due: datetime | None = None
    job: str | None = None
    state: str | None = None
    started: datetime | None = None
    succeeded: datetime | None = None
    pushed_by: str | None = None
    stale: str | None = None

    def is_overdue(self, now: datetime) -> bool:
        return self.due is not None and now > self.due + _GRACE


class Schedules:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker

    def now(self) -> datetime:
        """Redis's clock, on which all hosts agree."""
        with self._broker.reachable():
            seconds, microseconds = self._broker.redis.time()
        return datetime.fromtimestamp(seconds, UTC).replace(microsecond=microseconds)

    def all(self) -> dict[str, MirrorState]:
        with self._broker.reachable():
            names = sorted(self._broker.redis.smembers(key("mirrors")))
            pipeline = self._broker.redis.pipeline()
            for name in names:
                pipeline.hgetall(key("mirror", name))
            records = pipeline.execute()
        found = zip(names, records, strict=True)
        return {name: _state(name, record) for name, record in found if record}

    def declare(self, mirror: MirrorState) -> None:
        """Its `due` counts only if its schedule is new."""
        request, due = json.dumps(mirror.request), _stamp(mirror.due)
        timing = (mirror.schedule or "", mirror.timezone, due)
        self._broker.run("mirrors", "declare", mirror.name, request, *timing)

    def forget(self, name: str) -> None:
        self._broker.run("mirrors", "forget", name)

    def advance(self, name: str, due: datetime, next_due: datetime) -> bool:
        """False if another beat has moved it on from `due` already."""
        return bool(self._broker.run("mirrors", "advance", name, _stamp(due), _stamp(next_due)))


def _stamp(moment: datetime | None) -> str:
    return moment.astimezone(UTC).isoformat() if moment else ""


def _state(name: str, record: dict[str, str]) -> MirrorState:
    fields = {field: text for field, text in record.items() if text}
    request = json.loads(record.get("request", "null"))
    return MirrorState.model_validate({**fields, "name": name, "request": request})

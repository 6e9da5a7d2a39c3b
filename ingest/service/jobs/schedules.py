"""What beat knows: each mirror, when it and the upkeep are due, and the state of the config."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic import Field

from ingest.core.value import Value
from ingest.service.jobs.connection import Broker, key

_GRACE = timedelta(minutes=1)

JOB_ENDS = ("succeeded", "failed", "cancelled")
UPKEEP = key("upkeep", "schedule")


class MirrorState(Value):
    """`job`, `state` and `started` are its last run's. `declared` is when beat first saw it.

    `ended` is the last job that ended, and `pushed_by` the one whose `pushes` are the latest.
    `failures` counts the last run and its catch-ups, if they failed for a cause that may pass.
    `paused` is None until this Redis is told. `runs` counts the jobs that ended, by state.
    """

    name: str
    request: dict[str, Any] | None = None
    schedule: str | None = None
    timezone: str = "UTC"
    catch_up: tuple[float, ...] = ()
    declared: datetime | None = None
    due: datetime | None = None
    paused: bool | None = None
    removed: bool = False
    job: str | None = None
    state: str | None = None
    started: datetime | None = None
    ended: str | None = None
    finished: datetime | None = None
    failures: int = 0
    succeeded: datetime | None = None
    pushed_by: str | None = None
    runs: dict[str, int] = Field(default_factory=dict)

    @property
    def catch_up_at(self) -> datetime | None:
        if self.paused or self.state != "failed" or not 0 < self.failures <= len(self.catch_up):
            return None
        assert self.finished
        moment = self.finished + timedelta(seconds=self.catch_up[self.failures - 1])
        return None if self.due and self.due <= moment else moment

    def is_overdue(self, now: datetime) -> bool:
        return self.due is not None and not self.paused and now > self.due + _GRACE


class ConfigState(Value):
    """With an `error`, the file as it is now was refused, and beat uses what it `loaded` then."""

    path: str
    loaded: datetime
    error: str | None = None


def record_of(mirror: str) -> str:
    return key("mirror", mirror)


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
            return self.named(sorted(self._broker.redis.smembers(key("mirrors"))))

    def named(self, names: list[str]) -> dict[str, MirrorState]:
        """Those of them that are known, even if they have left the config."""
        with self._broker.reachable():
            pipeline = self._broker.redis.pipeline()
            for name in names:
                pipeline.hgetall(record_of(name))
            found = zip(names, pipeline.execute(), strict=True)
        return {name: _state(name, record) for name, record in found if record}

    def declare(self, mirror: MirrorState) -> None:
        """Its `due` counts only if its schedule is new, and `paused` only if Redis has no word."""
        self.due(record_of(mirror.name), mirror.schedule, mirror.timezone, mirror.due)
        paused = "" if mirror.paused is None else int(mirror.paused)
        described = json.dumps(mirror.request), json.dumps(mirror.catch_up)
        self._broker.run("mirrors", "declare", mirror.name, *described, paused)

    def forget(self, name: str) -> None:
        self._broker.run("mirrors", "forget", name)

    def update(self, name: str, field: str, value: str | int) -> None:
        """Set one field of a mirror's state, and have the lake told."""
        self._broker.run("mirrors", "update", name, field, value)

    def due(
        self, record: str, schedule: str | None, timezone: str, first: datetime | None
    ) -> datetime | None:
        """When a mirror or the upkeep is due: at `first` only if its schedule is new."""
        stamp = self._broker.run("mirrors", "due", record, schedule or "", timezone, _stamp(first))
        return datetime.fromisoformat(stamp) if stamp else None

    def advance(
        self, record: str, due: datetime, next_due: datetime, upkeep_of: Iterable[str] = ()
    ) -> None:
        """Does nothing if another beat has moved it on from `due` already."""
        self._broker.run("mirrors", "advance", record, _stamp(due), _stamp(next_due), *upkeep_of)

    def tell_lake(self, name: str) -> None:
        self._broker.run("mirrors", "tell_lake", name)

    def config(self) -> ConfigState | None:
        """None until a beat has started."""
        with self._broker.reachable():
            stored = self._broker.redis.get(key("config"))
        return ConfigState.model_validate_json(stored) if stored else None

    def set_config(self, config: ConfigState) -> None:
        self._broker.run("mirrors", "set_config", config.model_dump_json())


def _stamp(moment: datetime | None) -> str:
    return moment.astimezone(UTC).isoformat() if moment else ""


def _state(name: str, record: dict[str, str]) -> MirrorState:
    fields: dict[str, Any] = {field: text for field, text in record.items() if text}
    fields |= {each: json.loads(fields[each]) for each in ("request", "catch_up") if each in fields}
    runs = {state: record.get(f"runs:{state}", 0) for state in JOB_ENDS}
    return MirrorState.model_validate({**fields, "name": name, "runs": runs})

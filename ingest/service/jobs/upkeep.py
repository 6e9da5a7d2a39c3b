"""When the lakes' upkeep is due, what it is to do, and what it last found."""

from collections.abc import Sequence
from datetime import datetime

from ingest.core.value import Value
from ingest.service.jobs.connection import Broker, key
from ingest.service.jobs.schedules import UPKEEP


class UpkeepRequest(Value):
    """`mirrors` are those whose `max_age` is checked."""

    lake: str
    verify: bool
    keep_versions: int | None = None
    keep_days: float | None = None
    mirrors: tuple[str, ...] = ()


class UpkeepPlan(Value):
    schedule: str
    timezone: str
    requests: tuple[UpkeepRequest, ...]


class UpkeepReport(Value):
    """`problems` are the first of the `total_problems` that verify found, each with its remedy."""

    lake: str
    finished_at: datetime
    removed_objects: int = 0
    verified_objects: int = 0
    total_problems: int = 0
    problems: tuple[str, ...] = ()
    stale: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    error: str | None = None


class UpkeepStore:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker

    def due(self) -> datetime | None:
        with self._broker.reachable():
            stored = self._broker.redis.hget(UPKEEP, "due")
        return datetime.fromisoformat(stored) if stored else None

    def set_requests(self, requests: Sequence[UpkeepRequest]) -> None:
        by_lake = {each.lake: each.model_dump_json() for each in requests}
        with self._broker.reachable():
            self._broker.redis.hset(key("upkeep", "requests"), mapping=by_lake)

    def request(self, lake: str) -> UpkeepRequest:
        with self._broker.reachable():
            stored = self._broker.redis.hget(key("upkeep", "requests"), lake)
        return UpkeepRequest.model_validate_json(stored)

    def finish(self, report: UpkeepReport) -> None:
        with self._broker.reachable():
            pipeline = self._broker.redis.pipeline()
            pipeline.hset(key("upkeep", "reports"), report.lake, report.model_dump_json())
            event = {f"upkeep {report.lake}": report.finished_at.timestamp()}
            pipeline.zadd(key("untold"), event, nx=True).execute()

    def reports(self) -> dict[str, UpkeepReport]:
        """The last one of each lake."""
        with self._broker.reachable():
            stored = self._broker.redis.hgetall(key("upkeep", "reports"))
        return {lake: UpkeepReport.model_validate_json(text) for lake, text in stored.items()}

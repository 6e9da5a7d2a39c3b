"""When the lakes' upkeep is due, what it is to do, and what it last found."""

from collections.abc import Sequence
from datetime import UTC, datetime

from ingest.core.value import Value
from ingest.service.jobs.connection import Broker, key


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
    removed_bytes: int = 0
    verified_objects: int = 0
    total_problems: int = 0
    problems: tuple[str, ...] = ()
    stale: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    error: str | None = None


class UpkeepStore:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker

    def declare(self, plan: UpkeepPlan, first: datetime) -> datetime:
        """Returns when it is due: at `first` only if its schedule is new."""
        timing = f"{plan.schedule} {plan.timezone}"
        return datetime.fromisoformat(self._broker.run("upkeep", "declare", timing, _stamp(first)))

    def is_declared(self) -> bool:
        with self._broker.reachable():
            return bool(self._broker.redis.exists(key("upkeep", "schedule")))

    def start(self, requests: Sequence[UpkeepRequest], due: datetime, next_due: datetime) -> None:
        """Does nothing if another beat has started the run that was `due`."""
        pairs = [text for each in requests for text in (each.lake, each.model_dump_json())]
        self._broker.run("upkeep", "start", _stamp(due), _stamp(next_due), *pairs)

    def request(self, lake: str) -> UpkeepRequest:
        with self._broker.reachable():
            stored = self._broker.redis.hget(key("upkeep", "requests"), lake)
        return UpkeepRequest.model_validate_json(stored)

    def finish(self, report: UpkeepReport) -> None:
        self._broker.run("upkeep", "finish", report.lake, report.model_dump_json())

    def reports(self) -> dict[str, UpkeepReport]:
        """The last one of each lake."""
        with self._broker.reachable():
            stored = self._broker.redis.hgetall(key("upkeep", "reports"))
        return {lake: UpkeepReport.model_validate_json(text) for lake, text in stored.items()}


def _stamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat()

"""The lease on planning a job, or on wrapping it up: an item of the outbox "plans"."""

import hashlib
import json
from collections.abc import Iterator, Sequence

from ingest.core.errors import LeaseLostError, PermanentError, TransientError, UsageError
from ingest.core.findings import Finding, doubts
from ingest.core.text import printable
from ingest.mirror.leases import Queued, Reports
from ingest.mirror.report import DatasetChange, PushStatus
from ingest.service.interfaces import PublishedUnit
from ingest.service.jobs.capacity import may_start_early
from ingest.service.jobs.connection import Broker, flatten, key
from ingest.service.jobs.leasing.lease import RedisLease

# Lua's stack holds about 8,000 arguments.
_ARGUMENTS_PER_CALL = 3000
_MOST_DEATHS = 10


class PlanLease(RedisLease):
    def __init__(self, broker: Broker, job: str, host: str) -> None:
        """Claim the job. Raises LeaseLostError if it is planned, finished or being planned."""
        super().__init__(broker, "jobs", job, host=host)
        self.job = job
        self._last_with_lock: dict[str, int] = {}
        phase, deaths = self._run("claim")
        self.wrapping_up = phase == "wrap-up"
        if deaths >= _MOST_DEATHS:
            cause = f"Its worker died {deaths} times while planning."
            remedy = "Check the workers' memory and logs, or split the job."
            self.fail(PermanentError(f"{cause} {remedy}"))
            raise LeaseLostError

    def add_files(self, reports: Reports) -> None:
        self._run_in_batches("add_files", list(flatten(reports)))

    def add_work(self, lake: str, queued: Sequence[Queued]) -> None:
        """Store units. None is handed out before `start`."""
        arguments: list[str | int] = []
        for each in queued:
            work, origin, scratch_bytes, shared = each
            identity = json.dumps([lake, work.unit.dataset, shared or work.unit.id])
            lock = hashlib.sha256(identity.encode()).hexdigest()[:24]
            terms = f"{lock} {scratch_bytes}{' early' if may_start_early(each) else ''}"
            before = self._last_with_lock.get(lock, "")
            if shared:
                self._last_with_lock[lock] = work.entries[0]
            stored = work.model_dump_json(exclude_defaults=True)
            arguments += [work.entries[0], origin, terms, before, stored]
        self._run_in_batches("add_work", arguments)

    def start(self, findings: Sequence[Finding], datasets: Sequence[str] = ()) -> None:
        """If that leaves only the wrap-up, the lease goes on, and `wrapping_up` is set."""
        fields = _fields(findings, datasets=json.dumps(datasets))
        self.wrapping_up = bool(self._run("start", *fields))

    def postpone(self, seconds: float, error: Exception) -> None:
        self._run("postpone", seconds, str(error))

    def fail(self, error: Exception) -> None:
        misconfigured = ["misconfigured", "1"] if isinstance(error, UsageError) else []
        transient = ["transient", "1"] if isinstance(error, TransientError) else []
        self._run("close", "failed", "error", printable(str(error)), *misconfigured, *transient)

    def published_units(self) -> list[PublishedUnit]:
        with self._broker.reachable():
            stored = self._broker.redis.lrange(key("fresh", self.job), 0, -1)
        return [PublishedUnit(*json.loads(each)) for each in stored]

    def datasets(self) -> list[str]:
        with self._broker.reachable():
            stored = self._broker.redis.hget(key("job", self.job), "datasets")
        return list(json.loads(stored or "[]"))

    def close(
        self,
        findings: Sequence[Finding],
        changes: Sequence[DatasetChange] = (),
        stale: str | None = None,
        pushes: Sequence[PushStatus] = (),
        transient: bool = False,
    ) -> None:
        fields: dict[str, str | int] = {
            "transient": int(transient),
            "changes": json.dumps([change.model_dump() for change in changes]),
            "stale": stale or "",
            "pushes": len(pushes),
            **{f"push:{number}": push.model_dump_json() for number, push in enumerate(pushes)},
        }
        self._run("close", "", *_fields(findings, **fields))

    def _run_in_batches(self, operation: str, arguments: Sequence[str | int]) -> None:
        for start in range(0, len(arguments), _ARGUMENTS_PER_CALL):
            self._run(operation, *arguments[start : start + _ARGUMENTS_PER_CALL])


def _fields(findings: Sequence[Finding], **more: str | int) -> Iterator[str | int]:
    """Names and values for the job's record. A doubt makes the job fail."""
    stored = json.dumps([each.model_dump() for each in findings])
    for pair in {"warnings": stored, "doubts": len(doubts(findings)), **more}.items():
        yield from pair

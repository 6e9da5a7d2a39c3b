"""Creating jobs, and reading how they are doing."""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from ingest.core.errors import IngestError
from ingest.core.text import printable
from ingest.core.urls import without_signature, without_signatures
from ingest.core.value import replace
from ingest.mirror.report import (
    COUNTED,
    OUTCOMES,
    Activity,
    FileReport,
    JobReport,
    JobState,
    Outcome,
    PushStatus,
)
from ingest.mirror.work import WorkItem
from ingest.service.jobs.connection import QUEUE, UNACKED_KEY, Broker, key
from ingest.service.jobs.search import entries_with

_BATCH = 5000


class UnknownJobError(IngestError):
    def __init__(self, job: str) -> None:
        super().__init__(
            f"Job {job} is not known to the broker: the id is wrong, its record expired, or it "
            "was lost when Redis restarted without persistence. Submit it again; only what is "
            "missing will be done."
        )


def _moment(seconds: str | None) -> datetime | None:
    return datetime.fromtimestamp(float(seconds), UTC) if seconds else None


class JobStore:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker

    def create(self, job: str, request: dict[str, Any]) -> tuple[str, bool]:
        """The job that stands for the request, and whether this call made it.

        A mirror or a retry that is still running is not started again: its job is returned.
        """
        mirror = "" if request.get("dry_run") else printable(str(request.get("mirror") or ""))
        retried = printable(str(request.get("retry_of") or ""))
        arguments = (job, json.dumps(request), mirror, retried)
        chosen, made = self._broker.run("jobs", "create", *arguments)
        return chosen, bool(made)

    def cancel(self, job: str) -> None:
        if self.report(job, limit=0).created_at is None:
            self.create(job, {})  # Only a message so far: its worker must find it cancelled.
        self._broker.run("jobs", "cancel", job)

    def is_cancelled(self, job: str) -> bool:
        with self._broker.reachable():
            return bool(self._broker.redis.hget(key("job", job), "state") == "cancelled")

    def update_push(self, job: str, number: int, push: PushStatus) -> None:
        self._broker.run("jobs", "update_push", job, number, push.state, push.model_dump_json())

    def request(self, job: str) -> dict[str, Any]:
        with self._broker.reachable():
            stored = self._broker.redis.hget(key("job", job), "request")
        if stored is None:
            raise UnknownJobError(job)
        return dict(json.loads(stored))

    def report(self, job: str, offset: int = 0, limit: int | None = None) -> JobReport:
        with self._broker.reachable():
            record, total = self._ask_summary(self._broker.redis.pipeline(), job).execute()
            if not record:
                return self._unclaimed(job)
        end = total if limit is None else min(total, offset + limit)
        files = list(self.files(job, range(offset, end)).values())
        if record["state"] == "cancelled":
            files = [f if f.state in OUTCOMES else replace(f, state="cancelled") for f in files]
        return replace(self._with_wait(_summary(job, record, total), record), files=files)

    def recent(
        self,
        offset: int = 0,
        limit: int = 50,
        *,
        state: JobState | None = None,
        mirror: str | None = None,
        source: str | None = None,
    ) -> tuple[list[JobReport], int]:
        """One page of jobs, newest first and without their files, and how many there are.

        `source` is a part of a source, in any case. With a filter, every job is read.
        """
        if not (state or mirror or source):
            with self._broker.reachable():
                total = self._broker.redis.zcard(key("jobs"))
            return self._summaries(offset, min(total, offset + limit)), total
        found = [
            job
            for start in range(0, self.recent(limit=0)[1], _BATCH)
            for job in self._summaries(start, start + _BATCH)
            if (not state or job.state == state)
            and (not mirror or job.mirror == mirror)
            and (not source or any(source.casefold() in each.casefold() for each in job.sources))
        ]
        return found[offset : offset + limit], len(found)

    def _summaries(self, start: int, end: int) -> list[JobReport]:
        with self._broker.reachable():
            jobs = self._broker.redis.zrevrange(key("jobs"), start, end - 1) if start < end else []
            pipeline = self._broker.redis.pipeline()
            for job in jobs:
                self._ask_summary(pipeline, job)
            replies = pipeline.execute()
        found = zip(jobs, replies[::2], replies[1::2], strict=True)
        return [
            self._with_wait(_summary(job, record, files), record)
            for job, record, files in found
            if record
        ]

    def _with_wait(self, report: JobReport, record: dict[str, str]) -> JobReport:
        if report.done:
            return report
        with self._broker.reachable():
            pipeline = self._broker.redis.pipeline().time().exists(key("active", report.job))
            (now, _), is_active, hosts = pipeline.zrange(
                key("hosts"), -1, -1, withscores=True
            ).execute()
        if not hosts or hosts[0][1] < now:
            return replace(report, waiting_for="It waits for a worker, and none is running.")
        wait = _wait(report, record, now, bool(is_active))
        return replace(report, waiting_for=wait and without_signatures(wait))

    def files_with(self, report: JobReport, outcome: Outcome) -> Iterator[FileReport]:
        entries = entries_with(self._broker, report, outcome)
        while batch := list(islice(entries, 500)):
            yield from self.files(report.job, batch).values()

    def files(self, job: str, entries: Sequence[int]) -> dict[int, FileReport]:
        found = {}
        for start in range(0, len(entries), _BATCH):
            batch = list(entries[start : start + _BATCH])
            with self._broker.reachable():
                stored = self._broker.redis.hmget(key("files", job), batch)
            for entry, text in zip(batch, stored, strict=True):
                if text is not None:
                    found[entry] = FileReport.model_validate_json(text)
        return found

    def changes(self, job: str, since: int) -> list[int]:
        with self._broker.reachable():
            return [
                int(entry) for entry in self._broker.redis.lrange(key("changes", job), since, -1)
            ]

    def activity(self, job: str) -> list[Activity]:
        with self._broker.reachable():
            pipeline = self._broker.redis.pipeline()
            for generation in self._broker.redis.smembers(key("active", job)):
                pipeline.hgetall(key("lease", generation))
            leases = sorted(filter(None, pipeline.execute()), key=lambda it: int(it["number"]))
            numbers = [lease["number"] for lease in leases]
            works = self._broker.redis.hmget(key("work", job), numbers) if numbers else []
        return [
            Activity(
                name=WorkItem.model_validate_json(work).unit.name,
                stage=lease["stage"],
                host=lease["host"],
                received=lease.get("received", 0),
                size=lease.get("size") or None,
            )
            for lease, work in zip(leases, works, strict=True)
            if work
        ]

    @staticmethod
    def _ask_summary(pipeline: Any, job: str) -> Any:
        return pipeline.hgetall(key("job", job)).hlen(key("files", job))

    def _unclaimed(self, job: str) -> JobReport:
        """A job sent by another Celery app is only a message until a worker takes it."""
        from ingest.service.jobs.celery_internals import holds_task

        pipeline = self._broker.redis.pipeline().lrange(QUEUE, 0, _BATCH).hvals(UNACKED_KEY)
        queued, taken, claimed = pipeline.exists(key("job", job)).execute()
        if claimed or holds_task([*queued, *taken], job):
            return JobReport(job=job, state="queued")
        raise UnknownJobError(job)


def new_report(job: str, request: dict[str, Any]) -> JobReport:
    # Another Celery app's request is stored as it came, and may be why the job failed.
    sources, lake = request.get("sources"), request.get("to")
    return JobReport(
        job=job,
        state="queued",
        counts=dict.fromkeys(OUTCOMES if request.get("dry_run") else COUNTED, 0),
        sources=[printable(without_signature(str(each))) for each in sources]
        if isinstance(sources, list)
        else [],
        to=printable(str(lake)) if lake else None,
        dry_run=bool(request.get("dry_run")),
    )


def _summary(job: str, record: dict[str, str], total: int) -> JobReport:
    new = new_report(job, json.loads(record["request"]))
    return JobReport.model_validate(
        dict(new)
        | {
            "state": record["state"],
            "counts": {outcome: record.get(outcome, 0) for outcome in new.counts},
            "total_files": total,
            "mirror": record.get("mirror"),
            "created_at": _moment(record["created"]),
            "finished_at": _moment(record.get("finished")),
            "findings": json.loads(record.get("warnings", "[]")),
            "error": record.get("error"),
            "misconfigured": "misconfigured" in record,
            "changes": json.loads(record.get("changes", "[]")),
            "pushes": [_push(record, number) for number in range(int(record.get("pushes", 0)))],
            "stale": record.get("stale") or None,
            "retry_of": record.get("retry_of"),
            "retried_by": record.get("retried_by"),
            "datasets": json.loads(record.get("datasets", "[]")),
        }
    )


def _wait(report: JobReport, record: dict[str, str], now: float, is_active: bool) -> str | None:
    if report.state == "queued":
        return "It waits for a worker to finish planning or pushing other jobs."
    if record["phase"] == "plan" and report.error:
        return f"It waits to list its sources again: {report.error}"
    if record["phase"] == "work" and float(record.get("retry_at", 0)) > now:
        return f"It waits to try a file again: {record['retry_error']}"
    if record["phase"] == "work" and not is_active:
        return "It waits for its turn at the origin, or for room on a worker."
    return wait_of_pushes(report.pushes)


def wait_of_pushes(pushes: Sequence[PushStatus]) -> str | None:
    for push in pushes:
        if push.state == "running" and push.waiting_for:
            return push.waiting_for
        if push.state == "retrying":
            return f"It waits to try a push again: {push.describe()}"
    states = {push.state for push in pushes}
    is_unstarted = "queued" in states and "running" not in states
    return "It waits for a worker to start its push." if is_unstarted else None


def _push(record: dict[str, str], number: int) -> PushStatus:
    push = PushStatus.model_validate_json(record[f"push:{number}"])
    is_open = push.state in ("queued", "running", "retrying")
    is_cut_short = is_open and record["state"] == "cancelled"
    return replace(push, state="cancelled", waiting_for=None) if is_cut_short else push

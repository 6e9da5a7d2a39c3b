"""What a host's supervisor asks of Redis: work to do, and work that others dropped."""

import uuid
from typing import Literal, NamedTuple

from ingest.mirror.work import LeaseToken, WorkItem
from ingest.service.jobs.capacity import MOST_LEASES, Capacity
from ingest.service.jobs.celery_internals import keys_of_queue
from ingest.service.jobs.connection import Broker, HostRole, key, queue_of


class Holding(NamedTuple):
    tag: str
    role: HostRole
    running: bool


def _role(stage: str) -> HostRole:
    return "convert" if stage == "converting" else "download"


class Host:
    def __init__(self, broker: Broker, name: str, capacity: Capacity) -> None:
        self.name = name
        self._broker = broker
        self._capacity = capacity
        # Whether, at the last `admit`, downloads were waiting for a converter.
        self.is_behind = False

    def admit(self, room: int) -> list[tuple[LeaseToken, WorkItem]]:
        """Lease the next units in turn, while this host and their origins have room."""
        limits = (self._capacity.downloads, self._capacity.backlog, MOST_LEASES, room)
        connections = self._broker.settings.host_connections
        stem = uuid.uuid4().hex
        backlog, granted = self._broker.run("hosts", "admit", self.name, stem, *limits, connections)
        self.is_behind = backlog > self._capacity.converters
        return [
            (
                LeaseToken(job=job, number=number, generation=generation),
                WorkItem.model_validate_json(work),
            )
            for job, number, generation, work in granted
        ]

    def heartbeat(self) -> set[HostRole]:
        """Mark the host as alive. Returns the roles that let a lease lapse since the last call."""
        stages = self._broker.run("hosts", "heartbeat", self.name, self._capacity.converters)
        return {_role(stage) for stage in stages}

    def holdings(self) -> list[Holding]:
        with self._broker.reachable():
            pipeline = self._broker.redis.pipeline()
            for generation in self._broker.redis.hkeys(key("held", self.name)):
                pipeline.hmget(key("lease", generation), "job", "number", "stage", "runner")
            leases = pipeline.execute()
        return [
            Holding(
                LeaseToken(job=job, number=number, generation="").tag, _role(stage), bool(runner)
            )
            for job, number, stage, runner in leases
            if job
        ]

    def is_unfinished(self, tag: str) -> bool:
        job, _, number = tag.rpartition("/")
        with self._broker.reachable():
            return bool(self._broker.redis.hexists(key("work", job), number))

    def is_of_open_job(self, tag: str) -> bool:
        """For a tag that is no unit's, such as that of a job's wrap-up."""
        job, _, part = tag.rpartition("/")
        if part.isdigit():
            return False
        with self._broker.reachable():
            return bool(self._broker.redis.hget(key("job", job), "state") == "running")

    def hand_back(self, role: HostRole | Literal["sync"]) -> None:
        if role == "sync":
            self._broker.run("outbox", "hand_back", "plans", self.name)
        else:
            self._broker.run("hosts", "hand_back", self.name, int(role == "convert"))

    def reap(self) -> None:
        """Put lapsed units back in line, and forget silent hosts and expired jobs."""
        for host in self._broker.run("hosts", "reap"):
            self._forget(host)

    def leave(self) -> None:
        self._forget(self.name)

    def _forget(self, host: str) -> None:
        queues = [queue_of("download", host), queue_of("convert", host)]
        with self._broker.reachable():
            self._broker.redis.delete(*(name for queue in queues for name in keys_of_queue(queue)))
            self._broker.redis.zrem(key("hosts"), host)

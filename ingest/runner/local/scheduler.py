"""The units that wait, and which of them may start. On a fleet, `hosts.lua` decides that."""

import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from time import monotonic
from typing import Literal

from ingest.mirror.leases import Queued
from ingest.mirror.report import Activity
from ingest.mirror.work import LeaseToken, WorkItem
from ingest.service.jobs.capacity import MOST_LEASES, Capacity, may_start_early

Stage = Literal["downloading", "retrying", "converting"]


@dataclass(eq=False, slots=True)
class Place:
    """A unit in line, or under way. `stored` is its work as JSON, which takes less memory."""

    job: str
    number: int
    stored: str
    origin: str
    scratch_bytes: int
    lock: tuple[str, str, str]
    is_early: bool
    crashes: int = 0
    crash_cause: str = ""
    name: str = ""
    stage: Stage = "downloading"
    received: int = 0
    size: int | None = None

    @classmethod
    def of(cls, job: str, lake: str, queued: Queued) -> "Place":
        work, origin, scratch_bytes, shared = queued
        lock = (lake, work.unit.dataset, shared or work.unit.id)
        stored = work.model_dump_json(exclude_defaults=True)
        return cls(
            job, work.entries[0], stored, origin, scratch_bytes, lock, may_start_early(queued)
        )

    @property
    def work(self) -> WorkItem:
        return WorkItem.model_validate_json(self.stored)


@dataclass
class _Origin:
    waiting: deque[Place] = field(default_factory=deque)
    paused_until: float = 0
    is_down: bool = False


class Scheduler:
    """`start` is given each unit when its turn comes, and `on_done` each job with no unit left."""

    def __init__(
        self,
        capacity: Capacity,
        connections: int,
        room: Callable[[], int],
        start: Callable[[LeaseToken, WorkItem], None],
        on_done: Callable[[str], None],
    ) -> None:
        self._capacity, self._connections, self._room = capacity, connections, room
        self._start, self._on_done = start, on_done
        self._lock = threading.RLock()
        self._origins: dict[str, _Origin] = defaultdict(_Origin)
        # The origins for which units wait, from the one that was served longest ago.
        self._turns: dict[str, None] = {}
        # For each lock that a unit has, those that come after it.
        self._behind: dict[tuple[str, str, str], list[Place]] = {}
        self._active: dict[tuple[str, int], Place] = {}
        self._left: Counter[str] = Counter()

    def __len__(self) -> int:
        with self._lock:
            return self._left.total()

    def add(self, places: Iterable[Place]) -> None:
        with self._lock:
            for place in places:
                self._left[place.job] += 1
                if place.lock in self._behind:
                    self._behind[place.lock].append(place)
                else:
                    self._behind[place.lock] = []
                    self._join(place).append(place)
        self.admit()

    def place_of(self, token: LeaseToken) -> Place:
        return self._active[token.job, token.number]

    def admit(self) -> None:
        with self._lock:
            admitted = list(iter(self._admit_one, None))
        for place in admitted:
            work = place.work
            place.name = work.unit.name
            self._start(LeaseToken(job=place.job, number=place.number, generation=""), work)

    def reserve(self, place: Place, scratch_bytes: int, room: int) -> bool:
        with self._lock:
            place.scratch_bytes = scratch_bytes
            return len(self._active) == 1 or self._reserved() <= room

    def move(self, place: Place, stage: Stage, is_down: bool = False, pause: float = 0) -> None:
        """After an attempt, with what the origin's answer means for its other units."""
        with self._lock:
            place.stage, place.received, place.size = stage, 0, None
            known = self._origins[place.origin]
            known.is_down = is_down
            known.paused_until = max(known.paused_until, monotonic() + pause)
        self.admit()

    def requeue(self, place: Place) -> None:
        with self._lock:
            del self._active[place.job, place.number]
            self._join(place).appendleft(place)
        self.admit()

    def end(self, place: Place) -> None:
        with self._lock:
            del self._active[place.job, place.number]
            self._pass_lock(place)
            is_last = not self._left[place.job]
        self.admit()
        if is_last:
            self._on_done(place.job)

    def give_up_beside(self, place: Place) -> list[Place]:
        """If its origin is down, take out the other units of its job that wait for that origin."""
        given_up: list[Place] = []
        with self._lock:
            origin = self._origins[place.origin]
            while origin.is_down and (ours := [p for p in origin.waiting if p.job == place.job]):
                origin.waiting = deque(p for p in origin.waiting if p.job != place.job)
                given_up += ours
                for each in ours:
                    self._pass_lock(each)
            if not origin.waiting:
                self._turns.pop(place.origin, None)
        return given_up

    def activity(self, job: str, host: str) -> list[Activity]:
        with self._lock:
            return [
                Activity(name=p.name, stage=p.stage, host=host, received=p.received, size=p.size)
                for p in sorted(self._active.values(), key=lambda place: place.number)
                if p.job == job
            ]

    def _join(self, place: Place) -> deque[Place]:
        self._turns.setdefault(place.origin)
        return self._origins[place.origin].waiting

    def _pass_lock(self, place: Place) -> None:
        self._left[place.job] -= 1
        if behind := self._behind[place.lock]:
            self._join(behind[0]).appendleft(behind.pop(0))
        else:
            del self._behind[place.lock]

    def _reserved(self) -> int:
        return sum(place.scratch_bytes for place in self._active.values())

    def _admit_one(self) -> Place | None:
        stages = [place.stage for place in self._active.values()]
        if (
            len(stages) >= MOST_LEASES
            or stages.count("downloading") >= self._capacity.downloads
            or stages.count("converting") >= self._capacity.backlog
            or not (name := next(filter(self._has_room, self._turns), None))
        ):
            return None
        waiting = self._origins[name].waiting
        # Letting smaller units pass would starve this one.
        if stages and self._reserved() + waiting[0].scratch_bytes > self._room():
            return None
        place = waiting.popleft()
        del self._turns[name]
        if waiting:
            self._turns[name] = None
        place.stage, place.received, place.size = "downloading", 0, None
        self._active[place.job, place.number] = place
        return place

    def _has_room(self, name: str) -> bool:
        origin = self._origins[name]
        stages = [place.stage for place in self._active.values() if place.origin == name]
        connected = stages.count("downloading")
        # While a host is down, the retries of the units already out are the only probes.
        most = 1 if origin.is_down else self._connections * 8
        return (
            monotonic() >= origin.paused_until
            and connected + stages.count("retrying") < most
            and connected < self._connections + origin.waiting[0].is_early
        )

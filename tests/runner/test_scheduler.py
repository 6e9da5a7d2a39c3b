import pytest

from ingest.core.model import RemoteFile, Unit
from ingest.mirror.leases import Queued
from ingest.mirror.work import WorkItem
from ingest.runner.local.scheduler import Place, Scheduler
from ingest.service.jobs.capacity import Capacity


class Rig:
    def __init__(self):
        self.started, self.done, self.places = [], [], []
        self.scheduler = Scheduler(
            Capacity(downloads=3, converters=1),
            connections=2,
            room=lambda: 100,
            start=lambda token, _: self.started.append(token.number),
            on_done=self.done.append,
        )

    def add(self, origin="a", size=0, lock=None, job="job"):
        name = str(number := len(self.places))
        file = RemoteFile(url=f"http://{origin}/{name}", name=name)
        unit = Unit(id=name, source=file.url, dataset="d", name=name, files=(file,))
        queued = Queued(WorkItem(unit=unit, entries=(number,)), origin, size, lock)
        self.places.append(Place.of(job, "lake", queued))
        self.scheduler.add(self.places[-1:])

    def end(self, number):
        self.scheduler.end(self.places[number])


@pytest.fixture
def rig():
    return Rig()


def test_units_that_share_a_lock_go_in_plan_order_even_when_one_starts_again(rig):
    for origin in "abc":
        rig.add(origin, lock="family")
    rig.scheduler.requeue(rig.places[0])
    for number in range(3):
        assert (rig.started[-1], rig.done) == (number, [])
        rig.end(number)
    assert (rig.started, rig.done) == ([0, 0, 1, 2], ["job"])


def test_a_unit_waits_for_scratch_room_and_is_not_overtaken(rig):
    for size in (60, 150, 10):
        rig.add(size=size)
    assert rig.started == [0]
    rig.end(0)
    assert rig.started == [0, 1]
    rig.end(1)
    assert rig.started == [0, 1, 2]


def test_downloads_stop_while_conversions_are_behind(rig):
    for _ in range(9):
        rig.add()
    for number in range(5):
        rig.scheduler.move(rig.places[number], "converting")
    assert len(rig.started) == 5
    rig.end(0)
    rig.end(1)
    assert len(rig.started) == 7


def test_a_job_gives_up_only_its_own_units_of_a_dead_origin(rig):
    for lock in (None, None, "family", "family"):
        rig.add(lock=lock)
    rig.add(job="other")
    assert rig.scheduler.give_up_beside(rig.places[0]) == []
    rig.scheduler.move(rig.places[0], "retrying", is_down=True)
    assert rig.scheduler.give_up_beside(rig.places[0]) == rig.places[2:4]
    rig.end(0)
    rig.end(1)
    assert (rig.started, rig.done) == ([0, 1, 4], ["job"])

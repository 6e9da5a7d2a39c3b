"""A consumer that keeps its cursor misses nothing, and a quiet lake gives it nothing."""

import json
import random
import shutil
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest import Lake, UsageError
from ingest.core.errors import PermanentError
from ingest.core.value import replace
from ingest.lake.metadata import manifest_store
from ingest.lake.reports.cursor import Cursor, Event
from ingest.lake.storage import object_keys
from tests.lake.writer import KEY, rows, unit

FROZEN = Path(__file__).parents[2] / "fixtures" / "lake-format-1"


class Consumer:
    def __init__(self, location, dataset=None):
        self.lake, self.dataset, self.cursor = Lake(location), dataset, None

    def poll(self, limit=None):
        self.answer = self.lake.changes(self.dataset, self.cursor, limit)
        self.cursor = self.answer.cursor
        return [(change.unit, change.kind, change.rows) for change in self.answer.changes]


def publish_with_clock(lake, one, content, days):
    """As a writer whose clock is that many days wrong would have recorded it."""
    lake.publish(one, content)

    def shifted(manifest):
        moment = manifest.current.published_at + timedelta(days=days)
        return manifest.with_last(replace(manifest.current, published_at=moment))

    manifest_store.update(lake.store, object_keys.manifest_key(one.dataset, one.id), shifted)


def test_each_change_comes_once_and_a_quiet_lake_gives_none(lake):
    lake.publish(unit(), rows(1))
    consumer = Consumer(lake.location)
    assert consumer.poll() == [("RDAC2401", "added", 1)]
    assert consumer.answer.changes[0].outputs == (KEY,)
    cursor, stored = consumer.cursor, lake.contents()
    assert (consumer.poll(), consumer.cursor, lake.contents()) == ([], cursor, stored)

    lake.publish(unit(), rows(1, 2))
    lake.publish(unit("other", "sim/do"), rows(3))
    assert consumer.poll() == [("RDAC2401", "replaced", 2), ("other", "added", 1)]
    consumer.lake.remove("sih/rd")
    consumer.lake.gc(keep_versions=0, grace_hours=0)
    assert consumer.poll() == [("RDAC2401", "removed", 0)]
    assert consumer.answer.changes[0].outputs == (KEY,)
    consumer.lake.gc(keep_versions=0, grace_hours=0)
    assert consumer.poll() == []
    lake.publish(unit(), rows(1, 2))
    assert consumer.poll() == [("RDAC2401", "added", 2)]


def test_a_unit_that_changed_twice_is_listed_once_as_it_is_now(disk):
    disk.publish(unit("a"), rows(1))
    consumer = Consumer(disk.location)
    consumer.poll()
    consumer.lake.remove("sih/rd")
    for name, content in [("a", rows(2)), ("b", rows(1)), ("b", rows(1, 2)), ("c", rows(1))]:
        disk.publish(unit(name), content)
    consumer.lake.remove("sih/rd", "c")
    assert consumer.poll() == [("a", "replaced", 1), ("b", "added", 2), ("c", "removed", 0)]
    assert Consumer(disk.location).poll() == [("a", "added", 1), ("b", "added", 2)]


def test_a_wrong_clock_hides_nothing_and_repeats_nothing(disk):
    disk.publish(unit("first"), rows(1))
    consumer = Consumer(disk.location)
    consumer.poll()
    for name, days in [("behind", -400), ("ahead", 400), ("right", 0), ("far behind", -30_000)]:
        publish_with_clock(disk, unit(name), rows(1), days)
        assert consumer.poll() == [(name, "added", 1)]
        assert consumer.poll() == []


def test_a_commit_that_lost_its_manifest_in_a_crash_is_listed_once(disk):
    disk.publish(unit(), rows(1))
    consumer = Consumer(disk.location)
    consumer.poll()
    key = object_keys.manifest_key("sih/rd", "RDAC2401")
    before = disk.read(key)
    disk.publish(unit(), rows(1, 2))
    disk.overwrite(key, before)
    assert consumer.poll() == [("RDAC2401", "replaced", 2)]
    consumer.lake.gc()
    assert disk.manifest(unit()).number == 2
    assert consumer.poll() == []


def test_pages_add_up_to_the_whole_while_late_writers_go_on(disk):
    for name in "abcde":
        disk.publish(unit(name), rows(1))
    consumer = Consumer(disk.location, "sih/rd")
    names = [name for name, *_ in consumer.poll(2)]
    publish_with_clock(disk, unit("late"), rows(1), -1)
    while consumer.answer.more:
        names += [name for name, *_ in consumer.poll(2)]
    assert names == ["a", "b", "late", "c", "d", "e"]


def test_a_lake_of_the_first_release_is_followed_from_its_start(disk):
    shutil.copytree(FROZEN, disk.location, dirs_exist_ok=True)
    consumer = Consumer(disk.location)
    total = sum(count for *_, count in consumer.poll())
    files = consumer.lake.ls()
    assert total == sum(file.rows for file in files) > 0
    assert {c.outputs for c in consumer.answer.changes} == {file.outputs for file in files}
    consumer.lake.gc(keep_versions=0)
    assert consumer.poll() == []
    consumer.lake.remove("staff")
    assert [kind for _, kind, _ in consumer.poll()] == ["removed"]


def test_a_unit_that_gains_partitions_is_listed_once_more(disk):
    disk.publish(unit(), rows(1))
    consumer = Consumer(disk.location)
    consumer.poll()
    disk.lake_writer.set_partitions("sih/rd", "RDAC2401", {"year": "2024"})
    assert consumer.poll() == [("RDAC2401", "replaced", 1)]
    assert consumer.answer.changes[0].partitions == {"year": "2024"}
    assert consumer.poll() == []
    disk.publish(unit(partitions={"year": "2024"}), rows(1, 2))
    assert (consumer.poll(), consumer.answer.reset) == ([("RDAC2401", "replaced", 2)], False)


def test_a_cursor_that_a_release_gave_still_holds(disk):
    shutil.copytree(FROZEN, disk.location, dirs_exist_ok=True)
    consumer = Consumer(disk.location)
    consumer.cursor = (FROZEN.parents[1] / "delivery/released/cursor.txt").read_text()
    consumer.lake.remove("staff")
    assert ([kind for _, kind, _ in consumer.poll()], consumer.answer.reset) == (["removed"], False)


def test_a_lake_restored_from_a_backup_lists_everything_again(disk, tmp_path):
    for name in "abc":
        disk.publish(unit(name), rows(1))
    shutil.copytree(disk.location, tmp_path / "backup")
    disk.publish(unit("a"), rows(1, 2))
    consumer = Consumer(disk.location)
    consumer.poll()
    consumer.lake = Lake(tmp_path / "backup")
    with pytest.warns(UserWarning, match="restore from a backup"):
        assert consumer.poll() == [(name, "added", 1) for name in "abc"]
    assert consumer.answer.reset
    assert (consumer.poll(), consumer.answer.reset) == ([], False)


def test_an_unreadable_manifest_is_not_taken_for_no_change(disk):
    disk.publish(unit(), rows(1))
    disk.remove(KEY)
    disk.overwrite(object_keys.manifest_key("sih/rd", "RDAC2401"), b"{")
    with pytest.raises(PermanentError, match="ingest verify"):
        Lake(disk.location).changes()


def test_a_cursor_that_is_damaged_or_for_another_dataset_is_refused(disk):
    disk.publish(unit(), rows(1))
    lake = Lake(disk.location)
    cursor = lake.changes().cursor
    for wrong in [
        "2026-03-01",
        "null",
        "é",
        cursor[:-4],
        cursor + "AAAA",
        cursor[:20] + cursor[24:],
    ]:
        with pytest.raises(UsageError, match="not a cursor"):
            lake.changes(after=wrong)
    with pytest.raises(UsageError, match="another choice of datasets"):
        lake.changes("sih/rd", cursor)
    assert lake.changes(after=f"{cursor}\r\n").changes == ()


@given(st.integers(0, 600), st.integers(0, 300), st.integers(1, 10**4), st.integers())
def test_however_many_events_are_late_none_counts_as_seen(old, late, span, seed):
    chance = random.Random(seed)
    events = [Event(chance.randrange(span), chance.getrandbits(64)) for _ in range(old + late)]
    cursor = Cursor.parse(str(Cursor.of(0, sorted(events[:old]))))
    seen = cursor.seen(sorted(events))
    assert seen.ids <= {event.id for event in events[:old]}
    assert not seen.is_reset
    if late <= 20:
        assert len(seen.ids) == old


def test_the_cursor_of_a_large_lake_is_short_and_a_flood_of_late_events_repeats_few():
    chance = random.Random(1)
    old = [Event(time, chance.getrandbits(64)) for time in range(20_000)]
    late = [Event(19_700 + n % 100, chance.getrandbits(64)) for n in range(1000)]
    cursor = Cursor.of(0, old)
    assert len(str(cursor)) < 2000
    assert 19_400 <= len(cursor.seen(sorted(old + late)).ids) <= 19_700


def test_the_command_prints_the_changes_and_takes_its_own_cursor(disk):
    def changes(*arguments):
        command = [sys.executable, "-m", "ingest", "changes", disk.location, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    disk.publish(unit(), rows(1))
    shown = changes()
    assert shown.splitlines()[1].split()[2:] == ["sih/rd", "RDAC2401", "added", "1"]
    disk.publish(unit(), rows(1, 2))
    (change,) = json.loads(changes("--after", shown.split()[-1], "--json"))["changes"]
    assert change.pop("published_at").endswith("Z")
    assert change == {
        "partitions": {},
        "dataset": "sih/rd",
        "unit": "RDAC2401",
        "name": "RDAC2401",
        "kind": "replaced",
        "rows": 2,
        "outputs": [KEY],
    }

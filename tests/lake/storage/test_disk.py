import errno
import os
from pathlib import Path

import pytest

from ingest.core import system
from ingest.core.errors import TransientError, UsageError
from ingest.core.findings import doubt
from ingest.lake.storage import disk as disk_module
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import ABSENT, ANYTHING
from ingest.lake.writer import LakeWriter
from tests.lake.writer import KEY, now, rows, unit


def failing(number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    return fail


@pytest.mark.parametrize("location", ["file", "file/lake"])
def test_a_lake_that_cannot_be_written_names_the_remedy(tmp_path, location):
    (tmp_path / "file").touch()
    lake_writer = LakeWriter(str(tmp_path / location))
    with pytest.raises(UsageError, match="must be a folder"):
        lake_writer.check()
    with pytest.raises(UsageError, match="must be a folder"):
        lake_writer.hold(unit(), [doubt("part-missing", "a gap")])


def test_a_full_disk_leaves_the_old_version_and_no_temporary_file(disk, monkeypatch):
    disk.publish(unit(), rows(1))
    monkeypatch.setattr(os, "fsync", failing(errno.ENOSPC))
    with pytest.raises(TransientError, match="No space left"):
        disk.publish(unit(), rows(2))
    assert (disk.glob(), disk.keys(object_keys.TEMPORARY)) == ({KEY: [1]}, [])


@pytest.mark.posix
def test_bytes_reach_the_disk_before_their_name_does(disk, monkeypatch):
    disk.publish(unit("first"), rows(1))
    events, fsync, replace = [], os.fsync, system.replace
    monkeypatch.setattr(os, "fsync", lambda file: events.append("fsync") or fsync(file))
    monkeypatch.setattr(
        system, "replace", lambda a, b: events.append(Path(b).parent.name) or replace(a, b)
    )
    disk.publish(unit(), rows(2))
    assert " ".join(events) == "fsync raw fsync fsync data fsync keys fsync sih~rd fsync rd"


def test_history_is_kept_where_there_are_no_hard_links(disk, monkeypatch):
    monkeypatch.setattr(os, "link", failing(errno.EPERM))
    disk.publish(unit(), rows(1))
    before = now()
    disk.publish(unit(), rows(2))
    assert (disk.values(before), disk.problems()) == ([1], {})


def test_a_clock_that_stands_still_still_gives_a_new_token(disk, monkeypatch):
    monkeypatch.setattr(disk_module.time, "time_ns", lambda: 10**18)
    first = disk.store.put("k", b"one", ABSENT)
    assert disk.store.put("k", b"two", first) == disk.store.stat("k").token != first


def test_a_lock_held_by_a_frozen_process_is_waited_for_only_so_long(disk, monkeypatch):
    monkeypatch.setattr(disk_module, "LOCK_TIMEOUT", 0.02)
    disk.store.put("k", b"one", ABSENT)
    (lock,) = Path(disk.location, object_keys.LOCKS).iterdir()
    with lock.open("ab") as held:
        system.lock(held.fileno())
        with pytest.raises(TransientError, match="seems frozen"):
            disk.store.put("k", b"two", ANYTHING)
    assert disk.read("k") == b"one"


def test_a_sweep_spares_a_live_writers_file(disk, monkeypatch):
    swept = []
    monkeypatch.setattr(os, "fsync", lambda _: swept.append(disk.store.sweep(now())))
    disk.store.put("k", b"one", ABSENT)
    assert (set(swept), disk.read("k")) == ({0}, b"one")

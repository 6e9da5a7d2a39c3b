"""An archive's tables change together, or not at all."""

import errno
import itertools
import math
import os
import resource
import shutil
from pathlib import Path

import pyarrow as pa
import pytest

from ingest.core.errors import ConflictError, PermanentError, TransientError
from ingest.core.options import ConvertOptions
from ingest.lake.maintenance import gc
from ingest.lake.maintenance.verify import verify
from ingest.lake.metadata import repair
from ingest.lake.storage import object_keys
from tests.lake.writer import KEY, now, rows, unit

OLD = {"a": rows(1), "b": rows(1), "c": rows(1)}
NEW = {"b": rows(2), "c": rows(2), "d": rows(2)}


def key(table):
    return f"sih/rd/RDAC2401/{table}.parquet"


def shown(content):
    return {key(name): table[0].to_pylist() for name, table in content.items()}


def at_step(number, action):
    """Steps are the intent, the removal of a, the puts of b, c and d, and the manifest."""
    steps = itertools.count()
    return lambda: next(steps) == number and action()


def crash_half_way(lake, monkeypatch):
    attempt = lake.begin(unit(), NEW)
    with monkeypatch.context() as patch:
        patch.setattr(repair, "settle", lambda *_: None)  # The dead undo nothing.
        with pytest.raises(ZeroDivisionError):
            attempt.commit(at_step(3, lambda: 1 / 0))


def test_a_disk_that_fills_up_changes_no_table(disk, monkeypatch):
    disk.publish(unit(), OLD)
    attempt, copies, copyfile = disk.begin(unit(), NEW, keep_raw=False), [], shutil.copyfileobj

    def room_for_two(source, target):
        copies.append(disk.glob())
        if len(copies) > 2:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        copyfile(source, target)

    monkeypatch.setattr(shutil, "copyfileobj", room_for_two)
    with pytest.raises(TransientError, match="No space left"):
        attempt.commit()
    assert [*copies, disk.glob()] == [shown(OLD)] * 4
    assert (disk.problems(), disk.keys(object_keys.TEMPORARY)) == ({}, [])


@pytest.mark.parametrize("step", [2, 3, 4])
def test_a_failure_between_tables_puts_the_old_ones_back(every_lake, step):
    lake = every_lake
    lake.publish(unit(), OLD)
    attempt = lake.begin(unit(), NEW)
    with pytest.raises(ZeroDivisionError):
        attempt.commit(at_step(step, lambda: 1 / 0))
    assert (lake.glob(), lake.problems()) == (shown(OLD), {})
    attempt.commit()
    assert (lake.glob(), lake.problems()) == (shown(NEW), {})


def test_a_bucket_that_refuses_one_table_keeps_the_old_set(proxied, proxy):
    proxied.publish(unit(), OLD)
    proxy.fail(507, lambda one: one.writes and one.path.endswith("/d.parquet"), times=math.inf)
    with pytest.raises(TransientError):
        proxied.publish(unit(), NEW)
    assert (proxied.glob(), proxied.problems()) == (shown(OLD), {})


def test_large_tables_are_all_uploaded_before_one_shows(proxied, proxy, small_parts):
    proxied.publish(unit(), OLD)
    large = pa.table({"value": [2], "blob": [os.urandom(small_parts)]})
    attempt = proxied.begin(unit(), {"b": rows(2), "c": large}, keep_raw=False)
    proxy.fail(507, lambda one: "partNumber=2" in one.query)
    proxy.requests.clear()
    with pytest.raises(TransientError):
        attempt.commit()
    assert not [one for one in proxy.requests if one.writes and one.path.endswith("/b.parquet")]
    assert proxy.unfinished_uploads(proxied.location.split("/")[2]) == []


@pytest.mark.parametrize("settings", [{}, {"options": ConvertOptions(drop_columns=("x",))}])
def test_a_reader_gets_one_version_at_every_step(lake, settings):
    lake.publish(unit(), OLD)
    read = []
    lake.begin(unit(), NEW, **settings).commit(lambda: read.append(lake.values()))
    assert read == [[1, 1, 1]] * 5 + [[2, 2, 2]]


@pytest.mark.parametrize(
    "remedy",
    [
        lambda lake: lake.state(unit()),
        lambda lake: gc.collect(lake.store, gc.Retention()),
        lambda lake: list(lake.lake_writer.outdated(None, 1, {}, force=False)),
    ],
    ids=["run", "gc", "rebuild"],
)
def test_each_remedy_that_verify_names_undoes_a_crashed_swap(lake, monkeypatch, remedy):
    lake.publish(unit(), OLD)
    crash_half_way(lake, monkeypatch)
    assert lake.glob() == {key("b"): [2], key("c"): [1]}
    assert {
        problem.key: problem.remedy for problem in verify(lake.store).problems
    } == dict.fromkeys(
        [key("a"), key("b")], "The next run, `ingest rebuild` or `ingest gc` repairs this."
    )
    remedy(lake)
    assert (lake.glob(), lake.problems()) == (shown(OLD), {})


@pytest.mark.parametrize("step", [2, 3, 4])
def test_a_writer_whose_swap_was_undone_cannot_finish_it(lake, step):
    lake.publish(unit(), OLD)
    with pytest.raises(ConflictError):
        lake.begin(unit(), NEW).commit(at_step(step, lambda: lake.state(unit())))
    assert (lake.glob(), lake.problems()) == (shown(OLD), {})


def test_tables_whose_manifest_was_lost_are_not_taken_for_a_crashed_swap(disk):
    disk.publish(unit(), OLD)
    disk.remove(disk.manifest(unit()).key)
    gc.collect(disk.store, gc.Retention())
    assert disk.glob() == shown(OLD)
    assert {one.remedy for one in verify(disk.store).problems} == {
        "The next run of its source publishes it again."
    }
    disk.publish(unit(), NEW)
    assert (disk.glob(), disk.problems()) == (shown(NEW), {})


def test_converting_the_same_archive_again_keeps_no_second_copy(disk):
    disk.publish(unit(), OLD)
    disk.publish(unit(), OLD)
    assert (disk.keys(object_keys.PAST), disk.problems()) == ([], {})


def test_a_damaged_archive_is_no_worse_after_a_failed_swap(disk):
    disk.publish(unit(), OLD)
    disk.overwrite(key("c"), b"cut")
    with pytest.raises(ZeroDivisionError):
        disk.begin(unit(), NEW).commit(at_step(3, lambda: 1 / 0))
    assert list(disk.problems()) == [key("c")]
    disk.publish(unit(), NEW)
    assert (disk.glob(), disk.problems()) == (shown(NEW), {})


def test_a_users_file_at_a_tables_key_outlives_every_attempt(disk):
    disk.publish(unit(), OLD)
    disk.overwrite(key("d"), b"the user's own")
    for _ in range(2):
        with pytest.raises(PermanentError, match="Ingest did not write"):
            disk.publish(unit(), NEW)
    assert (disk.read(key("d")), disk.values()) == (b"the user's own", [1, 1, 1])


def test_more_tables_than_open_files_are_staged_and_spared_by_a_sweep(disk, tmp_path):
    (tmp_path / "table").write_bytes(b"1")
    files = {f"many/{number}": tmp_path / "table" for number in range(40)}
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len([*Path("/dev/fd").iterdir()]) + 20, limits[1]))
    try:
        with disk.store.stage(files, "writer") as swap:
            assert disk.store.sweep(now()) == 0
            for name in files:
                swap(name, "")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert disk.keys("many/") == sorted(files)


def test_the_last_table_of_an_archive_keeps_its_key(disk):
    disk.publish(unit(), OLD)
    for value in (2, 3):
        disk.publish(unit(), rows(value), member="b")
        assert (disk.glob(), disk.problems()) == ({key("b"): [value]}, {})
    assert disk.table()["_table"].to_pylist() == ["b"]


@pytest.mark.parametrize("member", ["b", None])
def test_an_only_table_keeps_its_key_when_others_come_and_go(disk, member):
    disk.publish(unit(), rows(1), member=member)
    disk.publish(unit(), {"a": pa.table({"other": [9]}), "b": rows(2)})
    assert (disk.glob(), disk.problems()) == ({KEY: [2], key("a"): [9]}, {})
    disk.publish(unit(), rows(3), member="b")
    assert (disk.glob(), disk.problems()) == ({KEY: [3]}, {})

"""A crash at every write of a commit, one by one."""

import itertools
import math
import os
import signal
import sys
from pathlib import Path

import pyarrow as pa
import pytest

from ingest.core.errors import IngestError
from ingest.lake.maintenance import gc
from ingest.lake.maintenance.verify import verify
from ingest.lake.storage import object_keys, s3_client
from tests.lake.writer import KEY, Writer, now, rows, unit

STORIES = {
    "first": (None, rows(2)),
    "replacement": (rows(1), rows(2)),
    "first tables": (None, {"a": rows(2), "b": rows(2)}),
    "changed tables": ({"a": rows(1), "b": rows(1)}, {"b": rows(2), "c": rows(2)}),
    "tables to lone": ({"a": rows(1), "b": rows(1)}, rows(2)),
    "lone to tables": (rows(1), {"a": rows(2), "b": rows(2)}),
}
WRITES = {"os.rename", "os.link", "os.remove", "os.utime", "os.mkdir"}


def killed_on_disk(lake, work, fatal):
    """Do the work in a child that gets SIGKILL just before its `fatal`th change to the lake."""
    if child := os.fork():
        _, status = os.waitpid(child, 0)
        assert status == 0 or os.WTERMSIG(status) == signal.SIGKILL
        return status != 0
    writes = itertools.count()

    def watch(event, arguments):
        is_write = event in WRITES or (event == "open" and arguments[2] & os.O_EXCL)
        in_lake = is_write and lake.location in str(arguments)
        if in_lake and next(writes) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    try:
        sys.addaudithook(watch)
        work()
        os._exit(0)
    finally:
        os._exit(1)


def cut_off_from(proxy):
    def crashed(_lake, work, fatal):
        """From its `fatal`th write on, nothing that the writer sends arrives."""
        writes = itertools.accumulate(iter(lambda: proxy.requests[-1].writes, None))
        proxy.fail("drop", lambda _: next(writes) > fatal, times=math.inf)
        try:
            work()
        except IngestError:
            return True
        finally:
            proxy.heal()
        return False

    return crashed


def expected(content):
    if isinstance(content, dict):
        return {f"sih/rd/RDAC2401.{name}.parquet": t[0].to_pylist() for name, t in content.items()}
    return {KEY: content[0].to_pylist()} if content else {}


def all_values(content):
    return [value for values in expected(content).values() for value in values]


def recover(lake, old, new, by_planning):
    """Readers see whole objects, and the next run leaves no trace of the crash."""
    shown = lake.glob()
    if not isinstance(old, dict) and not isinstance(new, dict):
        assert shown in (expected(old), expected(new))
    assert all(values in ([1], [2]) for values in shown.values())

    state = lake.state(unit()) if by_planning else lake.lake_writer.observe(unit()).standing
    assert lake.glob() in (expected(old), expected(new))
    if shown == expected(new):
        assert state.intact
        assert set(state.published.outputs) == shown.keys()
    rerun = lake.begin(unit(), new)
    if not (state and state.intact and state.published) or (
        state.published.files != tuple(rerun.files)
    ):
        rerun.commit()
    lake.lake_writer.abandon(unit())
    assert (lake.glob(), lake.problems(), lake.keys(object_keys.TEMPORARY)) == (
        expected(new),
        {},
        [],
    )
    assert len(lake.manifest(unit()).versions) == (2 if old else 1)


def tell(story, new_lake, crashed):
    old, new = STORIES[story]
    for fatal in itertools.count():
        lake = new_lake(fatal)
        if old:
            lake.publish(unit(), old)
        before = now()
        if not crashed(lake, lake.begin(unit(), new).commit, fatal):
            break
        if old:
            assert lake.values(as_of=before) == all_values(old)
            assert lake.values() in (all_values(old), all_values(new))
        if fatal % 3 == 2:
            remedies = {problem.remedy for problem in verify(lake.store).problems}
            assert all("`ingest rebuild`" in remedy for remedy in remedies)
            gc.collect(lake.store, gc.Retention())
            assert lake.problems() == {}
        recover(lake, old, new, by_planning=fatal % 2)
        if old:
            assert set(lake.values(as_of=before)) == {1}
    return fatal


@pytest.mark.parametrize("story", STORIES)
@pytest.mark.posix
def test_a_kill_at_any_write_on_disk_loses_nothing(story, tmp_path):
    assert tell(story, lambda n: Writer(str(tmp_path / f"lake{n}"), tmp_path), killed_on_disk) > 10


@pytest.mark.parametrize("story", STORIES)
def test_a_crash_at_any_write_on_s3_loses_nothing(story, proxy, place, tmp_path, monkeypatch):
    client = s3_client.connect(place("proxy"))
    monkeypatch.setattr(
        s3_client, "connect", lambda _: client
    )  # Making one takes longer than a commit.
    assert tell(story, lambda _: Writer(place("proxy"), tmp_path), cut_off_from(proxy)) >= 4


def test_a_killed_writer_leaves_no_multipart_upload_for_long(proxied, proxy, small_parts):
    large = pa.table({"value": [1], "blob": [os.urandom(small_parts)]})
    bucket, left = proxied.location.split("/")[2], 0
    for fatal in itertools.count():
        one = unit(f"u{fatal}")
        if not cut_off_from(proxy)(
            proxied, proxied.begin(one, large, keep_raw=False).commit, fatal
        ):
            break
        left += len(proxy.unfinished_uploads(bucket))
        proxied.lake_writer.abandon(one)
        assert (proxy.unfinished_uploads(bucket), proxied.keys(object_keys.TEMPORARY)) == ([], [])
    assert left >= 3


def test_gc_aborts_an_upload_that_nobody_abandoned(proxied, proxy, small_parts):
    large = pa.table({"value": [1], "blob": [os.urandom(small_parts)]})
    bucket = proxied.location.split("/")[2]
    assert cut_off_from(proxy)(proxied, proxied.begin(unit(), large, keep_raw=False).commit, 4)
    proxy.client.create_multipart_upload(Bucket=bucket, Key="some/prefix/not-ours.zip")
    assert len(proxy.unfinished_uploads(bucket)) == 2
    assert gc.collect(proxied.store, gc.Retention(grace=0)).unfinished == 1
    assert proxy.unfinished_uploads(bucket) == ["some/prefix/not-ours.zip"]
    assert proxied.keys(object_keys.TEMPORARY) == []


@pytest.mark.posix
def test_no_glob_ever_sees_a_temporary_file(disk):
    disk.publish(unit(), rows(1))
    assert killed_on_disk(disk, disk.begin(unit(), rows(2), keep_raw=False).commit, 1)
    root = Path(disk.location)
    assert disk.keys(object_keys.TEMPORARY)
    assert [*root.rglob("*.parquet")] == [*(root / "sih/rd").iterdir()] == [root / KEY]
    disk.lake_writer.check()
    assert disk.keys(object_keys.TEMPORARY) == []

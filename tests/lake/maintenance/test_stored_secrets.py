import gzip
import itertools
import os
import shutil

import pytest

from ingest.core.value import replace
from ingest.lake.maintenance import gc, verify
from tests.lake.metadata.test_migration import FROZEN, assert_reads_as_it_did, history
from tests.lake.test_crashes import killed_on_disk
from tests.lake.writer import Writer, now, rows, unit

PURGE = gc.Retention(purge_secrets=True)
API = "api+https://origin.test/cases?key=hunter2-dummy"


def leaks(lake):
    return [
        key
        for key, body in lake.contents().items()
        if b"hunter2" in key.encode() + (gzip.decompress(body) if key.endswith(".gz") else body)
    ]


def with_secret(lake):
    """As earlier releases named the unit of an API. Returns a time of its first version."""
    one = unit("cases-key_hunter2-dummy", id=API, source=API)
    lake.publish(one, rows(1))
    then = now()
    lake.publish(one, rows(2))
    lake.finish_job(one)
    return then


def test_verify_names_the_command_that_cleans_a_lake_of_the_last_release(tmp_path):
    lake = Writer(str(shutil.copytree(FROZEN, tmp_path / "lake")), tmp_path)
    report = verify.verify(lake.store, "beds")
    assert ["--purge-secrets" in problem.remedy for problem in report.problems] == [True]
    assert "hunter2" not in report.model_dump_json()
    assert (gc.collect(lake.store, PURGE, dry_run=True).secrets, len(leaks(lake))) == (1, 4)
    assert gc.collect(lake.store, PURGE).secrets == 1
    assert (leaks(lake), lake.problems()) == ([], {})
    assert_reads_as_it_did(lake, ["beds"])
    ((_, versions, _),) = history(lake, "beds").values()
    assert len(versions) == 2


def test_a_secret_leaves_names_and_keys_and_the_unit_goes_on(lake):
    then = with_secret(lake)
    assert "hunter2" not in verify.verify(lake.store).model_dump_json()
    gc.collect(lake.store, PURGE)
    assert (leaks(lake), lake.problems(), lake.values(then)) == ([], {}, [1])
    (state,) = lake.lake_writer.dataset_state("sih/rd").values()
    assert state.listed_as.startswith("api+https://origin.test/cases")
    lake.publish(replace(unit("cases"), id=state.unit_id), rows(3))
    assert lake.glob() == {"sih/rd/cases-key.parquet": [3]}


@pytest.mark.posix
def test_a_purge_that_is_killed_is_finished_by_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    for fatal in itertools.count(step=3):
        lake = Writer(str(tmp_path / f"lake{fatal}"), tmp_path)
        then = with_secret(lake)
        if not killed_on_disk(lake, lambda lake=lake: gc.collect(lake.store, PURGE), fatal):
            break
        assert (lake.values(then), lake.values()) == ([1], [2])
        gc.collect(lake.store, PURGE)
        assert (leaks(lake), lake.problems(), lake.values(then)) == ([], {}, [1])
    assert fatal > 30


def test_a_damaged_file_does_not_pass_for_sound_once_its_secret_is_gone(disk):
    with_secret(disk)
    past = disk.manifest(unit(id=API)).versions[0].outputs[0].file
    disk.flip_a_bit(past)
    gc.collect(disk.store, PURGE)
    assert list(disk.problems()) == [past]

"""A lake that the last release of format 1 wrote, and left in the middle of five commits.

Beside it are the values that that release read from it, once it had mended them. Never regenerate
either.
"""

import itertools
import json
import os
import shutil
import warnings
from pathlib import Path

import pytest

from ingest.core.errors import ConflictError
from ingest.lake.maintenance import gc, remove
from ingest.lake.metadata import catalog, opening
from ingest.lake.storage import object_keys, s3_client
from ingest.lake.storage.base import ABSENT, each
from ingest.lake.writer import WritePrecondition
from tests.lake.test_crashes import cut_off_from, killed_on_disk
from tests.lake.writer import Writer, rows, unit

FROZEN = Path(__file__).parents[2] / "fixtures" / "lake-format-1-busy"
ANSWERS = json.loads(FROZEN.with_suffix(".json").read_text())
CRASHED = {
    "crashed/first.parquet": [3],
    "crashed/replaced.parquet": [2, 2],
    **{f"crashed/half.{table}.parquet": [4] for table in "abc"},
    **{f"crashed/swapped.{table}.parquet": [7] for table in "bc"},
}
WRITES = {
    "run": lambda lake: lake.lake_writer.check(),
    "gc": lambda lake: gc.collect(lake.store, gc.Retention()),
    "rm": lambda lake: remove.retire(lake.store, []),
}


def frozen(lake, only=""):
    """With `only`, the other datasets are left out."""
    others = {"cases", "census", "beds", "crashed", "waiting", "unrecorded"} - {only}
    keys = [path.relative_to(FROZEN) for path in FROZEN.rglob("*") if path.is_file()]
    keys = [key for key in keys if not (only and others & set(key.parts))]
    list(each(lake.store, lambda key: lake.store.put(key.as_posix(), FROZEN / key, ABSENT), keys))
    return lake


def assert_reads_as_it_did(lake, datasets=ANSWERS["values"]):
    for dataset in datasets:
        for moment, expected in ANSWERS["values"][dataset].items():
            with warnings.catch_warnings(action="ignore"):
                table = lake.table(dataset, None if moment == "now" else moment)
            name = next(name for name in table.column_names if name.lower() in ("id", "value"))
            assert sorted(table[name].to_pylist()) == expected, (dataset, moment)


def history(lake, dataset):
    return {
        manifest.unit_id: (
            manifest.hold,
            [(v.commit, v.retired_at, v.raw, manifest.keeps_parquet(v)) for v in manifest.versions],
            [output.sha256 for version in manifest.versions for output in version.outputs],
        )
        for manifest in catalog.read(lake.store, dataset).manifests
    }


def formats(lake):
    keys = [object_keys.FORMAT, *lake.keys(object_keys.MANIFESTS)]
    return {json.loads(lake.read(key))["format_version"] for key in keys}


def problems(lake):
    """One of its sources has a password in its address."""
    return {key: text for key, text in lake.problems().items() if "secret" not in text}


@pytest.fixture
def busy(tmp_path):
    return Writer(str(shutil.copytree(FROZEN, tmp_path / "lake")), tmp_path)


def test_it_is_read_as_it_is_with_no_write(lake, monkeypatch):
    frozen(lake)
    for write in ("put", "copy", "delete"):
        monkeypatch.setattr(type(lake.store), write, None)
    assert_reads_as_it_did(lake)
    assert (opening.identity(lake.store), formats(lake)) == (None, {1})


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_the_first_write_migrates_all_of_it(busy, write):
    before = {name: history(busy, name) for name in ANSWERS["values"]}
    assert sum(hold is not None for hold, *_ in before["cases"].values()) == 1
    write(busy)
    assert (formats(busy), problems(busy)) == ({2}, {})
    assert {name: history(busy, name) for name in before} == before
    shown, name = busy.glob(), opening.identity(busy.store)
    assert {key: shown[key] for key in shown if key.startswith("crashed/")} == CRASHED
    assert {"census/tables.people.parquet", "cases/2022.parquet"} <= shown.keys()
    assert busy.table("unrecorded")["value"].to_pylist() == [8]
    gc.collect(busy.store, gc.Retention(grace=0))
    assert_reads_as_it_did(busy)
    assert opening.identity(busy.store) == name is not None


def migrate_until_it_survives(new_lake, crashed):
    for fatal in itertools.count():
        lake = frozen(new_lake(fatal), "crashed")
        before = history(lake, "crashed")
        if not crashed(lake, lambda lake=lake: opening.prepare(lake.store), fatal):
            break
        assert history(lake, "crashed") == before
        assert lake.table("crashed")["value"].to_pylist() == [3, 4, 4, 4, 2, 2, 7, 7]
        opening.prepare(lake.store)
        assert (lake.glob(), lake.problems(), formats(lake)) == (CRASHED, {}, {2})
        assert history(lake, "crashed") == before
    return fatal


def test_a_kill_at_any_write_on_disk_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)  # A kill loses nothing that was written.
    lakes = lambda number: Writer(str(tmp_path / f"lake{number}"), tmp_path)  # noqa: E731
    assert migrate_until_it_survives(lakes, killed_on_disk) > 100


def test_a_crash_at_any_write_on_s3_loses_nothing(proxy, place, tmp_path, monkeypatch):
    client = s3_client.connect(place("proxy"))
    monkeypatch.setattr(s3_client, "connect", lambda _: client)
    lakes = lambda _: Writer(place("proxy"), tmp_path)  # noqa: E731
    assert migrate_until_it_survives(lakes, cut_off_from(proxy)) > 20


def test_a_commit_that_the_last_release_queued_is_made_on_an_unmigrated_lake(busy):
    attempt = busy.begin(unit("new", "other"), rows(10))
    attempt.unit = unit("queued", "waiting")
    attempt.precondition = WritePrecondition.model_validate(ANSWERS["queued_precondition"])
    attempt.commit()
    *_, last_night, _ = ANSWERS["values"]["waiting"]
    assert busy.table("waiting", last_night)["value"].to_pylist() == [9]
    assert busy.glob()["waiting/queued.parquet"] == [10]
    attempt.files = attempt.files * 2
    attempt.raw = attempt.raw * 2
    with pytest.raises(ConflictError):
        attempt.commit()


def test_what_an_older_worker_finishes_after_the_migration_is_taken_in(busy):
    """Its first commit of a unit reads no mark and no manifest, so nothing can refuse it."""
    theirs = [key for key in busy.keys("") if "waiting" in key]
    busy.remove(*theirs)
    busy.lake_writer.check()
    for key in theirs:
        busy.overwrite(key, (FROZEN / key).read_bytes())
    assert_reads_as_it_did(busy, ["waiting"])
    assert busy.state(unit("queued", "waiting")).intact
    assert (formats(busy), problems(busy)) == ({2}, {})

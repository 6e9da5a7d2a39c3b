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
from ingest.lake.storage import object_keys, open_store, s3_client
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


def frozen(lake, units=()):
    """With `units`, only those of the dataset `crashed`, and what they need."""
    keys = [path.relative_to(FROZEN).as_posix() for path in FROZEN.rglob("*") if path.is_file()]
    if units:
        source = open_store(str(FROZEN))
        found = [m for m in catalog.read(source, "crashed").manifests if m.unit_id in units]
        wanted = {object_keys.FORMAT, *(manifest.key for manifest in found)}
        wanted.update(*((*v.raw_keys, *v.past_keys) for m in found for v in m.versions))
        visible = tuple(f"crashed/{name}" for name in units)
        keys = [key for key in keys if key in wanted or key.startswith(visible)]
    list(each(lake.store, lambda key: lake.store.put(key, FROZEN / key, ABSENT), keys))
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
    units = [one for name in before for one in catalog.read(busy.store, name).manifests]
    places = {place for one in units for version in one.versions for place in version.places}
    assert {place.partition("/")[0] for place in places} == {"_ingest"}
    shown, name = busy.glob(), opening.identity(busy.store)
    assert {key: shown[key] for key in shown if key.startswith("crashed/")} == CRASHED
    assert {"census/tables.people.parquet", "cases/2022.parquet"} <= shown.keys()
    assert busy.table("unrecorded")["value"].to_pylist() == [8]
    gc.collect(busy.store, gc.Retention(grace=0))
    assert_reads_as_it_did(busy)
    assert opening.identity(busy.store) == name is not None


def migrate_until_it_survives(lakes, crashed, name):
    expected = {key: values for key, values in CRASHED.items() if f"/{name}." in key}
    before = history(frozen(next(lakes), [name]), "crashed")
    for fatal in itertools.count():
        lake = frozen(next(lakes), [name])
        if not crashed(lake, lambda lake=lake: opening.prepare(lake.store), fatal):
            break
        assert lake.table("crashed")["value"].to_pylist() == [*itertools.chain(*expected.values())]
        opening.prepare(lake.store)
        assert (lake.glob(), lake.problems(), formats(lake)) == (expected, {}, {2})
        assert history(lake, "crashed") == before
    return fatal


@pytest.mark.parametrize("name", ["replaced", "half", "swapped"])
def test_a_kill_at_any_write_on_disk_loses_nothing(tmp_path, monkeypatch, name):
    monkeypatch.setattr(os, "fsync", lambda _: None)  # A kill loses nothing that was written.
    lakes = (Writer(str(tmp_path / f"lake{n}"), tmp_path) for n in itertools.count())
    assert migrate_until_it_survives(lakes, killed_on_disk, name) > 20


@pytest.mark.parametrize("name", ["replaced", "half"])
def test_a_crash_at_any_write_on_s3_loses_nothing(proxy, place, tmp_path, monkeypatch, name):
    client = s3_client.connect(place("proxy"))
    monkeypatch.setattr(s3_client, "connect", lambda _: client)
    lakes = (Writer(place("proxy"), tmp_path) for _ in itertools.count())
    assert migrate_until_it_survives(lakes, cut_off_from(proxy), name) >= 4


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

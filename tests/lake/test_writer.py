import json
import shutil
import subprocess
import sys
import threading
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pytest

from ingest.core.errors import ConflictError, UsageError
from ingest.core.findings import doubt
from ingest.core.options import ConvertOptions
from ingest.core.value import replace
from ingest.lake import writer
from ingest.lake.storage import object_keys
from tests.lake.writer import KEY, Writer, month, now, rows, unit

MANIFEST = object_keys.manifest_key("sih/rd", "RDAC2401")


def test_a_quiet_night_costs_three_requests_even_the_first(proxied, proxy):
    units = [month("AC", 2024, number) for number in range(1, 9)]
    for one in units:
        proxied.publish(one, rows(1))
    proxied.lake_writer.refresh("sih/rd")
    proxy.requests.clear()
    states = proxied.lake_writer.dataset_state("sih/rd")
    assert [states[one.id].intact for one in units] == [True] * 8
    assert [request.method for request in proxy.requests] == ["GET"] * 3


def test_a_new_unit_costs_five_round_trips(proxied, proxy):
    """Each request is held until the others of its round have come, so none can wait for them."""
    rounds = [
        {"GET manifests"},
        {"PUT raw", "PUT data", "PUT keys", "HEAD rd", "GET columns"},
        {"PUT manifests"},
        {"PUT rd", "HEAD raw", "HEAD data"},
        {"HEAD manifests"},
    ]
    proxied.publish(unit("first"), rows(1))

    def kind(request):
        return f"{request.method} {request.path.split('/')[5]}"

    for kinds in rounds:
        meeting = threading.Barrier(len(kinds), timeout=30)
        proxy.fail(meeting.wait, lambda one, kinds=kinds: kind(one) in kinds, times=len(kinds))
    proxy.requests.clear()
    proxied.publish(unit(), rows(1))
    made = map(kind, proxy.requests)
    assert [set(islice(made, len(kinds))) for kinds in rounds] == rounds
    assert list(made) == []


def test_a_small_job_on_a_big_dataset_reads_only_its_own_units(proxied, proxy, monkeypatch):
    monkeypatch.setattr(writer, "ONE_PAGE", 3)
    published = [proxied.publish(unit(name), rows(1)) for name in "abcde"]
    proxy.requests.clear()
    found = proxied.lake_writer.dataset_state("sih/rd", only=["b", "new"])
    assert {name: one.published for name, one in found.items()} == {"b": published[1]}
    assert len(proxy.requests) == 4


def test_planning_imports_no_pyarrow_and_a_folder_no_boto(disk):
    disk.publish(unit(), rows(1))
    script = f"""
import sys, ingest.lake.reports.coverage, ingest.lake.writer
assert ingest.lake.writer.LakeWriter({disk.location!r}).dataset_state("sih/rd")
assert not {{"pyarrow", "boto3", "duckdb"}} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("index", ["stale", b"", b"junk"])
def test_the_index_is_disposable(disk, index):
    disk.publish(unit(), rows(1))
    disk.state(unit())
    published = disk.publish(unit(), rows(2))
    if index != "stale":
        disk.overwrite(object_keys.index_key("sih/rd"), index)
    assert disk.state(unit()).published == published


HARMS = {
    "remove": lambda lake, key: lake.remove(key),
    "flip": lambda lake, key: lake.flip_a_bit(key),
    "truncate": lambda lake, key: lake.overwrite(key, b""),
}


@pytest.mark.parametrize("harm", HARMS.values(), ids=HARMS)
def test_a_harmed_visible_file_is_put_back_with_no_download(lake, harm):
    lake.publish(unit(), rows(1))
    harm(lake, KEY)
    assert (lake.values(), list(lake.problems())) == ([1], [KEY])
    assert (lake.state(unit()).intact, lake.glob(), lake.problems()) == (True, {KEY: [1]}, {})


@pytest.mark.parametrize("harm", HARMS.values(), ids=HARMS)
def test_rebuild_puts_back_a_harmed_file_from_its_visible_copy(disk, harm):
    disk.publish(unit(), rows(1), keep_raw=False)
    harm(disk, disk.file(unit()))
    assert list(disk.problems()) == [disk.file(unit())]
    assert list(disk.lake_writer.outdated(None, 1, {}, force=False)) == []
    assert (disk.values(), disk.problems()) == ([1], {})


@pytest.mark.parametrize("harm", HARMS.values(), ids=HARMS)
def test_a_unit_with_no_sound_copy_is_not_intact_and_can_be_replaced(lake, harm):
    lake.publish(unit(), rows(1))
    harm(lake, KEY)
    harm(lake, lake.file(unit()))
    assert not lake.state(unit()).intact
    lake.publish(unit(), rows(1))
    assert (lake.state(unit()).intact, lake.glob(), lake.problems()) == (True, {KEY: [1]}, {})


def test_a_copied_lake_is_intact_and_hashed_only_once(disk, tmp_path, monkeypatch):
    disk.publish(unit(), rows(1))
    shutil.copytree(disk.location, tmp_path / "copy", copy_function=shutil.copyfile)
    copy = Writer(str(tmp_path / "copy"), tmp_path)
    assert copy.state(unit()).intact
    with monkeypatch.context() as patch:
        patch.setattr(copy.store, "chunks", None)
        assert copy.state(unit()).intact
    copy.publish(unit(), rows(2))
    assert (copy.glob(), disk.glob(), copy.problems()) == ({KEY: [2]}, {KEY: [1]}, {})


def test_lost_manifests_are_made_again_from_the_footers(lake):
    wide = pa.table({f"column_{number}": [1] for number in range(600)})
    twin = unit(id="twin")
    published = {one.id: lake.publish(one, wide) for one in (unit(), twin)}
    lake.remove(*lake.keys(object_keys.METADATA_PREFIX))
    assert {
        k: one.published for k, one in lake.lake_writer.dataset_state("sih/rd").items()
    } == published
    assert lake.publish(twin, rows(2)).outputs == published["twin"].outputs


def test_tables_without_a_manifest_are_not_taken_for_a_whole_set(disk):
    disk.publish(unit(), {"a": rows(1), "b": rows(1)})
    disk.remove(MANIFEST)
    assert (disk.state(unit()), len(disk.glob())) == (None, 2)
    disk.publish(unit(), {"b": rows(2), "c": rows(2)})
    disk.finish_job(unit())
    assert (list(disk.glob().values()), disk.problems()) == ([[2], [2]], {})


def test_an_unreadable_manifest_is_set_aside_and_made_again(lake):
    published = lake.publish(unit(), rows(1))
    lake.overwrite(MANIFEST, b'{"cut')
    with pytest.warns(UserWarning, match="1 unreadable manifest"):
        assert (lake.values(), MANIFEST in lake.problems()) == ([1], True)
    assert lake.state(unit()).published == published
    assert [lake.read(key) for key in lake.keys(object_keys.DAMAGED)] == [b'{"cut']


def test_a_manifest_that_points_outside_its_dataset_is_not_followed(disk):
    disk.publish(unit(), rows(1))
    disk.overwrite(MANIFEST, disk.read(MANIFEST).replace(KEY.encode(), b"sih/rd/../../x.parquet"))
    assert disk.problems()[MANIFEST] == "is not a readable manifest"


def test_a_users_copy_of_an_object_is_left_alone(disk):
    disk.publish(unit(), rows(1))
    disk.overwrite("sih/rd/backup.parquet", disk.read(KEY))
    disk.overwrite("sih/rd/theirs.parquet", b"PAR1 not really PAR1")
    for _ in range(2):
        assert disk.state(unit()).intact
    assert disk.values() == [1]
    assert list(disk.problems()) == ["sih/rd/backup.parquet", "sih/rd/theirs.parquet"]


def test_a_restamp_makes_no_version_and_clears_troubles(lake):
    attempt = lake.begin(unit(release="preliminary"), rows(1))
    attempt.commit()
    lake.lake_writer.hold(unit(), [doubt("part-missing", "a gap")])
    before, seen = now(), lake.lake_writer.observe(unit())
    files = [replace(attempt.files[0], stamp="later")]
    for _ in range(2):
        published = lake.lake_writer.restamp(unit(release="final"), seen, files)
    state = lake.state(unit())
    assert (state.published, state.hold, published.files[0].stamp) == (
        published,
        None,
        "later",
    )
    assert (len(lake.manifest(unit()).versions), lake.problems()) == (1, {})
    assert lake.table(as_of=before)["_preliminary"].to_pylist() == [True]
    assert lake.table()["_preliminary"].to_pylist() == [False]


def test_nightly_restamps_do_not_grow_the_manifest(disk):
    attempt = disk.begin(unit(release="preliminary"), rows(1))
    attempt.commit()
    for night in range(5):
        files = [replace(attempt.files[0], stamp=str(night))]
        disk.lake_writer.restamp(unit(release="final"), disk.lake_writer.observe(unit()), files)
    assert [one.files[0].stamp for one in disk.manifest(unit()).current.restamps] == ["0", "4"]


def test_a_late_restamp_does_not_touch_a_newer_version(disk):
    disk.publish(unit(), rows(1))
    late = disk.begin(unit(), rows(1))
    newer = disk.publish(unit(), rows(2))
    with pytest.raises(ConflictError):
        disk.lake_writer.restamp(unit(), late.precondition, late.files)
    assert disk.state(unit()).published == newer


def test_a_hold_keeps_its_first_time_until_a_version_is_published(lake):
    attempt = lake.begin(unit(), rows(1))
    lake.lake_writer.hold(unit(), [doubt("part-missing", "a gap")])
    since = lake.state(unit()).hold.since
    lake.lake_writer.hold(unit(), [doubt("rows-lost", "it shrank")], files=attempt.files)
    hold = lake.state(unit()).hold
    assert (hold.findings[0].code, hold.since, list(hold.files)) == (
        "rows-lost",
        since,
        attempt.files,
    )
    attempt.commit()
    assert lake.state(unit()).hold is None


def test_absence_is_recorded_and_never_deletes(disk):
    disk.publish(unit(), rows(1))
    disk.lake_writer.mark_missing("sih/rd", "RDAC2401")
    since = disk.state(unit()).missing_since
    disk.lake_writer.mark_missing("sih/rd", "RDAC2401")
    disk.lake_writer.mark_missing("sih/rd", "never published")
    disk.publish(unit(), rows(1), converter=2)
    assert [one.missing_since for one in disk.lake_writer.dataset_state("sih/rd").values()] == [
        since
    ]
    assert (since is not None, disk.glob()) == (True, {KEY: [1]})
    disk.lake_writer.mark_present("sih/rd", "RDAC2401")
    assert disk.state(unit()).missing_since is None


def test_partitions_that_change_with_no_new_version_are_dated(disk):
    attempt = disk.begin(unit(), rows(1))
    attempt.commit()
    for _ in range(2):
        moved = unit(listed_as="moved", partitions={"year": "2024"})
        disk.lake_writer.restamp(moved, disk.lake_writer.observe(moved), attempt.files)
    manifest = disk.manifest(unit())
    assert (manifest.listed_as, manifest.partitions) == ("moved", {"year": "2024"})
    assert (len(manifest.repartitioned_at), disk.glob()) == (1, {KEY: [1]})


def test_rebuild_finds_what_is_damaged_old_or_made_otherwise(disk):
    text = ConvertOptions(types="text")
    disk.publish(unit("sound"), rows(1), converter=2)
    disk.publish(unit("old"), rows(2), converter=1, options=text)
    disk.publish(unit("no-raw"), rows(3), converter=1, keep_raw=False)
    disk.publish(unit("gone"), rows(4), converter=2)
    disk.publish(unit("rotten"), rows(5), converter=2)
    disk.lake_writer.hold(unit("held"), [doubt("part-missing", "never published")])
    disk.remove("sih/rd/gone.parquet", disk.file(unit("gone")))
    path = Path(disk.location, "sih/rd/rotten.parquet")
    shutil.copystat(path, disk.folder)
    path.write_bytes(path.read_bytes()[::-1])
    shutil.copystat(disk.folder, path)

    def outdated(changes, force=False):
        return {one.unit.id: one for one in disk.lake_writer.outdated(None, 2, changes, force)}

    found = outdated({})
    assert {name: one.reason for name, one in found.items()} == {
        "old": "older converter",
        "no-raw": "older converter",
        "gone": "damaged",
        "rotten": "damaged",
    }
    assert (found["old"].options, found["old"].unit.error) == (text, None)
    assert found["no-raw"].unit.error is None
    assert "was not kept" in found["no-raw"].unit.skip
    assert "was not kept" in outdated({"types": "text"})["no-raw"].unit.error
    assert outdated({"types": "text"})["sound"].options == text
    assert outdated({}, force=True)["sound"].reason == "forced"


@pytest.mark.parametrize("key", [object_keys.FORMAT, MANIFEST])
def test_a_newer_format_is_refused_and_left_alone(disk, key):
    disk.lake_writer.check()
    disk.publish(unit(), rows(1))
    disk.overwrite(key, json.dumps(json.loads(disk.read(key)) | {"format_version": 3}).encode())
    before = disk.contents()
    for use in (lambda: disk.lake_writer.check() or disk.state(unit()), disk.table):
        with pytest.raises(UsageError, match=r"format 3, which is newer.*Upgrade"):
            use()
    assert disk.contents() == before

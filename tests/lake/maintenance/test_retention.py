import gzip
import shutil
from datetime import timedelta
from pathlib import Path

import pyarrow as pa
import pytest

from ingest.core.errors import PermanentError
from ingest.core.findings import doubt, note
from ingest.core.model import Review
from ingest.core.options import ConvertOptions
from ingest.lake.maintenance import remove
from ingest.lake.maintenance.gc import Retention, collect
from ingest.lake.storage import object_keys
from tests.lake.writer import KEY, now, rows, unit

DROP = ConvertOptions(drop_columns=("CPF",))


def gc(lake, dry_run=False, **rules):
    return collect(lake.store, Retention(**rules), dry_run)


def three_versions(lake):
    moments = []
    for value in (1, 2, 3):
        lake.publish(unit(), rows(value))
        moments.append(now())
    return moments


def orphan(lake, content):
    """Leaves the original of a commit that never reached its manifest."""
    attempt = lake.begin(unit("unfinished"), content)
    with pytest.raises(ZeroDivisionError):
        attempt.commit(lambda: 1 / 0)
    lake.remove(*lake.keys(object_keys.DATA))
    return object_keys.raw_key(attempt.files[0].sha256)


def people(value):
    return pa.table({"value": [value], "CPF": [f"secret-{value}"]})


def secrets(lake):
    contents = lake.contents().items()
    bodies = [gzip.decompress(body) if key.endswith(".gz") else body for key, body in contents]
    return {n for n in (1, 2, 3) for body in bodies if b"secret-%d" % n in body}


def test_by_default_every_version_is_kept(lake):
    moments = three_versions(lake)
    assert gc(lake, grace=0).removed == ()
    assert [lake.values(moment) for moment in moments] == [[1], [2], [3]]


def test_a_version_that_was_let_go_is_said_to_be_gone(every_lake):
    lake = every_lake
    moments = three_versions(lake)
    before = lake.contents()
    planned = gc(lake, dry_run=True, versions=2)
    assert lake.contents() == before
    assert gc(lake, versions=2) == planned
    assert (planned.versions, len(planned.removed)) == (1, 2)
    assert before.keys() - lake.contents().keys() == set(planned.removed)
    assert (lake.values(moments[1]), lake.problems(), lake.keys(object_keys.TRASH)) == ([2], {}, [])
    assert len(lake.manifest(unit()).versions) == 3
    with pytest.raises(PermanentError, match=r"can no longer be given.*RDAC2401"):
        lake.values(moments[0])


@pytest.mark.parametrize(
    ("rules", "expired"),
    [({"days": 1}, 0), ({"days": 0}, 2), ({"versions": 0}, 2), ({"versions": 1, "days": 1}, 0)],
)
def test_any_rule_keeps_a_version_and_the_current_one_always_stays(disk, rules, expired):
    three_versions(disk)
    assert gc(disk, **rules).versions == expired
    assert (disk.values(), disk.problems()) == ([3], {})


def test_an_orphan_goes_only_after_its_grace(lake):
    key = orphan(lake, rows(1))
    assert gc(lake).removed == ()
    assert gc(lake, grace=timedelta(0)).removed == (key,)


def test_an_original_stays_while_any_dataset_needs_it(disk):
    three_versions(disk)
    disk.publish(unit(dataset="other"), rows(1))
    gc(disk, versions=1)
    assert (len(disk.keys(object_keys.RAW)), disk.problems()) == (2, {})


@pytest.mark.parametrize("step", ["copy", "delete"])
def test_gc_spares_an_orphan_that_a_commit_reuses_at_the_last_moment(lake, monkeypatch, step):
    orphan(lake, rows(1))
    real = getattr(lake.store, step)

    def after_a_commit(*arguments):
        monkeypatch.setattr(lake.store, step, real)
        lake.publish(unit(), rows(1))
        return real(*arguments)

    monkeypatch.setattr(lake.store, step, after_a_commit)
    assert gc(lake, grace=0).removed == ()
    assert (lake.glob(), lake.problems()) == ({KEY: [1]}, {})


def test_a_commit_puts_back_an_original_that_gc_took_meanwhile(lake):
    removed = []
    lake.begin(unit(), rows(1)).commit(lambda: removed.extend(gc(lake, grace=0).removed))
    assert (len(removed), lake.problems(), len(lake.manifest(unit()).versions)) == (2, {}, 1)


def test_gc_spares_the_objects_of_a_dataset_that_lost_all_its_manifests(disk):
    disk.publish(unit(), rows(1))
    shutil.rmtree(Path(disk.location, object_keys.MANIFESTS))
    assert (gc(disk, grace=0).removed, disk.problems(), disk.values()) == ((), {}, [1])


def test_a_second_gc_does_not_empty_the_trash_of_one_that_is_running(lake, monkeypatch):
    key = orphan(lake, rows(1))
    delete = lake.store.delete

    def after_a_commit_and_a_gc(*_):
        monkeypatch.setattr(lake.store, "delete", delete)
        lake.publish(unit(), rows(1))
        gc(lake)
        lake.remove(key)  # On S3 its condition still holds: the same bytes have the same ETag.

    monkeypatch.setattr(lake.store, "delete", after_a_commit_and_a_gc)
    gc(lake, grace=0)
    assert (lake.problems(), lake.keys(object_keys.TRASH)) == ({}, [])


def test_the_next_gc_brings_back_what_a_killed_one_had_set_aside(lake, monkeypatch):
    key = orphan(lake, rows(1))
    delete = lake.store.delete

    def killed_after_a_commit(*_):
        monkeypatch.setattr(lake.store, "delete", delete)
        lake.publish(unit(), rows(1))
        lake.remove(key)
        raise ZeroDivisionError

    monkeypatch.setattr(lake.store, "delete", killed_after_a_commit)
    with pytest.raises(ZeroDivisionError):
        gc(lake, grace=0)
    assert lake.problems()
    gc(lake)
    assert (lake.problems(), len(lake.keys(object_keys.TRASH))) == ({}, 1)
    gc(lake, grace=0)
    assert (lake.problems(), lake.keys(object_keys.TRASH)) == ({}, [])


def test_history_is_not_taken_for_orphans_when_its_manifest_is_unreadable(disk):
    three_versions(disk)
    disk.overwrite(disk.manifest(unit()).key, b"junk")
    with pytest.raises(PermanentError, match="its past is not known"):
        disk.values(now())
    done = gc(disk, grace=0)
    assert (done.removed, len(disk.keys(object_keys.RAW))) == ((), 3)
    assert "unreadable" in done.warnings[0]


def test_a_retired_unit_leaves_the_data_and_stays_in_history(every_lake):
    lake = every_lake
    lake.publish(unit(), {"a": rows(1), "b": rows(2)})
    before = now()
    remove.retire(lake.store, [lake.manifest(unit())])
    retired = now()
    assert (lake.glob(), lake.state(unit()).published, lake.problems()) == ({}, None, {})
    lake.publish(unit(), rows(3))
    assert [lake.values(moment) for moment in (before, retired, None)] == [[1, 2], [], [3]]


def test_a_mirror_that_drops_a_column_never_stores_it(lake):
    lake.publish(unit(), people(1), options=DROP)
    lake.publish(unit(), people(2), options=DROP)
    assert (lake.finish_job(unit()), secrets(lake)) == ({}, set())


def test_dropping_a_column_later_removes_it_from_copies_of_the_same_bytes(lake):
    lake.publish(unit(), people(1))
    lake.publish(unit(), people(1), converter=2)
    before = now()
    lake.publish(unit(), people(1), options=DROP, converter=2)
    assert (lake.finish_job(unit()), secrets(lake)) == ({}, set())
    with pytest.warns(UserWarning, match="converted again"):
        assert (lake.values(before), lake.problems()) == ([1], {})


def test_what_still_holds_a_dropped_column_is_named_with_the_way_to_remove_it(disk):
    disk.publish(unit(), people(1))
    disk.publish(unit("left"), people(3))
    disk.publish(unit(), people(2), options=DROP)
    past, current = disk.finish_job(unit())["RDAC2401"]
    assert "CPF can still be read in 1 past version" in past
    assert "CPF can still be read in 1 current unit" in current
    assert secrets(disk) == {1, 3}

    remove.retire(disk.store, [disk.manifest(unit("left"))])
    gc(disk, purge_dropped=True)
    assert (secrets(disk), disk.problems(), disk.values()) == (set(), {}, [2])


def test_an_original_that_another_mirror_keeps_is_named(disk):
    disk.publish(unit(dataset="whole"), people(1))
    disk.publish(unit(), people(1), options=DROP)
    (warning,) = disk.finish_job(unit())["RDAC2401"]
    assert (disk.keys(object_keys.RAW)[0] in warning, disk.problems()) == (True, {})


def held(lake, value):
    attempt = lake.begin(unit(), people(value))
    findings = [doubt("cells-lost", f"A cell reads secret-{value}.")]
    lake.lake_writer.hold(unit(), findings, files=attempt.files, keep=attempt.raw)
    return object_keys.raw_key(attempt.files[0].sha256)


def test_held_bytes_stay_as_long_as_their_hold(disk):
    key = held(disk, 1)
    assert gc(disk, grace=0).removed == ()
    disk.lake_writer.mark_present("sih/rd", "RDAC2401")
    assert gc(disk).removed == (key,)


def test_the_bytes_of_an_ended_hold_go_when_their_column_is_dropped(disk):
    held(disk, 1)
    disk.publish(unit(), people(2), options=DROP)
    disk.finish_job(unit())
    assert secrets(disk) == set()


def test_a_purge_takes_what_a_hold_keeps_and_quotes(disk):
    held(disk, 1)
    disk.publish(unit("other"), people(2), options=DROP)
    gc(disk, purge_dropped=True)
    assert (secrets(disk), disk.state(unit()).hold.kept) == (set(), False)


@pytest.mark.parametrize("dropper", [unit(), unit("other")], ids=["later version", "purge"])
def test_findings_lose_their_text_with_the_column_that_they_may_quote(disk, dropper):
    review = Review(findings=(note("misfit", "A cell reads secret-1."),))
    disk.begin(unit(), people(1)).commit(review=review)
    assert (disk.state(unit()).published.findings, disk.problems()) == (review.findings, {})
    disk.publish(dropper, people(1), options=DROP)
    if dropper != unit():
        remove.retire(disk.store, [disk.manifest(unit())])
        gc(disk, purge_dropped=True)
    disk.finish_job(dropper)
    assert secrets(disk) == set()
    assert [one.code for one in disk.manifest(unit()).versions[0].review.findings] == ["misfit"]


def test_a_unit_is_not_retired_for_what_an_earlier_version_was(disk):
    disk.publish(unit(), rows(1))
    seen = disk.manifest(unit())
    disk.publish(unit(), rows(2))
    remove.retire(disk.store, [seen])
    assert disk.glob() == {KEY: [2]}

import hashlib
import io
import itertools
import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ingest.core.errors import ConflictError, PermanentError
from ingest.lake.maintenance import purge, remove
from ingest.lake.storage import object_keys
from ingest.lake.writer import WritePrecondition
from tests.lake.writer import KEY, Writer, before_each, month, rows, unit

ONE, TWO = rows(1), rows(2)
SHAPES = {
    "lone": lambda value: rows(value),
    "tables": lambda value: {"a": rows(value), "b": rows(value)},
    "other tables": lambda value: {"b": rows(value), "c": rows(value)},
}


def test_a_unit_is_published_with_its_original_and_provenance(every_lake):
    lake, one = every_lake, month("AC", 2024, 1, release="final")
    attempt = lake.begin(one, [rows(1, 2), rows(3)])
    published = attempt.commit()

    key = "sih/rd/state=AC/year=2024/month=1/RDAC2401.parquet"
    assert lake.glob() == {key: [1, 2, 3]}
    assert (published.outputs, published.rows_by_file) == ((key,), (2, 1))
    assert lake.state(one).published == published
    for file, path in zip(attempt.files, attempt.raw, strict=True):
        assert b"".join(lake.lake_writer.read_raw(file.sha256)) == path.read_bytes()
    footer = json.loads(pq.read_metadata(io.BytesIO(lake.read(key))).metadata[b"ingest"])
    assert footer["commit"] == published.commit
    assert [file["sha256"] for file in footer["files"]] == [f.sha256 for f in attempt.files]
    assert (
        lake.manifest(one).current.outputs[0].sha256 == hashlib.sha256(lake.read(key)).hexdigest()
    )
    assert lake.problems() == {}


def test_looking_at_a_new_unit_writes_nothing(lake):
    precondition = lake.lake_writer.observe(unit())
    assert lake.lake_writer.dataset_state("sih/rd") == {}
    assert (precondition.standing, lake.keys()) == (None, [])
    assert WritePrecondition.model_validate_json(precondition.model_dump_json()) == precondition


def test_a_frozen_writer_cannot_replace_newer_data_or_its_manifest(every_lake):
    lake = every_lake
    lake.publish(unit(), rows(0))
    frozen = lake.begin(unit(), ONE)
    lake.publish(unit(), TWO)
    manifest = lake.manifest(unit())
    with pytest.raises(ConflictError):
        frozen.commit()
    assert (lake.glob(), lake.manifest(unit()), lake.problems()) == ({KEY: [2]}, manifest, {})


@pytest.mark.parametrize("before", [None, "lone", "tables"])
@pytest.mark.parametrize("late", SHAPES)
@pytest.mark.parametrize("newer", ["lone", "other tables", "retired"])
def test_wherever_a_writer_freezes_only_the_newer_version_remains(
    tmp_path, monkeypatch, before, late, newer
):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    for frozen_at in itertools.count():
        slow, other = (Writer(str(tmp_path / f"lake{frozen_at}"), tmp_path) for _ in range(2))
        if before:
            other.publish(unit(), SHAPES[before](0))
        attempt, steps, won = slow.begin(unit(), SHAPES[late](1)), itertools.count(), []

        def freeze(other=other, steps=steps, won=won, frozen_at=frozen_at):
            if won:  # Not even for a moment is a newer file replaced.
                assert won[0].items() <= other.glob().items()
            elif next(steps) == frozen_at:
                other.publish(unit(), SHAPES.get(newer, rows)(2))
                if newer == "retired":
                    remove.retire(other.store, [other.manifest(unit())])
                won.append(dict.fromkeys(other.manifest(unit()).data_keys, [2]))  # noqa: RUF024

        with monkeypatch.context() as patch, suppress(ConflictError):
            before_each(slow.store, patch, freeze)
            attempt.commit()
        if not won:
            break
        assert (other.glob(), other.problems()) == (won[0], {})
    assert frozen_at >= 8


def test_a_put_that_s3_receives_late_does_not_show_old_data(proxy, place, tmp_path):
    slow = Writer(place("proxy"), tmp_path)
    slow.publish(unit(), rows(0))
    other, shown = Writer(slow.location, tmp_path), []

    def overtake():
        other.publish(unit(), TWO)
        proxy.fail(lambda: shown.append(other.read(KEY)), lambda one: "manifests" in one.path)

    proxy.fail(overtake, lambda one: one.writes and one.path.endswith(KEY))
    slow.publish(unit(), ONE)
    assert shown == [other.read(other.file(unit()))]
    assert (other.glob(), other.problems()) == ({KEY: [2]}, {})


def test_a_frozen_first_writer_does_not_bring_back_a_retired_unit(lake):
    frozen = lake.begin(unit(), ONE)
    lake.publish(unit(), TWO)
    remove.retire(lake.store, [lake.manifest(unit())])
    with pytest.raises(ConflictError):
        frozen.commit()
    assert lake.glob() == {}


def test_of_writers_that_saw_the_same_one_publishes(every_lake):
    attempts = [every_lake.begin(unit(), rows(number)) for number in range(4)]

    def commit(attempt):
        try:
            return attempt.commit()
        except ConflictError:
            return None

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(commit, attempts))
    (winner,) = filter(None, results)
    assert every_lake.glob() == {KEY: [results.index(winner)]}
    assert len(every_lake.manifest(unit()).versions) == 1


def test_a_lost_lease_stops_the_commit_before_its_put(lake):
    def lease_is_gone():
        raise TimeoutError

    lake.publish(unit(), ONE)
    with pytest.raises(TimeoutError):
        lake.begin(unit(), TWO).commit(lease_is_gone)
    assert (lake.glob(), lake.problems()) == ({KEY: [1]}, {})


@pytest.mark.parametrize("shape", ["lone", "tables"])
def test_committing_twice_publishes_once(lake, shape):
    attempt = lake.begin(unit(), SHAPES[shape](1))
    assert attempt.commit() == attempt.commit()
    assert (len(lake.manifest(unit()).versions), lake.problems()) == (1, {})


def test_tables_that_an_archive_no_longer_has_are_removed(lake):
    lake.publish(unit("x"), {"a": ONE, "b": ONE})
    lake.publish(unit("x"), {"b": TWO, "c": TWO})
    assert lake.glob() == {"sih/rd/x.b.parquet": [2], "sih/rd/x.c.parquet": [2]}
    lake.publish(unit("x"), rows(3))
    assert (lake.glob(), lake.problems()) == ({"sih/rd/x.parquet": [3]}, {})


def test_a_renamed_unit_keeps_its_first_key(disk):
    disk.publish(unit("old", id="resource"), ONE)
    disk.publish(unit("new", id="resource"), TWO)
    assert disk.glob() == {"sih/rd/old.parquet": [2]}


def test_units_of_one_name_never_share_a_key_in_any_case(lake):
    units = [unit(name, id=str(n)) for n, name in enumerate(["data", "data", "DATA"])]
    attempts = [lake.begin(one, rows(n)) for n, one in enumerate(units)]
    keys = [attempt.commit().outputs[0] for attempt in attempts]
    assert keys[0] == "sih/rd/data.parquet"
    assert len({key.lower() for key in keys}) == 3
    assert lake.publish(units[1], rows(9)).outputs == (keys[1],)
    assert lake.glob() == dict(zip(keys, [[0], [9], [2]], strict=True))


@pytest.mark.parametrize("order", [1, -1])
def test_nested_datasets_keep_their_own_keys_and_rows(disk, order):
    outer, inner = unit("rd", dataset="sih"), unit("t", dataset="sih/rd")
    for one, content in [(outer, {"t": ONE, "u": ONE}), (inner, TWO)][::order]:
        disk.publish(one, content)
    assert sorted(disk.glob().values()) == [[1], [1], [2]]
    assert list(disk.lake_writer.dataset_state("sih")) == ["rd"]
    assert disk.table("sih")["value"].to_pylist() == [1, 1]
    assert (disk.values(), disk.problems()) == ([2], {})


@pytest.mark.parametrize("name", ["../../up", "_hidden", "a=b", "x.parquet", "*"])
def test_no_name_leaves_its_folder_or_confuses_a_glob(disk, name):
    published = disk.publish(unit(name, partitions={"state": "../x"}), {"t": ONE})
    folder = published.outputs[0].removeprefix("sih/rd/state=x/").removesuffix(".t.parquet")
    assert folder.replace("_", "").isalpha()
    assert folder[0] != "_"


def test_a_file_that_is_not_ours_is_never_overwritten(lake):
    lake.overwrite(KEY, b"the user's own")
    with pytest.raises(PermanentError, match="Ingest did not write"):
        lake.publish(unit(), ONE)
    assert lake.read(KEY) == b"the user's own"


def test_keep_raw_off_stores_no_original(disk):
    disk.publish(unit(), ONE, keep_raw=False)
    assert (disk.keys(object_keys.RAW), disk.problems()) == ([], {})


def test_a_repeated_file_goes_once_no_query_can_be_reading_it(disk, monkeypatch):
    disk.publish(unit(), ONE)
    first = disk.manifest(unit()).current.published_at
    disk.publish(unit(), ONE)
    disk.state(unit())
    assert len(disk.keys(object_keys.DATA)) == 2
    monkeypatch.setattr(purge, "LONGEST_QUERY", timedelta(0))
    disk.state(unit())
    assert (disk.keys(object_keys.DATA), disk.values(as_of=first)) == ([disk.file(unit())], [1])


def test_on_disk_a_visible_file_takes_no_room_of_its_own(disk):
    disk.publish(unit(), ONE)
    assert Path(disk.location, KEY).samefile(Path(disk.location, disk.file(unit())))


def test_a_table_that_is_set_aside_is_kept_but_neither_shown_nor_counted(disk):
    published = disk.publish(unit("x"), {"data": rows(1, 2), "dictionary": rows(7)})
    assert (published.outputs, published.rows_by_file) == (("sih/rd/x.data.parquet",), (2,))
    assert (disk.glob(), disk.problems()) == ({"sih/rd/x.data.parquet": [1, 2]}, {})
    aside = disk.manifest(unit("x")).current.outputs[1]
    assert pq.read_table(io.BytesIO(disk.read(aside.file))) == rows(7)


def test_tables_with_long_names_keep_apart(disk):
    names = [f"{'t' * 50}{letter}{'t' * 69}" for letter in "ab"]
    disk.publish(unit("u" * 120), dict(zip(names, (ONE, TWO), strict=True)))
    assert (sorted(disk.glob().values()), disk.problems()) == ([[1], [2]], {})


def test_a_commit_takes_the_units_new_listing_and_keeps_its_key(disk):
    disk.publish(unit(), ONE)
    disk.publish(unit(listed_as="renamed", partitions={"year": "2024"}), TWO)
    state = disk.state(unit())
    assert (state.listed_as, state.partitions) == ("renamed", {"year": "2024"})
    disk.remove(disk.manifest(unit()).key)
    assert (disk.state(unit()), disk.glob()) == (state, {KEY: [2]})


def test_the_last_table_of_an_archive_keeps_its_key(disk):
    disk.publish(unit("x"), {"a": ONE, "b": ONE})
    for value in (2, 3):
        disk.publish(unit("x"), rows(value), member="b")
        assert (disk.glob(), disk.problems()) == ({"sih/rd/x.b.parquet": [value]}, {})


@pytest.mark.parametrize("member", ["b", None])
def test_an_only_table_keeps_its_key_when_others_come_and_go(disk, member):
    disk.publish(unit(), ONE, member=member)
    disk.publish(unit(), {"a": pa.table({"other": [9]}), "b": TWO})
    disk.finish_job(unit())
    assert (disk.glob(), disk.problems()) == ({KEY: [2], "sih/rd/RDAC2401.a.parquet": [9]}, {})
    disk.publish(unit(), rows(3), member="b")
    assert (disk.glob(), disk.problems()) == ({KEY: [3]}, {})


def test_a_users_file_at_one_tables_key_stops_the_whole_commit(disk):
    disk.publish(unit("x"), {"a": ONE, "b": ONE})
    disk.overwrite("sih/rd/x.c.parquet", b"the user's own")
    with pytest.raises(PermanentError, match="Ingest did not write"):
        disk.publish(unit("x"), {"b": TWO, "c": TWO})
    assert (disk.read("sih/rd/x.c.parquet"), disk.values()) == (b"the user's own", [1, 1])


def test_a_reader_gets_one_version_at_every_step(disk, monkeypatch):
    disk.publish(unit(), SHAPES["tables"](1))
    attempt, read = disk.begin(unit(), SHAPES["other tables"](2)), []
    before_each(disk.store, monkeypatch, lambda: read.append(tuple(disk.values())))
    attempt.commit()
    assert [values for values, _ in itertools.groupby(read)] == [(1, 1), (2, 2)]

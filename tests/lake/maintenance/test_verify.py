import pytest

from ingest.lake.maintenance import verify
from ingest.lake.storage import object_keys
from tests.lake.writer import KEY, rows, unit


@pytest.mark.parametrize("folder", ["sih/", object_keys.RAW, object_keys.DATA])
def test_one_flipped_bit_is_found_wherever_it_is(lake, folder):
    lake.publish(unit(), rows(1))
    lake.publish(unit(), rows(2))
    key = lake.keys(folder)[0]
    lake.flip_a_bit(key)
    assert list(lake.problems()) == [key]
    assert "has SHA-256" in lake.problems()[key]
    lake.overwrite(key, b"cut")
    assert "has 3 bytes" in lake.problems()[key]
    lake.remove(key)
    assert lake.problems()[key].endswith("is missing")


@pytest.mark.parametrize("text", [b'"rows":1', b'RDAC2401.dbc","size', b'[["value', b'"declared'])
def test_a_manifest_that_no_longer_tells_the_truth_is_found(disk, text):
    disk.publish(unit(), rows(1))
    key = disk.manifest(unit()).key
    disk.state(unit())
    disk.flip_a_bit(key, disk.read(key).index(text) + 7)
    assert key in disk.problems()


def test_data_without_a_manifest_is_reported_until_it_is_repaired(disk):
    disk.publish(unit(), rows(1))
    disk.remove(disk.manifest(unit()).key)
    assert disk.problems() == {KEY: "is in no manifest"}
    disk.state(unit())
    assert disk.problems() == {}


@pytest.mark.parametrize("is_replacement", [False, True])
def test_a_job_that_has_yet_to_show_its_file_is_no_problem(disk, monkeypatch, is_replacement):
    disk.publish(unit(), rows(1))
    old = disk.read(KEY)
    disk.publish(unit(), rows(2))
    disk.overwrite(KEY, old) if is_replacement else disk.remove(KEY)
    monkeypatch.setattr(verify.time, "sleep", lambda _: disk.state(unit()))
    assert disk.problems() == {}


def test_one_dataset_is_verified_apart_from_those_inside_it(disk):
    disk.publish(unit(dataset="sih"), rows(1))
    disk.publish(unit(), rows(2))
    disk.flip_a_bit(KEY)
    assert verify.verify(disk.store, "sih").problems == ()
    assert [problem.key for problem in verify.verify(disk.store, "sih/rd").problems] == [KEY]


def test_a_closing_chunk_is_doubted_until_the_file_is_fetched_again(disk):
    disk.publish(unit(), rows(1), proof="chunked")
    disk.publish(unit("proven"), rows(2))
    report = verify.verify(disk.store)
    (warning,) = report.warnings
    assert warning.startswith("RDAC2401.dbc in sih/rd may be incomplete")
    assert report.problems == ()
    again = disk.begin(unit(), rows(1), proof="twice")
    disk.lake_writer.restamp(unit(), again.precondition, again.files)
    assert verify.verify(disk.store).warnings == ()


def test_one_file_under_two_spellings_is_named_with_the_way_to_remove_one(disk):
    for number, name in enumerate(["São Paulo", "S%C3%A3o%20Paulo"]):
        disk.publish(unit(id=f"https://origin.test/{name}.csv"), rows(number))
    (warning,) = verify.verify(disk.store).warnings
    assert "counts their rows twice" in warning
    assert f"ingest rm {disk.store.location} sih/rd {KEY}" in warning

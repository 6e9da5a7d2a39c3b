"""A snapshot gives the data of its moment, whatever a run does afterwards."""

import random
from contextlib import suppress

import pyarrow as pa
import pytest

from ingest import Lake
from ingest.core.errors import PermanentError
from ingest.core.options import ConvertOptions
from ingest.lake.query import export, snapshot, sql
from ingest.lake.query.store_files import open_file
from tests.lake.writer import KEY, now, rows, unit

VALUES = 'SELECT value FROM "sih/rd" ORDER BY 1'
GONE = "no longer kept|No such file|WinError 2"


def values(dataset):
    return sorted(dataset.to_table()["value"].to_pylist())


def test_a_replaced_file_is_read_as_it_was(lake):
    lake.publish(unit(), rows(1))
    reader, moment = Lake(lake.location), now()
    present, past = reader.dataset("sih/rd"), reader.dataset("sih/rd", moment)
    relation = reader.sql(VALUES)
    assert values(present) == [1]  # pyarrow now remembers this version's footer.
    lake.publish(unit(), rows(2))
    lake.publish(unit(), rows(3, 4))
    assert (values(present), values(past), relation.fetchall()) == ([1], [1], [(1,)])


def test_a_replaced_or_retired_month_keeps_all_its_parts(disk):
    disk.publish(unit(), [rows(1), rows(2)])
    lake = Lake(disk.location)
    first = lake.dataset("sih/rd")
    disk.publish(unit(), [rows(3), rows(4), rows(5)])
    second = lake.dataset("sih/rd")
    lake.remove("sih/rd")
    assert (values(first), values(second)) == ([1, 2], [3, 4, 5])


@pytest.mark.parametrize("is_open", [False, True])
def test_a_file_that_is_replaced_in_place_is_refused_and_never_mixed(lake, is_open):
    """As in a lake of format 1, under a worker of an earlier release."""
    numbers = random.Random(1).sample(range(2**60), 30_000)
    lake.publish(unit(), rows(*numbers))
    taken = snapshot.take(lake.store, "sih/rd")
    (data_file,) = taken.files = taken.examples = [taken.files[0]._replace(place=KEY)]
    relation, file = sql.query(lake.store, [taken], VALUES), open_file(lake.store, data_file)
    assert len(relation.fetchall()) == len(numbers)
    if is_open:
        assert file.read(4) == b"PAR1"
    lake.overwrite(KEY, lake.read(KEY).replace(data_file.commit.encode(), b"0" * 32))
    assert len(lake.read(KEY)) == data_file.output.bytes
    with pytest.raises(PermanentError, match=f"{KEY} .* was replaced"):
        file.read(1000)
    with pytest.raises(PermanentError, match=f"{KEY} .* was replaced"), sql.explaining_errors():
        relation.fetchall()


def test_a_version_that_is_no_longer_kept_is_a_stated_error(lake):
    lake.publish(unit(), rows(1))
    reader = Lake(lake.location)
    dataset = reader.dataset("sih/rd")
    lake.publish(unit(), rows(2))
    reader.gc(keep_versions=1)
    with pytest.raises((OSError, PermanentError), match=GONE):
        dataset.to_table()


def test_a_column_dropped_since_is_not_given_as_nulls(disk):
    table = pa.table({"value": [1], "cpf": ["x"]})
    disk.publish(unit(), table)
    dataset = Lake(disk.location).dataset("sih/rd")
    disk.publish(unit(), table, options=ConvertOptions(drop_columns=("cpf",)))
    disk.lake_writer.purge_dropped_originals(disk.lake_writer.refresh("sih/rd"), ())
    with pytest.raises((OSError, PermanentError), match=GONE):
        dataset.to_table()


def test_an_archive_is_never_seen_half_swapped(disk):
    disk.publish(unit(), {"a": rows(1), "b": rows(2), "gone": rows(3)})
    reader, before, seen, kept_open = Lake(disk.location), now(), [], []

    def look():
        seen.append(tuple(value for (value,) in reader.sql(VALUES).fetchall()))
        assert disk.values(before) == [1, 2, 3]
        kept_open.append(reader.dataset("sih/rd"))

    disk.begin(unit(), {"a": rows(4), "b": rows(5), "new": rows(6)}).commit(look)
    look()
    assert set(seen) == {(1, 2, 3), (4, 5, 6)}
    assert [tuple(values(dataset)) for dataset in kept_open] == seen


@pytest.mark.parametrize("writes", range(1, 4))
def test_a_swap_that_was_cut_short_leaves_one_whole_version(disk, writes):
    disk.publish(unit(), {"a": rows(1), "b": rows(1)})
    before, steps = now(), iter(range(writes))
    with suppress(StopIteration):
        disk.begin(unit(), {"a": rows(2), "b": rows(2)}).commit(lambda: next(steps))
    assert disk.values() in ([1, 1], [2, 2])
    assert disk.values(before) == [1, 1]


def test_a_changed_object_is_not_given_as_the_past(disk):
    disk.publish(unit(), rows(1))
    disk.flip_a_bit(snapshot.take(disk.store, "sih/rd").files[0].place)
    with pytest.raises(PermanentError, match="damaged"):
        disk.values(now())


def test_an_export_copies_the_bytes_of_its_snapshot(disk, tmp_path):
    disk.publish(unit(), rows(1))
    taken, before = snapshot.take(disk.store, "sih/rd"), disk.read(KEY)
    disk.publish(unit(), rows(2))
    export.export(disk.store, taken, now(), tmp_path / "out")
    assert (tmp_path / "out" / "RDAC2401.parquet").read_bytes() == before


def test_a_query_signs_with_the_credentials_that_boto3_finds(proxied, proxy, monkeypatch, tmp_path):
    """pyarrow's own search for credentials would not find these keys."""
    proxied.publish(unit(), rows(1))
    config = tmp_path / "boto.cfg"
    config.write_text("[Credentials]\naws_access_key_id = ONLYBOTO\naws_secret_access_key = x\n")
    monkeypatch.setenv("BOTO_CONFIG", str(config))
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    proxy.requests.clear()
    assert Lake(proxied.location).sql(VALUES).fetchall() == [(1,)]
    assert any("range" in request.headers for request in proxy.requests)
    assert all("=ONLYBOTO/" in request.headers["authorization"] for request in proxy.requests)

"""What is particular to Delta: commits, partitions, other readers and other tools' upkeep."""

import json
import shutil
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import polars
import pyarrow as pa
import pytest
from deltalake import Field

from ingest import UsageError
from ingest.core.errors import IngestError, TransientError
from ingest.delivery import delta_files, delta_log
from ingest.delivery.delta import _s3_options
from ingest.delivery.rows import Rows
from tests.delivery.targets import cells
from tests.lake.writer import month, rows, unit


@pytest.mark.parametrize("target", ["delta", "delta_s3"], indirect=True)
def test_each_push_is_one_commit_that_polars_reads_too(writer, lake, target):
    wide = {f"c{number}": ["a\0b"] for number in range(40)}
    for version, columns in enumerate([{"n": [1]}, {"new": ["x"]}, {"n": [Decimal("1.5")]}]):
        writer.publish(month("AC", 2024, version + 1), pa.table(wide | columns))
        for _ in range(2):
            lake.push("sih/rd", target.url)
            assert target.open().version() == version
        frame = polars.read_delta(target.location, storage_options=target.options)
        wanted = cells(pa.table(lake.sql('FROM "sih/rd"').arrow()))
        assert cells(frame.to_arrow()) == cells(target.table()) == wanted
    assert target.open().metadata().partition_columns == ["state", "year", "month"]


def test_a_unit_is_stored_before_the_last_is_read(writer, lake, delta, monkeypatch):
    """So the memory of a push does not grow with the units that it moves."""
    for number in (1, 2, 3):
        writer.publish(month("AC", 2024, number), rows(number))
    stored, batches = [], Rows._batches

    def counting(*arguments):
        yield from batches(*arguments)
        stored.extend(Path(delta.location).rglob("*.parquet"))

    monkeypatch.setattr(Rows, "_batches", counting)
    lake.push("sih/rd", delta.url)
    assert len(stored) == 2


@pytest.mark.parametrize("target", ["delta", "delta_s3"], indirect=True)
def test_odd_partition_values_are_replaced_like_any_other(writer, lake, target):
    for value in (1, 2):
        for name, partitions in [("a", {"kind": "a b/c%20=é+#?"}), ("b", {})]:
            writer.publish(unit(name, partitions=partitions), rows(value))
        lake.push("sih/rd", target.url)
    assert cells(target.table()) == cells(pa.table(lake.sql('FROM "sih/rd"').arrow()))


def test_new_columns_keep_the_tables_identity_and_comments(writer, lake, delta):
    writer.publish(unit("a"), rows(1))
    lake.push("sih/rd", delta.url)
    table = delta.open()
    table.alter.set_column_metadata("value", {"comment": "mine"})
    table.alter.set_table_properties({"delta.logRetentionDuration": "interval 60 days"})
    noon = datetime.fromisoformat("2024-03-01T12:00")
    writer.publish(unit("b"), pa.table({"at": [noon]}))
    assert lake.push("sih/rd", delta.url).unchanged == 1
    old, new = table.metadata(), delta.open().metadata()
    assert (new.id, new.configuration) == (old.id, old.configuration)
    assert {"comment": "mine"} in [field.metadata for field in delta.open().schema().fields]
    assert delta.open().protocol().reader_features == ["timestampNtz"]
    assert {row["at"] for row in cells(delta.table())} == {noon, None}


def test_the_rules_and_columns_that_another_tool_added_stay(writer, lake, delta):
    writer.publish(unit("a"), rows(1))
    lake.push("sih/rd", delta.url)
    delta.open().alter.add_columns(Field("note", "string"))
    writer.publish(unit("b"), rows(2))
    lake.push("sih/rd", delta.url)
    assert "note" in delta.table().column_names
    writer.publish(unit("a"), rows(3))
    writer.publish(unit("b"), rows(4))
    lake.push("sih/rd", delta.url)
    delta.open().alter.add_constraint({"small": "value < 5"})
    writer.publish(unit("b"), rows(5))
    with pytest.raises(IngestError, match="validation"):
        lake.push("sih/rd", delta.url)
    assert sorted(delta.table()["value"].to_pylist()) == [3, 4]


def test_a_long_log_gets_checkpoints(writer, lake, delta, monkeypatch):
    monkeypatch.setattr(delta_log, "_CHECKPOINT_INTERVAL", 2)
    for value in (1, 2):
        writer.publish(month("AC", 2024, 1), rows(value))
        lake.push("sih/rd", delta.url)
    Path(delta.location, f"_delta_log/{0:020}.json").unlink()
    assert len(delta.open().vacuum(0, dry_run=False, enforce_retention_duration=False)) == 1
    assert lake.push("sih/rd", delta.url).unchanged == 1
    assert delta.table()["value"].to_pylist() == [2]


def test_the_files_of_unchanged_units_are_not_even_read(writer, lake, delta):
    wide = {f"c{number}": [number] for number in range(40)}
    for number in (1, 2):
        writer.publish(month("AC", 2024, number), pa.table(wide))
    lake.push("sih/rd", delta.url)
    (january,) = Path(delta.location).glob("state=AC/year=2024/month=1/*.parquet")
    content = january.read_bytes()
    january.write_bytes(bytes(len(content)))
    writer.publish(month("AC", 2024, 2), pa.table(wide | {"c0": [9]}))
    assert lake.push("sih/rd", delta.url).replaced == 1
    january.write_bytes(content)
    assert [row["c0"] for row in cells(delta.table())] == [0, 9]


def test_compaction_vacuum_and_a_cleaned_log_lose_nothing(writer, lake, delta):
    for name in "ab":
        writer.publish(unit(name), rows(name))
        lake.push("sih/rd", delta.url)
    table = delta.open()
    assert table.optimize.compact()["numFilesRemoved"] == 2
    table.vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)
    table.create_checkpoint()
    for version in range(2):
        Path(delta.location, f"_delta_log/{version:020}.json").unlink()
    writer.publish(unit("a"), rows("c"))
    report = lake.push("sih/rd", delta.url)
    assert (report.replaced, report.unchanged) == (1, 1)
    assert sorted(delta.table()["value"].to_pylist()) == ["b", "c"]


@pytest.mark.parametrize("accident", ["restore", "lost record"])
def test_a_table_that_no_longer_matches_its_record_is_written_again(writer, lake, delta, accident):
    writer.publish(unit("other"), rows(0))
    for value in (1, 2):
        writer.publish(unit(), rows(value))
        lake.push("sih/rd", delta.url)
    if accident == "restore":
        delta.open().restore(0)
    else:
        shutil.rmtree(Path(delta.location, "_ingest"))
    assert lake.push("sih/rd", delta.url).rows == 2
    assert sorted(delta.table()["value"].to_pylist()) == [0, 2]


def test_a_place_that_is_not_ours_or_not_there_is_refused(writer, lake, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    writer.publish(unit(), rows(1))
    for place, kind, cause in [
        (tmp_path, UsageError, "did not make it"),
        (__file__, UsageError, "(?i)(not|must be) a (folder|directory)"),
        (f"{lake.location}/delta", UsageError, "inside the lake"),
        (tmp_path / "a%20b", UsageError, "plainer name"),
        ("gs://bucket/table", UsageError, "is written"),
        ("s3://bucket/table", TransientError, "did not answer"),
    ]:
        with pytest.raises(kind, match=cause):
            lake.push("sih/rd", f"delta+{place}")
    assert not list(tmp_path.rglob("_delta_log"))


@pytest.mark.parametrize(
    ("host", "is_passed_on"),
    [("s3.us-east-1", False), ("s3-fips.us-east-1", True), ("bucket.vpce-1.s3.vpce", True)],
)
def test_delta_gets_the_buckets_region_and_a_private_or_fips_endpoint(host, is_passed_on):
    meta = SimpleNamespace(endpoint_url=f"https://{host}.amazonaws.com")
    reply = {"ResponseMetadata": {"HTTPHeaders": {"x-amz-bucket-region": "sa-east-1"}}}
    client = SimpleNamespace(meta=meta)
    client.head_bucket = lambda **given: {"bucket": reply}[given["Bucket"]]
    store = SimpleNamespace(location="s3://bucket/t", region=lambda: "us-east-1", client=client)
    options = _s3_options(store)
    assert (options.get("AWS_ENDPOINT_URL") == meta.endpoint_url) == is_passed_on
    assert options["AWS_REGION"] == "sa-east-1"


def test_the_log_has_statistics_for_the_unit_alone(writer, lake, delta):
    writer.publish(unit(), pa.table({f"c{number}": ["text"] for number in range(120)}))
    lake.push("sih/rd", delta.url)
    lines = Path(delta.location, f"_delta_log/{0:020}.json").read_text().splitlines()
    (line,) = (line for line in lines if line.startswith('{"add"'))
    assert len(line) < 400
    assert json.loads(json.loads(line)["add"]["stats"])["minValues"] == {"_unit": 1}


def test_a_large_unit_takes_several_files(writer, lake, delta, monkeypatch):
    monkeypatch.setattr(delta_files, "_GROUP_BYTES", 1)
    monkeypatch.setattr(delta_files, "_FILE_BYTES", 1)
    for parts in ([rows(1), rows(2)], [rows(*range(150_000)), rows(-1)]):
        writer.publish(month("AC", 2024, 1), parts)
        lake.push("sih/rd", delta.url)
    assert len(delta.open().file_uris()) > 1
    assert sorted(delta.table()["value"].to_pylist()) == list(range(-1, 150_000))
    assert lake.push("sih/rd", delta.url).unchanged == 1

from pathlib import Path
from urllib.parse import unquote

import pytest

from ingest.core.errors import UsageError
from ingest.lake.maintenance import gc
from ingest.lake.maintenance.verify import verify
from ingest.lake.metadata import nesting, opening
from ingest.lake.writer import LakeWriter
from tests.lake.writer import Writer, rows, unit


def filled(lake):
    lake.lake_writer.check()
    lake.publish(unit(), rows(1))
    return lake


def inside(lake, folder):
    return Writer(f"{lake.location}/{folder}", lake.folder)


@pytest.mark.parametrize(
    "folder", ["_ingest", "_ingest/manifests/d", "_INGEST/x", "sih/rd", "sih/rd/x/y", "sih"]
)
def test_no_lake_begins_among_anothers_records_or_data(disk, folder):
    before = sorted(Path(filled(disk).location).rglob("*"))
    with pytest.raises(UsageError, match="cannot be a lake"):
        LakeWriter(f"{disk.location}/{folder}").check()
    assert sorted(Path(disk.location).rglob("*")) == before


def test_no_lake_begins_in_a_datasets_folder_of_a_bucket(proxied):
    with pytest.raises(UsageError, match="the dataset sih/rd"):
        inside(filled(proxied), "sih/rd/x").lake_writer.check()


def test_the_records_of_a_lake_still_to_be_written_are_protected_too(tmp_path):
    with pytest.raises(UsageError, match="_ingest folder"):
        nesting.check_place(f"{tmp_path}/_ingest/manifests/d", outer=str(tmp_path))
    LakeWriter(f"{tmp_path}/_ingest/no-lake-above").check()
    assert (tmp_path / "_ingest/no-lake-above/_ingest/format.json").exists()


def test_credentials_for_one_prefix_alone_can_begin_a_lake(proxied, proxy):
    proxy.fail(
        403, lambda one: "some/prefix" not in one.path + unquote(one.query), times=float("inf")
    )
    proxied.lake_writer.check()
    assert opening.is_marked(proxied.store)


@pytest.mark.parametrize("dataset", ["teams/a", "teams/a/sih/rd", "teams"])
def test_no_dataset_begins_in_or_around_an_inner_lake(disk, dataset):
    filled(inside(filled(disk), "teams/a"))
    with pytest.raises(UsageError, match="would share its folder with the lake"):
        disk.lake_writer.dataset_state(dataset)
    assert disk.lake_writer.dataset_state("teams/ab") == {}


def test_a_lake_within_a_lake_is_named_and_left_alone(lake):
    inner = filled(inside(filled(lake), "team-a"))
    filled(inside(inner, "sih/other"))
    before, both = inner.contents(), ("team-a", "team-a/sih/other")
    report = verify(lake.store)
    assert (report.problems, report.inner_lakes) == ((), both)
    assert gc.collect(lake.store, gc.Retention(grace=0)).inner_lakes == both
    assert inner.contents() == before


def test_gc_leaves_an_inner_lakes_uploads_to_it(proxied, proxy):
    filled(inside(filled(proxied), "team-a"))
    bucket = proxied.location.split("/")[2]
    proxy.client.create_multipart_upload(Bucket=bucket, Key="some/prefix/team-a/d/x.parquet")
    assert gc.collect(proxied.store, gc.Retention(grace=0)).unfinished == 0


def test_a_lake_that_already_lies_in_a_dataset_opens_and_its_rows_are_reported(disk):
    inner = inside(filled(disk), "sih/rd/x")
    opening.prepare(inner.store)
    filled(inner)
    assert list(disk.problems()) == ["sih/rd/x/sih/rd/RDAC2401.parquet"]

"""A lake that the first release wrote. Later ones must read and extend it: never regenerate it."""

import shutil
from decimal import Decimal
from pathlib import Path

import pytest

from ingest.lake.maintenance import gc
from ingest.lake.metadata import catalog
from ingest.lake.reports import history
from ingest.lake.reports.coverage import coverage
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import ABSENT
from tests.lake.writer import Writer, rows, unit

FROZEN = Path(__file__).parents[2] / "fixtures" / "lake-format-1"
FIRST_NIGHT = "2026-12-25T07:16:40Z"


@pytest.fixture
def frozen(lake):
    for path in filter(Path.is_file, FROZEN.rglob("*")):
        lake.store.put(path.relative_to(FROZEN).as_posix(), path, ABSENT)
    return lake


def amounts(lake, as_of=None):
    table = lake.table(as_of=as_of).to_pydict()
    return dict(zip(table["CODE"], map(str, table["AMOUNT"]), strict=True))


def test_its_present_and_past_read_as_they_did(frozen):
    both = {"1": "1.50", "003": "3.00", "004": "4.00", "5": "5.00"}
    assert amounts(frozen) == both | {"2": "2.75", "7": "7.00"}
    assert amounts(frozen, FIRST_NIGHT) == both | {"2": "2.50", "006": "6.00"}
    (row,) = [row for row in frozen.table().to_pylist() if row["TOWN"] == "Feijó"]
    assert (row["AMOUNT"], row["year"], row["_source"][-13:]) == (Decimal(4), 2024, "RDAC2401b.dbc")
    assert frozen.table("archive")["_table"].to_pylist() == ["a", "b"]
    assert frozen.table("staff").column_names == ["name", "_source", "_preliminary"]
    assert frozen.problems() == {}


def test_its_holds_absences_and_history_are_remembered(frozen):
    (report,) = coverage(frozen.location, "sih/rd")
    assert [one.name for one in (*report.held, *report.missing)] == ["RDRR2402", "RDRR2312"]
    versions = history.versions(catalog.read(frozen.store, "sih/rd"))
    assert sorted(one.state for one in versions) == [*["current"] * 4, "replaced", "retired"]


def test_it_takes_a_new_version_at_the_same_key_and_gc_finds_nothing_to_take(frozen):
    frozen.lake_writer.check()
    states = frozen.lake_writer.dataset_state("sih/rd")
    assert [state.intact for state in states.values()] == [True] * 5
    same = unit("renamed", id="datasus:sih/rd/AC/2023-12")
    assert frozen.publish(same, rows(1)).outputs == states[same.id].published.outputs
    assert frozen.publish(unit("STAFF", "staff"), rows(1)).outputs != ("staff/STAFF.parquet",)
    assert gc.collect(frozen.store, gc.Retention(grace=0)).removed == ()
    assert amounts(frozen, FIRST_NIGHT)["2"] == "2.50"


def test_its_footers_still_restore_its_manifests(tmp_path):
    lake = Writer(str(shutil.copytree(FROZEN, tmp_path / "lake")), tmp_path)
    before = lake.lake_writer.dataset_state("staff")
    lake.remove(*lake.keys(object_keys.METADATA_PREFIX))
    assert lake.lake_writer.dataset_state("staff") == before != {}

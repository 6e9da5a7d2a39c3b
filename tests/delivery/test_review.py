"""A push never destroys what it does not own, and never breaks the table's readers unasked."""

import shlex
import shutil
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest

from ingest import Lake
from ingest.delivery.errors import PushHeldError, cause_of
from tests.delivery.targets import Postgres, cells
from tests.delivery.test_contract import FEBRUARY, JANUARY, MARCH, fail, push
from tests.lake.writer import Writer, rows, unit
from tests.support import fleet
from tests.support.servers.postgres import query

RELEASED = Path(__file__).parent / "released"
FROZEN = Path(__file__).parents[1] / "fixtures" / "lake-format-1"


@pytest.fixture
def other(tmp_path):
    writer = Writer(str(tmp_path / "other"), tmp_path)
    writer.lake_writer.check()
    return writer


def held(lake, target, **options):
    """The doubts, once the table is seen to be as it was."""
    before = target.table()
    with pytest.raises(PushHeldError) as raised:
        lake.push("sih/rd", target.url, **options)
    assert cells(target.table()) == cells(before)
    assert cause_of(raised.value) == "+".join(one.code for one in raised.value.findings)
    return raised.value.findings


def test_an_empty_lake_removes_nothing_until_it_adopts_the_table(writer, lake, other, target):
    writer.publish(JANUARY, rows(1))
    writer.publish(FEBRUARY, rows(2, 3))
    push(lake, target)
    other.publish(JANUARY, rows(1))
    empty = Lake(other.location)
    (doubt,) = held(empty, target)
    assert (doubt.level, doubt.code) == ("doubt", "other-lake")
    assert "1 unit (2 rows)" in doubt.cause

    # A file that only ever failed has a manifest, but was not retired.
    fail(other, FEBRUARY)
    assert "1 unit (2 rows)" in held(empty, target)[0].cause

    other.publish(FEBRUARY, rows(2))
    assert "1 unit (2 rows)" in held(empty, target)[0].cause
    assert push(empty, target, adopt=True) == (0, 2, 0, 0, 2)
    other.publish(FEBRUARY, rows(4))
    assert push(empty, target) == (0, 1, 0, 1, 1)
    held(lake, target)


def test_a_lake_that_fetched_the_same_bytes_again_goes_on(writer, lake, other, target):
    writer.publish(JANUARY, rows(1))
    push(lake, target)
    other.publish(JANUARY, rows(1))
    other.publish(FEBRUARY, rows(2))
    assert push(Lake(other.location), target)[:3] == (1, 1, 0)


def test_a_moved_or_restored_lake_is_the_same_lake(writer, lake, target, tmp_path):
    writer.publish(JANUARY, rows(1))
    writer.publish(FEBRUARY, rows(2))
    backup = Writer(str(shutil.copytree(writer.location, tmp_path / "backup")), tmp_path)
    writer.publish(JANUARY, rows(3))
    writer.publish(MARCH, rows(4))
    push(lake, target)
    moved = Lake(str(Path(writer.location).rename(tmp_path / "moved")))
    moved.remove("sih/rd", FEBRUARY.name)
    assert push(moved, target) == (0, 0, 1, 2, 0)

    restored = Lake(backup.location)
    assert "1 unit (1 row)" in held(restored, target)[0].cause
    backup.publish(MARCH, rows(4, 5))
    assert push(restored, target) == (1, 2, 0, 0, 4)


def test_a_delta_table_that_lost_its_record_is_not_shrunk(writer, lake, other, delta):
    writer.publish(JANUARY, rows(1, 2))
    push(lake, delta)
    shutil.rmtree(Path(delta.location, "_ingest"))
    other.publish(JANUARY, rows(1))
    assert "2 rows with no record" in held(Lake(other.location), delta)[0].cause


def test_a_table_that_a_release_filled_keeps_working(other, target, tmp_path):
    """The files in `released` are what version 0.1 made of the frozen lake. Never remake them."""
    if isinstance(target, Postgres):
        for statement in (RELEASED / "postgres.sql").read_text().split(";\n")[:-1]:
            query(target.url, statement)
    else:
        shutil.copytree(RELEASED / "delta", target.location)
    lake = Lake(str(shutil.copytree(FROZEN, tmp_path / "frozen")))
    for change in lake.changes("sih/rd").changes:
        other.publish(unit(change.name, id=change.unit), pa.table({"code": ["1"]}))
    assert "2 units (5 rows)" in held(Lake(other.location), target)[0].cause

    assert push(lake, target) == (0, 0, 0, 3, 0)
    lake.remove("sih/rd", "RDRR2312")
    assert push(lake, target) == (0, 0, 1, 2, 0)


def test_a_type_that_would_break_readers_is_held_and_a_wider_one_is_not(writer, lake, target):
    writer.publish(JANUARY, pa.table({"n": pa.array([1], pa.int32()), "cpf": ["1"]}))
    options = {"columns": "n", "where": "month < 4"}
    push(lake, target, **options)
    writer.publish(FEBRUARY, pa.table({"n": [Decimal("2.5")]}))
    push(lake, target, **options)
    writer.publish(MARCH, pa.table({"n": ["ign"]}))
    (doubt,) = held(lake, target, **options)
    assert doubt.code == "type-changed"
    assert "n from decimal128(11, 1) to string" in doubt.cause

    _, *remedy = shlex.split(doubt.remedy.partition("run once: ")[2])
    assert fleet.ingest(*remedy[:-1], env=target.login, status=1).stderr.count("--accept-types")
    fleet.ingest(*remedy, env=target.login, status=0)
    assert push(lake, target, **options) == (0, 0, 0, 3, 0)
    lake.remove("sih/rd", MARCH.name)
    assert "n from string to decimal" in held(lake, target, **options)[0].cause


def test_a_new_column_can_hold_the_push(writer, lake, target):
    writer.publish(JANUARY, rows(1))
    push(lake, target, new_columns="hold")
    writer.publish(FEBRUARY, pa.table({"value": ["x"], "cpf": ["1"]}))
    types, column = held(lake, target, new_columns="hold")
    assert (types.code, column.code) == ("type-changed", "new-column")
    assert "1 new column: cpf" in column.cause
    push(lake, target, accept_types=True)
    assert push(lake, target, new_columns="hold") == (0, 0, 0, 2, 0)

import gc
import subprocess
import sys
import tempfile
from datetime import date

import duckdb
import pyarrow as pa
import pytest

import ingest
from ingest import Lake, UsageError
from ingest.lake.query import snapshot
from ingest.lake.query.sql import datasets_named
from tests.lake.writer import KEY, month, now, rows, unit


def test_a_relation_can_be_read_again_and_outlives_its_lake(disk, tmp_path, monkeypatch):
    (spill := tmp_path / "spill").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(spill))
    disk.publish(unit(), rows(1, 2))
    relation = Lake(disk.location).sql('SELECT value FROM "sih/rd" ORDER BY 1')
    gc.collect()
    assert isinstance(relation, duckdb.DuckDBPyRelation)
    for _ in range(2):
        assert relation.df()["value"].tolist() == [1, 2]
        assert relation.pl()["value"].to_list() == [1, 2]
        assert pa.table(relation.arrow())["value"].to_pylist() == [1, 2]
        assert relation.fetchone() == (1,)
    derived = relation.filter("value > 1")
    del relation
    gc.collect()
    assert (derived.fetchall(), len([*spill.iterdir()])) == ([(2,)], 1)
    del derived
    gc.collect()
    assert [*spill.iterdir()] == []


def test_no_row_is_none_and_a_mistake_is_a_usage_error(disk):
    disk.publish(unit(), rows(1))
    lake = Lake(disk.location)
    assert lake.sql('FROM "sih/rd"', as_of=date(2000, 1, 1)).fetchone() is None
    with pytest.raises(UsageError, match='double quotes: "sih/rd"'):
        lake.sql("FROM rd")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("SELECT 'ação é' FROM\"sih/rd\"JOIN data USING (x)", ["data", "sih/rd"]),
        ('FROM "SIH/RD" -- not "sih"\n', ["sih/rd"]),
        ("FROM data/* sih */;", ["data"]),
        ("FROM query_table('são paulo')", ["são paulo"]),
        ("SELECT 'from sih, show tables'", []),
        ("FROM information_schema.tables", ["data", "sih", "sih/rd", "são paulo"]),
    ],
)
def test_a_query_lists_only_the_datasets_that_it_names(text, named):
    assert datasets_named(text, ["data", "sih", "sih/rd", "são paulo"]) == named


def test_a_process_that_stops_reading_early_ends_cleanly_and_keeps_its_collector(disk):
    for number in range(30):
        disk.publish(unit(f"{number:02}"), rows(*range(20_000)))
    script = f"""
import gc, ingest
before = gc.isenabled(), gc.get_freeze_count(), gc.get_threshold()
relation = ingest.Lake({disk.location!r}).sql('FROM "sih/rd"')
assert relation.fetchone() and relation.arrow().read_next_batch()
half_read = relation.to_arrow_reader(10)
half_read.read_next_batch()
assert before == (gc.isenabled(), gc.get_freeze_count(), gc.get_threshold())
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


def test_a_lake_does_what_the_commands_do(disk, tmp_path):
    disk.publish(month("AC", 2024, 1), rows(1))
    then = now()
    disk.publish(month("AC", 2024, 1), rows(2, 3))
    lake = Lake(disk.location)
    assert [file.rows for file in lake.ls()] == [2]
    assert [version.state for version in lake.history("sih/rd")] == ["replaced", "current"]
    assert lake.verify().problems == ()
    assert [report.newest_period for report in lake.coverage()] == ["2024-01"]
    assert lake.schema("sih/rd")[0].type == "int64"
    assert lake.export("sih/rd", tmp_path / "out", as_of=then)["rows"] == 1
    assert lake.gc(keep_versions=1).versions == 1
    assert [one.name for one in lake.remove("sih/rd", "RDAC*")] == ["RDAC2401"]
    assert lake.ls() == []


def test_arguments_that_would_remove_too_much_are_refused(disk):
    disk.publish(unit(), rows(1))
    lake = Lake(disk.location)
    with pytest.raises(UsageError, match="`sources` is empty"):
        lake.remove("sih/rd", [])
    for name in ("keep_versions", "keep_days", "grace_hours"):
        with pytest.raises(UsageError, match=f"{name} must be from 0"):
            lake.gc(**{name: -1})
    assert disk.values() == [1]


def test_a_warning_is_a_python_warning_at_the_callers_line(disk):
    disk.publish(unit(), rows(1))
    disk.remove(KEY, snapshot.take(disk.store, "sih/rd").files[0].place)
    with pytest.warns(UserWarning, match="1 damaged unit") as caught:
        Lake(disk.location).history()
    assert caught[0].filename == __file__


def test_rebuild_converts_again_with_other_options(tmp_path):
    (tmp_path / "cases.csv").write_text("id,cpf\n1,2\n3,4\n")
    ingest.run(tmp_path / "cases.csv", tmp_path / "lake", dataset="cases")
    lake = Lake(tmp_path / "lake")
    assert lake.rebuild(drop_columns=["cpf"]).counts["published"] == 1
    assert "cpf" not in lake.sql("FROM cases").columns

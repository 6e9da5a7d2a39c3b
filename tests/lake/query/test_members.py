"""One member or sheet, as "DATASET/TABLE"."""

import pyarrow as pa
import pytest

from ingest import Lake, UsageError
from ingest.core.value import replace
from ingest.lake.metadata import catalog
from ingest.lake.query import snapshot, sql
from tests.lake.writer import rows, unit

ADDED = ["_source", "_preliminary", "_table"]


def test_a_table_has_only_its_own_rows_and_columns(disk, tmp_path):
    disk.publish(unit("a"), {"people": rows(1), "places": pa.table({"town": ["x"]})})
    disk.publish(unit("b"), {"people": rows(2), "more": rows(3)})
    lake = Lake(disk.location)
    people = lake.sql('FROM "SIH/rd/People"')
    assert (people.columns, people.df()["value"].tolist()) == (["value", *ADDED], [1, 2])
    both = 'SELECT count(*) FROM "sih/rd" CROSS JOIN "sih/rd/people" CROSS JOIN "sih/rd/places"'
    assert lake.sql(both).fetchone() == (8,)
    assert lake.dataset("sih/rd/places").to_table()["town"].to_pylist() == ["x"]
    assert lake.export("sih/rd/people", tmp_path / "out")["rows"] == 2
    with pytest.raises(UsageError, match=r"no table 'peple'\. Did you mean people"):
        lake.sql('FROM "sih/rd/peple"')


def test_a_table_that_is_set_aside_is_reached_only_by_its_name(disk):
    disk.publish(unit(), {"cases": rows(1), "dictionary": pa.table({"meaning": ["x"]})})
    units = catalog.read(disk.store, "sih/rd")
    (manifest,) = units.manifests
    outputs = [replace(one, aside=one.table == "dictionary") for one in manifest.current.outputs]
    units.manifests = [manifest.with_last(replace(manifest.current, outputs=tuple(outputs)))]
    for table, column in ((None, "value"), ("dictionary", "meaning")):
        relation = sql.rows(disk.store, snapshot.of_units(disk.store, units, table=table))
        assert (relation.columns, len(relation.fetchall())) == ([column, *ADDED], 1)


def test_a_dataset_of_that_name_wins(disk):
    disk.publish(unit("a"), {"people": rows(1), "places": rows(2)})
    disk.publish(unit("b", "sih/rd/people"), rows(3))
    assert Lake(disk.location).sql('SELECT value FROM "sih/rd/people"').fetchall() == [(3,)]


def test_a_column_may_be_named_like_a_table(disk):
    disk.publish(unit("a", "cases"), pa.table({"cases/day": [4]}))
    assert Lake(disk.location).sql('SELECT "cases/day" FROM cases').fetchall() == [(4,)]

"""A reader is told of rows that are absent, out of date or counted twice."""

import pytest

from ingest import Lake
from ingest.core.findings import doubt
from ingest.lake.query import snapshot
from tests.lake.writer import now, rows, unit


@pytest.fixture
def troubled(disk):
    for number, name in enumerate(("good", "stale")):
        disk.publish(unit(name), rows(number))
    disk.before = now()
    for name in ("stale", "new"):
        disk.lake_writer.hold(unit(name), [doubt("rows-lost", "It shrank.")])
    disk.lake_writer.mark_failed(unit("broken"), "404")
    return disk


@pytest.mark.parametrize("method", ["sql", "dataset", "export", "view"])
def test_each_way_to_read_names_what_is_absent_or_stale(troubled, tmp_path, method):
    arguments = {"sql": ['FROM "sih/rd"'], "export": ["sih/rd", tmp_path / "out"]}
    with pytest.warns(UserWarning, match="sih/rd") as caught:
        getattr(Lake(troubled.location), method)(*arguments.get(method, ["sih/rd"]))
    assert sorted(str(one.message).partition(" `")[0] for one in caught) == [
        "sih/rd has only older rows of 1 held unit: stale.",
        "sih/rd lacks the rows of 1 failed unit: broken.",
        "sih/rd lacks the rows of 1 held unit: new.",
    ]
    assert {one.filename for one in caught} == {__file__}


def test_the_past_has_no_trouble_that_began_later(troubled):
    assert snapshot.take(troubled.store, "sih/rd", troubled.before).findings == []


def test_a_known_double_is_named(disk):
    for ending in ("dbc", "DBC"):
        disk.publish(unit(id=f"ftp://origin.test/cases.{ending}"), rows(1))
    (finding,) = snapshot.take(disk.store, "sih/rd").findings
    assert (finding.level, finding.code) == ("doubt", "doubled")

import pytest

from ingest.core.errors import UsageError
from ingest.core.model import UnitState
from ingest.core.settings import Settings
from ingest.sources.registry import parse_source
from tests.sources.support import Listing, list_units, taken

MONTHS = [f"{year}{month:02}" for year in (13, 14) for month in range(1, 13)][:-9]
ORIGIN = Listing(
    {f"SIHSUS/200801_/Dados/RDRJ{period}.dbc": 0 for period in MONTHS}
    | {f"SIHSUS/200801_/Dados/RDAC{period}.dbc": 0 for period in MONTHS[:-1]}
    | {f"SIM/CID10/DORES/DORR{year}.dbc": 0 for year in range(2010, 2014)}
    | {"SIM/PRELIM/DORES/DORR2014.dbc": 0}
)


@pytest.mark.parametrize(
    ("uri", "expected"),
    [
        ("sim/do?last=2y", "DORR2014 DORR2013"),
        ("sim/do?last=12m&release=final", "DORR2013"),
        ("sim/do?last=99y", "DORR2014 DORR2013 DORR2012 DORR2011 DORR2010"),
        ("sih/rd?last=2m", "RDRJ1403 RDAC1402 RDRJ1402"),
        ("sih/rd?last=3m&state=AC", "RDAC1402 RDAC1401 RDAC1312"),
        ("sih/rd?last=1y&state=RJ&month=3-4", "RDRJ1403 RDRJ1304"),
    ],
)
def test_last_counts_back_from_the_origin_s_newest_period(uri, expected):
    assert [unit.name for unit in taken(list_units(f"datasus:{uri}", ORIGIN))] == expected.split()


def test_older_periods_are_neither_absent_nor_missing_but_a_late_state_is():
    source = parse_source("datasus:sih/rd?state=AC,RJ&last=2m")
    list(source.units(ORIGIN, Settings(), False))
    assert "no file for AC 2014-03. " in source.findings[0].text
    periods = ["2013-12", "2014-01", "2014-02", "2014-04"]
    covered = [source.covers(UnitState(unit_id=f"datasus:sih/rd/AC/{each}")) for each in periods]
    assert covered == [False, False, True, True]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("last=3", "last=3y"),
        ("last=0y", "last=3y"),
        ("last=18m", "last=2y"),
        ("last=1y&year=2020", "one of"),
    ],
)
def test_a_wrong_last_says_what_to_write(query, message):
    with pytest.raises(UsageError, match=message):
        parse_source(f"datasus:sim/do?{query}")

from datetime import date

import pytest

from ingest.core.findings import texts
from ingest.core.settings import Settings
from ingest.sources.datasus.absences import absent
from ingest.sources.datasus.names import Slice
from ingest.sources.datasus.query import read_query
from ingest.sources.registry import parse_source
from tests.sources.support import Listing

TODAY = date(2025, 6, 15)


def test_one_warning_names_all_that_was_asked_for_and_is_absent():
    source = parse_source("datasus:sim/do?state=RR,SP&year=2020-2022")
    list(source.units(Listing({"SIM/CID10/DORES/DORR2020.dbc": 0}), Settings(), False))
    [warning] = texts(source.findings)
    assert "no file for RR 2021, RR 2022, SP 2020, SP 2021, SP 2022." in warning


@pytest.mark.parametrize(
    ("uri", "has", "expected"),
    [
        ("sim/do?state=RR&year=2023-2030", "RR2023", []),
        ("sim/do?state=RR,SP&year=2024", "RR2024", ["SP 2024"]),
        ("sim/do?state=RR&year=2019-", "RR2019 RR2021", ["RR 2020"]),
        ("sim/do?state=RR&year=-2020", "RR2020", []),
        ("sim/do?state=RR,SP", "RR2015 RR2020", ["SP"]),
        ("sim/do?year=2019-2020", "RR2020", ["2019"]),
        ("sim/do", "RR2020", []),
        ("sinan/deng?year=2019-2020", "BR2020", ["2019"]),
        ("sih/rd?state=AC&year=2024&month=1-3", "AC202401", ["AC 2024-02", "AC 2024-03"]),
        ("sih/rd?state=AC&year=2025&month=2-12", "AC202502", []),
        ("sih/rd?state=AC&year=2025", "AC202501 AC202503", ["AC 2025-02"]),
        ("sih/rd?state=AC&year=2023-2024", "AC202401", ["AC 2023"]),
    ],
)
def test_periods_still_to_come_and_open_filters_are_not_absent(uri, has, expected):
    offered = [Slice(int(at[2:6]), int(at[6:] or 0) or None, at[:2]) for at in has.split()]
    periods = {(each.year, each.month or 0) for each in offered}
    assert absent(read_query(f"datasus:{uri}"), offered, periods, TODAY) == expected

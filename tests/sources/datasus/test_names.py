import gzip
import json
from collections import Counter
from datetime import datetime

import pytest
from typer.testing import CliRunner

from ingest.cli.main import app
from ingest.core.errors import UsageError
from ingest.lake.storage.location import check_dataset
from ingest.sources.datasus.catalogue import PLACES, ROOT, groups
from ingest.sources.datasus.names import names_in
from ingest.sources.datasus.references import references
from ingest.sources.registry import parse_source
from tests.sources.support import START, Listing, list_units, names, taken

SIA = "SIASUS/200801_/Dados"


@pytest.mark.parametrize(
    ("folder", "name", "meaning"),
    [
        (SIA, "AMPA2401.dbc", ("sia/am", 2024, 1, "PA", "")),
        (SIA, "AMPDF2401.dbc", ("sia/amp", 2024, 1, "DF", "")),
        (SIA, "AMPPA2401.dbc", ("sia/amp", 2024, 1, "PA", "")),
        (SIA, "PASP2301d.dbc", ("sia/pa", 2023, 1, "SP", "D")),
        (SIA, "BIRJ2504_2.dbc", ("sia/bi", 2025, 4, "RJ", "_2")),
        ("SIASUS/199407_200712/Dados", "Pasp0006.DBC", ("sia/pa", 2000, 6, "SP", "")),
        ("SIHSUS/199201_200712/Dados", "sppa9712.dbc", ("sih/sp", 1997, 12, "PA", "")),
        ("SIM/CID10/DORES", "DORR2023.dbc", ("sim/do", 2023, None, "RR", "")),
        ("SIM/CID9/DORES", "DORRR79.DBC", ("sim/dor", 1979, None, "RR", "")),
        ("SIM/CID10/DOFET", "DOREXT13.dbc", ("sim/dorext", 2013, None, "BR", "")),
        ("SINASC/1996_/Dados/DNRES", "DNRR2022.dbc", ("sinasc/dn", 2022, None, "RR", "")),
        ("SINASC/1994_1995/Dados/DNRES", "DNRRR1995.dbc", ("sinasc/dnr", 1995, None, "RR", "")),
        ("SINASC/PRELIM/DNRES", "DNEX25.dbc", ("sinasc/dn", 2025, None, "EX", "")),
        ("SINAN/DADOS/FINAIS", "HANTBR99.dbc", ("sinan/hant", 1999, None, "BR", "")),
        ("SINAN/DADOS/FINAIS", "LEIBR22.dbc", ("sinan/leiv", 2022, None, "BR", "")),
        ("SINAN/DADOS/PRELIM", "SRCBR07.dbc", ("sinan/src", 2007, None, "BR", "")),
        ("PAINEL_ONCOLOGIA/DADOS", "POBR2013.dbc", ("oncology/po", 2013, None, "BR", "")),
        ("PNI/DADOS", "CPNIAC19.DBF", ("pni/cpni", 2019, None, "AC", "")),
        ("IBGE/POP", "POPBR80.zip", ("ibge/pop", 1980, None, "BR", "")),
    ],
)
def test_a_name_is_read_by_the_rules_of_its_folder(folder, name, meaning):
    read = names_in(folder).read(name)
    assert (read.group.name, *read.slice, read.part) == meaning


@pytest.mark.parametrize(
    "name",
    [
        *("LEIAME.txt", "PASP2413.dbc", "PASP24.dbc", "PAXX2401.dbc", "PA2401.dbc"),
        *("PASP2401_0.dbc", "PASP2401 (cópia).dbc", "PASP2401.dbc.tmp", "ZZSP2401.dbc"),
    ],
)
def test_an_odd_name_is_reported_and_does_not_stop_the_rest(name):
    good, odd = list_units(
        "datasus:sia/pa", Listing({f"{SIA}/{name}": 9, f"{SIA}/PASP2401.dbc": 0})
    )
    assert (names([good]), good.skip, good.hold) == (["PASP2401.dbc"], None, None)
    assert names([odd]) == [name]
    assert odd.skip.startswith("Its name")


def test_every_real_path_lands_in_the_unit_that_spells_its_name(samples):
    """The check runs backwards: from each unit's group, state and period to its files' names."""
    with gzip.open(next((samples / "listing").glob("*.tsv.gz")), "rt") as file:
        rows = [line.rstrip("\n").split("\t") for line in file][1:]
    hours = {
        path.removeprefix(f"{ROOT}/"): (datetime.fromisoformat(time) - START).total_seconds() / 3600
        for path, _, time in rows
    }
    listing, seen, left = Listing(hours), Counter(), []
    for group in groups().values():
        if group.name in ("sia/bi", "sia/amp", "pni/cpni", "pni/dpni"):
            continue  # The recording has none of these.
        places = "BR" if group.national else ",".join(PLACES)
        for unit in list_units(f"datasus:{group.name}?state={places}", listing):
            seen.update(file.url.partition(f"{ROOT}/")[2].lower() for file in unit.files)
            if unit.skip:
                left += names([unit])
                continue
            assert not unit.hold
            year, month = unit.partitions["year"], unit.partitions.get("month")
            assert "1979" <= year <= "2026"
            abroad = unit.dataset.endswith("-ex")
            place = unit.partitions.get("state", "EX" if abroad else "BR")
            place = "" if group.name.startswith("sim/do") and group.national else place
            periods = [year[2:] + month.zfill(2)] if month else [year, year[2:]]
            assert unit.name in [group.code + place + period for period in periods]
            parts = "ABCD"[: len(unit.files)] if len(unit.files) > 1 else [""]
            assert [name.upper()[:-4] for name in names([unit])] == [unit.name + p for p in parts]
    assert sorted(left) == ["COQUBR24.dbc", "DIFTBR23.dbc", "TETABR23.dbc"]
    assert seen == Counter(path.lower() for path in hours if not path.startswith("/territorio/"))
    assert len(hours) == 180_562


def test_a_path_outside_the_catalogue_is_left_with_a_reason():
    assert "not a known group" in names_in("territorio/mapas").read("ac_mapas_2013.zip")


def test_every_group_has_both_titles_and_a_valid_dataset_name():
    for group in groups().values():
        assert all([*group.title, *group.system_title])
        for place in ("AC", "BR", "EX"):
            check_dataset(group.dataset(place))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("state=AC&year=2024&month=1", ["RDAC2401"]),
        ("uf=rj,ac&year=2024&month=1", ["RDAC2401", "RDRJ2401"]),
        ("state=AC&year=2007,2023-2024&month=2-12", ["RDAC2402", "RDAC2312", "RDAC0712"]),
        ("state=AC&year=2024-", ["RDAC2402", "RDAC2401"]),
        ("year=-2007&release=final", ["RDAC0712"]),
    ],
)
def test_filters_take_lists_and_ranges_and_the_newest_period_comes_first(query, expected):
    recent = ["RDAC2312", "RDRJ2401", "RDAC2401", "RDAC2402", "SPAC2401"]
    files = {f"SIHSUS/200801_/Dados/{name}.dbc": 0 for name in recent}
    listing = Listing(files | {"SIHSUS/199201_200712/Dados/RDAC0712.dbc": 99})
    assert [unit.name for unit in taken(list_units(f"datasus:SIH/RD?{query}", listing))] == expected


def test_only_the_folders_that_the_filters_need_are_listed():
    listing = Listing({"SIM/CID10/DOFET/DOINF21.dbc": 0})
    list_units("datasus:sim/doinf?year=2021&release=final", listing)
    assert listing.asked == ["SIM/CID10/DOFET"]


@pytest.mark.parametrize(
    ("uri", "advice"),
    [
        ("sih/rdd", "Did you mean sih/rd"),
        ("shi/rd", "Did you mean sih/rd"),
        ("sinan/dengue", r"Did you mean sinan/deng\?"),
        ("sih", "sih/rd or sih/sp"),
        ("sih/rd?state=sao paulo", r"Did you mean SP \(São Paulo\)"),
        ("sih/rd?state=RJJ", "Did you mean RJ"),
        ("sih/rd?yaer=2024", "Did you mean year"),
        ("sih/rd?year=", "year has no value"),
        ("sih/rd?year=24", "Write it as 2024"),
        ("sih/rd?year=2024-2020", "Cannot read year"),
        ("sih/rd?month=13", "from 1 to 12"),
        ("sih/rd?release=preliminary", "no preliminary release"),
        ("sim/do?release=best", "release=final or"),
        ("sim/do?month=1", "one file a year"),
        ("sinan/deng?state=AC", "all of Brazil"),
    ],
)
def test_a_wrong_uri_gets_advice(uri, advice):
    with pytest.raises(UsageError, match=advice):
        parse_source(f"datasus:{uri}")


def test_a_system_of_one_group_needs_no_group():
    assert parse_source("datasus:ciha").datasets() == {"ciha/ciha"}


@pytest.mark.parametrize(
    ("words", "sources"),
    [
        (
            ["dengue"],
            ["datasus:sinan/deng", "saude:arboviroses-dengue", "demas:arboviroses/dengue"],
        ),
        (["OBITOS", "fetais"], ["datasus:sim/dofet"]),
        (["whooping"], ["datasus:sinan/coqu"]),
    ],
)
def test_the_command_finds_a_group_in_either_language(words, sources):
    result = CliRunner().invoke(app, ["sources", *words, "--json"])
    assert [each["source"] for each in json.loads(result.stdout)["sources"]] == sources


def test_the_command_lists_every_group_or_says_that_none_matches():
    listed = CliRunner().invoke(app, ["sources"]).stdout
    assert listed.count("datasus:") == len(groups()) + len(references())
    nothing = CliRunner().invoke(app, ["sources", "volcanoes"])
    assert (nothing.stdout, nothing.exit_code) == ("", 0)
    assert "No built-in dataset matches 'volcanoes'" in nothing.stderr

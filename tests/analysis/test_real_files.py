"""Tables of the real files, beside what dbfread and plain Python count in the same files."""

import zipfile
from collections import Counter

import pytest
from dbfread import DBF

import ingest
from tests.decoding import real_origin
from tests.support import in_process
from tests.support.origins.ftp import FtpOrigin

datasus_dbc = pytest.importorskip("datasus_dbc")
pytestmark = pytest.mark.slow

SOURCES = ["sim/do?year=2022", "sih/rd?year=2022", "sinan/zika", "ref/population?year=2022"]


@pytest.fixture(scope="module")
def lake(samples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    real_origin.fill(folder / "origin", samples)
    with FtpOrigin(folder / "origin") as origin, pytest.MonkeyPatch.context() as patch:
        patch.setenv("INGEST_DATASUS_URL", origin.url)
        patch.setenv("INGEST_SCRATCH_DIR", str(folder / "scratch"))
        request = {"sources": [f"datasus:{one}" for one in SOURCES], "to": str(folder / "lake")}
        assert in_process.run(request | {"decoded": True}).state == "succeeded"
    return ingest.Lake(folder / "lake")


def records(path, folder):
    datasus_dbc.decompress(str(path), str(folder / "file.dbf"))
    return list(DBF(folder / "file.dbf", encoding="latin-1"))


def cells(result, value="count"):
    names = [one.name for one in result.dimensions]
    return {tuple(row[name] for name in names): row[value] for row in result.rows if row[value]}


def test_deaths_and_their_population(lake, samples, tmp_path):
    deaths = records(samples / "dbc/DORR2022.dbc", tmp_path)
    expected = Counter((one["CAUSABAS"][:3], " MF"[int(one["SEXO"])]) for one in deaths)
    assert cells(lake.tabulate("sim/do", by="icd_category", across="sex")) == expected
    named = lake.tabulate("sim/do", by="icd_block,icd_category").rows
    assert all(row["icd_block_label"] and row["icd_category_label"] for row in named)

    with zipfile.ZipFile(samples / "codes/population/POPSBR22.zip") as archive:
        path = archive.extract(archive.namelist()[0], tmp_path)
    people = Counter()
    for one in DBF(path, raw=True):
        if one["COD_MUN"].startswith(b"14") and int(one["SEXO"]) == 2 and int(one["IDADE"]) >= 60:
            people[one["COD_MUN"][:6].decode(),] += int(one["POP"])
    old = (one for one in deaths if one["SEXO"] == "2" and one["IDADE"] >= "460")
    result = lake.tabulate(
        "sim/do", by="municipality", where="sex = 'F' AND age_years >= 60", rate=1000
    )
    assert cells(result) == Counter((one["CODMUNRES"],) for one in old)
    assert cells(result, "population") == people


def test_admissions_and_their_cost(lake, samples, tmp_path):
    cost, admissions = Counter(), Counter()
    for one in records(samples / "codes/data/RDAC2203.dbc", tmp_path):
        cost[one["ESPEC"],] += one["VAL_TOT"]
        admissions[one["ESPEC"],] += one["IDENT"] != "5"
    result = lake.tabulate("sih/rd", by="ESPEC", measure="count,sum:VAL_TOT")
    assert (cells(result), cells(result, "sum")) == (admissions, pytest.approx(cost))


def test_probable_cases_by_the_week_that_sinan_itself_gives(lake, samples, tmp_path):
    cases = records(samples / "dbc/ZIKABR21.dbc", tmp_path)
    expected = Counter(one["SEM_PRI"] for one in cases if one["CLASSI_FIN"] != "2")
    found = {
        week: count for (week,), count in cells(lake.tabulate("sinan/zika", by="week")).items()
    }
    assert found == expected

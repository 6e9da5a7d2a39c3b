"""Jobs with `decoded`, on real workers and an FTP origin."""

import json
import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

import ingest
from ingest.cli.main import app
from ingest.sources.registry import parse_source
from tests.decoding.kits import ICD10, SEXES, TERRITORY, dbf
from tests.support.builders import make_zip
from tests.support.origins.base import put
from tests.support.origins.ftp import FtpOrigin

ROOT = "dissemin/publicos"
RORAIMA = "datasus:sim/do?state=RR&year=2022"
DEATHS = {"DTOBITO": 8, "IDADE": 3, "SEXO": 1, "CODMUNRES": 6, "CAUSABAS": 4}
PEOPLE = {"COD_MUN": 7, "SEXO": 1, "IDADE": 3, "POP": 6}


@pytest.fixture
def origin(tmp_path, monkeypatch):
    deaths = [("31012022", age, "2", "140010", "I219") for age in ("205", "485", "501", "000")]
    people = [("1400100", "000", "900"), ("1400209", "080", "100"), ("5300108", "080", "800")]
    population = dbf(PEOPLE, *((place, "2", *rest) for place, *rest in people))
    for path, content in {
        f"{ROOT}/SIM/CID10/DORES/DORR2022.dbf": dbf(DEATHS, *deaths),
        f"{ROOT}/SIM/CID10/DORES/DOAC2022.dbf": dbf(DEATHS, deaths[0]),
        f"{ROOT}/SIM/CID9/DORES/DORRR90.dbf": dbf({"SEXO": 1}, ("1",)),
        f"{ROOT}/SIM/CID10/TAB/OBITOS_CID10_TAB.zip": make_zip({"tab/SEXO.CNV": SEXES}),
        f"{ROOT}/SIM/CID10/TABELAS/cid10.dbf": ICD10,
        f"{ROOT}/IBGE/POPSVS/POPSBR22.zip": make_zip({"POP22.dbf": population}),
        "territorio/tabelas/2026/04-base_territorial_abr26.zip": TERRITORY,
        "territorio/tabelas/2026/03-base_territorial_mar26.zip": b"older",
        "territorio/tabelas/2025/12-base_territorial_dez25.zip": b"older",
    }.items():
        put(tmp_path / "origin", path, content)
    with FtpOrigin(tmp_path / "origin") as server:
        monkeypatch.setenv("INGEST_DATASUS_URL", server.url)
        yield server


def test_code_tables_are_fetched_once_under_their_own_names_and_options(origin, tmp_path):
    lake, sources = tmp_path / "lake", [RORAIMA, "datasus:sim/do?state=AC", "datasus:sim/dor"]
    options = {"dataset": "deaths", "drop_columns": ["label"], "types": "infer", "decoded": True}
    report = ingest.run(sources, lake, **options)
    assert (report.state, report.counts["published"]) == ("succeeded", 6)
    assert any("OBITOS_CID9_TAB.zip" in warning for warning in report.warnings)
    assert ingest.Lake(lake).datasets() == ["deaths", "kit/sim", "ref/icd10", "ref/municipalities"]
    assert ingest.run(sources, lake, **options).counts["unchanged"] == 6
    assert len(origin.requests("RETR")) == 6

    planned = ingest.Lake(lake).rebuild(types="text", dry_run=True)
    assert planned.total_files == 3
    query = "SELECT SEXO_label, sex, count(*) AS n FROM deaths GROUP BY ALL ORDER BY n"
    printed = CliRunner().invoke(app, ["sql", str(lake), query, "--decoded", "--json"]).stdout
    assert [tuple(row.values()) for row in json.loads(printed)] == [
        (None, "M", 1),
        ("Feminino", "F", 5),
    ]
    assert (
        "tab/SEXO.CNV, line 4"
        in CliRunner().invoke(app, ["codes", str(lake), "deaths", "SEXO"]).stdout
    )


def test_load_gives_a_frame_to_compute_with(origin, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    frame = ingest.load(RORAIMA, "lake", decoded=True).df()
    assert "\rMirroring: 4 of 4 files" in capsys.readouterr().err
    assert (len(frame), frame["age_years"].mean()) == (4, 62)
    assert frame["event_date"].max() - pd.Timestamp("2022-01-01") == pd.Timedelta(days=30)
    assert set(frame["municipality_name"]) == {"Boa Vista"}
    assert ingest.load("datasus:ref/population?year=2022", "lake").df()["population"].sum() == 1800

    monkeypatch.setenv("INGEST_DATASUS_URL", "ftp://127.0.0.1:9")
    with pytest.warns(UserWarning, match="offline"):
        offline = ingest.load(RORAIMA, "lake", ["SEXO_label"], decoded=True)
    assert offline.fetchall() == [("Feminino",)] * 4


def test_reference_tables_are_found_and_their_mistakes_are_named():
    found = json.loads(CliRunner().invoke(app, ["sources", "população", "--json"]).stdout)
    assert "datasus:ref/population" in [each["source"] for each in found["sources"]]
    for uri, message in {
        "datasus:ref/icd": "Did you mean ref/icd10",
        "datasus:ref/icd10?year=2020": "takes no filter",
        "datasus:ref/population?state=RR": "The filters are year",
    }.items():
        with pytest.raises(ingest.UsageError, match=message):
            parse_source(uri)

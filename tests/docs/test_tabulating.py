"""The how-tos and the notebook, word for word, against an FTP origin with small files."""

import ast
import json
import shlex

import pytest
from typer.testing import CliRunner

import ingest
from ingest.cli.main import app
from tests.decoding.kits import ICD10, TERRITORY, dbf
from tests.docs.pages import ROOT, blocks
from tests.support.builders import make_dbf, make_zip
from tests.support.origins.base import put
from tests.support.origins.ftp import FtpOrigin

DEATH = {"DTOBITO": 8, "IDADE": 3, "SEXO": 1, "CODMUNRES": 6, "CAUSABAS": 4}
DEATHS = [("31012022", "460", "1", "140010", "I219")] * 3 + [
    ("01022022", "205", "2", "140010", "R99")
]
PEOPLE = [
    (p, s, f"{age:03}", "10") for p in ("1400100", "1400209") for s in "12" for age in range(81)
]
AIH = [("IDENT", "C", 1), ("VAL_TOT", "N", 8, 2)]
CASE = {"DT_NOTIFIC": 8, "DT_SIN_PRI": 8, "CLASSI_FIN": 1}
FILES = {
    "SIM/CID10/DORES/DORR2022.dbf": dbf(DEATH, *DEATHS),
    "SIM/CID10/DORES/DORR2021.dbf": dbf(DEATH, *DEATHS),
    "SIM/CID10/TABELAS/CID10.DBF": ICD10,
    "SINASC/1996_/Dados/DNRES/DNRR2022.dbf": dbf({"CODMUNRES": 6}, *[("140010",)] * 50),
    "SIHSUS/200801_/Dados/RDAC2201.dbf": make_dbf(AIH, [("1", 10.5), ("5", 2)]),
    "SIHSUS/200801_/Dados/RDAC2202.dbf": make_dbf(AIH, [("1", 1), ("1", 2)]),
    "SINAN/DADOS/FINAIS/ZIKABR21.dbf": dbf(CASE, *(("20210301", "20210111", c) for c in "128")),
    "IBGE/POPSVS/POPSBR22.zip": make_zip(
        {"POP22.dbf": dbf({"COD_MUN": 7, "SEXO": 1, "IDADE": 3, "POP": 6}, *PEOPLE)}
    ),
}
# The notebook's name for the table, some of its columns, and their first rows.
ANSWERS = {
    "leading-causes": ("causas", "icd_category count population", [("I21", 3, 3240)]),
    "death-rates": (
        "taxas",
        "municipality_name count population",
        [("Boa Vista", 4, 1620), ("Caracaraí", 0, 1620)],
    ),
    "infant-mortality": ("infantil", "count population rate", [(1, 50, 20), (0, None, None)]),
    "admissions": ("internacoes", "month count sum", [(1, 1, 12.5), (2, 2, 3)]),
    "epidemic-curve": ("curva", "week count", [("202101", 0), ("202102", 2), ("202103", 0)]),
}


@pytest.fixture(scope="module", autouse=True)
def origin(tmp_path_factory):
    folder = tmp_path_factory.mktemp("origin")
    for path, content in FILES.items():
        put(folder, f"dissemin/publicos/{path}", content)
    put(folder, "territorio/tabelas/2026/04-base_territorial_abr26.zip", TERRITORY)
    with FtpOrigin(folder) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("INGEST_DATASUS_URL", server.url)
        yield


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ingest.api.load.user_data_path", lambda _: tmp_path)
    return tmp_path


def check(page, rows):
    _, names, expected = ANSWERS[page]
    assert [tuple(row[name] for name in names.split()) for row in rows[: len(expected)]] == expected


@pytest.mark.parametrize("page", ANSWERS)
def test_a_how_to_is_one_command(page, home):
    (command,) = blocks(f"docs/how-to/{page}.md", "sh")
    words = shlex.split(command)[1:]
    done = CliRunner().invoke(app, [*words, "--json"], catch_exceptions=False)
    check(page, json.loads(done.stdout)["rows"])
    assert (home / words[-1]).stat().st_size


def test_the_notebook_gives_the_same_in_portuguese(home):
    notebook, names = json.loads((ROOT / "examples/tabulacoes.ipynb").read_text("utf-8")), {}
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            exec(source := "".join(cell["source"]), names)
            if isinstance(last := ast.parse(source).body[-1], ast.Expr):
                shown = eval(ast.unparse(last), names)
                assert "Fonte: " in (getattr(shown, "_repr_svg_", None) or shown._repr_html_)()
    for page, (name, _, _) in ANSWERS.items():
        check(page, names[name].rows)


def test_a_source_means_only_its_own_files_even_offline(home, monkeypatch):
    ingest.run(["datasus:sim/do?state=RR&year=2021"], "lake")
    asked = {"source": "datasus:sim/do?state=RR&year=2022", "to": "lake", "rate": 1000}
    result = ingest.tabulate(**asked)
    assert (result.total["count"], result.total["population"]) == (4, 3240)
    assert ingest.Lake("lake").sql(result.sql, decoded=True).fetchall() == [(4,)]
    monkeypatch.setenv("INGEST_DATASUS_URL", "ftp://127.0.0.1:9")
    offline = ingest.tabulate(**asked)
    assert offline.rows == result.rows
    assert any("offline" in note for note in offline.notes)

import subprocess

import pandas as pd
import pytest

from tests.docs.pages import blocks
from tests.support.builders import make_dbc
from tests.support.fleet import ingest
from tests.support.origins.ftp import FtpOrigin, put

PAGE = "docs/how-to/read-the-lake.md"
SIH = "dissemin/publicos/SIHSUS"
pytestmark = pytest.mark.posix  # Its commands are for bash.


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The older month has fewer columns, and spells one of them in lower case."""
    folder = tmp_path_factory.mktemp("reader")
    old = make_dbc([("n_aih", "C", 3)], [("001",)])
    new = make_dbc([("N_AIH", "C", 3), ("RACA_COR", "C", 2)], [("002", "03")])
    with FtpOrigin(folder / "ftp") as origin:
        put(origin.folder, f"{SIH}/199201_200712/Dados/RDAC0701.dbc", old)
        put(origin.folder, f"{SIH}/200801_/Dados/RDAC2401.dbc", new)
        env = {"INGEST_DATASUS_URL": origin.url, "INGEST_SCRATCH_DIR": folder / "scratch"}
        ingest("run", "datasus:sih/rd?state=AC", "--to", "lake", env=env, cwd=folder, status=0)
    for script in blocks(PAGE, "sh"):
        subprocess.run(["bash", "-ec", script], cwd=folder, check=True)
    return folder


def cells(frame):
    frame = frame if isinstance(frame, pd.DataFrame) else frame.to_pandas()
    frame = frame.rename(columns=str.upper).astype({"YEAR": int, "STATE": str}).sort_values("YEAR")
    return frame[["N_AIH", "RACA_COR", "STATE", "YEAR"]].fillna("").to_numpy().tolist()


EVERY_CELL = [["001", "", "AC", 2007], ["002", "03", "AC", 2024]]


@pytest.mark.parametrize("number", range(len(blocks(PAGE, "python"))))
def test_each_recipe_gives_every_column_of_every_file(folder, monkeypatch, number):
    monkeypatch.chdir(folder)
    names = {}
    exec(blocks(PAGE, "python")[number], names)
    assert cells(names["frame"]) == EVERY_CELL


def test_the_file_that_sql_writes_has_them_too(folder):
    assert cells(pd.read_parquet(folder / "admissions.parquet")) == EVERY_CELL

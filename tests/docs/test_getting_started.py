"""The first pages, run as a new user would run them, against a loopback DATASUS and PostgreSQL."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.decoding.test_jobs import origin  # noqa: F401
from tests.docs.pages import blocks
from tests.support.servers.postgres import query

GUIDE = "docs/getting-started.md"


@pytest.fixture
def database(origin, postgres_server, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DATABASE_URL", url := postgres_server.new_database())
    return url


def output(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_guide_goes_from_nothing_to_a_decoded_table_in_postgresql(database):
    Path("ingest.toml").write_text(*blocks(GUIDE, "toml"))
    found, mirrored, plain, decoded, nightly, _ = (
        output("bash", "-ec", script) for script in blocks(GUIDE, "sh")
    )
    assert "sim/do" in found
    assert "4 published" in mirrored
    assert "485" in plain
    assert ["Boa", "Vista", "F", "2"] in [line.split() for line in decoded.splitlines()]
    assert "Feminino" in decoded
    assert "4 unchanged" in nightly
    assert "62.0" in output(sys.executable, "-c", *blocks(GUIDE, "python"))
    assert query(database, "select count(*), max(age_years) from sim_do") == [(4, 101)]


def test_readme_does_so_in_three_commands(database):
    [commands] = blocks("README.md", "sh")
    assert ["IX", "F", "2"] in [
        line.split() for line in output("bash", "-ec", commands).split("\n")
    ]
    assert query(database, "select distinct municipality_name from sim_do") == [("Boa Vista",)]


def test_readme_gives_a_data_frame_in_one_call(origin, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    code = blocks("README.md", "python")[0] + "\nprint(len(deaths), int(deaths.age_years.max()))"
    assert output(sys.executable, "-c", code).split() == ["4", "101"]


@pytest.mark.parametrize("page", [GUIDE, "README.md"])
@pytest.mark.parametrize("language", ["sh", "python", "toml"])
def test_portuguese_page_has_the_same_commands(page, language):
    assert blocks(page.replace(".md", ".pt-BR.md"), language) == blocks(page, language)

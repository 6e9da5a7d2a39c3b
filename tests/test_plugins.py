"""Plug-ins as their authors and users meet them: installed, and through the command."""

import os
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest
from uv import find_uv_bin

from ingest import plugins
from tests.support.fleet import environment, ingest
from tests.support.origins.base import put
from tests.support.origins.portals import Site

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "examples" / "plugin"

BROKEN = """
[ingest.sources]
crashes = bad_crashes:Source
ftp = json:JSONDecoder
[ingest.transports]
hollow = json:JSONDecoder
[ingest.formats]
absent = no_such_module:Format
exits = bad_exits:Format
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment of a process that has the example package."""
    site = tmp_path_factory.mktemp("site")
    install = [find_uv_bin(), "pip", "install", "--offline", "--no-cache", "-p", sys.executable]
    subprocess.run([*install, "--target", site, EXAMPLE], check=True)
    return {"PYTHONPATH": str(site)}


@pytest.fixture
def with_broken(installed, tmp_path):
    site = tmp_path / "site"
    put(site, "bad-1.0.dist-info/METADATA", b"Metadata-Version: 2.1\nName: bad\nVersion: 1.0\n")
    put(site, "bad-1.0.dist-info/entry_points.txt", BROKEN.encode())
    put(site, "bad_crashes.py", b"raise RuntimeError('no licence')")
    put(site, "bad_exits.py", b"raise SystemExit(3)")
    return {"PYTHONPATH": os.pathsep.join([installed["PYTHONPATH"], str(site)])}


def test_the_example_passes_the_three_contract_suites(installed):
    command = [sys.executable, "-B", "-m", "pytest", "-v", "-p", "no:cacheprovider"]
    done = subprocess.run(
        command, cwd=EXAMPLE, env=environment(installed), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
    passed = {line.split("::")[1] for line in done.stdout.splitlines() if " PASSED" in line}
    assert passed == {"TestListSource", "TestShareTransport", "TestRecfile"}


def test_a_job_uses_the_example_s_parts_whatever_else_is_broken(with_broken, tmp_path):
    put(tmp_path, "shares/health/a.rec", b"%rec: City\n\ncity: Natal\n")
    with Site() as site:
        site.put("/b.csv", "city,code\nRecife,1\n")
        sources = ["list+" + site.put("/files.txt", "b.csv\n"), "share://health/*.rec"]
        env = with_broken | {"EXAMPLE_SHARES": tmp_path / "shares"}
        ingest("run", *sources, "--to", tmp_path / "lake", "--dataset", "d", env=env, status=0)
    cities = duckdb.sql(f"from read_parquet('{tmp_path}/lake/d/*.parquet', union_by_name=true)")
    assert cities.select("city").order("city").fetchall() == [("Natal",), ("Recife",)]


def test_the_list_names_each_plugin_and_says_what_is_wrong_with_it(with_broken):
    lines = ingest("plugins", "--json", env=with_broken, status=0).json["plugins"]
    working = {(each["package"], each["name"]) for each in lines if not each["error"]}
    assert {("ingest", "ftp"), ("ingest", "csv"), ("ingest-example", "share")} <= working
    errors = {each["name"]: each["error"] for each in lines if each["package"] == "bad"}
    causes = {
        "crashes": "no licence",
        "ftp": "has a built-in",
        "hollow": "has no check_access",
        "absent": "no_such_module",
        "exits": "SystemExit",
    }
    assert {name: cause in errors[name] for name, cause in causes.items()} == dict.fromkeys(
        errors, True
    )
    shown = ingest("plugins", env=with_broken, status=0)
    assert (shown.stdout.count("broken"), shown.stderr.count("of the package bad")) == (5, 5)


def test_a_broken_source_is_refused_by_its_package_s_name(with_broken, tmp_path):
    done = ingest("run", "crashes:x", "--to", tmp_path / "lake", env=with_broken, status=2)
    assert "'crashes' of the package bad is not used" in done.stderr


def test_every_name_for_plugins_is_in_the_guide():
    guide = (ROOT / "docs" / "extending.md").read_text()
    assert [name for name in plugins.__all__ if f"`{name}" not in guide] == []

"""The blocks of the how-tos are run as they are printed."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.lake.writer import month, rows
from tests.support.servers.postgres import PASSWORD, query

HOW_TOS = Path(__file__).parents[2] / "docs" / "how-to"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (HOW_TOS / page).read_text(), re.DOTALL)


def shell(script, folder, **variables):
    path = os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | variables | {"PATH": path}
    return subprocess.run(["sh", "-c", script], cwd=folder, env=env, check=False).returncode


def test_the_dashboards_user_reads_what_the_loader_pushed(writer, postgres, tmp_path):
    writer.publish(month("RR", 2022, 1, dataset="sim/do"), rows(1, 2))
    users, index = blocks("dashboards-on-postgresql.md", "sql")
    (push,) = blocks("dashboards-on-postgresql.md", "sh")
    for statement in users.splitlines():
        query(postgres.url, statement)
    place = postgres.url.partition("@")[2]
    assert shell(push.replace("db.example/health", place), tmp_path, PGPASSWORD="choose one") == 0
    query(postgres.url, index)
    reader = postgres.url.replace(f"ingest:{PASSWORD}", "dashboards:choose%20another")
    assert query(reader, "SELECT count(*) FROM datasus.deaths") == [(2,)]


@pytest.mark.skipif(not shutil.which("jq"), reason="jq is not installed")
def test_the_step_runs_until_it_succeeds_and_then_rests(writer, postgres, tmp_path):
    writer.publish(month("RR", 2022, 1), rows(1))
    (script,) = blocks("run-a-step-on-changes.md", "sh")
    (dbt := tmp_path / "dbt").write_text('#!/bin/sh\necho ran >> runs\nexit "$STATUS"\n')
    dbt.chmod(0o755)
    given = {"LAKE": writer.location, "WAREHOUSE": postgres.url}
    assert [shell(script, tmp_path, STATUS=status, **given) for status in "101"] == [1, 0, 0]
    assert (tmp_path / "runs").read_text() == "ran\nran\n"
    assert len(postgres.table()) == 1

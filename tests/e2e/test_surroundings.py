"""`ingest run` and `ingest.run` leave nothing behind, whatever the program and locale around."""

import subprocess
import sys

import psutil

from tests.support.fleet import environment, ingest
from tests.support.origins.http import HttpOrigin, put

CSV = b"code,name\n007,Acre\n"
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

FORKS = """
import gc, os, sys, threading, time, psutil, ingest
from ingest.runner import children

children.EXIT_TIMEOUT = 600  # So that a run which waits for the fork never returns.
before = gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(), dict(os.environ)
reports = []
job = threading.Thread(target=lambda: reports.append(ingest.run(*sys.argv[1:])), daemon=True)
job.start()
while len(psutil.Process().children(recursive=True)) < 5:
    time.sleep(0.02)
ours = psutil.Process().children(recursive=True)
until_we_exit, held_open = os.pipe()
if os.fork() == 0:
    os.close(held_open)
    os.read(until_we_exit, 1)
    os._exit(0)
job.join(40)
print(reports[0].state, *(each.pid for each in ours))
assert before == (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count(), dict(os.environ))
"""


def test_a_caller_that_forks_gets_its_report_and_no_process_stays(tmp_path):
    with HttpOrigin(tmp_path / "origin") as http:
        put(http.folder, "São.csv", CSV)
        command = [sys.executable, "-c", FORKS, f"{http.url}/S%C3%A3o.csv", tmp_path / "lake"]
        done = subprocess.run(command, env=environment(ASCII), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    state, *pids = done.stdout.split()
    assert state == "succeeded"
    assert [pid for pid in pids if psutil.pid_exists(int(pid))] == []


def test_an_ascii_locale_mirrors_accented_names_and_no_temporary_folder_stays(tmp_path):
    source, lake, temporary = tmp_path / "saúde", tmp_path / "lagôa", tmp_path / "tmp"
    put(source, "São Paulo.csv", CSV)
    temporary.mkdir()
    env = {**ASCII, "TMPDIR": temporary}
    done = ingest("run", source, "--to", lake, "--dataset", "óbitos", env=env, status=0)
    assert "óbitos/São_Paulo.parquet" in done.stderr
    assert (lake / "óbitos" / "São_Paulo.parquet").exists()
    assert list(temporary.iterdir()) == []


def test_a_stock_celery_worker_is_told_what_to_run_instead():
    command = [sys.executable, "-m", "celery", "-A", "ingest.tasks.app", "worker"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert "Use `ingest worker`" in done.stderr
    assert "Traceback" not in done.stderr

"""`ingest run` and `ingest.run` leave nothing behind, whatever the program and locale around."""

import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq

from tests.support.fleet import ingest
from tests.support.origins.http import put

CSV = b"code,name\n007,Acre\n"
ASCII = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

# As a script has it: with no `__main__` guard, and here inside a running event loop.
SCRIPT = """
import asyncio, gc, os, signal, sys, ingest

def refuse(event, _):
    assert event not in ("os.fork", "subprocess.Popen", "os.posix_spawn") or "a.parquet" in todo

def state():
    return gc.get_threshold(), dict(os.environ), signal.getsignal(signal.SIGINT)

async def cell(name):
    print(ingest.run(f"{sys.argv[1]}/{name}", sys.argv[2]).state)

sys.addaudithook(refuse)
before = state()
for todo in ("a.csv", "a.parquet"):
    asyncio.run(cell(todo))
assert state() == before
print([name for name in ("redis", "fakeredis", "ingest.tasks.supervisor") if name in sys.modules])
import psutil
print(psutil.Process().children())
"""


def test_a_script_needs_no_guard_no_redis_and_for_a_small_file_no_process(tmp_path):
    put(tmp_path, "in/a.csv", CSV)
    pq.write_table(pa.table({"id": [1]}), tmp_path / "in/a.parquet")
    command = [sys.executable, put(tmp_path, "script.py", SCRIPT.encode())]
    done = subprocess.run(
        [*command, tmp_path / "in", tmp_path / "lake"], capture_output=True, text=True
    )
    assert (done.stdout.split(), done.stderr) == (["succeeded", "succeeded", "[]", "[]"], "")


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

"""`run`, `submit`, `status` and their kin, and `ingest.run`, as a user meets them."""

import os
import pty
import subprocess

import pyarrow.parquet as pq
import pytest

from tests.support.builders import make_dbc
from tests.support.fleet import INGEST, Fleet, environment, ingest
from tests.support.origins.http import Fault, HttpOrigin, put
from tests.support.servers.redis import fake_redis, free_port

CSV = b"code,name\n007,Acre\n012,Bahia\n"


@pytest.fixture
def http(tmp_path):
    with HttpOrigin(tmp_path / "origin") as origin:
        put(origin.folder, "states.csv", CSV)
        yield origin


@pytest.fixture
def lake(tmp_path):
    return tmp_path / "lake"


def test_a_dry_run_writes_nothing_even_where_a_run_would_repair(http, lake):
    command = ["run", f"{http.url}/states.csv", "--to", lake, "--json"]
    ingest(*command, status=0)
    for record in [*lake.glob("_ingest/manifests/*/*"), *lake.glob("_ingest/index/*")]:
        record.unlink()
    before = set(lake.rglob("*"))
    assert ingest(*command, "--dry-run", status=0).json["counts"]["unchanged"] == 1
    ingest("rebuild", lake, "--dry-run", status=0)
    assert set(lake.rglob("*")) == before


def test_the_service_works_on_fakeredis_too(tmp_path, http, lake):
    http.script("/states.csv", Fault(cut=12))
    with fake_redis() as url, Fleet(tmp_path, url) as fleet:
        job = ingest("submit", f"{http.url}/states.csv", "--to", lake, env=fleet.env).stdout.strip()
        assert ingest("status", job, "--json", env=fleet.env, status=0).json["state"] == "queued"
        fleet.worker()
        followed = ingest("status", job, "--wait", env=fleet.env, status=0)
        assert "Succeeded: 1 published. 2 rows" in followed.stdout
        assert "retry" in followed.stderr
        assert job in ingest("jobs", env=fleet.env, status=0).stdout
        assert ingest("jobs", "--json", env=fleet.env).json["jobs"][0]["counts"]["published"] == 1
        assert "had succeeded" in ingest("cancel", job, env=fleet.env, status=0).stdout
        assert "not known" in ingest("status", "nothing", env=fleet.env, status=1).stderr


def test_mirrors_of_a_config_file_share_one_report_and_a_flag_beats_the_file(http, tmp_path):
    (tmp_path / "ingest.toml").write_text(
        f'lake = "lake"\n[mirrors.a]\nsources = ["{http.url}/states.csv"]\ndataset = "a"\n'
        f'drop_columns = ["code"]\n[mirrors.b]\nsources = ["{http.url}/gone.csv"]\n'
    )
    run = ("run", "--config", tmp_path / "ingest.toml")
    report = ingest(*run, "--drop-columns", "name", "--json", status=1).json
    assert (report["counts"]["published"], report["counts"]["failed"]) == (1, 1)
    assert pq.read_schema(tmp_path / "lake/a/states.parquet").names == ["code"]
    summary = ingest(*run, "a", "--dry-run", status=0).stdout
    assert f"1 planned. {len(CSV)} bytes to fetch." in summary


def test_rebuild_mends_and_converts_again_without_the_origin(tmp_path, lake):
    source = put(tmp_path / "in", "a.dbc", make_dbc([("AGE", "N", 3)], [(41,), (7,)]))
    put(tmp_path / "in", "b.csv", CSV)
    ingest("run", source.parent, "--to", lake, "--dataset", "d", status=0)
    source.unlink()
    damaged = bytearray((lake / "d/a.parquet").read_bytes())
    damaged[20] ^= 1
    (lake / "d/a.parquet").write_bytes(damaged)

    assert list(ingest("rebuild", lake, "--json", status=0).files) == ["a.dbc"]
    assert pq.read_table(lake / "d/a.parquet")["AGE"].to_pylist() == [41, 7]
    ingest("rebuild", lake, "d", "--types", "text", status=0)
    assert pq.read_table(lake / "d/a.parquet")["AGE"].to_pylist() == ["41", "7"]
    ingest("verify", lake, status=0)


def test_a_terminal_shows_live_progress_and_never_obeys_an_origins_text(http, lake):
    http.script("/states.csv", Fault(status=503), Fault(rate=15))
    reader, terminal = pty.openpty()
    command = [*INGEST, "run", f"{http.url}/states.csv", f"{http.url}/%1b[31m[bold]x", "--to", lake]
    env = environment({"TERM": "xterm", "COLUMNS": 200})
    run = subprocess.Popen(command, stdout=terminal, stderr=terminal, env=env)
    os.close(terminal)
    screen = b""
    with os.fdopen(reader, "rb", buffering=0) as output, pytest.raises(OSError):  # noqa: PT011, PT012
        while True:
            screen += output.read(4096)

    assert run.wait() == 1
    for expected in (b"retry", b"503", b"downloading", b"of 29 bytes", b"1 published, 1 failed"):
        assert expected in screen
    assert b"\x1b[31m[bold]" not in screen


@pytest.mark.parametrize(
    ("arguments", "env", "remedy"),
    [
        ("run {url}", {}, "--to"),
        ("run --to {lake}", {}, "No source"),
        ("run htp://x/y --to {lake}", {}, "Did you mean http://"),
        ("run {url} --to gs://bucket", {}, "s3://bucket/prefix"),
        ("run {url} --to {lake} --dataset ../up", {}, "cannot name a dataset"),
        ("run {url} --to {lake} --encoding klingon", {}, "klingon"),
        ("run {url} --to {lake}", {"INGEST_MAX_RETRIES": "many"}, "INGEST_MAX_RETRIES"),
        ("run {url} --to {lake}", {"INGEST_SCRATCH_DIR": "/dev/null/x"}, "INGEST_SCRATCH_DIR"),
        ("run {url} --to /dev/null/lake", {}, "/dev/null/lake"),
        ("submit {url} --to {lake}", {}, "INGEST_BROKER_URL"),
        ("worker", {"INGEST_BROKER_URL": "amqp://guest:secret@localhost"}, "redis://"),
    ],
)
def test_wrong_usage_exits_2_before_any_download_and_names_the_remedy(
    arguments, env, remedy, http, lake
):
    words = arguments.format(url=f"{http.url}/states.csv", lake=lake).split()
    result = ingest(*words, env=env, status=2)
    assert remedy in result.stderr
    assert "secret" not in result.stderr
    assert http.log == []


def test_a_dead_broker_is_named_without_its_password(http, lake):
    env = {"INGEST_BROKER_URL": f"redis://:secret@127.0.0.1:{(port := free_port())}/0"}
    result = ingest("submit", f"{http.url}/states.csv", "--to", lake, env=env, status=1)
    assert f"127.0.0.1:{port}" in result.stderr
    assert "secret" not in result.stderr


def test_a_run_whose_converter_cannot_start_ends_and_says_why(http, lake, tmp_path):
    put(tmp_path / "broken", "pyarrow.py", b"raise ImportError('a broken install')")
    path = os.pathsep.join([str(tmp_path / "broken"), os.environ.get("PYTHONPATH", "")])
    command = [*INGEST, "run", f"{http.url}/states.csv", "--to", lake]
    done = subprocess.run(command, env=environment({"PYTHONPATH": path}), capture_output=True)
    assert done.returncode == 1
    assert b"a broken install" in done.stderr
    assert b"Traceback" not in done.stderr

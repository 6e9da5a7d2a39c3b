import os
import re
import signal
import socket
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import psutil
import pytest

from ingest.service.client import Client
from tests.support.fleet import Process, ingest, wait_until
from tests.support.origins.http import HttpOrigin, put
from tests.support.servers.redis import free_port, path_without_redis
from tests.web.support import answers


@pytest.fixture(autouse=True)
def own_state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)


@contextmanager
def up(*arguments, env=None):
    port = free_port()
    with Process("up", "--port", port, *arguments, log=f"{port}.log", env=env) as process:
        wait_until(lambda: "Broker  " in process.log.read_text() or process.popen.poll())
        printed = process.log.read_text()
        assert f"Dashboard and API  http://127.0.0.1:{port}/" in printed, printed
        process.flower = re.search(r"^Flower +(\S+)", printed, re.M)[1]
        process.broker = Path(re.search(r"=\$\(cat (.*)\)", printed)[1]).read_text()
        link = Path(re.search(r"the link is in (.*)", printed)[1])
        assert (link.stat().st_mode & 0o777, "token=" in printed) == (0o600, False)
        assert httpx.get(link.read_text().strip(), timeout=60).cookies
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as process.api:
            yield process
    assert urlsplit(process.broker).password not in process.log.read_text()
    # Celery logs a lost connection with its trace, inside a line of JSON.
    assert "\nTraceback" not in process.log.read_text(), process.log.read_text()


def family(process):
    return psutil.Process(process.pid).children(recursive=True)


def are_gone(processes):
    def lives(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    return not any(map(lives, processes))


def test_with_nothing_installed_it_mirrors_and_leaves_no_process_even_if_killed(tmp_path):
    put(tmp_path, "a.csv", b"a\n1\n")
    env = {"PATH": path_without_redis(), "INGEST_ALLOWED_HOSTS": "127.0.0.1"}
    with HttpOrigin(tmp_path) as origin, up(env=env) as service:
        job = service.api.post("/v1/jobs", json={"sources": [f"{origin.url}/a.csv"]}).json()["job"]
        (file,) = Client(service.broker).job(job).wait(90).files
        assert (tmp_path / "lake" / file.outputs[0]).is_file()
        assert job[:8] in service.api.get("/").text
        assert "ingest_workers 1.0" in service.api.get("/metrics").text
        wait_until(lambda: "ingest.download" in httpx.get(f"{service.flower}api/tasks").text)
        assert "Another `ingest up`" in ingest("up", "--port", free_port(), status=2).stderr
        processes = family(service)
        service.kill()
        wait_until(lambda: are_gone(processes), "its processes to end")


def test_every_process_is_restarted_and_jobs_outlast_up_itself(needs_redis, tmp_path):
    put(tmp_path, "a.csv", b"a\n1\n")
    mirror = 'sources = ["a.csv"]\nschedule = "every 1s"\nlake = "own"'
    (tmp_path / "ingest.toml").write_text(f'lake = "shared"\n[mirrors.m]\n{mirror}')
    with up("--config", "ingest.toml", env={"INGEST_LEASE_SECONDS": 3}) as service:
        client = Client(service.broker)
        victims = psutil.Process(service.pid).children()
        assert len(victims) == 5
        for victim in victims:
            victim.kill()
        wait_until(lambda: service.log.read_text().count("Restarting") >= 5)
        wait_until(lambda: answers(service.api) and service.api.get("/healthz").is_success)
        with httpx.Client(base_url=service.flower) as flower:
            wait_until(lambda: answers(flower))
        before = {job.job for job in client.jobs()}
        (job, *_) = wait_until(lambda: [job for job in client.jobs() if job.job not in before])
        assert client.job(job.job).wait(90).state == "succeeded"
        assert job.to == str(tmp_path / "own")
        processes = family(service)
        os.killpg(service.pid, signal.SIGINT)
        assert service.popen.wait(90) == 0
        wait_until(lambda: are_gone(processes), "its processes to end")

    env = {"INGEST_BROKER_URL": service.broker, "INGEST_LAKE": tmp_path / "shared"}
    with up(env=env) as again:
        assert again.broker == service.broker
        assert again.api.get(f"/v1/jobs/{job.job}").json()["state"] == "succeeded"
        for number in (signal.SIGINT, signal.SIGTERM):
            again.signal_group(number)
        assert again.popen.wait(90) == 0


def test_it_exits_when_another_program_takes_its_port_while_it_starts(needs_redis):
    port = free_port()
    with Process("up", "--port", port, log="up.log") as process:
        wait_until(lambda: family(process), "its own check of the port to pass")
        with socket.create_server(("127.0.0.1", port)):
            assert process.popen.wait(90) == 2
    assert f"could not start on port {port}" in process.log.read_text()


def test_what_keeps_it_from_starting_is_said_and_not_retried(redis_server, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in ingest("up", "--port", taken.getsockname()[1], status=2).stderr
    file = put(tmp_path, "file", b"")
    for env, complaint in [
        ({"INGEST_BROKER_URL": "redis://127.0.0.1:9/0"}, "starts its own broker"),
        ({"XDG_STATE_HOME": file}, "XDG_STATE_HOME"),
        ({"INGEST_BROKER_URL": redis_server.url, "INGEST_SCRATCH_DIR": file}, "scratch folder"),
    ]:
        assert complaint in ingest("up", "--port", free_port(), env=env, status=2).stderr

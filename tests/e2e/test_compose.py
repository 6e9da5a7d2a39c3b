"""docker-compose.yml without Docker: its own commands and variables, as local processes."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from graphlib import TopologicalSorter
from pathlib import Path

import httpx
import pytest
import redis

from ingest.core.settings import Settings
from tests.conftest import ROOT
from tests.support.fleet import Process, environment, wait_until
from tests.support.origins.http import HttpOrigin, put
from tests.support.servers.redis import free_port

SECRETS = ("REDIS_PASSWORD", "AWS_SECRET_ACCESS_KEY", "INGEST_API_TOKEN", "INGEST_FLOWER_PASSWORD")


@pytest.fixture(autouse=True)
def _needs_programs():
    for program in ("docker-compose", "redis-server", "weed", "curl"):
        if not shutil.which(program):
            assert not os.environ.get("CI"), f"CI must have {program}"
            pytest.skip(f"{program} is not installed; `make tools` fetches the servers")


def compose_config(**env):
    command = ["docker-compose", "--env-file", ".env.example", "config", "--format", "json"]
    env = {"PATH": os.environ["PATH"], **env}
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)


def services_with(**env):
    done = compose_config(**{name: f"{name}-value" for name in SECRETS}, **env)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


@pytest.mark.parametrize("missing", SECRETS)
def test_no_password_has_a_default(missing):
    done = compose_config(**{name: "value" for name in SECRETS if name != missing})
    assert done.returncode
    assert missing in done.stderr


def test_images_are_pinned_ports_are_on_loopback_and_nothing_is_root():
    dockerfile = (ROOT / "Dockerfile").read_text()
    assert re.match(r"FROM python:\d+\.\d+\.\d+", dockerfile)
    assert re.search(r"^USER [1-9]", dockerfile, re.M)
    services = services_with(COMPOSE_PROFILES="postgres")
    for name, service in services.items():
        assert "build" in service or (re.search(r":\d+\.\d+", service["image"]) and service["user"])
        assert {port["host_ip"] for port in service.get("ports", ())} <= {"127.0.0.1"}
        assert "healthcheck" in service or name == "bucket"
    scratch, _ = services["worker"]["volumes"]
    assert "source" not in scratch
    assert not {"ports", "container_name"} & set(services["worker"])
    assert Path(services["beat"]["volumes"][0]["source"]).is_file()


def test_the_workers_get_their_home_and_every_setting_that_a_source_needs(tmp_path):
    of_the_stack = """broker_url lake config scratch_dir lease_seconds job_ttl log_format api_token
        read_token sign_in_key root_path flower_password flower_url shown_columns"""
    names = [
        f"INGEST_{name.upper()}" for name in Settings.model_fields.keys() - of_the_stack.split()
    ]
    worker = services_with(**dict.fromkeys(names, "chosen"), WORKER_HOME=str(tmp_path))["worker"]
    assert [name for name in names if worker["environment"].get(name) != "chosen"] == []
    home = worker["volumes"][1]
    assert (home["source"], home["target"]) == (str(tmp_path), "/home/ingest")
    assert "useradd --uid 10001 --create-home ingest" in (ROOT / "Dockerfile").read_text()


def test_postgres_is_optional_and_the_workers_get_its_password():
    assert "postgres" not in services_with()
    services = services_with(COMPOSE_PROFILES="postgres", PGPASSWORD="chosen")
    assert services["postgres"]["environment"]["POSTGRES_PASSWORD"] == "chosen"
    assert services["worker"]["environment"]["PGPASSWORD"] == "chosen"


class Stack:
    """Changes only what a container would have to itself: addresses, ports and volumes."""

    def __init__(self, services, folder, exits):
        self._services, self._folder, self._exits = services, folder, exits
        published = [port for each in services.values() for port in each.get("ports", ())]
        self.ports = {port["target"]: free_port() for port in published}

    def start(self, name, replica=""):
        """Returns the process, and a function that runs its health check."""
        service = self._services[name]
        places = {
            volume["target"]: volume["source"]
            if volume["type"] == "bind"
            else self._new_folder(name + replica)
            for volume in service.get("volumes", ())
        }
        given = service["environment"].items()
        # An empty one must not undo the loopback addresses that every test has.
        env = {key: self._local(value, places) for key, value in given if value}
        words = [*(service.get("entrypoint") or ()), *service["command"]]
        command = [self._local(word, places) for word in words]
        command += self._inner_ports() if name == "s3" else []
        env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        log = self._folder / f"{name}{replica}.log"
        process = Process(log=log, env=env, cwd=self._folder, command=command)
        self._exits.callback(process.kill if name == "s3" else process.stop)
        if "healthcheck" not in service:
            assert process.popen.wait(120) == 0, log.read_text()
            return process, lambda: True
        check = [self._local(word, places) for word in service["healthcheck"]["test"][1:]]

        def is_healthy():
            time.sleep(0.5)  # Each check starts a process.
            return not subprocess.run(check, env=environment(env), capture_output=True).returncode

        return process, is_healthy

    def _new_folder(self, name):
        (self._folder / name).mkdir()
        return str(self._folder / name)

    def _local(self, text, places):
        text = re.sub(r"0\.0\.0\.0|(?<=[@/])(redis|s3)(?=:\d)", "127.0.0.1", text)
        text = re.sub(r"\b\d{4}\b", lambda port: str(self.ports.get(int(port[0]), port[0])), text)
        head, equals, path = text.rpartition("=")
        return head + equals + places.get(path, path)

    def _inner_ports(self):
        names = [f"{s}.port{end}" for s in ("master", "volume", "filer") for end in ("", ".grpc")]
        ports = [f"-{name}={free_port()}" for name in (*names, "s3.port.grpc")]
        return [
            *ports,
            "-filer.localSocket=f.sock",
            "-s3.localSocket=s.sock",
            "-volume.minFreeSpace=0",
        ]


def test_the_stack_comes_up_healthy_and_mirrors_into_its_bucket(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        if name not in (
            "AWS_EC2_METADATA_DISABLED",
            "AWS_CONFIG_FILE",
            "AWS_SHARED_CREDENTIALS_FILE",
        ):
            monkeypatch.delenv(name)
    put(tmp_path, "a.csv", b"a\n1\n")
    with HttpOrigin(tmp_path) as origin, ExitStack() as exits:
        mirror = f'[mirrors.m]\nsources = ["{origin.url}/a.csv"]\nschedule = "every 1h"'
        config = put(tmp_path, "ingest.toml", mirror.encode())
        services = services_with(
            INGEST_CONFIG=str(config),
            INGEST_ALLOWED_HOSTS=origin.address,
            INGEST_S3_SOURCE_URL="http://127.0.0.1:9",
        )
        stack, started = Stack(services, tmp_path, exits), {}
        order = TopologicalSorter({name: it.get("depends_on", ()) for name, it in services.items()})
        order.prepare()
        while wave := order.get_ready():
            started |= {name: stack.start(name) for name in wave}
            for name in wave:
                process, is_healthy = started[name]
                wait_until(lambda: process.popen.poll() or is_healthy(), name)  # noqa: B023
                assert not process.popen.poll(), process.log.read_text()
            order.done(*wave)
        stack.start("bucket", "again")

        urls = {port: f"http://127.0.0.1:{local}" for port, local in stack.ports.items()}
        bearer = {"Authorization": "Bearer INGEST_API_TOKEN-value"}
        api = exits.enter_context(httpx.Client(base_url=urls[8000], headers=bearer, timeout=60))
        api.post("/v1/jobs", json={"sources": [f"{origin.url}/a.csv"], "dataset": "asked"})
        wait_until(
            lambda: (
                [bool(job["finished_at"]) for job in api.get("/v1/jobs").json()["jobs"]]
                == [True] * 2
            )
        )
        jobs = api.get("/v1/jobs").json()["jobs"]
        assert {(job["to"], job["counts"]["published"]) for job in jobs} == {("s3://mirror", 1)}
        wait_until(lambda: "/datasets/asked" in api.get("/").text, "the lake on the dashboard")

        tasks = f"{urls[5555]}/api/tasks"
        assert httpx.get(tasks, auth=("ingest", "INGEST_FLOWER_PASSWORD-value")).is_success
        assert httpx.get(tasks).status_code == httpx.get(urls[8000]).status_code == 401
        assert httpx.get(f"{urls[8333]}/mirror").status_code == 403
        with pytest.raises(redis.AuthenticationError):
            redis.Redis("127.0.0.1", stack.ports[6379], retry=None).ping()
        broker = redis.Redis("127.0.0.1", stack.ports[6379], password="REDIS_PASSWORD-value")
        settings = broker.config_get("appendonly", "maxmemory-policy")
        assert settings == {"appendonly": "yes", "maxmemory-policy": "noeviction"}

        assert started["worker"][0].stop() == started["beat"][0].stop() == 0
        broker.hset("ingest:mirror:m", "due", "2001-01-01T00:00:00+00:00")
        assert started["worker"][1]() is started["beat"][1]() is False

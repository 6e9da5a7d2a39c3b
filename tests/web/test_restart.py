"""What the first page says of mirrors after `ingest up` has been restarted."""

import re
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from tests.support.fleet import Process, wait_until
from tests.support.origins.http import HttpOrigin, put
from tests.support.servers.redis import free_port, path_without_redis


@contextmanager
def up(folder, env):
    port = free_port()
    arguments = ("up", "--port", port, "--config", "ingest.toml")
    with Process(*arguments, log=folder / f"{port}.log", env=env, cwd=folder) as process:
        file = wait_until(lambda: re.search(r"the link is in (\S+)", process.log.read_text()))
        link = Path(file[1]).read_text().strip()
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as http:
            assert "Sign out" in http.get(link, follow_redirects=True).text
            wait_until(lambda: len(mirrors(http)) == 2, "beat")
            yield http
        process.popen.terminate()
        assert process.popen.wait(90) == 0


def mirrors(http):
    return {each["name"]: each for each in http.get("/v1/mirrors").json()["mirrors"]}


def run(http, name):
    job = http.post(f"/v1/mirrors/{name}/run").json()["job"]
    wait_until(lambda: (mirrors(http)[name]["last_run"] or {}).get("job") == job, "the run")


@pytest.mark.parametrize("kind", ["redis-server", "fakeredis", "a Redis that lost its data"])
def test_each_mirrors_last_run_and_last_success_outlive_the_broker(kind, redis_server, tmp_path):
    redis_server.client.flushall()
    env = {"XDG_STATE_HOME": tmp_path / "state", "INGEST_MAX_RETRIES": 0} | {
        "fakeredis": {"PATH": path_without_redis()},
        "a Redis that lost its data": {"INGEST_BROKER_URL": redis_server.url},
    }.get(kind, {})
    good, bad = (put(tmp_path, f"origin/{name}/a.csv", b"a,b\n1,2\n") for name in ("good", "bad"))
    with HttpOrigin(tmp_path / "origin") as origin:
        (tmp_path / "ingest.toml").write_text(
            'lake = "lake"\n'
            + "".join(
                f'[mirrors.{name}]\nsources = ["{origin.url}/{name}/a.csv"]\n'
                f'dataset = "{name}"\nschedule = "0 3 29 2 *"\n'
                for name in (good.parent.name, bad.parent.name)
            )
        )
        with up(tmp_path, env) as http:
            run(http, "good")
            run(http, "bad")
            bad.unlink()
            run(http, "bad")
            before = mirrors(http)
    redis_server.client.flushall()
    with up(tmp_path, env) as http:
        for name, mirror in mirrors(http).items():
            assert mirror["last_success"] == before[name]["last_success"] is not None
            assert mirror["last_run"] == before[name]["last_run"]
        home = wait_until(lambda: "Checking" not in (text := http.get("/").text) and text)
        assert ("1 mirror failed." in home, "1 mirror succeeded." in home) == (True, True)
        assert ">never<" not in home
        for path in ("/attention", "/datasets/bad"):
            assert "404" in http.get(path).text.partition("<main>")[2]

"""Mirrors that look after themselves, on a real Redis, and the commands that operate them."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from ingest.core.value import replace
from ingest.lake.reports import mirrors
from ingest.lake.storage import open_store
from tests.support.fleet import ingest, wait_until
from tests.support.origins.http import Fault, HttpOrigin, put
from tests.support.servers.inbox import WebhookInbox
from tests.support.servers.postgres import PASSWORD, query


@pytest.fixture
def hook():
    with WebhookInbox() as inbox:
        yield inbox


def write_config(folder, text):
    """It is whole at once, and dated in the past, so beat need not wait for it to be still."""
    return put(folder, "next", f'lake = "lake"\n{text}'.encode()).replace(folder / "ingest.toml")


def record(folder, name="m"):
    return mirrors.load(open_store(str(folder / "lake")), name) or mirrors.blank(name)


def told(hook, words):
    return [each for each in hook.messages if words in each["message"]]


def test_an_outage_is_caught_up_for_what_is_left_and_the_recovery_is_told(tmp_path, fleet, hook):
    for name in "ab":
        put(tmp_path, f"{name}.csv", f"n\n{name}\n".encode())
    with HttpOrigin(tmp_path) as origin:
        origin.script("/b.csv", Fault(status=503), Fault(status=503))
        text = f"""[mirrors.m]
            sources = ["{origin.url}/a.csv", "{origin.url}/b.csv"]
            schedule = "every 1d"
            catch_up = ["1h"]
            [mirrors.gone]
            sources = ["{origin.url}/gone.csv"]
            schedule = "every 1d"
            catch_up = ["1s"]"""
        fleet.worker(env={"INGEST_NOTIFY_URLS": hook.url, "INGEST_MAX_RETRIES": 1})
        fleet.start("beat", "--config", write_config(tmp_path, text))
        wait_until(lambda: told(hook, "It runs again by itself at") and told(hook, "gone.csv"))
        write_config(tmp_path, text.replace('"1h"', '"1s"'))
        wait_until(lambda: told(hook, "Recovered") and record(tmp_path).last_success)
        fetched = origin.requests("GET")
    assert (fetched.count("/a.csv"), fetched.count("/b.csv")) == (1, 3)

    listed = ingest("mirrors", "--json", env=fleet.env, status=0).json["mirrors"]
    runs = {each["name"]: (each["runs"]["failed"], each["runs"]["succeeded"]) for each in listed}
    assert runs == {"gone": (1, 0), "m": (1, 1)}
    wait_until(lambda: "The job succeeded" in fleet.logs())
    lines = map(json.loads, (fleet.folder / "a.log").read_text().splitlines())
    ends = [
        (each["mirror"], each["outcome"], each["failed"]) for each in lines if "outcome" in each
    ]
    assert sorted(ends) == [("gone", "failed", 1), ("m", "failed", 1), ("m", "succeeded", 0)]


def test_the_lake_alone_shows_a_stopped_service_and_a_pause_outlives_redis(
    tmp_path, fleet, redis_server, client
):
    put(tmp_path, "a.csv", b"n\n1\n")
    path = write_config(tmp_path, '[mirrors.m]\nsources = ["a.csv"]\nschedule = "0 3 * * *"')
    worker, beat = fleet.worker(), fleet.start("beat", "--config", path)
    wait_until(lambda: "is up" in beat.log.read_text())
    assert "Did you mean m" in ingest("mirrors", "run", "mm", env=fleet.env, status=2).stderr
    job = ingest("mirrors", "run", "m", "--wait", "--json", env=fleet.env, status=0).json["job"]
    assert ingest("mirrors", "pause", "m", "--json", env=fleet.env, status=0).json["paused"]
    wait_until(lambda: record(tmp_path).paused and record(tmp_path).last_run)

    redis_server.client.flushall()
    wait_until(lambda: redis_server.client.hget("ingest:mirror:m", "declared"))
    (status,) = ingest("mirrors", "--json", env=fleet.env, status=0).json["mirrors"]
    assert (status["paused"], status["last_run"]["job"], client.jobs()) == (True, job, [])
    assert status["last_success"]
    ingest("mirrors", "resume", "m", env=fleet.env, status=0)
    wait_until(lambda: not record(tmp_path).paused)
    worker.kill()
    beat.kill()

    stopped = record(tmp_path)
    assert stopped.next_run.hour == 3
    late = replace(stopped, next_run=datetime.now(UTC) - timedelta(minutes=5))
    mirrors.save(open_store(str(tmp_path / "lake")), late)
    assert "m was due at" in ingest("coverage", tmp_path / "lake", "--check", status=1).stdout
    assert "succeeded" in ingest("mirrors", "--config", path, status=0).stdout


def test_a_typo_in_the_config_is_told_and_fails_no_push(
    tmp_path, fleet, hook, postgres_server, redis_server
):
    url = postgres_server.new_database()
    put(tmp_path, "a.csv", b"n\n1\n")
    text = f"""[mirrors.m]
        sources = ["a.csv"]
        dataset = "cases"
        [[mirrors.m.push]]
        # target = "{url.replace(PASSWORD, "the-old-one")}"
        target = "{url}"
        """
    fleet.worker(env={"INGEST_NOTIFY_URLS": hook.url})
    beat = fleet.start("beat", "--config", write_config(tmp_path, text))
    wait_until(lambda: "is up" in beat.log.read_text())
    write_config(tmp_path, f"{text}[mirrors.other")
    wait_until(lambda: told(hook, "The last good config stays"), "the alarm")
    ingest("mirrors", "run", "m", "--wait", env=fleet.env, status=0)
    assert query(url, "SELECT n FROM cases") == [("1",)]

    write_config(tmp_path, f"{text}where = 'absent = 1'")
    wait_until(lambda: told(hook, "Recovered"), "the mended file")
    ingest("mirrors", "run", "m", "--wait", env=fleet.env, status=1)
    wait_until(lambda: told(hook, "absent") and record(tmp_path).pushes[0].error)
    assert "is behind the lake" in ingest("coverage", tmp_path / "lake", "--check", status=1).stdout

    write_config(tmp_path, f"{text}table = 'nowhere.cases'")
    wait_until(lambda: "nowhere" in redis_server.client.hget("ingest:mirror:m", "request"))
    ingest("mirrors", "run", "m", "--wait", env=fleet.env, status=1)
    wait_until(lambda: told(hook, "nowhere"), "the alarm of another cause")
    assert PASSWORD not in fleet.logs() + str(hook.messages)


def test_check_finds_each_thing_that_would_fail_and_changes_nothing(tmp_path, postgres_server):
    url = postgres_server.new_database()
    put(tmp_path, "a.csv", b"n\n1\n")
    mirror = '[mirrors.m]\nsources = ["a.csv"]\ndataset = "cases"\n'
    push = f'[[mirrors.m.push]]\ntarget = "{url}'
    check = ["check", "--config", write_config(tmp_path, f'{mirror}{push}"')]
    assert "no lake at" in ingest(*check, status=0).stdout
    assert not (tmp_path / "lake").exists()
    ingest("run", "--config", write_config(tmp_path, mirror), status=0)
    before = {path: path.stat().st_mtime_ns for path in (tmp_path / "lake").rglob("*")}

    with HttpOrigin(tmp_path) as origin:
        text = f"""{mirror}{push}_nodb"
            {push}"
            table = "noschema.t"
            where = "nocolumn = 1"
            [mirrors.other]
            sources = ["{origin.url}/nofile.csv", "nofolder/*.csv"]
            lake = "a.csv/nolake"
            """
        write_config(tmp_path, text)
        problems = " ".join(ingest(*check, "--json", status=1).json["problems"])
    for cause in ("nodb", "noschema", "nocolumn", "nofile", "nofolder", "a.csv"):
        assert cause in problems
    assert PASSWORD not in problems
    assert {path: path.stat().st_mtime_ns for path in (tmp_path / "lake").rglob("*")} == before
    assert query(url, "SELECT * FROM pg_stat_user_tables") == []

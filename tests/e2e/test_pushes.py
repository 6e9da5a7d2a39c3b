"""A mirror's pushes, to a real PostgreSQL and to Delta, from `ingest run` and from the service."""

import httpx
import polars
import pytest
from adbc_driver_postgresql import dbapi

from ingest import Lake, UsageError
from tests.support.fleet import ingest, wait_until
from tests.support.origins.http import put
from tests.support.servers.inbox import WebhookInbox
from tests.support.servers.postgres import PASSWORD, query
from tests.support.servers.redis import free_port


@pytest.fixture
def server(postgres_server):
    return postgres_server


def config(folder, text):
    mirror = 'lake = "lake"\n[mirrors.m]\nschedule = "every 1d"\n'
    return put(folder, "ingest.toml", (mirror + text).encode())


def test_a_run_pushes_after_its_job_and_the_next_run_catches_up(server, tmp_path):
    url = server.new_database()
    put(tmp_path, "in/a.csv", b"uf,n\nRR,1\nSP,2\n")
    text = f"""sources = ["in/*.csv"]
        dataset = "cases"
        [[mirrors.m.push]]
        target = "{url}"
        where = "uf = 'RR'"
        [[mirrors.m.push]]
        target = "delta+out"
        """
    run = ["run", "--config", config(tmp_path, text)]
    server.stop()
    try:
        down = ingest(*run, "--json", env={"INGEST_MAX_RETRIES": 2}, status=1)
    finally:
        server.start()
    assert (down.json["state"], down.json["counts"]["published"]) == ("failed", 1)
    pushes = [(push["state"], push["attempts"]) for push in down.json["pushes"]]
    assert pushes == [("failed", 3), ("succeeded", 1)]
    assert polars.read_delta(str(tmp_path / "out")).height == 2

    back = ingest(*run, status=0)
    assert "1 unchanged" in back.stdout.splitlines()[-1]
    assert "table public.cases: 1 added, 0 replaced, 0 removed" in back.stdout
    assert query(url, "SELECT uf, n FROM cases") == [("RR", "1")]
    assert PASSWORD not in down.stdout + down.stderr + back.stdout + back.stderr


def test_each_dataset_gets_its_table_and_one_table_is_never_given_two(server, tmp_path):
    url = server.new_database()
    put(tmp_path, "births/a.csv", b"n\n1\n")
    put(tmp_path, "deaths/a.csv", b"n\n2\n")
    target = f'[[mirrors.m.push]]\ntarget = "{url.replace(f":{PASSWORD}", "")}"\n'
    text = f"""sources = ["births", "deaths"]
        {target}
        {target}table = "both"
        {target}table = "chosen"
        dataset = "local/deaths"
        """
    env = {"PGPASSWORD": PASSWORD}
    report = ingest("run", "--config", config(tmp_path, text), "--json", env=env, status=1).json
    births, deaths, both, chosen = report["pushes"]
    assert "Set `dataset` in its push" in both["error"]
    rows = [query(url, f"SELECT n FROM {push['table']}") for push in (births, deaths, chosen)]
    assert rows == [[("1",)], [("2",)], [("2",)]]


def test_the_service_catches_up_by_itself_and_no_password_leaves_the_file(
    server, tmp_path, fleet, client, redis_server
):
    url, port = server.new_database(), free_port()
    put(tmp_path, "a.csv", b"n\n1\n")
    text = f'sources = ["a.csv"]\ndataset = "cases"\n[[mirrors.m.push]]\ntarget = "{url}"'
    tasks = f"http://127.0.0.1:{port}/api/tasks?taskname=ingest.push"
    flower = fleet.start("flower", "--port", port)
    wait_until(lambda: "Flower is at" in flower.log.read_text(), "Flower")
    with WebhookInbox() as hook:
        env = {"INGEST_NOTIFY_URLS": hook.url, "INGEST_MAX_RETRIES": 1, "INGEST_LEASE_SECONDS": 4}
        server.stop()
        try:
            fleet.worker(env=env)
            fleet.start("beat", "--config", config(tmp_path, text))
            job = client.job(wait_until(client.jobs, "the job")[0].job)
            assert [push.state for push in job.wait(90).pushes] == ["failed"]
            wait_until(lambda: hook.messages, "the alarm")
        finally:
            server.start()
        wait_until(lambda: len(hook.messages) == 2, "the catch-up")

    assert query(url, "SELECT n FROM cases") == [("1",)]
    assert (len(client.jobs()), job.status().pushes[0].state) == (1, "succeeded")
    titles = [message["title"] for message in hook.messages]
    assert titles == ["Ingest needs attention: 1 not pushed, 1 published", "Ingest: 1 pushed"]
    wait_until(lambda: "1 row written" in httpx.get(tasks).text, "the result in Flower")
    seen = httpx.get(tasks)
    assert ("FAILURE", 1) in {(task["state"], task["retries"]) for task in seen.json().values()}
    redis_folder = redis_server.client.config_get("dir")["dir"]
    journal = b"".join(path.read_bytes() for path in tmp_path.joinpath(redis_folder).rglob("*.aof"))
    assert b"ingest.push" in journal
    assert PASSWORD.encode() not in journal
    assert PASSWORD not in seen.text + fleet.logs() + str(hook.messages)


def test_a_job_names_the_lock_that_it_waits_for_and_cancelling_commits_nothing(
    server, tmp_path, fleet, client
):
    url = server.new_database()
    source = put(tmp_path, "a.csv", b"n\n1\n")
    options = {"dataset": "cases", "mirror": "m", "pushes": [{"options": {"target": url}}]}
    fleet.worker()

    def submit(lake):
        return client.submit(str(source), str(tmp_path / lake), **options)

    assert submit("lake").wait(90).state == "succeeded"
    put(tmp_path, "a.csv", b"n\n1\n2\n")
    (push,) = submit("empty").wait(90).pushes
    assert (push.state, push.cause, push.findings[0].level) == ("held", "other-lake", "doubt")

    sessions = "SELECT 1 FROM pg_stat_activity WHERE application_name LIKE 'ingest push%'"
    with dbapi.connect(url) as other, other.cursor() as cursor:
        cursor.execute("LOCK cases IN SHARE MODE")
        job = submit("lake")
        told = "lock on cases, held by session"
        wait_until(lambda: told in (job.status().waiting_for or ""), "the wait for the lock")
        job.cancel()
        wait_until(lambda: not query(url, sessions), "the end of the statement")
    assert query(url, "SELECT n FROM cases") == [("1",)]
    assert job.status().pushes[0].state == "cancelled"


def test_a_renamed_file_replaces_its_rows_in_the_table_and_in_changes(tmp_path):
    lake, target, rows = tmp_path / "lake", f"delta+{tmp_path / 'table'}", b"id,n\n"
    rows += b"".join(b"%d,1\n" % number for number in range(100))
    old, cursor, loaded = put(tmp_path, "in/cases-16-03.csv", rows), None, {}
    for total in (100, 101):
        ingest("run", tmp_path / "in", "--to", lake, "--dataset", "cases", status=0)
        assert Lake(str(lake)).push("cases", target).total_rows == total
        answer = Lake(str(lake)).changes(after=cursor)
        cursor = answer.cursor
        loaded |= {change.unit: change.rows for change in answer.changes}
        assert sum(loaded.values()) == polars.read_delta(str(tmp_path / "table")).height == total
        old.unlink(missing_ok=True)
        put(tmp_path, "in/cases-23-03.csv", rows + b"100,1\n")


def test_a_restricted_job_cannot_name_a_target(client):
    pushes = [{"options": {"target": "postgresql://127.0.0.1:9/d"}}]
    for options in ({"restricted": True, "mirror": "m"}, {}):
        with pytest.raises(UsageError, match="Only a mirror"):
            client.submit("http://127.0.0.1:9/a.csv", "s3://lake", pushes=pushes, **options)

"""The client inside someone else's program. No worker runs."""

import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from celery import Celery

import ingest
from tests.support.fleet import environment, wait_until

SOURCE = "http://127.0.0.1:9/a.csv"

HOST = """
import json, sys
import celery
import ingest

def own():
    return [sorted(app.tasks), app.conf.table(), celery.current_app.main]

if sys.argv[1] == "client first":
    ingest.Client().submit(["datasus:sih/rd?state=AC"], to="s3://mirror")
from tasks import add, app
before = own()
job = ingest.Client().submit(["ckan+http://127.0.0.1:9/dataset/a"], to="s3://mirror")
assert job.status().state == "queued"
assert own() == before and before[2] == "host", (before, own())
assert not [name for name in app.tasks if name.startswith("ingest")]
add.delay(1, 2)
print(json.dumps(sorted({name.partition(".")[0] for name in sys.modules})))
"""
TASKS = """
from celery import Celery

app = Celery("host")
app.conf.task_routes = {"*": {"queue": "theirs"}}

@app.task
def add(a, b): ...
"""


@pytest.mark.parametrize("order", ["client first", "host first"])
def test_the_client_is_light_and_leaves_the_hosts_celery_alone(redis_server, tmp_path, order):
    (tmp_path / "tasks.py").write_text(TASKS)
    (tmp_path / "main.py").write_text(HOST)
    (tmp_path / "settings.py").write_text("task_serializer = 'pickle'")
    theirs = redis_server.url.replace("/0", "/1")
    env = {
        "INGEST_BROKER_URL": redis_server.url,
        "CELERY_BROKER_URL": theirs,
        "CELERY_RESULT_BACKEND": theirs,
        "CELERY_CONFIG_MODULE": "settings",
    }
    done = subprocess.run(
        [sys.executable, "main.py", order], cwd=tmp_path, env=environment(env), capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b""), done.stderr.decode()
    heavy = {"pyarrow", "boto3", "botocore", "duckdb", "pandas", "httpx", "fastapi"}
    assert not heavy & set(json.loads(done.stdout))

    redis = redis_server.client
    messages = [json.loads(message) for message in redis.lrange("ingest", 0, -1)]
    kinds = [(each["headers"]["task"], each["content-type"]) for each in messages]
    assert kinds == [("ingest.sync", "application/json")] * (1 + (order == "client first"))
    assert not redis.exists("theirs")
    redis.select(1)
    assert (redis.llen("theirs"), redis.keys("ingest*")) == (1, [])


def test_another_apps_variable_diverts_no_job(client, redis_server, monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_WRITE_URL", redis_server.url.replace("/0", "/1"))
    job = client.submit([SOURCE], to="lake")
    (message,) = redis_server.client.lrange("ingest", 0, -1)
    assert json.loads(message)["headers"]["id"] == job.id
    assert "db1" not in redis_server.client.info("keyspace")


def test_a_wrong_request_fails_at_submit(client):
    for sources, options, complaint in [
        (["datasus:sih/nope"], {}, "nope"),
        (["htps://127.0.0.1/a.csv"], {}, "https"),
        ([], {}, "No source"),
        ([SOURCE], {"typs": "text"}, "typs"),
        ([SOURCE], {"to": None}, "No lake"),
    ]:
        with pytest.raises(ingest.UsageError, match=complaint):
            client.submit(sources, **{"to": "lake", **options})
    assert client.jobs() == []


@pytest.mark.parametrize("listening", [False, True], ids=["refusing", "silent"])
def test_a_dead_broker_fails_the_submit_and_its_password_is_not_shown(listening):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if listening:
            dead.listen()
        port = dead.getsockname()[1]
        with pytest.raises(ingest.IngestError, match=f"127.0.0.1:{port}") as caught:
            ingest.Client(f"redis://:hunter2@127.0.0.1:{port}/0").submit([SOURCE], to="lake")
    assert "hunter2" not in str(caught.value)


def test_a_client_outlives_a_restart_of_its_broker(client, redis_server):
    client.submit([SOURCE], to="lake")
    redis_server.kill()
    redis_server.start()
    assert client.submit([SOURCE], to="lake").status().state == "queued"


def test_threads_share_a_client_and_no_job_is_lost_or_doubled(client, redis_server):
    def submit(number):
        return client.submit([SOURCE], to="lake", idempotency_key=str(number // 2)).id

    with ThreadPoolExecutor(20) as pool:
        jobs = set(pool.map(submit, range(200)))
    sent = [
        json.loads(each)["headers"]["id"] for each in redis_server.client.lrange("ingest", 0, -1)
    ]
    assert (len(jobs), sorted(sent)) == (100, sorted(jobs))


def test_waiting_can_time_out_and_the_job_goes_on(client):
    job = client.submit([SOURCE], to="lake")
    with pytest.raises(TimeoutError):
        job.wait(timeout=0.05)
    assert job.status().state == "queued"


def test_another_apps_message_is_a_job_before_any_worker_has_seen_it(client, redis_server):
    with Celery("theirs", broker=redis_server.url, set_as_current=False) as app:
        sent = app.send_task("ingest.sync", kwargs={"sources": [SOURCE], "to": "/"}, queue="ingest")
    assert client.job(sent.id).status().state == "queued"
    assert client.job(sent.id).cancel().state == "cancelled"


def test_an_ended_jobs_record_expires(redis_server, monkeypatch):
    monkeypatch.setenv("INGEST_JOB_TTL", "2")
    client = ingest.Client(redis_server.url)
    waiting, ended = (client.submit([SOURCE], to="lake") for _ in range(2))
    ended.store.cancel(ended.id)  # `cancel` would read the record, which may be gone by then.
    wait_until(lambda: [job.job for job in client.jobs()] == [waiting.id])
    assert not redis_server.client.keys(f"*{ended.id}*")

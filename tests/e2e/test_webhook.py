import hashlib
import hmac
import json
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ingest.service.client import Client
from tests.support.fleet import Fleet, wait_until
from tests.support.servers.redis import RedisServer


class Receiver(BaseHTTPRequestHandler):
    """Answers each job as `server.script` says for its source, and then with 204."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        report = json.loads(body)
        self.server.calls[report["job"]].append((body, self.headers["X-Ingest-Signature"]))
        script = self.server.script[report["sources"][0]]
        if status := script.pop(0) if script else 204:
            self.send_response(status)
            self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def hook(needs_redis, tmp_path_factory):
    folder = tmp_path_factory.mktemp("webhook")
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as hook, RedisServer(folder) as redis:
        threading.Thread(target=hook.serve_forever, daemon=True).start()
        hook.calls, hook.script = defaultdict(list), defaultdict(list)
        hook.client, hook.redis = Client(redis.url), redis.client
        env = {
            "INGEST_WEBHOOK_URL": f"http://127.0.0.1:{hook.server_port}/private-path",
            "INGEST_WEBHOOK_SECRET": "shared",
            "INGEST_MAX_RETRIES": 2,
            "INGEST_MAX_RETRY_DELAY": 0.1,
        }
        with Fleet(folder, redis.url, env) as hook.fleet:
            # Cancelled while no worker lives, and so owed to the webhook from the start.
            hook.cancelled = hook.client.submit(folder / "never.csv", folder / "lake")
            hook.cancelled.cancel()
            hook.fleet.worker()
            yield hook
        hook.shutdown()


def told(hook, job):
    """Every call for the job, once no more are owed."""
    job.wait(90)
    wait_until(lambda: hook.redis.zscore("ingest:webhooks", job.id) is None, "the delivery")
    return hook.calls[job.id]


def submit(hook, folder, answers):
    (source := folder / "a.csv").write_text("a\n1\n")
    hook.script[str(source)] = answers
    return hook.client.submit(source, folder / "lake")


def test_the_report_is_signed_and_sent_until_it_is_taken(hook, tmp_path):
    job = submit(hook, tmp_path, [500, None])
    calls = told(hook, job)
    assert len(calls) == 3
    ((body, signature),) = set(calls)
    assert signature == "sha256=" + hmac.new(b"shared", body, hashlib.sha256).hexdigest()
    assert json.loads(body) == job.status().to_dict()


def test_a_webhook_that_keeps_failing_is_given_up_and_fails_no_job(hook, tmp_path):
    job = submit(hook, tmp_path, [503] * 9)
    assert (len(told(hook, job)), job.status().state) == (3, "succeeded")
    assert "The webhook answered 503" in hook.fleet.logs()
    assert "private-path" not in hook.fleet.logs()


def test_failed_and_cancelled_jobs_are_told_too_and_once(hook, tmp_path):
    failed = hook.client.submit(tmp_path / "absent.csv", tmp_path / "lake")
    for job, state in [(failed, "failed"), (hook.cancelled, "cancelled")]:
        assert [json.loads(body)["state"] for body, _ in told(hook, job)] == [state]

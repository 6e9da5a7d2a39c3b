"""One whole service, shared by these tests: Redis, S3, a worker, the API, Flower and beat."""

import io
import json
import re
import sys
import threading
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import quote

import httpx
import pyarrow.parquet as pq
import pytest
from celery import Celery
from playwright.sync_api import expect

from ingest.service.client import Client
from tests.conftest import ROOT
from tests.support.fleet import Fleet, ingest, wait_until
from tests.support.origins.ftp import FtpOrigin
from tests.support.origins.http import Fault, HttpOrigin, put
from tests.support.servers.redis import RedisServer, free_port
from tests.support.servers.s3 import has_seaweedfs, moto, seaweedfs
from tests.web.support import answers, chromium, scrape, tab

SITE = [sys.executable, ROOT / "examples/django_app/manage.py"]
BROKER_PASSWORD = "secret-of-redis"
SECRETS = {"INGEST_WEBHOOK_SECRET": "secret-of-hook", "INGEST_CKAN_TOKEN": "secret-of-ckan"}


@pytest.fixture(scope="module")
def service(needs_redis, tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    with ExitStack() as stack:
        redis = stack.enter_context(RedisServer(folder))
        redis.client.config_set("requirepass", BROKER_PASSWORD)
        broker_url = redis.url.replace("//", f"//:{BROKER_PASSWORD}@")
        origin = stack.enter_context(HttpOrigin(tmp_path_factory.mktemp("origin")))
        s3 = stack.enter_context(seaweedfs() if has_seaweedfs() else moto())
        bucket = s3.new_bucket()
        config = folder / "ingest.toml"
        mirror = f'sources = ["{origin.url}/cases.csv"]\nschedule = "every 2s"'
        config.write_text(f'lake = "s3://{bucket}"\n[mirrors.cases]\n{mirror}')
        env = {"INGEST_MAX_RETRY_DELAY": 0.1, "INGEST_ALLOWED_HOSTS": origin.address}
        fleet = stack.enter_context(Fleet(folder, broker_url, {**s3.env, **SECRETS, **env}))
        with_lake = {"INGEST_LAKE": f"s3://{bucket}"}
        api, flower, site = (
            stack.enter_context(
                httpx.Client(base_url=f"http://127.0.0.1:{free_port()}", timeout=60)
            )
            for _ in range(3)
        )
        fleet.worker(env=with_lake)
        fleet.start("serve", "--port", api.base_url.port, "--config", config)
        foreign = {f"CELERY_BROKER_{way}_URL": "redis://127.0.0.1:9" for way in ("READ", "WRITE")}
        fleet.start("flower", "--port", flower.base_url.port, env=foreign)
        address = site.base_url.netloc.decode()
        fleet.start("runserver", address, "--noreload", command=SITE, env=with_lake)
        wait_until(lambda: all(map(answers, (api, flower, site))), "the servers")
        wait_until(lambda: len(flower.get("/api/workers").json()) == 3, "the workers")
        yield SimpleNamespace(**locals())
    assert "Traceback" not in fleet.logs(), fleet.logs()


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def finished(service, source):
    location = service.api.post("/v1/jobs", json={"sources": [source]}).headers["Location"]
    wait_until(lambda: service.api.get(location).json()["finished_at"], source)
    return service.api.get(location).json()


def tasks_of(service, job):
    """The job's three tasks in Flower, by name. Each worker's events come at their own pace."""

    def found():
        tasks = service.flower.get("/api/tasks").json().values()
        ours = {task["name"]: task for task in tasks if job in f"{task['uuid']} {task['args']}"}
        return [task["state"] for task in ours.values()] == ["SUCCESS"] * 3 and ours

    return wait_until(found, "the tasks in Flower")


def test_from_a_web_app_through_flower_and_the_dashboard_to_beat(service, browser):
    origin, source = service.origin, f"{service.origin.url}/cases.csv"
    put(origin.folder, "cases.csv", b"week,cases\n1,40\n2,55\n")
    origin.script("/cases.csv", Fault(cut=14))

    with tab(browser) as page:
        page.goto(str(service.site.base_url))
        page.get_by_label("Source").fill(source)
        page.get_by_role("button").click()
        expect(page.get_by_role("heading")).to_have_text("Job succeeded")
        job = page.url.split("/")[-2]

        tasks = tasks_of(service, job)
        assert set(tasks) == {"ingest.sync", "ingest.download", "ingest.convert_and_upload"}
        assert tasks["ingest.download"]["retries"] == 1
        assert source in tasks["ingest.download"]["args"]

        page.goto(str(service.api.base_url))
        page.get_by_role("link", name=job[:8]).click()
        cells = page.get_by_role("row").filter(has_text=source).get_by_role("cell")
        expect(cells).to_contain_text(["14 of 21 bytes", "published", "2", "21 B", "2"])

        (key,) = service.api.get(f"/v1/jobs/{job}").json()["files"][0]["outputs"]

        def cases():
            return pq.read_table(io.BytesIO(service.s3.read(service.bucket, key)))["cases"]

        with service.fleet.start("beat", "--config", service.config):
            page.goto(str(service.api.base_url))
            expect(page.locator("[data-label='Last success'] time")).to_be_visible()
            assert cases().to_pylist() == ["40", "55"]
            put(origin.folder, "next", b"week,cases\n1,41\n2,55\n3,70\n", mtime=1.7e9).rename(
                origin.folder / "cases.csv"
            )
            wait_until(lambda: cases().to_pylist() == ["41", "55", "70"], "the new version")

    metrics = scrape(service.api)
    assert metrics["ingest_downloaded_bytes_total"] >= 21 + 26
    assert metrics["ingest_download_attempts_total"] > metrics["ingest_retries_total"] >= 1
    assert "ingest_mirror_seconds_since_success cases" in metrics
    lines = map(json.loads, (service.folder / "a.log").read_text().splitlines())
    assert any(line.get("job") == job and "cases" in line.get("unit", "") for line in lines)
    # The site's own task went to its own queue, and no worker of ours took it.
    assert "mirrors.tasks.record_request" in service.redis.client.lindex("celery", 0)


def test_a_download_is_followed_live_and_cancelled_from_the_dashboard(service, browser):
    put(service.origin.folder, "slow.csv", b"n\n" + b"1\n" * 999_999)
    service.origin.script("/slow.csv", Fault(stall=1_100_000))
    with tab(browser) as page:
        page.goto(str(service.api.base_url))
        page.get_by_label("New job").fill(f"{service.origin.url}/slow.csv")
        page.get_by_role("button", name="Submit").click()
        expect(page.get_by_text(re.compile(r"1\.\d MB of 2\.0 MB"))).to_be_visible()
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Cancel").click()
        page.get_by_role("button", name="Retry").click()
        expect(page.get_by_role("cell", name="999,999")).to_be_visible()


def test_an_api_job_reaches_no_private_host_that_is_not_allowed(service, tmp_path):
    put(tmp_path, "private.csv", b"a\n1\n")
    with HttpOrigin(tmp_path) as web, FtpOrigin(tmp_path) as ftp:
        redirect = Fault(status=302, headers={"Location": f"{web.url}/private.csv"})
        put(service.origin.folder, "bounce.csv", b"")
        service.origin.always("/bounce.csv", redirect)
        sources = [
            f"{base}/private.csv" for base in (web.url, f"http://localhost:{web.port}", ftp.url)
        ]
        for source in (*sources, f"{service.origin.url}/bounce.csv"):
            report = finished(service, source)
            assert (report["state"], "INGEST_ALLOWED_HOSTS" in str(report)) == ("failed", True)
        assert web.log == ftp.log == []


def test_any_celery_app_can_send_a_job(service):
    put(service.origin.folder, "sent.csv", b"a\n1\n")
    client = Client(service.broker_url)
    with Celery("theirs", broker=service.broker_url, set_as_current=False) as app:
        good, bad = (
            app.send_task("ingest.sync", kwargs={"sources": [source], "to": to}, queue="ingest").id
            for to in [f"s3://{service.bucket}"]
            for source in (f"{service.origin.url}/sent.csv", "gopher://127.0.0.1/a")
        )
    assert client.job(good).wait(90).counts["published"] == 1
    assert "Unknown kind of source" in client.job(bad).wait(90).error


def test_flower_shows_no_secret(service):
    put(service.origin.folder, "signed.csv", b"a\n1\n")
    release = threading.Event()
    service.origin.script("/signed.csv", Fault(status=503), Fault(before=release.wait))
    source = f"{service.origin.url}/signed.csv?signature=secret-of-url"
    job = service.api.post("/v1/jobs", json={"sources": [source]}).json()["job"]
    wait_until(lambda: service.origin.requests("GET").count("/signed.csv") == 2)
    workers = service.flower.get("/api/workers?refresh=1").json()
    shown = [service.flower.get(f"/worker/{quote(name)}") for name in workers]
    release.set()
    paths = [
        "/",
        "/broker",
        "/api/workers",
        "/api/tasks",
        "/tasks",
    ]
    paths += [f"/task/{task['uuid']}" for task in tasks_of(service, job).values()]
    shown += map(service.flower.get, [*paths, "/api/queues/length", "/metrics"])
    for reply in shown:
        assert reply.status_code == 200, reply.url
        assert not re.findall(r".{,80}secret-of-\w+", reply.text), reply.url
    assert "signed.csv" in service.flower.get(f"/task/{job}").text
    assert "secret-of-redis" not in service.fleet.logs()


def test_an_open_flower_obeys_nobody_and_serves_no_other_site(service):
    flower = service.flower
    for path in ("/api/task/send-task/ingest.sync", "/api/worker/shutdown/any"):
        assert flower.post(path, json={}).status_code == 403
    assert "Access-Control-Allow-Origin" not in flower.get("/api/tasks").headers
    assert flower.get("/api/tasks", headers={"Host": "rebound.test"}).status_code == 403


def test_the_example_site_explains_a_wrong_source(service):
    token = service.site.get("/").cookies.get("csrftoken")
    reply = service.site.post("/", data={"source": "/etc", "csrfmiddlewaretoken": token})
    assert (reply.status_code, "local path" in reply.text) == (400, True)


@pytest.mark.parametrize(
    ("command", "secret"), [("serve", "INGEST_API_TOKEN"), ("flower", "INGEST_FLOWER_PASSWORD")]
)
def test_a_server_needs_a_secret_to_leave_loopback_and_a_free_port(service, command, secret):
    # The port is taken, so nothing would listen even if the first check were gone.
    arguments = (command, "--port", service.api.base_url.port)
    assert secret in ingest(*arguments, "--host", "0.0.0.0", env=service.fleet.env, status=2).stderr
    assert "already in use" in ingest(*arguments, env=service.fleet.env, status=2).stderr

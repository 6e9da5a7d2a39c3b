"""The pages on S3, behind a TLS proxy, and with a part of the service gone."""

import html
import re

import httpx
import pytest
import trustme
from playwright.sync_api import expect

from ingest.service.client import Client
from tests.lake.writer import Writer
from tests.support.builders import make_dbc
from tests.support.fleet import Fleet
from tests.support.origins.ftp import FtpOrigin, put
from tests.support.origins.http import HttpOrigin
from tests.support.servers.redis import RedisServer, free_port
from tests.web.morning import PART, fill_lake, morning
from tests.web.study import ask, table_of
from tests.web.support import HTML, SOURCE, click, proxied, sign_in, tab

SIH = "dissemin/publicos/SIHSUS/200801_/Dados"


def test_with_the_lake_on_s3(seaweedfs, serve, page, tmp_path):
    lake = f"s3://{seaweedfs.new_bucket()}/mirror"
    http = serve(INGEST_LAKE=lake, INGEST_SIGN_IN_KEY="key", **seaweedfs.env)
    fill_lake(Writer(lake, tmp_path))
    page.goto(str(http.base_url))
    expect(page.locator("#attention")).to_contain_text(PART)
    expect(page.locator("#attention")).to_contain_text("RJ, 2024-03")
    page.get_by_role("link", name="sih/rd").first.click()
    expect(page.locator("#columns")).to_contain_text("DIAG_PRINC")
    expect(page.locator("#read")).to_contain_text(f'ingest.Lake("{lake}")')
    http.headers["Authorization"] = "Bearer key"
    assert table_of(ask(http, "dataset=leitos&by=SEXO&measure=sum:VAL_TOT"))[1] == ["1", "7.50"]
    assert len(table_of(ask(http, "dataset=leitos", "/rows"))) == 1 + 5


@pytest.mark.parametrize("ending", ["", "/"])
def test_under_a_path_no_link_form_or_header_leads_outside_it(
    serve, broker, writer, ending, in_one_process
):
    morning(broker, writer)
    direct = serve(INGEST_ROOT_PATH="/ingest/")
    assert direct.get("/healthz").status_code == 200
    with proxied(direct, ending) as nginx, httpx.Client(base_url=nginx.url, timeout=60) as http:
        left, seen = ["/ingest/"], set()
        while left:
            reply = http.get(left.pop(), headers=HTML, follow_redirects=True)
            assert reply.status_code == 200, reply.url
            for kind, path in re.findall('(href|action)="(/[^"]*)"', reply.text):
                assert path.startswith("/ingest/"), reply.url
                shape = re.sub(r"(?<=/sources/).*|=[^&]*", "", path)
                if kind == "href" and shape not in seen and "format" not in shape:
                    seen.add(shape)
                    left.append(html.unescape(path))
        assert {"/ingest/docs", "/ingest/sources/", "/ingest/datasets/sih/rd?lake"} < seen
        queued = http.post("/ingest/v1/jobs", json={"sources": [SOURCE]})
        assert http.get(queued.headers["Location"]).json()["state"] == "queued"
        assert http.get(http.get("/ingest/v1/jobs?limit=1").links["next"]["url"]).is_success
        assert http.get("/ingest/jobs/", follow_redirects=True).url.path == "/ingest/jobs"
        assert http.get("/ingest/openapi.json").json()["servers"] == [{"url": "/ingest"}]


def test_behind_a_tls_proxy_under_a_path(serve, browser, tmp_path):
    http = serve(INGEST_API_TOKEN="sesame", INGEST_ROOT_PATH="/ingest")
    port, pem = free_port(), tmp_path / "server.pem"
    trustme.CA().issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    tls = f"listen 127.0.0.1:{port} ssl; ssl_certificate {pem}; ssl_certificate_key {pem};"
    url = f"https://127.0.0.1:{port}/ingest"
    with proxied(http, directives=tls), tab(browser, ignore_https_errors=True) as page:
        page.goto(f"{url}/docs")
        sign_in(page, "sesame")
        expect(page.locator("pre").first).to_contain_text(f"curl {url}/v1/jobs")
        assert [(it["secure"], it["path"]) for it in page.context.cookies()] == [(True, "/ingest")]
        page.get_by_role("link", name="Ingest", exact=True).click()
        page.get_by_label("New job").fill(SOURCE)
        click(page, "Submit")
        (job,) = Client().jobs()
        assert page.url == f"{url}/jobs/{job.job}"
        Client().job(job.job).cancel()
        expect(page.get_by_role("button", name="Retry")).to_be_visible()
        click(page, "Sign out")
        assert (page.url, page.context.cookies()) == (f"{url}/", [])


def test_with_no_worker_and_then_with_one(http, page, broker, lake, tmp_path):
    folder, sizes = tmp_path / "origin", []
    for name in ("RDAC2401", "RDAC2402", "RDAC2301", "RDRJ2401"):
        content = make_dbc([("N_AIH", "C", 8)], [[name]])
        sizes.append(put(folder, f"{SIH}/{name}.dbc", content).stat().st_size)
    page.goto(f"{http.base_url}/sources/datasus:sih/rd?state=AC&first=2024&last=2024")
    click(page, "See the files and size")
    expect(page.get_by_text("It waits for a worker, and none is running")).to_be_visible()
    assert "No worker is running" in http.get("/").text

    with FtpOrigin(folder) as ftp, HttpOrigin(folder) as web, Fleet(tmp_path, broker.url) as fleet:
        allowed = f"{ftp.address},{web.address}"
        fleet.worker(env={"INGEST_DATASUS_URL": ftp.url, "INGEST_ALLOWED_HOSTS": allowed})
        tiles = page.locator("#plan .tiles b")
        expect(tiles).to_have_text(["2 files", f"{sum(sizes[:2])} Bytes", "0 files"])
        assert not list(lake.rglob("*.parquet"))
        click(page, "Submit the job")
        page.get_by_role("link", name="sih/rd").click()
        expect(page.locator("#changes .lead")).to_contain_text(["AC, 2024-0", "AC, 2024-0"])

        for is_dry, said in [(True, "so it may not exist"), (False, "404")]:
            page.goto(str(http.base_url))
            page.get_by_label("New job").fill(f"{web.url}/absent.csv")
            page.get_by_label("Dry run").set_checked(is_dry)
            click(page, "Submit")
            expect(page.locator("#files .lead")).to_contain_text(said)
        page.goto(str(http.base_url))
        expect(page.locator("#attention").get_by_role("button")).to_contain_text(
            ["Retry", "Dismiss"]
        )
        click(page, "Dismiss")
        expect(page.get_by_text("Nothing needs attention")).to_be_visible()


def test_with_redis_down_the_lake_is_still_shown_and_the_page_recovers(
    serve, page, writer, tmp_path
):
    fill_lake(writer)
    with RedisServer(tmp_path) as redis:
        http, locked = serve(INGEST_BROKER_URL=redis.url), serve(INGEST_API_TOKEN="sesame")
        locked.post("/sign-in", data={"token": "sesame"})
        redis.kill()
        assert page.goto(str(http.base_url)).status == 503
        expect(page.locator("#attention h3").first).to_have_text("Redis does not answer")
        expect(page.locator("#attention")).to_contain_text(PART)
        for path in ("/datasets/sih/rd", "/attention", "/sources", "/docs"):
            assert http.get(path).status_code == 200
        for reply in (
            http.get("/jobs", headers=HTML),
            http.post("/jobs", data={"sources": SOURCE}, headers=HTML),
            locked.get("/datasets/sih/rd", headers=HTML),  # Its session may have ended.
        ):
            assert (reply.status_code, "Redis does not answer" in reply.text) == (503, True)
            assert str(redis.port) not in reply.text
        redis.start()
        expect(page.locator("#attention h3").first).to_have_text("No worker is running")

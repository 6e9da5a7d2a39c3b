"""A secret in an address reaches the origin, and nothing that a person or a program can read."""

import json
import re

import httpx
import pytest

from ingest.service.client import Client
from tests.e2e.test_up import up
from tests.support.fleet import ingest, wait_until
from tests.support.origins.portals import Answer, Site, page

SECRET = "s3cr3t"


@pytest.fixture
def sources():
    """Each wants its secret. The first file fails once, one is denied, and one is held."""

    def serve(request):
        if SECRET not in request.query.values() or request.path == "/denied":
            return Answer(403)
        if request.path == "/download" and len(site.saw("/download")) == 1:
            return Answer(503)
        return {
            "/v1": Answer(200, {"total": 1, "data": [{"id": 1}]}),
            "/list": page(f'<a href="/get?file=b.csv&chave={SECRET}">b</a>'),
            "/held": Answer(200, {"success": False}),
        }.get(request.path, Answer(200, b"id,city\n1,Natal\n"))

    with Site() as site:
        site.intercept = serve
        yield [
            f"{site.url}/download?id=7&token={SECRET}",
            f"{site.url}/denied?password={SECRET}",
            f"{site.url}/held?$$app_token={SECRET}",
            f"api+{site.url}/v1?key={SECRET}",
            f"links+{site.url}/list?senha={SECRET}",
        ]


def leaks(texts, lake):
    files = {str(path): path.read_bytes() for path in lake.rglob("*") if path.is_file()}
    assert sum(name.endswith(".parquet") for name in files) >= 3
    found = {name: body.decode("latin-1") for name, body in files.items()} | texts
    return [name for name, text in found.items() if SECRET in name + text]


def test_the_commands_show_no_secret_and_the_lake_holds_none(sources, tmp_path):
    lake, texts = tmp_path / "lake", {}
    for name, *arguments in [
        ("run", *sources, f"ckan+{sources[1]}", "--to", lake),
        ("run", *sources, "--to", lake, "--dataset", "d", "--json"),
        ("coverage", lake, "--json"),
        ("sql", lake, "select * from d"),
    ]:
        done = ingest(name, *arguments)
        texts[f"{len(texts)} {name}"] = done.stdout + done.stderr
    assert "unknown filter 'password'" in texts["0 run"]
    assert leaks(texts, lake) == []


def test_the_service_shows_no_secret(sources, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)
    mirror = f'sources = {json.dumps(sources)}\nschedule = "every 1s"\ndataset = "m"'
    (tmp_path / "ingest.toml").write_text(f'lake = "lake"\n[mirrors.m]\n{mirror}')
    with up("--config", "ingest.toml", env={"INGEST_ALLOWED_HOSTS": "127.0.0.1"}) as service:
        client, api = Client(service.broker), service.api
        job = api.post("/v1/jobs", json={"sources": sources, "dataset": "d"}).json()["job"]
        assert client.job(job).wait(90).counts["published"] == 3
        wait_until(lambda: any(each.mirror and each.finished_at for each in client.jobs()))
        paths = ["/", "/metrics", "/v1/jobs", f"/v1/jobs/{job}", "/v1/mirrors", f"/jobs/{job}"]
        texts = {path: api.get(path).text for path in paths}
        links = {link for text in texts.values() for link in re.findall(r'href="(/[^"]*)', text)}
        texts |= {link: api.get(link).text for link in links}
        texts["refusal"] = api.post("/v1/jobs", json={"sources": [f"ckan+{sources[1]}"]}).text
        texts["Flower"] = httpx.get(f"{service.flower}api/tasks").text
        assert "ingest.download" in texts["Flower"]
        texts["Flower's workers"] = httpx.get(f"{service.flower}api/workers?refresh=1").text
    assert leaks(texts | {"log": service.log.read_text()}, tmp_path / "lake") == []

import httpx
import pytest

from ingest.web.flower import censored
from tests.support.fleet import Process, wait_until
from tests.support.servers.redis import free_port
from tests.web.support import answers


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("redis://:pw@127.0.0.1:1/0", "redis://127.0.0.1:1/0"),
        ("['ftp://me:p@w@host/a.dbc']", "['ftp://host/a.dbc']"),
        (
            "['https://host/a?sig=x&b=y', 'http://host/b']",
            "['https://host/a?...', 'http://host/b']",
        ),
        ("HTTP://host/a?name=o'neil&sig=x failed", "HTTP://host/a?... failed"),
        ("datasus:sih/rd?state=AC", "datasus:sih/rd?state=AC"),
        ("ckan+https://host?q=dengue", "ckan+https://host?q=dengue"),
    ],
)
def test_passwords_and_signatures_are_left_out_and_the_rest_stays_readable(text, shown):
    assert censored({"args": [text], "retries": 1}) == {"args": [shown], "retries": 1}


def test_the_token_that_guards_the_dashboard_guards_flower_too(serve, tmp_path):
    dashboard, port = serve(INGEST_API_TOKEN="senhão", INGEST_READ_TOKEN="look"), free_port()
    with (
        Process("flower", "--port", port, log=tmp_path / "log"),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as flower,
    ):
        wait_until(lambda: answers(flower))
        assert {flower.get(path).status_code for path in ("/", "/tasks", "/api/tasks")} == {401}
        assert flower.get("/healthcheck").status_code == 200
        for token, status in [("senhão", 200), ("look", 401)]:
            assert flower.get("/api/tasks", auth=("ingest", token)).status_code == status
            dashboard.post("/sign-in", data={"token": token})
            flower.cookies = dashboard.cookies
            assert flower.get("/api/tasks").status_code == status
            dashboard.post("/sign-out")
            assert flower.get("/api/tasks").status_code == 401

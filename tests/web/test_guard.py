import re
import socket

import httpx
import pytest

from ingest.core.bind import names_loopback
from ingest.core.errors import UsageError
from ingest.service.client import Client
from ingest.web import auth
from ingest.web.credentials import SESSION_SECONDS
from tests.support.fleet import Process, wait_until
from tests.support.servers.redis import free_port
from tests.web.morning import morning
from tests.web.support import HTML, SOURCE

TOKEN = "open-sesame"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
JOB = {"sources": [SOURCE]}
ROUTES = [
    *(("GET", path) for path in ("/", "/jobs", "/jobs/x", "/datasets/x", "/docs", "/openapi.json")),
    *(("GET", path) for path in ("/metrics", "/v1/jobs", "/v1/jobs/x", "/healthz/", "/other")),
    *(("POST", f"{v}/jobs{end}") for v in ("", "/v1") for end in ("", "/x/cancel", "/x/retry")),
    *(("GET", path) for path in ("/attention", "/sources", "/sources/x")),
    ("POST", "/sources/x"),
    *(("GET", path) for path in ("/v1/mirrors", "/jobs/new", "/hold")),
    *(("POST", f"{v}/mirrors/x/{do}") for v in ("", "/v1") for do in ("run", "pause", "resume")),
    *(("POST", path) for path in ("/hold", "/dismiss")),
]


@pytest.fixture
def locked(serve):
    return serve(INGEST_API_TOKEN=TOKEN)


def test_everything_but_healthz_needs_the_token(locked):
    for method, path in ROUTES:
        refused = locked.request(method, path)
        assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (401, "Bearer"), path
        assert locked.request(method, path, headers=BEARER).status_code != 401, path
    assert locked.get("/healthz").status_code == locked.head("/healthz").status_code == 200


def test_the_second_token_reads_everything_and_changes_nothing(serve, broker, writer):
    jobs = morning(broker, writer)
    Client().submit(SOURCE)
    http = serve(INGEST_API_TOKEN=TOKEN, INGEST_READ_TOKEN="look")
    http.post("/sign-in", data={"token": "look"})
    for headers in ({}, {"Authorization": "Bearer look"}):
        for method, path in ROUTES:
            status = http.request(method, path, headers=headers).status_code
            assert status == 403 if method == "POST" else status not in (401, 403), path
    pages = ("/", "/jobs", "/jobs/new", f"/jobs/{jobs.mixed}", "/datasets/sih/rd", "/attention")
    for path in pages:
        assert re.findall('method="post" action="(.*?)"', http.get(path).text) == ["/sign-out"]
    assert "Submit the job" not in http.get("/sources/datasus:sih/rd").text
    http.post("/sign-out")
    assert http.get("/").status_code == 401
    assert not broker.redis.keys("*session*")


@pytest.mark.parametrize("token", ["", "look"])
def test_a_second_token_that_would_limit_nobody_is_refused(serve, token):
    with pytest.raises(UsageError, match="Set INGEST_API_TOKEN too"):
        serve(INGEST_API_TOKEN=token, INGEST_READ_TOKEN="look")


def test_with_no_token_serve_prints_a_link_that_signs_in(broker, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with Process("serve", "--port", free_port(), log=tmp_path / "log") as server:
        kept = wait_until(lambda: re.search(r"the link is in (.*)", server.log.read_text()))[1]
        link = re.match(r"(http\S+)/sign-in\?[\w=-]+", (tmp_path / kept).read_text())
        assert "token=" not in server.log.read_text()
        with httpx.Client(base_url=link[1], follow_redirects=True, timeout=60) as http:
            assert http.get("/v1/jobs").status_code == 200
            assert "That is not the token" in http.get(f"{link[0]}x", headers=HTML).text
            assert "Sign out" not in http.get("/").text
            assert "Sign out" in http.get(link[0]).text


def test_nothing_but_the_token_will_do(locked):
    for given in ("Bearer", f"Bearer {TOKEN}x", f"Bearer {TOKEN[:-1]}", TOKEN, "Bearer é"):
        assert locked.get("/v1/jobs", headers={"Authorization": given.encode()}).status_code == 401
    for cookie in ("", TOKEN, "9999999999.00", "é.é"):
        headers = {"Cookie": f"ingest_session={cookie}".encode()}
        assert locked.get("/v1/jobs", headers=headers).status_code == 401
    locked.get("/sign-in", params={"token": TOKEN})
    assert locked.get("/v1/jobs", params={"token": TOKEN}).status_code == 401


def test_a_blank_token_opens_nothing(serve):
    http = serve(INGEST_API_TOKEN=" ")
    assert http.get("/v1/jobs", headers={"Authorization": "Bearer"}).status_code == 401
    assert http.post("/sign-in", data={"token": ""}).status_code == 401


def test_a_session_hides_the_token_and_ends_with_it_or_with_time(locked, serve, broker):
    cookie = locked.post("/sign-in", data={"token": TOKEN}).headers["Set-Cookie"]
    assert TOKEN not in cookie
    assert "HttpOnly" in cookie
    assert locked.get("/").status_code == 200
    rotated = serve(INGEST_API_TOKEN="another")
    assert rotated.get("/", headers={"Cookie": cookie.partition(";")[0]}).status_code == 401
    (session,) = broker.redis.keys()
    assert locked.cookies["ingest_session"] not in session
    assert 0 < broker.redis.ttl(session) <= SESSION_SECONDS
    broker.redis.expire(session, 0)
    assert locked.get("/").status_code == 401


def test_signing_in_leads_only_to_a_page_of_this_server(locked):
    for wanted in ("//other.test", "/\\other.test", "https://other.test", "/\t/other.test", ""):
        reply = locked.post("/sign-in", data={"token": TOKEN, "next": wanted})
        assert reply.headers["Location"] == "/", wanted


def test_without_a_token_only_loopback_names_are_served(http, locked):
    for host in ("rebound.test", "127.0.0.1.rebound.test:80", "localhost.test", "[", "a@localhost"):
        assert http.get("/v1/jobs", headers={"Host": host}).status_code == 403, host
    assert all(map(names_loopback, ["localhost:80", "LOCALHOST", "127.0.0.1", "[::1]:8000"]))
    assert locked.get("/v1/jobs", headers={**BEARER, "Host": "ingest.test"}).status_code == 200


@pytest.mark.parametrize("token", ["", TOKEN])
def test_another_sites_page_can_change_nothing(serve, broker, token):
    http = serve(INGEST_API_TOKEN=token)
    http.post("/sign-in", data={"token": token})
    before = broker.redis.keys()
    foreign = [
        {"Origin": "http://other.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ]
    for headers in foreign:
        assert http.post("/v1/jobs", json=JOB, headers=headers).status_code == 403
        assert http.post("/jobs", data=JOB, headers=headers).status_code == 403
    assert http.get("/v1/jobs", headers=foreign[0]).status_code == 403
    assert broker.redis.keys() == before
    assert http.get("/", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200  # A link.
    proxied = {"Origin": "https://ingest.test", "Sec-Fetch-Site": "same-origin"}
    for headers in ({"Origin": str(http.base_url)}, proxied):
        assert http.post("/jobs", data=JOB, headers=headers).status_code == 303


def test_pages_cannot_be_framed_or_run_other_scripts(http):
    policy = http.get("/", headers=HTML).headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in policy
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy


@pytest.mark.parametrize(
    "rest",
    [
        b"Content-Length: 10000000000\r\n\r\n",
        b"Transfer-Encoding: chunked\r\n\r\nffffffff\r\n" + b" " * (auth.MAX_BODY + 1),
    ],
    ids=["declared", "chunked"],
)
def test_an_oversized_body_is_refused_before_it_ends(http, rest):
    with socket.create_connection(("127.0.0.1", http.base_url.port), timeout=60) as connection:
        connection.sendall(b"POST /v1/jobs HTTP/1.1\r\nHost: localhost\r\n" + rest)
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_body_that_is_cut_short_makes_no_job(http, broker):
    with socket.create_connection(("127.0.0.1", http.base_url.port), timeout=60) as connection:
        head = "POST /jobs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999\r\n\r\n"
        connection.sendall(f"{head}sources={SOURCE}".encode())
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(1) == b""
    assert http.get("/v1/jobs").json()["total"] == 0

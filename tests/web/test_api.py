import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from ingest.mirror.report import FileReport
from ingest.service.client import Client
from ingest.service.jobs.job_store import JobStore
from tests.web.support import SOURCE, ended_job


def post(http, key=None, **body):
    headers = {"Idempotency-Key": key} if key else {}
    return http.post("/v1/jobs", json={"sources": [SOURCE], **body}, headers=headers)


def test_a_job_is_queued_restricted_and_found_at_its_location(http, broker, lake):
    reply = post(http, types="infer")
    assert reply.status_code == 202
    report = http.get(reply.headers["Location"]).json()
    assert (report["job"], report["state"]) == (reply.json()["job"], "queued")
    assert JobStore(broker).request(report["job"]) == {
        "sources": [SOURCE],
        "to": str(lake),
        "types": "infer",
        "restricted": True,
    }
    assert broker.redis.llen("ingest") == 1


def test_it_takes_the_options_that_settle_doubts(http, broker):
    options = {"allow": ["size-differs"], "keep_editions": True, "accept_shrink": True}
    assert JobStore(broker).request(post(http, **options).json()["job"]).items() > options.items()


def test_one_key_makes_one_job_however_many_send_it(http, broker):
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: post(http, "nightly"), range(16)))
    assert {reply.status_code for reply in replies} == {202}
    assert len({reply.json()["job"] for reply in replies}) == broker.redis.llen("ingest") == 1
    assert post(http, "another").json()["job"] != replies[0].json()["job"]
    changed = post(http, "nightly", force=True)
    assert changed.status_code == 422
    assert "another request" in changed.json()["detail"]


def test_a_caller_cannot_take_a_key_of_the_python_client(http):
    assert post(http, "key").json()["job"] != Client().submit(SOURCE, idempotency_key="key").id


@pytest.mark.parametrize("to", ["team/a", "{lake}/team/a", "file://{lake}/team/b/../a"])
def test_to_may_be_under_the_lake_or_relative_to_it(http, lake, to):
    assert post(http, to=to.format(lake=lake)).json()["to"] == f"{lake}/team/a"


def test_a_job_cannot_write_outside_the_lake(http, broker, lake, tmp_path):
    lake.mkdir()
    (lake / "link").symlink_to(tmp_path)
    for to in ("..", "a/../..", f"{lake}-2", str(tmp_path), "link/x", "s3://other", "file:///tmp"):
        reply = post(http, to=to)
        assert (reply.status_code, "only under" in reply.text) == (422, True), to
    assert not broker.redis.keys()


def test_a_job_cannot_leave_its_prefix_of_a_bucket(serve):
    http = serve(INGEST_LAKE="s3://mirror/open")
    assert post(http, to="a").json()["to"] == "s3://mirror/open/a"
    for to in ("../closed", "s3://mirror", "s3://mirror/opened", "/tmp"):
        assert post(http, to=to).status_code == 422, to


def test_a_job_reads_no_local_path_nor_learns_whether_it_exists(http, broker, tmp_path):
    (tmp_path / "a.csv").write_text("a\n1\n")
    paths = [f"{tmp_path}/a.csv", f"{tmp_path}/b.csv", f"FILE://{tmp_path}/a.csv", "a.csv", "~"]
    replies = [post(http, sources=[SOURCE, path]) for path in paths]
    assert {(reply.status_code, reply.json()["detail"]) for reply in replies} == {
        (422, "An API job cannot read a local path. Give a URL.")
    }
    assert not broker.redis.keys()


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ({"restricted": False}, "restricted: Extra inputs"),
        ({"mirror": "nightly"}, "mirror: Extra inputs"),
        ({"rebuild": True}, "rebuild: Extra inputs"),
        ({"push": [{"target": "delta+/tmp/x"}]}, "push: Extra inputs"),
        ({"pushes": [{"options": {"target": "delta+/tmp/x"}}]}, "pushes: Extra inputs"),
        ({"accept": True}, "accept: Extra inputs"),
        ({"allow": ["error-body"]}, "cannot be allowed"),
        ({"retry_of": "x"}, "retry_of: Extra inputs"),
        ({"idempotency_key": "x"}, "idempotency_key: Extra inputs"),
        ({"sources": []}, "at least 1 item"),
        ({"sources": [SOURCE] * 1001}, "at most 1000 items"),
        ({"sources": [SOURCE + "a" * 9000]}, "at most 8192 characters"),
        ({"sources": ["gopher://127.0.0.1/a"]}, "Unknown kind of source"),
        ({"sources": ["http://me:hunter2@127.0.0.1:9/a"]}, "netrc"),
        ({"sources": [SOURCE + "\ud800"]}, "unicode"),
        ({"drop_columns": ["\ud800"]}, "unicode"),
        ({"dataset": "../up"}, "cannot name a dataset"),
        ({"types": "guess"}, "'declared', 'infer' or 'text'"),
        ({"encoding": "klingon"}, "klingon"),
        ({"to": "_ingest/manifests/d"}, "the _ingest folder"),
    ],
)
def test_a_wrong_request_is_explained_briefly_and_queues_nothing(http, broker, body, complaint):
    content = json.dumps({"sources": [SOURCE], **body})
    reply = http.post("/v1/jobs", content=content, headers={"Content-Type": "application/json"})
    assert reply.status_code == 422
    assert complaint in reply.json()["detail"]
    assert len(reply.text) < 400
    assert "hunter2" not in reply.text
    assert not broker.redis.keys()


def test_a_layout_is_content_and_never_the_name_of_a_file(http, broker, tmp_path):
    layout = "name,start,width\n" + "".join(f"V{n},{n},1\n" for n in range(1, 1000))
    (tmp_path / "layout.csv").write_text(layout)
    assert post(http, layout=str(tmp_path / "layout.csv")).status_code == 422
    job = post(http, layout=layout).json()["job"]
    http.post(f"/v1/jobs/{job}/cancel")
    again = http.post(f"/v1/jobs/{job}/retry").json()["job"]
    assert json.loads(broker.redis.hget(f"ingest:job:{again}", "request"))["layout"] == layout


def test_a_signature_reaches_the_worker_and_no_report(http, broker):
    job = post(http, sources=[f"{SOURCE}?X-Amz-Signature=secret"]).json()
    assert job["sources"] == [SOURCE]
    assert "secret" in broker.redis.hget(f"ingest:job:{job['job']}", "request")


def test_a_body_that_is_no_json_object_is_refused(http):
    good = json.dumps({"sources": [SOURCE]})
    for content, kind in [
        ("{", "application/json"),
        ("[]", "application/json"),
        (good, "text/plain"),
    ]:
        reply = http.post("/v1/jobs", content=content, headers={"Content-Type": kind})
        assert (reply.status_code, "JSON object" in reply.text) == (422, True)
    deep = http.post(
        "/v1/jobs", content="[" * 100_000, headers={"Content-Type": "application/json"}
    )
    assert deep.status_code == 400


def test_a_server_without_a_lake_says_so(serve):
    assert "INGEST_LAKE" in post(serve(INGEST_LAKE="")).json()["detail"]


def pages(http, url):
    while url:
        reply = http.get(url)
        yield reply.json()
        url = reply.links.get("next", {}).get("url")


def test_following_the_links_gives_every_job_once_newest_first(http):
    jobs = [post(http).json()["job"] for _ in range(6)]
    found = list(pages(http, "/v1/jobs?limit=2"))
    assert [page["total"] for page in found] == [6, 6, 6]
    assert [job["job"] for page in found for job in page["jobs"]] == jobs[::-1]


def test_following_the_links_gives_every_file_once(http, broker):
    sources = [f"{SOURCE}{number}" for number in range(2100)]
    job = ended_job(broker, [FileReport(source=source, state="unchanged") for source in sources])
    found = list(pages(http, f"/v1/jobs/{job}"))
    assert [len(page["files"]) for page in found] == [1000, 1000, 100]
    assert [file["source"] for page in found for file in page["files"]] == sources
    assert {page["counts"]["unchanged"] for page in found} == {2100}
    for query in ("limit=5001", "limit=-1", "offset=-1", "offset=x"):
        assert http.get(f"/v1/jobs/{job}?{query}").status_code == 422


def test_only_an_ended_job_is_retried(http):
    job = post(http).json()["job"]
    assert http.post(f"/v1/jobs/{job}/retry").status_code == 409
    assert http.post(f"/v1/jobs/{job}/cancel").json()["state"] == "cancelled"
    again = http.post(f"/v1/jobs/{job}/retry")
    assert (again.status_code, again.json()["state"]) == (202, "queued")
    assert again.json()["job"] != job


@pytest.mark.parametrize("prefix", ["/v1", ""])
def test_a_retry_takes_nothing_from_its_caller(http, broker, prefix):
    job = post(http).json()["job"]
    http.post(f"/v1/jobs/{job}/cancel")
    wish = {"restricted": False, "to": "/tmp", "sources": ["/tmp"]}
    location = http.post(f"{prefix}/jobs/{job}/retry", json=wish, params=wish).headers["Location"]
    records = JobStore(broker)
    assert records.request(location.rpartition("/")[2]) == {**records.request(job), "retry_of": job}


def test_an_unknown_job_is_not_found_and_not_created(http, broker):
    for method, tail in [("GET", ""), ("POST", "/cancel"), ("POST", "/retry")]:
        assert http.request(method, f"/v1/jobs/nope{tail}").status_code == 404
    assert not broker.redis.keys()


def test_without_redis_the_answer_is_503_and_names_no_address(serve):
    assert serve().get("/healthz").json() == {"status": "ok"}
    http = serve(INGEST_BROKER_URL="redis://:hunter2@127.0.0.1:9/0")
    for reply in (post(http), *map(http.get, ("/healthz", "/metrics", "/v1/jobs", "/"))):
        assert reply.status_code == 503
        assert not re.search("hunter2|127.0.0.1", reply.text)


@pytest.mark.parametrize(
    "request_", [{"sources": ["\ud800"], "to": "\ud800"}, {"sources": 1, "to": [2]}]
)
def test_another_apps_odd_message_breaks_no_listing(http, broker, request_):
    JobStore(broker).create("odd", request_)
    for path in ("/v1/jobs", "/v1/jobs/odd", "/", "/jobs/odd"):
        assert http.get(path).status_code == 200, path

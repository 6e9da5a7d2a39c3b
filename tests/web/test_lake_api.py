import pytest

from ingest.lake.storage import object_keys
from tests.lake.writer import KEY, Writer, month, rows, unit


@pytest.fixture
def writer(lake, tmp_path):
    return Writer(str(lake), tmp_path)


def test_changes_are_followed_from_before_the_first_job(http, writer):
    assert http.get("/v1/datasets").json() == {"datasets": []}
    answer = http.get("/v1/changes").json()
    assert answer["changes"] == []
    writer.publish(unit("a"), rows(1))
    writer.publish(unit("b", "sim/do"), rows(1, 2))
    pages = []
    for _ in range(3):
        answer = http.get("/v1/changes", params={"after": answer["cursor"], "limit": 1}).json()
        pages.append(([change["unit"] for change in answer["changes"]], answer["more"]))
    assert pages == [(["a"], True), (["b"], False), ([], False)]
    (change,) = http.get("/v1/changes?dataset=sim/do").json()["changes"]
    assert (change["kind"], change["rows"]) == ("added", 2)


def test_a_dataset_has_its_schema_and_its_coverage(http, writer):
    writer.publish(month("AC", 2024, 1), rows(1))
    writer.publish(month("AC", 2024, 3), rows(2, 3))
    (listed,) = http.get("/v1/datasets").json()["datasets"]
    assert (listed["dataset"], listed["rows"], listed["newest_period"]) == ("sih/rd", 3, "2024-03")
    detail = http.get("/v1/datasets/sih/rd").json()
    assert detail == http.get("/v1/datasets/sih%2Frd").json()
    assert (detail["schema"][0]["name"], detail["schema"][0]["type"]) == ("value", "int64")
    assert [hole["period"] for hole in detail["coverage"]["holes"]] == ["2024-02"]


def test_each_refusal_names_its_cause(http, writer):
    writer.publish(unit(), rows(1))
    writer.remove(KEY)
    writer.overwrite(object_keys.manifest_key("sih/rd", "RDAC2401"), b"{")
    for path, status, cause in [
        ("/v1/datasets/sih/rj", 404, "It has sih/rd"),
        ("/v1/datasets/..%2F..", 404, "no dataset"),
        ("/v1/changes?dataset=sih", 404, "no dataset"),
        ("/v1/changes?after=yesterday", 422, "not a cursor"),
        ("/v1/changes", 503, "unreadable manifest"),
    ]:
        answer = http.get(path)
        assert (answer.status_code, cause in answer.json()["detail"]) == (status, True), path


def test_the_lake_is_shown_only_with_the_token(serve):
    http = serve(INGEST_API_TOKEN="token")
    for path in ("/v1/changes", "/v1/datasets", "/v1/datasets/sih/rd"):
        assert http.get(path).status_code == 401

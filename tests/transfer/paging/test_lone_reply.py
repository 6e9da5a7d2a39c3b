"""A plain address that gives only the first page of an API is held."""

import pytest

from ingest.core.findings import doubts
from ingest.core.model import RemoteFile
from ingest.core.options import JobOptions
from tests.support.origins.api import PagedApi
from tests.support.origins.portals import Answer


@pytest.fixture
def api():
    with PagedApi() as api:
        yield api


def remedies(rig, url):
    receipt = rig.fetch(RemoteFile(url=url, name="cases"), job=JobOptions())
    return [each.remedy for each in doubts(receipt.findings) if each.code == "one-page"]


@pytest.mark.parametrize("query", ["?uf=AC", "?limit=7"])
def test_a_reply_with_more_rows_at_the_next_offset_is_held(rig, api, query):
    [remedy] = remedies(rig, f"{api.url}/cases{query}")
    assert "api+ before the address, and add offset={offset}" in remedy


@pytest.mark.parametrize("others", [None, Answer(200, []), Answer(403), Answer(500)])
def test_a_whole_table_as_long_as_a_page_is_not(rig, api, others):
    api.wrap = lambda *_: api.rows[:20]
    api.intercept = lambda request: others if request.query else None
    assert remedies(rig, f"{api.url}/cases") == []


def test_a_passing_fault_hides_no_page(rig, api):
    api.intercept = lambda _: Answer(503) if len(api.requests) in (2, 5) else None
    assert remedies(rig, f"{api.url}/cases")


def test_a_reply_of_no_usual_size_costs_no_further_request(rig, api):
    del api.rows[17:]
    assert (remedies(rig, f"{api.url}/cases"), len(api.requests)) == ([], 1)


@pytest.mark.parametrize(
    ("query", "rows", "is_held"),
    [("", 1000, True), ("", 999, False), ("?$limit=5000", 1000, False), ("?%24limit=30", 30, True)],
)
@pytest.mark.parametrize("is_json", [False, True])
def test_socrata_s_reply_is_held_if_it_ends_at_the_limit(rig, api, query, rows, is_held, is_json):
    body = [{"id": 1}] * rows if is_json else b"id,cases\n" + b"1,2\n" * rows
    api.intercept = lambda _: Answer(200, body, (("X-SODA2-Fields", '["id"]'),))
    assert ["$limit" in each for each in remedies(rig, f"{api.url}/x{query}")] == [True] * is_held

import json

import pytest

from ingest.core.errors import FormatError

ROWS = [{"id": at, "cases": 5} for at in range(3)]
NEXT = "https://api.test/cases?page=2"


@pytest.mark.parametrize(
    "reply",
    [
        {"count": 90, "results": ROWS},
        {"results": ROWS, "next": NEXT},
        {"count": 3, "next": NEXT, "results": ROWS},
        {"result": {"records": ROWS, "total": 90}},
        {"data": ROWS, "meta": {"pagination": {"total_pages": 4}}},
        {"data": ROWS, "links": {"next": {"href": NEXT}}},
        {"dados": ROWS, "links": [{"rel": "self", "href": "x"}, {"rel": "next", "href": NEXT}]},
        {"value": ROWS, "@odata.nextLink": NEXT},
        {"features": ROWS, "exceededTransferLimit": True},
        {"content": ROWS, "totalElements": "90"},
        {"hits": {"total": {"value": 90}, "hits": ROWS}},
    ],
)
def test_one_page_of_a_longer_reply_is_refused_unless_it_is_asked_for(convert, reply):
    with pytest.raises(FormatError, match=r"one page of a longer reply: it has 3 rows.*api\+"):
        convert(json.dumps(reply))
    taken = convert(json.dumps(reply), format="json")
    assert (taken.facts.rows, "one page" in taken.warnings) == (3, True)


@pytest.mark.parametrize(
    "reply",
    [
        {"count": 3, "next": None, "results": ROWS},
        {"result": {"records": ROWS, "total": 3, "_links": {"next": NEXT}}},
        {"data": ROWS, "total": 15},
        {"data": ROWS, "has_more": False, "total_pages": 1},
        {"data": ROWS, "summary": {"count": 90}},
    ],
)
def test_a_whole_reply_is_read(convert, reply):
    assert convert(json.dumps(reply)).table.to_pylist() == ROWS

import json

import pytest

from ingest.core.errors import FormatError

ROWS = [{"id": at, "cases": 5} for at in range(3)]
NEXT = "https://api.test/cases?page=2"
TOTALS = "count qtdTotal quantidadeTotal iTotalRecords totalSize nhits hitCount numeroRegistros"
NEXTS = "nextRecordsUrl next_page_uri urlProximaPagina continuationToken"


@pytest.mark.parametrize(
    "reply",
    [
        *({key: 90, "rows": ROWS} for key in TOTALS.split()),
        *({key: NEXT, "rows": ROWS} for key in NEXTS.split()),
        *({key: True, "rows": ROWS} for key in ("IsTruncated", "temMais", "moreRecords")),
        *({key: False, "rows": ROWS} for key in ("isLast", "last", "endOfRecords")),
        *({key: 3, "rows": ROWS} for key in ("ultimaPagina", "qtdPaginas", "limit", "pageSize")),
        {"records": ROWS, "offset": "itr30"},
        {"continue": {"apcontinue": "B"}, "query": {"allpages": ROWS}},
        {"meta": {"results": {"total": 90}}, "results": ROWS},
        {"results": ROWS, "next": NEXT},
        {"count": 3, "next": NEXT, "results": ROWS},
        {"result": {"records": ROWS, "total": 90}},
        {"data": ROWS, "meta": {"pagination": {"total_pages": 4}}},
        {"data": ROWS, "links": {"next": {"href": NEXT}}},
        {"dados": ROWS, "links": [{"rel": "self", "href": "x"}, {"rel": "next", "href": NEXT}]},
        {"value": ROWS, "@odata.nextLink": NEXT},
        {"features": ROWS, "exceededTransferLimit": True},
        {"features": ROWS, "properties": {"exceededTransferLimit": True}},
        [{"page": 1, "pages": 4, "per_page": 3, "total": 12}, ROWS],
        [{"page": 1, "pages": 4}, ROWS],
        {"page": 1, "pages": 4, "items": ROWS},
        {"content": ROWS, "totalElements": "90"},
        {"hits": {"total": {"value": 90}, "hits": ROWS}},
        {"hits": {"total": {"value": 3, "relation": "gte"}, "hits": ROWS}},
        {"timed_out": True, "hits": {"total": {"value": 3}, "hits": ROWS}},
        {"_shards": {"total": 5, "failed": 1}, "hits": {"total": {"value": 3}, "hits": ROWS}},
        {"link": [{"relation": "self"}, {"relation": "next", "url": NEXT}], "entry": ROWS},
        {"hydra:member": ROWS, "hydra:view": {"hydra:next": "/cases?page=2"}},
        {"hydra:member": ROWS, "hydra:totalItems": 90},
        {"data": ROWS, "total": 3, "has_more": True},
    ],
)
def test_one_page_of_a_longer_reply_is_a_doubt_unless_it_is_asked_for(convert, reply):
    assert convert(json.dumps(reply)).doubts == ["one-page"]
    taken = convert(json.dumps(reply), format="json")
    assert (taken.facts.rows, "one page" in taken.warnings, taken.doubts) == (3, True, [])


@pytest.mark.parametrize(
    "reply",
    [
        {"count": 3, "next": None, "results": ROWS},
        {"result": {"records": ROWS, "total": 3, "_links": {"next": NEXT}}},
        {"data": ROWS, "total": 15},
        {"data": ROWS, "total_casos": 900, "next_update": "2027-02-01", "offset": "-03:00"},
        {"data": ROWS, "limit": 3, "isLast": True},
        {"data": ROWS, "limit": 50, "truncated": False},
        {"timed_out": False, "_shards": {"total": 5, "failed": 0}, "hits": {"hits": ROWS}},
        {"link": [{"relation": "self", "url": NEXT}], "entry": ROWS},
        [{"page": 1, "pages": 1, "per_page": 50, "total": 3}, ROWS],
        {"title": "A book", "pages": 300, "chapters": ROWS},
        {"data": ROWS, "has_more": False, "total_pages": 1},
        {"data": ROWS, "summary": {"count": 90}},
    ],
)
def test_a_whole_reply_is_read(convert, reply):
    result = convert(json.dumps(reply))
    assert (result.table.to_pylist(), result.doubts) == (ROWS, [])


def test_a_reply_with_null_for_its_rows_is_no_table(convert):
    with pytest.raises(FormatError, match="empty"):
        convert('[{"page": 0, "pages": 0, "per_page": 50, "total": 0}, null]')


@pytest.mark.parametrize(
    "names",
    [
        {"metadata": [{"colIndex": 0, "colType": "String", "colName": n} for n in ("uf", "n")]},
        {"meta": {"view": {"columns": [{"id": -1, "name": "uf"}, {"id": 7, "name": "n"}]}}},
    ],
)
def test_pentaho_and_socrata_name_their_columns_apart(convert, names):
    result = convert(json.dumps({**names, "resultset": [["RR", 1], ["AP", 2]]}))
    assert (result.columns, result.doubts) == ({"uf": ["RR", "AP"], "n": [1, 2]}, [])

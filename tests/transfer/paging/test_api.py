"""An API gives each of its rows once, or nothing at all."""

import json
from contextlib import closing
from time import monotonic

import pytest

from ingest.core.errors import PermanentError, TransientError, UsageError
from ingest.core.findings import texts
from ingest.core.model import AddressPolicy
from ingest.core.settings import Settings
from ingest.sources.registry import parse_source, relist
from ingest.transfer.network import Network
from ingest.transfer.paging import tally
from ingest.transfer.transport import RequestContext
from tests.sources.support import list_units
from tests.support.origins.api import PagedApi
from tests.support.origins.portals import Answer, page, redirect
from tests.transfer.rig import LineSlots

OFFSET, PAGE = "?limit=1000&offset={offset}", "?page={page}"


@pytest.fixture
def api():
    with PagedApi() as api:
        yield api


def read(api, query="", uri=None, on_wait=lambda: None, **settings):
    """The ids of the rows. The warnings are left in `api.warnings`."""
    settings = Settings(max_retry_delay=0, demas_url=api.url, **settings)
    source, policy = parse_source(uri or f"api+{api.url}/v1/cases{query}"), AddressPolicy()
    with closing(Network(settings, LineSlots(1))) as network:
        [unit] = source.units(network.client(policy), settings, False)
        transport = network.transport(unit.files[0].url, policy)
        with transport.open(unit.files[0], RequestContext(policy, on_wait=on_wait)) as body:
            api.warnings = texts([*unit.findings, *body.findings])
            return [row["id"] for chunk in body.chunks for row in json.loads(chunk)]


def once(api, offset, *answers):
    waiting = list(answers)
    api.intercept = lambda request: (
        waiting.pop(0) if waiting and request.query.get("offset") == str(offset) else None
    )


def with_total(api):
    api.wrap = lambda rows, *_: {"total": len(api.rows), "data": rows}


def link_header(rows, start, url):
    links = f'<http://h/?a=1;2>; rel="prev", <{url}>; rel="next last"' if url else ""
    return Answer(200, rows, (("Link", links), ("X-Total-Count", "95")))


LINKED = {
    "Link header": link_header,
    "Django": lambda rows, _, url: {"count": 95, "next": url, "results": rows},
    "relative": lambda rows, _, url: {"dados": rows, "next": url and url[url.index("?") :]},
    "JSON:API": lambda rows, _, url: {"data": rows, "links": {"next": url}, "meta": {"total": 95}},
    "Câmara": lambda rows, _, url: {"dados": rows, "links": [{"rel": "next", "href": url}]},
    "HAL": lambda rows, _, url: {"_embedded": {"a": rows}, "_links": {"next": {"href": url}}},
    "OData": lambda rows, _, url: {"value": rows, "@odata.nextLink": url},
    "count of the page": lambda rows, _, url: {"count": len(rows), "items": rows, "next": url},
    "CKAN": lambda rows, start, _: {
        "success": True,
        "result": {
            "fields": [{"id": "id"}],
            "records": rows,
            "total": 95,
            "_links": {"next": f"/v1/cases?offset={start + 20}"},
        },
    },
}


@pytest.mark.parametrize("style", LINKED)
def test_next_links_are_followed_to_the_end(api, style):
    api.wrap = LINKED[style]
    assert (read(api), api.warnings) == (list(range(95)), [])


@pytest.mark.parametrize("count", [0, 1, 20, 40, 95])
@pytest.mark.parametrize("query", [OFFSET, PAGE])
@pytest.mark.parametrize("style", ["bare", "total", "404 past the end", "count of the page"])
def test_numbered_pages_give_every_row_whatever_the_server_s_cap(api, count, query, style):
    del api.rows[count:]
    api.wrap = {
        "bare": lambda rows, *_: rows,
        "total": lambda rows, *_: {"total": count, "data": rows},
        "404 past the end": lambda rows, start, _: rows if rows or not start else Answer(404),
        "count of the page": lambda rows, *_: {"count": len(rows), "x": rows},
    }[style]
    assert read(api, query) == list(range(count))


@pytest.mark.parametrize("has_total", [False, True])
@pytest.mark.parametrize("count", [5, 95])
@pytest.mark.parametrize("query", [PAGE, "?page={page:0}"])
def test_pages_that_count_from_zero_lose_none(api, query, count, has_total):
    api.first_page, api.rows = 0, api.rows[:count]
    if has_total:
        with_total(api)
    assert sorted(read(api, query)) == list(range(count))


@pytest.mark.parametrize(
    "fault",
    [
        Answer(503),
        page("Back soon"),
        Answer(200, b'{"estabelecimentos": [{"id": 40}'),
        Answer(200, {"success": False, "estabelecimentos": []}),
        Answer(200, {"errors": [{"id": "quota"}]}),
        Answer(200, {"message": "busy"}),
    ],
)
def test_a_failed_page_is_asked_for_again_without_starting_over(api, fault):
    once(api, 40, fault, fault)
    assert read(api, OFFSET) == list(range(95))
    assert api.asked()[:6] == [0, 20, 40, 40, 40, 60]


def test_retry_after_is_obeyed_and_a_cancel_ends_the_wait(api):
    once(api, 40, Answer(429, headers=(("Retry-After", "0.3"),)))
    start = monotonic()
    assert len(read(api, OFFSET)) == 95
    assert monotonic() - start >= 0.3

    def cancel():
        raise KeyboardInterrupt

    once(api, 40, Answer(429, headers=(("Retry-After", "600"),)))
    with pytest.raises(KeyboardInterrupt):
        read(api, OFFSET, on_wait=cancel)


@pytest.mark.parametrize("status", [500, 404, 401])
@pytest.mark.parametrize("query", [OFFSET, PAGE])
def test_an_api_that_dies_midway_is_not_taken_for_ended(api, query, status):
    api.intercept = lambda _: Answer(status) if len(api.requests) > 2 else None
    with pytest.raises(PermanentError, match=f"HTTP {status}"):
        read(api, query)


@pytest.mark.parametrize("has_total", [False, True])
@pytest.mark.parametrize("query", [OFFSET, PAGE])
def test_an_empty_page_in_the_middle_is_not_the_end(api, query, has_total):
    api.wrap = lambda rows, start, _: (
        {"data": [] if start == 40 else rows} | ({"total": 95} if has_total else {})
    )
    with pytest.raises(TransientError):
        read(api, query)


@pytest.mark.parametrize("query", ["?start={offset}", "?p={page}", ""])
def test_a_repeated_page_is_never_published(api, query):
    api.rows = [{"id": None, "n": number} for number in range(95)]
    api.wrap = lambda rows, *_: {"total": 40, "data": rows, "next": "?again"}
    with pytest.raises(PermanentError, match="second page repeats the first"):
        read(api, query)


@pytest.mark.parametrize(
    ("total", "message"),
    [
        (lambda start: 95 + (start > 20), "went from 95 to 96"),
        (lambda _: 100, "total is 100 rows, and its pages gave 95"),
        (lambda _: 40, "total is 40 rows, and its pages gave 60"),
    ],
)
def test_a_total_that_changes_or_is_not_met_is_never_published(api, total, message):
    api.wrap = lambda rows, start, _: {"total": total(start), "data": rows}
    with pytest.raises(TransientError, match=message):
        read(api, OFFSET)


def test_a_row_that_slips_into_the_next_page_is_noticed(api):
    api.intercept = lambda _: api.rows.insert(0, {"id": -1}) if len(api.requests) == 3 else None
    with pytest.raises(TransientError, match="repeats a row"):
        read(api, OFFSET)


@pytest.mark.parametrize("zero", [slice(None), slice(-20, None), slice(20)])
def test_a_page_zero_made_of_other_pages_adds_no_row(api, zero):
    answer = Answer(200, {"estabelecimentos": api.rows[zero]})
    api.intercept = lambda request: answer if request.query["page"] == "0" else None
    assert read(api, PAGE) == list(range(95))


def test_a_limit_on_how_deep_one_may_go_is_not_the_end(api):
    api.intercept = lambda request: Answer(422) if int(request.query["page"]) > 3 else None
    with pytest.raises(PermanentError, match="HTTP 422"):
        read(api, PAGE)


def test_a_page_number_that_counts_rows_is_noticed(api):
    with pytest.raises(PermanentError, match="counts rows and not pages"):
        read(api, "?offset={page}")


def test_an_offset_that_counts_pages_is_noticed(api):
    api.offset_counts_pages = True
    with pytest.raises(PermanentError, match=r"write \{page\}"):
        read(api, "?offset={offset}")


@pytest.mark.parametrize(
    "sign", [{"total": 95}, {"has_more": True}, {"next_cursor": "abc"}, {"total_pages": 5}]
)
def test_more_rows_with_no_way_to_them_is_an_error(api, sign):
    api.wrap = lambda rows, *_: {"data": rows, **sign}
    with pytest.raises(PermanentError, match=r"Put \{offset\} or"):
        read(api)


def test_one_page_that_says_nothing_of_others_gets_a_warning(api):
    assert len(read(api)) == 20
    assert "no total and no link" in api.warnings[0]


def test_an_endless_api_is_refused_at_a_stated_limit(api, monkeypatch):
    monkeypatch.setattr(tally, "MAX_PAGES", 3)
    with pytest.raises(PermanentError, match="more than the 3 pages"):
        read(api, OFFSET)
    api.wrap = lambda rows, start, _: {"data": [], "next": f"?offset={start + 1}"}
    with pytest.raises(PermanentError, match="empty pages"):
        read(api)


def test_a_key_goes_to_its_own_host_and_no_other(api):
    with PagedApi() as other:
        keys = json.dumps({api.url: "X-Api-Key: s3cr3t"})
        api.wrap = lambda rows, _, url: {"data": rows, "next": f"{other.url}/?offset=20"}
        other.wrap = lambda rows, start, url: {
            "data": rows,
            "next": f"{api.url}/moved" if start == 20 else url,
        }
        api.intercept = lambda r: redirect(f"{other.url}/?offset=40") if "moved" in r.path else None
        assert len(read(api, origin_keys=keys)) == 95
        assert [request.headers["x-api-key"] for request in api.requests] == ["s3cr3t"] * 2
        assert other.saw("s3cr3t") == []


@pytest.mark.parametrize(
    "keys", ["s3cr3t", '["s3cr3t"]', '{"http://h": "s3cr3t"}', '{"h": "a: s3cr3t"}']
)
def test_a_wrong_key_setting_is_explained_and_not_shown(api, keys):
    with pytest.raises(PermanentError, match="Write it as") as raised:
        read(api, origin_keys=keys)
    assert "s3cr3t" not in str(raised.value)


def test_the_size_of_the_pages_makes_no_new_unit_and_a_filter_does():
    def unit(query):
        [found] = list_units(f"api+https://h/v1/cases?{query}", None)
        assert relist(found, None, Settings(), False) == found
        return found

    same = ["uf=AC", "limit=5&offset={offset}&uf=AC", "uf=AC&p=%7Bpage%7D&api_key=s3cr3t"]
    assert {(each.id, each.dataset, each.name) for each in map(unit, same)} == {
        ("api+https://h/v1/cases?uf=AC", "h/v1-cases", "cases-uf_AC")
    }
    assert unit("uf=RJ").id != unit("uf=AC").id
    assert "s3cr3t" not in repr(unit(same[2]))


@pytest.mark.parametrize("count", [0, 1, 15, 20, 21, 95])
@pytest.mark.parametrize("counts_pages", [False, True])
@pytest.mark.parametrize("refuses_large_limit", [False, True])
def test_demas_gives_every_row_whatever_its_offset_means(
    api, count, counts_pages, refuses_large_limit
):
    api.offset_counts_pages, api.rows = counts_pages, api.rows[:count]
    if refuses_large_limit:
        api.intercept = lambda request: Answer(400) if int(request.query["limit"]) > 20 else None
    assert read(api, uri="demas:cnes/estabelecimentos") == list(range(count))
    assert {request.path for request in api.requests} == {"/cnes/estabelecimentos"}


def test_demas_gets_its_filters_and_a_misspelt_one_is_named(api):
    parameters = [{"name": name} for name in ("codigo_uf", "status", "limit", "offset")]
    description = {"paths": {"/cnes/estabelecimentos": {"get": {"parameters": parameters}}}}
    api.put("/static/swagger.json", json.dumps(description))
    read(api, uri="demas:cnes/estabelecimentos?status=1&codigo_ufs=14")
    assert all(request.query["status"] == "1" for request in api.requests[1:])
    [warning] = api.warnings
    assert "no filter 'codigo_ufs'" in warning
    assert "Did you mean codigo_uf?" in warning


@pytest.mark.parametrize(
    "uri",
    [
        "demas:",
        "demas:../x",
        "demas:a?offset=2",
        "demas:a?limit=0",
        "api+http://h/{page}?o={offset}",
    ],
)
def test_a_wrong_source_is_refused_before_any_request(uri):
    with pytest.raises(UsageError):
        parse_source(uri)

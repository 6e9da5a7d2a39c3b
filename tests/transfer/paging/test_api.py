"""An API gives each of its rows once, or nothing at all."""

import hashlib
import json
import random
from contextlib import closing
from time import monotonic

import pytest

from ingest.core.errors import PermanentError, TransientError, UsageError
from ingest.core.findings import doubts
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


def read(api, query="", uri=None, on_wait=lambda: None, known=None, **settings):
    """The first field of each row. What was found is left in `api.findings`."""
    settings = Settings(max_retry_delay=0, demas_url=api.url, **settings)
    source, policy = parse_source(uri or f"api+{api.url}/v1/cases{query}"), AddressPolicy()
    with closing(Network(settings, LineSlots(1))) as network:
        [unit] = source.units(network.client(policy), settings, False)
        transport = network.transport(unit.files[0].url, policy)
        context = RequestContext(policy, on_wait=on_wait, known_sha256=known)
        with transport.open(unit.files[0], context) as body:
            chunks = list(body.chunks)
    api.findings = [*unit.findings, *body.findings]
    api.sha256 = hashlib.sha256(b"".join(chunks)).hexdigest()
    return [next(iter(row.values())) for chunk in chunks for row in json.loads(chunk)]


def doubted(api):
    return [each.code for each in doubts(api.findings)]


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
    "FHIR": lambda rows, _, url: {
        "link": [{"relation": "self", "url": "x"}, *[{"relation": "next", "url": url}] * bool(url)],
        "entry": rows,
    },
    "Hydra": lambda rows, _, url: {"hydra:member": rows, "hydra:view": {"hydra:next": url}},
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
    assert (read(api), api.findings) == (list(range(95)), [])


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
        Answer(200, {"timed_out": True, "estabelecimentos": [{"id": 41}]}),
        Answer(200, {"_shards": {"total": 5, "failed": 2}, "estabelecimentos": [{"id": 41}]}),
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
    with pytest.raises(TransientError, match="rows moved"):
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
    api.wrap = lambda *_: {"data": api.rows[:20], **sign}
    with pytest.raises(PermanentError, match=r"\{cursor\}"):
        read(api)


def heeds_only(api, name, refuses_others=False):
    """The API's one parameter, which counts pages or rows as its name says."""

    def intercept(request):
        value, others = request.query.get(name), request.query.keys() - {name}
        request.query.clear()
        if value:
            request.query["page" if name.startswith("pag") else "offset"] = value
        return Answer(400) if others and refuses_others else None

    api.intercept = intercept


@pytest.mark.parametrize("is_strict", [False, True])
@pytest.mark.parametrize("count", [20, 30, 95])
@pytest.mark.parametrize(
    ("name", "first_page"), [("offset", 1), ("$offset", 1), ("pagina", 1), ("page", 0)]
)
def test_the_parameter_that_turns_the_pages_is_found(api, name, first_page, count, is_strict):
    api.rows, api.first_page = api.rows[:count], first_page
    heeds_only(api, name, is_strict)
    assert (sorted(read(api)), doubted(api)) == (list(range(count)), [])


def test_a_full_page_with_no_way_to_the_next_is_a_doubt(api):
    api.wrap = lambda *_: {"pageSize": 37, "data": api.rows[:37]}
    assert (len(read(api)), doubted(api)) == (37, ["one-page"])


@pytest.mark.parametrize("sign", [{"temMais": True}, {"qtdTotal": 95}, {"isLast": False}])
def test_a_reply_that_says_more_and_heeds_no_parameter_fails(api, sign):
    api.wrap = lambda *_: {**sign, "data": api.rows[:37]}
    with pytest.raises(PermanentError, match="gives no link"):
        read(api)


def test_page_zero_may_say_that_there_is_more(api):
    api.first_page = 0
    api.wrap = lambda rows, start, _: {"content": rows, "last": start + 20 >= len(api.rows)}
    assert (sorted(read(api, PAGE)), doubted(api)) == (list(range(95)), [])


def test_a_whole_table_that_heeds_no_parameter_costs_one_more_request(api):
    api.wrap = lambda *_: api.rows[:20]
    assert (len(read(api)), doubted(api), len(api.requests)) == (20, [], 2)


@pytest.mark.parametrize("query", ["", PAGE])
def test_the_world_bank_s_pair_of_paging_and_rows_is_read(api, query):
    heeds_only(api, "page")
    api.wrap = lambda rows, *_: [{"pages": 5, "per_page": "20", "total": 95}, rows or None]
    assert read(api, query) == list(range(95))


@pytest.mark.parametrize("query", ["", OFFSET, PAGE])
def test_no_content_is_an_empty_page(api, query):
    api.wrap = lambda rows, *_: rows or Answer(204)
    assert read(api, query) == list(range(95))
    api.rows.clear()
    assert read(api, query) == []


@pytest.mark.parametrize("past_the_window", [Answer(400), {"hits": {"hits": []}}])
def test_a_search_that_stopped_counting_must_give_more_than_it_counted(api, past_the_window):
    def window(rows_in_it):
        total = {"value": 40, "relation": "gte"}
        api.wrap = lambda rows, start, _: (
            {"hits": {"total": total, "hits": rows[: rows_in_it - start]}}
            if start < rows_in_it
            else past_the_window
        )

    window(40)
    with pytest.raises(PermanentError, match=r"HTTP 400|more than 40 rows"):
        read(api, OFFSET)
    window(100)
    assert read(api, OFFSET) == list(range(95))


@pytest.mark.parametrize("flag", ["has_more", "exceededTransferLimit"])
@pytest.mark.parametrize("query", [OFFSET, PAGE])
def test_a_last_page_that_says_there_is_more_is_not_the_end(api, query, flag):
    def ends_with(reply):
        api.wrap = lambda rows, start, _: (
            {"data": rows[: 60 - start], flag: True} if start < 60 else reply
        )

    for reply in ({"data": [], flag: True}, {"data": []}, Answer(404)):
        ends_with(reply)
        with pytest.raises(TransientError, match="said that it has more after 60 rows"):
            read(api, query)
    ends_with({"data": [], flag: False})
    assert (len(read(api, query)), doubted(api)) == (60, ["one-page"])
    api.wrap = lambda rows, _, url: {"data": rows, flag: bool(url)}
    assert (len(read(api, query)), doubted(api)) == (95, [])


STYLES = {
    OFFSET: lambda rows, *_: rows,
    PAGE: lambda rows, *_: rows,
    "": lambda rows, _, url: {"data": rows, "next": url},
}


@pytest.mark.parametrize("requests_lost", [1, 2, 100])
@pytest.mark.parametrize("query", STYLES)
def test_an_app_that_loses_its_database_has_not_ended(api, query, requests_lost):
    api.wrap, empty = STYLES[query], Answer(200, STYLES[query]([], 0, None))
    api.intercept = lambda _: empty if 3 < len(api.requests) <= 3 + requests_lost else None
    with pytest.raises((TransientError, PermanentError), match="the API"):
        read(api, query)


MOVES = {
    "shuffled": lambda rows: random.Random(1).shuffle(rows),
    "deleted and added": lambda rows: rows.append({**rows.pop(25), next(iter(rows[0])): 999}),
    "edited, so sorted last": lambda rows: rows.append({**rows.pop(3), "city": "Natal"}),
    "swapped": lambda rows: rows.__setitem__(slice(5, 76, 70), [rows[75], rows[5]]),
}


@pytest.mark.parametrize("key", ["id", "cnes"])
@pytest.mark.parametrize("query", STYLES)
@pytest.mark.parametrize("move", MOVES)
def test_rows_that_move_during_the_walk_are_noticed_though_the_total_is_met(api, move, query, key):
    api.rows = [{key: number, "city": "Maceió"} for number in range(95)]
    api.wrap = lambda rows, _, url: {"total": 95, "data": rows, "next": url}
    api.intercept = lambda _: MOVES[move](api.rows) if len(api.requests) == 4 else None
    with pytest.raises(TransientError, match="rows moved"):
        read(api, query)


@pytest.mark.parametrize("query", STYLES)
@pytest.mark.parametrize("pages_read", [2, 11, 30])
@pytest.mark.parametrize("key", ["id", "cnes"])
def test_a_row_deleted_in_a_long_walk_with_no_total_costs_no_other(api, query, pages_read, key):
    def delete_last_row_given(_):
        if len(api.requests) == pages_read + 1:
            api.rows.remove(given[-1])

    def wrap(rows, start, url):
        given.extend(rows)
        return STYLES[query](rows, start, url)

    given, api.rows = [], [{key: number} for number in range(601)]
    api.wrap, api.intercept = wrap, delete_last_row_given
    with pytest.raises(TransientError, match="rows moved"):
        read(api, query)


@pytest.mark.parametrize("count", [160, 161, 179, 2000])
def test_a_long_walk_by_offset_with_no_total_is_not_read_twice(api, count):
    api.rows = [{"id": number, "note": "}, {"} for number in range(count)]
    api.wrap = lambda rows, *_: {"count": len(rows), "data": rows}
    assert (read(api, OFFSET), api.findings) == (list(range(count)), [])
    assert len(api.requests) <= count / 19 + 20


def test_an_api_that_rounds_its_offset_to_a_page_gives_every_row(api):
    api.rows = [{"id": number} for number in range(400)]
    api.wrap = lambda _, start, __: api.rows[start - start % 20 :][:20]
    assert read(api, OFFSET) == list(range(400))


@pytest.mark.parametrize("key", ["id", "cnes"])
def test_pages_that_always_overlap_are_in_doubt(api, key):
    with_total(api)
    api.rows = [{key: number} for start in (0, 12, 24, 36) for number in range(start, start + 20)]
    assert (len(read(api, OFFSET)), doubted(api)) == (80, ["rows-moved"])


@pytest.mark.parametrize("key", ["id", "cnes"])
@pytest.mark.parametrize("query", STYLES)
def test_edits_during_the_walk_are_no_fault(api, query, key):
    def edit(_):
        for row in api.rows[0], api.rows[30], api.rows[-1]:
            row["beds"] += 1

    api.rows = [{key: number, "beds": 0} for number in range(95)]
    api.wrap, api.intercept = STYLES[query], edit
    assert (read(api, query), doubted(api)) == (list(range(95)), [])


@pytest.mark.parametrize("query", STYLES)
def test_equal_rows_with_no_id_are_all_kept(api, query):
    ages = random.Random(1).choices(range(30), k=95)
    api.rows, api.wrap = [{"age": age} for age in ages], STYLES[query]
    assert (read(api, query), doubted(api)) == (ages, [])


def test_no_page_is_read_again_when_the_lake_has_these_very_pages(api):
    with_total(api)
    read(api, OFFSET)
    api.requests.clear()
    read(api, OFFSET, known=api.sha256)
    assert api.asked() == [0, 20, 40, 60, 80, 95]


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
        assert {request.headers["x-api-key"] for request in api.requests} == {"s3cr3t"}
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
    [found] = doubts(api.findings)
    assert "no filter 'codigo_ufs'" in found.cause
    assert "Did you mean codigo_uf?" in found.remedy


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

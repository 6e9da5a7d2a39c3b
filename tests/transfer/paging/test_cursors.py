"""An API with a cursor gives each of its rows once, or nothing at all."""

from base64 import b64decode, b64encode

import pytest

from ingest.core.errors import PermanentError, TransientError, UsageError
from ingest.sources.registry import parse_source
from tests.support.origins.api import SearchApi
from tests.support.origins.portals import Answer, Site
from tests.transfer.paging.test_api import doubted, read

ALL = list(range(95))
IDS = [f"{number:04}" for number in ALL]
STYLES = {
    "Slack": (
        "cursor",
        lambda rows, at: {"items": rows, "response_metadata": {"next_cursor": at or ""}},
    ),
    "Google": (
        "pageToken",
        lambda rows, at: {"items": rows} | ({"nextPageToken": at} if at else {}),
    ),
    "own name": ("next_token", lambda rows, at: {"data": rows, "meta": {"next_token": at}}),
    "Relay": (
        "after",
        lambda rows, at: {
            "data": rows,
            "pageInfo": {"endCursor": at or "end", "hasNextPage": bool(at)},
        },
    ),
    "Facebook": ("after", lambda rows, at: {"data": rows, "paging": {"cursors": {"after": at}}}),
    "plain": ("cursor", lambda rows, at: {"total": 95, "results": rows, "cursor": at}),
    "next": ("cursor", lambda rows, at: {"results": rows, "next_cursor": at, "has_more": bool(at)}),
    "zero": ("cursor", lambda rows, at: {"results": rows, "next_cursor": at or 0}),
    "header": ("cursor", lambda rows, at: Answer(200, rows, (("X-Next-Cursor", at or ""),))),
}


class CursorApi(Site):
    """Its cursors start with a slash and hold signs that need escaping."""

    def __init__(self):
        super().__init__()
        self.rows = [{"id": number, "city": "Maceió"} for number in ALL]
        self.parameter, self.wrap = STYLES["next"]

    def route(self, request):
        given = request.query.get(self.parameter)
        start = b64decode(given)[3] if given else 0
        at = b64encode(b"\xff\xef\xbe" + bytes([start + 20])).decode()
        reply = self.wrap(self.rows[start : start + 20], at if start + 20 < 95 else None)
        return reply if isinstance(reply, Answer) else Answer(200, reply)


@pytest.fixture
def api():
    with CursorApi() as api:
        yield api


@pytest.fixture
def search():
    with SearchApi() as api:
        yield api


def hits(api, query=""):
    return read(api, uri=f"api+{api.url}/cases-*/_search?size=20{query}")


def at_request(api, number, act):
    api.intercept = lambda request: act(request) if len(api.requests) == number else None


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("is_named", [False, True])
def test_cursor_is_followed_to_the_end(api, style, is_named):
    api.parameter, api.wrap = STYLES[style]
    assert read(api, f"?{api.parameter}={{cursor}}&a=1" if is_named else "") == ALL
    assert not api.findings


def test_unusual_parameter_is_asked_for_and_then_is_the_same_unit(api):
    api.parameter, api.wrap = "marca", STYLES["Facebook"][1]
    with pytest.raises(PermanentError, match=r"paging.cursors.after.*\{cursor\}"):
        read(api)
    assert read(api, "?marca={cursor}") == ALL
    plain, named = (parse_source(f"api+{api.url}/a{query}") for query in ("", "?marca={cursor}"))
    assert next(plain.units(None, None, False)).id == next(named.units(None, None, False)).id
    with pytest.raises(PermanentError, match="repeats the first"):
        read(api, "?wrong={cursor}")
    with pytest.raises(UsageError, match="value of a parameter"):
        parse_source(f"api+{api.url}/{{cursor}}")


def test_unusual_field_is_a_doubt_until_it_is_named(api):
    api.wrap = lambda rows, at: {"data": rows, "resto": {"lugar": at}}
    read(api, "?cursor={cursor}")
    assert doubted(api) == ["one-page"]
    assert (read(api, "?cursor={cursor:resto.lugar}"), api.findings) == (ALL, [])


def test_cursor_may_be_a_field_of_the_last_row(api):
    def route(request):
        start = int(request.query.get("since", -1)) + 1
        return Answer(200, api.rows[start : start + 20])

    api.route = route
    assert (read(api, "?since={cursor:id}"), api.findings) == (ALL, [])


def test_failed_page_is_asked_again_and_an_expired_cursor_starts_over(api):
    at_request(api, 3, lambda _: Answer(503))
    assert read(api) == ALL
    at_request(api, len(api.requests) + 3, lambda _: Answer(410))
    with pytest.raises(TransientError, match="expired"):
        read(api)


@pytest.mark.parametrize("ending", [{"has_more": True}, {"total": 95}])
def test_cursor_that_stops_early_publishes_nothing(api, ending):
    api.wrap = lambda rows, at: (
        {"data": rows, "next_cursor": None if rows[0]["id"] else at} | ending
    )
    with pytest.raises(TransientError):
        read(api)


def test_row_that_comes_again_after_an_edit_is_a_doubt(api):
    api.rows[-1] = {"id": 3, "city": "Natal"}
    read(api)
    assert doubted(api) == ["rows-moved"]


def test_cursor_that_keeps_its_own_place_is_unproven_without_a_total(api):
    pages = iter([api.rows[:20], api.rows[20:40], api.rows[40:], []])
    api.route = lambda _: Answer(200, {"data": next(pages), "scroll_id": "same"})
    assert (read(api), doubted(api)) == (ALL, ["unproven"])


def test_search_is_scrolled_and_the_scroll_is_freed(search):
    assert (hits(search), search.findings, search.scrolls) == (IDS, [], {})


@pytest.mark.parametrize("forbidden", ["scroll", "/_search/scroll"])
def test_search_after_does_not_skip_rows_that_tie(search, forbidden):
    search.forbids = [forbidden]
    assert (hits(search, "&sort=day:asc"), search.findings) == (IDS, [])


def test_search_that_cannot_break_ties_publishes_nothing(search):
    search.forbids = ["scroll", '"_id"']
    with pytest.raises(TransientError, match="total is 95"):
        hits(search, "&sort=day:asc")


def test_page_of_a_scroll_that_is_lost_on_the_way_publishes_nothing(search):
    at_request(search, 3, lambda request: search.route(request) and Answer(502))
    with pytest.raises(TransientError, match="total is 95 rows, and its pages gave 75"):
        hits(search)


def test_expired_scroll_publishes_nothing(search):
    at_request(search, 4, lambda _: search.scrolls.clear())
    with pytest.raises(TransientError, match="expired"):
        hits(search)


@pytest.mark.parametrize("count", [0, 1, 20, 40])
def test_search_may_end_at_any_row(search, count):
    del search.rows[count:]
    assert (hits(search), search.findings) == (IDS[:count], [])

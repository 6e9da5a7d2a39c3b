"""A search of Elasticsearch or OpenSearch, past the 10,000 rows that its offsets can reach.

A scroll reads one snapshot of the index. Where it is forbidden, `search_after` reads the live one.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, urlencode

from ingest.core.errors import PermanentError, TransientError
from ingest.transfer.paging.fetcher import Fetcher, NoPageError
from ingest.transfer.paging.page import ApiPage

_SEARCH = re.compile(r"(?P<site>https?://[^/?]+(?:/[^?]*?)??)(?:/[^/?]+)?/_search/?(?:\?.*)?")
_PAGE_ROWS = 1000
_KEEP_ALIVE = "5m"


class Search:
    """Make one with `start`. `first` is its first page."""

    first: ApiPage
    _second: ApiPage | None = None

    def __init__(self, site: str, url: str, fetcher: Fetcher) -> None:
        self._fetcher = fetcher
        self._scroll_url = f"{site}/_search/scroll"
        self._address, _, query = url.partition("?")
        pairs = parse_qsl(query, keep_blank_values=True)
        own = {"source", "source_content_type", "sort", "scroll", "size", "track_total_hits"}
        self._pairs = [pair for pair in pairs if pair[0] not in own]
        self._body = _body_of(dict(pairs))
        self._keep_alive = dict(pairs).get("scroll") or _KEEP_ALIVE
        self.is_scroll = False

    @classmethod
    def start(cls, url: str, fetcher: Fetcher) -> "Search | None":
        """None if the address is no search, or its server gives neither kind of cursor."""
        if not (found := _SEARCH.fullmatch(url)):
            return None
        search = cls(found["site"], url, fetcher)
        if any(name == "from" and value != "0" for name, value in search._pairs):
            return None
        return search if search._open_scroll() or search._open_sorted() else None

    def pages(self) -> Iterator[ApiPage]:
        """The caller compares their rows with the total, which shows any page that was lost."""
        page = self.first
        try:
            while page.rows:
                yield page
                turn = self._scroll if self.is_scroll else self._after
                page, self._second = self._second or turn(page), None
        except NoPageError as error:
            raise TransientError(
                f"the search was lost halfway (HTTP {error.status}). It may have expired."
            ) from None
        finally:
            if self.is_scroll:
                self._fetcher.discard(self._scroll_url, {"scroll_id": [_scroll_id(page)]})

    def _open_scroll(self) -> bool:
        """A gateway may let a scroll begin, and refuse its second page."""
        with suppress(NoPageError):
            self.first = self._search(self._body, ("scroll", self._keep_alive))
            if _scroll_id(self.first):
                self._second, self.is_scroll = self._scroll(self.first), True
        return self.is_scroll

    def _open_sorted(self) -> bool:
        """Rows that tie would be skipped, so the last key is `_id`, where the server allows it."""
        asked = self._body.get("sort", [])
        for sort in ([*asked, {"_id": "asc"}], [*asked, "_doc"]):
            self._body["sort"] = sort
            with suppress(NoPageError):
                self.first = self._search(self._body)
                return all("sort" in row for row in self.first.rows)
        return False

    def _scroll(self, last: ApiPage) -> ApiPage:
        scroll_id = _scroll_id(last) or _scroll_id(self.first)
        body = {"scroll": self._keep_alive, "scroll_id": scroll_id}
        return self._fetcher.get(self._scroll_url, body=body)

    def _after(self, last: ApiPage) -> ApiPage:
        # From the text, since `rows` have their numbers as strings.
        place = json.loads(last.text, strict=False)[-1].get("sort")
        return self._search(self._body | {"search_after": place})

    def _search(self, body: dict[str, Any], *more: tuple[str, str]) -> ApiPage:
        url = f"{self._address}?{urlencode([*self._pairs, *more])}".removesuffix("?")
        return self._fetcher.get(url, body=body)


def _body_of(parameters: dict[str, str]) -> dict[str, Any]:
    """`source` is Elasticsearch's own way to put a request's body in its address."""
    try:
        body = {"size": _PAGE_ROWS, **json.loads(parameters.get("source", "{}"))}
        body["size"] = int(parameters.get("size", body["size"]))
    except (ValueError, TypeError):
        raise PermanentError("its `source` must be a JSON object, and `size` a number.") from None
    keys = [key.partition(":") for key in parameters.get("sort", "").split(",") if key]
    given = body.pop("sort", [])
    sort = given if isinstance(given, list) else [given]
    sort += [{name: order} if order else name for name, _, order in keys]
    return body | {"track_total_hits": True} | ({"sort": sort} if sort else {})


def _scroll_id(page: ApiPage) -> str:
    return str(page.fields.get("_scroll_id") or "")

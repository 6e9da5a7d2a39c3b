"""The ways from one page to the next. Each yields pages until it is sure that none is left."""

import re
from collections.abc import Generator, Iterator
from contextlib import suppress

from ingest.core.errors import PermanentError, TransientError
from ingest.transfer.paging.fetcher import Fetcher, NoPageError
from ingest.transfer.paging.page import ApiPage
from ingest.transfer.paging.tally import Tally, repeated

_PAGE = re.compile(r"\{page(?::([01]))?\}")
_OFFSET, _EITHER = "{offset}", "{offset_or_page}"
_LIMIT = re.compile(r"(?<=[?&]limit=)[0-9]+")
_SMALLER_LIMITS = (100, 20)
_MOST_EMPTY_PAGES = 20


class Walk:
    """Making one fetches the first page."""

    def __init__(self, url: str, fetcher: Fetcher) -> None:
        self._fetcher = fetcher
        self._url = url
        if _EITHER in url:
            self._resolve_either()
        else:
            self.first = fetcher.get(self._address(self._first_number()))
        self.tally = Tally(self.first)

    @property
    def is_numbered(self) -> bool:
        return _OFFSET in self._url or bool(_PAGE.search(self._url))

    def pages(self) -> Iterator[ApiPage]:
        """Those that have rows. It raises unless they are all of them, each once."""
        if _OFFSET in self._url:
            walk = self._by_offset()
        else:
            walk = self._by_page() if self.is_numbered else self._by_links()
        for page in walk:
            self.tally.add(page)
            if page.rows:
                yield page
        self.tally.check_end()

    def _first_number(self) -> int:
        found = _PAGE.search(self._url)
        return int(found[1] or 1) if found else 0

    def _address(self, number: int) -> str:
        return _PAGE.sub(str(number), self._url.replace(_OFFSET, str(number)))

    def _next(self, url: str) -> ApiPage | None:
        """Once the total is reached, only new rows matter: they would show it to be wrong."""
        if self.tally.is_complete:
            page = self._fetcher.probe(url)
            return None if not page or self.tally.has_seen(page) else page
        try:
            return self._fetcher.get(url)
        except NoPageError as error:
            # After a full page, a 400 is more likely a limit on how deep one may go.
            was_short = len(self.tally.last_rows) < len(self.first.rows)
            may_be_end = was_short or error.status in (404, 416)
            if self.tally.totals or not (self.is_numbered and may_be_end):
                raise
            return None

    def _by_links(self) -> Iterator[ApiPage]:
        page: ApiPage | None = self.first
        empty = 0
        while page:
            yield page
            empty = 0 if page.rows else empty + 1
            link = page.paging.next_link
            # CKAN names a next page for ever.
            is_done = self.tally.is_complete or self.tally.rows in page.paging.totals.values()
            if empty and is_done:
                return
            if link and empty > _MOST_EMPTY_PAGES:
                raise PermanentError(f"the API links to more than {_MOST_EMPTY_PAGES} empty pages.")
            if not link:
                self._refuse_unreachable_pages(page)
            page = self._next(link) if link else None

    def _refuse_unreachable_pages(self, last: ApiPage) -> None:
        is_only_page = last is self.first and (self.tally.totals or last.paging.pages > 1)
        if not self.tally.is_complete and (last.paging.has_more or is_only_page):
            raise PermanentError(
                f"the API has more than these {self.tally.rows:,} rows, and gives no link to them."
                " Put {offset} or {page} in the address, as in ?offset={offset}."
            )

    def _by_offset(self) -> Iterator[ApiPage]:
        """It advances by the rows received, since a server may give fewer than it is asked for."""
        page: ApiPage | None = self.first
        while page and page.rows:
            yield page
            page = self._next(self._address(self.tally.rows))
        if self.tally.rows < 2 or self.tally.totals:
            return
        # With no total, the proof is that the last row is where we counted it, and is the last.
        end = self._fetcher.get(self._address(self.tally.rows - 1))
        if not end.rows:
            raise PermanentError(
                f"the API has no row at offset {self.tally.rows - 1:,}, so it may count pages and"
                " not rows. If so, write {page} in place of {offset}."
            )
        if end.rows[-1] != self.tally.last_rows[-1]:
            raise TransientError(
                f"the API ended at {self.tally.rows:,} rows, and then gave others."
            )

    def _by_page(self) -> Iterator[ApiPage]:
        number = yield from self._pages_from(self._first_number())
        if self.tally.is_complete:
            return
        if self.tally.rows and not self.tally.totals:
            after = self._fetcher.probe(self._address(number + 1))
            if after and after.rows:
                raise TransientError(f"the API has rows after page {number:,}, which gave none.")
        # Most APIs count their pages from 1, and some from 0.
        if "{page}" in self._url:
            zero = self._fetcher.probe(self._address(0))
            if zero and not self._is_from_either_end(zero):
                yield zero

    def _is_from_either_end(self, page: ApiPage) -> bool:
        """For a page 0 that it lacks, an API may give its first rows, its last, or all of them."""
        first, last = self.first.rows, self.tally.last_rows
        return bool(first) and (page.rows[: len(first)] == first or page.rows[-len(last) :] == last)

    def _pages_from(self, number: int) -> Generator[ApiPage, None, int]:
        """Returns the number of the first page that has no rows."""
        page: ApiPage | None = self.first
        while page and page.rows:
            yield page
            number += 1
            page = self._next(self._address(number))
        return number

    def _resolve_either(self) -> None:
        """See whether offset 1 is the second row or the second page. DEMAS may do either."""
        self._url = self._url.replace(_EITHER, _OFFSET)
        self.first = self._first_at_any_limit()
        rows = self.first.rows
        if len(rows) < 2:
            return
        # A server that caps its pages may still multiply the offset by the limit that we give.
        self._url = _LIMIT.sub(str(len(rows)), self._url)
        others = []
        with suppress(NoPageError):
            others = self._fetcher.get(self._address(1)).rows
        if others == rows:
            raise repeated(2)
        if others[: len(rows) - 1] == rows[1:]:
            return
        if sum(row in rows for row in others) > len(rows) / 2:
            raise TransientError("the API's rows changed their order between two requests.")
        self._url = self._url.replace(_OFFSET, "{page:0}")

    def _first_at_any_limit(self) -> ApiPage:
        """Some endpoints refuse a large limit, where others cap it."""
        for smaller in _SMALLER_LIMITS:
            with suppress(NoPageError):
                return self._fetcher.get(self._address(0))
            self._url = _LIMIT.sub(str(smaller), self._url)
        return self._fetcher.get(self._address(0))

"""The ways from one page to the next. Each yields pages until it is sure that none is left."""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress

from ingest.core.errors import PermanentError, TransientError
from ingest.core.findings import Finding, doubt, note
from ingest.core.text import plural
from ingest.transfer.paging import cursors
from ingest.transfer.paging.discovery import USUAL_SIZES, paged_address
from ingest.transfer.paging.elasticsearch import Search
from ingest.transfer.paging.fetcher import Fetcher, NoPageError
from ingest.transfer.paging.page import ApiPage, are_alike
from ingest.transfer.paging.row_keys import SeenPage
from ingest.transfer.paging.tally import CHANGED, Tally, repeated

_PAGE = re.compile(r"\{page(?::([01]))?\}")
_OFFSET, _EITHER = "{offset}", "{offset_or_page}"
_LIMIT = re.compile(r"(?<=[?&]limit=)[0-9]+")
_SMALLER_LIMITS = (100, 20)
_MOST_EMPTY_PAGES = 20
_PAGES_READ_AGAIN = 8
_SORT = "If the API can sort its rows by an id, ask it to."
# A link with one of these names a place, as an offset does. Any other may be a cursor, good once.
_POSITION = re.compile(r"(?i)(offset|skip|start|from|page|pagina|number)(%5D|\])?=[0-9]{1,9}(&|$)")


class Walk:
    """Making one fetches the first page. `findings` grow as the pages are read."""

    def __init__(self, url: str, fetcher: Fetcher) -> None:
        self._fetcher = fetcher
        self._url = url
        self.findings: list[Finding] = []
        # The empty page that ended the walk, if one did.
        self._closing: ApiPage | None = None
        # The page with the highest number, if page 0 was read after it.
        self._highest: ApiPage | None = None
        self._cursor: cursors.PageCursor | None = None
        # The second page, if finding the cursor's parameter has fetched it.
        self._second: ApiPage | None = None
        # The pages whose last row began the next reply, so that none was skipped after them.
        self._joined: set[str] = set()
        self._may_overlap = True
        is_plain = not (self._is_numbered or _EITHER in url or cursors.PLACEHOLDER.search(url))
        self._search = Search.start(url, fetcher) if is_plain else None
        if self._search:
            self.first = self._search.first
        elif _EITHER in url:
            self._resolve_either()
        else:
            self.first = fetcher.get(cursors.first_address(self._address(self._first_number())))
            if not self._is_numbered:
                self._find_way()
        self.tally = Tally(self.first)

    @property
    def _is_numbered(self) -> bool:
        return _OFFSET in self._url or bool(_PAGE.search(self._url))

    def pages(self) -> Iterator[ApiPage]:
        """Those that have rows. It raises unless they are all of them, each once."""
        if self._search:
            walk = self._by_search(self._search)
        elif self._cursor:
            walk = self._by_cursor(self._cursor)
        elif _OFFSET in self._url:
            walk = self._by_offset()
        else:
            walk = self._by_page() if self._is_numbered else self._by_links()
        for page in walk:
            self.tally.add(page)
            if page.rows:
                yield page
        self.tally.check_end()
        self._check_last_page()

    def check_order(self, is_new: bool) -> None:
        """After `pages`. Rows that moved from page to page came twice, or never.

        A result that `is_new` to the lake has some of its pages read again, to see them unmoved.
        """
        keys = self.tally.keys
        pages = keys.pages
        if len(pages) < 2:
            return
        has_places = _POSITION.search(pages[1].url) and not (self._cursor or self._search)
        if is_new and (self._is_numbered or has_places):
            twice = keys.repeated()
            for url, page in self._pages_to_read_again(twice).items():
                if keys.has_moved(page, self._fetcher.get(url), twice):
                    raise TransientError(f"rows moved between its pages. {CHANGED} {_SORT}")
        # Under a cursor, a row that is edited may come again further on.
        is_live = self._cursor or (self._search and not self._search.is_scroll)
        if copies := (is_live and keys.repeated_ids()) or keys.unexplained_copies():
            cause = f"The API gave {plural(copies, 'row')} again on another page, maybe for others."
            self.findings.append(doubt("rows-moved", cause, _SORT))

    def _pages_to_read_again(self, twice: set[int]) -> dict[str, SeenPage]:
        pages = self.tally.keys.pages
        suspects = [page for page in pages if not twice.isdisjoint(page.keys)]
        chosen = [*_spread(suspects), *_spread(pages[:-1])]
        if not self.tally.totals:
            # No total shows a deleted row, and it may have shifted only the page that had it.
            full = pages if self._is_full(self.tally.last) else pages[:-1]
            chosen += [page for page in full if page.url not in self._joined]
        return {page.url: page for page in chosen}

    def _find_way(self) -> None:
        """For an address with no number in it: a cursor, a link, or a parameter to discover."""
        first = self.first
        self._cursor = cursors.named_cursor(self._url, first)
        if self._cursor:
            return
        field, link = cursors.cursor_field(first), first.paging.next_link
        # A cursor that starts with a slash looks like a link.
        if link and not (field and "next" in field.lower() and link.endswith(first.fields[field])):
            return
        if field and (found := cursors.find_cursor(first, field, self._fetcher.probe)):
            self._cursor, self._second = found
        elif not link:
            self._look_for_more()
            is_whole = len(first.rows) in first.paging.totals.values() and not first.paging.has_more
            if field and first.rows and not (self._is_numbered or is_whole):
                raise PermanentError(
                    f"the reply has a cursor in {field!r}, and no usual parameter takes it."
                    " Name that parameter in the address, as in ?after={cursor}."
                )

    def _look_for_more(self) -> None:
        paging, count = self.first.paging, len(self.first.rows)
        most = max(paging.more_than, *paging.totals.values(), 0)
        says_more = paging.has_more or paging.is_full or most > count
        if not count or (
            paging.is_paged and not (says_more or paging.pages > 1 or count in USUAL_SIZES)
        ):
            return
        if url := paged_address(self.first, self._fetcher.probe):
            self._url = url
            self.first = self._fetcher.get(self._address(self._first_number()))
        elif paging.is_full:
            cause = f"The API gave a full page of {plural(count, 'row')}, and no way to the next."
            remedy = "Put {offset}, {page} or {cursor} in the address, as in ?offset={offset}."
            self.findings.append(doubt("one-page", cause, remedy))
        elif not paging.is_paged:
            cause = f"The API gave {plural(count, 'row')}, and no more for an offset or a page."
            self.findings.append(note("one-reply", cause))

    def _check_last_page(self) -> None:
        """A page that says "more" may be the last one given, when an API limits their depth."""
        last, closing = self._highest or self.tally.last, self._closing
        if not (last.paging.flags_more or (closing and closing.paging.flags_more)):
            return
        cause = f"said that it has more after {plural(self.tally.rows, 'row')}, and gave none."
        remedy = "If it limits how deep its pages go, split it with filters."
        # Some say so of every full page, and only the empty one after it says otherwise.
        is_denied = closing and closing.paging.is_paged and not closing.paging.flags_more
        if not (self.tally.is_complete or (is_denied and self._is_full(last))):
            raise TransientError(f"the API {cause} {remedy}")
        self.findings.append(doubt("one-page", f"The API {cause}", remedy))

    def _is_full(self, page: ApiPage) -> bool:
        return page.length >= self.first.length

    def _check_still_answers(self) -> None:
        """An app that has lost its database may give an empty page, as it does at the end."""
        if not (self.tally.rows and self._is_full(self.tally.last)) or self.tally.totals:
            return
        if not self._fetcher.get(self.first.url).rows:
            raise _stopped(self.tally.rows)
        again = self._fetcher.probe(self._closing.url) if self._closing else None
        if again and again.rows:
            raise _stopped(self.tally.rows)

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
            page = self._fetcher.get(url)
        except NoPageError as error:
            # After a full page, a 400 is more likely a limit on how deep one may go.
            was_short = not self._is_full(self.tally.last) and error.status not in (401, 403)
            may_be_end = was_short or error.status in (404, 416)
            if self.tally.totals or not (self._is_numbered and may_be_end):
                raise
            return None
        self._closing = None if page.rows else page
        return page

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
        if empty:
            self._check_still_answers()

    def _refuse_unreachable_pages(self, last: ApiPage) -> None:
        is_only_page = last is self.first and (self.tally.totals or last.paging.pages > 1)
        if not self.tally.is_complete and (last.paging.has_more or is_only_page):
            raise PermanentError(
                f"the API has more than these {self.tally.rows:,} rows, and gives no link to them."
                " Put {offset}, {page} or {cursor} in the address, as in ?offset={offset}."
            )

    def _by_cursor(self, cursor: cursors.PageCursor) -> Iterator[ApiPage]:
        page: ApiPage | None = self.first
        sent, empty, is_stateful = None, 0, False
        while page:
            yield page
            self._closing, empty = (None, 0) if page.rows else (page, empty + 1)
            value = cursor.value_in(page)
            if not value or (empty and (value == sent or self.tally.is_complete)):
                break
            if empty > _MOST_EMPTY_PAGES:
                raise PermanentError(f"the API gave more than {_MOST_EMPTY_PAGES} empty pages.")
            is_stateful, sent = is_stateful or value == sent, value
            page, self._second = self._second or self._at_cursor(cursor.address(value)), None
        if not self.tally.totals:
            self._check_cursor_end(cursor, is_stateful)

    def _at_cursor(self, url: str) -> ApiPage | None:
        try:
            return self._next(url)
        except NoPageError as error:
            raise TransientError(
                f"the API refused its own cursor (HTTP {error.status}). It may have expired."
            ) from None

    def _check_cursor_end(self, cursor: cursors.PageCursor, is_stateful: bool) -> None:
        """With no total to prove the rows."""
        if self.tally.rows and not cursor.is_known_to(self.first):
            cause = "No cursor was found in the API's reply, so it may have more rows."
            remedy = "Name the cursor's field in the address, as in ?after={cursor:meta.next}."
            self.findings.append(doubt("one-page", cause, remedy))
        if is_stateful:
            cause = "The API keeps its place by itself and gives no total, so a page could be lost."
            self.findings.append(doubt("unproven", cause))
        elif self._closing and self.tally.rows and not self._fetcher.get(self.first.url).rows:
            raise _stopped(self.tally.rows)

    def _by_search(self, search: Search) -> Iterator[ApiPage]:
        yield from search.pages()
        if not self.first.paging.totals:
            cause = "The search gave no exact total, so nothing shows that these are all its rows."
            self.findings.append(doubt("unproven", cause))
        elif self.tally.rows > max(self.first.paging.totals.values()):
            raise TransientError(f"the search gave more rows than its total. {CHANGED}")

    def _by_offset(self) -> Iterator[ApiPage]:
        """It advances by the rows received, since a server may give fewer than it is asked for."""
        page: ApiPage | None = self.first
        while page and page.rows:
            yield page
            page = self._overlapping(page) or self._next(self._address(self.tally.rows))
        if self.tally.rows < 2 or self.tally.totals:
            return
        # With no total, the proof is that the last row is where we counted it, and is the last.
        end = self._fetcher.get(self._address(self.tally.rows - 1))
        if not (end.rows or self._fetcher.get(self.first.url).rows):
            raise _stopped(self.tally.rows)
        if not end.rows:
            raise PermanentError(
                f"the API has no row at offset {self.tally.rows - 1:,}, so it may count pages and"
                " not rows. If so, write {page} in place of {offset}."
            )
        if self.tally.keys.of(end.rows[-1]) != self.tally.keys.of(self.tally.last.rows[-1]):
            raise TransientError(
                f"the API ended at {self.tally.rows:,} rows, and then gave others."
            )

    def _overlapping(self, last: ApiPage) -> ApiPage | None:
        """The next page, asked for from the last row of this one. None if it does not join it.

        This spares a long walk with no total from being read twice.
        """
        tally = self.tally
        if tally.totals or tally.pages < _PAGES_READ_AGAIN or not self._may_overlap:
            return None
        with suppress(NoPageError):
            page = self._fetcher.get(self._address(tally.rows - 1))
            if page.length > 1 and tally.keys.of(page.rows[0]) == tally.keys.of(last.rows[-1]):
                self._joined.add(last.url)
                return page.without_first_row()._replace(url=self._address(tally.rows))
        self._may_overlap = False
        return None

    def _by_page(self) -> Iterator[ApiPage]:
        number = yield from self._pages_from(self._first_number())
        if self.tally.is_complete:
            return
        self._check_still_answers()
        if self.tally.rows and not self.tally.totals:
            after = self._fetcher.probe(self._address(number + 1))
            if after and after.rows:
                raise TransientError(f"the API has rows after page {number:,}, which gave none.")
        # Most APIs count their pages from 1, and some from 0.
        if "{page}" in self._url:
            zero = self._fetcher.probe(self._address(0))
            if zero and not self._is_from_either_end(zero):
                self._highest = self.tally.last
                yield zero

    def _is_from_either_end(self, page: ApiPage) -> bool:
        """For a page 0 that it lacks, an API may give its first rows, its last, or all of them."""
        last = self.tally.last.rows
        return bool(last) and (page.is_like(self.first) or are_alike(page.rows[-len(last) :], last))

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


def _spread(pages: Sequence[SeenPage]) -> Sequence[SeenPage]:
    return pages[:: -(-len(pages) // _PAGES_READ_AGAIN) or 1]


def _stopped(rows: int) -> TransientError:
    return TransientError(
        f"the API stopped giving rows after {rows:,}, though it had not reached their end."
    )

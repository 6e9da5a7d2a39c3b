"""Proof that an API's pages hold each row once, as far as the pages can show it."""

from ingest.core.errors import PermanentError, TransientError
from ingest.transfer.paging.page import ApiPage
from ingest.transfer.paging.row_keys import RowKeys

MAX_PAGES = 100_000

CHANGED = "The data may have changed while it was read."


class Tally:
    """A number that equals the length of every page counts that page. Any other is the total."""

    def __init__(self, first: ApiPage) -> None:
        self.rows = self.pages = 0
        self._first = first
        self._stated = {key: n for key, n in first.paging.totals.items() if n >= len(first.rows)}
        self._of_one_page = {key for key, n in self._stated.items() if n == len(first.rows)}
        self._digests: set[bytes] = set()
        self.keys = RowKeys(first)
        self.last = first

    @property
    def totals(self) -> list[int]:
        return [number for key, number in self._stated.items() if key not in self._of_one_page]

    @property
    def is_complete(self) -> bool:
        return self.rows in self.totals

    def has_seen(self, page: ApiPage) -> bool:
        return page.digest in self._digests

    def add(self, page: ApiPage) -> None:
        if not page.rows:
            return
        self._check_new(page)
        self._check_totals(page)
        self._digests.add(page.digest)
        self.keys.add(page)
        self.last = page
        self.rows += len(page.rows)
        self.pages += 1
        if self.totals and self.rows > max(self.totals):
            raise self._mismatch()
        if self.pages > MAX_PAGES:
            raise PermanentError(
                f"the API has more than the {MAX_PAGES:,} pages that one source may have."
                " Ask for larger pages, or split it with filters."
            )

    def check_end(self) -> None:
        if self.totals and not self.is_complete:
            raise self._mismatch()
        if (floor := self._first.paging.more_than) and self.rows <= floor:
            raise PermanentError(
                f"the API has more than {floor:,} rows, and its pages gave {self.rows:,}."
                " Split it with filters, in a template."
            )
        stated = self._first.paging.pages
        if not self.totals and self.rows and self.pages < stated:
            raise TransientError(f"the API gave {self.pages:,} of its {stated:,} pages. {CHANGED}")

    def _check_new(self, page: ApiPage) -> None:
        if self.has_seen(page):
            raise repeated(self.pages + 1)
        before = self.last.rows if self.pages else []
        if len(before) > 2 and page.rows[: len(before) - 1] == before[1:]:
            raise PermanentError(
                "each page starts one row after the last, so the API counts rows and not pages."
                " Write {offset} in place of {page}."
            )

    def _check_totals(self, page: ApiPage) -> None:
        for key, first in self._stated.items():
            number = page.paging.totals.get(key, first)
            if number != page.length:
                self._of_one_page.discard(key)
            if number != first and key not in self._of_one_page:
                raise TransientError(
                    f"the API's total went from {first:,} to {number:,} rows. {CHANGED}"
                )

    def _mismatch(self) -> TransientError:
        return TransientError(
            f"the API's total is {max(self.totals):,} rows, and its pages gave {self.rows:,}."
            f" {CHANGED}"
        )


def repeated(number: int) -> Exception:
    if number > 2:
        return TransientError(f"page {number:,} repeats an earlier page. {CHANGED}")
    return PermanentError(
        "the second page repeats the first, so the API ignores the parameter that should turn its"
        " pages. Check that name. If the API has no pages, mirror its https:// address as a file."
    )

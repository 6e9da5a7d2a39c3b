"""Remembering which rows each page had, to notice rows that moved while the pages were read."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from ingest.transfer.paging.page import ApiPage, Row, is_id, key_field


class SeenPage(NamedTuple):
    """The hashes of its rows' keys and of the whole rows: 16 bytes for each row."""

    url: str
    keys: Sequence[int]
    contents: Sequence[int]


class RowKeys:
    """A row's key is a field that tells the first page's rows apart, or else the whole row."""

    def __init__(self, first: ApiPage) -> None:
        self.pages: list[SeenPage] = []
        self._field = key_field(first.rows)
        self._has_ids = bool(self._field and is_id(self._field))

    def of(self, row: Row) -> int:
        return hash(repr(row.get(self._field, row) if self._field else row))

    def add(self, page: ApiPage) -> None:
        keys, contents = map(self.of, page.rows), map(hash, map(repr, page.rows))
        self.pages.append(SeenPage(page.url, array("q", keys), array("q", contents)))

    def repeated(self) -> set[int]:
        """The keys that came in more than one page."""
        return set(_repeats(page.keys for page in self.pages))

    def repeated_ids(self) -> int:
        return len(self.repeated()) if self._has_ids else 0

    def has_moved(self, before: SeenPage, now: ApiPage, repeated: set[int]) -> bool:
        """Whether a page that is read again has other rows. An edit leaves each in its place."""
        keys = list(map(self.of, now.rows))[: len(before.keys)]
        if not (lost := set(before.keys).difference(keys)):
            return False
        if self._has_ids or len(keys) < len(before.keys) or not lost.isdisjoint(repeated):
            return True
        if lost == {before.keys[-1]}:  # As when the last row is deleted, and the next moves up.
            return True
        known = set(before.keys)
        return any(key in known and key != old for key, old in zip(keys, before.keys, strict=True))

    def unexplained_copies(self) -> int:
        """How many rows equal one of another page, unless the table may well have equal rows.

        Those of de-identified data have no id, and fall within a page as they do across pages.
        """
        copies = len(_repeats(page.contents for page in self.pages))
        within = any(len(set(page.contents)) < len(page.contents) for page in self.pages)
        return copies if self._has_ids or (not within and copies >= 2 * len(self.pages)) else 0


def _repeats(pages: Iterable[Sequence[int]]) -> list[int]:
    return [a for a, b in pairwise(sorted(chain.from_iterable(map(set, pages)))) if a == b]

"""Merged cells: a sheet keeps their value in the first cell alone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ingest.formats.readers.header_detection import Row, could_be_header, filled
from ingest.formats.workbooks.loader import LoadedSheet, Merge, NumberedRow

_MAX_HEADER_ROWS = 6


class MergedCells:
    """Columns count from the first that the sheet uses, as in its rows."""

    def __init__(self, sheet: LoadedSheet) -> None:
        self._by_top: defaultdict[int, list[Merge]] = defaultdict(list)
        for top, left, bottom, right in sheet.merges:
            if 0 <= left - sheet.left < sheet.width:
                last = min(right - sheet.left, sheet.width - 1)
                self._by_top[top].append(Merge(top, left - sheet.left, bottom, last))
        self.filled_count = 0

    def fill_down(self, rows: Iterable[NumberedRow]) -> Iterator[NumberedRow]:
        """Repeats a value in each row that it spans, and counts the cells filled."""
        self.filled_count = 0
        spanning: dict[int, tuple[int, Any]] = {}
        for number, cells in rows:
            for column, (bottom, value) in list(spanning.items()) if spanning else ():
                if bottom < number:
                    del spanning[column]
                elif cells[column] == "":
                    cells[column] = value
                    self.filled_count += 1
            for merge in self._by_top.get(number, ()):
                if merge.bottom > number and cells[merge.left] != "":
                    spanning[merge.left] = merge.bottom, cells[merge.left]
            yield number, cells

    def spread(self, number: int, row: Row) -> list[str]:
        """A row of a header, with each name over all the columns that it spans."""
        names, end = list(row), -1
        for merge in sorted(self._by_top.get(number, ())):
            for column in range(max(merge.left, end) + 1, merge.right + 1):
                names[column] = names[column] or row[merge.left]
            end = max(end, merge.right)
        return names

    def header_rows(self, found: int, rows: Mapping[int, Row]) -> tuple[int, int]:
        """The first and last of the rows that merged cells tie to the header's row."""
        first = last = found
        while found - first < _MAX_HEADER_ROWS and self._is_tied(first - 1, first - 1, rows):
            first -= 1
        while last - first < _MAX_HEADER_ROWS and self._is_tied(first, last, rows):
            last += 1
        return first, last

    def _is_tied(self, first: int, last: int, rows: Mapping[int, Row]) -> bool:
        """Whether the row after `last` goes on with the header that starts at `first`."""
        above, below = rows.get(last), rows.get(last + 1)
        if not above or not below or not could_be_header(above) or not could_be_header(below):
            return False
        if len(filled(above)) == 1 and above[0]:
            return False  # a title
        merges = [one for top in range(first, last + 1) for one in self._by_top.get(top, ())]
        groups = [one for one in merges if one.bottom == last and _is_group(one, rows, below)]
        reaches_down = any(one.bottom > last and rows[one.top][one.left] for one in merges)
        if reaches_down or not groups:
            return reaches_down
        # Under a name that heads one column, a second row of the header has nothing.
        grouped = {column for one in groups for column in range(one.left, one.right + 1)}
        return not any(name and below[at] for at, name in enumerate(above) if at not in grouped)


def _is_group(merge: Merge, rows: Mapping[int, Row], below: Sequence[str]) -> bool:
    """A name over several columns, each with a name of its own."""
    return (
        bool(rows[merge.top][merge.left]) and len(filled(below[merge.left : merge.right + 1])) > 1
    )

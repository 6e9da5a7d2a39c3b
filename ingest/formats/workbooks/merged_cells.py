"""Merged cells: a sheet keeps their value in the first cell alone."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ingest.formats.tables.sample import MAX_HEADER_ROWS
from ingest.formats.tables.words import Row, could_be_header, filled, is_value, name_key
from ingest.formats.workbooks.loader import LoadedSheet, Merge, NumberedRow

_KEY_NAME = re.compile(r"(cod\w*|code|co|cd|id|ibge|cnes|cnpj|ano|year|mes|month|semana)(\b|_)")


class MergedCells:
    """Columns count from the first that the sheet uses, as in its rows."""

    def __init__(self, sheet: LoadedSheet) -> None:
        self._by_top: defaultdict[int, list[Merge]] = defaultdict(list)
        for top, left, bottom, right in sheet.merges:
            if 0 <= left - sheet.left < sheet.width:
                last = min(right - sheet.left, sheet.width - 1)
                self._by_top[top].append(Merge(top, left - sheet.left, bottom, last))
        self.filled_count = 0

    def fill_down(self, rows: Iterable[NumberedRow], names: Row) -> Iterator[NumberedRow]:
        """Repeats a label in each row that it spans, and counts the cells filled.

        An amount stays in its first row, so that its column adds up.
        """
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
                value = cells[merge.left]
                if merge.bottom > number and _is_label(value, merge.left, names[merge.left]):
                    spanning[merge.left] = merge.bottom, value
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
        while found - first < MAX_HEADER_ROWS and self._is_tied(first - 1, first - 1, rows):
            first -= 1
        while last - first < MAX_HEADER_ROWS and self._is_tied(first, last, rows):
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


def _is_label(value: Any, column: int, name: str) -> bool:
    """Numbers are amounts, apart from codes and years: in the first column, or so named."""
    if isinstance(value, str):
        is_amount = is_value(value) and value[0] != "0" and not re.search("[-/:]", value[1:])
    else:
        is_amount = type(value) in (int, float)
    return value != "" and (not is_amount or column == 0 or bool(_KEY_NAME.match(name_key(name))))


def _is_group(merge: Merge, rows: Mapping[int, Row], below: Sequence[str]) -> bool:
    """A name over several columns, each with a name of its own."""
    return (
        bool(rows[merge.top][merge.left]) and len(filled(below[merge.left : merge.right + 1])) > 1
    )

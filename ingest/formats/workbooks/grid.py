"""A sheet that is put together cell by cell, as HTML and XML 2003 give it."""

import pickle
from pathlib import Path
from typing import Any

from ingest.formats.limits import (
    MAX_ROW_BYTES,
    MAX_SHEET_CELLS,
    check_merges,
    check_width,
    past_limit,
)
from ingest.formats.workbooks.loader import LoadedSheet, Merge, NumberedRow

_BLOCK_CELLS = 1 << 14
_BLOCK_CHARACTERS = 1 << 20


class Grid:
    """Rows go to a file, so that memory does not grow with them."""

    def __init__(self, path: Path) -> None:
        self.row = self.column = self.width = self._rows_filled = 0
        self._path = path
        self._cells: list[Any] = []
        self._block: list[NumberedRow] = []
        self._merges: list[Merge] = []
        self._covered_until: dict[int, int] = {}
        self._row_size = self._block_size = self._places = 0

    @property
    def row_has_values(self) -> bool:
        return bool(self._cells)

    def start_row(self, number: int = 0) -> None:
        if self._cells:
            self._block.append((self.row, self._cells))
            self._rows_filled += 1
            self._block_size += self._row_size
        if len(self._block) * self.width >= _BLOCK_CELLS or self._block_size > _BLOCK_CHARACTERS:
            self._flush()
        self.row, self.column, self._cells, self._row_size = max(number, self.row + 1), 0, [], 0

    def spend(self, characters: int) -> None:
        self._row_size += characters
        if self._row_size > MAX_ROW_BYTES:
            raise past_limit(f"row {self.row}", MAX_ROW_BYTES, "bytes for a cell or a row")

    def add(self, value: Any, across: int = 1, down: int = 1) -> None:
        """At the next column that no merged cell covers."""
        first = self.column
        while self._covered_until.get(self.column, -1) >= self.row:
            self.column += 1
        left, self.column = self.column, self.column + across
        check_width(self.column)
        self._places += self.column - first
        if max(self._places, self._rows_filled * self.width) > MAX_SHEET_CELLS:
            raise past_limit("the sheet", MAX_SHEET_CELLS, "cells")
        if down > 1:
            self._covered_until.update(dict.fromkeys(range(left, self.column), self.row + down - 1))
        if across > 1 or down > 1:
            self._merges.append(Merge(self.row, left, self.row + down - 1, self.column - 1))
            check_merges(len(self._merges))
        if not isinstance(value, str) or value.strip():
            self._cells += [*[""] * (left - len(self._cells)), value]
            self.width = max(self.width, left + 1)

    def end_table(self) -> None:
        """Leaves a blank row, which no merged cell reaches past."""
        self.start_row()
        self._covered_until.clear()

    def finish(self) -> LoadedSheet:
        self.start_row()
        self._flush()
        return LoadedSheet(self._path, 0, self.width, self._merges)

    def _flush(self) -> None:
        with self._path.open("ab") as file:
            pickle.dump(self._block, file)
        self._block, self._block_size = [], 0

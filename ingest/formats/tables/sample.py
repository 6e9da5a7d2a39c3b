"""What each column holds, as the table's first rows show it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import zip_longest

from ingest.formats.tables.words import (
    BARE_LABEL,
    LEGEND,
    MISSING,
    NUMERIC,
    PERIOD,
    SOURCE_NOTE,
    TOTAL,
    Row,
    could_be_header,
    filled,
    reads_as_note,
)

MAX_HEADER_ROWS = 6
# With fewer rows, it proves nothing that a column never has some kind of cell.
_MANY = 20
_DIGITS = re.compile(r"\d+")
_WORDS = re.compile(r"[^\W\d]+([ '][^\W\d]+)*")
_MAX_CODE_LENGTH = 3
_MAX_SHAPE = 80
# Of dates, times and money.
_MARKS = frozenset("/:$")


def _shape(cell: str) -> str:
    """`AB-1234` becomes `a-9`."""
    return _DIGITS.sub("9", _WORDS.sub("a", cell[:_MAX_SHAPE].strip('"')))


def _case(cell: str) -> tuple[bool, bool]:
    return cell.isupper(), cell.islower()


class ColumnSample:
    def __init__(self, cells: Sequence[str]) -> None:
        self._rows = len(cells)
        self.cells = filled(cells)
        self.has_gaps = len(self.cells) < len(cells)
        self.numbers = list(filter(NUMERIC.fullmatch, self.cells))
        others = set(self.cells).difference(self.numbers)
        words = {cell for cell in others if not (MISSING.fullmatch(cell) or TOTAL.match(cell))}
        self._words = [cell for cell in self.cells if cell in words]
        self.is_numeric = len(self.numbers) > 2 * len(self._words)
        # A word that comes once among numbers may be of a row that is not data.
        lone = {word for word, count in Counter(self._words).items() if count == 1}
        self._distinct = set(self.cells) - lone if self.is_numeric else set(self.cells)

    @cached_property
    def has_periods(self) -> bool:
        return 2 * sum(map(bool, map(PERIOD.fullmatch, self.numbers))) > len(self.numbers)

    @cached_property
    def has_notes(self) -> bool:
        """Whether its own values read like notes."""
        return sum(map(reads_as_note, self._words)) > 1 + len(self.cells) // 20

    @cached_property
    def has_sources(self) -> bool:
        return any(map(SOURCE_NOTE.match, self._words))

    @cached_property
    def _shapes(self) -> set[str]:
        return set(map(_shape, self._distinct))

    @cached_property
    def _marks(self) -> frozenset[str]:
        return _MARKS.intersection("".join(self.numbers))

    @cached_property
    def is_coded(self) -> bool:
        """Whether its values are codes of a few forms, such as `A00.1`."""
        has_digits = all("9" in shape for shape in self._shapes)
        return len(self._words) > 1 and has_digits and len(self._shapes) <= 1 + self._rows // 10

    @cached_property
    def code_length(self) -> int | None:
        """The length that all its values have, if they are as short as a state's letters."""
        lengths = set(map(len, self._words))
        is_short = (
            len(set(self._words)) > 1 and len(lengths) == 1 and max(lengths) <= _MAX_CODE_LENGTH
        )
        return max(lengths) if is_short else None

    def may_hold(self, cell: str) -> bool:
        """Whether nothing rules the cell out."""
        if not cell or cell in self._distinct:
            return True
        if not self.cells:
            return self._rows < _MANY
        cell = cell.strip('"')
        if NUMERIC.fullmatch(cell):
            is_like = self._rows < _MANY or self._marks >= _MARKS.intersection(cell)
            return bool(self.numbers) and is_like
        if self.is_numeric:
            return bool(MISSING.fullmatch(cell))
        return not (self.is_coded and self._rows >= _MANY) or _shape(cell) in self._shapes

    def is_usual(self, cell: str) -> bool:
        """Whether the cell is like the column's own."""
        if not cell:
            return self.has_gaps or self._rows < _MANY
        if cell in self._distinct:
            return True
        if self.is_numeric or self.is_coded:
            return _shape(cell) in self._shapes or (cell.isdigit() and self.is_numeric)
        return self.may_hold(cell) and self.code_length in (None, len(cell))

    def is_in_style(self, cell: str) -> bool:
        """Whether it is usual, and has capitals as the others do."""
        return self.is_usual(cell) and (not cell or _case(cell) in map(_case, self._distinct))


class TableSample:
    """`rows` are rows of data, as far as is known."""

    def __init__(self, rows: Sequence[Row], width: int) -> None:
        self.rows = rows
        # Rows of one cell at the end may be notes.
        end = next((at for at in range(len(rows), 0, -1) if len(filled(rows[at - 1])) > 1), None)
        columns = zip_longest([""] * width, *(row[:width] for row in rows[:end]), fillvalue="")
        self.columns = [ColumnSample(cells[1:]) for cells in columns]
        self.numeric = [at for at, column in enumerate(self.columns) if column.is_numeric]

    def pairs(self, row: Row) -> Iterator[tuple[ColumnSample, str]]:
        return zip(self.columns, row, strict=False)

    def may_hold(self, row: Row) -> bool:
        return all(column.may_hold(cell) for column, cell in self.pairs(row))

    def is_usual(self, row: Row) -> bool:
        return all(column.is_usual(cell) for column, cell in self.pairs(row))

    def over_numbers(self, row: Row) -> list[str]:
        """The row's filled cells in the columns of numbers."""
        return [row[at] for at in self.numeric if at < len(row) and row[at]]

    def misfits(self, row: Row) -> list[str]:
        return [cell for one, cell in self.pairs(row) if one.is_numeric and not one.may_hold(cell)]

    def is_worded(self, row: Row) -> bool:
        """Whether words take the place of at least half its numbers."""
        return 2 * len(self.misfits(row)) >= max(len(self.over_numbers(row)), 1)

    def names_periods(self, row: Row) -> bool:
        """Whether years or months stand where the others have amounts."""
        cells = [
            cell
            for column, cell in self.pairs(row)
            if cell and column.is_numeric and not column.has_periods and column.may_hold(cell)
        ]
        return bool(cells) and all(map(PERIOD.fullmatch, cells))


def first_block(rows: Sequence[Row]) -> list[Row]:
    """The rows that come before a gap or a note ends the table, without blank ones."""
    block: list[Row] = []
    gaps = not has_gap_habit(rows)
    for row in rows:
        cells = filled(row)
        if cells and len(block) > 0 and (BARE_LABEL.match(cells[0]) or LEGEND.fullmatch(cells[0])):
            break
        if cells:
            block.append(row)
        elif gaps and len(block) > 1:
            break
    return block


def has_gap_habit(rows: Sequence[Row]) -> bool:
    """Whether a blank line follows each row, as a doubled line end makes it."""
    start = next((at for at, row in enumerate(rows) if any(row)), 0)
    return len(rows) > (start + 4 if start else 8) and not any(
        map(any, rows[start + 1 : start + 9 : 2])
    )


def sample_below(rows: Sequence[Row], width: int) -> TableSample:
    """For rows that may start with more of the header."""
    block = [row for row in first_block(rows) if len(filled(row)) > 1]
    starts = (at for at, row in enumerate(block[:MAX_HEADER_ROWS]) if not could_be_header(row))
    return TableSample(block[next(starts, 0) :][: 2 * _MANY], width)

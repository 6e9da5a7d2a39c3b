"""How many cells a text's rows have, by its header and by the habits of its writer."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from ingest.core.findings import Finding, doubt
from ingest.core.options import ConvertOptions
from ingest.formats.tables.header import Header
from ingest.formats.tables.sample import TableSample, first_block, has_gap_habit
from ingest.formats.tables.words import Row, filled

# Up to this share of the lines, an odd line is an accident. More are a habit, or another dialect.
ACCIDENTS = 0.01


class RowShape:
    """`width` counts the table's columns, and `used` leaves out those that end it with nothing.

    Most rows have `cells` cells. The writer's habits allow from `least` to `most`.
    """

    def __init__(self, header: Header, below: Sequence[Row], options: ConvertOptions) -> None:
        self.has_gap_habit = has_gap_habit(below)
        block = first_block(below)
        rows = [row for row in block if len(filled(row)) > 1] or block
        named = max(at + 1 for at, name in enumerate(header.names) if name)
        usual, count = _commonest([len(row) for row in rows])
        is_usual = 2 * count > len(rows)
        ends = [_end(row) for row in rows if len(row) == usual]
        self.width = len(header.names)
        # Rows that all go past the header have columns with no name.
        self._is_wider = (
            is_usual and count > 1 and 2 * sum(end > self.width for end in ends) > count
        )
        if self._is_wider:
            self.width = usual
        # One row alone cannot show that its extra separator is a habit, and not a shift.
        is_habit = is_usual and (count > 1 or usual < self.width or not options.drop_columns)
        fits = usual >= named and sum(end > self.width for end in ends) * 2 < count
        self.cells = usual if is_habit and fits else self.width
        self.used = min(max([named, *ends]) if self.cells == usual else named, self.width)
        whole = [row for row in block if len(row) >= self.used and _end(row) <= self.used]
        whole = [row for row in whole if len(row) == self.cells] or whole
        self.sample = TableSample(whole, self.used)
        self.least = self.most = self.cells
        self._rows = rows
        if not options.drop_columns:
            self._find_habits(rows, whole)

    def _find_habits(self, rows: Sequence[Row], whole: Sequence[Row]) -> None:
        few = max(1, ACCIDENTS * len(rows))
        longer = [row for row in rows if len(row) > self.cells and _end(row) <= self.used]
        if len(longer) > few and all(map(self.sample.is_usual, longer)):
            self.most = max(map(len, longer))
        short = [row for row in rows if len(row) < self.cells]
        is_sparse = 2 * sum(not row[-1] for row in whole) >= len(whole) > 1
        is_trimmed = all(row[-1] for row in short) and (self.may_trim() or is_sparse)
        if (
            is_trimmed
            and len(short) > (few if whole else 0)
            and all(map(self.sample.may_hold, short))
        ):
            self.allow_short()
            self.sample = TableSample([*whole, *short], self.used)

    def may_trim(self) -> bool:
        """Whether no row was seen to end in an empty cell, so that the writer may omit those."""
        return all(row[-1] for row in self._rows)

    def allow_short(self) -> None:
        self.least = min(2, self.cells)

    @property
    def kinds(self) -> bytes:
        """As in CsvShape of core/core.h."""
        return b"".join(
            b"9" if one.is_numeric else b"a" if one.cells and not one.numbers else b"?"
            for one in self.sample.columns
        )

    def findings(self, separator: int, options: ConvertOptions) -> list[Finding]:
        if not self._is_wider:
            return []
        cause = "Most rows have more cells than the header has names"
        if separator == ord(",") and all(map(_may_have_decimal_comma, self.sample.rows)):
            remedy = "Ask for a copy with semicolons or with quotes."
            return [doubt("dialect", f"{cause}. Decimal commas may have split numbers.", remedy)]
        if options.header_row or options.no_header:
            return []
        remedy = "If the last columns are the ones with no name, confirm it with --header-row."
        return [doubt("header", f"{cause}, so names may be over the wrong columns.", remedy)]


def _commonest(widths: Sequence[int]) -> tuple[int, int]:
    return Counter(widths).most_common(1)[0] if widths else (0, 0)


def _end(row: Row) -> int:
    """How many cells it has, up to its last value."""
    return next((at for at in range(len(row), 0, -1) if row[at - 1]), 0)


def _may_have_decimal_comma(row: Row) -> bool:
    return any(re.fullmatch(r"-?[\d.]+,\d+", f"{one},{other}") for one, other in pairwise(row))

"""Telling the rows below a header from notes, legends, repeated headers and other tables."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

from ingest.core.findings import Finding, doubt, note
from ingest.core.options import ConvertOptions
from ingest.formats.tables.cut_notices import doubts_of_cut
from ingest.formats.tables.header import Header
from ingest.formats.tables.report import KEEP_FOOTER, RowCount, left_out
from ingest.formats.tables.sample import TableSample
from ingest.formats.tables.titles import heads_numbers
from ingest.formats.tables.words import (
    BARE_LABEL,
    COMMON_NAME,
    LEGEND,
    MARKED_NOTE,
    MISSING,
    NUMERIC,
    SOURCE_NOTE,
    STAMP,
    TOTAL,
    Row,
    are_identifiers,
    could_be_header,
    filled,
    has_numbers,
    is_value,
    name_key,
    reads_as_note,
)

T = TypeVar("T")

# Past these, rows that looked like notes are data.
_MAX_HELD_ROWS = 10_000
_MAX_HELD_CHARACTERS = 4 << 20
# More rows of several cells than this are a table, whatever label they have.
_MAX_LEGEND_ROWS = 60


class _Held(NamedTuple, Generic[T]):
    number: int
    row: Row
    apart: bool
    item: T


class TableBody(Generic[T]):
    """A row that may be outside the table is held back, until a later row or the end decides.

    A reader may pass over rows that are plainly data, unless `is_alert`. Each row comes with an
    item, which is given back if the row is data.
    """

    def __init__(
        self, header: Header, sample: TableSample, options: ConvertOptions, unit: str
    ) -> None:
        self._sample, self._options, self._unit = sample, options, unit
        self._width = max(at + 1 for at, name in enumerate(header.names) if name)
        self._names = _keys(header.written[0]) if header.written else ()
        self._known = set(filter(None, map(_keys, header.above)))
        self._words = set(filter(None, (key for row in header.written for key in _keys(row))))
        self._can_reorder = len(header.written) == 1 and len(set(self._names)) == len(self._names)
        self._held: list[_Held[T]] = []
        self._size = self._tabular = 0
        self._last_lone = -1
        # Whether a row that is surely a note has come, and whether it opened a legend.
        self._in_notes = self._in_legend = self._in_header = False
        self._repeats, self._between, self._reordered = RowCount(), RowCount(), RowCount()
        self._closing = doubts_of_cut(header.above, (), 0)
        self.order: list[int] | None = None
        """For each column, its place in the rows since the last header."""
        self.has_ended = False

    @property
    def is_alert(self) -> bool:
        return bool(self._held) or self._in_header

    @property
    def left_out(self) -> int:
        """How many rows were notes, or the header again."""
        return self._repeats.count + self._reordered.count + self._between.count + len(self._held)

    def take(self, number: int, row: Row, apart: bool, item: T) -> list[T]:
        """`apart` says that a blank row came before. Returns the items that prove to be data."""
        if self._options.keep_footer:
            # Even then, a column that is dropped must be followed to its new place.
            keys = _keys(row) if self._options.drop_columns else ()
            is_moved = keys != self._names or self.order
            return [] if keys and is_moved and self._is_header_again(number, row) else [item]
        if self._is_header_again(number, row):
            return []
        self._in_header = False
        if self._held and self._goes_on_other_table(row, apart):
            self._end_at(self._held[-1].number)
            return []
        if not self._is_aside(row, apart):
            self._last_lone = number if len(filled(row)) == 1 else -1
            return [*self._release(), item]
        self._hold(_Held(number, row, apart, item))
        is_too_long = len(self._held) > _MAX_HELD_ROWS or self._size > _MAX_HELD_CHARACTERS
        return self._release() if is_too_long else []

    def close(self) -> list[T]:
        """At the end of the page, what is still held is notes, or another table."""
        tabular = [one for one in self._held if len(filled(one.row)) > 1]
        if len(tabular) == len(self._held) == 1 and self._is_last_row(tabular[0].row):
            return self._release()
        if self._tabular > _MAX_LEGEND_ROWS or self._is_unexplained(tabular):
            self._end_at(tabular[0].number)
        lines = [(one.number, one.row) for one in self._held]
        if text := left_out("below the table", self._unit, lines, not self._options.drop_columns):
            self._closing.append(note("footer", text, KEEP_FOOTER))
            self._closing += doubts_of_cut((), (row for _, row in lines), lines[0][0])
        return []

    def findings(self) -> list[Finding]:
        again = "Left out {rows} in which the header comes again ({lines})."
        moved = "The header comes again in another order ({lines}). Matched the columns by name."
        between = "Left out {rows} of notes or titles within the table ({lines})."
        return [
            *self._repeats.notes("header-again", again, KEEP_FOOTER, self._unit),
            *self._reordered.notes("header-again", moved, "", self._unit),
            *self._between.notes("footer", between, KEEP_FOOTER, self._unit),
            *self._closing,
        ]

    def _is_header_again(self, number: int, row: Row) -> bool:
        """Files that were joined, and printed pages, repeat the header and the titles."""
        if len(self._names) < 2 or (not self._in_header and len(filled(row)) < 2):
            return False
        keys = _keys(row)
        if self._in_header and keys in self._known:
            self._repeats.add(number)
            return True
        is_moved = self._can_reorder and Counter(keys) == Counter(self._names)
        if keys != self._names and not is_moved:
            return False
        titles = [one for one in self._held if not self._is_furniture(one.row)]
        if titles or (self._last_lone == number - 1 and len(self._known) > 1):
            self._end_at(number)  # The same columns under another title count something else.
            return True
        for one in self._held:
            self._between.add(one.number)
        self._clear()
        self._in_header = True
        places = {key: at for at, key in enumerate(keys)}
        self.order = None if keys == self._names else [places[name] for name in self._names]
        (self._reordered if self.order else self._repeats).add(number)
        return True

    def _is_furniture(self, row: Row) -> bool:
        text = filled(row)[0]
        return _keys(row) in self._known or bool(SOURCE_NOTE.match(text) or STAMP.search(text))

    def _shares_names(self, row: Row) -> int:
        return len(self._words.intersection(_keys(row))) if could_be_header(row) else 0

    def _goes_on_other_table(self, row: Row, apart: bool) -> bool:
        """Whether the last row that is held is a header, and this one its data."""
        above = self._held[-1].row
        if self._in_legend or min(len(filled(above)), len(filled(row))) < 2:
            return False
        if not could_be_header(above) or SOURCE_NOTE.match(filled(above)[0]) or apart:
            return False
        is_named = self._shares_names(above) or self._is_out_of_style(above)
        return bool(is_named) or self._names_periods(above) or heads_numbers(above, [row], 1)

    def _is_out_of_style(self, row: Row) -> bool:
        """For tables with no numbers: whether it is written like the header, unlike the data."""
        styled = [column.is_in_style(cell) for column, cell in self._sample.pairs(row) if cell]
        return not self._sample.numeric and are_identifiers(row) and not any(styled)

    def _is_aside(self, row: Row, apart: bool) -> bool:
        text, *others = filled(row) or [""]
        if self._width == 1:
            is_marked = SOURCE_NOTE.match(text) or MARKED_NOTE.match(text)
            return bool(is_marked) and (apart or bool(self._held))
        if self._is_labelled(row):
            return True
        if not (apart or self._in_notes) and self._starts_as_row(row):
            return False
        if not others:
            return self._is_lone_note(row, text, apart)
        sample, shared = self._sample, self._shares_names(row)
        is_ragged = not self._width <= len(row) or any(row[len(sample.columns) :])
        if self._in_legend and (
            is_ragged or sample.misfits(row) or not has_numbers(sample.over_numbers(row))
        ):
            return True
        is_foreign = sample.is_worded(row) or self._names_periods(row)
        if apart or self._held:
            is_header = could_be_header(row) and (shared or self._is_out_of_style(row))
            is_text = not NUMERIC.fullmatch(text) and not sample.is_usual(row[:1])
            is_odd = is_ragged and (could_be_header(row) or is_text or self._in_notes)
            if is_foreign or is_header or is_odd:
                return True
        if shared and (is_foreign or 2 * shared > max(len(others) + 1, 2)):
            return True
        if sample.is_worded(row) and COMMON_NAME.fullmatch(name_key(text)):
            return True
        is_text = (is_ragged or sample.is_worded(row)) and not sample.columns[0].has_notes
        is_note = is_text and reads_as_note(text)
        is_total = is_ragged and TOTAL.match(text) and len(row) < self._width
        words = {cell for cell in sample.misfits(row) if not any(map(str.isdigit, cell))}
        has_names = sample.is_worded(row) and len(words) > 1 and not is_ragged
        return bool(is_note or is_total or has_names)

    def _names_periods(self, row: Row) -> bool:
        """One amount may look like a year by chance."""
        sample = self._sample
        is_chance = len(sample.over_numbers(row)) == 1 and sample.columns[0].is_in_style(row[0])
        return sample.names_periods(row) and not is_chance

    def _starts_as_row(self, row: Row) -> bool:
        """Whether it is a row whose first cell has run into the next, as with another separator."""
        column, (word, _, rest) = self._sample.columns[0], row[0].partition(" ")
        is_key = column.is_numeric or column.is_coded
        return is_key and column.is_usual(word) and bool(rest) and rest[0].isalnum()

    def _is_labelled(self, row: Row) -> bool:
        text, *others = filled(row) or [""]
        column = self._sample.columns[min(row.index(text), len(self._sample.columns) - 1)]
        # Titles of films have colons too, and none starts with `Fonte:`.
        is_source = len(row) < self._width and SOURCE_NOTE.match(text) and not column.has_sources
        if (column.has_notes and not is_source) or (row[0] != text and not SOURCE_NOTE.match(text)):
            return False
        if len(row) >= self._width and any(map(_is_amount, self._sample.over_numbers(row))):
            return False
        is_short = len(row) < self._width or not others
        is_label = BARE_LABEL.match(text) or STAMP.match(text)
        return bool(is_label or (is_short and SOURCE_NOTE.match(text)))

    def _is_lone_note(self, row: Row, text: str, apart: bool) -> bool:
        """A row of one cell is data, unless it reads as a note or cannot be of its column."""
        if self._in_notes or LEGEND.fullmatch(text) or _keys(row) in self._known:
            return True
        column = self._sample.columns[min(row.index(text), len(self._sample.columns) - 1)]
        if NUMERIC.fullmatch(text):
            return False
        is_short, words = len(row) < self._width, len(text.split(maxsplit=3))
        if apart:
            is_sparse = any(len(filled(other)) == 1 for other in self._sample.rows[:-1])
            is_sparse |= not (row[0] or column.is_numeric) and bool(self._sample.columns[0].cells)
            return reads_as_note(text) or ((is_short or words > 1) and not is_sparse)
        if MISSING.fullmatch(text) and not any(map(str.isalnum, text)):
            return is_short or not column.is_usual(text)
        if reads_as_note(text) and row[0] and not column.has_notes:
            return is_short or not MARKED_NOTE.match(text) or not column.is_usual(text)
        is_phrase = words > 1 if is_short else words > 2 and column.is_numeric
        return bool(row[0]) and is_phrase and not column.is_usual(text)

    def _hold(self, held: _Held[T]) -> None:
        apart = held.apart
        text, *others = filled(held.row)
        self._held.append(held)
        self._size += sum(map(len, held.row))
        self._tabular += len(others) > 0 and not reads_as_note(text)
        is_legend = not others and bool(LEGEND.fullmatch(text))
        was_label = len(self._held) > 1 and LEGEND.fullmatch(filled(self._held[-2].row)[0])
        self._in_legend = is_legend or (self._in_legend and (not apart or bool(was_label)))
        self._in_notes |= is_legend or self._is_labelled(held.row) or (apart and not others)

    def _is_unexplained(self, tabular: Sequence[_Held[T]]) -> bool:
        """Whether rows of several cells are neither notes, nor a key to the table's own words."""
        known = {cell for row in self._sample.rows for cell in row}
        labels = (one.number for one in self._held if _is_label(one.row))
        start = next(labels, None)
        others = [
            one
            for one in tabular
            if (start is None or one.number < start)
            and not (reads_as_note(text := filled(one.row)[0]) or TOTAL.match(text))
            and not (text in known or name_key(text) in self._words or MISSING.fullmatch(text))
        ]
        return len(others) > 1 or any(one is self._held[0] and not one.apart for one in others)

    def _is_last_row(self, row: Row) -> bool:
        """Whether the only row that is held starts as the table's rows do."""
        is_whole = self._width <= len(row) and not any(row[len(self._sample.columns) :])
        is_note = _is_label(row) or reads_as_note(row[0]) or self._shares_names(row)
        return is_whole and not is_note and self._sample.columns[0].is_in_style(row[0])

    def _release(self) -> list[T]:
        """Data goes on, so what was held is data too, apart from what is labelled as a note."""
        items = []
        for one in self._held:
            if self._is_labelled(one.row):
                self._between.add(one.number)
            else:
                items.append(one.item)
        self._clear()
        return items

    def _clear(self) -> None:
        self._held = []
        self._size = self._tabular = 0
        self._in_notes = self._in_legend = False

    def _end_at(self, number: int) -> None:
        self.has_ended = True
        self._clear()
        self._closing.append(
            doubt(
                "other-table",
                f"Another table starts at {self._unit} {number}. It was left out, "
                "with all that follows.",
                f"To read that table, use --header-row {number}. "
                "To read it as more rows of the first, use --keep-footer.",
            )
        )


def _keys(row: Row) -> tuple[str, ...]:
    """The row's cells for comparing, without the empty ones at its end."""
    end = max((at + 1 for at, cell in enumerate(row) if cell), default=0)
    return tuple(map(name_key, row[:end]))


def _is_amount(cell: str) -> bool:
    return is_value(cell) and not re.search(r"\d[-/:]", cell)


def _is_label(row: Row) -> bool:
    text = filled(row)[0]
    return bool(SOURCE_NOTE.match(text) or LEGEND.fullmatch(text))

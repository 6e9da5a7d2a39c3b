"""One sheet of a workbook as a table."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from ingest.core.findings import Finding, doubt, note
from ingest.core.options import ConvertOptions
from ingest.core.text import plural
from ingest.formats.batches import HEADER_OPTIONS, Batch, Reader
from ingest.formats.columns.values import as_text, series_of
from ingest.formats.errors import EMPTY, NoTableError
from ingest.formats.limits import check_width
from ingest.formats.options import header_rows
from ingest.formats.tables.body import TableBody
from ingest.formats.tables.header import Header, choose_header, side_by_side
from ingest.formats.tables.sample import TableSample, first_block, has_gap_habit
from ingest.formats.tables.titles import HEAD_ROWS, find_header
from ingest.formats.tables.totals import Totals
from ingest.formats.tables.words import filled, is_prose
from ingest.formats.workbooks.loader import LoadedSheet, NumberedRow
from ingest.formats.workbooks.merged_cells import MergedCells

_BATCH_CELLS = 1 << 20
_MAX_NOTE_ROWS = 20


class SheetReader(Reader):
    has_spare_columns = True
    obeys = HEADER_OPTIONS

    def __init__(self, name: str, sheet: LoadedSheet, options: ConvertOptions) -> None:
        super().__init__(name)
        check_width(sheet.width)
        self._sheet = sheet
        self._options = options
        self._merged = MergedCells(sheet)
        named = header_rows(options)
        head = _as_texts(list(islice(sheet.rows(), HEAD_ROWS + (named.stop if named else 0))))
        if not head:
            raise NoTableError(EMPTY)
        present = [filled(row) for _, row in head if row]
        self._is_prose = _is_prose(present)
        self._header = header = self._choose_header(head)
        self._last_above = head[header.stop - 1][0] if header.stop else head[0][0] - 1
        self._names = [*header.names, *[""] * (sheet.width - len(header.names))]
        below = [row for _, row in head[header.stop :]]
        self._has_gap_habit = has_gap_habit(below)
        self._sample = TableSample(first_block(below), sheet.width)
        self._totals = Totals(header, self._sample, options)
        self._doubts = _unsplit_text(present) or side_by_side(self._names, self._sample)
        self._has_notes, self._blank = False, 0

    def is_prose(self) -> bool:
        return self._is_prose

    def revise(self) -> bool:
        return self._totals.revise(self.batches, self._has_notes)

    def _choose_header(self, head: list[NumberedRow]) -> Header:
        numbers, tied = header_rows(self._options), None
        if not (self._options.no_header or numbers):
            found = head[find_header([row for _, row in head])][0]
            first, last = self._merged.header_rows(found, dict(head))
            numbers = tied = range(first, last + 1) if first < last else None
        if numbers and len(numbers) > 1:
            head = [
                (at, self._merged.spread(at, row) if row and at in numbers else row)
                for at, row in head
            ]
        return choose_header(head, self._options, "row", tied)

    def batches(self) -> Iterator[Batch]:
        body = TableBody[list[Any]](self._header, self._sample, self._options, "row")
        held: list[list[Any]] = []
        for at, row in enumerate(self._rows(body)):
            if len(held) * (len(self._names) + 4) >= _BATCH_CELLS:
                yield self._batch(held)
                held = []
            if at not in self._totals.rows:
                held.append(row)
        yield self._batch(held)
        self._has_notes = body.left_out > 0
        self.findings = [
            *self._header.findings,
            *self._doubts,
            *self._describe(),
            *self._sheet.findings,
            *body.findings(),
            *self._totals.findings(),
        ]

    def _rows(self, body: TableBody[list[Any]]) -> Iterator[list[Any]]:
        """The rows of data. Those with a first cell and an amount need no closer look."""
        amount = next((at for at in reversed(self._sample.numeric) if at), 0)
        last, self._blank, blank = self._last_above, 0, 0
        below = (row for row in self._sheet.rows() if row[0] > self._last_above)
        for number, cells in self._merged.fill_down(below, self._names):
            gap, last = number - last - 1, number
            blank += gap
            is_plain = amount and type(cells[amount]) in (int, float) and cells[0] != ""
            if is_plain and not (gap or body.is_alert or body.order or cells[0] in self._names):
                rows = [cells]
            else:
                texts = [as_text(value).strip() for value in cells]
                apart = gap > 0 and not self._has_gap_habit
                rows = body.take(number, texts, apart, cells) if any(texts) else []
            if body.has_ended:
                return
            for row in rows:
                self._blank = blank
                order = body.order
                yield [*(row[at] for at in order), *row[len(order) :]] if order else row
        yield from body.close()

    def _batch(self, rows: list[list[Any]]) -> Batch:
        columns: list[Sequence[Any]] = list(zip(*rows, strict=True))
        columns = columns or [()] * len(self._names)
        batch = Batch(len(rows), list(map(series_of, self._names, columns)))
        self._totals.watch(batch)
        return batch

    def _describe(self) -> Iterator[Finding]:
        if self._blank:
            yield note("blank", f"Left out {plural(self._blank, 'row')} with no values.")
        if count := self._merged.filled_count:
            cells = plural(count, "cell")
            yield note(
                "merged", f"Repeated labels that are merged downwards in {cells} below them."
            )


def _unsplit_text(rows: list[list[str]]) -> list[Finding]:
    """A CSV that was opened with the wrong separator has whole lines in its first cells."""
    lines = [",".join(row) for row in rows]
    for mark in ";\t|," if len(rows) > 2 and len(rows[0]) == 1 else "":
        count = rows[0][0].count(mark)
        even = sum(line.count(mark) == count and f"{mark} " not in line for line in lines)
        if count and mark in rows[1][0] and even > 0.8 * len(lines):
            cause = f"Its cells hold lines of text that are separated by {mark!r}."
            remedy = "Get the original CSV, or split the text into columns in a spreadsheet."
            return [doubt("dialect", cause, remedy)]
    return []


def _is_prose(rows: list[list[str]]) -> bool:
    if any(len(row) > 1 for row in rows):
        return False
    lines = [row[0] for row in rows]
    is_note = len(lines) <= _MAX_NOTE_ROWS and all(len(line.split()) > 2 for line in lines)
    return len(lines) == 1 or is_note or is_prose(lines)


def _as_texts(rows: list[NumberedRow]) -> list[NumberedRow]:
    """Also puts a blank row back wherever some were, since detection goes by them."""
    spaced: list[NumberedRow] = []
    for number, row in rows:
        if spaced and spaced[-1][0] < number - 1:
            spaced.append((number - 1, []))
        spaced.append((number, [as_text(value).strip() for value in row]))
    return spaced

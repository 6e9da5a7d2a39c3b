"""One sheet of a workbook as a table."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from ingest.core.options import ConvertOptions
from ingest.core.text import plural
from ingest.core.value import replace
from ingest.formats.batches import HEADER_OPTIONS, Batch, Reader
from ingest.formats.columns.values import as_text, series_of
from ingest.formats.errors import EMPTY, NoTableError
from ingest.formats.limits import check_width
from ingest.formats.options import header_rows
from ingest.formats.readers import header_detection
from ingest.formats.readers.header_detection import HEAD_ROWS, TAIL_ROWS
from ingest.formats.readers.table_bounds import Header, choose_footer, choose_header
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
        self._is_prose = _is_prose([header_detection.filled(row) for _, row in head if row])
        self._header = self._choose_header(head)
        self._start = self._header.last or head[0][0] - 1
        names = self._header.names
        self._names = [*names, *[""] * (sheet.width - len(names))]

    def is_prose(self) -> bool:
        return self._is_prose

    def _choose_header(self, head: list[NumberedRow]) -> Header:
        options, notes = self._options, []
        if not (options.no_header or options.header_row):
            found = head[header_detection.find_header([row for _, row in head])][0]
            first, last = self._merged.header_rows(found, dict(head))
            if first < last:
                options = replace(options, header_row=f"{first}-{last}")
                notes.append(
                    f"Joined rows {first}-{last} into the header, as merged cells tie them. "
                    "(To choose the header, use --header-row.)"
                )
        if (numbers := header_rows(options)) and len(numbers) > 1:
            head = [
                (at, self._merged.spread(at, row) if row and at in numbers else row)
                for at, row in head
            ]
        header = choose_header(head, options, "row")
        return header._replace(warnings=[*header.warnings, *notes])

    def batches(self) -> Iterator[Batch]:
        held: list[NumberedRow] = []
        written = 0
        body = (row for row in self._sheet.rows() if row[0] > self._header.last)
        for row in self._merged.fill_down(body):
            held.append(row)
            if (len(held) - TAIL_ROWS) * (len(self._names) + 4) >= _BATCH_CELLS:
                yield self._batch(held[:-TAIL_ROWS])
                written += len(held) - TAIL_ROWS
                held = held[-TAIL_ROWS:]
        tail = _as_texts(held[-TAIL_ROWS:])
        width = len(header_detection.filled(self._names))
        footer = choose_footer(tail, width, self._options, "row")
        if footer.start < len(tail):
            held = [row for row in held if row[0] < tail[footer.start][0]]
        yield self._batch(held)
        blank = held[-1][0] - self._start - written - len(held) if held else 0
        self.warnings = [
            *self._header.warnings,
            *self._describe(blank),
            *self._sheet.warnings,
            *footer.warnings,
        ]

    def _batch(self, rows: list[NumberedRow]) -> Batch:
        columns: list[Sequence[Any]] = list(zip(*(row for _, row in rows), strict=True))
        columns = columns or [()] * len(self._names)
        return Batch(len(rows), list(map(series_of, self._names, columns)))

    def _describe(self, blank: int) -> Iterator[str]:
        if blank:
            yield f"Left out {plural(blank, 'row')} with no values."
        if count := self._merged.filled_count:
            yield (
                f"Repeated the value of cells that are merged downwards in {plural(count, 'cell')} "
                "below them. Take care when you add up those columns."
            )


def _is_prose(rows: list[list[str]]) -> bool:
    if any(len(row) > 1 for row in rows):
        return False
    lines = [row[0] for row in rows]
    is_note = len(lines) <= _MAX_NOTE_ROWS and all(len(line.split()) > 2 for line in lines)
    return len(lines) == 1 or is_note or header_detection.is_prose(lines)


def _as_texts(rows: list[NumberedRow]) -> list[NumberedRow]:
    """Also puts a blank row back wherever some were, since detection goes by them."""
    spaced: list[NumberedRow] = []
    for number, row in rows:
        if spaced and spaced[-1][0] < number - 1:
            spaced.append((number - 1, []))
        spaced.append((number, [as_text(value).strip() for value in row]))
    return spaced

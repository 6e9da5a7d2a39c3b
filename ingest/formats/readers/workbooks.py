"""Excel workbooks, XLSX and XLS, through calamine. Each sheet is a table."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any

import python_calamine as calamine

from ingest.formats.batches import Batch, Cells, Reader, Series
from ingest.formats.columns.types import BOOLEAN, DATE, NUMBER, TEXT, TIME, TIMESTAMP, widen
from ingest.formats.errors import PROSE, DamagedError, NoTableError, UnreadableError
from ingest.formats.limits import MAX_WORKBOOK_BYTES, check_width, past_limit
from ingest.formats.readers import header_detection
from ingest.formats.readers.archives import Zip
from ingest.formats.readers.xlsx_scan import SheetFacts, scan_sheet, sheet_members
from ingest.options import ConvertOptions
from ingest.text import plural

_BATCH_CELLS = 1 << 20
_MAX_NOTE_ROWS = 20
_STATED = {float: NUMBER, int: NUMBER, bool: BOOLEAN, date: DATE, datetime: TIMESTAMP, time: TIME}
# What stands for a missing number: "-", "...", "#N/A". It does not make its column text.
_PLACEHOLDER = re.compile(r"(?i)[\W_]*|#[A-Z/0_]+[!?]?|\s*(n[/.]?[ad]\.?|nan|null|nil|none)\s*")
_STREAMS = {"WordDocument": "a Word document", "PowerPoint Document": "a PowerPoint presentation"}

Numbered = tuple[int, list[Any]]


@contextmanager
def _calamine_errors() -> Iterator[None]:
    try:
        yield
    except calamine.PasswordError:
        raise UnreadableError("the workbook is encrypted. Save it without a password.") from None
    except BaseException as error:
        # A panic in Rust is no Exception, and its class cannot be imported.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise DamagedError(f"the workbook cannot be read ({error})") from None


def _check_compound_file(content: bytes) -> None:
    """Old Word and PowerPoint files have the same container as XLS."""

    def has(stream: str) -> bool:
        return f"{stream}\0".encode("utf-16-le") in content

    if has("EncryptedPackage"):
        raise UnreadableError("the Office file is encrypted. Save it without a password.")
    for stream, what in _STREAMS.items():
        if has(stream):
            raise NoTableError(what)


class Workbook:
    def __init__(self, name: str, path: Path, archive: Zip | None, options: ConvertOptions) -> None:
        """`archive` is None for XLS."""
        self._name = name
        self._archive = archive
        self._options = options
        if (archive.size if archive else path.stat().st_size) > MAX_WORKBOOK_BYTES:
            raise past_limit("the workbook's unpacked size", MAX_WORKBOOK_BYTES, "bytes")
        self._members = sheet_members(archive) if archive else {}
        try:
            # Given a path, calamine would go by its extension.
            with path.open("rb") as file, _calamine_errors():
                self._book = calamine.CalamineWorkbook.from_filelike(file)
        except DamagedError:
            if not archive:
                _check_compound_file(path.read_bytes())
            raise
        worksheet = calamine.SheetTypeEnum.WorkSheet
        self.sheet_names = [one.name for one in self._book.sheets_metadata if one.typ == worksheet]

    def close(self) -> None:
        self._book.close()

    def reader(self, sheet: str) -> "SheetReader":
        facts = SheetFacts({}, 0)
        if self._archive:
            facts = scan_sheet(self._archive, self._members.get(sheet, ""))
        with _calamine_errors():
            loaded = self._book.get_sheet_by_name(sheet)
        reader = SheetReader(f"{self._name}, sheet {sheet!r}", loaded, facts, self._options)
        if len(self.sheet_names) > 1 and reader.is_prose():
            raise NoTableError(PROSE)
        return reader


class SheetReader(Reader):
    has_spare_columns = True

    def __init__(
        self, name: str, sheet: calamine.CalamineSheet, facts: SheetFacts, options: ConvertOptions
    ) -> None:
        super().__init__(name)
        self._sheet = sheet
        self._facts = facts
        self._options = options
        check_width(sheet.width)
        self._head = [
            (number, _texts(row))
            for number, row in islice(self._rows(), header_detection.HEAD_ROWS)
        ]
        if not self._head:
            raise NoTableError("empty")
        self._names = [f"column_{at + 1}" for at in range(sheet.width)]
        self._header_row = 0
        if not options.no_header:
            lines = _with_gaps(self._head)
            self._header_row, self._names = lines[
                header_detection.find_header([row for _, row in lines])
            ]

    def is_prose(self) -> bool:
        rows = [header_detection.filled(row) for _, row in self._head]
        if any(len(row) > 1 for row in rows):
            return False
        lines = [row[0] for row in rows]
        is_note = len(lines) <= _MAX_NOTE_ROWS and all(len(line.split()) > 2 for line in lines)
        return len(lines) == 1 or is_note or header_detection.is_prose(lines)

    def _rows(self) -> Iterator[Numbered]:
        """Those that are not blank, with the numbers that Excel shows."""
        left = (self._sheet.start or (0, 0))[1]
        with _calamine_errors():
            for at, row in enumerate(self._sheet.iter_rows()):
                cells: list[Any] = row
                for column, error in self._facts.errors.get(at, {}).items():
                    cells[column - left] = error
                if any(type(cell) is not str or cell.strip() for cell in cells):
                    yield at + 1, cells

    def batches(self) -> Iterator[Batch]:
        held: list[Numbered] = []
        written = 0
        for numbered in self._rows():
            if numbered[0] > self._header_row:
                held.append(numbered)
            if (len(held) - header_detection.TAIL_ROWS) * (len(self._names) + 4) >= _BATCH_CELLS:
                yield self._batch(held[: -header_detection.TAIL_ROWS])
                written += len(held) - header_detection.TAIL_ROWS
                held = held[-header_detection.TAIL_ROWS :]
        tail = _with_gaps(
            [(number, _texts(row)) for number, row in held[-header_detection.TAIL_ROWS :]]
        )
        width = len(header_detection.filled(self._names))
        notes = tail[header_detection.find_footer([row for _, row in tail], width) :]
        held = [numbered for numbered in held if not notes or numbered[0] < notes[0][0]]
        yield self._batch(held)
        self.warnings = self._describe(notes, held[-1] if held else None, written + len(held))

    def _batch(self, rows: list[Numbered]) -> Batch:
        columns = list(zip(*(row for _, row in rows), strict=True)) or [()] * len(self._names)
        return Batch(len(rows), list(map(_series, self._names, columns)))

    def _describe(self, footer: list[Numbered], last: Numbered | None, rows: int) -> list[str]:
        quote = not self._options.drop_columns
        titles = [line for line in self._head if line[0] < self._header_row]
        notes = header_detection.report_left_out("above the header", "row", titles, quote)
        if self._header_row:
            notes += header_detection.header_warning(self._names)
            notes += header_detection.units_warning(
                [row for at, row in self._head if at > self._header_row]
            )
        if last:
            if blank := last[0] - (self._header_row or self._head[0][0] - 1) - rows:
                notes.append(f"Left out {plural(blank, 'row')} with no values.")
            notes += header_detection.total_warning(_texts(last[1]))
        if count := self._facts.uncalculated:
            notes.append(f"The file has no result for {plural(count, 'formula')}: those are null.")
        return notes + header_detection.report_left_out("below the table", "row", footer, quote)


def _with_gaps(rows: list[Numbered]) -> list[Numbered]:
    """Puts a blank row back wherever some were, since layout goes by them."""
    spaced: list[Numbered] = []
    for number, row in rows:
        if spaced and spaced[-1][0] < number - 1:
            spaced.append((number - 1, []))
        spaced.append((number, row))
    return spaced


def _text(value: Any) -> str:
    if type(value) is float:
        return repr(value).removesuffix(".0")
    if type(value) is bool:
        return "true" if value else "false"
    if type(value) is timedelta:
        hours, rest = divmod(abs(value), timedelta(hours=1))
        return f"{'-' * (value < timedelta(0))}{hours}{str(rest)[1:]}"
    return str(value)


def _texts(row: list[Any]) -> list[str]:
    return [_text(value).strip() for value in row]


def _series(name: str, values: Sequence[Any]) -> Series:
    kinds = set(map(type, values))
    if kinds <= {str}:
        cells, words = Cells.of(values), set(values)
    else:
        cells, words = (
            Cells.of(list(map(_text, values))),
            {one for one in values if type(one) is str},
        )
    if all(map(_PLACEHOLDER.fullmatch, words)):
        kinds.discard(str)
    stated = [_STATED.get(kind, TEXT) for kind in kinds]
    has_points = len(kinds) > 1 and any(type(one) is float and one % 1 for one in values)
    return Series(name, cells, reduce(widen, stated) if stated else None, has_points)

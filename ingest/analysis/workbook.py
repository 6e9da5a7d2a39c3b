"""Workbooks with typed cells. Text stays text, and a value that Excel would change becomes text."""

import math
import os
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cache
from importlib.metadata import version
from itertools import groupby
from typing import IO, Any

from ingest.analysis.messages import heading
from ingest.analysis.page import ResultPage
from ingest.analysis.result import Tabulation
from ingest.core.errors import UsageError
from ingest.core.extras import missing_extra

try:
    import xlsxwriter
except ImportError as error:
    raise missing_extra("A workbook", "analysis") from error

_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS, _MOST_DIGITS = 1_048_576, 16_384, 32_767, 15
_WIDEST = 60
_HEADING: dict[str, Any] = {
    "bold": True,
    "bottom": 1,
    "text_wrap": True,
    "align": "center",
    "valign": "vcenter",
    "bg_color": "#E8EEF4",
}


class _Sheet:
    """Is written row by row."""

    def __init__(self, book: Any, name: str) -> None:
        self.sheet, self.row = book.add_worksheet(name), 0
        self._format = cache(lambda style: book.add_format(dict(style)))
        self._widths: dict[int, int] = {}

    def add(
        self,
        cells: Sequence[object],
        formats: Sequence[str] = (),
        fits: bool = True,
        **style: object,
    ) -> None:
        """`formats` are those of the numbers. With `fits`, the columns grow to show the cells."""
        if self.row >= _MOST_ROWS or len(cells) > _MOST_COLUMNS:
            raise UsageError(
                f"A sheet holds at most {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns. "
                "Write a .csv or .parquet file."
            )
        for column, cell in enumerate(cells):
            if cell is not None or style:
                width = self._write(column, cell, formats[column] if formats else "General", style)
                if fits:
                    self._widths[column] = max(self._widths.get(column, 11), min(width, _WIDEST))
        self.row += 1

    def fit(self) -> None:
        for column, width in self._widths.items():
            self.sheet.set_column(column, column, width + 2)

    def _write(self, column: int, cell: object, form: str, style: dict[str, object]) -> int:
        """Returns about how many characters it shows."""
        sheet, at = self.sheet, (self.row, column)

        def styled(form: str) -> Any:
            return self._format((*style.items(), ("num_format", form)))

        if cell is None or isinstance(cell, bool):
            sheet.write(*at, cell, styled("General"))
        elif isinstance(cell, int | float | Decimal) and _fits_a_cell(cell):
            sheet.write_number(*at, float(cell), styled(form))
            return len(f"{cell:,.2f}")
        elif isinstance(cell, date) and cell.year > 1900 and not getattr(cell, "tzinfo", None):
            form = "yyyy-mm-dd hh:mm:ss" if isinstance(cell, datetime) else "yyyy-mm-dd"
            sheet.write_datetime(*at, cell, styled(form))
            return len(form)
        else:
            text = cell.hex() if isinstance(cell, bytes) else str(cell)
            if len(text) > _MOST_CHARACTERS:
                raise UsageError(
                    f"Row {self.row + 1} has a text of over {_MOST_CHARACTERS:,} characters, "
                    "which no cell holds. Write a .csv or .parquet file."
                )
            if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it as XML.
                sheet.write_rich_string(*at, text[0], text[1], text[2:], styled("@"))
            else:
                sheet.write_string(*at, text, styled("@" if len(text) < 256 else "General"))
            return len(text) // 2 + 2 if style.get("text_wrap") else len(text)
        return 0


def write_rows(
    path: str | os.PathLike[str], names: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    """A query's rows under a row of names, in constant memory."""
    with xlsxwriter.Workbook(os.fspath(path), {"constant_memory": True, "use_zip64": True}) as book:
        sheet = _Sheet(book, "Rows")
        sheet.add(names, **_HEADING)
        for row in rows:
            sheet.add(row)
        sheet.fit()
        sheet.sheet.freeze_panes(1, 0)


def write(file: IO[bytes], result: Tabulation) -> None:
    """One sheet has the table, and another says how it was made."""
    language = result.question.language
    with xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
        _table(_Sheet(book, heading("table", language)), result)
        _about(_Sheet(book, heading("about", language)), result)


def _table(sheet: _Sheet, result: Tabulation) -> None:
    page = ResultPage(result)
    sheet.add([result.title], fits=False, bold=True, font_size=13)
    sheet.add([result.subtitle], fits=False)
    sheet.add([])
    if result.question.across:
        groups = groupby(one.group for one in page.headings)
        firsts = [None if n else text or None for text, same in groups for n, _ in enumerate(same)]
        sheet.add(firsts, (), True, **{**_HEADING, "bottom": 0})
    sheet.sheet.set_row(sheet.row, 32)
    sheet.add([one.text for one in page.headings], **_HEADING)
    sheet.sheet.freeze_panes(sheet.row, 0)
    formats = [
        "General" if one.places is None else f"#,##0.{'0' * one.places}".rstrip(".")
        for one in page.headings
    ]
    for row in page.rows():
        sheet.add(row, formats)
    if total := page.total():
        sheet.add(total, formats, bold=True, top=1)
    sheet.add([])
    for note in result.notes:
        sheet.add([note], fits=False, font_size=9)
    sheet.fit()
    sheet.sheet.set_landscape()
    sheet.sheet.fit_to_pages(1, 0)


def _about(sheet: _Sheet, result: Tabulation) -> None:
    language = result.question.language
    made = f"ingest {version('ingest')}, {datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
    entries = [("question", result.title), ("command", result.command), ("made-by", made)]
    for name, text in (*entries, *(("note", note) for note in result.notes)):
        sheet.add([heading(name, language), text], fits=False)
    sheet.add([])
    fields = ("dataset", "url", "modified", "published_at", "release", "sha256")
    sheet.add([heading(f"source-{name}", language) for name in fields], **_HEADING)
    for source in result.sources:
        sheet.add([source.get(name) for name in fields])
    sheet.fit()
    sheet.sheet.set_column(1, 1, 80)
    sheet.sheet.set_column(5, 5, 70)
    sheet.sheet.set_landscape()
    sheet.sheet.fit_to_pages(1, 0)


def _fits_a_cell(value: float | Decimal) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return len(str(abs(value)).replace(".", "").strip("0")) <= _MOST_DIGITS

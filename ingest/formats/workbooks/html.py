"""HTML that a web system exports as a spreadsheet. As in Excel, the page is one sheet of text."""

import re
from collections.abc import Iterable
from html.parser import HTMLParser

from ingest.formats import error_bodies
from ingest.formats.errors import HTML, DamagedError, NoTableError, UnreadableError
from ingest.formats.limits import MAX_ROW_BYTES, TEXT_TAIL_BYTES, past_limit
from ingest.formats.workbooks.grid import Grid
from ingest.formats.workbooks.loader import LoadedSheet

_UNSEEN = {"script", "style", "xml", "select", "noscript"}
_ROW_ENDS = {"tr", "thead", "tbody", "tfoot", "caption"}
_BREAKS = {"br", "p", "div", "li", "h1", "h2", "h3", "h4"}
_CONTROLS = {"nav", "iframe", "textarea", "button", "select"}
_SPACES = re.compile(r"[ \t\r\n\f]+")
# A page of so few rows may be a notice or a menu that is laid out as a table.
_FEW_ROWS = 12


def read_html(texts: Iterable[str], grid: Grid, is_meant: bool) -> LoadedSheet:
    """Raises NoTableError for a page that is no export, unless the user said that it `is_meant`."""
    page = _Page(grid)
    try:
        for text in texts:
            page.feed(text)
            if len(page.rawdata) > MAX_ROW_BYTES:
                raise past_limit("an HTML tag", MAX_ROW_BYTES, "bytes for a cell or a row")
        is_cut = re.match(r"<([A-Za-z/]|$)", page.rawdata)
        page.close()
    except AssertionError:  # The parser's word for a declaration that it does not know.
        raise NoTableError(HTML) from None
    sheet = grid.finish()
    if not page.table_rows or not (is_meant or page.is_export()):
        raise NoTableError(HTML)
    if page.depth:
        raise DamagedError("its HTML table never closes")
    if is_cut:
        raise DamagedError("it ends in the middle of an HTML tag")
    if error_bodies.trace_in(page.outside.encode()):
        raise DamagedError("it has a server's error among its rows, or after them")
    if page.has_table_in_row:
        raise UnreadableError("it has an HTML table within a row of another. Export it as CSV.")
    return sheet


class _Page(HTMLParser):
    """`outside` is the last of the text that is in no cell."""

    def __init__(self, grid: Grid) -> None:
        super().__init__()
        self.depth = self.table_rows = 0
        self.outside = ""
        self.has_table_in_row = False
        self._grid = grid
        grid.start_row()
        self._text: list[str] = []
        self._span: tuple[int, int] | None = None
        self._unseen = self._sample = ""
        self._is_after_inner_table = self._asks_password = self._in_title = False
        self._links = self._cells = 0

    def is_export(self) -> bool:
        is_site = self._asks_password or 2 * self._links > self._cells
        if is_site or self.table_rows < 2:
            return False
        if self.table_rows > _FEW_ROWS:
            return True
        is_notice = any(map(error_bodies.is_notice, self._sample.splitlines()))
        return self._grid.width > 1 and not is_notice

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = dict(attrs)
        self._links += tag in _CONTROLS or (tag == "a" and "href" in values)
        self._asks_password |= (values.get("type") or "").lower() == "password"
        if self._unseen or tag in _UNSEEN:
            self._unseen = self._unseen or tag
        elif tag in ("td", "th") and self.depth:
            self._end_text()
            self._span = _count(values.get("colspan")), _count(values.get("rowspan"))
        elif tag == "table":
            self._end_text()
            self.has_table_in_row |= self._grid.row_has_values
            self._end_row()
            self.depth += 1
        else:
            self._boundary(tag)
            self._in_title = tag == "title"

    def handle_endtag(self, tag: str) -> None:
        if self._unseen:
            self._unseen = "" if tag == self._unseen else self._unseen
        elif tag in ("td", "th", "title"):
            self._end_text()
            self._in_title = False
        elif tag == "table" and self.depth:
            self._end_row()
            self._grid.end_table()
            self.depth -= 1
            self._is_after_inner_table = self.depth > 0
        else:
            self._boundary(tag)

    def handle_data(self, data: str) -> None:
        if not self._unseen:
            self._grid.spend(len(data))
            self._text.append(_SPACES.sub(" ", data))

    def close(self) -> None:
        super().close()
        self._end_row()

    def _boundary(self, tag: str) -> None:
        if tag in _ROW_ENDS:
            self._end_row()
        elif tag in _BREAKS and self._span:
            self._text.append("\n")
        elif tag in _BREAKS:
            self._end_text()

    def _end_row(self) -> None:
        self._end_text()
        self._is_after_inner_table = False
        if self._grid.column:
            self.table_rows += self._grid.row_has_values
            self._grid.start_row()

    def _end_text(self) -> None:
        if not (self._text or self._span):
            return
        lines = (_SPACES.sub(" ", line).strip() for line in "".join(self._text).split("\n"))
        text, span = "\n".join(filter(None, lines)), self._span
        self._text, self._span = [], None
        if text and len(self._sample) < TEXT_TAIL_BYTES:
            self._sample += f"{text[:TEXT_TAIL_BYTES]}\n"
        if span:
            self._cells += bool(text)
            self.has_table_in_row |= self._is_after_inner_table and bool(text)
            self._grid.add(text, *span)
        elif text:
            self.outside = f"{self.outside}{text}\n"[-TEXT_TAIL_BYTES:]
            if not (self._in_title or self._grid.column):  # A title or a note, in a row of its own.
                self._grid.add(text)
                self._grid.start_row()


def _count(text: str | None) -> int:
    digits = text and re.match(r"\s*([0-9]{1,9})", text)
    return max(int(digits[1]), 1) if digits else 1

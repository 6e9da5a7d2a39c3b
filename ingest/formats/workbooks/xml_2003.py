"""Excel's XML Spreadsheet 2003, which web systems still export as .xls."""

from collections.abc import Callable, Iterable
from datetime import date, datetime, time
from typing import Any

from ingest.core.findings import doubt
from ingest.core.text import plural
from ingest.formats.errors import DamagedError
from ingest.formats.limits import MAX_MEMBERS, past_limit
from ingest.formats.workbooks.grid import Grid
from ingest.formats.workbooks.loader import LoadedSheet
from ingest.formats.workbooks.number_formats import as_shown, mask_of
from ingest.formats.workbooks.xml_stream import Element, events

_NO_DAY = date(1899, 12, 31)
_EXACT_DIGITS = 15


class Xml2003:
    """`sheets` are by name, and `hidden` names some of them."""

    def __init__(self, texts: Iterable[str], new_grid: Callable[[], Grid]) -> None:
        self.sheets: dict[str, LoadedSheet] = {}
        self.hidden: set[str] = set()
        self._masks: dict[str, str | None] = {}
        self._events = events(texts, "it")
        for element in self._within(None):
            if element.tag == "Style":
                for part in self._within(element):
                    if part.tag == "NumberFormat":
                        self._masks[_get(element, "ID")] = mask_of(_get(part, "Format"))
            elif element.tag == "Worksheet":
                name = _get(element, "Name")
                if name in self.sheets:
                    raise DamagedError(f"it has two sheets named {name!r}")
                if len(self.sheets) >= MAX_MEMBERS:
                    raise past_limit("the workbook", MAX_MEMBERS, "sheets")
                self.sheets[name] = self._sheet(element, new_grid())

    def _within(self, parent: Element | None) -> Iterable[Element]:
        for event in self._events:
            if isinstance(event, Element):
                yield event
            elif parent and event == parent.depth:
                return

    def _text(self, parent: Element, grid: Grid) -> str:
        pieces = []
        for event in self._events:
            if isinstance(event, str):
                grid.spend(len(event))
                pieces.append(event)
            elif event == parent.depth:
                break
        return "".join(pieces)

    def _sheet(self, sheet: Element, grid: Grid) -> LoadedSheet:
        styles: dict[int, str] = {}
        column = uncalculated = repeats = 0
        row_style = ""
        for element in self._within(sheet):
            if element.tag == "Column":
                column = _number(element, "Index") or column + 1
                last = column + min(_number(element, "Span"), 1 << 14)
                styles.update(dict.fromkeys(range(column - 1, last), _get(element, "StyleID")))
                column = last
            elif element.tag == "Row":
                grid.start_row(_number(element, "Index") or grid.row + repeats + 1)
                repeats, row_style = _number(element, "Span"), _get(element, "StyleID")
            elif element.tag == "Cell":
                if (index := _number(element, "Index")) and index <= grid.column:
                    raise DamagedError(f"the cells of row {grid.row} are out of order")
                grid.column = index - 1 if index else grid.column
                style = _get(element, "StyleID") or row_style or styles.get(grid.column, "")
                value = self._value(element, self._masks.get(style), grid)
                uncalculated += value is None and bool(_get(element, "Formula"))
                spans = (_number(element, name) + 1 for name in ("MergeAcross", "MergeDown"))
                grid.add("" if value is None else value, *spans)
            elif element.tag == "Visible" and "Hidden" in self._text(element, grid):
                self.hidden.add(_get(sheet, "Name"))
        cause = f"The file has no result for {plural(uncalculated, 'formula')}: those are null."
        lost = doubt("cells-lost", cause, "Open it in a spreadsheet, and save it.")
        return grid.finish()._replace(findings=[lost] if uncalculated else [])

    def _value(self, cell: Element, mask: str | None, grid: Grid) -> Any:
        value = None
        for element in self._within(cell):
            # A comment has its own Data, one level down.
            if element.tag == "Data" and element.depth == cell.depth + 1:
                value = _typed(_get(element, "Type"), self._text(element, grid), mask)
        return value


def _typed(kind: str, text: str, mask: str | None) -> Any:
    """Text that is not what its type says stays text."""
    plain = text.strip()
    try:
        if kind == "Number" and plain.isdecimal() and len(plain) > 1:
            # Web systems call a code a number, zeros and all.
            is_code = plain.startswith("0") or len(plain) > _EXACT_DIGITS
            return plain if is_code else as_shown(float(plain), mask)
        if kind == "Number" and "_" not in plain:
            return as_shown(float(plain), mask)
        if kind == "DateTime":
            moment = datetime.fromisoformat(plain)
            if moment.date() == _NO_DAY:
                return moment.time()
            return moment.date() if moment.time() == time.min else moment
    except ValueError:
        return text
    return plain == "1" if kind == "Boolean" and plain in ("0", "1") else text


def _get(element: Element, name: str) -> str:
    for key, value in element.attributes.items():
        if key.rpartition(":")[2] == name:
            return value
    return ""


def _number(element: Element, name: str) -> int:
    text = _get(element, name).strip() or "0"
    if not text.isdecimal() or len(text) > 9:
        raise DamagedError(f"the {name} of a {element.tag} is not a number")
    return int(text)

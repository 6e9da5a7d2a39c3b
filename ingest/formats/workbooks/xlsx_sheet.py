"""An XLSX sheet's XML, with the cells rewritten that calamine would lose.

Error cells and padded codes become text, and dates before the epoch become ISO dates. A few stray
cells far from the rest are left out, since calamine would allocate all the space between.
"""

import re
import string
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from ingest.core.findings import Finding, doubt, note
from ingest.core.text import plural
from ingest.formats.blobs import Blob
from ingest.formats.columns.values import as_text
from ingest.formats.limits import MAX_ROW_BYTES, MAX_SHEET_CELLS, past_limit
from ingest.formats.workbooks.lost_cells import span_of
from ingest.formats.workbooks.number_formats import as_shown

_PREFIX = rb"(?:\w{1,20}:)?"
# A pattern that starts with plain letters is searched much faster, hence the look behind.
_PLACE = rb"""r=(?<=\sr=)["']([A-Za-z]{1,7}\d{1,10})["']"""
_DIGITS, _LETTERS = string.digits.encode(), string.ascii_letters.encode()
# Cells that have content: a cell that only has a style closes itself.
_FILLED_PLACE = re.compile(_PLACE + rb"[^<>]*+(?<!/)>")
_FILLED_CELL = re.compile(rb"(?s)<(%bc)(\s[^<>]*+)(?<!/)>(?:(?!<\1\s).)*?</\1>" % _PREFIX)
_ERROR_TYPE = re.compile(rb"""(<%bc\s[^<>]*?\bt=["'])e(?=["'])""" % _PREFIX)
_FORMULA = rb"<%bf\b[^<>]*+>(?:[^<]*+</%bf>)?" % (_PREFIX, _PREFIX)
_CELL_START = rb"(<%bc)(\s[^<>]*+)(>\s*+(?:%b\s*+)?<%bv>)" % (_PREFIX, _FORMULA, _PREFIX)
_NEGATIVE = re.compile(_CELL_START + rb"(-[\d.eE+-]+)(?=<)")
_POSITIVE = re.compile(_CELL_START + rb"(\d+(?:\.\d*)?(?:[eE]\+?\d+)?)(?=<)")
_NEGATIVE_STYLE = re.compile(
    rb"""s=["'](\d{1,9})["'][^<>]*+>\s*+(?:%b\s*+)?<%bv>-""" % (_FORMULA, _PREFIX)
)
_STYLE = re.compile(rb"""\ss=["'](\d{1,9})["']""")
_TYPE = re.compile(rb"""\st=["'](\w*)["']""")
_NO_RESULT = rb"</%bf>(?:<%bv ?/>|<%bv></%bv>)?</%bc>" % ((_PREFIX,) * 5)
_UNCALCULATED = re.compile(_NO_RESULT)
_EMPTY_RESULT = re.compile(rb't="str"[^<>]*+><%bf[^<>]*+>[^<]*+%b' % (_PREFIX, _NO_RESULT))

# Strays are sought only in a sheet of this extent, beyond this many empty columns or rows.
_LARGE_EXTENT = 1_000_000
_COLUMN_GAP = 100
_ROW_GAP = 10_000
_MAX_STRAYS = 20


class Styles(NamedTuple):
    """By their numbers, the cell styles that show a date, only a time, or a code with its zeros."""

    dates: set[int]
    times: set[int]
    masks: dict[int, str]
    epoch: datetime


class SheetScan:
    def __init__(self, part: Blob, styles: Styles) -> None:
        self._part = part
        self._styles = styles
        self._columns: set[int] = set()
        self._rows: set[int] = set()
        self._uncalculated = 0
        self._height = self._width = 0
        self._strays: list[str] = []

    def chunks(self) -> Iterator[bytes]:
        """The first pass, which also measures the sheet."""
        for text in self._whole_cells():
            places = b" ".join(_FILLED_PLACE.findall(text))
            self._columns.update(map(_column_number, set(places.translate(None, _DIGITS).split())))
            self._rows.update(map(int, set(places.translate(None, _LETTERS).split())))
            if b"f>" in text:
                self._uncalculated += len(_UNCALCULATED.findall(text))
                self._uncalculated -= len(_EMPTY_RESULT.findall(text))
            yield self._rewritten(text)

    def find_strays(self) -> bool:
        """After the first pass: whether a few cells lie far from all the others."""
        columns, rows = sorted(self._columns), sorted(self._rows)
        self._columns, self._rows = set(), set()
        self._height, self._width = max(rows, default=0), max(columns, default=0)
        if self._height * self._width < _LARGE_EXTENT:
            return False
        near = _last_near(rows, _ROW_GAP), _last_near(columns, _COLUMN_GAP)
        if near == (self._height, self._width):
            return False
        for text in self._whole_cells():
            places = _FILLED_PLACE.findall(text)
            self._strays += [one.decode() for one in places if _is_beyond(one, near)]
            if len(self._strays) > _MAX_STRAYS:
                self._strays = []
                return False
        self._height, self._width = near
        return True

    def chunks_without_strays(self) -> Iterator[bytes]:
        def kept(cell: re.Match[bytes]) -> bytes:
            place = re.search(_PLACE, cell[2])
            is_stray = place and place[1].decode() in self._strays
            return b"" if is_stray else cell[0]

        return (self._rewritten(_FILLED_CELL.sub(kept, text)) for text in self._whole_cells())

    def check_extent(self) -> None:
        if self._height * self._width > MAX_SHEET_CELLS:
            what = f"a sheet of {self._height:,} by {self._width:,}"
            raise past_limit(what, MAX_SHEET_CELLS, "cells")

    def findings(self) -> list[Finding]:
        found = []
        if strays := self._strays:
            cause = f"Left out {plural(len(strays), 'cell')} far from the table"
            found.append(note("stray-cells", f"{cause} ({', '.join(strays)})."))
        if count := self._uncalculated:
            cause = f"The file has no result for {plural(count, 'formula')}: those are null."
            found.append(doubt("cells-lost", cause, "Open it in a spreadsheet, and save it."))
        return found

    def _whole_cells(self) -> Iterator[bytes]:
        """The XML in pieces that each end after a cell or a row."""
        rest = b""
        for chunk in self._part.chunks():
            text = rest + chunk
            end = max(text.rfind(mark) + len(mark) for mark in (b"/c>", b":c>", b"row>"))
            end = end if text[:end].endswith((b"c>", b"row>")) else 0
            rest = text[end:]
            if len(rest) > MAX_ROW_BYTES:
                raise past_limit("a cell", MAX_ROW_BYTES, "bytes for a cell or a row")
            yield text[:end]
        yield rest

    def _rewritten(self, text: bytes) -> bytes:
        if b't="e"' in text or b"t='e'" in text:
            text = _ERROR_TYPE.sub(rb"\1str", text)
        styles = map(int, set(_NEGATIVE_STYLE.findall(text)) if b"v>-" in text else ())
        if any(one in self._styles.dates or one in self._styles.times for one in styles):
            text = _NEGATIVE.sub(self._old_date, text)
        return _POSITIVE.sub(self._code, text) if self._styles.masks else text

    def _code(self, cell: re.Match[bytes]) -> bytes:
        tag, attributes, opening, number = cell.groups()
        style, kind = _STYLE.search(attributes), _TYPE.search(attributes)
        if not style or (kind and kind[1] != b"n"):
            return cell[0]
        shown = as_shown(float(number), self._styles.masks.get(int(style[1])))
        if not isinstance(shown, str):
            return cell[0]
        return tag + _TYPE.sub(b"", attributes) + b' t="str"' + opening + shown.encode()

    def _old_date(self, cell: re.Match[bytes]) -> bytes:
        tag, attributes, opening, days = cell.groups()
        style, kind = _STYLE.search(attributes), _TYPE.search(attributes)
        number = int(style[1]) if style else None
        is_date, is_time = number in self._styles.dates, number in self._styles.times
        if not (is_date or is_time) or (kind and kind[1] != b"n"):
            return cell[0]
        try:
            span = span_of(float(days))
            moment = self._styles.epoch + span
        except (ValueError, OverflowError):
            return tag + _STYLE.sub(b"", attributes) + opening + days  # No date: keep the number.
        value = moment.isoformat().removesuffix("T00:00:00") if is_date else as_text(span)
        new_type = b' t="d"' if is_date else b' t="str"'
        return tag + _TYPE.sub(b"", attributes) + new_type + opening + value.encode()


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**at for at, letter in enumerate(reversed(letters.upper())))


def _last_near(places: list[int], gap: int) -> int:
    return next((one for one, after in pairwise(places) if after - one > gap), places[-1])


def _is_beyond(place: bytes, corner: tuple[int, int]) -> bool:
    column, row = place.rstrip(_DIGITS), place.lstrip(_LETTERS)
    return int(row) > corner[0] or _column_number(column) > corner[1]

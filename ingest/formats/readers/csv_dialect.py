"""Telling how a separated text is written, from its first rows."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from ingest.formats import _core
from ingest.formats.limits import MAX_COLUMNS
from ingest.formats.readers.header_detection import (
    HEAD_ROWS,
    could_be_header,
    filled,
    find_header,
    usual_width,
)
from ingest.text import readable

_OK = 0
_CANDIDATES = b"\t;|,"
# A line feed never occurs within an unquoted cell, so it separates nothing.
_NO_SEPARATOR = ord("\n")
_SAMPLE_CELLS = 20_000


class Line(NamedTuple):
    """One row. It takes `span` lines, and `breaks` came before it since the splitting began."""

    start: int
    end: int
    breaks: int
    span: int
    cells: list[bytes]
    texts: list[str]
    stray_quote: int


class Dialect(NamedTuple):
    separator: int = _NO_SEPARATOR
    spaced: bool = False

    @property
    def has_separator(self) -> bool:
        return self.separator != _NO_SEPARATOR

    def split(self, data: bytes, final: bool, at: int = 0) -> Iterator[Line]:
        """Stops at the first row that is not whole."""
        breaks = 0
        while at < len(data):
            csv = data, self.separator, self.spaced, final
            status, cells, end, lines, stray = _core.split_row(csv, at, MAX_COLUMNS + 1)
            if status != _OK:
                return
            yield Line(at, end, breaks, lines, cells, [_rough_text(cell) for cell in cells], stray)
            at, breaks = end, breaks + lines

    def sample(self, data: bytes, final: bool) -> list[Line]:
        lines, cells = [], 0
        for line in islice(self.split(data, final), HEAD_ROWS):
            lines.append(line)
            cells += len(line.cells)
            if cells > _SAMPLE_CELLS and len(lines) > 20:
                break
        return lines


def _rough_text(cell: bytes) -> str:
    """Good enough to judge layout by, before the encoding is known."""
    return readable(cell).strip()


def detect_dialect(head: bytes, final: bool, separator: int | None, has_header: bool) -> Dialect:
    if separator is None and (named := re.match(rb'"?sep=([^"\r\n\x80-\xff])"?[\r\n]', head)):
        separator = named[1][0]
    if separator is None:
        present = [one for one in _CANDIDATES if one in head]
        fits = {one: _fit(Dialect(one), head, final, has_header) for one in present}
        separator = max(present, key=fits.__getitem__, default=_NO_SEPARATOR)
        if not present or fits[separator][0] <= 0:
            return Dialect()
    spaced = Dialect(separator, spaced=True)
    return spaced if _is_spaced(spaced, head, final) else Dialect(separator)


def _fit(dialect: Dialect, head: bytes, final: bool, has_header: bool) -> tuple[float, float]:
    """How many rows get the same width, then that width. Nothing, if it looks like one column."""
    lines = dialect.sample(head, final)
    rows = [line.texts for line in lines]
    present = [row for row in rows if any(row)]
    if not present:
        return 0, 0
    start = find_header(rows) if has_header else rows.index(present[0])
    width = usual_width(rows)[0] if any(len(filled(row)) > 1 for row in rows) else len(present[0])
    matching = sum(len(row) == width and any(row) for row in rows)
    is_comma = dialect.separator == ord(",")
    if width == 1 or (len(present[0]) == 1 and not _is_titled(rows, start, matching, is_comma)):
        return 0, 0
    if is_comma and len(present) > 2 and all(len(row) == 1 for row in present[1:]):
        return 0, 0  # only the column's name has a comma
    # A header that is split like its rows decides between ";" and decimal commas.
    share = (matching + (len(rows[start]) == width)) / (len(present) + 1)
    strays = sum(line.stray_quote for line in lines) / len(lines)
    return share * (1 - strays / 2), width - 1.5 * is_comma


def _is_titled(rows: list[list[str]], start: int, matching: int, is_comma: bool) -> bool:
    """Tells a table under a title from one column whose values hold the separator."""
    header, above = rows[start], [row for row in rows[:start] if any(row)]
    is_pair = is_comma and len(header) == 2  # such as "1,5" or "Silva, Ana"
    if len(header) == 1:
        return False
    if start > 0 and not any(rows[start - 1]):
        return matching > 1 or not is_comma
    # With no gap after the title, the table must be a solid block, or most of what follows.
    block = sum(1 for _ in takewhile(lambda row: len(row) == len(header), rows[start:]))
    rest = sum(map(any, rows[start:]))
    dominant = block > 1 and matching > 0.7 * rest
    if len(above) == 1 and " " not in above[0][0] and above[0][0][:1] not in "#`":
        return dominant and not is_pair  # one word is more likely a column's name
    if is_pair:
        return dominant and could_be_header(header)
    return block > 1 or (rest == 1 and not is_comma)


def _is_spaced(dialect: Dialect, head: bytes, final: bool) -> bool:
    """Whether a space follows every separator, as in "a, b, c". A quoted value may lack it."""
    spaced = bytes([dialect.separator, ord(" ")])
    if spaced not in head or dialect.separator in b" \t":
        return False
    lines = dialect.sample(head, final)
    width = usual_width([line.texts for line in lines])[0]
    rows = [head[line.start : line.end] for line in lines if len(line.cells) == width > 1]
    table = [re.sub(rb'"[^"]*"', b'"', row) for row in rows]
    unspaced = re.compile(re.escape(bytes([dialect.separator])) + rb'[^ "\r\n]')
    return bool(table) and spaced in table[0] and not any(map(unspaced.search, table))

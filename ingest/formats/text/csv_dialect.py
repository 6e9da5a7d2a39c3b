"""Telling how a separated text is written, from its first rows."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from ingest.core.options import ConvertOptions
from ingest.core.text import readable
from ingest.formats import _core
from ingest.formats.limits import MAX_COLUMNS
from ingest.formats.options import NO_CHARACTER, escape_byte, quote_byte, separator_byte
from ingest.formats.readers.header_detection import (
    HEAD_ROWS,
    could_be_header,
    filled,
    find_header,
    heads_numbers,
    usual_width,
)

_OK, OPEN_QUOTE = 0, 2
_CANDIDATES = b"\t;|,"
# A line feed never occurs within an unquoted cell, so it separates nothing.
_NO_SEPARATOR = ord("\n")
_BACKSLASH = ord("\\")
_SAMPLE_CELLS = 20_000


class Line(NamedTuple):
    """One row. It takes `span` lines, and `breaks` came before it since the splitting began."""

    start: int
    end: int
    breaks: int
    span: int
    raw: bytes
    cells: list[bytes]
    texts: list[str]
    stray_quote: int


class Dialect(NamedTuple):
    separator: int = _NO_SEPARATOR
    quote: int = ord('"')
    escape: int = NO_CHARACTER
    spaced: bool = False

    @property
    def has_escape(self) -> bool:
        return self.escape != NO_CHARACTER

    @property
    def has_separator(self) -> bool:
        return self.separator != _NO_SEPARATOR

    def split(self, data: bytes, final: bool, at: int = 0) -> Iterator[Line]:
        """Stops at the first row that is not whole."""
        breaks = 0
        while at < len(data):
            csv = data, *self, final
            status, cells, end, lines, stray_quote = _core.split_row(csv, at, MAX_COLUMNS + 1)
            if status != _OK:
                return
            texts = list(map(_rough_text, cells))
            yield Line(at, end, breaks, lines, data[at:end], cells, texts, stray_quote)
            at, breaks = end, breaks + lines

    def sample(self, data: bytes, final: bool) -> list[Line]:
        lines, cells = [], 0
        for line in islice(self.split(data, final), HEAD_ROWS):
            lines.append(line)
            cells += len(line.cells)
            if cells > _SAMPLE_CELLS and len(lines) > 20:
                break
        return lines

    def opens_quote(self, data: bytes, final: bool, sample: list[Line]) -> bool:
        """Whether the row after the sample has a quote that never closes."""
        at = sample[-1].end if sample else 0
        return _core.split_row((data, *self, final), at, 0)[0] == OPEN_QUOTE


def _rough_text(cell: bytes) -> str:
    """Good enough to judge layout by, before the encoding is known."""
    return readable(cell).strip()


def detect_dialect(head: bytes, final: bool, options: ConvertOptions) -> Dialect:
    """Guesses only what the options leave open."""
    quote, escape = quote_byte(options.quote), escape_byte(options.escape)
    # A quote that escapes itself is the usual doubling.
    dialect = Dialect(quote=quote, escape=NO_CHARACTER if escape == quote else escape)
    if options.delimiter is not None:
        dialect = dialect._replace(separator=separator_byte(options.delimiter))
    else:
        may_have_title = not (options.no_header or options.header_row)
        dialect = dialect._replace(separator=_separator(dialect, head, final, may_have_title))
    if options.escape is None and _has_backslashes(dialect, head, final):
        dialect = dialect._replace(escape=_BACKSLASH)
    if options.delimiter and options.quote:
        return dialect
    spaced = dialect._replace(spaced=True)
    return spaced if dialect.has_separator and _is_spaced(spaced, head, final) else dialect


def _separator(base: Dialect, head: bytes, final: bool, has_header: bool) -> int:
    marks = base.quote, base.escape
    named = re.match(rb'"?sep=([^"\r\n\x80-\xff])"?[\r\n]', head)
    if named and named[1][0] not in marks:
        return named[1][0]
    dialects = [base._replace(separator=one) for one in _CANDIDATES if one in head]
    dialects = [one for one in dialects if one.separator not in marks]
    fits = {one: _fit(one, head, final, has_header) for one in dialects}
    if not any(share for share, _ in fits.values()):
        # A quote left open in the first rows hides them. The table must not pass for one column.
        fits = {
            one: _fit(one._replace(quote=NO_CHARACTER), head, final, has_header)
            for one in dialects
            if one.opens_quote(head, final, one.sample(head, final))
        }
    best = max(fits, key=fits.__getitem__, default=None)
    return best.separator if best and fits[best][0] > 0 else _NO_SEPARATOR


def _has_backslashes(dialect: Dialect, head: bytes, final: bool) -> bool:
    """Whether the quotes make sense only with a backslash as their escape."""
    if dialect.quote == NO_CHARACTER or _BACKSLASH in (dialect.quote, dialect.separator):
        return False
    if bytes([_BACKSLASH, dialect.quote]) not in head:
        return False
    escaped = dialect._replace(escape=_BACKSLASH)
    return _has_bad_quotes(dialect, head, final) and not _has_bad_quotes(escaped, head, final)


def _has_bad_quotes(dialect: Dialect, head: bytes, final: bool) -> bool:
    lines = dialect.sample(head, final)
    return any(line.stray_quote for line in lines) or dialect.opens_quote(head, final, lines)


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
    if above and all(" " not in row[0] and row[0][:1] not in "#`" for row in above):
        # Single words are more likely a column's name and its values.
        is_named = len(above) == 1 and not re.search(r"\d", header[0])
        return dominant and not is_pair and (is_named or heads_numbers(header, rows[start + 1 :]))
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

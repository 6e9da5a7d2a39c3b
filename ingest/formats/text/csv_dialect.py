"""Telling how a separated text is written, from its first rows."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from ingest.core.options import ConvertOptions
from ingest.core.text import readable
from ingest.formats import _core
from ingest.formats.limits import MAX_COLUMNS
from ingest.formats.options import NO_CHARACTER, escape_byte, quote_byte, separator_byte
from ingest.formats.tables.sample import first_block
from ingest.formats.tables.titles import HEAD_ROWS, find_header, heads_numbers, usual_width
from ingest.formats.tables.words import could_be_header, filled, is_value

# CsvStatus of core/core.h.
OK, NEEDS_MORE, _OPEN_QUOTE = range(3)
_CANDIDATES = b"\t;|,~^"
# A line feed never occurs within an unquoted cell, so it separates nothing.
_NO_SEPARATOR = ord("\n")
_BACKSLASH = ord("\\")
_ALSO_IN_VALUES = b",~^"
_LONG_LINE = 10_000
_QUOTED_CELL = re.compile(rb"""(?:\A|[\t;|,] ?)(['"])[^'"]*\1(?=\Z|[\t;|,])""")
_APOSTROPHE = ord("'")
_SAMPLE_CELLS = 20_000
# These are within most dates, numbers, names and codes.
_WITHIN_VALUES = frozenset(" .-/:,")
_SELDOM_IN_VALUES = frozenset("¦§")
_NEVER_SEPARATORS = frozenset("\"'_()[]{}.-/,")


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

    def with_cells(self, cells: list[bytes]) -> "Line":
        return self._replace(cells=cells, texts=list(map(rough_text, cells)))


class Dialect(NamedTuple):
    """`wrapped` says that each whole line is in quotes, as one cell of a spreadsheet."""

    separator: int = _NO_SEPARATOR
    quote: int = ord('"')
    escape: int = NO_CHARACTER
    spaced: bool = False
    wrapped: bool = False

    @property
    def has_escape(self) -> bool:
        return self.escape != NO_CHARACTER

    @property
    def has_separator(self) -> bool:
        return self.separator != _NO_SEPARATOR

    def of(self, data: bytes, final: bool) -> tuple[bytes, int, int, int, bool, bool]:
        """A text in this dialect, as the core takes it."""
        return data, self.separator, self.quote, self.escape, self.spaced, final

    def unquoted(self) -> "Dialect":
        return self._replace(quote=NO_CHARACTER, wrapped=False)

    def unwrap(self, line: Line) -> Line:
        """If the line is one cell in quotes, the cells within that."""
        if len(line.cells) > 1 or line.raw[0] != self.quote or not line.cells[0]:
            return line
        inner = next(self._replace(wrapped=False).split(line.cells[0], True), None)
        is_whole = inner and inner.end == len(line.cells[0])
        return line.with_cells(inner.cells) if inner and is_whole else line

    def split(self, data: bytes, final: bool, at: int = 0) -> Iterator[Line]:
        """Stops at the first row that is not whole."""
        breaks = 0
        while at < len(data):
            csv = self.of(data, final)
            status, cells, end, lines, stray_quote = _core.split_row(csv, at, MAX_COLUMNS + 1)
            if status != OK:
                return
            try:
                texts = [cell.decode().strip() for cell in cells]
            except UnicodeError:
                texts = list(map(rough_text, cells))
            line = Line(at, end, breaks, lines, data[at:end], cells, texts, stray_quote)
            yield self.unwrap(line) if self.wrapped else line
            at, breaks = end, breaks + lines

    def sample(self, data: bytes, final: bool) -> list[Line]:
        lines, cells = [], 0
        for line in islice(self.split(data, final), HEAD_ROWS):
            lines.append(line)
            cells += len(line.cells)
            if cells > _SAMPLE_CELLS and len(lines) > 20:
                break
        return lines

    def opens_quote(self, data: bytes, final: bool, at: int) -> bool:
        """Whether the row that starts there has a quote that never closes."""
        return _core.split_row(self.of(data, final), at, 0)[0] == _OPEN_QUOTE


def end_of(lines: list[Line]) -> int:
    return lines[-1].end if lines else 0


def rough_text(cell: bytes) -> str:
    """Good enough to judge layout by, before the encoding is known."""
    return readable(cell).strip()


def detect_dialect(head: bytes, final: bool, options: ConvertOptions) -> Dialect:
    """Guesses only what the options leave open."""
    quote, escape = quote_byte(options.quote), escape_byte(options.escape)
    # A quote that escapes itself is the usual doubling.
    dialect = Dialect(quote=quote, escape=NO_CHARACTER if escape == quote else escape)
    if (
        options.quote is None
        and _has_apostrophes(head)
        and options.delimiter != "'" != options.escape
    ):
        dialect = dialect._replace(quote=_APOSTROPHE)
    if options.delimiter is not None:
        dialect = dialect._replace(separator=separator_byte(options.delimiter))
    else:
        may_have_title = not (options.no_header or options.header_row)
        dialect = dialect._replace(separator=_separator(dialect, head, final, may_have_title))
        mark = other_separator(dialect, head, final)
        if mark and mark.is_sure and ord(mark.text) not in (dialect.quote, dialect.escape):
            dialect = dialect._replace(separator=ord(mark.text))
    if options.quote is None:
        dialect = _wrapped(dialect, head, final, options) or dialect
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
            if one.opens_quote(head, final, end_of(one.sample(head, final)))
        }
    best = max(fits, key=fits.__getitem__, default=None)
    return best.separator if best and fits[best][0] > 0 else _NO_SEPARATOR


def _has_apostrophes(head: bytes) -> bool:
    """Whether most lines have a cell between apostrophes, and none between double quotes."""
    lines = [line for line in head[: 1 << 16].splitlines()[:HEAD_ROWS] if line.strip()]
    quoted = Counter(
        quote for line in lines for quote in set(_QUOTED_CELL.findall(line[:_LONG_LINE]))
    )
    return quoted[b"'"] > max(1, len(lines) // 3, 2 * quoted[b'"'])


def _wrapped(base: Dialect, head: bytes, final: bool, options: ConvertOptions) -> Dialect | None:
    """The dialect within the quotes, if the header and nearly all the rows split alike there."""
    if any(len(line.cells) > 1 for line in islice(base.split(head, final), 2)):
        return None
    lines = [line for line in base.sample(head, final) if any(line.texts)]
    if len(lines) < 2 or any(len(line.cells) > 1 for line in lines):
        return None
    for separator in [base.separator] if options.delimiter else _CANDIDATES:
        dialect = base._replace(separator=separator, wrapped=True)
        rows = first_block([dialect.unwrap(line).texts for line in lines])
        table = rows[find_header(rows) :]
        is_even = len(table) > 1 and all(len(row) == len(table[0]) > 1 for row in table)
        is_named = len(table) == len(rows) or " " in rows[0][0]
        is_prose = all(line.raw.count(b", ") for line in lines[1:]) and separator == ord(",")
        if is_even and is_named and not is_prose and could_be_header(table[0]):
            return dialect
    return None


class DialectMark(NamedTuple):
    """A character that may be the separator."""

    text: str
    is_sure: bool


def other_separator(dialect: Dialect, head: bytes, final: bool) -> DialectMark | None:
    """A character other than the usual ones on which the lines would split evenly."""
    if any(len(line.cells) > 1 for line in islice(dialect.split(head, final), 1)):
        return None
    lines = [line for line in dialect.sample(head, final) if any(line.texts)]
    if len(lines) < 2:
        return None
    texts = [_masked(readable(line.raw[:_LONG_LINE])) for line in lines]
    texts = [text for text, *_ in first_block([[text] for text in texts])]
    if dialect.has_separator:
        # The commas within its values may have made the true header pass for a title.
        marks = sorted(_SELDOM_IN_VALUES & set(texts[0]))
        even = (one for one in marks if len({text.count(one) for text in texts}) == 1)
        return next((DialectMark(one, is_sure=False) for one in even), None)
    found = Counter(texts[0] + texts[len(texts) // 2]).most_common()
    likely = (mark for mark, _ in found if not mark.isalnum() and mark not in _NEVER_SEPARATORS)
    return next(filter(None, (_even_split(texts, mark) for mark in islice(likely, 10))), None)


def _masked(text: str) -> str:
    """With one character for each quoted cell, which shows whether it is a number."""
    return re.sub(r'"([^"]*)"', lambda cell: "9" if is_value(cell[1]) else "q", text).strip()


def _even_split(lines: list[str], mark: str) -> DialectMark | None:
    """If the lines make a table with this separator, perhaps among a title and notes."""
    count = lines[len(lines) // 2].count(mark)
    rows = [line.split(mark) for line in lines if line.count(mark) == count > 0]
    is_common = mark in _WITHIN_VALUES
    if len(rows) < min(max(3, 0.6 * len(lines)), len(lines)) or (is_common and len(rows) < 4):
        return None
    is_typed = heads_numbers(rows[0], rows[1:])
    if is_common:
        # Names and times split evenly too, and the name of their column may.
        is_whole = len(rows) == len(lines) and could_be_header(rows[0])
        is_sure = is_typed and (count > 1 or mark != " ")
        return DialectMark(mark, is_sure) if is_whole and (is_typed or count > 1) else None
    # A column of addresses also splits evenly, all but its name.
    if mark in _SELDOM_IN_VALUES or mark in lines[0] or is_typed:
        is_sure = mark.isascii() and (is_typed or mark not in "@&+=%$*")
        return DialectMark(mark, is_sure) if is_sure or not mark.isascii() or mark == "@" else None
    return None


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
    return any(line.stray_quote for line in lines) or dialect.opens_quote(
        head, final, end_of(lines)
    )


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
    if len(block := first_block(rows[start:])) > 2:
        # However long the notes below it are, they do not count against a table.
        present = [*filter(any, rows[:start]), *map(list, block)]
        width = usual_width(block)[0]
        matching = sum(len(row) == width for row in present)
    share = (matching + (len(rows[start]) == width)) / (len(present) + 1)
    strays = sum(line.stray_quote for line in lines) / len(lines)
    return share * (1 - strays / 2), width - 1.5 * (dialect.separator in _ALSO_IN_VALUES)


def _is_titled(rows: list[list[str]], start: int, matching: int, is_comma: bool) -> bool:
    """Tells a table under a title from one column whose values hold the separator."""
    header, above = rows[start], [row for row in rows[:start] if any(row)]
    is_pair = is_comma and len(header) == 2  # such as "1,5" or "Silva, Ana"
    if len(header) == 1:
        return False
    if start > 0 and not any(rows[start - 1]):
        return matching > 1 or not is_comma
    # With no gap after the title, the table must be a solid block, or most of what follows.
    # SIDRA's header widens from line to line.
    while start + 1 < len(rows) and rows[start + 1][0] == header[0] and could_be_header(header):
        start += 1
        header = rows[start]
    block = sum(1 for _ in takewhile(lambda row: len(row) == len(header), rows[start:]))
    rest = len(first_block(rows[start:]))
    dominant = block > 1 and matching > 0.7 * rest
    if above and all(" " not in row[0] and row[0][:1] not in "#`" for row in above):
        # Single words are more likely a column's name and its values.
        is_named = len(above) == 1 and not re.search(r"\d", header[0])
        return dominant and ((is_named and not is_pair) or heads_numbers(header, rows[start + 1 :]))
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

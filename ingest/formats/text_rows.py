"""A rough scan of a text, for downloads that have no better proof of their end.

It runs before conversion, and only asks how many rows there are and whether the last one is short.
"""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TextIO

from ingest.core.options import ConvertOptions
from ingest.formats.completeness import uncompressed
from ingest.formats.encoding import wide_encoding
from ingest.formats.errors import UnreadableError
from ingest.formats.limits import MAX_ROW_BYTES
from ingest.formats.options import NO_CHARACTER, escape_byte, quote_byte, separator_byte
from ingest.formats.readers.header_detection import SOURCE_NOTE

_SEPARATORS = "\t;|,"
_SAMPLE_ROWS = 50
# The titles and the header are taken to lie within these rows.
_HEADING_ROWS = 5
_NOT_SEPARATED_TEXT = re.compile(r"\A(\ufeff|\xef\xbb\xbf)?\s*[{\[<]|[\0-\x08]")
_UTF8_BOM = "\xef\xbb\xbf"
# Added as a last line. It is a row of its own unless a quote was left open.
_SENTINEL = "\x01"


class RowScan(NamedTuple):
    """`rows` leaves out the header and blank lines."""

    rows: int
    ends_short: bool


def scan_rows(path: Path, options: ConvertOptions) -> RowScan | None:
    """None unless the file is a text, plain or compressed, that this scan can follow."""
    try:
        with uncompressed(path) as (file, _):
            encoding = wide_encoding(file.head(512)) or "latin-1"
            with io.TextIOWrapper(file.open(), encoding, errors="replace") as text:
                lines = _Lines(text)
                return _scan_fixed_width(lines) if options.layout else _scan(lines, options)
    except (csv.Error, UnreadableError):
        return None


class _Lines:
    """A text's lines, each of bounded length. `last` is the latest one that was read."""

    def __init__(self, text: TextIO) -> None:
        self._text = text
        self.last = ""

    def __iter__(self) -> Iterator[str]:
        # DOS programs add an end mark.
        while line := self._text.readline(MAX_ROW_BYTES).rstrip("\x1a"):
            self.last = line
            yield line


def _scan(lines: _Lines, options: ConvertOptions) -> RowScan | None:
    sample = list(islice(lines, _SAMPLE_ROWS))
    if not sample or _NOT_SEPARATED_TEXT.search(sample[0]):
        return None
    csv.field_size_limit(MAX_ROW_BYTES)  # A map's outline in one cell passes the default.
    quote, escape = quote_byte(options.quote), escape_byte(options.escape)
    if options.delimiter is None:
        separator = max(_SEPARATORS, key=lambda one: _fit(sample, one))
    else:
        separator = chr(separator_byte(options.delimiter))
    reader = csv.reader(
        chain(sample, lines, [_SENTINEL]),
        delimiter=separator,
        quotechar=None if quote == NO_CHARACTER else chr(quote),
        quoting=csv.QUOTE_NONE if quote == NO_CHARACTER else csv.QUOTE_MINIMAL,
        escapechar=None if escape in (NO_CHARACTER, quote) else chr(escape),
    )
    recent: deque[list[str]] = deque(maxlen=_SAMPLE_ROWS)
    last_cell_lengths: set[int] = set()
    count, is_quote_open = 0, True
    for row in filter(None, reader):
        if row == [_SENTINEL]:
            is_quote_open = False
            continue
        if count > _HEADING_ROWS:
            last_cell_lengths.add(len(recent[-1][-1]))
        recent.append(row)
        count += 1
    # A header with no line end may be only the start of one.
    ends_short = is_quote_open or (count == 1 and not lines.last.endswith("\n"))
    if count > 1 and not lines.last.endswith("\n"):
        last = recent.pop()
        # A code of fixed length shows a cut within the last cell. A few rows may agree by chance.
        is_fixed = count > _SAMPLE_ROWS and len(last_cell_lengths) == 1
        # "Fonte: IBGE" under a table is no row, unless rows start in that way too.
        if not SOURCE_NOTE.match(last[0]) or any(SOURCE_NOTE.match(row[0]) for row in recent):
            ends_short |= len(last) < min(_usual_width(list(recent))[0], len(recent[-1]))
            ends_short |= is_fixed and len(last[-1]) < min(last_cell_lengths)
    return RowScan(count - (not options.no_header), ends_short)


def _scan_fixed_width(lines: _Lines) -> RowScan:
    lengths = Counter(len(line.removeprefix(_UTF8_BOM)) for line in lines)
    if not lengths or lines.last.endswith("\n"):
        return RowScan(lengths.total(), ends_short=False)
    others = lengths - Counter([len(lines.last)])
    # Lines whose blanks were trimmed differ anyway.
    ends_short = not others or (len(others) == 1 and len(lines.last) + 1 < min(others))
    return RowScan(lengths.total(), ends_short)


def _fit(sample: list[str], separator: str) -> int:
    width, rows = _usual_width(list(csv.reader(sample, delimiter=separator)))
    return rows if width > 1 else 0


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The commonest number of cells, and how many rows have it."""
    return Counter(map(len, rows)).most_common(1)[0]

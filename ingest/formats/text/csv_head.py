"""The first rows of a separated text, and what they tell of the rest."""

import re
from collections import Counter
from itertools import islice

from ingest.core.options import ConvertOptions
from ingest.core.text import plural, readable
from ingest.formats.blobs import take
from ingest.formats.encoding import TextStream
from ingest.formats.errors import NoTableError, UnreadableError
from ingest.formats.limits import MAX_HEADER_BYTES, MAX_ROW_BYTES, check_width, past_limit
from ingest.formats.options import header_rows
from ingest.formats.readers import header_detection
from ingest.formats.readers.table_bounds import NumberedRow, choose_header, join_names
from ingest.formats.text.csv_dialect import Dialect, Line, detect_dialect

DOS_END_MARK = b"\x1a"
_HEAD_BYTES = 1 << 18
_LINE_END = re.compile(rb"\r\n?|\n")
_MIN_FIXED_WIDTH = 12
# These are within most dates, numbers and codes.
_WITHIN_VALUES = frozenset(" .-/:,")
_SELDOM_IN_VALUES = frozenset("~^¦§")
_NEVER_SEPARATORS = frozenset("\"'_()[]{}")


class CsvHead:
    """`lines` start at the row that --header-row names, or else at the file's first."""

    def __init__(self, text: TextStream, options: ConvertOptions) -> None:
        self._options = options
        self._numbers = header_rows(options) or range(1, 2)
        above, self.dialect, self._lines = self._sample(text)
        self._offset = len(above)
        titles = [(at, [readable(line).strip()]) for at, line in enumerate(above.splitlines(), 1)]
        rows: list[NumberedRow] = [(self._number(line), line.texts) for line in self._lines]
        if self._starts_with_sentence():
            rows[0] = rows[0][0], [readable(self._lines[0].raw).strip()]
        if not any(any(row) for _, row in [*titles, *rows]):
            raise NoTableError("blank", may_be_data=True)
        self.header = choose_header([*titles, *rows], options, "line")
        check_width(len(self.header.names))
        start, stop = (at - len(titles) for at in (self.header.rows.start, self.header.rows.stop))
        self._before_data, self._header_lines = self._lines[:stop], self._lines[start:stop]
        if sum(len(line.raw) for line in self._header_lines) > MAX_HEADER_BYTES:
            raise past_limit("the header (see --no-header)", MAX_HEADER_BYTES, "bytes")
        self._table = [line for line in self._lines[start:] if any(line.texts)]
        self._body = [line for line in self._lines[stop:] if any(line.texts)]

    def _sample(self, text: TextStream) -> tuple[bytes, Dialect, list[Line]]:
        """Reads until there are enough whole rows to judge by. First comes the text above them."""
        chunks, data, size = text.chunks(), b"", _HEAD_BYTES
        while True:
            data += take(chunks, size + 1 - len(data))
            final = len(data) <= size
            head = data.removesuffix(DOS_END_MARK) if final else data[:size]
            offset = _start_of_line(head, self._numbers.start)
            above, head = head[:offset], head[offset:]
            dialect = detect_dialect(head, final, self._options)
            lines = dialect.sample(head, final)
            is_stuck = dialect.opens_quote(head, final, lines)
            if is_stuck and len(lines) < len(self._numbers):
                raise open_quote(self._numbers.start + sum(line.span for line in lines))
            if len(lines) > 20 or final or is_stuck or (lines and size >= MAX_ROW_BYTES // 8):
                if lines and len(lines) < len(self._numbers) and not final:
                    raise past_limit("the header", len(lines), "lines for a table this wide")
                return above, dialect, lines
            if size >= MAX_ROW_BYTES:
                raise too_long(self._numbers.start)
            size = min(4 * size, MAX_ROW_BYTES)

    def _starts_with_sentence(self) -> bool:
        """Whether the first line is a title whose commas are punctuation, as in "Cases, 2024"."""
        options, spaced = self._options, bytes([self.dialect.separator]) + b" "
        rows = [line for line in self._lines[1:] if any(line.texts)]
        if options.no_header or options.header_row or len(rows) < 3 or spaced in rows[0].raw:
            return False
        first, header, below = self._lines[0], rows[0].texts, [row.texts for row in rows[1:]]
        is_phrase = first.raw.count(spaced) == len(first.cells) - 1 > 0 and " " in first.texts[0]
        if not (is_phrase and all(header) and header_detection.could_be_header(header)):
            return False
        is_wider = len(first.cells) > len(header) == header_detection.usual_width(below)[0]
        return is_wider or header_detection.heads_numbers(header, below)

    def _number(self, line: Line) -> int:
        return self._numbers.start + line.breaks

    @property
    def data_start(self) -> tuple[int, int]:
        """The byte and the line at which the rows of data start."""
        if not self._before_data:
            return 0, 1
        last = self._before_data[-1]
        return self._offset + last.end, self._number(last) + last.span

    def raw_names(self) -> list[bytes]:
        """The header's names as bytes, since their encoding depends on the whole file."""
        if self._options.column_names or not self._header_lines:
            return []
        # Latin-1 carries any byte through unchanged.
        rows = [[one.strip().decode("latin-1") for one in row.cells] for row in self._header_lines]
        return [name.encode("latin-1") for name in join_names(rows)]

    def header_text(self) -> bytes:
        return self._header_lines[0].raw.rstrip(b"\r\n") if self._header_lines else b""

    def cells_per_row(self) -> int:
        """The header's, unless it differs from most rows only by separators at the end."""
        names = self.header.names
        named = max(at + 1 for at, name in enumerate(names) if name)
        widths = Counter(len(row.cells) for row in self._body if not any(row.texts[len(names) :]))
        width, count = max(widths.items(), key=lambda item: item[1], default=(0, 0))
        # One row alone cannot show that its extra separator is a habit, and not a shift.
        is_unproven = count == 1 and width > len(names) and self._options.drop_columns
        is_usual = 2 * count > len(self._body) and not is_unproven
        return width if is_usual and width >= named else len(names)

    def is_prose(self) -> bool:
        options = self._options
        if options.delimiter or options.no_header or options.header_row:
            return False
        if not self.dialect.has_separator:
            return header_detection.is_prose([line.texts[0] for line in self._table])
        # Commas, but those of sentences.
        texts = [b",".join(line.cells).decode("latin-1") for line in self._lines if any(line.texts)]
        spaced = self.dialect.spaced or all(one.count(",") == one.count(", ") for one in texts)
        return (
            self.dialect.separator == ord(",")
            and spaced
            and not self.is_regular()
            and any(text.rstrip().endswith(".") for text in texts)
            and header_detection.is_prose(texts)
        )

    def is_regular(self) -> bool:
        """Whether the first rows leave no doubt that this is a table."""
        rows = [line.texts for line in self._table]
        if not self.dialect.has_separator:
            is_column = not any(" " in row[0] for row in rows)
            return len(rows) > 2 and (is_column or bool(self.other_separator()))
        matching = header_detection.usual_width(rows)[1]
        return matching > 1 and 2 * matching > min(len(rows), 20) - 5 * (len(rows[0]) > 2)

    def is_fixed_width(self) -> bool:
        """Whether the lines are records of one length, or padded into columns."""
        raw = [line.raw.rstrip(b"\r\n") for line in self._table]
        texts = list(map(readable, raw))
        if len(texts) < 2 or not all(re.search(r"\d", text) for text in texts[1:]):
            return False
        is_even = 1 in (len(set(map(len, raw))), len(set(map(len, texts))))
        is_padded = 2 * sum("  " in text.strip() for text in texts) > len(texts)
        if self.dialect.has_separator:
            # A decimal comma, or one within a name, is in records that have no header.
            is_comma = self.dialect.separator == ord(",") and len(self.header.names) == 2
            return is_comma and is_even and is_padded and bool(re.search(r"\d{4}", texts[0]))
        if is_padded and re.search(r"  |\d{6}", texts[0].strip()):
            return is_even or not self.is_prose()
        is_record = len(texts[0]) >= _MIN_FIXED_WIDTH and bool(re.search(r"\d", texts[0]))
        return is_even and is_record and not self._options.no_header

    def other_separator(self) -> str | None:
        """A character on which the lines of a table of one column would split evenly."""
        if self._options.delimiter or len(self._table) < 2:
            return None
        if len(self.header.names) > 1:
            # The commas within its values may have made the true header pass for a title.
            lines = [readable(line.raw) for line in self._lines if any(line.texts)]
            marks = sorted(_SELDOM_IN_VALUES & set(lines[0]) if self.header.rows.start else ())
            return next(
                (one for one in marks if len({text.count(one) for text in lines}) == 1), None
            )
        texts = [
            readable(line.raw).strip() if line.stray_quote else line.texts[0]
            for line in self._table
        ]
        unlikely = _NEVER_SEPARATORS
        if not self._header_lines or len(texts) < 4:
            unlikely |= _WITHIN_VALUES
        bare = [re.sub(r'"[^"]*"', "q", text) for text in texts]
        found = Counter(bare[0] + bare[len(bare) // 2]).most_common()
        likely = (mark for mark, _ in found if not mark.isalnum() and mark not in unlikely)
        return next((mark for mark in islice(likely, 10) if _splits_evenly(bare, mark)), None)

    def hides_rows(self) -> bool:
        """Whether the header's quotes span lines that would each make a row without them."""
        width = header_detection.usual_width([line.texts for line in self._body or self._table])[0]
        return any(
            sum(part.count(self.dialect.separator) + 1 == width for part in line.raw.splitlines())
            > 1
            for line in self._header_lines
        )

    def warnings(self) -> list[str]:
        notes = list(self.header.warnings)
        if self.dialect.spaced:
            notes.append(
                "Left out the space after each separator. "
                "To keep it, give both --delimiter and --quote."
            )
        if self.dialect.has_escape and self._options.escape is None:
            notes.append("Took \\ as the escape of quotes. To keep it as text, use --escape none.")
        if mark := self.other_separator():
            notes.append(
                f"The table has {plural(len(self.header.names), 'column')}, but its lines split "
                f"evenly on {mark!r}. If that is its separator, name it with --delimiter (and if "
                "whole lines are in quotes, add --quote none)."
            )
        if self._options.quote is None and self._has_apostrophes():
            notes.append('Apostrophes surround whole cells. If they are quotes, use --quote "\'".')
        return notes + [
            f"The header (line {self._number(line)}) has a quote that is not doubled or not "
            "closed on its line. If its names are wrong, see --quote and --column-names."
            for line in self._header_lines
            if line.stray_quote or (line.span > 1 and self.hides_rows())
        ]

    def _has_apostrophes(self) -> bool:
        """Whether most rows have a cell that opens with one, and a cell that closes with one."""
        wrapped = sum(
            any(cell.startswith("'") for cell in line.texts)
            and any(cell.endswith("'") for cell in line.texts)
            for line in self._table
        )
        return 2 * wrapped > len(self._table)


def _splits_evenly(lines: list[str], mark: str) -> bool:
    """Whether the lines make a table with this separator, perhaps among a title and notes."""
    count = lines[len(lines) // 2].count(mark)
    rows = [line.split(mark) for line in lines if line.count(mark) == count > 0]
    if len(rows) == len(lines):
        return True
    if len(rows) < max(3, 0.6 * len(lines)):
        return False
    # A column of addresses or of dates also splits evenly, all but its name.
    is_rare = mark in _SELDOM_IN_VALUES or (mark in lines[0] and mark not in _WITHIN_VALUES)
    return is_rare or (mark != " " and header_detection.heads_numbers(rows[0], rows[1:]))


def _start_of_line(text: bytes, number: int) -> int:
    ends = [match.end() for match in islice(_LINE_END.finditer(text), number - 1)]
    return len(text) if len(ends) < number - 1 else max(ends, default=0)


def open_quote(line: int) -> UnreadableError:
    return UnreadableError(
        f"a quote in the row at line {line} is never closed, so the rows after it cannot be told "
        "apart. The file is cut short, or that line needs correcting. If its quotes are text, "
        "use --quote none; if they are escaped, use --escape."
    )


def too_long(line: int) -> UnreadableError:
    return past_limit(f"the row at line {line}", MAX_ROW_BYTES, "bytes for a cell or a row")

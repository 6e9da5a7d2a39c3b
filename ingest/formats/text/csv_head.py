"""The first rows of a separated text, and what they tell of the rest."""

import re
from collections.abc import Iterator
from itertools import islice

from ingest.core.findings import Finding, doubt, note
from ingest.core.options import ConvertOptions
from ingest.core.text import readable
from ingest.formats.blobs import take
from ingest.formats.encoding import TextStream
from ingest.formats.errors import NoTableError, UnreadableError
from ingest.formats.limits import MAX_HEADER_BYTES, MAX_ROW_BYTES, check_width, past_limit
from ingest.formats.options import header_rows
from ingest.formats.tables.header import choose_header, join_names, side_by_side
from ingest.formats.tables.titles import heads_numbers, usual_width
from ingest.formats.tables.words import NumberedRow, could_be_header, is_prose
from ingest.formats.text.csv_dialect import Dialect, Line, detect_dialect, end_of, other_separator
from ingest.formats.text.line_log import DOS_END_MARK, too_long
from ingest.formats.text.row_shape import RowShape

_HEAD_BYTES = 1 << 18
_LINE_END = re.compile(rb"\r\n?|\n")
_MIN_FIXED_WIDTH = 12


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
        places = self.header.rows.start, self.header.rows.stop, self.header.stop
        start, end, stop = (at - len(titles) for at in places)
        self._before_data, self._header_lines = self._lines[:stop], self._lines[start:end]
        if sum(len(line.raw) for line in self._header_lines) > MAX_HEADER_BYTES:
            raise past_limit("the header (see --no-header)", MAX_HEADER_BYTES, "bytes")
        self._table = [line for line in self._lines[start:] if any(line.texts)]
        # A row that may be cut, or whose quotes are amiss, shows nothing of the others.
        below = [
            line
            for line in self._lines[stop:]
            if line.raw.endswith((b"\n", b"\r")) or len(line.cells) >= len(self.header.names)
        ]
        sure = [line for line in below if not line.stray_quote]
        sample = sure if len(sure) > 2 else below
        self.shape = RowShape(self.header, [line.texts for line in sample], options)
        check_width(self.shape.width)
        self._kinds = self.shape.kinds
        names = self._header_lines[0].cells if self._header_lines else ()
        self._names = b"".join(b" ".join(name.splitlines()) + b"\n" for name in names)
        head = b"".join(line.raw for line in self._lines)
        self._mark = None if options.delimiter else other_separator(self.dialect, head, True)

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
            is_stuck = dialect.opens_quote(head, final, end_of(lines))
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
        if not (is_phrase and all(header) and could_be_header(header)):
            return False
        is_wider = len(first.cells) > len(header) == usual_width(below)[0]
        return is_wider or heads_numbers(header, below)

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

    def raw_titles(self) -> list[bytes]:
        return [line.raw for line in self._before_data if line not in self._header_lines]

    def for_core(
        self, order: list[int] | None, watch_cells: bool
    ) -> tuple[int, int, int, bytes, bytes, bool, bool]:
        """CsvShape of core/core.h."""
        shape, is_guess = self.shape, not self._options.keep_footer
        kinds = b"?" * len(self._kinds) if order else self._kinds
        watch_gaps = is_guess and not shape.has_gap_habit
        return shape.cells, shape.least, shape.most, kinds, self._names, watch_gaps, watch_cells

    def is_prose(self) -> bool:
        options = self._options
        if options.delimiter or options.no_header or options.header_row:
            return False
        if not self.dialect.has_separator:
            return is_prose([line.texts[0] for line in self._table])
        # Commas, but those of sentences.
        texts = [b",".join(line.cells).decode("latin-1") for line in self._lines if any(line.texts)]
        spaced = self.dialect.spaced or all(one.count(",") == one.count(", ") for one in texts)
        return (
            self.dialect.separator == ord(",")
            and spaced
            and not self.is_regular()
            and any(text.rstrip().endswith(".") for text in texts)
            and is_prose(texts)
        )

    def is_regular(self) -> bool:
        """Whether the first rows leave no doubt that this is a table."""
        rows = [line.texts for line in self._table]
        if not self.dialect.has_separator:
            is_column = not any(" " in row[0] for row in rows)
            return len(rows) > 2 and (is_column or bool(self._mark))
        matching = usual_width(rows)[1]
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

    def may_shift(self) -> str | None:
        """Why values may be in other columns than their own, if they may."""
        if self._mark:
            return f"its --delimiter may be {self._mark.text!r}"
        if self._hides_rows():
            return "its header has a quote that hides rows (see --quote)"
        if self.shape.width > len(self.header.names):
            return "its rows have more cells than its header"
        return None

    def _hides_rows(self) -> bool:
        """Whether the header's quotes span lines that would each make a row without them."""
        width = usual_width([line.texts for line in self._table[1:] or self._table])[0]
        return any(
            sum(part.count(self.dialect.separator) + 1 == width for part in line.raw.splitlines())
            > 1
            for line in self._header_lines
        )

    def findings(self) -> list[Finding]:
        found = [
            *self.header.findings,
            *self.shape.findings(self.dialect.separator, self._options),
            *side_by_side(self.header.names, self.shape.sample),
            *(note("dialect-found", cause, remedy) for cause, remedy in self._guesses()),
        ]
        if self._mark:
            cause = f"The table may have one column, or be separated by {self._mark.text!r}."
            remedy = "Name the separator with --delimiter. For one column, use --delimiter tab."
            found.append(doubt("dialect", cause, remedy))
        strays = sum(line.stray_quote for line in self._table)
        is_guess = not (self._options.delimiter or self.dialect.has_separator or self._mark)
        if is_guess and 2 * strays > len(self._table) + 1:
            cause = "The table has one column, but most lines have quotes within it."
            found.append(doubt("dialect", cause, "Name the separator with --delimiter."))
        if self._options.quote is None and (self._hides_rows() or self._has_lone_quote()):
            line = self._number(self._header_lines[0])
            cause = f"The header (line {line}) has a quote that is not closed on its line."
            found.append(doubt("header", cause, "Settle it with --quote or --column-names."))
        return found

    def _has_lone_quote(self) -> bool:
        is_stray = any(line.stray_quote for line in self._header_lines)
        return is_stray and len(self.header.names) < self.shape.cells

    def _guesses(self) -> Iterator[tuple[str, str]]:
        dialect, options = self.dialect, self._options
        if dialect.spaced:
            remedy = "To keep it, give both --delimiter and --quote."
            yield "Left out the space after each separator.", remedy
        if dialect.has_escape and options.escape is None:
            yield "Took \\ as the escape of quotes.", "To keep it as text, use --escape none."
        if dialect.quote == ord("'") and options.quote is None:
            yield "Took apostrophes as quotes.", "To keep them as text, use --quote '\"'."
        if dialect.wrapped:
            yield "Took off the quotes around whole lines.", "To keep one column, use --quote '\"'."
        if any(b'="' in line.raw for line in self._table) and dialect.quote == ord('"'):
            yield 'Read cells such as ="007" as 007.', "To keep them whole, use --quote none."


def _start_of_line(text: bytes, number: int) -> int:
    ends = [match.end() for match in islice(_LINE_END.finditer(text), number - 1)]
    return len(text) if len(ends) < number - 1 else max(ends, default=0)


class OpenQuoteError(UnreadableError):
    """The text ends within a quoted cell."""


def open_quote(line: int) -> OpenQuoteError:
    return OpenQuoteError(
        f"a quote in the row at line {line} is never closed, so the rows after it cannot be told "
        "apart. The file is cut short, or that line needs correcting. If its quotes are text, "
        "use --quote none; if they are escaped, use --escape."
    )

"""CSV, TSV and the like. Python picks where the table starts and ends; the core reads it."""

import struct
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from ingest.formats import _core
from ingest.formats.batches import Batch, Builder, Cells, Reader, Series
from ingest.formats.blobs import Blob, take
from ingest.formats.encoding import TextStream
from ingest.formats.errors import NoTableError, UnreadableError
from ingest.formats.limits import MAX_ROW_BYTES, check_width, group_rows, past_limit
from ingest.formats.options import separator_byte
from ingest.formats.readers import header_detection
from ingest.formats.readers.csv_dialect import Line, detect_dialect
from ingest.options import ConvertOptions
from ingest.text import plural

_HEAD_BYTES = 1 << 18
# The file's end is held back until it is known whether notes follow the table.
_TAIL_BYTES = 1 << 14
_OPEN_QUOTE = 2
_LOG = struct.Struct("25q")
_DOS_END_MARK = b"\x1a"


class _Oddity(NamedTuple):
    rows: int
    lines: tuple[int, ...]

    def __str__(self) -> str:
        more = ", ..." * (self.rows > len(self.lines))
        return f"line{'s' * (self.rows > 1)} {', '.join(map(str, self.lines))}{more}"


class _Log:
    """CsvLog of core/core.h."""

    def __init__(self, line: int) -> None:
        self.counters = bytearray(_LOG.pack(line, *[0] * 24))

    @property
    def line(self) -> int:
        return int(_LOG.unpack(self.counters)[0])

    def oddities(self) -> list[_Oddity]:
        """Blank rows, short rows, long rows, stray quotes."""
        values = _LOG.unpack(self.counters)
        return [
            _Oddity(values[at], values[at + 1 : at + 1 + min(values[at], 5)])
            for at in range(1, 25, 6)
        ]


class DelimitedReader(Reader):
    has_spare_columns = True

    def __init__(self, blob: Blob, options: ConvertOptions) -> None:
        super().__init__(blob.name)
        self._text = TextStream(blob, options.encoding)
        self._options = options
        self._lines = lines = self._sample()
        rows = [line.texts for line in lines]
        if not any(map(any, rows)):
            raise NoTableError("blank", may_be_data=True)
        self._names: list[bytes]
        if options.no_header:
            self._header = None
            first = next(row for row in rows if any(row))
            width = max(len(first), header_detection.usual_width(rows)[0])
            self._names = [b"column_%d" % (at + 1) for at in range(width)]
        else:
            self._header = header_detection.find_header(rows)
            self._names = lines[self._header].cells
        check_width(len(self._names))

    def _sample(self) -> list[Line]:
        """Reads until there are enough whole rows to judge by."""
        delimiter = self._options.delimiter
        separator = None if delimiter is None else separator_byte(delimiter)
        chunks, data, size = self._text.chunks(), b"", _HEAD_BYTES
        while True:
            data += take(chunks, size + 1 - len(data))
            final = len(data) <= size
            head = data.removesuffix(_DOS_END_MARK) if final else data[:size]
            self._dialect = detect_dialect(head, final, separator, not self._options.no_header)
            lines = self._dialect.sample(head, final)
            if len(lines) > 20 or (lines and (final or size >= MAX_ROW_BYTES // 8)):
                return lines
            if final and head:
                raise _open_quote(1)
            if final:
                return []
            if size >= MAX_ROW_BYTES:
                raise _too_long(1)
            size = min(4 * size, MAX_ROW_BYTES)

    def is_prose(self) -> bool:
        if self._options.delimiter or self._options.no_header:
            return False
        rows = [line.texts for line in self._lines[self._header :] if any(line.texts)]
        if not self._dialect.has_separator:
            return header_detection.is_prose([row[0] for row in rows])
        # Commas, but those of sentences.
        texts = [b",".join(line.cells).decode("latin-1") for line in self._lines if any(line.texts)]
        spaced = self._dialect.spaced or all(one.count(",") == one.count(", ") for one in texts)
        return (
            self._dialect.separator == ord(",")
            and spaced
            and not self.is_regular()
            and any(text.rstrip().endswith(".") for text in texts)
            and header_detection.is_prose(texts)
        )

    def is_regular(self) -> bool:
        """Whether the first rows leave no doubt that this is a table."""
        rows = [line.texts for line in self._lines[self._header :] if any(line.texts)]
        if not self._dialect.has_separator:
            return len(rows) > 2 and not any(" " in row[0] for row in rows)
        matching = header_detection.usual_width(rows)[1]
        return matching > 1 and 2 * matching > min(len(rows), 20) - 5 * (len(rows[0]) > 2)

    @property
    def encoding(self) -> str:
        return self._text.encoding

    def revise(self) -> bool:
        return self._text.decoder.revise()

    def batches(self) -> Iterator[Batch]:
        width = len(self._names)
        required = max(at + 1 for at, name in enumerate(self._names) if name.strip())
        builder = Builder(width + 1, group_rows(width))
        chunks, at = self._text.chunks(), 0
        log = _Log(1)
        if self._header is not None:
            header = self._lines[self._header]
            at = header.end
            log = _Log(header.breaks + header.span + 1)
        data, final = take(chunks, at), False
        closing: list[str] = []
        while not final:
            more = take(chunks, min(len(data) - at, MAX_ROW_BYTES // 16) + 1)
            data, at, final = data[at:] + more, 0, not more
            stop = max(len(data) - _TAIL_BYTES, 0)
            if final:
                data = data.removesuffix(_DOS_END_MARK)
                stop, closing = self._find_end(data, log.line, required)
            csv, full = (data, *self._dialect, final), 1
            while full:
                status, at, full = _core.read_csv(
                    builder.table, csv, at, stop, required, log.counters
                )
                if full:
                    yield self._batch(builder.take(), log)
            if status == _OPEN_QUOTE:
                raise _open_quote(log.line)
            if len(data) - at > MAX_ROW_BYTES:
                raise _too_long(log.line)
        yield self._batch(builder.take(), log)
        self.warnings = [
            *self._opening(),
            *_describe(log),
            *closing,
            *self._text.decoder.warnings(),
        ]

    def _find_end(self, data: bytes, first_line: int, width: int) -> tuple[int, list[str]]:
        tail = list(deque(self._dialect.split(data, True), header_detection.TAIL_ROWS))
        if not tail or tail[-1].end < len(data):
            return len(data), []
        rows = [line.texts for line in tail]
        end = header_detection.find_footer(rows, width)
        notes = [(first_line + line.breaks, line.texts) for line in tail[end:]]
        last = next((row for row in reversed(rows[:end]) if any(row)), [])
        quote = not self._options.drop_columns
        return tail[end].start if notes else len(data), [
            *header_detection.report_left_out("below the table", "line", notes, quote),
            *header_detection.total_warning(last),
        ]

    def _opening(self) -> list[str]:
        notes = ["Left out the space after each separator."] * self._dialect.spaced
        if self._header is None:
            return notes
        titles = [(line.breaks + 1, line.texts) for line in self._lines[: self._header]]
        quote = not self._options.drop_columns
        return [
            *header_detection.report_left_out("above the header", "line", titles, quote),
            *header_detection.header_warning(self._lines[self._header].texts),
            *header_detection.units_warning(
                [line.texts for line in self._lines[self._header + 1 :]]
            ),
            *notes,
        ]

    def _batch(self, raw: list[Cells], log: _Log) -> Batch:
        ragged = [one.lines[0] for one in log.oddities()[1:3] if one.rows]
        if ragged and self._options.drop_columns:
            raise UnreadableError(
                f"line {min(ragged)} does not have the header's {len(self._names)} cells, so "
                "dropped values could end up in other columns. Correct it, or drop no columns."
            )
        names, (*columns, surplus) = self._text.decoder.decode_with_names(self._names, raw)
        return Batch(surplus.rows, list(map(Series, names, columns)), surplus)


def _describe(log: _Log) -> list[str]:
    messages = (
        "Left out {} with no values ({}).",
        "Filled {} with nulls for lack of cells ({}).",
        "Kept the extra cells of {} in _rescued ({}). Their other cells may be shifted.",
        "Took quotes that were not doubled as text in {} ({}).",
    )
    return [
        message.format(plural(oddity.rows, "row"), oddity)
        for message, oddity in zip(messages, log.oddities(), strict=True)
        if oddity.rows
    ]


def _open_quote(line: int) -> UnreadableError:
    return UnreadableError(
        f"a quote in the row at line {line} is never closed, so the rows after it cannot be told "
        "apart. The file is cut short, or that line needs correcting."
    )


def _too_long(line: int) -> UnreadableError:
    return past_limit(f"the row at line {line}", MAX_ROW_BYTES, "bytes for a cell or a row")

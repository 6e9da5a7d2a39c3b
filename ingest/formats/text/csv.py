"""CSV, TSV and the like. Python picks where the table starts and ends; the core reads it."""

from collections import deque
from collections.abc import Iterator

from ingest.core.options import ConvertOptions
from ingest.formats import _core
from ingest.formats.batches import READER_OPTIONS, Batch, Builder, Cells, Reader, Series
from ingest.formats.blobs import Blob, take
from ingest.formats.encoding import TextStream
from ingest.formats.errors import NoTableError
from ingest.formats.limits import MAX_ROW_BYTES, group_rows
from ingest.formats.readers import header_detection
from ingest.formats.readers.table_bounds import choose_footer
from ingest.formats.text.csv_dialect import OPEN_QUOTE
from ingest.formats.text.csv_head import DOS_END_MARK, CsvHead, open_quote, too_long
from ingest.formats.text.line_log import LineLog, Oddity, may_leak

# The file's end is held back until it is known whether notes follow the table.
_TAIL_BYTES = 1 << 14
_RAGGED = (Oddity.TOO_SHORT, Oddity.TOO_LONG, Oddity.EMPTY_SURPLUS)
_MESSAGES = {
    Oddity.BLANK: "Left out {rows} with no values ({lines}).",
    Oddity.TOO_SHORT: "Filled {rows} with nulls for lack of cells ({lines}).",
    Oddity.TOO_LONG: "Kept the extra cells of {rows} in _rescued ({lines}). "
    "Their other cells may be shifted.",
    Oddity.EMPTY_SURPLUS: "Found too many cells in {rows} ({lines}). "
    "The extra ones are empty, but the others may be shifted.",
    Oddity.STRAY_QUOTE: "Took quotes that were not doubled as text in {rows} ({lines}). "
    "To read them another way, use --quote or --escape.",
    Oddity.HIDDEN_ROWS: "A quoted cell spans lines that look like whole rows, in {rows} "
    "({lines}). If they are rows, use --quote none.",
}
_REPEAT_KEPT = "The header comes again in {rows} ({lines}), kept as data."
_REPEAT_LEFT_OUT = (
    "Left out {rows} in which the header comes again ({lines}). "
    "To keep that as data, use --keep-footer."
)


class DelimitedReader(Reader):
    has_spare_columns = True
    obeys = READER_OPTIONS - {"layout"}

    def __init__(self, blob: Blob, options: ConvertOptions) -> None:
        super().__init__(blob.name)
        self._text = TextStream(blob, options.encoding)
        self._options = options
        self._head = head = CsvHead(self._text, options)
        self._names = head.header.names
        if not (options.format or options.delimiter) and head.is_fixed_width():
            raise NoTableError(
                "fixed-width text (name its columns with --layout, or use --format csv)",
                may_be_data=True,
            )
        # A single name, or a header that may be data, can well come again as data.
        self._keeps_repeats = bool(
            options.keep_footer
            or len(self._names) == 1
            or header_detection.header_warning(self._names)
        )

    def is_prose(self) -> bool:
        return self._head.is_prose()

    def is_regular(self) -> bool:
        return self._head.is_regular()

    @property
    def encoding(self) -> str:
        return self._text.encoding

    def revise(self) -> bool:
        return self._text.decoder.revise()

    def batches(self) -> Iterator[Batch]:
        head, width = self._head, len(self._names)
        shape = head.cells_per_row(), head.header_text(), self._keeps_repeats
        builder = Builder(width + 1, group_rows(width))
        at, line = head.data_start
        chunks, log = self._text.chunks(), LineLog(line)
        data, final, passed = take(chunks, at), False, 0
        closing: list[str] = []
        while not final:
            more = take(chunks, min(len(data) - at, MAX_ROW_BYTES // 16) + 1)
            data, passed, at, final = data[at:] + more, passed + at, 0, not more
            stop = max(len(data) - _TAIL_BYTES, 0)
            if final:
                data = data.removesuffix(DOS_END_MARK)
                stop, closing = self._find_end(data, log.line)
            csv, full = (data, *head.dialect, final), 1
            while full:
                status, at, full = _core.read_csv(builder.table, csv, at, stop, shape, log.counters)
                if full:
                    yield self._batch(builder.take(passed + len(data)), log)
            if status == OPEN_QUOTE:
                raise open_quote(log.line)
            if len(data) - at > MAX_ROW_BYTES:
                raise too_long(log.line)
        yield self._batch(builder.take(passed + len(data)), log)
        repeats = _REPEAT_KEPT if self._keeps_repeats else _REPEAT_LEFT_OUT
        self.warnings = [
            *head.warnings(),
            *log.warnings({**_MESSAGES, Oddity.REPEATED_HEADER: repeats}),
            *closing,
            *self._text.decoder.warnings(),
        ]

    def _find_end(self, data: bytes, first_line: int) -> tuple[int, list[str]]:
        tail = list(deque(self._head.dialect.split(data, True), header_detection.TAIL_ROWS))
        if not tail or tail[-1].end < len(data):
            return len(data), []
        rows = [(first_line + line.breaks, line.texts) for line in tail]
        width = max(at + 1 for at, name in enumerate(self._names) if name)
        start, warnings = choose_footer(rows, width, self._options, "line")
        return tail[start].start if start < len(tail) else len(data), warnings

    def _batch(self, raw: list[Cells], log: LineLog) -> Batch:
        if self._options.drop_columns:
            self._refuse_shifted(log)
        decoder = self._text.decoder
        names, (*columns, surplus) = decoder.decode_with_names(self._head.raw_names(), raw)
        return Batch(surplus.rows, list(map(Series, names or self._names, columns)), surplus)

    def _refuse_shifted(self, log: LineLog) -> None:
        if mark := self._head.other_separator():
            raise may_leak(f"its --delimiter may be {mark!r}")
        if self._head.hides_rows():
            raise may_leak("its header has a quote that hides rows (see --quote)")
        log.refuse_shifted(_RAGGED, f"does not have the header's {len(self._names)} cells")
        log.refuse_shifted([Oddity.HIDDEN_ROWS], "has a quote that hides rows (see --quote)")

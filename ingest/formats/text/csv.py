"""CSV, TSV and the like. The core reads the ordinary rows, and stops at each odd one."""

from collections.abc import Iterator

from ingest.core.options import ConvertOptions
from ingest.formats import _core
from ingest.formats.batches import READER_OPTIONS, Batch, Builder, Cells, Reader, Series
from ingest.formats.blobs import Blob, drain, take
from ingest.formats.encoding import TextStream
from ingest.formats.errors import NoTableError
from ingest.formats.limits import MAX_ROW_BYTES, group_rows
from ingest.formats.tables.totals import Totals
from ingest.formats.text.csv_dialect import NEEDS_MORE, OK
from ingest.formats.text.csv_head import CsvHead
from ingest.formats.text.line_log import DOS_END_MARK, LineLog, Oddity, may_leak, too_long
from ingest.formats.text.odd_lines import OddLines

# Held back from the core, so that an odd line can be seen with those that follow it.
_TAIL_BYTES = 1 << 14
# Notes are likeliest at the very end, so those rows are always looked at.
_END_BYTES = 1 << 8
# Where many rows look like notes and are not, the core is asked to stop at fewer.
_FREE_ALARMS, _LINES_PER_ALARM = 500, 4000
_MESSAGES = {
    Oddity.BLANK: "Left out {rows} with no values ({lines}).",
    Oddity.STRAY_QUOTE: "Took quotes that were not doubled as text in {rows} ({lines}). "
    "To read them another way, use --quote or --escape.",
}


class DelimitedReader(Reader):
    has_spare_columns = True
    obeys = READER_OPTIONS - {"layout"}

    def __init__(self, blob: Blob, options: ConvertOptions) -> None:
        super().__init__(blob.name)
        self._text = TextStream(blob, options.encoding)
        self._options = options
        self._head = head = CsvHead(self._text, options)
        if not (options.format or options.delimiter) and head.is_fixed_width():
            raise NoTableError(
                "fixed-width text (name its columns with --layout, or use --format csv)",
                may_be_data=True,
            )
        self._text.decoder.observe(Cells.of(head.raw_titles()).strings)
        self._totals = Totals(head.header, head.shape.sample, options)
        self._found_habit = False
        self.notes_left_out = 0

    def is_prose(self) -> bool:
        return self._head.is_prose()

    def is_regular(self) -> bool:
        return self._head.is_regular()

    @property
    def encoding(self) -> str:
        return self._text.encoding

    def revise(self) -> bool:
        is_recoded = self._text.decoder.revise()
        has_totals = self._totals.revise(self._read, self.notes_left_out > 0)
        found_habit, self._found_habit = self._found_habit, False
        return is_recoded or has_totals or found_habit

    def batches(self) -> Iterator[Batch]:
        if self._options.drop_columns and (cause := self._head.may_shift()):
            raise may_leak(cause)
        yield from self._totals.left_out_of(self._read())
        self.findings += self._totals.findings()

    def _read(self) -> Iterator[Batch]:
        run = _Pass(self._head, self._options)
        for cells in run.groups(self._text.chunks()):
            yield self._batch(cells)
            del cells
        self._found_habit |= run.odd.found_habit
        self.notes_left_out = run.odd.body.left_out
        self.findings = [
            *self._head.findings(),
            *run.log.notes(_MESSAGES),
            *run.odd.findings(),
            *self._text.decoder.findings(),
        ]

    def _batch(self, raw: list[Cells]) -> Batch:
        head = self._head
        names, (*columns, lines) = self._text.decoder.decode_with_names(head.raw_names(), raw)
        names = names or head.header.names
        names = [*names, *[""] * (len(columns) - len(names))]
        return Batch(lines.rows, list(map(Series, names, columns)), lines)


class _Pass:
    """One reading of the text below the header, by the core and by `OddLines` in turn."""

    def __init__(self, head: CsvHead, options: ConvertOptions) -> None:
        self._head = head
        self._builder = Builder(head.shape.width + 1, group_rows(head.shape.width))
        self._at, line = head.data_start
        self._size = 0
        self._order: list[int] | None = None
        self.log = LineLog(line)
        self.odd = OddLines(head, options, self.log)

    def groups(self, chunks: Iterator[bytes]) -> Iterator[list[Cells]]:
        data, final = take(chunks, self._at), False
        self._size = len(data)
        while not (final or self.odd.body.has_ended):
            if len(data) - self._at > MAX_ROW_BYTES:
                raise too_long(self.log.line)
            more = take(chunks, min(len(data) - self._at, MAX_ROW_BYTES // 16) + 1)
            data, final = data[self._at :] + more, not more
            self._at, self._size = 0, self._size + len(more)
            yield from self._read(data.removesuffix(DOS_END_MARK) if final else data, final)
        drain(chunks)
        yield from self._add(self.odd.close())
        yield self._take()

    def _read(self, data: bytes, final: bool) -> Iterator[list[Cells]]:
        head, body = self._head, self.odd.body
        stop = len(data) if final else len(data) - _TAIL_BYTES
        ordinary = stop - _END_BYTES * final
        while self._at < stop and not body.has_ended:
            if self._at < ordinary and not (body.is_alert or head.dialect.wrapped):
                is_calm = self.odd.false_alarms < _FREE_ALARMS + self.log.line // _LINES_PER_ALARM
                csv, shape = (
                    head.dialect.of(data, final),
                    head.for_core(self._order, is_calm or final),
                )
                status, self._at, full = _core.read_csv(
                    self._builder.table, csv, self._at, ordinary, shape, self.log.counters
                )
                if full:
                    yield self._take()
                if status == NEEDS_MORE:
                    return
                if status == OK:
                    continue
            if not (found := self.odd.read(data, self._at, final)):
                return
            self._at, rows = found
            yield from self._add(rows)
            if body.order != self._order:
                yield self._take()
                self._order = body.order

    def _add(self, rows: list[list[bytes]]) -> Iterator[list[Cells]]:
        for cells in rows:
            if _core.add_row(self._builder.table, cells):
                yield self._take()

    def _take(self) -> list[Cells]:
        """The rows so far, with their columns in the first header's order."""
        columns, order = self._builder.take(self._size), self._order or []
        return [*(columns[at] for at in order), *columns[len(order) :]]

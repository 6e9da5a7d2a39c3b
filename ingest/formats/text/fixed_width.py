"""Fixed-width text, cut into columns by a layout. The core reads the lines."""

import re
import struct
from collections import Counter
from collections.abc import Iterator

from ingest.core.findings import Finding, doubt, note
from ingest.core.options import ConvertOptions
from ingest.core.text import plural
from ingest.formats import _core
from ingest.formats.batches import Batch, Builder, Cells, Reader, Series
from ingest.formats.blobs import Blob, take
from ingest.formats.columns.types import NUMBER
from ingest.formats.encoding import TextStream
from ingest.formats.errors import DamagedError, NoTableError, UnreadableError
from ingest.formats.limits import MAX_ROW_BYTES, group_rows
from ingest.formats.options import header_rows
from ingest.formats.text.layout import LayoutField, parse_layout
from ingest.formats.text.line_log import DOS_END_MARK, LineLog, Oddity, too_long

_SAMPLE_BYTES = 1 << 16
_TO_THE_END = 0xFFFFFFFF
_MESSAGES = {
    Oddity.BLANK: "Left out {rows} with no values ({lines}).",
    Oddity.TOO_SHORT: "Found too few characters in {rows} ({lines}). Cells past the end of a "
    "line are null.",
    Oddity.TOO_LONG: "Kept the extra text of {rows} in _rescued ({lines}). "
    "Their cells may be shifted.",
    Oddity.EMPTY_SURPLUS: "Found too many characters in {rows} ({lines}). "
    "The extra ones are spaces, but the cells may be shifted.",
}


class FixedWidthReader(Reader):
    obeys = frozenset({"layout", "encoding", "no_header", "header_row", "keep_footer"})

    def __init__(self, blob: Blob, options: ConvertOptions) -> None:
        super().__init__(blob.name)
        if options.layout is None:
            raise UnreadableError("fixed-width text needs a --layout.")
        self._text = TextStream(blob, options.encoding)
        self._drops = bool(options.drop_columns)
        self._fields = parse_layout(options.layout)
        self._end = max(field.end for field in self._fields)
        size = _SAMPLE_BYTES + 2 * self._end
        self._ends_in_cr = b"\n" not in take(self._text.chunks(), size)[:size]
        self._header = header_rows(options) or range(1)
        head = take(self._chunks(), size)[:size].removesuffix(DOS_END_MARK)
        if not head.strip():
            raise NoTableError("blank", may_be_data=True)
        self._sample = _whole_lines(head)
        # Short lines are expected of a writer that leaves out the spaces at their ends.
        self._trims = not any(line.endswith(b" ") for line in self._sample)
        self._counts_utf8: bool | None = None
        self._note_encoding(head)
        # A layout may name only some of the columns, so the lines can be longer than it is.
        lengths = Counter(map(self._length, self._sample))
        self._usual, count = lengths.most_common(1)[0]
        self._longest, self._is_even = max(lengths), 2 * count > len(self._sample)
        self._line_length = max(self._usual, self._end) if self._is_even else self._end

    def is_regular(self) -> bool:
        """Whether the first lines leave no doubt that the layout is theirs."""
        if self._is_even and len(self._sample) > 2:
            return self._longest >= max(field.start for field in self._fields)
        return self._longest == self._end

    def fits_exactly(self) -> bool:
        return self._is_even and self._usual == self._end

    def fits_if_trimmed(self) -> bool:
        last = max(field.start for field in self._fields)
        return self._longest == self._end or (self._trims and last <= self._longest < self._end)

    def looks_delimited(self) -> bool:
        return any(all(mark in line for line in self._sample) for mark in b";,\t|")

    def check_fit(self) -> None:
        if 2 * self._longest < self._end:
            raise UnreadableError(
                f"its first lines have at most {self._longest:,} characters, but the --layout has "
                f"{self._end:,}. If that is the right layout, add --format fixed."
            )

    @property
    def encoding(self) -> str:
        return self._text.encoding

    def revise(self) -> bool:
        return self._text.decoder.revise()

    def _chunks(self) -> Iterator[bytes]:
        """The text below any header, with a line feed in each line's end."""
        above = self._header[-1]
        for chunk in self._text.chunks():
            text = chunk.replace(b"\r", b"\n") if self._ends_in_cr else chunk
            *skipped, rest = text.split(b"\n", above)
            above -= len(skipped)
            if not above:
                yield rest

    def _note_encoding(self, data: bytes) -> None:
        """Decides, at the first accent, whether positions count UTF-8 characters or bytes.

        Some programs pad UTF-8 by its bytes, which shows as lines that are even only in bytes.
        """
        if self._counts_utf8 is not None or data.isascii():
            return
        lines = _whole_lines(data)
        if all(map(bytes.isascii, lines)):
            return
        texts = [line.decode(errors="surrogateescape") for line in lines]
        sizes, lengths = set(map(len, lines)), set(map(len, texts))
        is_even_in_bytes = len(sizes) == 1 and (len(lengths) > 1 or sizes == {self._end})
        self._counts_utf8 = self._text.may_be_utf8(b"\n".join(lines)) and not is_even_in_bytes

    def _length(self, line: bytes) -> int:
        return len(line.decode(errors="surrogateescape") if self._counts_utf8 else line)

    def batches(self) -> Iterator[Batch]:
        places = [(field.start - 1, field.width) for field in self._fields]
        places.append((self._line_length, _TO_THE_END))
        fields = b"".join(struct.pack("2I", *place) for place in places)
        width, log = len(self._fields), LineLog(self._header.stop)
        builder = Builder(width + 1, group_rows(width))
        size = 0
        for data in self._blocks(log):
            self._note_encoding(data)
            lines, full, size = memoryview(data), 1, size + len(data)
            while full:
                utf8 = bool(self._counts_utf8)
                used, full = _core.read_fixed(builder.table, lines, fields, utf8, log.counters)
                lines = lines[used:]
                if full:
                    yield self._batch(builder.take(size), log)
        yield self._batch(builder.take(size), log)
        self.findings = [*self._findings(log), *self._text.decoder.findings()]

    def _findings(self, log: LineLog) -> Iterator[Finding]:
        if (titles := self._header.start - 1) > 0:
            yield note("titles", f"Left out {plural(titles, 'line')} above the header.")
        if self._line_length != self._end:
            yield note(
                "outside-layout",
                f"Left out positions {self._end + 1}-{self._line_length} of each line, "
                "which the --layout does not name.",
            )
        for oddity, message in _MESSAGES.items():
            is_harmless = oddity is Oddity.BLANK or (oddity is Oddity.TOO_SHORT and self._trims)
            if found := log.found(oddity):
                cause = found.describe(message)
                if is_harmless:
                    yield note("odd-lines", cause)
                else:
                    yield doubt("dialect", cause, "Check the --layout and the --encoding.")

    def _blocks(self, log: LineLog) -> Iterator[bytes]:
        """Whole lines, each with its end. `log` must keep up with them."""
        rest = b""
        for chunk in self._chunks():
            data = rest + chunk
            whole = data.rfind(b"\n") + 1
            yield data[:whole]
            rest = data[whole:]
            if len(rest) > MAX_ROW_BYTES:
                raise too_long(log.line)
        if last := rest.removesuffix(DOS_END_MARK):
            self._note_encoding(last)
            # Where other lines lack their last spaces, a short one proves nothing.
            is_short = self._length(last) < self._line_length
            if is_short and not log.found(Oddity.TOO_SHORT):
                raise DamagedError(
                    f"it ends within line {log.line}, after {self._length(last):,} of "
                    f"{self._line_length:,} characters"
                )
            yield last + b"\n"

    def _batch(self, raw: list[Cells], log: LineLog) -> Batch:
        if self._drops:
            uneven = Oddity.TOO_SHORT, Oddity.TOO_LONG, Oddity.EMPTY_SURPLUS
            log.refuse_shifted(uneven, f"does not have {self._line_length:,} characters")
        *columns, surplus = self._text.decoder.decode(raw)
        return Batch(surplus.rows, list(map(_series, self._fields, columns)), surplus, "_extra")


class NoRecords(Reader):
    """An empty text, whose layout still gives its columns."""

    def __init__(self, name: str, layout: str) -> None:
        super().__init__(name)
        self._fields = parse_layout(layout)
        self.findings = [note("no-rows", "It is empty, so its table has no rows.")]

    def batches(self) -> Iterator[Batch]:
        yield Batch(0, [_series(field, Cells.of([])) for field in self._fields])


def _series(field: LayoutField, cells: Cells) -> Series:
    if not field.decimals:
        return Series(field.name, cells)
    numbers = [_with_point(text, field.decimals) for text in cells.distinct()]
    cells = Cells.of([numbers[at] if at >= 0 else None for at in cells.indices])
    return Series(field.name, cells, NUMBER, has_points=True)


def _with_point(text: str, decimals: int) -> str:
    """As SAS reads it: a point that is written wins, and a point alone is a missing value."""
    if not (number := re.fullmatch(r"([-+]?) *([0-9]+)", text)):
        return "" if text == "." else text
    digits = number[2].lstrip("0").rjust(decimals + 1, "0")
    return f"{number[1].strip('+')}{digits[:-decimals]}.{digits[-decimals:]}"


def _whole_lines(data: bytes) -> list[bytes]:
    """Those that are not blank. The last is taken without its end only if there is no other."""
    lines = [line for line in data.splitlines() if line.strip()]
    return lines if data.endswith((b"\n", b"\r")) else lines[:-1] or lines

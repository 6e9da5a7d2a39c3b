"""The lines at which the core stops. Each is placed, mended, rescued whole or left out."""

import re
from collections import deque
from itertools import islice

from ingest.core.findings import Finding, doubt
from ingest.core.options import ConvertOptions
from ingest.core.text import plural
from ingest.formats.error_bodies import trace_in
from ingest.formats.tables.body import TableBody
from ingest.formats.tables.report import RowCount
from ingest.formats.tables.words import reads_as_note
from ingest.formats.text.csv_dialect import Line, rough_text
from ingest.formats.text.csv_head import CsvHead, open_quote
from ingest.formats.text.line_log import LineLog, Oddity, may_leak
from ingest.formats.text.repair import repair
from ingest.formats.text.row_shape import ACCIDENTS

_LINE = re.compile(rb"[^\r\n]*(\r\n?|\n|\Z)")
# Of the lines within one quoted cell.
_MAX_LINES_JUDGED = 10_000
_MAX_PIECES = 10
_MAX_QUOTES_TRIED = 40
_MAX_ERROR_BYTES = 2000
# Fewer rows may have last cells of one length by chance.
_MANY_ROWS = 50


class OddLines:
    """One pass over a text. `log` is shared with the core."""

    def __init__(self, head: CsvHead, options: ConvertOptions, log: LineLog) -> None:
        self._head, self._options, self._log = head, options, log
        self._dialect, self._shape = head.dialect, head.shape
        self._separator = bytes([head.dialect.separator])
        self._first_line = log.line
        self.body = TableBody[tuple[int, Line]](head.header, head.shape.sample, options, "line")
        self._mended, self._rescued, self._hidden = RowCount(), RowCount(), RowCount()
        self._doubts: dict[str, Finding] = {}
        self._trimmed = 0
        self._last_rows: list[Line] = []
        self.false_alarms = 0
        self.found_habit = False

    def read(self, data: bytes, at: int, final: bool) -> tuple[int, list[list[bytes]]] | None:
        """Where the next row starts, and the rows that are now known. None if more is needed."""
        line = next(self._dialect.split(data, final, at), None)
        if line is None or (line.span > 1 and line.stray_quote):
            if line is None and not self._dialect.opens_quote(data, final, at):
                return None
            line = self._with_lone_quote(data, at, final)
        number, apart = self._log.line, self._log.is_after_gap and not self._shape.has_gap_habit
        if not any(line.texts) and (self._shape.width > 1 or not line.raw.startswith(b'"')):
            self._log.add(Oddity.BLANK, number)
            self._log.skip(line.span, is_blank=True)
            return line.end, []
        if not self._has_width(line) or (line.stray_quote and not self._is_plausible(line)):
            self._look_for_error(number, line)
            line = self._mend(number, line, data, final)
        elif self._shape.sample.misfits(line.texts):
            self._look_for_error(number, line)
        if final and line.end == len(data) and not line.raw.endswith((b"\n", b"\r")):
            self._last_rows = list(deque(self._dialect.split(data[:at], True), _MANY_ROWS))
        self._log.skip(line.span)
        return line.end, self._place_all(self.body.take(number, line.texts, apart, (number, line)))

    def close(self) -> list[list[bytes]]:
        return self._place_all(self.body.close())

    def findings(self) -> list[Finding]:
        mended = "Mended {rows} whose cells fit the columns in only one way ({lines})."
        rescued = "Could not place the cells of {rows} ({lines}). Each is whole in _rescued."
        found = [*self._mended.notes("mended", mended), *self._rescued.notes("rescued", rescued)]
        lines = self._log.line - self._first_line
        if self._rescued.count > max(1, ACCIDENTS * lines):
            cause = f"{found.pop().cause} That is too many for {plural(lines, 'line')}."
            remedy = "Check --delimiter, --quote and --header-row, or tell the publisher."
            found.append(doubt("dialect", cause, remedy))
        if self._hidden:
            cause = "A quoted cell spans lines that look like whole rows, in {rows} ({lines})."
            remedy = "If they are rows, use --quote none. If they are one cell, use --quote '\"'."
            found.append(doubt("dialect", self._hidden.describe(cause), remedy))
        return [*found, *self.body.findings(), *self._doubts.values()]

    def _has_width(self, line: Line) -> bool:
        shape = self._shape
        is_usual = shape.cells <= len(line.cells) <= shape.most
        return is_usual and not any(line.texts[shape.width :])

    def _fits(self, line: Line) -> bool:
        return self._has_width(line) and self._shape.sample.may_hold(line.texts)

    def _is_plausible(self, line: Line) -> bool:
        """For a line with a stray quote. A quote after a separator more likely opens a cell."""
        opening = self._separator + bytes([self._dialect.quote])
        return self._fits(line) and not any(opening in cell for cell in line.cells)

    def _look_for_error(self, number: int, line: Line) -> None:
        if len(line.raw) > _MAX_ERROR_BYTES or "error-body" in self._doubts:
            return
        if kind := trace_in(b"a%bb\n%b" % (self._separator, line.raw)):
            cause = f"Line {number} is {kind}, so rows may be missing."
            self._doubts["error-body"] = doubt("error-body", cause, "Get a new copy.")

    def _with_lone_quote(self, data: bytes, at: int, final: bool) -> Line:
        """A quote that does not close is text, if the next line is a row without it."""
        raw = _line_at(data, at)
        below = next(self._dialect.split(data, final, at + len(raw)), None)
        if below is None or not self._fits(below):
            raise open_quote(self._log.line)
        texts = [rough_text(raw)]
        line = Line(at, at + len(raw), 0, 1, raw, [raw.rstrip(b"\r\n")], texts, True)
        return self._requote(line) or line

    def _mend(self, number: int, line: Line, data: bytes, final: bool) -> Line:
        """By what only a text can have wrong: its quotes, and its line ends."""
        if line.stray_quote:
            return self._requote(line) or line
        whole = self._dialect.unwrap(line)
        is_sentence = reads_as_note(line.texts[0]) and b'""' not in line.raw
        if self._fits(whole) and not is_sentence:
            return whole
        if len(line.cells) < self._shape.least and (joined := self._join(line, data, final)):
            self._refuse_if_dropping(number)
            self._mended.add(number)
            return joined
        return line

    def _requote(self, line: Line) -> Line | None:
        """The line with one quote taken as text, if just one reading fits."""
        quote = bytes([self._dialect.quote])
        starts = re.finditer(
            rb"(?:\A|%b)(%b{1,2})" % tuple(map(re.escape, (self._separator, quote))), line.raw
        )
        readings: dict[tuple[bytes, ...], Line] = {}
        for start in islice(starts, _MAX_QUOTES_TRIED) if b"\0" not in line.raw else ():
            at = start.end() - 1
            text = line.raw[:at] + b"\0" + line.raw[at + 1 :]
            found = next(self._dialect.split(text, True), None)
            if found and not found.stray_quote and found.end == len(text):
                reading = line.with_cells([cell.replace(b"\0", quote) for cell in found.cells])
                if self._fits(reading) and not self._has_loose_quotes(found):
                    readings[tuple(reading.cells)] = reading
        return next(iter(readings.values())) if len(readings) == 1 else None

    def _join(self, line: Line, data: bytes, final: bool) -> Line | None:
        """A cell may hold a line end and have no quotes. What follows it is then no row."""
        cells, sample = line.cells, self._shape.sample
        last = line
        for piece in islice(self._dialect.split(data, final, line.end), _MAX_PIECES):
            line_end = last.raw[len(last.raw.rstrip(b"\r\n")) :]
            cells, last = (
                [*cells[:-1], cells[-1] + line_end + piece.cells[0], *piece.cells[1:]],
                piece,
            )
            if len(cells) >= self._shape.cells:
                break
        raw, span = data[line.start : last.end], line.span + last.breaks + last.span
        joined = line._replace(end=last.end, span=span, raw=raw).with_cells(cells)
        is_apart = self._has_width(last) or sample.is_usual(last.texts) or last.stray_quote
        is_whole = self._has_width(joined) and sample.is_usual(joined.texts)
        return joined if is_whole and not is_apart and sample.may_hold(line.texts) else None

    def _place_all(self, lines: list[tuple[int, Line]]) -> list[list[bytes]]:
        return [self._place(number, line) for number, line in lines]

    def _place(self, number: int, line: Line) -> list[bytes]:
        """The row's cells and then, if they cannot be placed, the whole line."""
        width = self._shape.width
        cells = self._cells_of(number, line)
        if not line.raw.endswith((b"\n", b"\r")) and self._is_cut(line):
            cause = f"The text ends within the row at line {number}, so it is cut short."
            self._doubts["cut-row"] = doubt("cut-row", cause, "Get a new copy.")
            cells = None
        if cells is None:
            self._refuse_if_dropping(number)
            self._rescued.add(number)
            return [*[b""] * width, line.raw.rstrip(b"\r\n")]
        if line.stray_quote:
            self._log.add(Oddity.STRAY_QUOTE, number)
        return [*cells[:width], *[b""] * (width - len(cells)), b""]

    def _cells_of(self, number: int, line: Line) -> list[bytes] | None:
        shape, count = self._shape, len(line.cells)
        # After a header in another order, the sample says nothing of where a cell belongs.
        is_known = self.body.order is None
        fits = is_known and shape.sample.may_hold(line.texts)
        if self._has_width(line):
            if line.span > 1:
                self._look_for_rows(number, line)
            is_sure = not line.stray_quote and count == shape.cells
            self.false_alarms += 1
            is_sound = is_sure or fits or not is_known
            return line.cells if is_sound and not self._has_loose_quotes(line) else None
        self._refuse_if_dropping(number)
        if line.stray_quote or self._has_loose_quotes(line):
            return None
        if count < shape.cells and self._is_trimmed(line, fits):
            return line.cells
        if not is_known:
            return None
        # The separators that end every line are no cells.
        spare = shape.cells - shape.used
        ending = next((at for at, text in enumerate(reversed(line.texts)) if text), 0)
        bare = line.with_cells(line.cells[: count - min(spare, ending)])
        if len(bare.cells) == shape.used:
            return bare.cells if fits else None
        cells = repair(bare, self._separator, shape.sample)
        if cells:
            self._mended.add(number)
        return cells

    def _is_trimmed(self, line: Line, fits: bool) -> bool:
        """Whether the line lacks only empty cells at its end."""
        shape = self._shape
        is_note = self._options.keep_footer and len(line.cells) == 1
        if is_note or (shape.least < shape.cells and (fits or self.body.order)):
            return True
        self._trimmed += fits and len(line.cells) > 1
        is_frequent = self._trimmed > max(2, ACCIDENTS * (self._log.line - self._first_line))
        is_consistent = self._trimmed > self._rescued.count + self._mended.count
        if is_frequent and is_consistent and shape.least == shape.cells and shape.may_trim():
            shape.allow_short()
            self.found_habit = True
        return self.found_habit and fits

    def _has_loose_quotes(self, line: Line) -> bool:
        """Whether quotes that open within one cell close at the end of another: a,b"c,d"."""
        quote = bytes([self._dialect.quote]) if self._dialect.quote > 0 else b""
        if not quote or quote not in line.raw:
            return False
        odd = [one for one in line.cells if one.count(quote) % 2 and one in line.raw]
        is_opened = len(odd) > 1 and re.search(rb"%b[^\W\d]" % re.escape(quote), odd[0][1:])
        return bool(is_opened) and odd[1].endswith(quote)

    def _look_for_rows(self, number: int, line: Line) -> None:
        if self._options.quote and not self._options.drop_columns:
            return
        parts = list(islice(self._dialect.unquoted().split(line.raw, True), _MAX_LINES_JUDGED))
        rows = sum(map(self._fits, parts[1:]))
        is_enough = rows >= (1 if self._shape.width > 1 else _MAX_PIECES)
        is_prose = all(b", " in part.raw for part in parts[1:]) and not self._dialect.spaced
        if is_enough and 2 * (rows + 1) > len(parts) and self._has_width(parts[0]) and not is_prose:
            if self._options.drop_columns:
                raise may_leak(f"line {number} has a quote that hides rows (see --quote)")
            self._hidden.add(number)

    def _is_cut(self, line: Line) -> bool:
        """For the last line, if it has no line end."""
        shape = self._shape
        if self._options.keep_footer and reads_as_note(line.texts[0]):
            return False
        if len(line.cells) < shape.cells:
            # A writer that omits empty cells does not stop after a separator.
            return shape.least == shape.cells or not line.texts[-1]
        if len(line.cells) > shape.used or line.raw.endswith(b'"') or shape.width == 1:
            return False
        # The last cell shows a cut if the others are never empty, or are codes of one length.
        rows = [*shape.sample.rows[:-1], *(one.texts for one in self._last_rows)]
        cells = [row[shape.used - 1] if len(row) >= shape.used else "" for row in rows]
        last, lengths = line.texts[-1], set(map(len, cells))
        if len(shape.sample.rows) <= _MANY_ROWS or len(last) >= min(lengths):
            return False
        is_start = last.isdigit() or any(cell.startswith(last) for cell in cells)
        return not last or (len(lengths) == 1 and is_start)

    def _refuse_if_dropping(self, number: int) -> None:
        if self._options.drop_columns:
            cells = plural(self._shape.used, "cell")
            raise may_leak(f"line {number} does not have the header's {cells}")


def _line_at(data: bytes, at: int) -> bytes:
    found = _LINE.match(data, at)
    return found[0] if found else b""

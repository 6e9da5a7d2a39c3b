"""What the core found odd in the lines of a text."""

from collections.abc import Iterable, Mapping
from enum import IntEnum

from ingest.core.findings import Finding
from ingest.formats.errors import UnreadableError
from ingest.formats.limits import MAX_ROW_BYTES, past_limit
from ingest.formats.tables.report import LINES_KEPT, RowCount

DOS_END_MARK = b"\x1a"


class Oddity(IntEnum):
    """In the order of LineLog in core/core.h."""

    BLANK = 0
    TOO_SHORT = 1
    TOO_LONG = 2
    EMPTY_SURPLUS = 3
    STRAY_QUOTE = 4


_FIRST_ODDITY = 2


class LineLog:
    """LineLog of core/core.h. `counters` is what the core writes to."""

    def __init__(self, line: int) -> None:
        self.counters = bytearray(8 * (_FIRST_ODDITY + len(Oddity) * (1 + LINES_KEPT)))
        self._numbers = memoryview(self.counters).cast("q")
        self._numbers[0] = line

    @property
    def line(self) -> int:
        """The number of the next line to be read."""
        return self._numbers[0]

    @property
    def is_after_gap(self) -> bool:
        return self._numbers[0] == self._numbers[1]

    def skip(self, lines: int, is_blank: bool = False) -> None:
        """For lines that are read without the core."""
        self._numbers[0] += lines
        if is_blank:
            self._numbers[1] = self.line

    def add(self, oddity: Oddity, line: int) -> None:
        at = _FIRST_ODDITY + oddity * (1 + LINES_KEPT)
        self._numbers[at] += 1
        if self._numbers[at] <= LINES_KEPT:
            self._numbers[at + self._numbers[at]] = line

    def found(self, oddity: Oddity) -> RowCount:
        at = _FIRST_ODDITY + oddity * (1 + LINES_KEPT)
        count, *lines = self._numbers[at : at + 1 + LINES_KEPT]
        return RowCount(count, lines[:count])

    def notes(self, messages: Mapping[Oddity, str]) -> list[Finding]:
        """Each message has the fields {rows} and {lines}."""
        return [
            finding
            for oddity, message in messages.items()
            for finding in self.found(oddity).notes(oddity.name.lower().replace("_", "-"), message)
        ]

    def refuse_shifted(self, oddities: Iterable[Oddity], fault: str) -> None:
        """For when columns are dropped. `fault` says what such a line does."""
        if lines := [line for oddity in oddities for line in self.found(oddity).numbers]:
            raise may_leak(f"line {min(lines)} {fault}")


def may_leak(cause: str) -> UnreadableError:
    return UnreadableError(
        f"{cause}, so dropped values could end up in other columns. Correct it, or drop no columns."
    )


def too_long(line: int) -> UnreadableError:
    return past_limit(f"the row at line {line}", MAX_ROW_BYTES, "bytes for a cell or a row")

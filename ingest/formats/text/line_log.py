"""What the core found odd in the lines of a text, as warnings that name those lines."""

import struct
from collections.abc import Iterable, Mapping
from enum import IntEnum

from ingest.core.text import plural
from ingest.formats.errors import UnreadableError

_LINES_KEPT = 5


class Oddity(IntEnum):
    """In the order of LineLog in core/core.h."""

    BLANK = 0
    TOO_SHORT = 1
    TOO_LONG = 2
    EMPTY_SURPLUS = 3
    STRAY_QUOTE = 4
    HIDDEN_ROWS = 5
    REPEATED_HEADER = 6


_COUNTERS = struct.Struct(f"{1 + len(Oddity) * (1 + _LINES_KEPT)}q")


class LineLog:
    """LineLog of core/core.h. `counters` is what the core writes to."""

    def __init__(self, line: int) -> None:
        self.counters = bytearray(_COUNTERS.size)
        struct.pack_into("q", self.counters, 0, line)

    @property
    def line(self) -> int:
        """The number of the next line to be read."""
        return int(_COUNTERS.unpack(self.counters)[0])

    def found(self, oddity: Oddity) -> tuple[int, list[int]]:
        """How many rows had it, and the lines of the first few."""
        at = 1 + oddity * (1 + _LINES_KEPT)
        count, *lines = _COUNTERS.unpack(self.counters)[at : at + 1 + _LINES_KEPT]
        return count, lines[:count]

    def warnings(self, messages: Mapping[Oddity, str]) -> list[str]:
        """Each message has the fields {rows} and {lines}."""
        notes = []
        for oddity, message in messages.items():
            count, lines = self.found(oddity)
            if count:
                numbers = ", ".join(map(str, lines)) + ", ..." * (count > len(lines))
                place = f"line{'s' * (count > 1)} {numbers}"
                notes.append(message.format(rows=plural(count, "row"), lines=place))
        return notes

    def refuse_shifted(self, oddities: Iterable[Oddity], fault: str) -> None:
        """For when columns are dropped. `fault` says what such a line does."""
        if lines := [line for oddity in oddities for line in self.found(oddity)[1]]:
            raise may_leak(f"line {min(lines)} {fault}")


def may_leak(cause: str) -> UnreadableError:
    return UnreadableError(
        f"{cause}, so dropped values could end up in other columns. Correct it, or drop no columns."
    )

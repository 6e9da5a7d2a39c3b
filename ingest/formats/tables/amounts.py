"""A column's cells as numbers, for adding them up."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ingest.formats import _core
from ingest.formats.batches import Cells
from ingest.formats.columns.types import ColumnType, Kind, Notation

# Rounded parts need not add up exactly.
ROUNDING = 0.002
_NOT_DIGITS = re.compile(rb"R?\$|[%)]|NaN|Infinity")
_MISFIT = 0


class Amounts(NamedTuple):
    """A cell with no number counts as 0. `fits` says which distinct texts are numbers."""

    by_row: Sequence[float]
    cells: Cells
    fits: bytes

    @property
    def misfits(self) -> int:
        return self.fits.count(_MISFIT)

    def withheld_rows(self) -> set[int]:
        """IBGE and TabNet write a dash for zero, and `X` or `...` for a number that is withheld."""
        found = self.cells.select([fit == _MISFIT for fit in self.fits]) if self.misfits else ()
        return {row for row, text in found if text.strip() not in ("-", "\u2013")}


def readings_of(cells: Cells) -> list[Amounts]:
    """With a decimal point, and with a decimal comma."""
    offsets, text = cells.strings
    text = text.replace(b"(", b"-").replace("\u2212".encode(), b"  -")  # Other ways to be negative.
    strings = offsets, _NOT_DIGITS.sub(lambda found: b" " * len(found[0]), text)
    readings = []
    for notation in (Notation.POINT, Notation.COMMA):
        values, fits = _core.read_values(strings, ColumnType(Kind.FLOAT, notation))
        _, by_row = _core.spread(Kind.FLOAT, values, fits, cells.indices)
        readings.append(Amounts(memoryview(by_row).cast("d"), cells, fits))
    return readings

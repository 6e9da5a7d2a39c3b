"""The readings of a line that has too few or too many cells. Only a sole reading is taken."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from ingest.formats.tables.sample import ColumnSample, TableSample
from ingest.formats.text.csv_dialect import Line, rough_text

_MAX_EXTRA_CELLS = 16


def repair(line: Line, separator: bytes, sample: TableSample) -> list[bytes] | None:
    """The cells, if one reading is possible and its cells are also usual in their columns."""
    width, last = len(sample.columns), sample.columns[-1]
    if len(line.cells) < width:
        cells = _with_gaps(line, sample.columns)
    elif not sample.may_hold(line.texts) or line.cells[width - 1].startswith(b" "):
        cells = _sole(line, separator, sample)
    elif any(line.texts[width:]):
        return None  # The first cells fit as they are, so the others may as well be extra.
    elif line.texts[width - 1] and not last.has_gaps:
        cells = line.cells[:width]
    else:
        cells = _sole(line, separator, sample)
    return cells if cells and sample.is_usual(list(map(rough_text, cells))) else None


def _sole(line: Line, separator: bytes, sample: TableSample) -> list[bytes] | None:
    readings = _shortened(line, separator, sample.columns)
    cells = next(readings, None)
    return cells if all(other == cells for other in readings) else None


def _with_gaps(line: Line, columns: Sequence[ColumnSample]) -> list[bytes] | None:
    """Cells are missing. Each has one place if its leftmost is also its rightmost."""
    left = _leftmost(line.texts, columns)
    right = _leftmost(line.texts[::-1], columns[::-1])
    if left is None or right is None:
        return None
    cells = [b""] * len(columns)
    for cell, first, last in zip(line.cells, left, reversed(right), strict=True):
        if cell.strip() and first != len(columns) - 1 - last:
            return None
        cells[first] = cell
    # A cell alone on its line may as well be the title of the rows below.
    return cells if len(line.cells) > 1 or left == [0] else None


def _leftmost(texts: Sequence[str], columns: Sequence[ColumnSample]) -> list[int] | None:
    free = iter(enumerate(columns))
    places = [next((at for at, one in free if one.may_hold(text)), -1) for text in texts]
    return None if -1 in places else places


def _shortened(
    line: Line, separator: bytes, columns: Sequence[ColumnSample]
) -> Iterator[list[bytes]]:
    """One cell has become several: by separators in its text, or by doubled ones beside it."""
    cells, texts = line.cells, line.texts
    extra = len(cells) - len(columns)
    first = max(len(columns) - 1 - _fitting(texts[::-1], columns[::-1]), 0)
    last = min(_fitting(texts, columns), len(columns) - 1)
    for at in range(first, last + 1) if extra <= _MAX_EXTRA_CELLS else ():
        parts = cells[at : at + extra + 1]
        present = [part for part in parts if part.strip()]
        if not present and at > first and not texts[at - 1]:
            continue  # the same reading as the last
        cell = separator.join(parts) if len(present) > 1 else b"".join(present)
        # What was in quotes was a cell of its own.
        is_whole = len(present) < 2 or (parts[0] and parts[-1] and cell in line.raw)
        starts_well = len(present) < 2 or columns[at].may_hold(texts[at])
        if is_whole and starts_well and columns[at].may_hold(rough_text(cell)):
            yield [*cells[:at], cell, *cells[at + extra + 1 :]]


def _fitting(texts: Sequence[str], columns: Sequence[ColumnSample]) -> int:
    """How many cells from the start fit their columns."""
    return sum(takewhile(bool, map(ColumnSample.may_hold, columns, texts)))

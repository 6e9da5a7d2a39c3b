"""What every reader yields: a row group of text cells, and the types that the file gives them."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Iterator, Sequence
from itertools import count, cycle, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from ingest.core.findings import Finding
from ingest.core.system import blank_memory
from ingest.formats import _core
from ingest.formats.columns.types import TEXT, ColumnType
from ingest.formats.limits import past_limit

if TYPE_CHECKING:
    import pyarrow as pa

HEADER_OPTIONS = frozenset({"no_header", "header_row", "keep_footer", "column_names"})
READER_OPTIONS = HEADER_OPTIONS | {"encoding", "delimiter", "quote", "escape", "layout"}

# A null costs the writer as much as a value, though it may take no byte of the file.
_SPARSE_ALLOWANCE = 50_000_000
_MAX_CELLS_PER_BYTE = 20
_SMALL_TABLE = 4 << 20


def check_sparseness(cells: int, size: int) -> None:
    """`cells` is the rows times the columns that `size` bytes have given."""
    limit = max(_SPARSE_ALLOWANCE, _MAX_CELLS_PER_BYTE * size)
    if cells > limit:
        raise past_limit("the table, nearly all nulls,", limit, "cells for a file of this size")


class Cells(NamedTuple):
    """A column as its distinct texts and an index per row, so each text is examined once."""

    indices: memoryview
    filled: bytes
    empty_count: int
    strings: tuple[bytes, bytes]

    @classmethod
    def of(cls, values: Sequence[str | bytes | None]) -> Self:
        indices, column = _core.intern(list(values))
        return cls(memoryview(indices).cast("i"), *column)

    @property
    def rows(self) -> int:
        return len(self.indices)

    @property
    def distinct_count(self) -> int:
        return len(self.strings[0]) // 4 - 1

    def distinct(self) -> list[str]:
        offsets, text = self.strings
        return [text[start:end].decode() for start, end in pairwise(memoryview(offsets).cast("i"))]

    def text_at(self, row: int) -> str:
        """Without the spaces around it."""
        offsets, at = memoryview(self.strings[0]).cast("i"), self.indices[row]
        return self.strings[1][offsets[at] : offsets[at + 1]].decode().strip() if at >= 0 else ""

    def at_rows(self, rows: "array[int]") -> Self:
        """It keeps no value of the other rows, as Parquet would write it in the dictionary."""
        indices, column = _core.keep(self.indices, self.strings, rows)
        return type(self)(memoryview(indices).cast("i"), *column)

    def select(self, wanted: Sequence[bool]) -> Iterator[tuple[int, str]]:
        """The row and text of each cell whose distinct value is wanted."""
        texts = self.distinct()
        for row, index in enumerate(self.indices):
            if index >= 0 and wanted[index]:
                yield row, texts[index]


class Builder:
    """The core's table. Its memory is reused: what `take` gives is good until the next `take`."""

    def __init__(self, width: int, capacity: int) -> None:
        self._capacity = capacity
        self._cells = 0
        # A mapping costs only where it is touched, but much more than memory that was used before.
        size = 8 * width * capacity
        memory = bytearray(size) if size <= _SMALL_TABLE else blank_memory(size)
        indices = memoryview(memory).cast("i")
        self._halves = cycle([indices, indices[width * capacity :]])
        self.table = _core.new_table(width, memory)

    def take(self, bytes_read: int | None = None) -> list[Cells]:
        """A format whose rows may lack cells gives `bytes_read`, for `check_sparseness`."""
        rows, columns = _core.take(self.table)
        self._cells += rows * len(columns)
        if bytes_read is not None:
            check_sparseness(self._cells, bytes_read)
        indices, starts = next(self._halves), count(0, self._capacity)
        return [
            Cells(indices[start : start + rows], *column)
            for start, column in zip(starts, columns, strict=False)
        ]


class Series(NamedTuple):
    """One column of a batch. `stated` is None while the file has shown no type for it.

    `has_points` says that among mixed values are numbers whose point is a decimal mark.
    """

    name: str
    values: "Cells | pa.Array[Any]"
    stated: ColumnType | None = TEXT
    has_points: bool = False

    @property
    def cells(self) -> Cells:
        """For the readers that never give Arrow arrays."""
        assert isinstance(self.values, Cells)
        return self.values


class Batch(NamedTuple):
    """Valid while the next is read, which may have more columns after the same first ones.

    `surplus` is text that fits no column. It goes to `_rescued`, under `surplus_key`.
    """

    rows: int
    columns: list[Series]
    surplus: Cells | None = None
    surplus_key: str = "_line"


class Reader(ABC):
    """One table of a file. It can be read again, as some choices need all of it."""

    # Trailing separators and margins make columns with neither name nor values.
    has_spare_columns = False
    # Those of READER_OPTIONS that it follows. The user is told of any other that was given.
    obeys: frozenset[str] = frozenset()

    def __init__(self, name: str) -> None:
        self.name = name
        self.findings: list[Finding] = []

    @abstractmethod
    def batches(self) -> Iterator[Batch]:
        """Yields at least one batch, and leaves the whole pass's remarks in `findings`."""

    @property
    def encoding(self) -> str | None:
        return None

    def revise(self) -> bool:
        """After a whole pass: whether it must be repeated, as for a wrong encoding or a total."""
        return False

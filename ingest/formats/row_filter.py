"""`--keep-rows` and `--keep-columns`, applied to each row group on its way to the file."""

import re
from array import array
from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa

from ingest.core import conditions
from ingest.core.errors import FormatError
from ingest.core.findings import Finding, note
from ingest.core.options import ConvertOptions
from ingest.core.text import printable, some_of, suggest
from ingest.formats.batches import Cells, Series
from ingest.formats.columns.arrow import Array
from ingest.formats.columns.schema_builder import RowGroup

_UNPLACED = "_line"


class FilterError(FormatError):
    """The filter does not fit this table."""


class RowFilter:
    """For a table with these columns. A filter that names none of them keeps it whole."""

    def __init__(self, options: ConvertOptions, names: Collection[str]) -> None:
        self._options = options
        self._names = {name.casefold(): name for name in names}
        self._read = conditions.columns_in(options.keep_rows) if options.keep_rows else ()
        self._lacking = [name for name in self._read if name not in self._names]
        wanted = {name.casefold() for name in options.keep_columns}
        self.columns = [name for name in names if name.casefold() in wanted] or list(names)
        self._has_no_column = bool(wanted) and wanted.isdisjoint(self._names)
        self.reads = [] if self._lacking else [self._names[name] for name in self._read]
        self._db = conditions.connect() if self.reads else None

    def rows_to_keep(self, columns: dict[str, Array], group: RowGroup) -> "array[int]":
        """`columns` are those that it `reads`, as they would be written."""
        import duckdb

        assert self._db
        read = pa.table({name: columns[self._names[name]] for name in self._read})
        try:
            condition = duckdb.SQLExpression(str(self._options.keep_rows))
            (kept,) = self._db.from_arrow(read).select(condition).to_arrow_table().columns
        except duckdb.Error as error:
            # DuckDB's text may quote a cell.
            types = some_of([f"{self._names[n]} is {_plain(read[n].type)}" for n in self._read])
            raise FilterError(
                f"--keep-rows cannot be worked out ({type(error).__name__}), where {types}. "
                "Compare text with text, as in UF = '14', or use TRY_CAST."
            ) from None
        if kept.type != pa.bool_():
            raise FilterError("--keep-rows must be true or false, as UF = '14' is.")
        rows = _true_rows(kept.combine_chunks())
        if (lines := group.surplus) and lines.distinct_count and group.surplus_key == _UNPLACED:
            # Nothing shows that these are other rows.
            unplaced = (row for row, index in enumerate(lines.indices) if index >= 0)
            return array("i", sorted({*rows, *unplaced}))
        return rows

    def findings(self, *, is_alone: bool) -> Iterator[Finding]:
        """Raises if the file's only table does not fit. One of several may be a dictionary."""
        unknown = [n for n in self._options.keep_columns if n.casefold() not in self._names]
        for flag, names, is_fatal in (
            ("--keep-rows", self._lacking, True),
            ("--keep-columns", unknown, self._has_no_column),
        ):
            if not names:
                continue
            cause = f"There is no column {printable(some_of(names))} for {flag}."
            if is_fatal and is_alone:
                raise FilterError(cause + suggest(names[0], self._names.values()))
            yield note("no-such-column", cause + " That filter was not applied." * is_fatal)


def _true_rows(mask: Array) -> "array[int]":
    """From its bitmaps: to import pyarrow.compute takes longer than to filter a large file."""
    bits = (1 << len(mask)) - 1
    for bitmap in filter(None, mask.buffers()):
        bits &= int.from_bytes(bitmap.to_pybytes(), "little") >> mask.offset
    return array("i", [one.start() for one in re.finditer("1", f"{bits:b}"[::-1])])


def with_rows(group: RowGroup, rows: "array[int]") -> RowGroup:
    def kept(series: Series) -> Series:
        values = series.values
        return series._replace(
            values=values.at_rows(rows) if isinstance(values, Cells) else _taken(values, rows)
        )

    columns = {name: kept(series) for name, series in group.columns.items()}
    surplus = group.surplus and group.surplus.at_rows(rows)
    return group._replace(rows=len(rows), columns=columns, surplus=surplus)


def _taken(values: Array, rows: "array[int]") -> Array:
    buffers: list[Any] = [None, pa.py_buffer(rows.tobytes())]
    taken = values.take(pa.Array.from_buffers(pa.int32(), len(rows), buffers))
    # A dictionary within a nested value would be written whole, with the other rows' values.
    return pa.array(taken.to_pylist(), taken.type) if "dictionary<" in str(taken.type) else taken


def _plain(kind: pa.DataType) -> str:
    return str(kind.value_type if isinstance(kind, pa.DictionaryType) else kind)

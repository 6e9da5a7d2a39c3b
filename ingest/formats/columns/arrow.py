"""Cells into Arrow arrays, straight from their buffers.

pa.array() and pa.scalar() are avoided on purpose: they import pandas wherever it is installed.
"""

import json
from collections.abc import Iterator
from typing import Any, TypeAlias

import pyarrow as pa

from ingest.formats import _core
from ingest.formats.batches import Cells
from ingest.formats.columns.types import ColumnType, Kind
from ingest.formats.errors import UnreadableError

Array: TypeAlias = "pa.Array[Any]"

MISFIT, FITS = 0, 1
to_json = json.JSONEncoder(ensure_ascii=False, default=str).encode
_TYPES: dict[Kind, pa.DataType] = {
    Kind.INTEGER: pa.int64(),
    Kind.FLOAT: pa.float64(),
    Kind.BOOLEAN: pa.bool_(),
    Kind.DATE: pa.date32(),
    Kind.TIME: pa.time64("us"),
    Kind.TIMESTAMP: pa.timestamp("us"),
    Kind.INSTANT: pa.timestamp("us", "UTC"),
    Kind.TEXT: pa.string(),
}


def arrow_type(reading: ColumnType) -> pa.DataType:
    if reading.kind is Kind.DECIMAL:
        return pa.decimal128(reading.precision, reading.scale)
    return _TYPES[reading.kind]


def _array(
    kind: pa.DataType, rows: int, *buffers: bytes | memoryview | None, nulls: int = -1
) -> Array:
    wrapped: list[Any] = [None if buffer is None else pa.py_buffer(buffer) for buffer in buffers]
    return pa.Array.from_buffers(kind, rows, wrapped, nulls)


def text_array(cells: Cells) -> Array:
    """Dictionary-encoded, which the Parquet writer takes without hashing each row again."""
    filled = cells.filled if cells.empty_count else None
    indices = _array(pa.int32(), cells.rows, filled, cells.indices, nulls=cells.empty_count)
    values = _array(pa.string(), cells.distinct_count, None, *cells.strings, nulls=0)
    return pa.DictionaryArray.from_arrays(indices, values, safe=False)


def typed_array(cells: Cells, reading: ColumnType) -> tuple[Array, Iterator[tuple[int, str]]]:
    """The array, and the row and text of each cell that did not fit."""
    values, fits = _core.read_values(cells.strings, reading)
    filled, data = _core.spread(reading.kind, values, fits, cells.indices)
    misfits = cells.select([fit == MISFIT for fit in fits]) if MISFIT in fits else iter(())
    return _array(arrow_type(reading), cells.rows, filled, data), misfits


def as_cells(name: str, array: Array) -> Cells:
    """Any Arrow array as text. Nested values become JSON."""
    texts: list[Any]
    try:
        if pa.types.is_nested(array.type):
            texts = [None if value is None else to_json(value) for value in array.to_pylist()]
        else:
            texts = array.cast(pa.string()).to_pylist()
    except (pa.ArrowException, ValueError, OverflowError):
        raise UnreadableError(
            f"column {name!r} holds {array.type} values that have no text form. "
            "Keep its declared type, or leave it out with --drop-columns."
        ) from None
    return Cells.of(texts)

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
# The row and the text of each cell that does not fit its column, in order.
Misfits: TypeAlias = Iterator[tuple[int, str]]

MISFIT, FITS = 0, 1
_STRING = pa.string()
DICTIONARY = pa.dictionary(pa.int32(), _STRING)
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


def arrow_type(column_type: ColumnType) -> pa.DataType:
    if column_type.kind is Kind.DECIMAL:
        return pa.decimal128(column_type.precision, column_type.scale)
    return _TYPES[column_type.kind]


def text_array(cells: Cells) -> Array:
    """Dictionary-encoded, which the Parquet writer takes without hashing each row again."""
    indices, filled, nulls, (offsets, text) = cells
    strings: list[Any] = [None, pa.py_buffer(offsets), pa.py_buffer(text)]
    values = pa.Array.from_buffers(_STRING, cells.distinct_count, strings, 0)
    rows: list[Any] = [pa.py_buffer(filled) if nulls else None, pa.py_buffer(indices)]
    return pa.DictionaryArray.from_buffers(DICTIONARY, len(indices), rows, values, nulls)


def typed_array(cells: Cells, column_type: ColumnType) -> tuple[Array, Misfits | None]:
    values, fits = _core.read_values(cells.strings, column_type)
    filled, data = _core.spread(column_type.kind, values, fits, cells.indices)
    misfits = cells.select([fit == MISFIT for fit in fits]) if MISFIT in fits else None
    buffers: list[Any] = [pa.py_buffer(filled), pa.py_buffer(data)]
    return pa.Array.from_buffers(arrow_type(column_type), cells.rows, buffers), misfits


def as_cells(name: str, array: Array) -> Cells:
    """Any Arrow array as text. Nested values become JSON."""
    texts: list[Any]
    try:
        if pa.types.is_nested(array.type):
            rows = array.to_pylist(maps_as_pydicts="strict")
            texts = [None if value is None else to_json(value) for value in rows]
        else:
            texts = array.cast(pa.string()).to_pylist()
    except (pa.ArrowException, ValueError, OverflowError, KeyError, TypeError):
        raise UnreadableError(
            f"column {name!r} holds {array.type} values that have no text form. "
            "Keep its declared type, or leave it out with --drop-columns."
        ) from None
    return Cells.of(texts)

"""A table that a `TableFormat` gives as rows of Python values, or as Arrow batches."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

import pyarrow as pa

from ingest.core.errors import IngestError
from ingest.formats.batches import Batch, Reader, Series
from ingest.formats.columns.values import series_of
from ingest.formats.errors import NoTableError, UnreadableError
from ingest.formats.limits import GROUP_BYTES, check_width, group_rows

_BATCH_CELLS = 1 << 19


def _plain(kind: pa.DataType) -> Any:
    return kind.value_type if isinstance(kind, pa.DictionaryType) else kind


def without_categories(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Categories become their values: readers of the lake expect plain columns."""
    if not any(map(pa.types.is_dictionary, batch.schema.types)):
        return batch
    arrays = [array.cast(_plain(array.type)) for array in batch.columns]
    return pa.RecordBatch.from_arrays(arrays, names=batch.schema.names)


def _joined(batches: list[pa.RecordBatch], schema: pa.Schema) -> Batch:
    columns = []
    for at, field in enumerate(schema):
        arrays = [batch.column(at) for batch in batches] or [pa.nulls(0, _plain(field.type))]
        columns.append(Series(field.name, pa.concat_arrays(arrays)))
    return Batch(sum(map(len, batches)), columns)


def regroup(batches: Iterable[pa.RecordBatch], schema: pa.Schema | None = None) -> Iterator[Batch]:
    """Small batches, joined into row groups."""
    held: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in map(without_categories, batches):
        schema = batch.schema if schema is None else schema
        if batch.schema.names != schema.names or (
            held and batch.schema.types != held[0].schema.types
        ):
            raise UnreadableError("its batches do not all have the same columns and types.")
        held.append(batch)
        rows, size = rows + len(batch), size + batch.nbytes
        if rows >= group_rows(len(schema)) or size >= GROUP_BYTES:
            yield _joined(held, schema)
            held, rows, size = [], 0, 0
    if schema is not None:
        yield _joined(held, schema)


class RowsReader(Reader):
    def __init__(self, name: str, format_name: str, read: Callable[[], Iterable[Any]]) -> None:
        super().__init__(name)
        self._format_name = format_name
        self._read = read

    def batches(self) -> Iterator[Batch]:
        runs = groupby(self._items(), lambda item: isinstance(item, pa.RecordBatch))
        first = next(runs, None)
        if first is None:
            raise UnreadableError("it has no rows, so its columns are not known.")
        is_arrow, items = first
        yield from regroup(items) if is_arrow else _gather(items)
        if next(runs, None):
            raise UnreadableError(f"the format {self._format_name!r} gave both rows and batches.")

    def _items(self) -> Iterator[Any]:
        try:
            yield from self._read()
        except (UnreadableError, IngestError, MemoryError):
            raise
        except NoTableError as error:
            raise UnreadableError(f"it is {error}.") from None
        except Exception as error:
            raise UnreadableError(f"the format {self._format_name!r} raised {error!r}.") from error


def _gather(rows: Iterable[Mapping[str, object]]) -> Iterator[Batch]:
    names: dict[str, None] = {}
    held: list[Mapping[str, object]] = []
    size = 0

    def batch() -> Batch:
        columns = [series_of(name, [row.get(name) for row in held]) for name in names]
        return Batch(len(held), columns)

    for row in rows:
        names.update(dict.fromkeys(row))
        check_width(len(names))
        held.append(dict(row))
        size += sum(len(value) for value in row.values() if isinstance(value, str))
        if len(held) * (len(names) + 4) >= _BATCH_CELLS or size >= GROUP_BYTES:
            yield batch()
            held, size = [], 0
    yield batch()

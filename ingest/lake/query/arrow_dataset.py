"""A snapshot as one pyarrow dataset. No object is opened until it is scanned.

pyarrow matches columns by their exact names, and cannot filter one that it has to cast. So it
reads only the files that have the table's own names and types, and DuckDB reads any other.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, reduce
from operator import and_
from typing import Any, cast

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pyarrow import fs

from ingest.lake.query import sql
from ingest.lake.query.duckdb_view import identifier
from ingest.lake.query.merged_schema import (
    PRELIMINARY,
    SOURCE,
    Constant,
    MergedColumn,
    MergedSchema,
)
from ingest.lake.query.snapshot import DataFile, Snapshot, gone
from ingest.lake.query.store_files import open_file
from ingest.lake.query.type_promotion import MOST_DIGITS, decimal_parts, plain, timestamp_parts
from ingest.lake.storage import open_store
from ingest.lake.storage.base import Store
from ingest.lake.storage.location import S3

_PARQUET = ds.ParquetFileFormat()
# pyarrow adds these to every scan, and fails on a dataset that has one already.
_SCANNER_COLUMNS = ("__filename", "__fragment_index", "__batch_index", "__last_in_fragment")
# Stands for a file that pyarrow would misread. Whatever goes round `scanner` fails on this path.
_UNREADABLE = "/dev/null/read this dataset with scanner(), to_table() or to_batches()/"
_BATCH_ROWS = 65_536


def as_dataset(store: Store, snapshot: Snapshot) -> ds.FileSystemDataset:
    dataset = _MergedDataset(store, snapshot)
    return dataset.plain if dataset.is_plain(snapshot.files) else dataset


class _MergedDataset(ds.FileSystemDataset):
    """Every way to read a dataset's rows calls `scanner`, apart from `join` and `sort_by`."""

    def __init__(self, store: Store, snapshot: Snapshot) -> None:
        self._store, self._snapshot = store, snapshot
        self._condition: pc.Expression | None = None
        self._merged = merged = MergedSchema(snapshot)
        names_in_sql = [*(column.name for column in merged.columns), *merged.constant_types]
        merged.reserve(_SCANNER_COLUMNS)
        self._constants = {name: _parse_type(kind) for name, kind in merged.constant_types.items()}
        fields = [(column.name, self._arrow_type(column)) for column in merged.columns]
        schema = pa.schema([*fields, *self._constants.items()])
        self._in_sql = dict(zip(schema.names, names_in_sql, strict=True))
        self._unlike = {
            schema_id
            for column in merged.columns
            for wanted in [(column.name, column.type)]
            for schema_id, (name, kind) in column.members.items()
            if (name, plain(kind)) != wanted
        }
        self._files = {self._path(data_file): data_file for data_file in snapshot.files}
        fragments = list(self._fragments())
        self.plain = ds.FileSystemDataset(fragments, schema, _PARQUET, fs.LocalFileSystem())
        super().__init__(fragments, schema, _PARQUET, fs.LocalFileSystem())

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process connects with its own credentials."""
        return _reopen, (self._store.location, self._snapshot, self._condition)

    def is_plain(self, files: list[DataFile]) -> bool:
        return not any(self._path(data_file).startswith(_UNREADABLE) for data_file in files)

    def scanner(self, columns: Any = None, filter: Any = None, **options: Any) -> ds.Scanner:  # type: ignore[override]
        condition = _both(self._condition, filter)
        matching = {cast(Any, fragment).path for fragment in self.plain.get_fragments(condition)}
        files = [data_file for path, data_file in self._files.items() if path in matching]
        if self.is_plain(files):
            return self.plain.scanner(columns=columns, filter=condition, **options)
        # An expression cannot list its columns, but its text names them, and perhaps others.
        asked = columns.values() if isinstance(columns, dict) else columns
        text = " ".join(map(str, [*(self._in_sql if asked is None else asked), condition]))
        schema = pa.schema(f for f in self.schema if f.name in text or f.name == PRELIMINARY)
        selected = (
            f"{identifier(self._in_sql[name])} AS {identifier(name)}" for name in schema.names
        )
        with sql.explaining_errors():
            table = sql.rows(self._store, replace(self._snapshot, files=files))
            reader = table.project(", ".join(selected)).to_arrow_reader(_BATCH_ROWS).cast(schema)
        return ds.Scanner.from_batches(reader, columns=columns, filter=condition, **options)

    def filter(self, expression: pc.Expression) -> Any:
        filtered = super().filter(expression)
        vars(filtered).update(vars(self), _condition=_both(self._condition, expression))
        return filtered

    def sort_by(self, *args: Any, **options: Any) -> Any:
        return ds.dataset(self.to_table()).sort_by(*args, **options)

    def join(self, *args: Any, **options: Any) -> Any:
        return ds.dataset(self.to_table()).join(*args, **options)

    def _path(self, data_file: DataFile) -> str:
        is_plain = not (
            self._store.location.startswith(S3)
            or data_file.may_change
            or data_file.output.schema_id in self._unlike
            or len(data_file.version.files) > 1
        )
        return (f"{self._store.location}/" if is_plain else _UNREADABLE) + data_file.place

    def _fragments(self) -> Iterator[ds.Fragment]:
        @cache
        def equals(name: str, value: Constant) -> pc.Expression:
            if value is None:
                return pc.field(name).is_null()
            return pc.field(name) == pa.scalar(value, self._constants[name])

        local = fs.LocalFileSystem()
        for path, data_file in self._files.items():
            known = self._merged.constants(data_file)
            if len(data_file.version.files) == 1:
                known[SOURCE] = data_file.version.files[0].url
            guarantee = reduce(and_, (equals(*pair) for pair in known.items()))
            yield _PARQUET.make_fragment(path, local, guarantee)

    def _arrow_type(self, column: MergedColumn) -> pa.DataType:
        with suppress(ValueError):
            return _parse_type(column.type)
        # Arrow cannot parse its own names for nested types, so one file has to be asked.
        data_file = next(
            one for one in self._snapshot.examples if one.output.schema_id in column.members
        )
        try:
            schema = pq.read_schema(open_file(self._store, data_file))
        except pa.ArrowException as error:
            raise gone(data_file) from error
        return cast(pa.DataType, schema.field(column.members[data_file.output.schema_id][0]).type)


def _reopen(location: str, snapshot: Snapshot, condition: pc.Expression | None) -> object:
    dataset = _MergedDataset(open_store(location), snapshot)
    return dataset if condition is None else dataset.filter(condition)


def _both(first: pc.Expression | None, second: pc.Expression | None) -> pc.Expression | None:
    return second if first is None else first if second is None else first & second


def _parse_type(name: str) -> pa.DataType:
    if decimal := decimal_parts(name):
        return (pa.decimal128 if decimal[0] <= MOST_DIGITS else pa.decimal256)(*decimal)
    # The stubs take only literal names.
    if timestamp := timestamp_parts(name):
        return cast(pa.DataType, pa.timestamp(*cast(Any, timestamp)))
    return cast(pa.DataType, pa.type_for_alias(cast(Any, name)))

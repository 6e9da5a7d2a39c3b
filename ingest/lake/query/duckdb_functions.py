"""Computed columns as functions of DuckDB, which calls one only if a query uses its column."""

from collections.abc import Callable, Sequence
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
from duckdb.func import FunctionNullHandling, PythonUDFType
from fsspec.spec import AbstractFileSystem

from ingest.lake.query.computed import ComputedColumn
from ingest.lake.query.duckdb_types import sql_type
from ingest.lake.query.snapshot import DataFile, Snapshot


class _Keeper(AbstractFileSystem):  # type: ignore[misc]
    """Holds the functions, and no file.

    DuckDB frees a function with its connection, and a stream that is still open then crashes the
    process. A file system it keeps to the end.
    """

    cachable = False

    def __init__(self, name: str, functions: object) -> None:
        super().__init__()
        self.protocol, self._functions = name, functions


def register(connection: duckdb.DuckDBPyConnection, snapshot: Snapshot, prefix: str) -> list[str]:
    """Returns the name of each computed column's function."""
    functions = {
        f"{prefix}_{number}": _function(snapshot.files, column)
        for number, column in enumerate(snapshot.computed)
    }
    connection.register_filesystem(_Keeper(prefix, functions))
    for (name, function), column in zip(functions.items(), snapshot.computed, strict=True):
        connection.create_function(
            name,
            function,
            None,
            duckdb.sqltype(f"{sql_type(str(column.type))}"),
            type=PythonUDFType.ARROW,
            null_handling=FunctionNullHandling.SPECIAL,
        )
    return list(functions)


def _function(files: Sequence[DataFile], column: ComputedColumn) -> Callable[..., Any]:
    def compute(*arguments: Any) -> object:
        arrays = [argument.combine_chunks() for argument in arguments]
        batch = pa.record_batch(arrays, names=["", *column.inputs])
        # DuckDB may put rows of several files in one batch.
        runs: Any = pc.call_function("run_end_encode", arrays[:1])
        ends = runs.run_ends.to_pylist()
        parts = zip(runs.values.to_pylist(), [0, *ends], ends, strict=False)
        return pa.concat_arrays(
            [column.compute(files[number - 1], batch[start:end]) for number, start, end in parts]
        )

    return compute

"""Columns that are worked out from a file's own as it is read. Imports no pyarrow."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pyarrow as pa

    from ingest.lake.query.snapshot import DataFile


class ComputedColumn(NamedTuple):
    """`compute` gives a value for each row of a batch. `inputs` are its columns, in upper case."""

    name: str
    type: "pa.DataType"
    inputs: Sequence[str]
    compute: "Callable[[DataFile, pa.RecordBatch], pa.Array[Any]]"

"""Columns that are worked out from a file's own as it is read. Imports no pyarrow."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pyarrow as pa

    from ingest.lake.query.snapshot import DataFile


class Known(NamedTuple):
    """The value for each of some `cells` of `inputs`, in all but the first `other_files`."""

    inputs: Sequence[str]
    cells: Sequence[Sequence[str]]
    values: Sequence[object]
    other_files: int


class ComputedColumn(NamedTuple):
    """`compute` gives a value for each row of a batch. `inputs` are its columns, in upper case.

    `known` gives what `compute` would for the likely cells of some files. It only saves time.
    """

    name: str
    type: "pa.DataType"
    inputs: Sequence[str]
    compute: "Callable[[DataFile, pa.RecordBatch], pa.Array[Any]]"
    known: "Callable[[Sequence[DataFile]], Known | None] | None" = None

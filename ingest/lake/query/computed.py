"""Columns that are worked out from a file's own as it is read. Imports no pyarrow."""

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pyarrow as pa

    from ingest.lake.query.snapshot import DataFile


class ComputedColumn(NamedTuple):
    """`compute` gives a value for each row of a batch that has the `inputs`, in any case."""

    name: str
    type: "pa.DataType"
    inputs: Callable[[], Collection[str]]
    compute: "Callable[[DataFile, pa.RecordBatch], pa.Array[Any]]"

    @property
    def plain_type(self) -> "pa.DataType":
        """The type of its values, if it is a dictionary."""
        return getattr(self.type, "value_type", self.type)

"""Reading a DBF into memory, and giving a table that is made in memory to the converter."""

from collections.abc import Callable, Collection, Iterable, Iterator

import pyarrow as pa

from ingest.core.findings import Finding
from ingest.core.options import ConvertOptions
from ingest.formats.batches import Batch, Cells, Reader, Series
from ingest.formats.blobs import Blob
from ingest.formats.errors import UnreadableError
from ingest.formats.readers.dbf import DbfReader, DbfRecords, is_dbf


def field_widths(file: Blob) -> dict[str, int]:
    """By name, in upper case."""
    if not is_dbf(file.head(64)):
        raise UnreadableError("it is not a DBF table. Check the file at its origin.")
    fields = DbfRecords(file).header.fields
    return {field.name.decode("latin-1").strip().upper(): field.size for field in fields}


def read_fields(file: Blob, names: Collection[str]) -> pa.Table:
    """These fields as trimmed text, in which a blank is null."""
    present = list(field_widths(file))
    if lacking := [name for name in names if name not in present]:
        raise UnreadableError(f"it has no field {', '.join(lacking)}, so its layout has changed.")
    others = tuple(name for name in present if name not in names)
    reader = DbfReader(file, ConvertOptions(drop_columns=others))
    while True:
        batches = [
            pa.record_batch(
                {name: _text(batch.columns[present.index(name)].cells) for name in names}
            )
            for batch in reader.batches()
        ]
        if not reader.revise():
            return pa.Table.from_batches(batches)


def _text(cells: Cells) -> pa.StringArray:
    texts = [text.strip() or None for text in cells.distinct()]
    return pa.array([texts[at] if at >= 0 else None for at in cells.indices], pa.string())


class MadeTable(Reader):
    """Each table that `make` gives becomes a row group."""

    def __init__(
        self, name: str, make: Callable[[], Iterable[pa.Table]], findings: Iterable[Finding] = ()
    ) -> None:
        super().__init__(name)
        self._make = make
        self.findings += findings

    def batches(self) -> Iterator[Batch]:
        for table in self._make():
            arrays = (column.combine_chunks() for column in table.columns)
            yield Batch(len(table), list(map(Series, table.column_names, arrays)))

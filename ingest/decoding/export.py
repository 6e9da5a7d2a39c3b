"""Exporting a dataset with its decoded columns."""

from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from ingest.decoding.table import DecodedTable
from ingest.lake.query import export as copying
from ingest.lake.query.snapshot import DataFile
from ingest.lake.storage.base import Store


def export(store: Store, table: DecodedTable, as_of: datetime, folder: Path) -> dict[str, Any]:
    """Each file keeps its own columns, and gains all the decoded columns of the dataset."""
    decoding = {"fingerprint": table.fingerprint, "code_tables": table.code_tables}
    rewrite = copying.Rewrite(partial(_add_columns, table), {"decoded": decoding})
    return copying.export(store, table.snapshot, as_of, folder, rewrite)


def _add_columns(table: DecodedTable, data_file: DataFile, stored: Path, target: Path) -> None:
    added = table.snapshot.computed
    with pq.ParquetFile(stored) as file:
        # Without the footer's metadata, which would pass the copy off as the lake's own file.
        schema = pa.schema([*file.schema_arrow, *(pa.field(one.name, one.type) for one in added)])
        with pq.ParquetWriter(target, schema, compression="zstd") as writer:
            for batch in file.iter_batches():
                columns = [
                    *batch.columns,
                    *(one.compute(data_file, batch) for one in added),
                ]
                writer.write_batch(pa.RecordBatch.from_arrays(columns, schema=schema))

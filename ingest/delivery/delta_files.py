"""A Delta table's data files. Each holds rows of one unit, and is built in memory."""

import json
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from operator import itemgetter
from typing import Any
from urllib.parse import quote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ingest.lake.query.merged_schema import UNIT
from ingest.lake.storage.base import ABSENT, Store

_GROUP_BYTES = 32 << 20
_FILE_BYTES = 64 << 20
_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"

Action = dict[str, Any]


def write_files(
    store: Store, rows: Iterable[pa.RecordBatch], schema: pa.Schema, partitions: Sequence[str]
) -> Iterator[Action]:
    """Puts the files in the table's folder, and yields the `add` action of each."""
    stored = pa.schema(field for field in schema if field.name not in partitions)
    for number, runs in groupby(_runs(rows), itemgetter(0)):
        groups = _groups(batch for _, batch in runs)
        for first in groups:
            sink, count = pa.BufferOutputStream(), 0
            with pq.ParquetWriter(sink, stored, store_schema=False) as file:
                for group in chain([first], groups):
                    file.write_table(group.select(stored.names).cast(stored))
                    count += len(group)
                    if sink.tell() >= _FILE_BYTES:
                        break
            # A unit has one value of each partition.
            values = {
                name: first[name].slice(0, 1).cast(pa.string())[0].as_py() for name in partitions
            }
            yield _put(store, sink.getvalue().to_pybytes(), values, number, count)


def _put(store: Store, body: bytes, values: dict[str, Any], number: int, rows: int) -> Action:
    folders = [
        f"{quote(name, safe='')}={quote(value or _NULL_FOLDER, safe='')}"
        for name, value in values.items()
    ]
    key = "/".join([*folders, f"part-{uuid.uuid4()}.snappy.parquet"])
    store.put(key, body, ABSENT)
    # Only pushes filter on the log's statistics. Readers have partitions and Parquet's own.
    bounds = {"minValues": {UNIT: number}, "maxValues": {UNIT: number}, "nullCount": {UNIT: 0}}
    return {
        "path": quote(key, safe="/="),
        "partitionValues": values,
        "size": len(body),
        "modificationTime": time.time_ns() // 10**6,
        "dataChange": True,
        "stats": json.dumps({"numRecords": rows, **bounds}),
    }


def _runs(rows: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, pa.RecordBatch]]:
    """The rows cut wherever the unit changes, each piece with its unit's number."""
    for batch in rows:
        runs: Any = pc.call_function("run_end_encode", [batch[-1]])
        start = 0
        for number, end in zip(runs.values.to_pylist(), runs.run_ends.to_pylist(), strict=True):
            yield number, batch.slice(start, end - start)
            start = end


def _groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Enough rows for a row group at a time."""
    waiting, size = [], 0
    for batch in batches:
        waiting.append(batch)
        size += batch.nbytes
        if size >= _GROUP_BYTES:
            yield pa.Table.from_batches(waiting)
            waiting, size = [], 0
    if waiting:
        yield pa.Table.from_batches(waiting)

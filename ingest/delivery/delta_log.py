"""One commit to a Delta table, from files that were written one unit at a time.

delta-rs holds a file open for each partition until its commit, which takes gigabytes for a large
dataset. So it writes each unit to a scratch table, whose files and actions we move over. It cannot
commit such actions together with a change of columns, so the entry in the log is ours. See
https://github.com/delta-io/delta/blob/master/PROTOCOL.md
"""

import json
import secrets
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable, write_deltalake
from deltalake.exceptions import DeltaError

from ingest.delivery.target import Update
from ingest.lake.query.merged_schema import UNIT
from ingest.lake.storage.base import ABSENT, ANYTHING, Store
from ingest.lake.storage.location import S3
from ingest.lake.storage.object_keys import TEMPORARY

# By default only the first 32 columns have statistics, and `_unit` is the last.
_CONFIGURATION = {"delta.dataSkippingNumIndexedCols": "-1"}
_CHECKPOINT_INTERVAL = 100
# These ask nothing of a writer, as long as no column has a rule and rows may be deleted.
_PLAIN_FEATURES = {"appendOnly", "invariants", "timestampNtz"}

Action = dict[str, Any]


class LogEntry:
    """The version after that of `table`, or the first. Readers see none of it before `commit`."""

    def __init__(self, store: Store, table: DeltaTable | None, update: Update, schema: pa.Schema):
        self._store, self._table, self._update, self._schema = store, table, update, schema
        empty = self._write([])
        self._protocol, self._metadata = empty["protocol"][0], empty["metaData"][0]
        self._old_fields = _fields(table.schema().to_json()) if table else {}
        self._new_fields = _fields(self._metadata["schemaString"])
        self._stale = list(self._stale_files(table)) if table else []

    def is_enough(self) -> bool:
        """False if another tool has left more to do than to swap whole files."""
        if not self._table:
            return True
        protocol, settings = self._table.protocol(), self._table.metadata().configuration
        return (
            protocol.min_writer_version in (2, 7)
            and _PLAIN_FEATURES.issuperset(protocol.writer_features or ())
            and settings.get("delta.appendOnly", "false").lower() == "false"
            and all(
                field["nullable"] and "delta.invariants" not in field["metadata"]
                for field in self._old_fields.values()
            )
            and not (self._update.kept and self._old_fields.keys() - self._new_fields.keys())
            and not any(is_shared for _, is_shared in self._stale)
        )

    def commit(self, rows: Iterable[pa.RecordBatch], transaction: Action) -> None:
        """Fails if another writer has taken the version."""
        added = [
            {"add": add}
            for _, runs in groupby(_runs(rows), itemgetter(0))
            for add in self._write(batch for _, batch in runs)["add"]
        ]
        now = time.time_ns() // 10**6
        mode = {"mode": "Overwrite"}
        actions = [
            {"commitInfo": {"timestamp": now, "operation": "WRITE", "operationParameters": mode}},
            *self._reshaping(),
            *(
                {"remove": {"path": path, "deletionTimestamp": now, "dataChange": True}}
                for path, _ in self._stale
            ),
            *added,
            {"txn": transaction},
        ]
        version = self._table.version() + 1 if self._table else 0
        _put_once(self._store, _key(version), "\n".join(map(json.dumps, actions)).encode())
        if self._table and (version + 1) % _CHECKPOINT_INTERVAL == 0:
            with suppress(DeltaError, OSError):  # A checkpoint only makes the log quicker to read.
                self._table.update_incremental()
                self._table.create_checkpoint()
                self._table.cleanup_metadata()

    def _write(self, batches: Iterable[pa.RecordBatch]) -> dict[str, list[Action]]:
        """Puts the files in the table's folder, and returns delta-rs's actions by their kinds."""
        actions: dict[str, list[Action]] = {"add": []}
        with tempfile.TemporaryDirectory(prefix="ingest-delta-") as scratch:
            write_deltalake(
                scratch,
                pa.RecordBatchReader.from_batches(self._schema, batches),
                partition_by=list(self._update.planned.partitions),
                configuration=_CONFIGURATION,
            )
            for line in Path(scratch, _key(0)).read_bytes().splitlines():
                for kind, action in json.loads(line).items():
                    actions.setdefault(kind, []).append(action)
            for key in (unquote(add["path"]) for add in actions["add"]):
                self._store.put(key, Path(scratch, key), ABSENT)
        return actions

    def _stale_files(self, table: DeltaTable) -> Iterator[tuple[str, bool]]:
        """Each path that may hold rows that go, and whether it may also hold rows that stay."""
        files = pa.table(table.get_add_actions(flatten=True))
        names = {"path", f"min.{UNIT}", f"max.{UNIT}"}.intersection(files.column_names)
        kept, deleted = set(self._update.kept), self._update.deleted
        for file in files.select(list(names)).to_pylist():
            first, last = file.get(f"min.{UNIT}"), file.get(f"max.{UNIT}")
            if not kept or (first is not None and first == last):
                if first not in kept:
                    yield file["path"], False
            elif first is None or last is None or any(first <= one <= last for one in deleted):
                yield file["path"], True

    def _reshaping(self) -> Iterator[Action]:
        """The table keeps its identity, its properties and the comments on its columns."""
        if not self._table:
            yield from ({"protocol": self._protocol}, {"metaData": self._metadata})
            return
        needed = set(self._protocol.get("writerFeatures") or ())
        if not needed.issubset(self._table.protocol().writer_features or ()):
            yield {"protocol": self._protocol}
        old, partitions = self._table.metadata(), self._metadata["partitionColumns"]
        if (
            self._old_fields.keys() != self._new_fields.keys()
            or old.partition_columns != partitions
        ):
            fields = [self._old_fields.get(key, new) for key, new in self._new_fields.items()]
            changes = {
                "id": str(old.id),
                "name": old.name,
                "description": old.description,
                "createdTime": old.created_time,
                "configuration": old.configuration,
                "schemaString": json.dumps({"type": "struct", "fields": fields}),
            }
            yield {"metaData": self._metadata | changes}


def _key(version: int) -> str:
    return f"_delta_log/{version:020}.json"


def _put_once(store: Store, key: str, body: bytes) -> None:
    if store.location.startswith(S3):
        store.put(key, body, ABSENT)
        return
    # Other writers of a Delta table know nothing of the store's locks. A link replaces no file.
    draft, path = TEMPORARY + secrets.token_hex(8), Path(store.location, key)
    store.put(draft, body, ABSENT)
    try:
        path.parent.mkdir(exist_ok=True)
        path.hardlink_to(Path(store.location, draft))
    finally:
        store.delete(draft, ANYTHING)


def _fields(schema: str) -> dict[tuple[str, str], Action]:
    """By name and type."""
    return {(one["name"], json.dumps(one["type"])): one for one in json.loads(schema)["fields"]}


def _runs(rows: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, pa.RecordBatch]]:
    """The rows cut wherever the unit changes, each piece with its unit's number."""
    for batch in rows:
        runs: Any = pc.call_function("run_end_encode", [batch[-1]])
        start = 0
        for number, end in zip(runs.values.to_pylist(), runs.run_ends.to_pylist(), strict=True):
            yield number, batch.slice(start, end - start)
            start = end

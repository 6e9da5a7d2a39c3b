"""One commit to a Delta table, from files that were written one unit at a time.

delta-rs holds a file open for each partition until its commit, which takes gigabytes for a large
dataset. It cannot commit files of ours together with a change of columns, so the entry in the log
is ours too. See https://github.com/delta-io/delta/blob/master/PROTOCOL.md
"""

import json
import re
import secrets
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable, Schema
from deltalake.exceptions import DeltaError

from ingest.delivery.delta_files import Action, write_files
from ingest.delivery.target import Update
from ingest.delivery.watch import Watch
from ingest.lake.query.merged_schema import UNIT
from ingest.lake.storage.base import ABSENT, ANYTHING, Store
from ingest.lake.storage.location import S3
from ingest.lake.storage.object_keys import TEMPORARY

# For other writers, such as OPTIMIZE. By default the first 32 columns would have statistics.
_CONFIGURATION = {"delta.dataSkippingStatsColumns": UNIT}
_CHECKPOINT_INTERVAL = 100
_WITH_LOCAL_TIMES = {
    "minReaderVersion": 3,
    "minWriterVersion": 7,
    "readerFeatures": ["timestampNtz"],
    "writerFeatures": ["timestampNtz"],
}
# These ask nothing of a writer, as long as no column has a rule and rows may be deleted.
_PLAIN_FEATURES = {"appendOnly", "invariants", "timestampNtz"}


class LogEntry:
    """The version after that of `table`, or the first. Readers see none of it before `commit`."""

    def __init__(self, store: Store, table: DeltaTable | None, update: Update, schema: pa.Schema):
        self._store, self._table, self._update = store, table, update
        # Few readers know Delta's type for nanoseconds, which a list or a struct may ask for.
        types = re.sub(r'([tT]ype":"timestamp)_nanos', r"\1", Schema.from_arrow(schema).to_json())
        self._schema = Schema.from_json(types)
        self._has_local_times = bool(re.search('[tT]ype":"timestamp_ntz"', types))
        self._old_fields = _fields(table.schema()) if table else {}
        self._new_fields = _fields(self._schema)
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

    def commit(self, rows: Iterable[pa.RecordBatch], transaction: Action, watch: Watch) -> None:
        """Fails if another writer has taken the version."""
        schema = pa.schema(self._schema.to_arrow())  # type: ignore[arg-type]
        files = write_files(self._store, rows, schema, self._update.planned.partitions)
        added = [{"add": add} for add in files]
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
        watch.stop_if_cancelled()
        _put_once(self._store, _key(version), "\n".join(map(json.dumps, actions)).encode())
        if self._table and (version + 1) % _CHECKPOINT_INTERVAL == 0:
            with suppress(DeltaError, OSError):  # A checkpoint only makes the log quicker to read.
                self._table.update_incremental()
                self._table.create_checkpoint()
                self._table.cleanup_metadata()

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
        """The table keeps its identity, its properties and others' comments on its columns."""
        table = self._table
        features = (table and table.protocol().writer_features) or ()
        if self._has_local_times and "timestampNtz" not in features:
            yield {"protocol": _WITH_LOCAL_TIMES}
        elif not table:
            yield {"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}
        fields = {
            key: self._commented(self._old_fields.get(key, new))
            for key, new in self._new_fields.items()
        }
        partitions = list(self._update.planned.partitions)
        old = table.metadata() if table else None
        if old and (self._old_fields, old.partition_columns) == (fields, partitions):
            return
        yield {
            "metaData": {
                "id": str(old.id if old else uuid.uuid4()),
                "name": old and old.name,
                "description": old and old.description,
                "createdTime": old.created_time if old else time.time_ns() // 10**6,
                "configuration": old.configuration if old else _CONFIGURATION,
                "format": {"provider": "parquet", "options": {}},
                "partitionColumns": partitions,
                "schemaString": json.dumps({"type": "struct", "fields": list(fields.values())}),
            }
        }

    def _commented(self, field: Action) -> Action:
        name, metadata = field["name"], field["metadata"]
        text = self._update.planned.comments.get(name)
        if text and self._update.old.may_comment(name, metadata.get("comment")):
            return field | {"metadata": metadata | {"comment": text}}
        return field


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


def _fields(schema: Schema) -> dict[tuple[str, str], Action]:
    """By name and type."""
    fields = json.loads(schema.to_json())["fields"]
    return {(one["name"], json.dumps(one["type"])): one for one in fields}

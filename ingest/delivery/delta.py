"""A Delta table in a folder or on S3, changed by one commit for each push.

The record of a push is a file under `_ingest/pushes/`. It is written before the commit, and counts
only once the commit names it, in a transaction identifier that outlives the log's clean-up.
"""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, cast

import pyarrow as pa
from deltalake import CommitProperties, DeltaTable, Transaction, WriterProperties, write_deltalake
from deltalake.exceptions import DeltaError, TableNotFoundError

from ingest.core.errors import (
    ConflictError,
    IngestError,
    LeaseLostError,
    PermanentError,
    TransientError,
    UsageError,
)
from ingest.delivery.delta_log import LogEntry
from ingest.delivery.target import PushState, Update, foreign_table
from ingest.delivery.watch import Watch
from ingest.lake.query.merged_schema import UNIT
from ingest.lake.storage import open_store
from ingest.lake.storage.base import ABSENT, ANYTHING
from ingest.lake.storage.location import S3
from ingest.lake.storage.object_keys import METADATA_PREFIX

if TYPE_CHECKING:
    from ingest.lake.storage.s3 import S3Store

_APPLICATION = "ingest"
_STATES = f"{METADATA_PREFIX}pushes/"
# Tells the files of a first push that was killed from someone else's.
_CLAIM = f"{_STATES}claimed"
# delta-rs keeps each partition's file open until the end. Small pages halve what that takes.
_WRITING = WriterProperties(
    compression="SNAPPY", data_page_row_count_limit=2000, dictionary_page_size_limit=16 << 10
)


class DeltaTarget:
    table: str | None = None
    holds_nul = True

    def __init__(self, location: str, dataset: str, watch: Watch) -> None:
        self._store = open_store(location)
        self._dataset, self._watch = dataset, watch
        self._options: dict[str, str] | None = None
        self._table: DeltaTable | None = None
        self._version: int | None = None
        self._state_id: int | None = None

    def column_name(self, name: str) -> str:
        return name.replace("\0", "\ufffd")  # Arrow hands names over as C strings.

    def has_type(self, kind: pa.DataType) -> bool:
        return pa.types.is_nested(kind)

    def can_reshape(self, old: PushState, new: PushState) -> bool:
        """delta-rs can add a column to a table, but cannot drop one or widen its type."""
        return set(old.columns) <= set(new.columns) and set(old.partitions) == set(new.partitions)

    def read(self) -> PushState | None:
        store = self._store
        # Asked first, as our own errors say better than delta-rs why a place cannot be read.
        is_used = any(not one.key.startswith(METADATA_PREFIX) for one in store.objects(""))
        with self._translated():
            if store.location.startswith(S3):
                self._options = _s3_options(cast("S3Store", store))
            self._table = self._open() if is_used else None
            self._version = self._table.version() if self._table else None
            if self._table is None:
                if is_used and not store.stat(_CLAIM):
                    raise foreign_table(f"The folder {store.location}")
                return None
            self._state_id = self._table.transaction_version(_APPLICATION)
            if self._state_id is None:
                raise foreign_table(f"The Delta table {store.location}")
            if not (found := store.read(_state_key(self._state_id))):
                self._refuse_if_changed()
                # Every row will be written again.
                return PushState(dataset=self._dataset, unrecorded_rows=_totals(self._table)[0])
            state = PushState.parse(found[0])
            if _agrees(self._table, state):
                return state
            return state.doubting({unit.number for unit in state.units.values()})

    def check(self, columns: int) -> None:
        """On S3, only a write would show that the keys may write."""
        if not self._store.location.startswith(S3):
            folder = Path(self._store.location)
            nearest = next(one for one in (folder, *folder.parents) if one.exists())
            if not os.access(nearest, os.W_OK):
                raise UsageError(f"{nearest} cannot be written to. Choose another folder.")

    def write(self, update: Update, rows: pa.RecordBatchReader) -> None:
        if self._table is None:
            self._store.check()
            self._store.put(_CLAIM, b"", ANYTHING)
        state_id = secrets.randbits(62)
        failures: list[IngestError] = []

        def batches() -> Iterator[pa.RecordBatch]:
            yield from rows
            try:
                state = update.state().model_dump_json().encode()
                self._store.put(_state_key(state_id), state, ABSENT)
            except IngestError as error:
                failures.append(error)
                raise

        try:
            with self._translated():
                self._commit(
                    update, pa.RecordBatchReader.from_batches(rows.schema, batches()), state_id
                )
        except IngestError as error:
            self._refuse_if_changed()
            raise (failures[0] if failures else error) from None
        if self._state_id is not None:
            with suppress(IngestError):  # A record that no commit names does no harm.
                self._store.delete(_state_key(self._state_id), ANYTHING)

    def _commit(self, update: Update, rows: pa.RecordBatchReader, state_id: int) -> None:
        entry = LogEntry(self._store, self._table, update, rows.schema)
        if self._table and not entry.is_enough():
            self._overwrite(self._table, update, rows, state_id)
        else:
            entry.commit(rows, {"appId": _APPLICATION, "version": state_id}, self._watch)

    def _overwrite(
        self, table: DeltaTable, update: Update, rows: pa.RecordBatchReader, state_id: int
    ) -> None:
        """delta-rs splits compacted files and obeys a table's rules, but needs more memory."""
        numbers = ", ".join(map(str, [0, *update.deleted, *update.loaded]))
        write_deltalake(
            table,
            rows,
            mode="overwrite",
            predicate=f"{UNIT} IN ({numbers})" if update.kept else None,
            schema_mode="merge" if update.kept else "overwrite",
            partition_by=None if update.kept else list(update.planned.partitions),
            # With no retries, the commit stands only if nothing was committed since `read`.
            commit_properties=CommitProperties(
                app_transactions=[Transaction(_APPLICATION, state_id)], max_commit_retries=0
            ),
            writer_properties=_WRITING,
        )

    def _refuse_if_changed(self) -> None:
        with self._translated():
            if (now := self._open()) and now.version() != self._version:
                raise ConflictError("The Delta table was changed by another writer.")

    def _open(self) -> DeltaTable | None:
        with suppress(TableNotFoundError):
            return DeltaTable(self._store.location, storage_options=self._options)
        return None

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (IngestError, LeaseLostError):
            raise
        except Exception as error:  # delta-rs raises the bare class for some of its errors.
            cause = " ".join(str(error).split("Detail: Python")[0].split()).rstrip(".")
            message = f"The push to {self._store.location} did not finish: {cause}."
            if isinstance(error, OSError) or type(error) is DeltaError:
                raise TransientError(f"{message} Push again.") from error
            raise PermanentError(f"{message} The table is as it was.") from error


def _state_key(state_id: int) -> str:
    return f"{_STATES}{state_id}.json"


def _agrees(table: DeltaTable, state: PushState) -> bool:
    """False once another tool has deleted or added rows, or restored an earlier version."""
    units = [unit for unit in state.units.values() if unit.rows]
    newest = max((unit.number for unit in units), default=0)
    return _totals(table) == (sum(unit.rows for unit in units), newest)


def _totals(table: DeltaTable) -> tuple[int, int]:
    """The number of rows and the highest unit number, from the log."""
    files = pa.table(table.get_add_actions(flatten=True))
    names = [name for name in ("num_records", f"max.{UNIT}") if name in files.column_names]
    statistics = files.select(names).to_pydict()
    rows = sum(filter(None, statistics.get("num_records", ())))
    return rows, max(filter(None, statistics.get(f"max.{UNIT}", ())), default=0)


def _s3_options(store: "S3Store") -> dict[str, str]:
    """The lake's own settings, as delta-rs would look for keys in fewer places than boto3."""
    import boto3

    options = {"AWS_REGION": _region(store)}
    endpoint = store.client.meta.endpoint_url
    # boto3 is redirected from AWS's public endpoints to the bucket's region; delta-rs is not.
    if not re.fullmatch(r"https://s3(\.[\w-]+)?\.amazonaws\.com", endpoint):
        options |= {"AWS_ENDPOINT_URL": endpoint, "AWS_ALLOW_HTTP": "true"}
    if credentials := boto3.Session().get_credentials():
        keys = credentials.get_frozen_credentials()
        names = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
        values = (keys.access_key, keys.secret_key, keys.token)
        options |= {name: value for name, value in zip(names, values, strict=True) if value}
    return options


def _region(store: "S3Store") -> str:
    """The bucket's own, which AWS tells even to keys that may not ask for it."""
    bucket = store.location.removeprefix(S3).partition("/")[0]
    try:
        headers = store.client.head_bucket(Bucket=bucket)["ResponseMetadata"]["HTTPHeaders"]
    except store.client.exceptions.ClientError as error:
        headers = error.response["ResponseMetadata"]["HTTPHeaders"]
    return headers.get("x-amz-bucket-region") or store.region() or "us-east-1"

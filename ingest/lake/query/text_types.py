"""Types for the text of formats that declare none, such as CSV. The stored files do not change."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from ingest.core.findings import note
from ingest.core.model import RESCUED
from ingest.formats.batches import Cells, Series
from ingest.formats.columns.arrow import arrow_type, typed_array
from ingest.formats.columns.inference import Profile
from ingest.formats.columns.types import TEXT, ColumnType
from ingest.lake.query import type_promotion
from ingest.lake.query.computed import ComputedColumn
from ingest.lake.query.merged_schema import MergedColumn, MergedSchema
from ingest.lake.query.snapshot import DataFile, Snapshot
from ingest.lake.query.store_files import batches
from ingest.lake.storage.base import Store

_DECLARING = re.compile(r"(?i)(^|\.)(dbf|dbc|parquet|tabwin|datasus-\w+)(\.(gz|bz2|xz|zst))?$")
# A ZIP archive ends with the names of its members.
_DIRECTORY_BYTES = 1 << 18


def typed(store: Store, snapshot: Snapshot, names: Collection[str] | None = None) -> Snapshot:
    """Each text column that reads one way in all its files gets that type, as `--types infer`.

    It reads those columns once. `names` limits it to some of them.
    """
    wanted = None if names is None else {name.casefold() for name in names}
    columns = [
        column
        for column in MergedSchema(snapshot).columns
        if column.type == type_promotion.TEXT
        and column.name != RESCUED
        and (wanted is None or column.name.casefold() in wanted)
    ]
    profiles = {column.name: Profile(column.name, "infer", ()) for column in columns}
    for data_file in snapshot.files:
        schema_id = data_file.output.schema_id
        own = [one for one in columns if one.name in profiles and schema_id in one.members]
        _observe(store, data_file, own, profiles)
    computed, findings = list(snapshot.computed), list(snapshot.findings)
    for name, profile in profiles.items():
        findings += [note(one.code, one.cause) for one in profile.findings()]
        if isinstance(kind := profile.choice(), ColumnType) and kind != TEXT:
            read = partial(_read, kind)
            computed.append(ComputedColumn(name, arrow_type(kind), [name.upper()], read))
    return replace(snapshot, computed=computed, findings=findings)


def _observe(
    store: Store, data_file: DataFile, columns: list[MergedColumn], profiles: dict[str, Profile]
) -> None:
    """A column that must stay text leaves `profiles`, and is not read again."""
    options, stored = data_file.version.options, {}
    is_declared = bool(columns) and (options.types == "text" or _declares_types(store, data_file))
    chosen = {name.casefold() for name in options.column_types}
    for column in columns:
        name = column.members[data_file.output.schema_id][0]
        if is_declared or name.casefold() in chosen:
            del profiles[column.name]
        else:
            stored[column.name] = name
    for batch in batches(store, data_file, stored.values()) if stored else ():
        for name in stored.keys() & profiles.keys():
            profile, texts = profiles[name], batch[stored[name]].cast(pa.string()).unique()
            profile.observe(Series(name, Cells.of([text or None for text in texts.to_pylist()])))
            if profile.has_values and profile.choice() == TEXT and not profile.findings():
                del profiles[name]


def _declares_types(store: Store, data_file: DataFile) -> bool:
    """The lake does not record a file's format, so its name tells, or its name in its archive."""
    version = data_file.version
    if any(map(_DECLARING.search, (version.options.format or "", version.files[0].name))):
        return True
    if not (data_file.table and version.raw):
        return False
    directory = store.read(version.raw_keys[0], last=_DIRECTORY_BYTES)
    stem = re.escape(re.split(r"[^A-Za-z0-9]", data_file.table)[-1])
    return bool(directory and re.search(rf"(?i){stem}\.(db[fc]|parquet)".encode(), directory[0]))


def _read(kind: ColumnType, _: DataFile, batch: pa.RecordBatch) -> "pa.Array[Any]":
    texts = batch.column(batch.num_columns - 1).to_pylist()
    return typed_array(Cells.of([text or None for text in texts]), kind)[0]

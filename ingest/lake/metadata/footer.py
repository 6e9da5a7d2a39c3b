"""The provenance inside each Parquet object, from which a lost manifest write is redone."""

import io
from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pydantic import ValidationError

from ingest.core.model import FetchedFile, Release, Table
from ingest.core.options import ConvertOptions
from ingest.core.value import Value, replace
from ingest.lake.metadata.manifest import (
    FORMAT_VERSION,
    Identity,
    Output,
    Version,
    refuse_newer,
    schema_id,
    schema_of,
)
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import Store, Stored, hash_chunks

if TYPE_CHECKING:
    from pyarrow.parquet import FileMetaData

KEY = "ingest"
MAGIC = b"PAR1"
TRAILER = 8

_FIRST_READ = 64 << 10


class Provenance(Value):
    """What all the objects of one commit share. It holds no time, so a retry writes the same."""

    format_version: int = FORMAT_VERSION
    unit: Identity
    number: int
    commit: str
    files: tuple[FetchedFile, ...]
    release: Release | None
    options: ConvertOptions
    converter_version: int
    raw: bool

    def footer(self, table: Table) -> dict[str, str]:
        # Findings may quote cells, which belong in the data alone.
        return {KEY: Footer(**vars(self), table=replace(table, findings=())).model_dump_json()}

    def version(self, outputs: Sequence[Output], published_at: datetime) -> Version:
        return Version(
            number=self.number,
            commit=self.commit,
            published_at=published_at,
            files=self.files,
            release=self.release,
            options=self.options,
            converter_version=self.converter_version,
            outputs=tuple(outputs),
            raw=self.raw,
        )


class Footer(Provenance):
    table: Table


class ExaminedObject(NamedTuple):
    """An object, and its footer if it is Parquet that Ingest wrote."""

    stored: Stored
    footer: Footer | None
    group_rows: tuple[int, ...] = ()

    @property
    def is_at_home(self) -> bool:
        """Whether its unit could have written this key. A user's copy of an object is not ours."""
        assert self.footer
        unit, table = self.footer.unit, self.footer.table.name
        stems = [unit.suggested_stem, unit.suffixed(unit.suggested_stem)]
        if table:
            inside = [f"{stem}/{table}" for stem in stems]
            stems += [*inside, *map(unit.suffixed, inside)]
        return self.stored.key.removesuffix(object_keys.PARQUET) in stems

    def output(self, store: Store) -> Output:
        assert self.footer
        sha256, _ = hash_chunks(store.chunks(self.stored.key))
        return describe(self.footer.table, self.stored, sha256, self.group_rows)


def examine(store: Store, key: str) -> ExaminedObject | None:
    if not (read := store.read(key, last=_FIRST_READ)):
        return None
    tail, stored = read
    length = int.from_bytes(tail[-TRAILER : -len(MAGIC)], "little") + TRAILER
    if not tail.endswith(MAGIC) or length > stored.size:
        return ExaminedObject(stored, None)
    if length > len(tail):
        if not (read := store.read(key, last=length)) or read[1].token != stored.token:
            return examine(store, key)
        tail = read[0]
    metadata = _parse(io.BytesIO(MAGIC + tail[-length:]))
    text = (metadata.metadata or {}).get(KEY.encode()) if metadata else None
    if not metadata or not text:
        return ExaminedObject(stored, None)
    refuse_newer(text, key)
    try:
        return ExaminedObject(stored, Footer.model_validate_json(text), _group_rows(metadata))
    except ValidationError:
        return ExaminedObject(stored, None)


def group_rows_of(path: Path) -> tuple[int, ...]:
    metadata = _parse(path)
    return _group_rows(metadata) if metadata else ()


def describe(table: Table, stored: Stored, sha256: str, group_rows: Sequence[int]) -> Output:
    return Output(
        key=stored.key,
        table=table.name,
        member=table.member,
        sha256=sha256,
        bytes=stored.size,
        token=stored.token,
        rows=table.rows,
        rows_by_file=table.rows_by_file,
        groups_by_file=_groups_by_file(table.rows_by_file, group_rows),
        encoding=table.encoding,
        schema_id=schema_id(schema_of(table.columns)),
    )


def _groups_by_file(rows_by_file: Sequence[int], group_rows: Sequence[int]) -> tuple[int, ...]:
    groups_up_to = {rows: count for count, rows in enumerate(accumulate(group_rows, initial=0))}
    ends = list(accumulate(rows_by_file))
    if len(ends) < 2 or not groups_up_to.keys() >= set(ends):
        return ()
    counts = [groups_up_to[end] for end in ends]
    return tuple(end - start for start, end in zip([0, *counts], counts, strict=False))


def _parse(source: Path | io.BytesIO) -> "FileMetaData | None":
    # Imported late: planning gets here only after a crash.
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        return pq.read_metadata(source)
    except (pa.ArrowException, OSError):
        return None


def _group_rows(metadata: "FileMetaData") -> tuple[int, ...]:
    return tuple(metadata.row_group(index).num_rows for index in range(metadata.num_row_groups))

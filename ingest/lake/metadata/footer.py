"""The provenance inside each Parquet object, from which a lost manifest is made again."""

import io
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pydantic import ValidationError

from ingest.core.model import FetchedFile, Release, Review, Table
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
from ingest.lake.storage.base import GoneError, Store, Stored, hash_file

if TYPE_CHECKING:
    from pyarrow.parquet import FileMetaData

KEY = "ingest"
MAGIC = b"PAR1"
TRAILER = 8

_FIRST_READ = 64 << 10


class Provenance(Value):
    """What all the objects of one commit share. It holds no time, so a retry writes the same.

    `stem` is None until the unit has one.
    """

    format_version: int = FORMAT_VERSION
    unit: Identity
    stem: str | None = None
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

    def version(
        self, outputs: Sequence[Output], published_at: datetime, review: Review | None = None
    ) -> Version:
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
            review=review or Review(),
        )


class Footer(Provenance):
    table: Table


class ExaminedObject(NamedTuple):
    """An object, and its footer if it is Parquet that Ingest wrote."""

    stored: Stored
    footer: Footer | None
    metadata: "FileMetaData | None" = None

    @property
    def is_at_home(self) -> bool:
        """Whether its unit could have written this key. A user's copy of an object is not ours."""
        assert self.footer
        unit, table = self.footer.unit, self.footer.table.name
        stem = self.footer.stem or unit.suggested_stem
        stems = [stem, unit.suffixed(stem)]
        if table:
            named = [object_keys.table_stem(stem, table) for stem in stems]
            named += [f"{stem}/{table}" for stem in stems]  # Format 1
            stems += [*named, *map(unit.suffixed, named)]
        return self.stored.key.removesuffix(object_keys.PARQUET) in stems

    def output(self, key: str, sha256: str) -> Output:
        assert self.footer
        return describe(self.footer.table, key, self.stored, sha256)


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
    metadata = parse(io.BytesIO(MAGIC + tail[-length:]))
    text = (metadata.metadata or {}).get(KEY.encode()) if metadata else None
    if not text:
        return ExaminedObject(stored, None, metadata)
    refuse_newer(text, key)
    try:
        return ExaminedObject(stored, Footer.model_validate_json(text), metadata)
    except ValidationError:
        return ExaminedObject(stored, None)


def describe(table: Table, key: str, file: Stored, sha256: str) -> Output:
    return Output(
        key=key,
        file=file.key,
        table=table.name,
        member=table.member,
        aside=table.aside,
        sha256=sha256,
        bytes=file.size,
        token=file.token,
        rows=table.rows,
        rows_by_file=table.rows_by_file,
        encoding=table.encoding,
        schema_id=schema_id(schema_of(table.columns)),
    )


@contextmanager
def rewritten(store: Store, output: Output, change: Callable[[Footer], Footer]) -> Iterator[Path]:
    """A local copy with the same rows in the same groups, a changed footer, and its names.

    Raises GoneError for a damaged file too, or its copy would pass for sound.
    """
    import pyarrow as pa
    import pyarrow.parquet as pq

    with tempfile.TemporaryDirectory(prefix="ingest-") as folder:
        old, new = Path(folder, "old"), Path(folder, "new")
        with old.open("wb") as file:
            file.writelines(store.chunks(output.file))
        if hash_file(old) != output.sha256:
            raise GoneError(output.file)
        with pq.ParquetFile(old) as source:
            text = (source.metadata.metadata or {})[KEY.encode()]
            footer = change(Footer.model_validate_json(text))
            names = [column.name for column in footer.table.columns]
            schema = pa.schema(map(pa.Field.with_name, source.schema_arrow, names))
            with pq.ParquetWriter(new, schema, compression="zstd") as target:
                for group in map(source.read_row_group, range(source.num_row_groups)):
                    target.write_table(group.rename_columns(names), max(group.num_rows, 1))
                target.add_key_value_metadata({KEY: footer.model_dump_json()})
        yield new


def parse(source: Path | io.BytesIO) -> "FileMetaData | None":
    # Imported late: a run that finds nothing new needs no pyarrow.
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        return pq.read_metadata(source)
    except (pa.ArrowException, OSError):
        return None

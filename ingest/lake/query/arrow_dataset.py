"""A snapshot as one pyarrow dataset. No object is opened until it is scanned."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import Any, cast

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pyarrow import fs

from ingest.errors import PermanentError
from ingest.lake.query.arrow_fs.filesystem import SnapshotHandler
from ingest.lake.query.arrow_fs.footer_rewriting import FooterRewriter
from ingest.lake.query.arrow_fs.pinned_file import open_pinned
from ingest.lake.query.merged_schema import SOURCE, Constant, MergedColumn, MergedSchema
from ingest.lake.query.snapshot import DataFile, Snapshot
from ingest.lake.query.type_promotion import decimal_parts, plain, timestamp_parts
from ingest.lake.storage.base import Store
from ingest.lake.storage.location import S3

_PARQUET = ds.ParquetFileFormat()
# pyarrow adds these to every scan, and fails on a dataset that has one already.
_SCANNER_COLUMNS = ("__filename", "__fragment_index", "__batch_index", "__last_in_fragment")

# A column that is constant within an object, and its value there.
_Fact = tuple[str, Constant]


def as_dataset(store: Store, snapshot: Snapshot) -> ds.FileSystemDataset:
    return _Builder(store, snapshot).build()


class ScanOnlyDataset(ds.FileSystemDataset):
    """Good for its `schema` and `scanner` only, which is all that DuckDB asks of it.

    It describes only the objects that a scan may match: 10,000 take longer than a small query.
    `column_names` are the table's own, including those that pyarrow cannot use.
    """

    def __init__(self, store: Store, snapshot: Snapshot) -> None:
        builder = _Builder(store, snapshot)
        self.column_names = builder.column_names
        # With no fragment at all, any other use would find no rows and say nothing.
        trap = _PARQUET.make_fragment("/dev/null/only-for-scanning", fs.LocalFileSystem())
        super().__init__([trap], builder.schema, _PARQUET)
        self._builder = builder

    def scanner(self, *args: Any, **options: Any) -> ds.Scanner:
        options["cache_metadata"] = False  # The footers of 10,000 wide files take gigabytes.
        dataset = self._builder.build(options.get("filter"), options.get("columns"))
        return dataset.scanner(*args, **options)


class _Builder:
    def __init__(self, store: Store, snapshot: Snapshot) -> None:
        self._store = store
        self._snapshot = snapshot
        self._merged = MergedSchema(snapshot)
        self.column_names = [*(c.name for c in self._merged.columns), *self._constant_types]
        self._merged.reserve(_SCANNER_COLUMNS)
        fields = [(column.name, self._arrow_type(column)) for column in self._merged.columns]
        self.schema = pa.schema([*fields, *self._constant_types.items()])

    def build(
        self, condition: pc.Expression | None = None, columns: Collection[str] | None = None
    ) -> ds.FileSystemDataset:
        """Leaves out the objects that `condition` rules out, and the columns that go unused."""
        equals = cache(self._equals)

        @cache
        def all_equal(first: _Fact, *rest: _Fact) -> pc.Expression:
            return equals(*first) & all_equal(*rest) if rest else equals(*first)

        facts = [self._merged.constants(data_file).items() for data_file in self._snapshot.files]
        unwanted = set() if condition is None else self._ruled_out(set().union(*facts), condition)
        wanted = [
            (data_file, all_equal(*own))
            for data_file, own in zip(self._snapshot.files, facts, strict=True)
            if unwanted.isdisjoint(own)
        ]
        files = {self._path(data_file): data_file for data_file, _ in wanted}
        filesystem = fs.PyFileSystem(SnapshotHandler(self._store, files, self._rewriters()))
        fragments = [
            _PARQUET.make_fragment(
                self._path(data_file), filesystem, constants & self._equals(SOURCE, source), groups
            )
            for data_file, constants in wanted
            for source, groups in _sources(data_file)
        ]
        schema = self.schema if columns is None else self._narrowed(columns, condition)
        return ds.FileSystemDataset(fragments, schema, _PARQUET, filesystem)

    def _narrowed(self, columns: Collection[str], condition: pc.Expression | None) -> pa.Schema:
        """pyarrow works on every column of the schema for each file, whether it is read or not."""
        needed = {*columns, *self._constant_types}
        text = str(condition)  # An expression cannot list its columns, but its text names them.
        return pa.schema(
            field for field in self.schema if field.name in needed or field.name in text
        )

    def _path(self, data_file: DataFile) -> str:
        return f"{self._store.location.removeprefix(S3)}/{data_file.places[0]}"

    def _ruled_out(self, facts: set[_Fact], condition: pc.Expression) -> set[_Fact]:
        """Arrow judges each fact as the partition of a file that is never opened."""
        named = {f"/{number}": fact for number, fact in enumerate(facts)}
        local = fs.LocalFileSystem()
        files = [_PARQUET.make_fragment(n, local, self._equals(*fact)) for n, fact in named.items()]
        matching = ds.FileSystemDataset(files, self.schema, _PARQUET).get_fragments(condition)
        return facts - {named[cast(ds.FileFragment, file).path] for file in matching}

    @cached_property
    def _constant_types(self) -> dict[str, pa.DataType]:
        names = self._merged.partitions | self._merged.added
        return {name: _parse_type(kind) for name, kind in names.items()}

    def _equals(self, name: str, value: Constant) -> pc.Expression:
        if value is None:
            return pc.field(name).is_null()
        return pc.field(name) == pa.scalar(value, self._constant_types[name])

    def _rewriters(self) -> dict[str, FooterRewriter]:
        renamed: dict[str, dict[str, str]] = {layout: {} for layout in self._merged.layouts}
        retyped: dict[str, set[str]] = {layout: set() for layout in self._merged.layouts}
        for column in self._merged.columns:
            merged_type = column.type
            for layout, (name, kind) in column.members.items():
                if name != column.name:
                    renamed[layout][name] = column.name
                if plain(kind) != merged_type:
                    retyped[layout].add(name)
        return {layout: FooterRewriter(renamed[layout], retyped[layout]) for layout in renamed}

    def _arrow_type(self, column: MergedColumn) -> pa.DataType:
        with suppress(ValueError):
            return _parse_type(column.type)
        # Arrow cannot parse its own names for nested types, so one file has to be asked.
        data_file = next(
            one for one in self._snapshot.examples if one.output.schema_id in column.members
        )
        try:
            schema = pq.read_schema(open_pinned(self._store, data_file))
        except (OSError, pa.ArrowException) as error:
            key = data_file.output.key
            raise PermanentError(f"Cannot read {key}. Run `ingest verify`.") from error
        return cast(pa.DataType, schema.field(column.members[data_file.output.schema_id][0]).type)


def _parse_type(name: str) -> pa.DataType:
    if decimal := decimal_parts(name):
        return (pa.decimal128 if decimal[0] <= 38 else pa.decimal256)(*decimal)
    # The stubs take only literal names.
    if timestamp := timestamp_parts(name):
        return cast(pa.DataType, pa.timestamp(*cast(Any, timestamp)))
    return cast(pa.DataType, pa.type_for_alias(cast(Any, name)))


def _sources(data_file: DataFile) -> Iterator[tuple[str, list[int] | None]]:
    """Each source file's URL and its row groups, or None for the whole object."""
    urls = [file.url for file in data_file.version.files]
    if not data_file.output.groups_by_file:
        yield " ".join(urls), None
        return
    start = 0
    for url, groups in zip(urls, data_file.output.groups_by_file, strict=True):
        if groups:
            yield url, list(range(start, start + groups))
        start += groups

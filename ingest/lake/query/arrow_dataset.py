"""A snapshot as one pyarrow dataset. No object is opened until it is scanned."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import chain
from typing import Any, NamedTuple, cast

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pyarrow import fs

from ingest.core.errors import PermanentError
from ingest.lake.query.arrow_fs.filesystem import SnapshotHandler
from ingest.lake.query.arrow_fs.footer_rewriting import FooterRewriter
from ingest.lake.query.arrow_fs.pinned_file import open_pinned
from ingest.lake.query.merged_schema import SOURCE, Constant, MergedColumn, MergedSchema
from ingest.lake.query.read_ahead import read_ahead
from ingest.lake.query.snapshot import DataFile, Snapshot
from ingest.lake.query.type_promotion import decimal_parts, plain, timestamp_parts
from ingest.lake.storage.base import Store
from ingest.lake.storage.location import S3

_PARQUET = ds.ParquetFileFormat()
# pyarrow adds these to every scan, and fails on a dataset that has one already.
_SCANNER_COLUMNS = ("__filename", "__fragment_index", "__batch_index", "__last_in_fragment")
_FEW_COLUMNS = 8
_MOST_CELLS_READ_WHOLE = 4 << 20

# A column that is constant within an object, and its value there.
_Fact = tuple[str, Constant]


def as_dataset(store: Store, snapshot: Snapshot) -> ds.FileSystemDataset:
    return _Builder(store, snapshot).build()


def open_file(store: Store, data_file: DataFile) -> pa.NativeFile:
    """One object, in the snapshot's version."""
    return open_pinned(store, data_file)


def batches_by_file(
    store: Store, snapshot: Snapshot, columns: Collection[str]
) -> Iterator[tuple[DataFile, pa.RecordBatch]]:
    """The stored columns that have these names, in any case."""
    builder = _Builder(store, snapshot)
    return builder.batches(builder.stored_names(columns))


class _Batches(NamedTuple):
    """All that DuckDB asks of a scanner.

    pyarrow's own `to_reader` keeps the GIL while it starts a scan. It can then wait for ever on a
    thread that needs the GIL to open a file.
    """

    schema: pa.Schema
    batches: Iterator[pa.RecordBatch]

    def to_reader(self) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(self.schema, self.batches)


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
        self._is_pushed = snapshot.unit_numbers is not None

    def scanner(self, *args: Any, **options: Any) -> ds.Scanner:
        condition, columns = options.get("filter"), options.get("columns")
        shown = self.schema.names if columns is None else columns
        is_computed = self._builder.computed.keys() & {*shown, *self._builder.named_in(condition)}
        # pyarrow's scanner is faster on a few columns, but its reading ahead has no bound.
        if is_computed or len(shown) > _FEW_COLUMNS or (shown and self._is_pushed):
            batches: Iterator[pa.RecordBatch] = (
                batch for _, batch in self._builder.batches(shown, condition)
            )
        else:
            options["cache_metadata"] = False  # The footers of 10,000 wide files take gigabytes.
            batches = self._builder.build(condition, columns).scanner(*args, **options).to_batches()
        return cast(ds.Scanner, _Batches(pa.schema(map(self.schema.field, shown)), batches))


class _Builder:
    def __init__(self, store: Store, snapshot: Snapshot) -> None:
        self._store = store
        self._snapshot = snapshot
        self._merged = MergedSchema(snapshot)
        self.computed = {column.name: column for column in snapshot.computed}
        own = (column.name for column in self._merged.columns)
        self.column_names = [*own, *self._constant_types, *self.computed]
        self._merged.reserve(_SCANNER_COLUMNS)
        fields = [(column.name, self._arrow_type(column)) for column in self._merged.columns]
        computed = [(column.name, column.type) for column in snapshot.computed]
        self.schema = pa.schema([*fields, *self._constant_types.items(), *computed])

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
        needed = {*columns, *self._constant_types, *self.named_in(condition)}
        return pa.schema(field for field in self.schema if field.name in needed)

    def named_in(self, condition: pc.Expression | None) -> list[str]:
        """An expression cannot list its columns, but its text names them, and perhaps others."""
        text = "" if condition is None else str(condition)
        return [name for name in self.schema.names if name in text]

    def stored_names(self, names: Collection[str]) -> list[str]:
        wanted = {name.casefold() for name in names}
        return [column.name for column in self._merged.columns if column.name.casefold() in wanted]

    def batches(
        self, shown: Sequence[str], condition: pc.Expression | None = None
    ) -> Iterator[tuple[DataFile, pa.RecordBatch]]:
        """In order, with any computed columns. A condition on one is applied after it is made."""
        tested = self.named_in(condition)
        late = None if self.computed.keys().isdisjoint(tested) else condition
        needed = dict.fromkeys([*shown, *(() if late is None else tested)])
        computed = [self.computed[name] for name in needed if name in self.computed]
        inputs = self.stored_names({name for column in computed for name in column.inputs()})
        stored = [name for name in dict.fromkeys([*inputs, *needed]) if name not in self.computed]
        dataset = self.build(condition, stored)
        options = {"schema": dataset.schema, "columns": stored, "use_threads": False}
        options["filter"] = condition if late is None else None
        options["cache_metadata"] = False  # Or memory grows with each file that has been read.

        def read(data_file: DataFile, part: Any) -> list[tuple[DataFile, pa.RecordBatch]]:
            found = []
            for batch in filter(len, part.to_table(**options).to_batches()):
                arrays = [*batch.columns, *(one.compute(data_file, batch) for one in computed)]
                whole = pa.table(arrays, [*stored, *(one.name for one in computed)])
                kept = whole if late is None else whole.filter(late)
                found += [(data_file, each) for each in kept.select(list(shown)).to_batches()]
            return found

        reads = (
            (rows * (len(stored) + len(computed)), partial(read, data_file, part))
            for data_file, part, rows in self._parts(dataset, condition)
        )
        threads = max(self._store.parallelism, pa.cpu_count())
        return chain.from_iterable(read_ahead(reads, threads))

    def _parts(
        self, dataset: ds.FileSystemDataset, condition: pc.Expression | None
    ) -> Iterator[tuple[DataFile, ds.Fragment, int]]:
        """Small files whole, as splitting one costs a read, and others by row group."""
        files = {self._path(data_file): data_file for data_file in self._snapshot.files}
        for fragment in cast(Iterable[Any], dataset.get_fragments(condition)):
            data_file = files[fragment.path]
            if data_file.output.rows * len(dataset.schema) <= _MOST_CELLS_READ_WHOLE:
                yield data_file, fragment, data_file.output.rows
            else:
                for group in fragment.split_by_row_group():
                    yield data_file, group, group.row_groups[0].num_rows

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
        renamed: dict[str, dict[str, str]] = {schema_id: {} for schema_id in self._merged.schemas}
        retyped: dict[str, set[str]] = {schema_id: set() for schema_id in self._merged.schemas}
        for column in self._merged.columns:
            merged_type = column.type
            for schema_id, (name, kind) in column.members.items():
                if name != column.name:
                    renamed[schema_id][name] = column.name
                if plain(kind) != merged_type:
                    retyped[schema_id].add(name)
        return {
            schema_id: FooterRewriter(renamed[schema_id], retyped[schema_id])
            for schema_id in renamed
        }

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

"""Writing row groups to one Parquet file, by a plan that is fixed beforehand."""

import io
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import lru_cache
from heapq import merge
from itertools import groupby, repeat, starmap
from pathlib import Path
from typing import Any, cast

import pyarrow as pa
import pyarrow.parquet as pq

from ingest.core.findings import Finding, note
from ingest.core.model import RESCUED, Column
from ingest.core.options import ConvertOptions
from ingest.core.text import plural
from ingest.formats.batches import Cells
from ingest.formats.columns.arrow import (
    Array,
    Misfits,
    arrow_type,
    as_cells,
    text_array,
    to_json,
    typed_array,
)
from ingest.formats.columns.schema_builder import Plan, RowGroup
from ingest.formats.columns.types import TEXT, ColumnType
from ingest.formats.limits import MAX_RESCUED_BYTES, past_limit
from ingest.formats.row_filter import RowFilter, with_rows

_BUFFER_BYTES = 1 << 16
# In cells. A smaller group is not worth a thread.
_LARGE_GROUP = 1 << 20


@lru_cache(maxsize=4096)  # A mirror's files have the same columns, month after month.
def _column(name: str, choice: ColumnType | pa.DataType) -> Column:
    kind = arrow_type(choice) if isinstance(choice, ColumnType) else choice
    return Column.model_construct(name=name, type=str(kind))


def _is_unique(values: "Cells | Array") -> bool:
    """Whether nearly every row has its own value. A dictionary would only add time and size."""
    return isinstance(values, Cells) and values.distinct_count > max(0.9 * values.rows, 100)


def _documents(rescued: Mapping[str, Misfits], rows: int) -> Cells:
    """Each row's rescued texts as a JSON object. Equal objects share their memory."""
    documents: list[str | None] = [None] * rows
    distinct: dict[str, str] = {}
    size = 0
    cells = merge(*(zip(one, repeat(name)) for name, one in rescued.items()), key=_row_of)
    for row, found in groupby(cells, _row_of):
        document = to_json({name: text for (_, text), name in found})
        size += len(document) * (document not in distinct)
        if size > MAX_RESCUED_BYTES:
            raise past_limit(f"the text for {RESCUED}", MAX_RESCUED_BYTES, "bytes in a row group")
        documents[row] = distinct.setdefault(document, document)
    return Cells.of(documents)


def _row_of(cell: tuple[tuple[int, str], str]) -> int:
    return cell[0][0]


def replace_metadata(path: Path, metadata: Mapping[str, str]) -> None:
    """Gives a finished file a new footer, and leaves its pages as they are."""
    with pq.ParquetFile(path) as file:
        old, schema = file.metadata, file.schema_arrow
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(sink, schema.remove_metadata(), store_schema=False) as empty:
        kept = {key.decode(): value.decode() for key, value in (old.metadata or {}).items()}
        empty.add_key_value_metadata({**kept, **metadata})
    new = pq.read_metadata(pa.BufferReader(sink.getvalue()))
    new.append_row_groups(old)
    footer = io.BytesIO()
    new.write_metadata_file(footer)
    with path.open("r+b") as stream:
        stream.seek(-old.serialized_size - 8, io.SEEK_END)
        stream.write(footer.getvalue().removeprefix(b"PAR1"))
        stream.truncate()


class ParquetOutput:
    """The file has a `_rescued` column if `rescues` is set or its first group needs one."""

    def __init__(
        self, path: Path, plan: Plan, options: ConvertOptions, rescues: bool = False
    ) -> None:
        self.plan = plan
        self.rows: Counter[int] = Counter()  # Those written, by part.
        self.filter = (
            RowFilter(options, [name for name, _ in plan]) if options.is_filtered else None
        )
        self._wanted = set(self.filter.columns if self.filter else dict(plan))
        self._written = tuple(each for each in plan if each[0] in self._wanted)
        self.empty = [name for name, _ in self._written]  # The columns with no value so far.
        self._path = path
        self._rescues = rescues
        self._writer: pq.ParquetWriter | None = None
        self._cleanup = ExitStack()
        self._thread: ThreadPoolExecutor | None = None
        self._writing: Future[None] | None = None
        self._misfits: Counter[str] = Counter()
        # Arrow's own schema is stored only for a source's arrays, whose types may need it.
        # It would make readers see dictionaries, so then text goes in as plain strings.
        self._has_native = any(not isinstance(choice, ColumnType) for _, choice in plan)

    def write(self, group: RowGroup) -> bool:
        """False if the group needs a `_rescued` column that the file was started without.

        A large group is written while the next is read. Write that one too, or close, before
        reading a third: it takes the memory of the first.
        """
        if self.filter:
            group = self._filtered(self.filter, group)
        rescued: dict[str, Misfits] = {}
        arrays = {name: self._array(name, choice, group, rescued) for name, choice in self._written}
        if (surplus := group.surplus) and surplus.distinct_count:
            rescued[group.surplus_key] = surplus.select([True] * surplus.distinct_count)
        if rescued and self._writer and not self._rescues:
            return False
        if rescued or self._rescues:
            self._rescues = True
            arrays[RESCUED] = self._text(_documents(rescued, group.rows))
        batch = pa.RecordBatch.from_arrays(list(arrays.values()), names=list(arrays))
        self.rows[group.part] += (rows := batch.num_rows)
        self.empty = [name for name in self.empty if arrays[name].null_count == rows]
        self._writer = self._writer or self._open(batch.schema, group)
        self._wait()
        if rows * len(arrays) >= _LARGE_GROUP and not self._has_native:
            self._thread = self._thread or self._cleanup.enter_context(ThreadPoolExecutor(1))
            self._writing = self._thread.submit(self._writer.write_batch, batch, rows)
        elif rows:
            self._writer.write_batch(batch, rows)
        return True

    def _filtered(self, row_filter: RowFilter, group: RowGroup) -> RowGroup:
        columns = {name: one for name, one in group.columns.items() if name in self._wanted}
        narrow = group._replace(columns=columns)
        if len(self._written) < len(self.plan):  # It may hold values of the other columns.
            narrow = narrow._replace(surplus=None)
        if not row_filter.reads:
            return narrow
        choices = dict(self.plan)
        read = {name: self._array(name, choices[name], group, {}) for name in row_filter.reads}
        return with_rows(narrow, row_filter.rows_to_keep(read, group))

    def _wait(self) -> None:
        writing, self._writing = self._writing, None
        if writing:
            writing.result()

    def _array(
        self,
        name: str,
        choice: ColumnType | pa.DataType,
        group: RowGroup,
        rescued: dict[str, Misfits],
    ) -> Array:
        values = group.columns[name].values if name in group.columns else None
        if not isinstance(choice, ColumnType):
            if values is None or isinstance(values, Cells):
                values = pa.nulls(group.rows, cast(Any, choice))
            return values
        if values is None:
            values = Cells.of([None] * group.rows)
        cells = values if isinstance(values, Cells) else as_cells(name, values)
        if choice == TEXT:
            return self._text(cells)
        array, misfits = typed_array(cells, choice)
        if misfits:
            rescued[name] = self._counted(name, misfits)
        return array

    def _counted(self, name: str, misfits: Misfits) -> Misfits:
        for misfit in misfits:
            self._misfits[name] += 1
            yield misfit

    def _text(self, cells: Cells) -> Array:
        return text_array(cells).cast(pa.string()) if self._has_native else text_array(cells)

    def _open(self, schema: pa.Schema, first: RowGroup) -> pq.ParquetWriter:
        # The minimum and maximum of text take half the writer's time, and seldom prune anything.
        texts = TEXT, pa.string()
        ranged = [name for name, choice in self._written if choice not in texts]
        unique = {name for name, series in first.columns.items() if _is_unique(series.values)}
        repeating: Any = [name for name in schema.names if name not in unique]
        file = self._cleanup.enter_context(pa.OSFile(str(self._path), "wb"))
        writer = pq.ParquetWriter(
            self._cleanup.enter_context(pa.BufferedOutputStream(file, _BUFFER_BYTES)),
            schema,
            compression="zstd",
            compression_level=1,
            data_page_version="1.0",
            use_dictionary=repeating if unique and not self._has_native else True,
            write_statistics=ranged,
            write_batch_size=8192,
            max_rows_per_page=1 << 20,
            store_schema=self._has_native,
        )
        return self._cleanup.enter_context(writer)

    def columns(self, *, whole: bool = False) -> tuple[Column, ...]:
        plan = (*(self.plan if whole else self._written), *[(RESCUED, TEXT)] * self._rescues)
        return tuple(starmap(_column, plan))

    def findings(self) -> list[Finding]:
        types = {column.name: column.type for column in self.columns(whole=True)}
        return [
            note(
                "rescued",
                f"Column {name!r}: {plural(count, 'value')} did not fit {types[name]}, "
                f"and went to {RESCUED} as text.",
            )
            for name, _ in self.plan
            if (count := self._misfits[name])
        ]

    def close(self, metadata: Mapping[str, str] | None = None) -> None:
        writer, self._writer = self._writer, None
        with self._cleanup:
            self._wait()
            if writer and metadata:
                writer.add_key_value_metadata(dict(metadata))

"""The rows that a push sends: filtered, in the target's names and types, and counted."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, cast

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from ingest.core.errors import IngestError, LeaseLostError, PermanentError, UsageError
from ingest.core.findings import Finding, note
from ingest.core.text import some_of
from ingest.decoding.descriptions import describe
from ingest.decoding.table import DecodedTable
from ingest.delivery.request import PushRequest
from ingest.delivery.target import PushedColumn, Target
from ingest.delivery.watch import Watch
from ingest.lake.query import sql
from ingest.lake.query.duckdb_view import identifier
from ingest.lake.query.merged_schema import UNIT, MergedSchema
from ingest.lake.query.snapshot import DataFile, Snapshot
from ingest.lake.storage.base import Store

_BATCH_ROWS = 16_384
# Neither target has unsigned integers.
_SIGNED: dict[pa.DataType, pa.DataType] = {
    pa.int8(): pa.int16(),
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
}


class RowSelection:
    """The rows and columns that a request chooses. Raises UsageError if it names no such."""

    def __init__(self, store: Store, snapshot: Snapshot, request: PushRequest) -> None:
        self._store, self._request = store, request
        self._numbers: dict[str, int] = {}
        self.recipe = request.model_dump_json(include={"where", "columns"})
        if request.decoded:
            decoded = DecodedTable(store, snapshot)
            snapshot = decoded.snapshot
            # A new file's own column may take the name of a decoded one, which gets a number.
            renamed = [one.name for one in snapshot.computed if one.name[-1].isdigit()]
            self.recipe += decoded.fingerprint + repr(renamed)
        self.snapshot = replace(snapshot, unit_numbers=self._numbers)
        with sql.explaining_errors():
            relation = self._filtered([])
            chosen = _choose(relation.columns, request.columns)
            source = relation.limit(0).to_arrow_reader().schema
        types = dict(zip(relation.columns, source.types, strict=True))
        self._fields = [pa.field(name, types[name]) for name in chosen]

    def _filtered(self, files: list[DataFile]) -> duckdb.DuckDBPyRelation:
        relation = sql.rows(self._store, replace(self.snapshot, files=files))
        return relation.filter(self._request.where) if self._request.where else relation


class Rows(RowSelection):
    """`failure` is the error that ended `reader`, which a driver passes on only as text."""

    def __init__(
        self, store: Store, snapshot: Snapshot, request: PushRequest, target: Target, watch: Watch
    ) -> None:
        super().__init__(store, snapshot, request)
        self._target, self._watch = target, watch
        self.failure: IngestError | LeaseLostError | None = None
        self._cleaned: set[str] = set()
        chosen = [one.name for one in self._fields]
        self._schema = pa.schema(
            (target.column_name(one.name), self._stored_type(one.type)) for one in self._fields
        )
        self.columns = tuple(
            PushedColumn(name=name, type=str(one.type))
            for name, one in zip(self._schema.names, self._fields, strict=True)
        )
        self.partitions = tuple(
            target.column_name(name) for name in MergedSchema(snapshot).partitions if name in chosen
        )
        described = {name: describe(snapshot.dataset, name) for name in chosen if name != UNIT}
        self.comments = {target.column_name(name): text for name, text in described.items() if text}

    @property
    def findings(self) -> list[Finding]:
        cause = (
            "The target's text cannot hold the character NUL, so it became U+FFFD in "
            f"{some_of(sorted(self._cleaned))}. The lake keeps the original."
        )
        return [note("nul-replaced", cause)] if self._cleaned else []

    def reader(self, numbers: Mapping[str, int], counted: Counter[int]) -> pa.RecordBatchReader:
        """The rows of the units with these tags. `counted` gets how many each number had."""
        files = [file for file in self.snapshot.files if file.manifest.tag in numbers]
        self._numbers.update((file.manifest.unit_id, numbers[file.manifest.tag]) for file in files)
        return pa.RecordBatchReader.from_batches(self._schema, self._batches(files, counted))

    def _stored_type(self, kind: pa.DataType) -> pa.DataType:
        if isinstance(kind, pa.TimestampType):
            return pa.timestamp("us", "UTC") if kind.tz else pa.timestamp("us")
        if pa.types.is_time(kind) or pa.types.is_nested(kind):
            return kind if self._target.has_type(kind) else pa.string()
        is_plain = pa.types.is_primitive(kind) and not pa.types.is_interval(kind)
        if is_plain or pa.types.is_decimal(kind) or kind == pa.binary():
            return _SIGNED.get(kind, kind)
        return pa.string()

    def _read(self, files: list[DataFile]) -> pa.RecordBatchReader:
        selected = ", ".join(map(_expression, self._fields, self._schema.types))
        relation = self._filtered(files).project(selected)
        return cast(pa.RecordBatchReader, relation.to_arrow_reader(_BATCH_ROWS))

    def _batches(self, files: list[DataFile], counted: Counter[int]) -> Iterator[pa.RecordBatch]:
        try:
            with sql.explaining_errors():
                for batch in self._read(files):
                    self._watch.stop_if_cancelled()
                    for entry in cast(Any, batch[-1]).value_counts().to_pylist():
                        counted[entry["values"]] += entry["counts"]
                    arrays = list(map(self._convert, batch.columns, self._schema))
                    yield pa.RecordBatch.from_arrays(arrays, schema=self._schema)
            self._watch.stop_if_cancelled()
            if not self._request.where:
                self._check_counts(files, counted)
        except (IngestError, LeaseLostError) as error:
            self.failure = error
            raise

    def _convert(self, array: "pa.Array[Any]", field: "pa.Field[Any]") -> "pa.Array[Any]":
        if field.type == pa.string() and not self._target.holds_nul:
            text = array.buffers()[2]
            if text and b"\0" in text.to_pybytes():  # It may be in the buffer's padding.
                cleaned = pc.replace_substring(cast(pa.StringArray, array), "\0", "\ufffd")
                if not array.equals(cleaned):
                    self._cleaned.add(field.name)
                array = cleaned
        try:
            return array if array.type == field.type else array.cast(field.type)
        except pa.ArrowInvalid as error:
            raise PermanentError(
                f"The target cannot hold a value of the column {field.name}: {error}. Nothing "
                "was pushed. Leave the column out with --columns, or store it as text with "
                "`ingest rebuild --column-type`."
            ) from error

    def _check_counts(self, files: list[DataFile], counted: Counter[int]) -> None:
        expected: Counter[str] = Counter()
        for file in files:
            expected[file.manifest.unit_id] += file.output.rows
        for unit in (file.manifest for file in files):
            found = counted[self._numbers[unit.unit_id]]
            if found != expected[unit.unit_id]:
                raise PermanentError(
                    f"{unit.name} gave {found:,} rows, but its manifest says "
                    f"{expected[unit.unit_id]:,}. Nothing was pushed. Run `ingest verify`."
                )


def _choose(names: Sequence[str], wanted: Sequence[str] | None) -> list[str]:
    """As in SQL, case does not count. The unit's number always comes last."""
    known = {name.casefold(): name for name in names}
    for name in wanted or ():
        if name.casefold() not in known:
            close = [known[one] for one in get_close_matches(name.casefold(), known)]
            hint = f" Did you mean {' or '.join(close)}?" if close else ""
            raise UsageError(f"There is no column {name!r}.{hint} `ingest schema` lists them.")
    chosen = dict.fromkeys(known[name.casefold()] for name in wanted or names)
    return [*(name for name in chosen if name != UNIT), UNIT]


def _expression(field: "pa.Field[pa.DataType]", stored: pa.DataType) -> str:
    name = identifier(field.name)
    if stored != pa.string():
        return name
    return f"to_json({name})::VARCHAR" if pa.types.is_nested(field.type) else f"{name}::VARCHAR"

"""A PostgreSQL table, filled by binary COPY through ADBC.

One transaction deletes, copies and updates the table's row in `_ingest_pushes`. An advisory lock
makes pushes to one table take turns, and does not concern readers.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from adbc_driver_postgresql import dbapi  # type: ignore[import-untyped]

from ingest.core.errors import (
    ConflictError,
    IngestError,
    PermanentError,
    TransientError,
    UsageError,
)
from ingest.core.value import replace
from ingest.delivery.request import PushRequest
from ingest.delivery.target import PushState, Update, foreign_table
from ingest.lake.query.duckdb_view import identifier
from ingest.lake.query.merged_schema import UNIT
from ingest.lake.storage.object_keys import digest

_STATES = "_ingest_pushes"
_STAGE = "_ingest_stage"
# The comment on `_unit`. It tells our table from one that was made later under the same name.
_MARK = "The unit that the row came from. This table is kept by `ingest push`."
_NAME_BYTES = 63
# The driver encodes a batch, and then waits until the socket has taken it. With batches that fit
# the socket's buffer, it encodes one while the server stores the one before.
_MESSAGE_BYTES = 256 << 10
_SYSTEM_COLUMNS = {"cmax", "cmin", "ctid", "tableoid", "xmax", "xmin"}
_TYPES: dict[pa.DataType, str] = {
    pa.binary(): "bytea",
    pa.bool_(): "boolean",
    pa.date32(): "date",
    pa.float32(): "real",
    pa.float64(): "double precision",
    pa.int16(): "smallint",
    pa.int32(): "integer",
    pa.int64(): "bigint",
    pa.string(): "text",
    pa.time64("us"): "time without time zone",
    pa.timestamp("us"): "timestamp without time zone",
    pa.timestamp("us", "UTC"): "timestamp with time zone",
}
# New readers queue behind a waiting ALTER, so it steps aside while a long query runs.
_LOCK_POLITELY = """
DO $$ BEGIN
    FOR try IN 1..20 LOOP
        BEGIN
            EXECUTE 'LOCK TABLE ' || current_setting('ingest.altered');
            RETURN;
        EXCEPTION WHEN lock_not_available THEN
            PERFORM pg_sleep(1.5);
        END;
    END LOOP;
END $$
"""
# SQLSTATE classes: connection, read-only, rollback, resources, lock, shutdown, and input/output.
_MAY_PASS = ("08", "25", "40", "53", "55", "57", "58")
# libpq gives no SQLSTATE for a refused connection.
_REFUSED = re.compile(r"password|authentication|pg_hba|does not exist|invalid|permission denied")


@contextmanager
def connect(request: PushRequest, dataset: str) -> Iterator["PostgresTarget"]:
    """What was not committed when the block ends is rolled back."""
    url = request.target
    if "connect_timeout=" not in url and "PGCONNECT_TIMEOUT" not in os.environ:
        url += f"{'&' if '?' in url.rpartition('@')[2] else '?'}connect_timeout=15"
    try:
        with dbapi.connect(url) as connection:
            yield PostgresTarget(connection, request.table or re.sub(r"\W+", "_", dataset.lower()))
    except dbapi.Error as error:
        raise _explain(error, request.shown) from None


class PostgresTarget:
    holds_nul = False

    def __init__(self, connection: dbapi.Connection, table: str) -> None:
        self._connection = connection
        # Otherwise the text would be taken to be in the database's own encoding.
        self._run("SET client_encoding = 'UTF8'")
        *schema, name = table.split(".", 1)
        self._schema = schema[0] if schema else self._ask("SELECT current_schema()::text")[0][0]
        if not self._schema:
            raise UsageError("The search_path has no schema. Name the table as SCHEMA.NAME.")
        connection.commit()
        self._name = _fitted(name, {_STATES})
        self.table: str | None = f"{self._schema}.{self._name}"
        self._quoted = f"{identifier(self._schema)}.{identifier(self._name)}"
        self._states = f"{identifier(self._schema)}.{_STATES}"
        self._held: PushState | None = None

    def column_name(self, name: str) -> str:
        return _fitted(name.lower(), _SYSTEM_COLUMNS)

    def has_type(self, kind: pa.DataType) -> bool:
        return kind in _TYPES

    def can_reshape(self, old: PushState, new: PushState) -> bool:
        return True

    def read(self) -> PushState | None:
        self._take_turn(self._quoted)
        self._held = None
        if not self._exists(self._quoted):
            return None
        is_marked = self._exists(self._states) and self._ask(
            "SELECT 1 FROM pg_attribute WHERE attrelid = to_regclass($1) "
            "AND col_description(attrelid, attnum) = $2",
            self._quoted,
            _MARK,
        )
        query = f"SELECT state FROM {self._states} WHERE table_name = $1"
        if not (is_marked and (found := self._ask(query, self._name))):
            raise foreign_table(f"The table {self.table}")
        state = PushState.parse(found[0][0].encode())
        self._held = state.doubting(self._lost_units(state))
        return self._held

    def write(self, update: Update, rows: pa.RecordBatchReader) -> None:
        types = {field.name: _type_of(field.type) for field in rows.schema}
        if self._held:
            self._add_columns(self._held, update.planned, types)
            self._change(self._held, update, rows, types)
        else:
            self._create(rows, types)
        self._save(update.state())
        self._connection.commit()

    def _create(self, rows: pa.RecordBatchReader, types: dict[str, str]) -> None:
        if not self._exists(self._states):
            self._take_turn(self._states, is_first=False)
            self._run(
                f"CREATE TABLE IF NOT EXISTS {self._states} "
                "(table_name text PRIMARY KEY, state text NOT NULL)"
            )
            self._commit_and_resume(None)
        self._run(f"CREATE TABLE {self._quoted} ({_definitions(types)})")
        self._run(f"COMMENT ON COLUMN {self._quoted}.{UNIT} IS '{_MARK}'")
        self._copy(rows, self._name, db_schema_name=self._schema)
        self._run(f"CREATE INDEX ON {self._quoted} ({UNIT})")

    def _add_columns(self, held: PushState, planned: PushState, types: dict[str, str]) -> None:
        """In a short transaction of its own, since readers wait until an ALTER is committed."""
        names = {column.name for column in held.columns}
        if new := [column for column in planned.columns if column.name not in names]:
            self._alter([f"ADD {identifier(one.name)} {types[one.name]}" for one in new])
            wider = replace(held, columns=(*held.columns, *new))
            self._save(wider)
            self._commit_and_resume(wider)

    def _change(
        self, held: PushState, update: Update, rows: pa.RecordBatchReader, types: dict[str, str]
    ) -> None:
        present = self._column_types()
        alterations = [f"DROP {identifier(c.name)}" for c in held.columns if c.name not in types]
        for name, kind in types.items():
            if present.get(name, kind) != kind:
                value = identifier(name) if update.kept else "NULL"
                alterations.append(f"ALTER {identifier(name)} TYPE {kind} USING {value}::{kind}")
        chosen = f"{UNIT} = ANY({_array(update.deleted)})" if update.kept else "true"
        self._run(f"DELETE FROM {self._quoted} WHERE {chosen}")
        if not alterations:
            self._copy(rows, self._name, db_schema_name=self._schema)
            return
        # The rows are brought over first, so that readers do not wait for the lake or the network.
        self._run(f"CREATE TEMPORARY TABLE {_STAGE} ({_definitions(types)}) ON COMMIT DROP")
        self._copy(rows, _STAGE, temporary=True)
        self._alter(alterations)
        names = ", ".join(map(identifier, types))
        self._run(f"INSERT INTO {self._quoted} ({names}) TABLE pg_temp.{_STAGE}")

    def _alter(self, alterations: list[str]) -> None:
        self._run("SET LOCAL lock_timeout = '1500ms'")
        self._ask("SELECT set_config('ingest.altered', $1, true)", self._quoted)
        self._run(_LOCK_POLITELY)
        self._run(f"ALTER TABLE {self._quoted} {', '.join(alterations)}")

    def _take_turn(self, name: str, is_first: bool = True) -> None:
        if is_first:
            # At a stricter level we would not see what the push before us has committed.
            self._run("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
            self._run("SET LOCAL lock_timeout = '30min'")
        self._run(f"SELECT pg_advisory_xact_lock({int(digest(name)[:15], 16)})")

    def _commit_and_resume(self, expected: PushState | None) -> None:
        self._connection.commit()
        if self.read() != expected:
            raise ConflictError(f"{self.table} was changed by another push.")

    def _lost_units(self, state: PushState) -> set[int]:
        """Those that someone deleted whole, as TRUNCATE does. Each costs one look at the index."""
        numbers = _array([unit.number for unit in state.units.values() if unit.rows])
        lost = self._ask(
            f"SELECT wanted.n FROM unnest({numbers}) AS wanted(n) WHERE "
            f"(SELECT min(t.{UNIT}) FROM {self._quoted} AS t WHERE t.{UNIT} = wanted.n) IS NULL"
        )
        return {number for (number,) in lost}

    def _column_types(self) -> dict[str, str]:
        query = "SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute"
        return dict(self._ask(f"{query} WHERE attrelid = to_regclass($1)", self._quoted))

    def _exists(self, quoted: str) -> bool:
        """Read from the catalogue itself: `to_regclass` may answer from before our wait."""
        return bool(
            self._ask(
                "SELECT 1 FROM pg_class JOIN pg_namespace AS n ON n.oid = relnamespace "
                "WHERE ARRAY[nspname::text, relname::text] = parse_ident($1)",
                quoted,
            )
        )

    def _save(self, state: PushState) -> None:
        self._run(
            f"INSERT INTO {self._states} VALUES ($1, $2) "
            "ON CONFLICT (table_name) DO UPDATE SET state = excluded.state",
            self._name,
            state.model_dump_json(),
        )

    def _copy(self, rows: pa.RecordBatchReader, table: str, **place: Any) -> None:
        messages = pa.RecordBatchReader.from_batches(rows.schema, _messages(rows))
        with self._connection.cursor() as cursor:
            cursor.adbc_ingest(table, messages, "append", **place)

    def _run(self, statement: str, *parameters: str) -> None:
        with self._connection.cursor() as cursor:
            cursor.executemany(statement, [parameters] if parameters else None)

    def _ask(self, query: str, *parameters: str) -> list[Any]:
        with self._connection.cursor() as cursor:
            cursor.execute(query, parameters or None)
            return list(cursor.fetchall())


def _messages(rows: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
    for batch in rows:
        step = 1 + len(batch) * _MESSAGE_BYTES // (1 + batch.nbytes)
        for start in range(0, len(batch), step):
            yield batch.slice(start, step)


def _fitted(name: str, reserved: set[str]) -> str:
    """PostgreSQL would cut a long name short, and so could make two names one."""
    if 0 < len(name.encode()) <= _NAME_BYTES and "\0" not in name and name not in reserved:
        return name
    start = name.replace("\0", "").encode()[: _NAME_BYTES - 9].decode(errors="ignore")
    return f"{start}_{digest(name)[:8]}"


def _type_of(kind: pa.DataType) -> str:
    """As `format_type` spells it."""
    if isinstance(kind, pa.Decimal128Type):
        return f"numeric({kind.precision},{kind.scale})"
    return _TYPES[kind]


def _definitions(types: dict[str, str]) -> str:
    return ", ".join(f"{identifier(name)} {kind}" for name, kind in types.items())


def _array(numbers: list[int]) -> str:
    return f"'{{{','.join(map(str, numbers))}}}'::bigint[]"


def _explain(error: dbapi.Error, target: str) -> IngestError:
    cause = re.split(r"\n(?:LINE|CONTEXT|Query was)", str(error))[0]
    cause = " ".join(re.sub(r"(?s)^.*?(ERROR|FATAL|\[libpq\]):?", "", cause).split()).rstrip(".")
    state = error.sqlstate or ""
    if not state and _REFUSED.search(str(error)):
        return UsageError(
            f"Cannot log in to {target}: {cause}. Check the URL, and PGPASSWORD or ~/.pgpass."
        )
    if not state or state.startswith(_MAY_PASS):
        return TransientError(f"The push to {target} did not finish: {cause}. Push again.")
    if state in ("0A000", "2BP01"):
        remedy = "A column must change. Drop what depends on it, push, and create that again."
    elif state == "42501":
        remedy = f"The user must own the table, and may need CREATE and access to {_STATES}."
    else:
        remedy = "Correct that, and push again."
    return PermanentError(f"{target} refused the push: {cause}. No row was changed. {remedy}")

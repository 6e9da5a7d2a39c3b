"""A PostgreSQL table, filled by binary COPY through ADBC.

One transaction deletes, copies and updates the table's row in `_ingest_pushes`. An advisory lock
makes pushes to one table take turns, and does not concern readers.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from ingest.core.errors import ConflictError, UsageError
from ingest.core.value import replace
from ingest.delivery.errors import coded
from ingest.delivery.postgres_errors import refusal
from ingest.delivery.postgres_session import PostgresSession, open_session
from ingest.delivery.request import PushRequest
from ingest.delivery.target import PushState, Update, foreign_table
from ingest.delivery.watch import Watch
from ingest.lake.query.duckdb_view import identifier
from ingest.lake.query.merged_schema import UNIT
from ingest.lake.storage.object_keys import digest

_STATES = "_ingest_pushes"
_STAGE = "_ingest_stage"
# The comment on `_unit`. It tells our table from one that was made later under the same name.
_MARK = "The unit that the row came from. This table is kept by `ingest push`."
_NAME_BYTES = 63
_MOST_COLUMNS = 1600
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
# A publication sends no DELETE of a row that its subscribers could not identify.
_LACKS_IDENTITY = """
SELECT 1 FROM pg_class AS c WHERE oid = to_regclass($1) AND relreplident IN ('d', 'n')
AND (relreplident = 'n' OR NOT EXISTS (SELECT FROM pg_index
    WHERE indrelid = c.oid AND indisprimary))
AND EXISTS (
    SELECT FROM pg_publication_tables JOIN pg_publication USING (pubname)
    WHERE pubdelete AND ARRAY[schemaname::text, tablename::text] = parse_ident($1)
)
"""


@contextmanager
def connect(
    request: PushRequest, dataset: str, watch: Watch, is_trial: bool
) -> Iterator["PostgresTarget"]:
    """What was not committed when the block ends is rolled back."""
    with open_session(request, f"ingest push {dataset}", watch) as session:
        yield PostgresTarget(
            session, request.table or re.sub(r"\W+", "_", dataset.lower()), is_trial
        )


class PostgresTarget:
    """A trial neither takes a turn nor reads the table's rows, so no push delays it."""

    holds_nul = False

    def __init__(self, session: PostgresSession, table: str, is_trial: bool) -> None:
        self._session, self._is_trial = session, is_trial
        self._run, self._ask = session.run, session.ask
        *schema, name = table.split(".", 1)
        self._schema = schema[0] if schema else self._ask("SELECT current_schema()::text")[0][0]
        if not self._schema:
            raise UsageError("The search_path has no schema. Name the table as SCHEMA.NAME.")
        session.commit()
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
        self._session.begin()
        if not self._is_trial:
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
        self._held = state if self._is_trial else state.doubting(self._lost_units(state))
        return self._held

    def check(self, columns: int) -> None:
        def refuse(state: str, cause: str) -> None:
            raise refusal(f"The table {self.table}", state, cause)

        if columns > _MOST_COLUMNS:
            refuse("54011", f"it would have {columns:,} columns")
        if self._ask("SELECT 1 WHERE current_setting('transaction_read_only')::bool"):
            refuse("25006", "the database is read-only")
        if self._held:
            rights = "has_table_privilege($1, 'INSERT') AND has_table_privilege($1, 'DELETE')"
            if not self._ask(f"SELECT 1 WHERE {rights}", self._quoted):
                refuse("42501", "the user may not insert and delete its rows")
            if self._ask(_LACKS_IDENTITY, self._quoted) and not self._is_owner():
                message = (
                    f"The table {self.table} is in a publication, and has no replica identity. "
                    f"Ask its owner to run: ALTER TABLE {self._quoted} REPLICA IDENTITY FULL"
                )
                raise coded(UsageError(message), "replica-identity")
            return
        query = "SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = $1"
        if not (found := self._ask(query, self._schema)):
            refuse("3F000", f"the schema {self._schema} does not exist")
        if not found[0][0]:
            refuse("42501", f"the user may not create tables in the schema {self._schema}")

    def write(self, update: Update, rows: pa.RecordBatchReader) -> None:
        types = {field.name: _type_of(field.type) for field in rows.schema}
        if self._held:
            self._prepare(self._held, update.planned, types)
            self._change(self._held, update, rows, types)
        else:
            self._create(rows, types)
        self._comment(update)
        self._save(update.state())
        self._session.commit()

    def _create(self, rows: pa.RecordBatchReader, types: dict[str, str]) -> None:
        if not self._exists(self._states):
            self._take_turn(self._states)
            self._run(
                f"CREATE TABLE IF NOT EXISTS {self._states} "
                "(table_name text PRIMARY KEY, state text NOT NULL)"
            )
            self._commit_and_resume(None)
        self._run(f"CREATE TABLE {self._quoted} ({_definitions(types)})")
        self._session.comment(f"{self._quoted}.{UNIT}", _MARK)
        self._copy(rows, self._name, db_schema_name=self._schema)
        self._run(f"CREATE INDEX ON {self._quoted} ({UNIT})")

    def _prepare(self, held: PushState, planned: PushState, types: dict[str, str]) -> None:
        """In a short transaction of its own, since readers wait until an ALTER is committed."""
        names = {column.name for column in held.columns}
        new = [column for column in planned.columns if column.name not in names]
        alterations = [f"ADD {identifier(one.name)} {types[one.name]}" for one in new]
        if self._ask(_LACKS_IDENTITY, self._quoted):
            alterations.append("REPLICA IDENTITY FULL")
        if alterations:
            self._alter(alterations)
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

    def _comment(self, update: Update) -> None:
        if not (update.planned.comments and self._is_owner()):
            return
        query = "SELECT attname::text, col_description(attrelid, attnum) FROM pg_attribute"
        for name, present in self._ask(f"{query} WHERE attrelid = to_regclass($1)", self._quoted):
            text = update.planned.comments.get(name, present)
            if text != present and update.old.may_comment(name, present):
                self._session.comment(f"{self._quoted}.{identifier(name)}", text)

    def _is_owner(self) -> bool:
        query = "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = to_regclass($1)"
        return bool(self._ask(query, self._quoted)[0][0])

    def _take_turn(self, name: str) -> None:
        self._run(f"SELECT pg_advisory_xact_lock({int(digest(name)[:15], 16)})")

    def _commit_and_resume(self, expected: PushState | None) -> None:
        self._session.commit()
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
        self._session.copy(messages, table, **place)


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

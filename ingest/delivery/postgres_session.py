"""A connection to PostgreSQL whose statements are watched for locks and can be cancelled."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any
from urllib.parse import quote

import pyarrow as pa
from adbc_driver_postgresql import dbapi  # type: ignore[import-untyped]

from ingest.core.errors import IngestError
from ingest.delivery.postgres_errors import explain, explain_login
from ingest.delivery.request import PushRequest
from ingest.delivery.watch import Watch

_LOOK_SECONDS = 1.0
# A holder's statement is left out, as it may hold a secret.
_BLOCKERS = """
SELECT (SELECT 'a lock on ' || relation::regclass FROM pg_locks
        WHERE pid = {pid} AND NOT granted LIMIT 1),
       format('session %s (%s)', pid,
              concat_ws(', ', 'user ' || usename, nullif(application_name, ''), host(client_addr)))
FROM pg_stat_activity WHERE pid = ANY(pg_blocking_pids({pid})) ORDER BY pid LIMIT 5
"""


@contextmanager
def open_session(request: PushRequest, name: str, watch: Watch) -> Iterator["PostgresSession"]:
    """`name` is the session's application_name, unless the user has given one."""
    url = request.target
    url += "&" if "?" in url.rpartition("@")[2] else "?"
    url += f"fallback_application_name={quote(name[:63], safe='')}"
    if "connect_timeout=" not in url and "PGCONNECT_TIMEOUT" not in os.environ:
        url += "&connect_timeout=15"
    try:
        connection = dbapi.connect(url)
    except dbapi.Error as error:
        raise explain_login(error, url, request.shown) from None
    session = PostgresSession(connection, url, watch)
    try:
        with connection, session.watched():
            # Otherwise the text would be taken to be in the database's own encoding.
            session.run("SET client_encoding = 'UTF8'")
            yield session
    except dbapi.Error as error:
        watch.stop_if_cancelled()
        raise explain(error, request.shown, session.holders) from None


class PostgresSession:
    def __init__(self, connection: dbapi.Connection, url: str, watch: Watch) -> None:
        self._connection, self._url, self._watch = connection, url, watch
        self._pid = 0
        # Who last kept it waiting.
        self.holders = ""
        # The cursor of the statement that is running. The lock keeps it open while it is cancelled.
        self._running: Any = None
        self._lock = threading.Lock()

    def begin(self) -> None:
        # At a stricter level we would not see what the push before us has committed.
        self.run("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        self.run(f"SET LOCAL lock_timeout = '{self._watch.lock_seconds}s'")
        # Behind a pooler, each transaction may have another process.
        self._pid = self.ask("SELECT pg_backend_pid()")[0][0]

    def commit(self) -> None:
        self._watch.stop_if_cancelled()
        self._connection.commit()

    def run(self, statement: str, *parameters: str) -> None:
        with self._cursor() as cursor:
            cursor.executemany(statement, [parameters] if parameters else None)

    def ask(self, query: str, *parameters: str) -> list[Any]:
        with self._cursor() as cursor:
            cursor.execute(query, parameters or None)
            return list(cursor.fetchall())

    def copy(self, rows: pa.RecordBatchReader, table: str, **place: Any) -> None:
        with self._cursor() as cursor:
            cursor.adbc_ingest(table, rows, "append", **place)

    def comment(self, column: str, text: str) -> None:
        """COMMENT takes no parameters."""
        escaped = text.replace("\\", "\\\\").replace("'", "''")
        self.run(f"COMMENT ON COLUMN {column} IS E'{escaped}'")

    @contextmanager
    def watched(self) -> Iterator[None]:
        done = threading.Event()
        thread = threading.Thread(target=self._look, args=[done], name="push-watch", daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        with self._connection.cursor() as cursor:
            self._running = cursor
            try:
                yield cursor
            finally:
                with self._lock:
                    self._running = None

    def _look(self, done: threading.Event) -> None:
        told = None
        with ExitStack() as opened:
            # Most pushes are over before they need this second connection.
            other = cache(lambda: opened.enter_context(dbapi.connect(self._url, autocommit=True)))
            while not done.wait(_LOOK_SECONDS):
                with suppress(dbapi.Error, IngestError):  # The push can go on unwatched.
                    if self._watch.is_cancelled():
                        with self._lock:
                            if self._running:
                                self._running.adbc_cancel()
                    elif (now := self._blockers(other()) if self._running else None) != told:
                        self._watch.waiting_for(now)
                        told = now

    def _blockers(self, other: dbapi.Connection) -> str | None:
        with other.cursor() as cursor:
            cursor.execute("SET client_encoding = 'UTF8'")
            cursor.execute(_BLOCKERS.format(pid=self._pid))
            found = cursor.fetchall()
        if not found:
            return None
        self.holders = " and ".join(holder for _, holder in found)
        return f"The push waits for {found[0][0] or 'a lock'}, held by {self.holders}."

"""DuckDB for one question: it reads only the lake, and stops at the limits."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Event, Thread
from typing import Any, NamedTuple, cast

import duckdb
import pyarrow as pa

from ingest.analysis.messages import RefusalError
from ingest.lake.query import sql
from ingest.lake.query.duckdb_view import literal
from ingest.lake.query.snapshot import Snapshot
from ingest.lake.storage.base import Store

_WATCH_SECONDS = 0.05


class Limits(NamedTuple):
    """`cells` counts the rows of the result. Set `stop` from any thread to end the work."""

    cells: int = 500_000
    seconds: float | None = None
    memory_mb: int | None = None
    threads: int | None = None
    stop: Event | None = None


class Session:
    def __init__(self, store: Store, limits: Limits) -> None:
        self.store, self.limits = store, limits
        self._deadline = time.monotonic() + (math.inf if limits.seconds is None else limits.seconds)
        self._connection: duckdb.DuckDBPyConnection

    @contextmanager
    def reading(self, snapshots: Sequence[Snapshot], used: Sequence[str] = ()) -> Iterator[None]:
        """Within it, each snapshot is a table. The decoded columns in `used` are made faster."""
        done = Event()
        watcher = Thread(target=self._watch, args=[done], daemon=True)
        with sql.explaining_errors(), sql.connect(self.store, snapshots, used) as self._connection:
            self._restrict()
            watcher.start()
            try:
                yield
            except duckdb.OutOfMemoryException as error:
                raise RefusalError("out-of-memory") from error
            except duckdb.ConversionException as error:
                raise RefusalError("bad-value", cause=str(error).partition("\n")[0]) from error
            except duckdb.Error:
                self._check()
                raise
            finally:
                done.set()
                watcher.join()

    def run(self, query: str) -> duckdb.DuckDBPyConnection:
        self._check()
        return self._connection.execute(query)

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.run(query).fetchall()

    def values(self, query: str) -> list[Any]:
        return [row[0] for row in self.rows(query)]

    def table(self, query: str) -> pa.Table:
        self._check()
        return cast(pa.Table, self._connection.sql(query).to_arrow_table())

    def keep(self, name: str, query: str) -> None:
        self.run(f"CREATE OR REPLACE TEMP TABLE {name} AS {query}")

    def add(self, name: str, table: pa.Table) -> None:
        self._connection.register(name, table)

    def _restrict(self) -> None:
        limits, run = self.limits, self._connection.execute
        if limits.memory_mb:
            run(f"SET memory_limit = '{limits.memory_mb:d}MB'; SET max_temp_directory_size = '0B'")
        if limits.threads:
            run(f"SET threads = {limits.threads:d}")
        run(
            f"SET allowed_directories = [{literal(f'{self.store.location}/')}, 'lake://'];"
            "SET enable_external_access = false; SET lock_configuration = true"
        )

    def _reason_to_stop(self) -> str | None:
        if self.limits.stop and self.limits.stop.is_set():
            return "stopped"
        return "too-slow" if time.monotonic() >= self._deadline else None

    def _check(self) -> None:
        if reason := self._reason_to_stop():
            raise RefusalError(reason, seconds=self.limits.seconds)

    def _watch(self, done: Event) -> None:
        while not done.wait(_WATCH_SECONDS):
            if self._reason_to_stop():
                self._connection.interrupt()

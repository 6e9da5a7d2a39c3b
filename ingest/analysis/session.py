"""DuckDB for one question: it reads only the lake, and keeps to the limits."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, cast

import duckdb
import pyarrow as pa

from ingest.analysis.messages import RefusalError
from ingest.lake.query import sql
from ingest.lake.query.duckdb_view import literal
from ingest.lake.query.snapshot import Snapshot
from ingest.lake.storage.base import Store


class Limits(NamedTuple):
    """`cells` counts the rows of the result."""

    cells: int = 500_000
    memory_mb: int | None = None


class Session:
    def __init__(self, store: Store, limits: Limits) -> None:
        self.store, self.limits = store, limits
        self._connection: duckdb.DuckDBPyConnection

    @contextmanager
    def reading(self, snapshots: Sequence[Snapshot], used: Sequence[str] = ()) -> Iterator[None]:
        """Within it, each snapshot is a table. The decoded columns in `used` are made faster."""
        with sql.explaining_errors(), sql.connect(self.store, snapshots, used) as self._connection:
            self._restrict()
            try:
                yield
            except duckdb.OutOfMemoryException as error:
                raise RefusalError("out-of-memory") from error
            except duckdb.ConversionException as error:
                raise RefusalError("bad-value", cause=str(error).partition("\n")[0]) from error

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self._connection.execute(query).fetchall()

    def values(self, query: str) -> list[Any]:
        return [row[0] for row in self.rows(query)]

    def value(self, query: str) -> Any:
        """Of a query that gives one row."""
        return self.rows(query)[0][0]

    def table(self, query: str) -> pa.Table:
        return cast(pa.Table, self._connection.sql(query).to_arrow_table())

    def keep(self, name: str, query: str) -> None:
        self._connection.execute(f"CREATE OR REPLACE TEMP TABLE {name} AS {query}")

    def add(self, name: str, table: pa.Table) -> None:
        self._connection.register(name, table)

    def _restrict(self) -> None:
        limits, run = self.limits, self._connection.execute
        if limits.memory_mb:
            run(f"SET memory_limit = '{limits.memory_mb:d}MB'; SET max_temp_directory_size = '0B'")
        run(
            f"SET allowed_directories = [{literal(f'{self.store.location}/')}, 'lake://'];"
            "SET enable_external_access = false; SET lock_configuration = true"
        )

"""Counting the rows that tables share, by a hash of each. DuckDB spills what does not fit."""

import glob
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import isclose
from typing import TYPE_CHECKING

from ingest.formats.aside.written import Written

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_AS_WRITTEN = "{}::varchar"
# Each format spells numbers and dates in its own way.
_BY_VALUE = """coalesce(
    try_cast(replace({0}::varchar, ',', '.') as double)::varchar,
    try_strptime({0}::varchar, ['%d/%m/%Y', '%d/%m/%Y %H:%M:%S', '%d/%m/%Y %H:%M'])::varchar,
    try_cast({0}::varchar as timestamp)::varchar,
    nullif(lower(trim({0}::varchar)), ''))"""

_SUMS = (
    "select sum(try_cast(replace(columns(*)::varchar, ',', '.') as double)) from read_parquet(?)"
)


class RowCounts:
    def __init__(self, database: "DuckDBPyConnection", tables: Sequence[Written]) -> None:
        self._database = database
        self._tables = tables

    def shared_with(self, whole: int) -> dict[int, int]:
        """How many rows of each other table that one has. Tables go by their index."""
        query = """
            select part.source, sum(least(part.copies, whole.copies))
            from counts part join counts whole using (hash)
            where whole.source = $1 and part.source != $1 group by part.source"""
        found = dict(self._database.execute(query, [whole]).fetchall())
        return {at: found.get(at, 0) for at in range(len(self._tables)) if at != whole}

    def add_up_to(self, whole: int, parts: Sequence[int]) -> bool:
        query = """
            select 1 from counts where source = $1 or list_contains($2, source) group by hash
            having sum(if(source = $1, copies, -copies)) != 0 limit 1"""
        return not self._database.execute(query, [whole, list(parts)]).fetchall()

    def has_the_sums(self, whole: int, parts: Sequence[int]) -> bool:
        """Whether some column adds up to the same in that table as in the others together."""
        own, *others = map(self._sums, [whole, *parts])
        amounts = ((total, [one.get(key, 0) for one in others]) for key, total in own.items())
        return any(
            isclose(total, sum(each)) and sum(map(bool, each)) > 1 for total, each in amounts
        )

    def _sums(self, at: int) -> dict[str, float]:
        one = self._tables[at]
        (sums,) = self._database.execute(_SUMS, [glob.escape(str(one.path))]).fetchall()
        by_name = dict(zip((column.name for column in one.table.columns), sums, strict=True))
        return {key: by_name[name] or 0 for key, name in one.columns.items()}


@contextmanager
def row_counts(tables: Sequence[Written], by_value: bool = False) -> Iterator[RowCounts]:
    """Compares the columns that all the tables have."""
    import duckdb

    shared = sorted(set.intersection(*(set(one.columns) for one in tables)))
    spelling = _BY_VALUE if by_value else _AS_WRITTEN
    with tempfile.TemporaryDirectory(prefix=".rows.", dir=tables[0].path.parent) as folder:
        settings = {"memory_limit": "256MB", "threads": "1", "temp_directory": folder}
        with duckdb.connect(config={**settings}) as database:
            database.execute("create table counts (source int, hash ubigint, copies bigint)")
            for at, one in enumerate(tables):
                places = {column.name: place for place, column in enumerate(one.table.columns, 1)}
                names = one.columns
                cells = ", ".join(spelling.format(f"#{places[names[key]]}") for key in shared)
                rows = f"select hash([{cells}]::varchar) as hash from read_parquet(?)"
                database.execute(
                    f"insert into counts select {at}, hash, count(*) from ({rows}) group by hash",
                    [glob.escape(str(one.path))],
                )
            yield RowCounts(database, tables)

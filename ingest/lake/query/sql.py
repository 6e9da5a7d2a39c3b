"""SQL over snapshots. DuckDB scans them through pyarrow, so it needs no extension for S3."""

import re
import shutil
import tempfile
import weakref
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, cast

import duckdb
import pyarrow as pa

from ingest.core.errors import PermanentError, UsageError
from ingest.lake.query.arrow_dataset import ScanOnlyDataset
from ingest.lake.query.duckdb_view import identifier
from ingest.lake.query.snapshot import Snapshot
from ingest.lake.storage.base import Store

_MISTAKES = (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException)
_DATASETS_SHOWN = 20


class Relation(duckdb.DuckDBPyRelation):
    """A DuckDB relation that also has `fetchone`, which DuckDB dropped in version 2."""

    __slots__ = ()

    def fetchone(self) -> tuple[Any, ...] | None:
        """The first row, each time."""
        return next(iter(self.limit(1).fetchall()), None)


def query(store: Store, snapshots: Iterable[Snapshot], text: str) -> Relation:
    """The rows of the last statement, in which each snapshot is a table."""
    connection = _connect()
    for snapshot in snapshots:
        _table(connection, store, snapshot).create_view(snapshot.dataset)
    relation = connection.sql(text)
    if relation is None:
        raise UsageError("The query gives no rows. End it with a SELECT.")
    relation.__class__ = Relation  # DuckDB's relations have no constructor.
    return cast(Relation, relation)


def datasets_named(text: str, datasets: Collection[str]) -> list[str]:
    """Only these are listed for a query, since a lake may hold hundreds."""
    words = set(_words(text))
    folded = {word.casefold() for word in words}
    lists_tables = {"show", "tables"} <= folded or {"show", "all"} <= folded
    if lists_tables or any(word.startswith(("information_schema", "duckdb_")) for word in folded):
        return list(datasets)
    # SQL ignores case, so of two datasets that differ only in it, the exact one is meant.
    inexact = folded - {name.casefold() for name in datasets if name in words}
    return [name for name in datasets if name in words or name.casefold() in inexact]


@contextmanager
def explaining_errors(datasets: Sequence[str] = ()) -> Iterator[None]:
    """Turn the errors of DuckDB and pyarrow into ours."""
    try:
        yield
    except _MISTAKES as error:
        message = _first_lines(error)
        if datasets and not isinstance(error, duckdb.BinderException):
            shown = ", ".join(map(identifier, datasets[:_DATASETS_SHOWN]))
            message += f" The lake's tables are written in double quotes: {shown}."
        raise UsageError(message) from error
    except BrokenPipeError:
        raise
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        message = _first_lines(error)
        if "parquet" in message.lower() and "ingest verify" not in message:
            message += " If it is a file of the lake, run `ingest verify`."
        raise PermanentError(f"The query failed: {message}") from error


def _connect() -> duckdb.DuckDBPyConnection:
    """The connection, and its folder for spilled rows, last as long as any of its relations."""
    spill = tempfile.mkdtemp(prefix="ingest-sql-")
    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "temp_directory": spill}
    )
    weakref.finalize(connection, shutil.rmtree, spill, ignore_errors=True)
    connection.execute("SET python_enable_replacements = false; SET enable_progress_bar = false")
    return connection


def _table(
    connection: duckdb.DuckDBPyConnection, store: Store, snapshot: Snapshot
) -> duckdb.DuckDBPyRelation:
    dataset = ScanOnlyDataset(store, snapshot)
    scan = connection.from_arrow(dataset)
    names = zip(scan.columns, dataset.column_names, strict=True)
    return scan.project(", ".join(f"{identifier(old)} AS {identifier(new)}" for old, new in names))


def _words(text: str) -> Iterator[str]:
    """Each token without its quotes, as DuckDB's own tokenizer splits the text."""
    encoded = text.encode(errors="replace")
    tokens = duckdb.tokenize(encoded.decode())
    for start, end in pairwise([*(start for start, _ in tokens), len(encoded)]):
        yield encoded[start:end].decode(errors="replace").strip().strip("\"'")


def _first_lines(error: Exception) -> str:
    return " ".join(re.split(r"\n\n|Detail: Python", str(error))[0].split())

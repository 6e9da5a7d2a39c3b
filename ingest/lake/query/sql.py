"""SQL over snapshots. DuckDB scans their files itself, and needs no extension."""

import re
import shutil
import tempfile
import weakref
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise
from typing import Any, cast

import duckdb

from ingest.core.errors import PermanentError, UsageError
from ingest.lake.query.computed import Known
from ingest.lake.query.duckdb_view import GLOB_SIGNS, TableSql, identifier, needs_join
from ingest.lake.query.pruning import pruned
from ingest.lake.query.snapshot import Snapshot
from ingest.lake.storage.base import Store
from ingest.lake.storage.location import S3

_MISTAKES = (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException)
_DATASETS_SHOWN = 20
# Below this, making a lookup takes longer than it saves.
_ROWS_FOR_LOOKUPS = 200_000
_PART = "_ingest_part"


class Relation(duckdb.DuckDBPyRelation):
    """A copy of a DuckDB relation that also has `fetchone`, which DuckDB dropped in version 2."""

    __slots__ = ()

    def __init__(self, relation: duckdb.DuckDBPyRelation) -> None:
        _, slots = cast(tuple[None, dict[str, object]], relation.__getstate__())
        for name, value in slots.items():
            setattr(self, name, value)

    def fetchone(self) -> tuple[Any, ...] | None:
        """The first row, each time."""
        return next(iter(self.limit(1).fetchall()), None)


def query(store: Store, snapshots: Iterable[Snapshot], text: str) -> Relation:
    """The rows of the last statement, in which each snapshot is a table."""
    connection = _connect_with_spill()
    tables = list(snapshots)
    if len(tables) == 1 and (part := pruned(connection, tables[0], text)):
        # Under another name, so that no later query takes the part for the whole.
        text = f"WITH {identifier(part.dataset)} AS (FROM {_PART})\n{text}"
        tables = [replace(part, dataset=_PART)]
    _create_views(connection, store, tables, text)
    relation = connection.sql(text)
    if relation is None:
        raise UsageError("The query gives no rows. End it with a SELECT.")
    return Relation(relation)


def connect(
    store: Store, snapshots: Sequence[Snapshot], grouped: Iterable[str] = ()
) -> duckdb.DuckDBPyConnection:
    """Each snapshot is a table. The computed columns in `grouped` are faster, but reorder rows."""
    connection = _connect_with_spill()
    _create_views(connection, store, snapshots, f"GROUP BY {', '.join(map(identifier, grouped))}")
    return connection


def rows(store: Store, snapshot: Snapshot) -> duckdb.DuckDBPyRelation:
    """The whole table, to be streamed. It has no folder to spill to."""
    connection = _connect("")
    _create_views(connection, store, [snapshot])
    return connection.view(identifier(snapshot.dataset))


def has_plain_paths(store: Store, snapshot: Snapshot) -> bool:
    """Whether any tool can open the files by their paths, and get the snapshot's bytes."""
    is_plain = not store.location.startswith(S3) and not GLOB_SIGNS.search(store.location)
    return is_plain and not any(data_file.may_change for data_file in snapshot.examples)


def datasets_named(text: str, datasets: Collection[str]) -> list[str]:
    """Only these are listed for a query, since a lake may hold hundreds."""
    words = {word.strip("\"'") for word in _tokens(text)}
    folded = {word.casefold() for word in words}
    lists_tables = {"show", "tables"} <= folded or {"show", "all"} <= folded
    if lists_tables or any(word.startswith(("information_schema", "duckdb_")) for word in folded):
        return list(datasets)
    # SQL ignores case, so of two datasets that differ only in it, the exact one is meant.
    inexact = folded - {name.casefold() for name in datasets if name in words}
    return [name for name in datasets if name in words or name.casefold() in inexact]


def tables_named(text: str, datasets: Collection[str]) -> list[str]:
    """Each "DATASET/TABLE" in double quotes that is not itself a dataset."""
    quoted = (token[1:-1].replace('""', '"') for token in _tokens(text) if token.startswith('"'))
    known = {name.casefold() for name in datasets}
    found = {}
    for word in quoted:
        if word.casefold() not in known:
            for dataset in sorted(datasets, key=lambda name: (len(name), word.startswith(name))):
                if word.casefold().startswith(f"{dataset.casefold()}/"):
                    found[word.casefold()] = dataset + word[len(dataset) :]
    return list(found.values())


@contextmanager
def explaining_errors(
    datasets: Sequence[str] = (), no_table: UsageError | None = None
) -> Iterator[None]:
    """Turn the errors of DuckDB into ours. `no_table` is for a name that it cannot find."""
    try:
        yield
    except _MISTAKES as error:
        if no_table and isinstance(error, duckdb.CatalogException):
            raise no_table from error
        message = _first_lines(error)
        if datasets and not isinstance(error, duckdb.BinderException):
            shown = ", ".join(map(identifier, datasets[:_DATASETS_SHOWN]))
            message += f" The lake's tables are written in double quotes: {shown}."
        raise UsageError(message) from error
    except BrokenPipeError:
        raise
    except (duckdb.Error, OSError) as error:
        message = _first_lines(error)
        if re.search(r"(?i)parquet|_ingest/", message) and "ingest verify" not in message:
            message += (
                " If it is a file of the lake, try again, and if it fails again run "
                "`ingest verify`."
            )
        raise PermanentError(f"The query failed: {message}") from error


def _connect_with_spill() -> duckdb.DuckDBPyConnection:
    """The folder for spilled rows lasts as long as the connection, or any relation of it."""
    spill = tempfile.mkdtemp(prefix="ingest-sql-")
    connection = _connect(spill)
    weakref.finalize(connection, shutil.rmtree, spill, ignore_errors=True)
    return connection


def _connect(spill: str) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "temp_directory": spill,
            "enable_external_file_cache": False,  # Or memory grows with each file that is read.
        }
    )
    connection.execute("SET python_enable_replacements = false; SET enable_progress_bar = false")
    return connection


def _create_views(
    connection: duckdb.DuckDBPyConnection,
    store: Store,
    snapshots: Sequence[Snapshot],
    text: str = "",
) -> None:
    folder = f"{store.location}/"
    if not all(has_plain_paths(store, snapshot) for snapshot in snapshots):
        from ingest.lake.query.store_files import FOLDER, StoreFiles

        folder, files = FOLDER, (file for snapshot in snapshots for file in snapshot.examples)
        connection.register_filesystem(StoreFiles(store, files))
    for number, snapshot in enumerate(snapshots):
        functions = []
        if snapshot.computed:
            from ingest.lake.query.duckdb_functions import register

            functions = register(connection, snapshot, f"_ingest_{number}")
        select = TableSql(folder, snapshot).select(functions, _known(snapshot, text))
        connection.execute(f"CREATE VIEW {identifier(snapshot.dataset)} AS {select}")


def _known(snapshot: Snapshot, text: str) -> dict[str, Known]:
    """For the computed columns that the query names. A join reorders rows, so only for groups."""
    if not snapshot.computed or sum(one.output.rows for one in snapshot.files) < _ROWS_FOR_LOOKUPS:
        return {}
    words = {word.strip('"').casefold() for word in _tokens(text)}
    return {
        column.name: known
        for column in snapshot.computed
        if column.name.casefold() in words
        and (known := column.known and column.known(snapshot.files))
        and ("group" in words or not needs_join(known))
    }


def _tokens(text: str) -> Iterator[str]:
    """As DuckDB's own tokenizer splits the text."""
    encoded = text.encode(errors="replace")
    tokens = duckdb.tokenize(encoded.decode())
    for start, end in pairwise([*(start for start, _ in tokens), len(encoded)]):
        yield encoded[start:end].decode(errors="replace").strip()


def _first_lines(error: Exception) -> str:
    """DuckDB gives an error of our own code as a traceback, and a path with its marks."""
    if ours := re.search(r"\b(?:Permanent|Transient|Usage)Error: (.*)", str(error)):
        return ours[1]
    first = str(error).partition("\n\n")[0]
    return re.sub(r"/(?:\./|//){2,}", "/", " ".join(first.split()))

"""SQL over a lake, offline. DuckDB reads S3 through pyarrow, so it needs no extension."""

import gc
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime

import duckdb
import pyarrow as pa

from ingest.errors import PermanentError, UsageError
from ingest.lake.metadata import catalog
from ingest.lake.query import arrow_dataset, duckdb_view, snapshot
from ingest.lake.query.merged_schema import MergedSchema
from ingest.lake.query.snapshot import Snapshot
from ingest.lake.storage.base import Store
from ingest.lake.storage.location import S3

_ASKS_FOR_TABLES = re.compile(
    r"\bshow\b.*\btables\b|\binformation_schema\b|\bduckdb_\w+", re.DOTALL
)
_MISTAKES = (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException)


@contextmanager
def query(
    store: Store, text: str, as_of: datetime | None, warn: Callable[[str], None]
) -> Iterator[duckdb.DuckDBPyRelation]:
    """The rows of the last statement. Errors in reading them are turned into ours too."""
    names = catalog.datasets(store)
    with tempfile.TemporaryDirectory(prefix="ingest-sql-") as spill, _connect(spill) as connection:
        try:
            for name in _mentioned(names, text):
                with catalog.no_collection():
                    taken = snapshot.take(store, name, as_of)
                    _attach(connection, store, taken, text)
                    gc.freeze()  # It all lives as long as the command does.
                for warning in taken.warnings:
                    warn(warning)
            relation = connection.sql(text)
            if relation is None:
                raise UsageError("The query gives no rows. End it with a SELECT.")
            yield relation
        except _MISTAKES as error:
            raise UsageError(_explain(error, names)) from error
        except BrokenPipeError:
            raise
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            is_about_a_file = re.search(r"parquet|_ingest/past/", str(error), re.IGNORECASE)
            hint = " If no job was replacing it, run `ingest verify`." if is_about_a_file else ""
            raise PermanentError(f"The query failed: {_first_lines(error)}{hint}") from error


def _attach(
    connection: duckdb.DuckDBPyConnection, store: Store, taken: Snapshot, text: str
) -> None:
    """The same table either way. DuckDB opens a file twice as fast, but pyarrow can skip it."""
    merged = MergedSchema(taken)
    conditions = " ".join(re.split(r"\b(?:where|having)\b", text.lower(), maxsplit=1)[1:])
    may_skip = {*merged.partitions, *merged.added} & set(re.findall(r"\w+", conditions))
    if (
        may_skip
        or store.location.startswith(S3)
        or not taken.files
        or not duckdb_view.is_exact(merged)
    ):
        connection.register(taken.dataset, arrow_dataset.for_scanning(store, taken))
    else:
        connection.execute(duckdb_view.create_view(store.location, taken))


def _connect(spill: str) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "temp_directory": spill}
    )
    connection.execute("SET python_enable_replacements = false; SET enable_progress_bar = false")
    return connection


def _mentioned(names: list[str], text: str) -> list[str]:
    """Only the datasets that a query names are listed, since a lake may hold hundreds."""
    if _ASKS_FOR_TABLES.search(text.lower()):
        return names
    found = [n for n in names if re.search(rf"(?<![\w/]){re.escape(n)}(?![\w/])", text, re.I)]
    # SQL ignores case, so of two datasets that differ only in it, the exact one is meant.
    exact = {name.casefold() for name in found if name in text}
    return [name for name in found if name in text or name.casefold() not in exact]


def _explain(error: duckdb.Error, names: list[str]) -> str:
    message = _first_lines(error)
    if isinstance(error, duckdb.BinderException) or not names:
        return message
    shown = ", ".join(f'"{name}"' for name in names[:20])
    return f"{message} The lake's tables are written in double quotes: {shown}."


def _first_lines(error: Exception) -> str:
    return " ".join(re.split(r"\n\n|Detail: Python", str(error))[0].split())

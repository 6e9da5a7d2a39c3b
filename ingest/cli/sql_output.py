"""The ways to give a query's rows."""

import csv
import json
import math
import secrets
import sys
from collections.abc import Iterator, Sequence
from datetime import date, time
from decimal import Decimal
from pathlib import Path

from duckdb import DuckDBPyRelation

from ingest.cli import output
from ingest.core.errors import UsageError
from ingest.core.text import printable
from ingest.lake.storage.location import is_within

TABLE_ROWS = 1000


def show(result: DuckDBPyRelation) -> None:
    rows = result.limit(TABLE_ROWS + 1).fetchall()
    # As text, so that a year or a code gets no thousands separator.
    cells = ([None if value is None else str(value) for value in row] for row in rows[:TABLE_ROWS])
    output.print_table(result.columns, cells)
    if len(rows) > TABLE_ROWS:
        output.note(f"Only the first {TABLE_ROWS:,} rows are shown. --csv, --json and -o give all.")


def print_csv(result: DuckDBPyRelation) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(printable, result.columns) if sys.stdout.isatty() else result.columns)
    rows: Iterator[Sequence[object]] = result.iter_rows()
    if sys.stdout.isatty():
        rows = ([printable(v) if isinstance(v, str) else v for v in row] for row in rows)
    writer.writerows(rows)


def print_json(result: DuckDBPyRelation) -> None:
    names = _distinct(result.columns)
    separator = "["
    for row in result.iter_rows():
        sys.stdout.write(f"{separator}\n{_json(dict(zip(names, row, strict=True)))}")
        separator = ","
    sys.stdout.write("[]\n" if separator == "[" else "\n]\n")


def check_target(path: Path, lake: str) -> None:
    if path.suffix.lower() not in (".parquet", ".csv", ".xlsx"):
        raise UsageError(f"{path} must end in .parquet, .csv or .xlsx.")
    if path.is_dir() or not path.parent.is_dir():
        raise UsageError(f"Cannot write {path}. Name a file in a folder that exists.")
    if is_within(str(path), lake):
        raise UsageError(f"{path} is inside the lake, where a glob would count it as data.")


def write(result: DuckDBPyRelation, path: Path) -> None:
    partial = path.absolute().with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        if path.suffix.lower() == ".xlsx":
            from ingest.analysis.workbook import write_rows

            write_rows(partial, result.columns, result.iter_rows())
        elif path.suffix.lower() == ".csv":
            result.to_csv(str(partial))
        else:
            result.to_parquet(str(partial), compression="zstd")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _distinct(names: list[str]) -> list[str]:
    """A join may repeat a name, which an object cannot."""
    distinct: list[str] = []
    for name in names:
        unused, number = name, 1
        while unused in distinct:
            number += 1
            unused = f"{name}_{number}"
        distinct.append(unused)
    return distinct


def _json(value: object) -> str:
    """By hand, so that a decimal stays a number with all its digits."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(str(k))}: {_json(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_json, value))}]"
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, float) and not math.isfinite(value):
        return f'"{value}"'
    if isinstance(value, date | time):
        return f'"{value.isoformat()}"'
    return json.dumps(value.hex() if isinstance(value, bytes) else value, default=str)

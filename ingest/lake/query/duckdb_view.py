"""The CREATE VIEW that gives a snapshot's table in any DuckDB."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

from ingest.core.text import printable
from ingest.lake.query.merged_schema import SOURCE, MergedSchema
from ingest.lake.query.snapshot import DataFile, Snapshot
from ingest.lake.query.type_promotion import decimal_parts, plain, timestamp_parts

_GLOB_SIGNS = re.compile(r"[\[*?]")
# Names that a SELECT needs for itself. A schema that has one is read by position instead.
_HELPERS = {"file", "file_index", "file_row_number", "position"}
# Controls other than tabs and line feeds, and the marks that turn text round.
_TERMINAL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200e\u200f\u202a-\u202e\u2066-\u2069]")
_TYPES = {
    "bool": "BOOLEAN",
    "date32[day]": "DATE",
    "double": "DOUBLE",
    "int32": "INTEGER",
    "int64": "BIGINT",
    "string": "VARCHAR",
}


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def create_view(location: str, snapshot: Snapshot) -> str:
    """One SELECT per schema. The objects are listed, since a glob cannot tell schemas apart."""
    merged = MergedSchema(snapshot)
    groups = defaultdict(list)
    for data_file in snapshot.files:
        groups[data_file.output.schema_id].append(data_file)
    selects = [
        _select(location, merged, schema_id, data_files) for schema_id, data_files in groups.items()
    ]
    body = "\nUNION ALL\n".join(selects) or f"SELECT NULL::VARCHAR AS {SOURCE} WHERE false"
    return f"CREATE OR REPLACE VIEW {identifier(snapshot.dataset)} AS\n{body};"


def _select(location: str, merged: MergedSchema, schema_id: str, data_files: list[DataFile]) -> str:
    names = [name for name, _ in merged.schemas[schema_id]]
    usable = {name.casefold() for name in names if not _TERMINAL_CODES.search(name)} - _HELPERS
    by_position = len(usable) < len(names)
    aliases = {name: f"c{n}" if by_position else identifier(name) for n, name in enumerate(names)}
    renaming = f" AS data({', '.join(aliases.values())})" if by_position else ""
    columns = []
    for column in merged.columns:
        name, kind = column.members.get(schema_id, (None, "null"))
        value = "NULL" if name is None else aliases[name]
        if plain(kind) != column.type and (cast := _sql_type(column.type)):
            value += f"::{cast}"
        columns.append(f"{value} AS {_shown(column.name)}")

    constants = [merged.constants(data_file) for data_file in data_files]
    for name, kind in (merged.partitions | merged.added).items():
        if name == SOURCE:
            value = _source(data_files)
        else:
            value = f"{_list([values[name] for values in constants], _TYPES[kind])}[file]"
        columns.append(f"{value} AS {_shown(name)}")
    paths = [
        _GLOB_SIGNS.sub(r"[\g<0>]", f"{location}/{data_file.places[0]}") for data_file in data_files
    ]
    lines = ",\n  ".join(columns)
    return (
        f"SELECT\n  {lines}\nFROM (\n"
        "  SELECT *, file_index::BIGINT + 1 AS file, file_row_number AS position\n"
        f"  FROM read_parquet({_list(paths, 'VARCHAR')}, hive_partitioning = false){renaming})"
    )


def _shown(name: str) -> str:
    """The view is printed, and SQL has no escape for a name, so such a code is spelt out."""
    return identifier(_TERMINAL_CODES.sub(lambda code: printable(code[0]), name))


def _source(data_files: list[DataFile]) -> str:
    urls = [[file.url for file in data_file.version.files] for data_file in data_files]
    if all(len(some) == 1 for some in urls):
        return f"{_list([url for (url,) in urls], 'VARCHAR')}[file]"
    starts = [
        list(accumulate(data_file.output.rows_by_file[:-1], initial=0)) for data_file in data_files
    ]
    begun = f"list_filter({_list(starts, 'BIGINT[]')}[file], lambda first: first <= position)"
    return f"{_list(urls, 'VARCHAR[]')}[file][len({begun})]"


def _list(values: Sequence[object], kind: str) -> str:
    """As one JSON text, which DuckDB parses far faster than 10,000 literals."""
    text = json.dumps(values).replace("'", "''")
    return f"('{text}'::JSON::{kind}[])"


def _sql_type(name: str) -> str | None:
    """Only for what a column can be widened to. DuckDB infers the type of other NULLs."""
    if (decimal := decimal_parts(name)) and decimal[0] <= 38:
        return f"DECIMAL{decimal}"
    if (timestamp := timestamp_parts(name)) and timestamp[0] == "us":
        return "TIMESTAMPTZ" if timestamp[1] else "TIMESTAMP"
    return _TYPES.get(name)

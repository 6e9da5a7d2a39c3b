"""The CREATE VIEW that gives a snapshot's table in any DuckDB."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

from ingest.lake.query.merged_schema import SOURCE, MergedSchema
from ingest.lake.query.snapshot import DataFile, Snapshot
from ingest.lake.query.type_promotion import TEXT, decimal_parts, plain, timestamp_parts

_GLOB_SIGNS = re.compile(r"[\[*?]")
# Names that a SELECT needs for itself. A layout that has one is read by position instead.
_HELPERS = {"file", "file_index", "file_row_number", "position"}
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


def is_exact(merged: MergedSchema) -> bool:
    """Whether DuckDB gives the values that pyarrow does. They spell some numbers differently."""
    return all(
        _sql_type(column.type) and (column.type != TEXT or _is_spelt_alike(plain(kind)))
        for column in merged.columns
        for _, kind in column.members.values()
    )


def _is_spelt_alike(name: str) -> bool:
    if decimal := decimal_parts(name):
        return decimal[1] <= 6 and decimal[1] < decimal[0] <= 38
    return name in _TYPES and name != "double"


def create_view(location: str, snapshot: Snapshot) -> str:
    """One SELECT per layout. The objects are listed, since a glob cannot tell layouts apart."""
    merged = MergedSchema(snapshot)
    groups = defaultdict(list)
    for data_file in snapshot.files:
        groups[data_file.output.schema_id].append(data_file)
    selects = [
        _select(location, merged, layout, data_files) for layout, data_files in groups.items()
    ]
    body = "\nUNION ALL\n".join(selects) or f"SELECT NULL::VARCHAR AS {SOURCE} WHERE false"
    return f"CREATE OR REPLACE VIEW {identifier(snapshot.dataset)} AS\n{body};"


def _select(location: str, merged: MergedSchema, layout: str, data_files: list[DataFile]) -> str:
    names = [name for name, _ in merged.layouts[layout]]
    by_position = len({name.casefold() for name in names} - _HELPERS) < len(names)
    aliases = {name: f"c{n}" if by_position else identifier(name) for n, name in enumerate(names)}
    renaming = f" AS data({', '.join(aliases.values())})" if by_position else ""
    columns = []
    for column in merged.columns:
        name, kind = column.members.get(layout, (None, "null"))
        value = "NULL" if name is None else aliases[name]
        if plain(kind) != column.type and (cast := _sql_type(column.type)):
            value += f"::{cast}"
        columns.append(f"{value} AS {identifier(column.name)}")

    constants = [merged.constants(data_file) for data_file in data_files]
    for name, kind in (merged.partitions | merged.added).items():
        if name == SOURCE:
            value = _source(data_files)
        else:
            value = f"{_list([values[name] for values in constants], _TYPES[kind])}[file]"
        columns.append(f"{value} AS {identifier(name)}")
    paths = [
        _GLOB_SIGNS.sub(r"[\g<0>]", f"{location}/{data_file.kept_at}") for data_file in data_files
    ]
    lines = ",\n  ".join(columns)
    return (
        f"SELECT\n  {lines}\nFROM (\n"
        "  SELECT *, file_index::BIGINT + 1 AS file, file_row_number AS position\n"
        f"  FROM read_parquet({_list(paths, 'VARCHAR')}, hive_partitioning = false){renaming})"
    )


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
    text = json.dumps(values, ensure_ascii=False).replace("'", "''")
    return f"('{text}'::JSON::{kind}[])"


def _sql_type(name: str) -> str | None:
    """Only for what a column can be widened to. DuckDB infers the type of other NULLs."""
    if (decimal := decimal_parts(name)) and decimal[0] <= 38:
        return f"DECIMAL{decimal}"
    if (timestamp := timestamp_parts(name)) and timestamp[0] == "us":
        return "TIMESTAMPTZ" if timestamp[1] else "TIMESTAMP"
    return _TYPES.get(name)

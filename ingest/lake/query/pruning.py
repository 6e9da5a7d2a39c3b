"""Leaving out the files that a simple query cannot match, before DuckDB is told of them.

DuckDB would skip them too, but looking at 10,000 paths takes it longer than a small query does.
"""

import json
from dataclasses import replace
from typing import Any

import duckdb

from ingest.lake.query.duckdb_view import literal
from ingest.lake.query.merged_schema import partition_types
from ingest.lake.query.snapshot import Snapshot

# Any other part, such as a sample or new names for the columns, could change what a filter means.
_PLAIN_TABLE = {
    "type",
    "alias",
    "table_name",
    "qualified_name",
    "query_location",
    "query_location_length",
}
_TYPES = {"INTEGER": "int32", "STRING": "string"}


def pruned(connection: duckdb.DuckDBPyConnection, snapshot: Snapshot, text: str) -> Snapshot | None:
    """For one SELECT from this table alone whose WHERE has `partition = constant`."""
    serialize = f"json_serialize_sql({literal(text)}, skip_null := true, skip_empty := true)"
    ((tree,),) = connection.execute(f"SELECT {serialize}").fetchall()
    match json.loads(tree):
        case {"statements": [{"node": {"from_table": table, "where_clause": where} as node}]} if (
            table.keys() <= _PLAIN_TABLE
            and table.get("qualified_name") == {"path": [snapshot.dataset]}
            and not (node.get("cte_map") or node.get("sample") or '"SUBQUERY"' in tree)
        ):
            terms = where["children"] if where["type"] == "CONJUNCTION_AND" else [where]
        case _:
            return None
    types = partition_types(snapshot.examples)
    if not (wanted := [pair for term in terms if (pair := _equality(term, types))]):
        return None
    files = [
        data_file
        for data_file in snapshot.files
        if all(data_file.manifest.partitions.get(name) == value for name, value in wanted)
    ]
    return replace(snapshot, files=files)


def _equality(term: dict[str, Any], types: dict[str, str]) -> tuple[str, str] | None:
    match term:
        case {
            "type": "COMPARE_EQUAL",
            "left": {"column_names": [name]},
            "right": {"literal": {"kind": kind, "text": value}},
        } if kind in _TYPES and types.get(name) == _TYPES[kind]:
            if kind == "STRING":
                return name, value
            return (name, str(int(value))) if value.isdecimal() else None
    return None

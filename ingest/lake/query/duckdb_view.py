"""A snapshot's table in SQL: for our own DuckDB, and as a view to print for any other."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import accumulate, groupby

from ingest.core.text import printable
from ingest.lake.query.computed import Known
from ingest.lake.query.duckdb_types import converted, is_plain_cast, sql_type
from ingest.lake.query.merged_schema import SOURCE, MergedColumn, MergedSchema
from ingest.lake.query.path_marks import PathMarks
from ingest.lake.query.snapshot import DataFile, Snapshot

GLOB_SIGNS = re.compile(r"[\[*?]")
# Names that a printed SELECT needs for itself. A schema that has one is read by position instead.
_HELPERS = {"file", "file_index", "file_row_number", "position"}
# Controls other than tabs and line feeds, and the marks that turn text round.
_TERMINAL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u200e\u200f\u202a-\u202e\u2066-\u2069]")
_PATH = "_ingest_path"
# DuckDB nests a UNION ALL, and refuses one that is too deep.
_MOST_SCANS_IN_ORDER = 100
_LONGEST_LIST = 128


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def create_view(location: str, snapshot: Snapshot) -> str:
    """One SELECT per schema, in SQL that DuckDB 1 takes too."""
    merged = MergedSchema(snapshot)
    groups = defaultdict(list)
    for data_file in snapshot.files:
        groups[data_file.output.schema_id].append(data_file)
    selects = [_printed_select(location, merged, *group) for group in groups.items()]
    body = "\nUNION ALL\n".join(selects) or f"SELECT NULL::VARCHAR AS {SOURCE} WHERE false"
    return f"CREATE OR REPLACE VIEW {identifier(snapshot.dataset)} AS\n{body};"


class TableSql:
    """Reads the snapshot's keys under `folder`. `files` are numbered from 1 in the SQL."""

    def __init__(self, folder: str, snapshot: Snapshot) -> None:
        self._merged = merged = MergedSchema(snapshot)
        self._snapshot = snapshot
        self._by_name = _read_by_name(merged)
        constants = [merged.constants(data_file) for data_file in snapshot.files]
        values: dict[str, Sequence[Hashable]] = {
            name: range(len(constants)) if name == SOURCE else [each[name] for each in constants]
            for name in merged.constant_types
        }
        self._folder = folder
        self._marks = PathMarks(folder, values)
        self._paths = self._marks.paths([data_file.place for data_file in snapshot.files])

    def select(self, functions: Sequence[str], known: Mapping[str, Known]) -> str:
        """`functions` give the computed columns, from a file's number and their inputs as text.

        A function costs ten times a lookup, so it is called only for cells that are not `known`.
        """
        merged, file = self._merged, self._marks.position(SOURCE, _PATH)
        cells = {column.name: f"c{n}" for n, column in enumerate(merged.columns)}
        columns = dict(cells)
        for name, kind in merged.constant_types.items():
            if name == SOURCE:
                columns[name] = _source(self._snapshot.files, file)
            else:
                distinct = _list(self._marks.distinct[name], f"{sql_type(kind)}")
                columns[name] = f"{distinct}[{self._marks.position(name, _PATH)}]"
        by_upper = {name.upper(): cell for name, cell in reversed(cells.items())}
        joins = ""
        for function, computed in zip(functions, self._snapshot.computed, strict=True):
            inputs = (f"{by_upper.get(name, 'NULL')}::VARCHAR" for name in computed.inputs)
            value = f"{function}({', '.join([file, *inputs])})"
            if some := known.get(computed.name):
                keys = [f"{by_upper[name]}::VARCHAR" for name in some.inputs]
                kind = f"{sql_type(str(computed.type))}"
                found, result, join = _lookup(some, keys, kind, f"{function}_known")
                found += f" AND {file} > {some.other_files}" if some.other_files else ""
                value, joins = f"CASE WHEN {found} THEN {result} ELSE {value} END", joins + join
            columns[computed.name] = value
        shown = ", ".join(f"{value} AS {identifier(name)}" for name, value in columns.items())
        return f"SELECT {shown} FROM ({' UNION ALL '.join(self._scans())}){joins}"

    def _scans(self) -> list[str]:
        """Files that can be read by name share a scan. Each other schema has its own."""
        schema_ids = [data_file.output.schema_id for data_file in self._snapshot.files]
        kinds = ["" if schema_id in self._by_name else schema_id for schema_id in schema_ids]
        order = list(range(len(kinds)))
        if sum(1 for _ in groupby(kinds)) > _MOST_SCANS_IN_ORDER:
            order.sort(key=kinds.__getitem__)
        scans = [
            self._scan(kind, [self._paths[number] for number in numbers])
            for kind, numbers in groupby(order, kinds.__getitem__)
        ]
        # Only a file can give DuckDB a nested type, even if none of its rows is wanted.
        examples = {one.output.schema_id: one.place for one in self._snapshot.examples}
        scans += [
            f"{self._scan(schema_id, [self._folder + place])} WHERE false"
            for schema_id, place in examples.items()
            if schema_id not in kinds
            and not all(sql_type(kind) for _, kind in self._merged.schemas[schema_id])
        ]
        nothing = f"(SELECT '' AS {_PATH}, 0::BIGINT AS file_row_number WHERE false)"
        return scans or [self._cells({}, nothing)]

    def _scan(self, schema_id: str, paths: Sequence[str]) -> str:
        read = f"read_parquet({_list(paths, 'VARCHAR')}, hive_partitioning = false, "
        read += f"filename = '{_PATH}'"
        if schema_id:
            aliases = {name: f"s{n}" for n, (name, _) in enumerate(self._merged.schemas[schema_id])}
            values = _values(self._merged, schema_id, aliases)
            return self._cells(values, f"{read}) AS data({', '.join(aliases.values())})")
        values, fields = {}, []
        for number, column in enumerate(self._merged.columns):
            if not self._by_name.isdisjoint(column.members):
                values[column.name] = f"s{number}"
                field = f"name: 's{number}', type: '{sql_type(column.type)}', default_value: NULL"
                fields.append(f"{literal(column.stored_name)}: {{{field}}}")
        return self._cells(values, f"{read}, schema = MAP {{{', '.join(fields)}}})")

    def _cells(self, values: Mapping[str, str], table: str) -> str:
        cells = (
            f"{values.get(column.name) or _null(column)} AS c{number}"
            for number, column in enumerate(self._merged.columns)
        )
        return f"SELECT {', '.join([*cells, _PATH])}, file_row_number AS position FROM {table}"


def needs_join(known: Known) -> bool:
    return len(known.inputs) > 1 or len(known.cells) > _LONGEST_LIST


def _lookup(known: Known, keys: Sequence[str], kind: str, alias: str) -> tuple[str, str, str]:
    """SQL for whether the cells are known, for their value, and for a join if it takes one."""
    cells = [
        _list((cell or None for cell in column), "VARCHAR")
        for column in zip(*known.cells, strict=True)
    ]
    values = _list(known.values, kind)
    if not needs_join(known):  # DuckDB searches once for each entry of a Parquet dictionary.
        place = f"list_position({cells[0]}, {keys[0]})"
        return f"{place} > 0", f"{values}[{place}]", ""
    listed = (f"unnest({column}) AS k{number}" for number, column in enumerate(cells))
    same = (f"{key} IS NOT DISTINCT FROM {alias}.k{number}" for number, key in enumerate(keys))
    table = f"(SELECT {', '.join(listed)}, unnest({values}) AS value, true AS found) AS {alias}"
    return f"{alias}.found", f"{alias}.value", f" LEFT JOIN {table} ON {' AND '.join(same)}"


def _read_by_name(merged: MergedSchema) -> set[str]:
    """The schemas whose columns DuckDB can find and cast itself. It folds only ASCII's case."""
    times = Counter(column.stored_name.casefold() for column in merged.columns)
    found = {schema_id for schema_id, schema in merged.schemas.items() if schema}
    for column in merged.columns:
        wanted, merged_type = column.stored_name, column.type
        found -= {
            schema_id
            for schema_id, (name, kind) in column.members.items()
            if times[wanted.casefold()] > 1
            or name.encode().lower() != wanted.encode().lower()
            or not is_plain_cast(kind, merged_type)
        }
    return found


def _values(merged: MergedSchema, schema_id: str, aliases: Mapping[str, str]) -> dict[str, str]:
    """SQL for each of the table's columns that the schema has."""
    return {
        column.name: converted(aliases[member[0]], member[1], column.type)
        for column in merged.columns
        if (member := column.members.get(schema_id))
    }


def _null(column: MergedColumn) -> str:
    return f"NULL::{kind}" if (kind := sql_type(column.type)) else "NULL"


def _printed_select(
    location: str, merged: MergedSchema, schema_id: str, data_files: list[DataFile]
) -> str:
    names = [name for name, _ in merged.schemas[schema_id]]
    usable = {name.casefold() for name in names if not _TERMINAL_CODES.search(name)} - _HELPERS
    by_position = len(usable) < len(names)
    aliases = {name: f"c{n}" if by_position else identifier(name) for n, name in enumerate(names)}
    renaming = f" AS data({', '.join(aliases.values())})" if by_position else ""
    values = _values(merged, schema_id, aliases)
    columns = {column.name: values.get(column.name) or _null(column) for column in merged.columns}
    constants = [merged.constants(data_file) for data_file in data_files]
    for name, kind in merged.constant_types.items():
        if name == SOURCE:
            columns[name] = _source(data_files, "file")
        else:
            listed = _list((each[name] for each in constants), f"{sql_type(kind)}")
            columns[name] = f"{listed}[file]"
    paths = [GLOB_SIGNS.sub(r"[\g<0>]", f"{location}/{one.place}") for one in data_files]
    lines = ",\n  ".join(f"{value} AS {_shown(name)}" for name, value in columns.items())
    return (
        f"SELECT\n  {lines}\nFROM (\n"
        "  SELECT *, file_index::BIGINT + 1 AS file, file_row_number AS position\n"
        f"  FROM read_parquet({_list(paths, 'VARCHAR')}, hive_partitioning = false){renaming})"
    )


def _shown(name: str) -> str:
    """The view is printed, and SQL has no escape for a name, so such a code is spelt out."""
    return identifier(_TERMINAL_CODES.sub(lambda code: printable(code[0]), name))


def _source(data_files: list[DataFile], file: str) -> str:
    urls = [[one.url for one in data_file.version.files] for data_file in data_files]
    if all(len(some) == 1 for some in urls):
        return f"{_list([url for (url,) in urls], 'VARCHAR')}[{file}]"
    starts = [
        list(accumulate(data_file.output.rows_by_file[:-1], initial=0)) for data_file in data_files
    ]
    begun = f"list_filter({_list(starts, 'BIGINT[]')}[{file}], lambda first: first <= position)"
    return f"{_list(urls, 'VARCHAR[]')}[{file}][len({begun})]"


def _list(values: Iterable[object], kind: str) -> str:
    """As one JSON text, which DuckDB parses far faster than 10,000 literals."""
    return f"({literal(json.dumps(list(values), default=str))}::JSON::{kind}[])"


def literal(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"

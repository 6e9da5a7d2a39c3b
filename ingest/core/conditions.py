"""A SQL condition that reads nothing but its row, as `--keep-rows` takes. DuckDB parses it."""

import json
from collections.abc import Collection, Iterator
from functools import cache, lru_cache
from itertools import islice, product
from typing import TYPE_CHECKING, Any

from ingest.core.errors import UsageError
from ingest.core.options import ConvertOptions
from ingest.core.text import printable, some_of

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Node = dict[str, Any]

_OF_ONE_ROW = frozenset(
    {
        "BETWEEN",
        "CASE",
        "CAST",
        "COLLATE",
        "COLUMN_REF",
        "COMPARISON",
        "CONJUNCTION",
        "CONSTANT",
        "FUNCTION",
        "OPERATOR",
        "TYPE",
    }
)
# Other macros may read the catalog.
_MACROS = frozenset({"if", "nullif", "split_part", "date_add", "days_in_month"})
_MOST_VALUES = 10_000


def connect() -> "DuckDBPyConnection":
    """It can reach no file and no network, and cannot be told to."""
    import duckdb  # Slow to import, and most jobs have no condition.

    return duckdb.connect(
        config={
            "enable_external_access": False,
            "autoload_known_extensions": False,
            "memory_limit": "256MB",
            "threads": 1,
            "lock_configuration": True,
        }
    )


@lru_cache(maxsize=64)
def columns_in(condition: str) -> tuple[str, ...]:
    """In lower case. Raises UsageError if the condition could read more than its row."""
    names = []
    for node in _walk(_parse(condition)):
        if node["class"] not in _OF_ONE_ROW or len(node.get("column_names", "1")) > 1:
            raise _refusal(condition, "it may use only the columns of its own row")
        if (function := node.get("function_name")) and function.lower() not in _pure_functions():
            raise _refusal(condition, f"{function} is no function of one row's values alone")
        names += node.get("column_names", ())
    if not names:
        raise _refusal(condition, "it names no column")
    return tuple(dict.fromkeys(name.casefold() for name in names))


def left_out(
    options: ConvertOptions, where: str | None = None, columns: Collection[str] | None = None
) -> str | None:
    """What a unit with these options lacks for a question, or None if it can answer.

    `where` and `columns` are on the file's own columns. `columns` is None for all of them.
    """
    kept = {name.casefold() for name in options.keep_columns}
    if kept and (columns is None or not kept.issuperset(map(str.casefold, columns))):
        return f"only the columns {some_of(options.keep_columns)}"
    if options.keep_rows and not (where and _implies(where, options.keep_rows)):
        return f"only the rows where {printable(options.keep_rows)}"
    return None


def _implies(where: str, condition: str) -> bool:
    """False if unsure. Each of its parts must be asked for, or hold of each value asked."""
    try:
        asked = list(_parts(_parse(where)))
    except UsageError:
        return False
    values = dict(filter(None, map(_listed_values, asked)))
    return all(part in asked or _holds_of(part, values) for part in _parts(_parse(condition)))


def _holds_of(part: Node, values: dict[str, list[Node]]) -> bool:
    import duckdb

    names = sorted({name for node in _walk(part) for name in node.get("column_names", ())})
    if not values.keys() >= set(names):
        return False
    rows = product(*(values[name] for name in names))
    cases = [
        _with_values(part, dict(zip(names, row, strict=True))) for row in islice(rows, _MOST_VALUES)
    ]
    query = {"type": "SELECT_NODE", "select_list": cases, "from_table": {"type": "EMPTY"}}
    query |= {"cte_map": {}, "aggregate_handling": "STANDARD_HANDLING"}
    document = json.dumps({"error": False, "statements": [{"node": query}]})
    with connect() as db:
        try:
            ((text,),) = db.execute("SELECT json_deserialize_sql(?)", [document]).fetchall()
            return len(cases) < _MOST_VALUES and all(db.sql(text).fetchall()[0])
        except duckdb.Error:
            return False


def _listed_values(part: Node) -> tuple[str, list[Node]] | None:
    """The column and the values of `column = value` or `column IN (values)`."""
    if part["type"] not in ("COMPARE_EQUAL", "COMPARE_IN"):
        return None
    column, *values = part.get("children") or (part["left"], part["right"])
    is_listed = column["class"] == "COLUMN_REF" and all(v["class"] == "CONSTANT" for v in values)
    return (column["column_names"][-1], values) if is_listed else None


def _with_values(node: Any, values: dict[str, Node]) -> Any:
    if isinstance(node, list):
        return [_with_values(each, values) for each in node]
    if not isinstance(node, dict):
        return node
    if node.get("class") == "COLUMN_REF":
        return values[node["column_names"][-1]]
    return {key: _with_values(each, values) for key, each in node.items()}


def _parts(node: Node) -> Iterator[Node]:
    if node["type"] == "CONJUNCTION_AND":
        for child in node["children"]:
            yield from _parts(child)
    else:
        yield node


def _parse(condition: str) -> Node:
    """With no positions, and columns in lower case, so that equal conditions are equal trees."""

    def plain(node: Node) -> Node:
        if names := node.get("column_names"):
            node["column_names"] = [name.casefold() for name in names]
        return {key: value for key, value in node.items() if not key.startswith("query_location")}

    with connect() as db:
        ((text,),) = db.execute(
            "SELECT json_serialize_sql(?, skip_null := true, skip_empty := true, "
            "skip_default := true)",
            [f"SELECT {condition}"],
        ).fetchall()
    parsed = json.loads(text, object_hook=plain)
    if parsed["error"]:
        raise _refusal(condition, parsed["error_message"])
    first, *others = (statement["node"] for statement in parsed["statements"])
    clauses = {key for key, value in first.items() if value} - {"type", "aggregate_handling"}
    is_one = clauses == {"select_list", "from_table"} and len(first["select_list"]) == 1
    if others or not is_one or first["from_table"]["type"] != "EMPTY":
        raise _refusal(condition, "it is more than one condition")
    return dict(first["select_list"][0])


def _walk(node: Any) -> Iterator[Node]:
    if isinstance(node, dict) and "class" in node:
        yield node
    for child in (
        node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    ):
        yield from _walk(child)


@cache
def _pure_functions() -> frozenset[str]:
    with connect() as db:
        pure = db.sql(
            "SELECT function_name FROM duckdb_functions() WHERE function_type = 'scalar' "
            "AND function_name NOT LIKE 'json%serialize%' "  # These bind a query of their own.
            "GROUP BY ALL HAVING bool_and(stability = 'CONSISTENT')"
        ).fetchall()
    return _MACROS.union(name for (name,) in pure)


def _refusal(condition: str, cause: str) -> UsageError:
    return UsageError(
        f"{printable(condition[:200])!r} cannot be a --keep-rows: {cause}. Write a condition on "
        "the file's columns, such as \"MUNIC_RES = '140010'\"."
    )

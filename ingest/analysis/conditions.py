"""A condition as the terms that AND joins, each with the columns that it reads."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from ingest.analysis.columns import AskableColumn, Columns
from ingest.analysis.messages import RefusalError
from ingest.analysis.session import Session
from ingest.lake.query.duckdb_view import literal

# Each of these would read columns that the term does not name.
_OPAQUE = {"SUBQUERY", "STAR", "POSITIONAL_REFERENCE", "PARAMETER", "LAMBDA", "WINDOW"}
_START = "SELECT 1 WHERE "
_SIDES = ("left", "right", "input", "lower", "upper")


class Comparison(NamedTuple):
    """A column beside constants. `operator` is DuckDB's name for it, such as COMPARE_IN."""

    column: AskableColumn
    operator: str
    values: tuple[str, ...]
    has_number: bool

    @property
    def is_order(self) -> bool:
        return "THAN" in self.operator or "BETWEEN" in self.operator


class Term(NamedTuple):
    """`sql` is as DuckDB writes it back."""

    sql: str
    columns: tuple[AskableColumn, ...]
    comparisons: tuple[Comparison, ...]

    @property
    def names(self) -> set[str]:
        return {column.name for column in self.columns}

    @property
    def is_negative(self) -> bool:
        """Such as `a <> 1`, which seems to keep every other row, but also drops the blanks."""
        return bool(re.search(r" !(=|~~)|\(NOT ", self.sql))


def terms_of(session: Session, conditions: Iterable[str], columns: Columns) -> list[Term]:
    terms = []
    for text in conditions:
        tree = _parsed(session, text)
        node = tree["statements"][0]["node"]
        for part in list(_conjuncts(node["where_clause"])):
            node["where_clause"] = part
            query = session.value(f"SELECT json_deserialize_sql({literal(json.dumps(tree))})")
            nodes = list(_expressions(part))
            if any(one["class"] in _OPAQUE for one in nodes):
                raise RefusalError("not-a-condition")
            named = dict.fromkeys(_columns_among(nodes, columns))
            comparisons = filter(None, (_comparison(one, columns) for one in nodes))
            terms.append(Term(query.removeprefix(_START), tuple(named), tuple(comparisons)))
    return terms


def within(terms: Iterable[Term], names: Collection[str]) -> list[Term]:
    """Those that read some of these columns, and no other."""
    return [term for term in terms if term.names and term.names <= set(names)]


def all_of(terms: Iterable[Term]) -> str:
    return " AND ".join(f"({term.sql})" for term in terms) or "true"


def _parsed(session: Session, text: str) -> Any:
    if "\0" in text:
        raise RefusalError("not-a-condition")
    tree, bare = (
        json.loads(session.value(f"SELECT json_serialize_sql({literal(_START + one)})"))
        for one in (text, "true")
    )
    if tree["error"]:
        raise RefusalError("bad-condition", cause=tree["error_message"])
    nodes = [one["node"] | {"where_clause": None} for one in tree["statements"]]
    if nodes != [bare["statements"][0]["node"] | {"where_clause": None}]:
        raise RefusalError("not-a-condition")
    return tree


def _conjuncts(node: Any) -> Iterator[Any]:
    if node["type"] == "CONJUNCTION_AND":
        for child in node["children"]:
            yield from _conjuncts(child)
    else:
        yield node


def _expressions(node: Any) -> Iterator[Any]:
    if isinstance(node, dict):
        if "class" in node:
            yield node
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _expressions(child)


def _columns_among(nodes: Iterable[Any], columns: Columns) -> list[AskableColumn]:
    return [columns.find(one["column_names"][0]) for one in nodes if one["class"] == "COLUMN_REF"]


def _comparison(node: Any, columns: Columns) -> Comparison | None:
    if not node["type"].startswith("COMPARE_"):
        return None
    sides = node.get("children") or [node[side] for side in _SIDES if side in node]
    constants = [one["literal"] for one in sides if one.get("literal", {}).get("text")]
    found = _columns_among(sides, columns)
    if len(found) != 1 or not constants:
        return None
    has_number = any(one["kind"] in ("INTEGER", "NUMERIC") for one in constants)
    return Comparison(found[0], node["type"], tuple(one["text"] for one in constants), has_number)

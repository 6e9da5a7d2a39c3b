"""A condition as the terms that AND joins, each with the columns that it reads."""

import json
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from ingest.analysis.columns import AskableColumn, Columns
from ingest.analysis.messages import RefusalError
from ingest.analysis.session import Session
from ingest.lake.query.duckdb_view import literal

# Each of these would read columns that the term does not name.
_OPAQUE = {"SUBQUERY", "STAR", "POSITIONAL_REFERENCE", "PARAMETER", "LAMBDA", "WINDOW"}
_START = "SELECT 1 WHERE "


class Term(NamedTuple):
    sql: str
    columns: tuple[AskableColumn, ...]

    @property
    def names(self) -> set[str]:
        return {column.name for column in self.columns}


def terms_of(session: Session, conditions: Iterable[str], columns: Columns) -> list[Term]:
    terms = []
    for text in conditions:
        tree = _parsed(session, text)
        node = tree["statements"][0]["node"]
        for part in list(_conjuncts(node["where_clause"])):
            node["where_clause"] = part
            (query,) = session.values(f"SELECT json_deserialize_sql({literal(json.dumps(tree))})")
            found = {column.name: column for column in map(columns.find, _names(part))}
            terms.append(Term(query.removeprefix(_START), tuple(found.values())))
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
        json.loads(session.values(f"SELECT json_serialize_sql({literal(_START + one)})")[0])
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


def _names(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        if node.get("class") in _OPAQUE:
            raise RefusalError("not-a-condition")
        if node.get("class") == "COLUMN_REF":
            yield node["column_names"][0]
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _names(child)

"""Which columns of a dataset are personal: by their names, descriptions and values."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ingest.analysis.columns import AskableColumn, Columns
from ingest.analysis.session import Session
from ingest.core.errors import UsageError
from ingest.core.model import RESCUED
from ingest.decoding.descriptions import describe
from ingest.formats.names import words
from ingest.lake.query.duckdb_view import identifier, literal
from ingest.web.explore import personal
from ingest.web.language import gettext as _

_FILES, _ROWS, _SUSPECTS = 8, 500, 5000
_NESTED = ("struct", "list", "large_list", "fixed_size", "map", "binary", "large_binary")
_LARGE_NUMBERS = ("int64", "uint64", "double", "decimal")


class Masks:
    """Of one version of a dataset. `personal` and `nested` have stored names, in upper case.

    The first rows of a few files decide what the form offers. A column that a question uses is
    then searched whole.
    """

    def __init__(self, session: Session, columns: Columns) -> None:
        self.own = [
            it for it in columns.all.values() if it.stored and it.name not in columns.decoded.keys
        ]
        first = next(iter(words(columns.dataset.rpartition("/")[2])), "")
        self._places = first if personal.is_place(first) else None
        self.personal: set[str] = set()
        self.nested = {
            it.stored for it in self.own if it.type.startswith(_NESTED) or it.name == RESCUED
        }
        self._searched: set[str] = set()
        for column in self.own:
            if personal.is_named_so(*self._path(column)) or _is_described_so(columns, column):
                self.personal.add(column.stored)
        self.samples = self._sample(session, columns)
        self.learn(self.samples)

    def hides(self, column: AskableColumn) -> bool:
        """A label, a date or a grouping has the `stored` name of the column that it is made of."""
        return column.stored in self.personal or column.stored in self.nested

    def check(self, session: Session, columns: Columns, used: Iterable[AskableColumn]) -> None:
        """Raises UsageError if a question may not use one of these."""
        for column in used:
            for own in self.own:
                if (
                    own.stored == column.stored
                    and not self.hides(own)
                    and own.name not in self._searched
                ):
                    self._search(session, columns, own)
                    self._searched.add(own.name)
            if self.hides(column):
                raise UsageError(
                    _(
                        "%(column)s is masked, since it may hold a CPF, a CNS, a person's name or "
                        "a street address. It cannot be grouped, filtered or measured here.",
                        column=column.name,
                    )
                )

    def learn(self, values: Mapping[str, Iterable[Any]]) -> None:
        """From some values of each column."""
        for column in self.own:
            texts = {str(it) for it in values.get(column.name, ()) if it is not None}
            self._judge(column, texts, len(texts))

    def shown(self, column: AskableColumn, value: Any) -> Any:
        """A cell of a row. JSON keeps the values that are not personal."""
        if value is None or not column.stored:
            return value
        if column.stored in self.personal and not personal.is_json(str(value)):
            return personal.MASK
        hidden = self.personal if column.name == RESCUED else ()
        return personal.masked(value, self._path(column), hidden)

    def _path(self, column: AskableColumn) -> tuple[str, ...]:
        """In a table of places, a column called `nome` names a place."""
        is_of_place = self._places and personal.is_named_so(column.name)
        return (self._places or "", column.name) if is_of_place else (column.name,)

    def _judge(self, column: AskableColumn, values: Iterable[str], distinct: int) -> None:
        plain = []
        for text in values:
            if personal.is_json(text):
                self.nested.add(column.stored)
            else:
                plain.append(text)
        if personal.are_personal(self._path(column)[0], plain, distinct):
            self.personal.add(column.stored)

    def _sample(self, session: Session, columns: Columns) -> dict[str, list[str]]:
        whole = replace(columns.decoded.snapshot, computed=[])
        files = whole.files[:: -(len(whole.files) // _FILES + 1)]
        parts = [replace(whole, dataset=f"_{n}", files=[it]) for n, it in enumerate(files)]
        plain = [it for it in self.own if it.stored not in self.nested]
        if not (plain and parts):
            return {}
        texts = ", ".join(f"{it.quoted}::VARCHAR" for it in plain)
        with session.reading(parts):
            rows = [
                row
                for it in parts
                for row in session.rows(f"SELECT {texts} FROM {it.dataset} LIMIT {_ROWS}")
            ]
        return {it.name: list({row[n] for row in rows} - {None}) for n, it in enumerate(plain)}

    def _search(self, session: Session, columns: Columns, column: AskableColumn) -> None:
        cell, table = column.quoted, identifier(columns.dataset)
        if "string" in column.type:
            # The first test is cheap, and passes over codes and dates.
            suspect = f"(strlen({cell}) > 10 OR contains({cell}, ' ')) AND regexp_matches("
            suspect += f"strip_accents(lower({cell})), {literal(personal.SUSPECT)})"
        elif column.type.startswith(_LARGE_NUMBERS):
            suspect = f"{cell} BETWEEN 1e10 AND 1e11 OR {cell} BETWEEN 1e14 AND 1e15"
        else:
            return
        with session.reading([replace(columns.decoded.snapshot, computed=[])]):
            found: Sequence[str] = session.values(
                f"SELECT DISTINCT {cell}::VARCHAR FROM {table} WHERE {suspect} LIMIT {_SUSPECTS}"
            )
            if found:
                (distinct,) = session.values(f"SELECT approx_count_distinct({cell}) FROM {table}")
                self._judge(column, found, min(distinct, _SUSPECTS))


def _is_described_so(columns: Columns, column: AskableColumn) -> bool:
    titles = (rules.labels.title(column.stored) for rules in columns.decoded.rules)
    ours = (describe(name, column.name) for name in (*columns.groups, columns.dataset))
    return any(map(personal.is_described_so, filter(None, (*titles, *ours))))

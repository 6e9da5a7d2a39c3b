"""Which columns of a dataset are personal: by their names, descriptions and values."""

from collections.abc import Collection, Iterable, Mapping, Sequence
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

    def __init__(self, session: Session, columns: Columns, shown: Collection[str]) -> None:
        """`shown` are the columns that the operator says are harmless."""
        self.own = [
            it for it in columns.all.values() if it.stored and it.name not in columns.decoded.keys
        ]
        first = next(iter(words(columns.dataset.rpartition("/")[2])), "")
        # In a table of places, a column called `nome` names a place.
        within = (first,) if personal.is_place(first) else ()
        vouched = {name.upper() for name in shown}
        self._harmless = vouched | {
            it.stored for it in self.own if personal.is_named_harmless(*within, it.name)
        }
        self.personal = {
            it.stored
            for it in self.own
            if personal.is_named_so(*within, it.name) or _is_described_so(columns, it)
        } - vouched
        self.nested = {
            it.stored for it in self.own if it.type.startswith(_NESTED) or it.name == RESCUED
        }
        self._searched: set[str] = set()
        self.samples = self._sample(session, columns)
        self.learn(self.samples)

    def hides(self, column: AskableColumn) -> bool:
        """A label, a date or a grouping has the `stored` name of the column that it is made of."""
        return column.stored in self.personal or column.stored in self.nested

    def check(self, session: Session, columns: Columns, column: AskableColumn) -> None:
        """Raises UsageError if a question may not use it."""
        for own in self.own:
            if own.stored == column.stored and not (self.hides(own) or own.name in self._searched):
                self._search(session, columns, own)
                self._searched.add(own.name)
        if self.hides(column):
            raise UsageError(
                _(
                    "%(column)s is masked, since it may hold a CPF, a CNS, a person's name or a "
                    "street address. It cannot be grouped, filtered or measured here. If its text "
                    "is harmless, ask the operator to add it to INGEST_SHOWN_COLUMNS.",
                    column=column.name,
                )
            )

    def learn(self, values: Mapping[str, Iterable[Any]]) -> None:
        """From some values of each column."""
        for column in self.own:
            if not self.hides(column):
                cells = values.get(column.name, ())
                self._judge(column, {str(it) for it in cells if it is not None})

    def shown(self, column: AskableColumn, value: Any) -> Any:
        """A cell of a row. JSON keeps the values that are not personal."""
        if value is None or not column.stored:
            return value
        if column.stored in self.personal and not personal.is_json(str(value)):
            return personal.MASK
        if not self.hides(column):
            return personal.without_documents(value)
        hidden = self.personal if column.name == RESCUED else ()
        return personal.masked(value, [column.name], hidden)

    def _judge(self, column: AskableColumn, values: Collection[str]) -> None:
        plain = [text for text in values if not personal.is_json(text)]
        if len(plain) < len(values):
            self.nested.add(column.stored)
        if personal.are_documents(plain) or (
            self._is_free_text(column) and personal.may_name_someone(plain)
        ):
            self.personal.add(column.stored)

    def _is_free_text(self, column: AskableColumn) -> bool:
        return "string" in column.type and column.stored not in self._harmless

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

        def search(condition: str) -> Sequence[str]:
            with session.reading([replace(columns.decoded.snapshot, computed=[])]):
                query = f"SELECT DISTINCT {cell}::VARCHAR FROM {table} WHERE {condition}"
                found = session.values(f"{query} LIMIT {_SUSPECTS}")
            self._judge(column, found)
            return found

        if "string" in column.type:  # The first test is cheap, and passes over codes and dates.
            is_long = f"(strlen({cell}) > 10 OR contains({cell}, '\"'))"
            search(f"{is_long} AND regexp_matches({cell}, {literal(personal.NUMBER_OR_JSON)})")
        elif column.type.startswith(_LARGE_NUMBERS):
            search(f"{cell} BETWEEN 1e10 AND 1e11 OR {cell} BETWEEN 1e14 AND 1e15")
        if self._is_free_text(column):
            wordy = search(f"regexp_matches({cell}, {literal(personal.WORDY)})")
            if len(wordy) == _SUSPECTS:  # The rest were not read.
                self.personal.add(column.stored)


def _is_described_so(columns: Columns, column: AskableColumn) -> bool:
    titles = (rules.labels.title(column.stored) for rules in columns.decoded.rules)
    ours = (describe(name, column.name) for name in (*columns.groups, columns.dataset))
    return any(map(personal.is_described_so, filter(None, (*titles, *ours))))

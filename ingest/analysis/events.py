"""One pass over a dataset's rows, which counts and adds them as TabNet defines."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from ingest.analysis.columns import AskableColumn, Columns
from ingest.analysis.conditions import Term, all_of, within
from ingest.analysis.coverage import CoveredPeriods
from ingest.analysis.messages import RefusalError, Sentence, message
from ingest.analysis.session import Session
from ingest.decoding.columns import LABEL, NUMBER
from ingest.lake.query.duckdb_view import literal

_NUMERIC = ("int", "uint", "float", "double", "halffloat", "decimal")
_NUMBER = r"-?[0-9]{1,25}([.][0-9]{1,12})?"
# It is 1234 in Brazil, and less than 2 elsewhere.
_AMBIGUOUS = r"-?[1-9][0-9]{0,2}[.][0-9]{3}"


class Measure(NamedTuple):
    """With `adds_left_out`, the further records of a long stay add to its admission's total."""

    kind: str
    column: AskableColumn
    adds_left_out: bool

    @property
    def is_text(self) -> bool:
        return not self.column.type.startswith(_NUMERIC)


class Events:
    """The rows that a question is about. `keys` are the columns that they are grouped by.

    `named` are the keys and the columns of the terms.
    """

    def __init__(
        self,
        session: Session,
        columns: Columns,
        keys: Sequence[AskableColumn],
        terms: Sequence[Term],
        measures: Mapping[str, str],
        all_records: bool,
        as_of: datetime | None,
    ) -> None:
        self._session, self.columns, self.keys, self.terms = session, columns, keys, terms
        self.named = [*keys, *(one for term in terms for one in term.columns)]
        self.notes: list[Sentence] = [message(key) for key in columns.system.notes]
        added = {kind: self._quantity(name) for kind, name in measures.items() if name}
        labels = [columns.label_of(key) for key in keys]
        needed = [*(key for key in keys if key not in labels), *added.values()]
        self.coverage = CoveredPeriods(session, columns, terms, needed, as_of)
        self._is_defined = True
        self._left_out = ""
        if not all_records:
            self._define()
        elif columns.system.left_out:
            self.notes.append(message("all-records"))
        adds = bool(self._left_out) and columns.system.adds_left_out
        self.measures = [Measure(k, one, adds and one.role == "event") for k, one in added.items()]

    def sql(self, more_terms: Sequence[str] = ()) -> str:
        """`unknown` counts the rows that a blank kept from meeting the condition."""
        watched = self._watched_terms()
        known = f"({all_of(watched)})" if watched else ""
        kept = f"{self._left_out} IS NOT TRUE" if self._left_out else ""
        values = {"count": _count(known)}
        if self._left_out:
            values["left_out"] = _count(_both(known, self._left_out))
            values["count"] += f" - {values['left_out']}"
        if watched:
            values["unknown"] = _count(_both(f"{known} IS NULL", kept))
        if any(one.adds_left_out for one in self.measures):
            values["records"] = _count(known)
        for measure in self.measures:
            values |= _sums(measure, known if measure.adds_left_out else _both(known, kept))
        if any(key.role == "date" for key in self.keys):
            values["last_day"] = f"max({self.columns.day or 'NULL::DATE'})"
        conditions = [f"({term.sql})" for term in self.terms if term not in watched]
        conditions += [f"{known} IS NOT FALSE"] if watched else []
        conditions += more_terms
        used = [*self.named, *(one.column for one in self.measures)]
        selected = [
            f"{key.quoted} AS k{number}" if key.name.lower() in values else key.quoted
            for number, key in enumerate(self.keys)
        ]
        selected += [f'{value} AS "{name}"' for name, value in values.items()]
        return (
            f"SELECT {', '.join(selected)}\nFROM {self.columns.table_sql(used)}\n"
            + (f"WHERE {' AND '.join(conditions)}\n" if conditions else "")
            + "GROUP BY ALL"
        )

    def count_into(self, table: str) -> None:
        """The keys become k0, k1 and so on, so that no name of the user's meets one of ours."""
        names = ", ".join(f"k{number}" for number in range(len(self.keys)))
        self._session.keep(table, f"FROM ({self.sql()}) AS counted{f'({names})' if names else ''}")

        def total(value: str) -> int:
            return int(self._session.value(f"SELECT sum({value}) FROM {table}") or 0)

        dataset, rule = self.columns.dataset, self.columns.system.left_out
        if rule and self._left_out and ((left_out := total("left_out")) or not rule.is_rare):
            self.notes.append(message(rule.note, count=left_out))
        if self._watched_terms() and (unknown := total("unknown")):
            self.notes.append(message("unknown-left-out", count=unknown, dataset=dataset))
        for measure in self.measures:
            kind, name = measure.kind, measure.column.name
            if measure.is_text and (bad := total(f"{kind}_bad")):
                raise RefusalError("not-numbers", column=name, count=bad)
            if measure.is_text and total(f"{kind}_ambiguous") and not total(f"{kind}_decimals"):
                raise RefusalError("ambiguous-numbers", column=name)
            if blanks := total(f"{kind}_blanks"):
                self.notes.append(message("blanks", column=name, count=blanks))
            if kind == "mean" and measure.adds_left_out:
                self.notes.append(message("mean-of-admissions"))

    def refuse_undefined(self) -> None:
        if (rule := self.columns.system.left_out) and not self._is_defined:
            raise RefusalError("rate-undefined", dataset=self.columns.dataset, column=rule.column)

    @property
    def weight(self) -> str:
        """The counted column that is above zero where a group has anything to show."""
        return "records" if any(one.adds_left_out for one in self.measures) else "count"

    @property
    def age_key(self) -> str:
        """With a standard, the age group is the last key."""
        return f"k{len(self.keys) - 1}"

    def _watched_terms(self) -> list[Term]:
        """Those whose writer may not expect to lose the blanks."""
        roles = ("place", "sex", "age", "date", "period")
        names = [one.name for one in self.columns.all.values() if one.role in roles]
        watched = [*within(self.terms, names), *(one for one in self.terms if one.is_negative)]
        of_files = within(self.terms, self.columns.partitions)
        return [term for term in self.terms if term in watched and term not in of_files]

    def _define(self) -> None:
        """A question that names the defining column has made its own choice."""
        if not (rule := self.columns.system.left_out):
            return
        named = {one.stored for one in self.named}
        if rule.column in named:
            self.notes.append(message("own-definition", column=rule.column))
            return
        columns = self.columns
        column = next((one for one in columns.all.values() if one.stored == rule.column), None)
        judge = column if rule.codes else column and columns.label_of(column)
        if judge and rule.codes:
            codes = ", ".join(map(literal, rule.codes))
            self._left_out = f"({judge.quoted}::VARCHAR IN ({codes}))"
        elif judge:
            self._left_out = f"({judge.quoted} ILIKE '%descart%')"
        if self._left_out and rule.death and rule.death in named:
            death = columns.find(rule.death).quoted
            self._left_out = f"({self._left_out} AND {death}::VARCHAR IS DISTINCT FROM '1')"
            self.notes.append(message("deaths-of-long-stays"))
        files = self.coverage.files
        if not (rule.is_rare or (judge and all(columns.is_in(judge, one) for one in files))):
            # A form that never had the column has no such records.
            was_dropped = any(one.version.options.keep_columns for one in files)
            self._is_defined = not (column or was_dropped)
            self.notes.append(message("undefined", column=rule.column))

    def _quantity(self, name: str) -> AskableColumn:
        columns = self.columns
        column = columns.find(name)
        if number := columns.added_to(column, NUMBER):
            self.notes.append(message("as-number", column=column.name, number=number.name))
            return number
        if column.type == "string" and not columns.groups:
            column = columns.with_type(column)
        if column.instead == "age_years" and column.name.upper() == column.stored:
            raise RefusalError("age-code", column=column.name)
        is_coded = column.instead or columns.added_to(column, LABEL) or not column.stored
        if not column.type.startswith(_NUMERIC) and (is_coded or "string" not in column.type):
            raise RefusalError("not-a-quantity", column=column.name)
        return column


def _both(first: str, second: str) -> str:
    return " AND ".join(filter(None, [first, second]))


def _count(condition: str) -> str:
    return f"count(CASE WHEN {condition} THEN 1 END)" if condition else "count(*)"


def _sums(measure: Measure, condition: str) -> dict[str, str]:
    kind, value = measure.kind, measure.column.quoted
    value = f"CASE WHEN {condition} THEN {value} END" if condition else value
    text = f"nullif(trim({value}), '')"
    filled = text if measure.is_text else value
    counts = {
        f"{kind}_values": f"count({filled})",
        f"{kind}_blanks": f"{_count(condition)} - count({filled})",
    }
    if not measure.is_text:
        return counts | {f"{kind}_total": f"sum({value})"}
    is_ambiguous = f"regexp_full_match({text}, '{_AMBIGUOUS}')"
    return counts | {
        f"{kind}_total": f"sum(TRY_CAST({text} AS DECIMAL(38, 12)))",
        f"{kind}_bad": _count(f"NOT regexp_full_match({text}, '{_NUMBER}')"),
        f"{kind}_ambiguous": _count(is_ambiguous),
        f"{kind}_decimals": _count(f"contains({text}, '.') AND NOT {is_ambiguous}"),
    }

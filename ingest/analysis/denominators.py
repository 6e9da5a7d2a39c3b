"""What a rate divides by: the people, or another dataset's rows, matched to the events.

Each column that a question reads must narrow the denominator too, or describe the event alone.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Protocol

import pyarrow as pa

from ingest.analysis import calendar, derived, places
from ingest.analysis.columns import AskableColumn, Columns
from ingest.analysis.conditions import Term, all_of, terms_of, within
from ingest.analysis.coverage import CoveredSlice, names_of
from ingest.analysis.events import Events
from ingest.analysis.intervals import WHO_STANDARD
from ingest.analysis.messages import RefusalError, Sentence, message
from ingest.analysis.question import Question
from ingest.analysis.session import Session
from ingest.formats.datasus.references import STATE_BY_CODE
from ingest.lake.metadata import catalog
from ingest.lake.query import snapshot
from ingest.lake.query.snapshot import Snapshot

POPULATION = "ref/population"
Fetch = Callable[[str], None]

_CODE_OF_STATE = {state: code for code, state in STATE_BY_CODE.items()}
# A condition that holds up to this age is taken to hold for all the oldest group.
_OLDEST = 110
_OF_PEOPLE = ("place", "sex", "age", "period")
_AGES = {"age_years", "age_group"}
# SIM repeats these from the certificate of birth, with the same codes, when an infant dies.
_OF_THE_BIRTH = {
    "PESO",
    "GESTACAO",
    "SEMAGESTAC",
    "GRAVIDEZ",
    "PARTO",
    "IDADEMAE",
    "ESCMAE",
    "RACACOR",
}


class Denominator(Protocol):
    """`shared` are the events' keys that split it too. `marks` apply to every cell."""

    shared: list[AskableColumn]
    snapshot: Snapshot
    notes: list[Sentence]
    marks: set[str]

    def count(self) -> str:
        """Makes `_people`, of `population` and the shared keys. Returns the SQL that reads it."""


class PopulationCounts:
    """Person-years: a month of files has a twelfth of its year's people."""

    def __init__(
        self,
        session: Session,
        events: Events,
        question: Question,
        as_of: datetime | None,
        fetch: Fetch | None,
    ) -> None:
        self._session, self._events, self._standard = session, events, question.standard
        columns, self._scope = events.columns, _scope(events)
        names = _with_roles(columns, _OF_PEOPLE)
        if columns.system.counts == "births":
            _refuse_any(events, "mother-or-child", lambda one: one.role in ("sex", "age"))
        self.shared, self._terms = _split(events, question, names, "not-in-population")
        places.require_list(columns)
        years = {year for _, (year, _) in self._scope}
        self._standard_year = int(self._standard[-4:]) if self._standard not in (None, "who") else 0
        self.snapshot = self._take(years | {self._standard_year} - {0}, as_of, fetch)
        self.notes: list[Sentence] = []
        self.marks: set[str] = set()

    def count(self) -> str:
        session, people = self._session, self._people()
        self._survey(people)
        if self._used() & _AGES:
            self._refuse_split_bands()
        selected, groups = [], []
        for one in self.shared:
            is_age = one.name == "age_group"  # Its number is quicker to group by than its text.
            selected.append(
                f"{one.sql if is_age else one.quoted} AS k{self._events.keys.index(one)}"
            )
            groups.append(derived.AGE_GROUP_NUMBER if is_age else one.quoted)
        selected.append("sum(population * months) / 12 AS population")
        query = (
            f"SELECT {', '.join(selected)}\nFROM {people}\n"
            f"WHERE {all_of(self._terms)}\nGROUP BY {', '.join(groups) or '()'}"
        )
        session.keep("_people", query)
        if not session.value("SELECT sum(population) FROM _people"):
            raise RefusalError("no-population")
        series = session.values("SELECT DISTINCT series FROM _bands ORDER BY 1")
        periods = self._events.coverage.periods
        years = calendar.spans({(year, 0) for year, _ in periods})
        self.notes.append(message("population", series=series, years=years))
        if len(periods) > 1 or periods[0][1] or "month" in self._used():
            self.notes.append(message("person-years"))
        if self._standard:
            self._weigh()
        return query

    def _used(self) -> set[str]:
        return {one.name for one in self.shared}.union(*(term.names for term in self._terms))

    def _take(self, years: set[int], as_of: datetime | None, fetch: Fetch | None) -> Snapshot:
        def source(some: Collection[int]) -> str:
            return f"datasus:{POPULATION}?year={','.join(map(str, sorted(some)))}"

        if fetch:
            fetch(source(years))
        taken = snapshot.take(self._session.store, POPULATION, as_of)
        by_year = {int(one.manifest.partitions["year"]): one for one in taken.files}
        if lacking := years - by_year.keys():
            spans = calendar.spans({(year, 0) for year in lacking})
            raise RefusalError("no-population-of-year", years=spans, source=source(lacking))
        return replace(taken, files=[by_year[year] for year in sorted(years)])

    def _people(self) -> str:
        """The population of the states and periods whose files are read, with the same columns."""
        by_month = "month" in self._used()
        months = Counter[tuple[str | None, int, int]]()
        for state, (year, month) in self._scope:
            for one in [month] if month else range(1, 13):
                months[state, year, one if by_month else 0] += 1
        states = Counter((year, month, count) for (_, year, month), count in months.items())
        if set(states.values()) == {len(STATE_BY_CODE)}:  # All of Brazil needs no test of each row.
            months = Counter({(None, year, month): count for year, month, count in states})
        rows = ", ".join(
            f"('{_CODE_OF_STATE.get(state or '', '')}', {year}, {month}, {count})"
            for (state, year, month), count in sorted(months.items())
        )
        joins = (
            f"JOIN (VALUES {rows}) AS files(code, year, month, months) ON people.year = files.year"
        )
        if any(state for state, _, _ in months):
            joins += " AND left(people.municipality, 2) = code"
        listed = ", ".join(sorted(self._used() & places.LISTED_COLUMNS))
        if listed:
            names = f"SELECT municipality, {listed} FROM {places.PLACES}"
            joins += f" LEFT JOIN ({names}) USING (municipality)"
        return (
            f"(SELECT people.*, month, months, {derived.AGE_GROUP} AS age_group, "
            f"{derived.state_of('people.municipality')} AS residence_state, "
            f'residence_state AS state, {listed} FROM "{POPULATION}" AS people {joins})'
        )

    def _survey(self, people: str) -> None:
        """Makes `_bands`, of the rows that span several ages, and refuses a state with nobody.

        The oldest group is such a row, so the others seldom need to be read.
        """
        terms = [term for term in self._terms if term.names & _AGES]
        names = {"year", "residence_state", "series"}.union(*(term.names for term in terms)) - _AGES
        query = f"SELECT DISTINCT {', '.join(names)}, age_years AS first, last_age_years AS last"
        needed = {(state, year) for state, (year, _) in self._scope}
        for condition in ("age_years IS DISTINCT FROM last_age_years", "true"):
            self._session.keep("_bands", f"{query} FROM {people} WHERE {condition}")
            there = self._session.rows("SELECT DISTINCT residence_state, year FROM _bands")
            if not (lacking := needed.difference(there, ((None, year) for _, year in there))):
                return
        raise RefusalError("no-population-of-state", files=_named(lacking))

    def _refuse_split_bands(self) -> None:
        """Every age of a row of the population must fall in the same cell, or in none."""
        kept = all_of(term for term in self._terms if term.names & _AGES)
        cell = ", ".join(one.name for one in self.shared if one.role == "age") or "0"
        ages = f"unnest(range(first, coalesce(last, {_OLDEST}) + 1)) AS age_years"
        bands = self._session.rows(
            f"SELECT first, last FROM (SELECT *, {derived.AGE_GROUP} AS age_group "
            f"FROM (SELECT rowid AS band, *, {ages} FROM _bands)) GROUP BY band, first, last "
            f"HAVING count(DISTINCT CASE WHEN {kept} THEN [{cell}]::VARCHAR ELSE '' END) > 1 "
            "ORDER BY first"
        )
        if bands:
            first, last = bands[0]
            raise RefusalError("age-band", band=f"{first}-{last}" if last else f"{first}+")

    def _weigh(self) -> None:
        """Makes `_weights`, which sum to 1 over the age groups that the question keeps."""
        session = self._session
        shares = _ages_kept(session, self._events.terms)
        if cut := [group for group, (some, every) in shares.items() if some and not every]:
            raise RefusalError("standard-cuts-group", groups=cut)
        weights = dict(zip(derived.AGE_GROUPS, WHO_STANDARD, strict=True))
        if self._standard_year:
            query = f'SELECT {derived.AGE_GROUP}, sum(population) FROM "{POPULATION}"'
            weights = dict(session.rows(f"{query} WHERE year = {self._standard_year} GROUP BY 1"))
        kept = [group for group in derived.AGE_GROUPS if shares[group][0]]
        age = self._events.age_key
        there = session.values(f"SELECT DISTINCT {age} FROM _people WHERE population > 0")
        if lacking := [group for group in kept if group not in there or not weights.get(group)]:
            raise RefusalError("standard-lacks-ages", groups=lacking)
        whole = sum(weights[group] for group in kept)
        session.add(
            "_weights", pa.table({"age": kept, "weight": [weights[one] / whole for one in kept]})
        )
        year = str(self._standard_year)
        self.notes.append(
            message("standard-brazil" if self._standard_year else "standard-who", year=year)
        )
        if len(kept) < len(derived.AGE_GROUPS):
            self.notes.append(message("standard-truncated", groups=kept))


class OtherRows:
    """The rows of another dataset, such as live births, of the same places and years."""

    def __init__(
        self,
        session: Session,
        events: Events,
        question: Question,
        as_of: datetime | None,
        fetch: Fetch | None,
    ) -> None:
        self._session, self._events = session, events
        dataset, store = (question.per or "").removeprefix("datasus:").strip("/"), session.store
        if events.coverage.is_monthly or dataset == events.columns.dataset:
            raise RefusalError("per-unmatched", dataset=events.columns.dataset, per=dataset)
        needed = {(state, year) for state, (year, _) in _scope(events)}
        states = sorted({state for state, _ in needed if state})
        years = ",".join(sorted({str(year) for _, year in needed}))
        by_state = f"state={','.join(states)}&" if states and dataset.startswith("sinasc/") else ""
        source = f"datasus:{dataset}?{by_state}year={years}"
        if fetch:
            fetch(source)
        if dataset not in catalog.datasets(store):
            raise RefusalError("no-reference", dataset=dataset, source=source)
        other = Columns(store, catalog.read(store, dataset, thorough=bool(as_of)), as_of)
        if other.system.files_by != "residence":
            raise RefusalError("per-unmatched", dataset=events.columns.dataset, per=dataset)
        self.shared, terms = _split(events, question, self._names(other), "not-in-other", dataset)
        conditions = [*(term.sql for term in terms), f"year IN ({years})"]
        if states:
            home = "residence_state" if other.is_national else "state"
            conditions.append(f"{home} IN ({str(states)[1:-1]})")
        keys = [other.find(one.name) for one in self.shared]
        self._rows = Events(
            session, other, keys, terms_of(session, conditions, other), {}, False, as_of
        )
        self._refuse_lacking(needed)
        self.snapshot = other.snapshot(self._rows.coverage.unit_ids)
        self.notes = [message("per", dataset=dataset, files=names_of(self._rows.coverage.present))]
        is_narrowed = any(one.role in ("age", "event") or one.instead for one in events.named)
        if "sim/do" in events.columns.groups and not is_narrowed:
            self.notes.append(message("per-all-ages"))
        is_preliminary = any(one.troubles for one in self._rows.coverage.present)
        self.marks = {"preliminary"} if is_preliminary else set()

    def count(self) -> str:
        self._rows.count_into("_other")
        keys = [f"k{n} AS k{self._events.keys.index(one)}" for n, one in enumerate(self.shared)]
        selected = ", ".join([*keys, "count AS population"])
        self._session.keep("_people", f"SELECT {selected} FROM _other WHERE count > 0")
        self.notes += self._rows.notes
        self.notes += [one for one in self._rows.coverage.notes() if one.key == "preliminary"]
        return self._rows.sql()

    def _names(self, other: Columns) -> dict[str, bool]:
        """Whether each column narrows the other dataset too, or is known to concern the events."""
        events, columns = self._events, self._events.columns
        if other.system.counts != "births":
            # The same name, such as that of a diagnosis, might be meant of either.
            _refuse_any(
                events, "in-both", lambda one: one.role == "event" and one.name in other.all
            )
            return _with_roles(columns, _OF_PEOPLE)
        names = _with_roles(columns, ("place", "period"))
        names |= {one.name: False for one in columns.all.values() if one.role == "age"}
        if columns.system.counts == "deaths":
            names |= {one.name: False for one in columns.all.values() if one.instead == "age_years"}
        ages = _ages_kept(self._session, events.terms)
        is_of_children = not any(some for some, _ in list(ages.values())[1:])
        if is_of_children or set(columns.groups) <= {"sim/doinf", "sim/dofet"}:
            shared = (one.name for one in columns.all.values() if one.stored in _OF_THE_BIRTH)
            names |= {name: True for name in ("sex", *shared) if name in other.all}
        return names

    def _refuse_lacking(self, needed: Collection[tuple[str | None, int]]) -> None:
        rows = self._rows
        rows.refuse_undefined()
        whole = [one for one in rows.coverage.present if one.troubles <= {"preliminary"}]
        there = {(one.state, one.period[0]) for one in whole}
        lacking = {
            (one, year)
            for state, year in needed
            for one in ([state] if state else STATE_BY_CODE.values())
            if there.isdisjoint({(one, year), (None, year), ("BR", year)})
        }
        if lacking:
            raise RefusalError("per-lacking", dataset=rows.columns.dataset, files=_named(lacking))


def _scope(events: Events) -> list[tuple[str | None, calendar.Period]]:
    """Each state and period whose residents' events are all read. No state means Brazil."""
    columns, coverage = events.columns, events.coverage
    if not columns.system.files_by or "EX" in coverage.states:
        raise RefusalError("no-rates", dataset=columns.dataset)
    events.refuse_undefined()
    if columns.state_is_residence:
        return [(one.state, one.period) for one in coverage.present]
    homes: Collection[str | None] = coverage.residents or [None]
    is_chosen = within(events.terms, ["state"]) and set(homes) <= set(coverage.states)
    if not (coverage.has_every_resident or is_chosen):
        raise RefusalError("by-facility", dataset=columns.dataset, states=coverage.states)
    return [(state, period) for state in homes for period in coverage.periods]


def _with_roles(columns: Columns, roles: Collection[str]) -> dict[str, bool]:
    return {one.name: True for one in columns.all.values() if one.role in roles}


def _split(
    events: Events, question: Question, narrows: dict[str, bool], refusal: str, per: str = ""
) -> tuple[list[AskableColumn], list[Term]]:
    """The keys and the terms that apply to the denominator too, as `narrows` says of a column."""
    declared = {events.columns.find(name).stored for name in question.event_columns} - {""}

    def is_shared(column: AskableColumn) -> bool:
        if column.name in narrows:
            return narrows[column.name]
        if column.role == "date" or column.instead == "year":
            raise RefusalError("rate-by-date", column=column.name)
        if column.instead:
            raise RefusalError("use-instead", column=column.name, instead=column.instead)
        if column.role != "event" and column.stored not in declared:
            raise RefusalError(
                refusal if column.stored else "unmatched", column=column.name, per=per
            )
        return False

    terms = []
    for term in events.terms:
        if term.names == {"state"} and not events.columns.state_is_residence:
            continue  # It chooses the files, and `_scope` has judged that.
        kinds = set(map(is_shared, term.columns))
        if len(kinds) > 1:
            raise RefusalError("mixed-term", condition=term.sql)
        terms += [term] if True in kinds else []
    return [key for key in events.keys if is_shared(key)], terms


def _refuse_any(events: Events, key: str, is_wrong: Callable[[AskableColumn], bool]) -> None:
    for column in events.named:
        if is_wrong(column):
            raise RefusalError(key, column=column.name)


def _ages_kept(session: Session, terms: Sequence[Term]) -> dict[str, tuple[bool, bool]]:
    """For each age group, whether the terms on age keep some of it, and whether all."""
    kept = f"coalesce({all_of(within(terms, _AGES))}, false)"
    ages = (
        f"SELECT *, {derived.AGE_GROUP} AS age_group FROM range({_OLDEST + 1}) AS ages(age_years)"
    )
    query = f"SELECT age_group, bool_or({kept}), bool_and({kept}) FROM ({ages})"
    rows = session.rows(f"{query} GROUP BY 1 ORDER BY min(age_years)")
    return {group: (some, every) for group, some, every in rows}


def _named(pairs: Collection[tuple[str | None, int]]) -> list[str]:
    return names_of(
        CoveredSlice({"state": state, "year": year}, frozenset()) for state, year in pairs
    )

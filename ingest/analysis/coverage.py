"""Which files a question needs, which of them the lake has, and what that means for each cell.

A zero is a fact only where every file of the cell is there.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from functools import cached_property
from typing import Any, NamedTuple

import pyarrow as pa

from ingest.analysis import calendar, places
from ingest.analysis.calendar import Period
from ingest.analysis.columns import AskableColumn, Columns
from ingest.analysis.conditions import Term, all_of, within
from ingest.analysis.messages import RefusalError, Sentence, message
from ingest.analysis.session import Session
from ingest.core.conditions import left_out
from ingest.formats.datasus.references import STATE_BY_CODE
from ingest.lake.metadata.manifest import Manifest
from ingest.lake.query import gaps
from ingest.lake.query.snapshot import DataFile

# Why a cell has no value at all, and why it may be too low.
_NO_VALUE = {"absent", "held"}
_TOO_LOW = {"lacking", "unpublished", "no-column", "unfinished"}
_USUAL = {"state": "string", "year": "int32", "month": "int32"}
_MARKS = {
    **dict.fromkeys(sorted(_TOO_LOW), "partial"),
    "absent": "missing",
    "held": "held",
    "older": "older",
    "preliminary": "preliminary",
}


class CoveredSlice(NamedTuple):
    """A unit that the question needs. Each of the `troubles` is a note in messages.toml.

    One that the lake lacks is "absent" if the condition names it, "unpublished" if the source
    does, and "lacking" if only its neighbours suggest it.
    """

    partitions: Mapping[str, Any]
    troubles: frozenset[str]
    unit: Manifest | None = None

    @property
    def state(self) -> str | None:
        return self.partitions.get("state")

    @property
    def period(self) -> Period:
        return self.partitions.get("year") or 0, self.partitions.get("month") or 0

    @property
    def has_rows(self) -> bool:
        return self.troubles.isdisjoint({"absent", "held", "lacking", "unpublished"})


class Standing(NamedTuple):
    """What a cell may show."""

    marks: frozenset[str]
    has_value: bool = True
    has_zero: bool = True
    has_rate: bool = True


class CoveredPeriods:
    """`residents` are the states that the conditions name as home, or None if they name none."""

    def __init__(
        self,
        session: Session,
        columns: Columns,
        terms: Sequence[Term],
        dimensions: Sequence[AskableColumn],
        as_of: datetime | None,
    ) -> None:
        self._session, self._columns, self._terms = session, columns, terms
        self._reads = [*([one] for one in dimensions), *(t.columns for t in terms if t.columns)]
        if any(_names_icd10(columns, term) for term in terms):
            self._reads.append([columns.all["icd_chapter"]])
        self.is_monthly = "month" in columns.partitions
        self.residents = places.named_states(session, columns, terms)
        self._lacked: dict[str, None] = {}
        self._standings: dict[object, Standing] = {}
        self._indexes: dict[tuple[str, ...], dict[tuple[Any, ...], list[CoveredSlice]]] = {}
        self._has_columns: dict[object, bool] = {}
        files = defaultdict(list)
        for data_file in columns.files:
            files[data_file.manifest.unit_id].append(data_file)
        known = [
            CoveredSlice(self._typed(unit), self._troubles(unit, files[unit.unit_id], as_of), unit)
            for unit in columns.units.manifests
        ]
        known = [one for one in known if "retired" not in one.troubles]
        known += [CoveredSlice(one, frozenset({"unpublished"})) for one in columns.unpublished]
        self.slices = self._passing(known)
        self.slices += self._passing(self._unknown(known))
        self.unit_ids = {one.unit.unit_id for one in self.slices if one.unit and one.has_rows}
        if not self.unit_ids:
            nothing = RefusalError(
                "no-file-matches",
                dataset=columns.dataset,
                files=names_of(one for one in known if one.unit),
            )
            raise self.refusal() or nothing
        self.files = [one for one in columns.files if one.manifest.unit_id in self.unit_ids]
        self._refuse_doubts(as_of)
        self._refuse_filtered()

    @cached_property
    def present(self) -> list[CoveredSlice]:
        return [one for one in self.slices if one.has_rows]

    @cached_property
    def periods(self) -> list[Period]:
        return sorted({one.period for one in self.present})

    @cached_property
    def states(self) -> list[str]:
        """Those whose files are read."""
        return sorted({one.state for one in self.present if one.state})

    @property
    def has_every_resident(self) -> bool:
        """Files that go by the facility hold all of a place's people only if no state is out."""
        is_whole = self._columns.is_national or set(self.states) >= set(STATE_BY_CODE.values())
        return self._columns.system.files_by == "residence" or is_whole

    def notes(self) -> list[Sentence]:
        notes = []
        for trouble in _MARKS:
            if some := [one for one in self.slices if trouble in one.troubles]:
                notes.append(self._about(trouble, some))
        if skipped := calendar.gaps({one.period for one in self.slices}):
            notes.append(message("gaps", periods=calendar.spans(skipped)))
        return notes

    def refusal(self) -> RefusalError | None:
        """What the files lack, for when no cell has a value."""
        for trouble in (
            "absent",
            "held",
            "unpublished",
            "lacking",
            "no-column",
            "unfinished",
            "older",
        ):
            if some := [one for one in self.slices if trouble in one.troubles]:
                return RefusalError("no-answer", cause=self._about(trouble, some))
        is_summed_stock = self._columns.system.is_stock and len(self.periods) > 1
        return RefusalError("stock") if is_summed_stock else None

    def standing(self, cell: Mapping[str, Any]) -> Standing:
        """`cell` has the values of the dimensions that say which files it comes from."""
        fixed = {name: cell[name] for name in self._columns.partitions if name in cell}
        if self._columns.state_is_residence and (state := places.state_in(cell)):
            fixed["state"] = state
        key = tuple(fixed.items()), calendar.days_of(cell)
        if key not in self._standings:
            self._standings[key] = self._standing(fixed, key[1])
        return self._standings[key]

    def _standing(self, fixed: Mapping[str, Any], days: tuple[date, date] | None) -> Standing:
        slices = self._index(tuple(fixed)).get(tuple(fixed.values()), [])
        marks, has_zero = set(), True
        if days:
            middle = days[0] + (days[1] - days[0]) / 2
            own = calendar.periods_of(middle, middle, self.is_monthly)
            needed = calendar.periods_of(*days, self.is_monthly, self._columns.system.late_months)
            periods = {one.period for one in slices}
            slices = [one for one in slices if one.period in needed]
            has_zero = (needed if self.is_monthly else own) <= periods
            if needed - periods:
                marks.add("partial" if own <= periods else "outside")
        elif not {"year", "month"} & set(fixed) and self._awaits_bills:
            marks.add("partial")
        if not slices:
            return Standing(frozenset(marks or {"outside"}), has_zero=False, has_rate=False)
        troubles = set().union(*(one.troubles for one in slices))
        if days:  # The weeks that it has reached are as whole as any that are preliminary.
            troubles = {"preliminary" if one == "unfinished" else one for one in troubles}
        if not any(one.has_rows for one in slices) and "held" not in troubles:
            troubles = {"absent"}
        periods = {one.period for one in slices}
        if self.is_monthly and self._means_whole_years(fixed) and not days:
            months = Counter(year for year, _ in periods)
            marks |= {"part-of-year"} if min(months.values()) < 12 else set()
        is_summed_stock = self._columns.system.is_stock and len(periods) > 1
        return Standing(
            frozenset(marks | {_MARKS[one] for one in troubles}),
            has_value=troubles.isdisjoint(_NO_VALUE) and not is_summed_stock,
            has_zero=has_zero and troubles.isdisjoint(_TOO_LOW),
            has_rate=troubles <= {"preliminary"},
        )

    @cached_property
    def _awaits_bills(self) -> bool:
        """Whether the condition asks for days whose records may be billed in unread files."""
        late = self._columns.system.late_months
        if not (late and self._dated and self._dated.touched):
            return False
        last = date(*max(self._dated.touched), 1)
        return not calendar.periods_of(last, last, True, late) <= set(self.periods)

    def _means_whole_years(self, fixed: Collection[str]) -> bool:
        named = {*fixed, *(name for term in self._terms for name in term.names)}
        return "year" in named and "month" not in named

    def _index(self, names: tuple[str, ...]) -> Mapping[tuple[Any, ...], list[CoveredSlice]]:
        if names not in self._indexes:
            index = self._indexes[names] = {}
            for one in self.slices:
                index.setdefault(tuple(map(one.partitions.get, names)), []).append(one)
        return self._indexes[names]

    def _about(self, trouble: str, slices: Sequence[CoveredSlice]) -> Sentence:
        dataset, columns = self._columns.dataset, list(self._lacked)
        return message(trouble, dataset=dataset, files=names_of(slices), columns=columns)

    def _typed(self, unit: Manifest) -> dict[str, Any]:
        return {
            name: int(value) if value and kind == "int32" and value.isdecimal() else value
            for name, kind in self._columns.partitions.items()
            for value in [unit.partitions.get(name)]
        }

    def _troubles(
        self, unit: Manifest, files: Sequence[DataFile], as_of: datetime | None
    ) -> frozenset[str]:
        trouble = unit.hold or unit.failure
        is_held = trouble and not (as_of and as_of < trouble.since)
        if not files:
            return frozenset({"held" if is_held else "retired"})
        version, year = files[0].version, unit.partitions.get("year", "")
        written = max(one.modified or version.published_at for one in version.files)
        is_yearly = self._columns.system.files_by and not self.is_monthly
        found = {
            "older": is_held,
            "preliminary": version.release == "preliminary",
            "unfinished": is_yearly and version.release != "final" and str(written.year) == year,
            "no-column": not all(map(self._can_answer, files)),
        }
        return frozenset(name for name, holds in found.items() if holds)

    def _can_answer(self, data_file: DataFile) -> bool:
        """A term may name the column of each era, so one of its columns is enough."""
        kind = self._columns.decoded.rules_of(data_file), data_file.output.schema_id
        if kind not in self._has_columns:
            lacked = [
                column.name
                for some in self._reads
                if not any(self._columns.is_in(one, data_file) for one in some)
                for column in some
            ]
            self._lacked |= dict.fromkeys(lacked)
            self._has_columns[kind] = not lacked
        return self._has_columns[kind]

    def _passing(self, slices: Sequence[CoveredSlice]) -> list[CoveredSlice]:
        """Those that the conditions do not rule out."""
        if self._columns.state_is_residence and self.residents is not None:
            slices = [one for one in slices if one.state in self.residents]
        if self._dated is not None and self._columns.system.counts in ("deaths", "births"):
            slices = [one for one in slices if one.period in self._dated.touched]
        names = list(self._columns.partitions)
        if not (slices and (terms := within(self._terms, names))):
            return list(slices)
        cells = {name: [one.partitions.get(name) for one in slices] for name in names}
        self._session.add("_slices", pa.table({**cells, "_number": list(range(len(slices)))}))
        query = f"SELECT _number FROM _slices WHERE {all_of(terms)} ORDER BY 1"
        return [slices[number] for number in self._session.values(query)]

    @cached_property
    def _dated(self) -> calendar.Dated | None:
        return calendar.dated(self._session, self._columns, self._terms)

    def _unknown(self, known: Sequence[CoveredSlice]) -> list[CoveredSlice]:
        """Each state and period that the question names, or that the other files suggest."""
        partitions = self._columns.partitions
        if "year" not in partitions or not partitions.items() <= _USUAL.items():
            return []
        states = {one.state for one in self.slices}
        periods = {one.period for one in self.slices}
        named_states = self._named_states({one.state for one in known})
        named_periods = self._named_periods({one.period for one in known}, states | named_states)
        there = {(one.state, one.period) for one in known}
        slices = []
        for state in states | named_states or {one.state for one in known}:
            for period in periods | named_periods or {one.period for one in known}:
                is_named = state in named_states and period in named_periods
                is_suggested = state in states and period in periods and not is_named
                values = {"state": state, "year": period[0], "month": period[1]}
                if (state, period) not in there:
                    trouble = frozenset({"lacking" if is_suggested else "absent"})
                    slices.append(
                        CoveredSlice({name: values[name] for name in partitions}, trouble)
                    )
        return slices

    def _named_states(self, known: Collection[str | None]) -> set[str | None]:
        if self._columns.state_is_residence:
            terms_name_homes = any(
                term.names & {"municipality_name", "health_region_name"} for term in self._terms
            )
            # Names repeat across states, and the ones in the lake are meant.
            is_met = terms_name_homes and not set(self.residents or ()).isdisjoint(known)
            return set() if is_met else set(self.residents or ())
        is_brazilian = set(known) <= set(STATE_BY_CODE.values())
        if not (is_brazilian and (terms := within(self._terms, ["state"]))):
            return set()
        states = ", ".join(f"'{state}'" for state in (*STATE_BY_CODE.values(), places.NOWHERE))
        query = f"SELECT state FROM unnest([{states}]) AS states(state) WHERE {all_of(terms)}"
        found = set(self._session.values(query))
        return set() if places.NOWHERE in found else found

    def _named_periods(self, known: set[Period], states: Collection[str | None]) -> set[Period]:
        terms = within(self._terms, self._columns.partitions)
        names = {name for term in terms for name in term.names}
        named = calendar.named(self._dated.asked, known) if self._dated else set()
        if "year" in names:
            passing = calendar.passing(self._session, terms, self.is_monthly, states)
            years = {year for year, _ in known}
            # A year that is named without its months stands for the months that the lake has.
            named |= {
                period
                for period in calendar.named(passing, known)
                if "month" in names or period in known or period[0] not in years
            }
        elif "month" in names and not self.slices:
            named |= {(year, month) for year, _ in known for month in range(1, 13)}
        return named

    def _refuse_filtered(self) -> None:
        """A mirror with --keep-rows answers only the questions that lie within its condition."""
        # A file that kept no row may write its municipalities with seven digits.
        kinds = {(one.version.options.keep_rows, one.output.rows > 0): one for one in self.files}
        for (condition, has_rows), example in kinds.items():
            if not condition:
                continue
            asked = [f"({term.sql})" for term in self._terms]
            for stored in self._columns.inputs("municipality") if has_rows else ():
                on_home = within(self._terms, ["municipality"])
                asked += [
                    re.sub(r'(?i)"?\bmunicipality\b"?', stored, f"({t.sql})") for t in on_home
                ]
            if left_out(example.version.options, " AND ".join(asked), ()):
                dataset = self._columns.dataset
                raise RefusalError("filtered", dataset=dataset, condition=condition)

    def _refuse_doubts(self, as_of: datetime | None) -> None:
        units = self._columns.units
        if units.unreadable:
            raise RefusalError("unreadable", dataset=units.dataset)
        read = replace(units, manifests=[u for u in units.manifests if u.unit_id in self.unit_ids])
        for finding in gaps.find(read, self._session.store.location, as_of):
            if finding.code == "doubled":
                raise RefusalError("doubled", cause=finding.text)


def _names_icd10(columns: Columns, term: Term) -> bool:
    """Files in ICD-9 have only digits there, so they would give zero."""
    has_letters = re.search(r"'\^?[A-Z]", term.sql) and not re.search(r"'\^?[0-9]", term.sql)
    return bool(has_letters) and any(map(columns.is_icd, term.columns))


def names_of(slices: Iterable[CoveredSlice]) -> list[str]:
    """Such as `AC/RR 2019..2022`, or the files' names where they have no period."""
    periods, others = defaultdict(set), []
    for one in slices:
        if isinstance(one.period[0], int) and isinstance(one.period[1], int) and one.period[0]:
            periods[one.state or ""].add(one.period)
        elif one.unit:
            others.append(one.unit.name)
    states = defaultdict(list)
    for state in sorted(periods):
        for span in calendar.spans(periods[state]):
            states[span].append(state)
    return [
        f"{'BR' if set(some) == set(STATE_BY_CODE.values()) else '/'.join(some)} {span}".strip()
        for span, some in sorted(states.items())
    ] + others

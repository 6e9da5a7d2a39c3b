"""What can be asked of a dataset: its own columns, the decoded ones, and groups of them."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from datetime import datetime
from difflib import SequenceMatcher
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple

import pyarrow as pa

from ingest.analysis import derived
from ingest.analysis.messages import Language, RefusalError, heading
from ingest.analysis.systems import System, system_of
from ingest.core.text import fold
from ingest.core.value import Value
from ingest.decoding.catalogue import ICD10, MUNICIPALITIES, era_of
from ingest.decoding.columns import LABEL, FileRules, Key
from ingest.decoding.descriptions import describe
from ingest.decoding.rule import Rule
from ingest.decoding.table import DecodedTable, cells_in, period_of
from ingest.lake.metadata.catalog import Catalog
from ingest.lake.query import snapshot
from ingest.lake.query.computed import ComputedColumn
from ingest.lake.query.duckdb_view import identifier
from ingest.lake.query.merged_schema import MergedSchema
from ingest.lake.query.snapshot import DataFile, Snapshot
from ingest.lake.query.text_types import typed
from ingest.lake.storage.base import Store

# The population is split by the first four. A "date" is finer than it, or of another calendar.
Role = Literal["place", "sex", "age", "period", "date", "event", "other"]

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("municipality", "municipality_name"), "place"),
    **dict.fromkeys(("event_date", "epi_year", "epi_week"), "date"),
    **dict.fromkeys(("onset_date", "onset_year", "onset_week"), "date"),
    "sex": "sex",
    "age_years": "age",
    "icd_chapter": "event",
}
# Columns of the files that say the same as another, though no rule of decoding reads them.
_STAND_INS = {
    "SG_UF": "residence_state",
    "ID_RG_RESI": "health_region",
    **dict.fromkeys(("NU_ANO", "ANO_CMPT", "SEM_NOT", "SEM_PRI"), "year"),
    "MES_CMPT": "month",
}
_MOST_SUGGESTED = 5


class AskableColumn(NamedTuple):
    """`sql` computes a group from the columns in `reads`. `stored` is the file's own column.

    `instead` is the column that says the same in the population's terms.
    """

    name: str
    role: Role
    type: str = "string"
    sql: str = ""
    reads: tuple[str, ...] = ()
    stored: str = ""
    instead: str = ""

    @property
    def quoted(self) -> str:
        return identifier(self.name)


class ColumnChoice(Value):
    """A column to offer in a form. `groupings` are whole names, as COLUMN:GROUPING."""

    name: str
    heading: str
    description: str | None
    role: Role
    type: str
    has_label: bool
    groupings: tuple[str, ...]


class Columns:
    """`orders` has the kit's line for each label of a grouping, once the rows have been read.

    `unpublished` has the partitions of the files that a source names and the origin lacks.
    """

    def __init__(
        self,
        store: Store,
        units: Catalog,
        as_of: datetime | None = None,
        table: str | None = None,
        unpublished: Sequence[Mapping[str, object]] = (),
    ) -> None:
        self._store, self.units, self.unpublished = store, units, unpublished
        self._whole = snapshot.of_units(store, units, as_of, table)
        self.dataset = self._whole.dataset
        if not self._whole.examples:
            raise RefusalError("no-rows", dataset=self.dataset)
        self._merged = MergedSchema(self._whole)
        self.partitions = self._merged.partitions
        eras = {era_of(one.manifest.unit_id) for one in self._whole.examples}
        self.groups = sorted({era.group for era in eras if era})
        systems = [system_of(era.group) if era else System() for era in eras]
        self.system = systems[0] if systems.count(systems[0]) == len(systems) else System()
        self.decoded = DecodedTable(store, self._whole, as_of)
        self.orders: dict[str, dict[str, int]] = {}
        self._groupings: dict[str, ComputedColumn] = {}
        self._typed: dict[str, ComputedColumn] = {}
        self.all = {column.name: column for column in self._own()}
        taken = {name.casefold() for name in self.all}
        self.all |= {one.name: one for one in self._derived() if one.name not in taken}

    @property
    def files(self) -> list[DataFile]:
        return self._whole.files

    @cached_property
    def is_national(self) -> bool:
        return self.partition_values("state") <= {"BR"}

    @property
    def state_is_residence(self) -> bool:
        return self.system.files_by == "residence" and not self.is_national

    @cached_property
    def day(self) -> str | None:
        """The date that `week` goes by."""
        names = (name for name in ("onset_date", "event_date") if name in self.decoded.keys)
        return next((name for name in names if self.inputs(name)), None)

    @property
    def split_ages(self) -> list[Sequence[str]]:
        """The columns of the unit and of the amount, where an age takes two, as in SIH."""
        ages = (rules.inputs(Key("age_years")) for rules in self.decoded.rules)
        return [inputs for inputs in ages if len(inputs) == 2]

    def partition_values(self, name: str) -> set[str]:
        return {unit.partitions[name] for unit in self.units.manifests if name in unit.partitions}

    def is_icd(self, column: AskableColumn) -> bool:
        """Whether it holds codes of ICD-10 in some file. SINAN writes them in its own way."""
        eras = (one.era for one in self.decoded.rules if not one.era.group.startswith("sinan/"))
        is_own = column.name not in self.decoded.keys and column.name not in self._groupings
        return is_own and any(ICD10 in era.labels.get(column.stored, ()) for era in eras)

    def added_to(self, column: AskableColumn, suffix: str) -> AskableColumn | None:
        """The decoded column such as PESO_number, even if the lake lacks its code table."""
        key = Key(suffix, column.name.upper())
        return next((self.all[name] for name, one in self.decoded.keys.items() if one == key), None)

    def find(self, wanted: str) -> AskableColumn:
        by_case = {name.casefold(): column for name, column in self.all.items()}
        if found := self.all.get(wanted) or by_case.get(wanted.casefold()):
            return found
        name, colon, grouping = wanted.rpartition(":")
        if colon and self.groups:
            return self._grouping(self.find(name), grouping)
        nearest = self._nearest(wanted)
        key = "unknown-column-nearest" if nearest else "unknown-column"
        raise RefusalError(key, dataset=self.dataset, column=wanted, nearest=nearest)

    def label_of(self, column: AskableColumn) -> AskableColumn | None:
        """The decoded label, if a file of the dataset has its table."""
        name = column.name.upper()
        has_table = any(
            one.labels.choose(name) or one.labels.register(name) or name in one.era.own_labels
            for one in self.decoded.rules
        )
        return self.added_to(column, LABEL) if has_table else None

    def labeller(self, column: AskableColumn) -> Callable[[str], object] | None:
        """Gives a code's newest label. None where its meaning differs between the files."""
        key = Key(LABEL, column.stored)
        if column.type != "string" or not self.label_of(column):
            return None
        kinds = [one for one in self.decoded.rules if one.inputs(key)]
        meanings = {
            (
                one.labels.choose(key.column),
                one.era.own_labels.get(key.column),
                *one.era.fillers.get(key.column, ()),
            )
            for one in kinds
        }
        if len(meanings) > 1 or any(len(one.inputs(key)) > 1 for one in kinds):
            return None
        files = self.files[::-1] if kinds[0].labels.register(key.column) else []

        def label(code: str) -> object:
            rules = (self._rule(key, one) for one in files) if files else [kinds[0].rule(key)]
            return next(filter(None, (rule and rule.value(code) for rule in rules)), None)

        return label

    def copy(self) -> "Columns":
        """A question adds its groupings and types to its own copy."""
        other = copy(self)
        other.all, other.orders = dict(self.all), dict(self.orders)
        other._groupings, other._typed = dict(self._groupings), dict(self._typed)
        return other

    def with_type(self, column: AskableColumn) -> AskableColumn:
        """A text column of a CSV with the type that `load` would give it, if it reads one way."""
        for one in typed(self._store, self._whole, [column.name]).computed:
            self._typed[one.name] = one
            self.all[one.name] = column._replace(type=str(one.type))
        return self.all[column.name]

    def is_in(self, column: AskableColumn, data_file: DataFile) -> bool:
        """Whether that file can give the column any value."""
        rules = self.decoded.rules_of(data_file)
        if column.name in self._groupings:
            grouping = column.name.rpartition(":")[2]
            return bool(rules and _grouping_rule(rules, column.stored, grouping, {}))
        if key := self.decoded.keys.get(column.name):
            return bool(self._rule(key, data_file))
        if column.reads:
            return self.is_in(self.all[column.reads[0]], data_file)
        own = (one for one in self._merged.columns if one.name == column.name)
        return all(data_file.output.schema_id in one.members for one in own)

    def snapshot(self, unit_ids: Collection[str]) -> Snapshot:
        """Those units, with every column that has been found."""
        whole = self.decoded.snapshot
        files = [one for one in whole.files if one.manifest.unit_id in unit_ids]
        added = self._groupings | self._typed
        return replace(whole, files=files, computed=[*whole.computed, *added.values()])

    def table_sql(self, used: Sequence[AskableColumn]) -> str:
        """The dataset, with those of `used` that are computed in SQL."""
        names = {name for column in used for name in (column.name, *column.reads)}
        added = [
            f"{one.sql} AS {one.name}" for one in self.all.values() if one.sql and one.name in names
        ]
        table = identifier(self.dataset)
        if added:
            table = f"(SELECT *, {', '.join(added)} FROM {table})"
        joined = {name for name in names if self.all[name].reads and not self.all[name].sql}
        if joined & {"health_region", "health_region_name"}:
            regions = (
                f'SELECT municipality, health_region, health_region_name FROM "{MUNICIPALITIES}"'
            )
            table += f" LEFT JOIN ({regions}) USING (municipality)"
        if "icd_block" in joined:
            table += f" LEFT JOIN ({derived.blocks_by_category()}) USING (icd_category)"
        return table

    def choices(self, language: Language = "en") -> list[ColumnChoice]:
        return [
            ColumnChoice(
                name=name,
                heading=self.heading(column, language),
                description=self._description(column),
                role=column.role,
                type=column.type,
                has_label=bool(self.label_of(column)),
                groupings=tuple(f"{name}:{one}" for one in self._grouping_names(column)),
            )
            for name, column in self.all.items()
        ]

    def heading(self, column: AskableColumn, language: Language) -> str:
        is_ours = column.name in self.partitions or (self.groups and not column.stored)
        return heading(column.name, language) if is_ours else column.name

    def _rule(self, key: Key, data_file: DataFile) -> Rule | None:
        rules = self.decoded.rules_of(data_file)
        return rules.rule(key, *period_of(data_file)) if rules else None

    def _own(self) -> Iterator[AskableColumn]:
        stand_ins = {
            stored: "year" if role == "date" else name
            for name, role in reversed(_ROLES.items())
            if role != "event" and name in self.decoded.keys
            for stored in self.inputs(name)
        } | (_STAND_INS if self.groups else {})

        def of_file(name: str, kind: str, stored: str) -> AskableColumn:
            role: Role = "event" if self.system.describes_event(stored) else "other"
            return AskableColumn(name, role, kind, stored=stored, instead=stand_ins.get(stored, ""))

        for own in self._merged.columns:
            yield of_file(own.name, own.type, own.name.upper())
        for name, kind in self._merged.constant_types.items():
            is_place = name == "state" and self.state_is_residence
            is_period = name in ("year", "month") and kind == "int32"
            yield AskableColumn(
                name, "place" if is_place else "period" if is_period else "other", kind
            )
        for computed in self.decoded.snapshot.computed:
            name, kind = computed.name, str(computed.type)
            stored = self.decoded.keys[name].column
            yield (
                of_file(name, kind, stored)
                if stored
                else AskableColumn(name, _ROLES.get(name, "other"), kind)
            )

    def _derived(self) -> Iterator[AskableColumn]:
        keys = self.decoded.keys
        if "age_years" in keys:
            yield AskableColumn("age_group", "age", sql=derived.AGE_GROUP, reads=("age_years",))
        if "municipality" in keys:
            state = derived.state_of()
            state = f"coalesce({state}, state)" if self.state_is_residence else state
            yield AskableColumn("residence_state", "place", sql=state, reads=("municipality",))
            yield AskableColumn("health_region", "place", reads=("municipality",))
            yield AskableColumn("health_region_name", "place", reads=("municipality",))
        if "icd_chapter" in keys and (codes := self.inputs("icd_chapter")):
            code = f"left(trim(coalesce({', '.join(map(identifier, codes))})), 3)"
            category = f"CASE WHEN icd_chapter IS NOT NULL THEN {code} END"
            yield AskableColumn("icd_category", "event", sql=category, reads=("icd_chapter",))
            yield AskableColumn("icd_block", "event", reads=("icd_category",))
        if self.day:
            yield AskableColumn("week", "date", sql=derived.week(self.day), reads=(self.day,))
        if self.day and self.system.counts in ("deaths", "births"):
            yield AskableColumn(
                "month", "period", "int32", "month(event_date)::INTEGER", ("event_date",)
            )

    def inputs(self, name: str) -> list[str]:
        """The files' own columns behind a decoded one."""
        key = self.decoded.keys.get(name)
        found = (one for rules in self.decoded.rules if key for one in rules.inputs(key))
        return list(dict.fromkeys(found))

    def _grouping_names(self, column: AskableColumn) -> list[str]:
        tables = (rules.labels.groupings(column.name.upper()) for rules in self.decoded.rules)
        return sorted({_stem(name) for some in tables for name in some})

    def _grouping(self, column: AskableColumn, wanted: str) -> AskableColumn:
        known, name = self._grouping_names(column), f"{column.name}:{wanted}"
        if _stem(wanted) not in known:
            key = "unknown-grouping" if known else "no-groupings"
            known.sort(key=lambda one: -SequenceMatcher(None, one, wanted.upper()).ratio())
            raise RefusalError(key, column=column.name, grouping=wanted, known=known)
        order = self.orders[name] = {}
        rule_of = cache(lambda rules: rules and _grouping_rule(rules, column.stored, wanted, order))

        def compute(data_file: DataFile, batch: pa.RecordBatch) -> "pa.Array[Any]":
            rule: Rule | None = rule_of(self.decoded.rules_of(data_file))
            return (
                rule.apply(cells_in(batch, rule.inputs))
                if rule
                else pa.nulls(len(batch), pa.string())
            )

        key_of_label = Key(LABEL, column.stored)
        inputs = {one for rules in self.decoded.rules for one in rules.inputs(key_of_label)}
        self._groupings[name] = ComputedColumn(name, pa.string(), sorted(inputs), compute)
        self.all[name] = column._replace(name=name, type="string")
        return self.all[name]

    def _description(self, column: AskableColumn) -> str | None:
        group = self.groups[0] if self.groups else self.dataset
        return describe(group, column.name) or self._title(column)

    def _title(self, column: AskableColumn) -> str | None:
        titles = (rules.labels.title(column.name.upper()) for rules in self.decoded.rules)
        return next(filter(None, titles), None)

    def _nearest(self, wanted: str) -> list[str]:
        """By name, by our description and headings, and by the kit's title in Portuguese."""
        words = _words(wanted)
        joined = "".join(words)

        def score(column: AskableColumn) -> float:
            name = "".join(_words(column.name))
            alike = SequenceMatcher(None, joined, name).ratio()
            headings = f"{self.heading(column, 'pt')} {self.heading(column, 'en')}"
            texts = ((headings, 1.0), (self._title(column), 0.8), (self._description(column), 0.7))
            described = (
                weight + alike / 10
                for text, weight in texts
                if all(any(one.startswith(word) for one in _words(text or "")) for word in words)
            )
            is_part = joined in name or (len(name) > 2 and joined.startswith(name))
            return max(alike, 0.8 + alike / 5 if is_part else 0, *described)

        plain = [one for one in self.all.values() if one.stored in ("", one.name.upper())]
        scores = {column.name: score(column) for column in plain if words}
        ranked = sorted(scores, key=lambda name: -scores[name])
        return [name for name in ranked[:_MOST_SUGGESTED] if scores[name] >= 0.65]


def _grouping_rule(
    rules: FileRules, column: str, wanted: str, order: dict[str, int]
) -> Rule | None:
    tables = {_stem(name): one for name, one in rules.labels.groupings(column).items()}
    chosen, inputs = tables.get(_stem(wanted)), rules.inputs(Key(LABEL, column))
    if not (chosen and inputs):
        return None
    table, code = chosen.load(), rules.code_reader(column, chosen)

    def value(*cells: str) -> str | None:
        if label := table.label(code(*cells)):
            order.setdefault(label.text, label.line or 0)
        return label.text if label else None

    return Rule(inputs, pa.string(), value)


def _stem(file_name: str) -> str:
    return re.sub(r"\.(CNV|DBF)$", "", file_name.upper())


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", fold(text))

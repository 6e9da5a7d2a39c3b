"""A snapshot with its decoded columns, which are computed as its files are read."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache, partial
from itertools import count, starmap, takewhile
from typing import Any

import pyarrow as pa

from ingest.core.findings import Finding, note
from ingest.core.text import some_of
from ingest.decoding import catalogue
from ingest.decoding.catalogue import ICD10, MUNICIPALITIES, Era
from ingest.decoding.code_tables import Mirrored
from ingest.decoding.columns import TYPES, FileRules, Key
from ingest.decoding.labels import EraLabels
from ingest.decoding.registers import LAYOUTS, Register
from ingest.lake.query.computed import ComputedColumn, Known
from ingest.lake.query.merged_schema import MergedSchema
from ingest.lake.query.snapshot import DataFile, Snapshot
from ingest.lake.storage.base import Store


class DecodedTable:
    """`snapshot` is the dataset's own, with the decoded columns added as computed ones.

    The code tables are those that the lake holds now, or held at `as_of`.
    """

    def __init__(self, store: Store, snapshot: Snapshot, as_of: datetime | None = None) -> None:
        found = (catalogue.era_of(one.manifest.unit_id) for one in snapshot.examples)
        eras = [era for era in dict.fromkeys(found) if era]
        needed = [*(name for era in eras for name in era.kit_datasets), MUNICIPALITIES, ICD10]
        self._mirrored = {
            name: Mirrored(store, name, as_of) for name in dict.fromkeys(needed if eras else ())
        }
        own = {name.upper() for schema in snapshot.schemas.values() for name, _ in schema}
        used = {era.register_of(column) for era in eras for column in own}
        self._registers = {
            name: Register(store, layout, as_of) for name, layout in LAYOUTS.items() if name in used
        }
        labels = {era: EraLabels(era, self._mirrored, self._registers) for era in eras}
        self._rules: dict[tuple[Era | None, str], FileRules] = {}
        for data_file in reversed(snapshot.examples):
            era, schema_id = kind = _kind_of(data_file)
            if era and kind not in self._rules:
                self._rules[kind] = FileRules(era, labels[era], snapshot.schemas[schema_id])
        self.keys = self._name_columns(MergedSchema(snapshot))
        self.findings = self._findings(snapshot.dataset, as_of)
        self.snapshot = replace(
            snapshot,
            computed=[*map(self._computed, self.keys)],
            findings=[*snapshot.findings, *self.findings],
        )

    @property
    def rules(self) -> list[FileRules]:
        """For each kind of file in the dataset, the newest first."""
        return list(self._rules.values())

    @property
    def code_tables(self) -> list[dict[str, object]]:
        """The origin's file behind each kit, reference table and register in use."""
        kits = [one.provenance for _, one in sorted(self._mirrored.items()) if one]
        return kits + [one for register in self._registers.values() for one in register.provenance]

    @property
    def fingerprint(self) -> str:
        """Changes whenever a decoded value could, for the same data."""
        tables = [
            (one["dataset"], one["sha256"], one["converter_version"]) for one in self.code_tables
        ]
        return hashlib.sha256(repr((catalogue.fingerprint(), tables)).encode()).hexdigest()

    def rules_of(self, data_file: DataFile) -> FileRules | None:
        return self._rules.get(_kind_of(data_file))

    def inputs(self, name: str, data_file: DataFile) -> Sequence[str]:
        """That file's own columns behind a decoded one. As in SQL, case does not count."""
        rules = self.rules_of(data_file)
        keys = (key for own, key in self.keys.items() if own.casefold() == name.casefold())
        return next((rules.inputs(key) for key in keys if rules), ())

    def _name_columns(self, merged: MergedSchema) -> dict[str, Key]:
        """In the order of their own columns. A name that a file already has gets a suffix."""
        found = {key for rules in self.rules for key in rules.keys()}  # noqa: SIM118
        own = [column.name for column in merged.columns]
        taken = {name.casefold() for name in (*own, *merged.partitions, *merged.added)}
        keys = {}
        for column in (*own, ""):
            for kind in TYPES:
                if (key := Key(kind, column.upper())) in found:
                    names = (column + kind + (f"_{n}" if n > 1 else "") for n in count(1))
                    keys[next(name for name in names if name.casefold() not in taken)] = key
        return keys

    def _computed(self, name: str) -> ComputedColumn:
        key = self.keys[name]
        inputs = sorted({column for rules in self.rules for column in rules.inputs(key)})
        compute, known = partial(self._compute, key), partial(self._known, key)
        return ComputedColumn(name, TYPES[key.kind], inputs, compute, known)

    def _compute(self, key: Key, data_file: DataFile, batch: pa.RecordBatch) -> "pa.Array[Any]":
        rules = self.rules_of(data_file)
        if not (rule := rules and rules.rule(key, *period_of(data_file))):
            return pa.nulls(len(batch)).cast(TYPES[key.kind])
        return rule.apply(cells_in(batch, rule.inputs))

    def _known(self, key: Key, files: Sequence[DataFile]) -> Known | None:
        """By the newest file's rules, for it and for those before it that give the same values."""
        kinds = list(map(self.rules_of, files))
        if not ((newest := kinds[-1]) and (rule := newest.rule(key))):
            return None
        years = {period_of(one)[0] for one, rules in zip(files, kinds, strict=True) if rules}
        if not (cells := newest.likely_cells(key, {*years, min(years) - 1})):
            return None
        cells.append(("",) * len(rule.inputs))

        @cache
        def values(rules: FileRules | None) -> list[object] | None:
            own = rules and rules.rule(key)
            return list(starmap(own.value, cells)) if own and own.inputs == rule.inputs else None

        alike = list(takewhile(lambda rules: values(rules) == values(newest), reversed(kinds)))
        return Known(rule.inputs, cells, values(newest) or [], len(files) - len(alike))

    def _findings(self, dataset: str, as_of: datetime | None) -> list[Finding]:
        if not self._rules:
            is_reference = dataset.startswith(catalogue.CODE_TABLE_PREFIXES)
            cause = f"{dataset} is not decoded: it has no file of a DATASUS group with a kit."
            return [] if is_reference else [note("not-decoded", cause)]
        findings = [finding for one in self._mirrored.values() for finding in one.findings]
        if absent := [name for name, one in self._mirrored.items() if not one]:
            cause = (
                f"The lake {'had' if as_of else 'has'} no {some_of(absent)}"
                f"{' at that time' if as_of else ''}, so some labels of {dataset} are null."
            )
            remedy = "" if as_of else "Run the job with --decoded to mirror what the origin has."
            findings.append(note("no-code-tables", cause, remedy))
        return findings


def period_of(data_file: DataFile) -> tuple[int, int]:
    """The year, and the month or 0."""
    partitions = data_file.manifest.partitions
    return int(partitions["year"]), int(partitions.get("month", 0))


def cells_in(batch: pa.RecordBatch, columns: Sequence[str]) -> "list[pa.Array[Any]]":
    """Files differ in the case of their columns' names, and may lack a column."""
    names = [name.upper() for name in batch.schema.names]
    return [
        batch.column(names.index(column)) if column in names else pa.nulls(len(batch))
        for column in columns
    ]


def _kind_of(data_file: DataFile) -> tuple[Era | None, str]:
    return catalogue.era_of(data_file.manifest.unit_id), data_file.output.schema_id

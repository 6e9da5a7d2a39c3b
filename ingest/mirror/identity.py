"""Giving each listed unit the id and the dataset that it already has in the lake."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ingest.core.model import Unit, UnitState
from ingest.core.urls import normalise
from ingest.core.value import replace
from ingest.lake.reports import doubles
from ingest.lake.writer import FEW_UNITS, DatasetState, LakeWriter
from ingest.mirror.request import JobRequest
from ingest.sources.base import Source
from ingest.sources.matching import StoredUnits, doubled


class ListedUnit(NamedTuple):
    """`is_named` is false for code tables that the job added, which `--dataset` does not move."""

    source: Source
    unit: Unit
    is_named: bool = True


class LakeIndex:
    """What one plan has read of the lake, and which of those units its sources have listed."""

    def __init__(self, lake_writer: LakeWriter, request: JobRequest) -> None:
        self.warnings: list[str] = []
        self._lake_writer = lake_writer
        self._request = request
        self._job_uris = frozenset(map(normalise, request.sources))
        self._whole: dict[str, StoredUnits] = {}
        self._states: dict[str, DatasetState] = {}
        self._listed: dict[str, set[str]] = defaultdict(set)
        self._moved: dict[str, str] = {}

    def match(self, batch: Sequence[ListedUnit]) -> list[Unit]:
        """The units under their stored ids, less those that the job has listed before."""
        datasets: dict[str, dict[Source, list[Unit]]] = defaultdict(lambda: defaultdict(list))
        for source, unit, is_named in batch:
            chosen = self._request.dataset if is_named else None
            dataset = chosen or self._dataset_of(source, unit)
            datasets[dataset][source].append(
                unit if dataset == unit.dataset else replace(unit, dataset=dataset)
            )
        matched = []
        for dataset, by_source in datasets.items():
            stored, listed = self._read_for(dataset, by_source), self._listed[dataset]
            for source, units in by_source.items():
                known = [_under_stored_id(source, unit, stored) for unit in units]
                for unit in source.reconcile(known, stored):
                    if unit.id not in listed:
                        listed.add(unit.id)
                        matched.append(unit)
        return matched

    def state_of(self, unit: Unit) -> UnitState | None:
        """For a unit that the last `match` returned."""
        return self._states[unit.dataset].get(unit.id)

    def dropped_columns(self, unit: Unit) -> tuple[str, ...]:
        return self._states[unit.dataset].dropped_columns

    def unlisted(self, source: Source) -> Iterator[tuple[str, UnitState]]:
        """The stored units that the source covers and no source has listed, with their datasets."""
        for dataset in {self._request.dataset or self._moved.get(d, d) for d in source.datasets()}:
            for unit_id, state in self._read(dataset).states.items():
                if unit_id not in self._listed[dataset] and source.covers(state):
                    yield dataset, state

    def _dataset_of(self, source: Source, unit: Unit) -> str:
        former = source.former_dataset(unit)
        if former in (None, unit.dataset) or not (old := self._read(former)).published:
            return unit.dataset
        current = self._read(unit.dataset)
        if unit.id in current.published:
            if state := old.published.get(unit.id):
                self.warnings.append(doubled(state, former, f"{unit.dataset} has the same file"))
            return unit.dataset
        if current.published and unit.id not in old.published:
            return unit.dataset
        self._moved[unit.dataset] = former
        return former

    def _read_for(self, dataset: str, by_source: dict[Source, list[Unit]]) -> StoredUnits:
        """A few single files that the lake knows by id spare it the listing of their dataset."""
        ids = {unit.id for units in by_source.values() for unit in units}
        is_few = len(ids) <= FEW_UNITS and not any(source.datasets() for source in by_source)
        if is_few and dataset not in self._whole:
            stored = self._load(dataset, ids)
            if all(map(stored.is_published, ids)):
                return stored
        return self._read(dataset)

    def _read(self, dataset: str) -> StoredUnits:
        if dataset not in self._whole:
            self._whole[dataset] = self._load(dataset, None)
        return self._whole[dataset]

    def _load(self, dataset: str, only: set[str] | None) -> StoredUnits:
        states = self._lake_writer.dataset_state(dataset, only, self._request.dry_run)
        self._states[dataset] = states
        found = doubles.find(states.units, self._request.to) if states.units else []
        self.warnings += [double.warning for double in found[:1]]
        return StoredUnits(dataset, states, self._job_uris)


def _under_stored_id(source: Source, unit: Unit, stored: StoredUnits) -> Unit:
    stored_id = source.stored_id(unit, stored)
    return unit if stored_id in (None, unit.id) else replace(unit, id=stored_id)

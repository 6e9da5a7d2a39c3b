"""Giving each listed unit the id and the dataset that it already has in the lake."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, count
from typing import NamedTuple

from ingest.core.model import Unit, UnitState
from ingest.core.urls import normalise
from ingest.core.value import replace
from ingest.lake.metadata.catalog import Catalog
from ingest.lake.writer import FEW_UNITS, DatasetState, LakeWriter
from ingest.mirror.request import JobRequest
from ingest.sources.base import Source
from ingest.sources.datasets import DatasetChooser
from ingest.sources.matching import StoredUnits


class ListedUnit(NamedTuple):
    """`is_named` is false for code tables that the job added, which `--dataset` does not move."""

    source: Source
    unit: Unit
    is_named: bool = True


class LakeIndex:
    """What one plan has read of the lake, and which of those units its sources have listed."""

    def __init__(self, lake_writer: LakeWriter, request: JobRequest) -> None:
        self._lake_writer = lake_writer
        self._request = request
        self._job_uris = frozenset(map(normalise, request.sources))
        self._whole: dict[str, StoredUnits] = {}
        self._states: dict[str, DatasetState] = {}
        self.listed: dict[str, set[str]] = defaultdict(set)
        self._defaults = DatasetChooser(self._read)

    def match(self, batch: Sequence[ListedUnit]) -> list[tuple[Unit, UnitState | None]]:
        """The units under their stored ids, less those that the job has listed before."""
        datasets: dict[str, dict[Source, list[Unit]]] = defaultdict(lambda: defaultdict(list))
        for source, unit, is_named in batch:
            chosen = self._request.dataset if is_named else None
            dataset = chosen or self._defaults.of(source, unit)
            datasets[dataset][source].append(
                unit if dataset == unit.dataset else replace(unit, dataset=dataset)
            )
        matched = []
        for dataset, by_source in datasets.items():
            stored, listed = self._read_for(dataset, by_source), self.listed[dataset]
            states = self._states[dataset]
            for source, units in by_source.items():
                known = [_under_stored_id(source, unit, stored) for unit in units]
                for unit in source.reconcile(known, stored):
                    unit = _under_first_id(unit, stored, states)
                    if unit.id not in listed:
                        listed.add(unit.id)
                        matched.append((unit, states.get(unit.id)))
        return matched

    def catalog(self, dataset: str) -> Catalog | None:
        """None if the dataset's units were looked up one by one."""
        return self._states[dataset].units if dataset in self._states else None

    def dropped_columns(self, unit: Unit) -> tuple[str, ...]:
        return self._states[unit.dataset].dropped_columns

    def unlisted(self, source: Source) -> Iterator[tuple[str, UnitState]]:
        """The stored units that the source covers and no source has listed, with their datasets."""
        places = (each for default in source.datasets() for each in self._defaults.places(default))
        for dataset in {self._request.dataset or each for each in places}:
            for state in self._read(dataset).states.values():
                first_id = _first_id(state)
                if first_id not in self.listed[dataset] and source.covers(state):
                    yield dataset, self._states[dataset][first_id]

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
        # Sources know a renamed unit by its new id alone. The first one waits in `listed_as`.
        as_listed = {state.unit_id: state for state in states.values() if not state.listed_as} | {
            state.listed_as: replace(state, unit_id=state.listed_as, listed_as=state.unit_id)
            for state in states.values()
            if state.listed_as and (state.published or state.hold or state.listed_as not in states)
        }
        return StoredUnits(dataset, as_listed, self._job_uris)


def _first_id(as_listed: UnitState) -> str:
    return as_listed.listed_as or as_listed.unit_id


def _under_first_id(unit: Unit, stored: StoredUnits, states: DatasetState) -> Unit:
    """If a renamed unit's first name comes back, that is another unit, and needs another id."""
    if state := stored.states.get(unit.id):
        first_id = _first_id(state)
    else:
        ids = chain([unit.id], (f"{unit.id}#{copy}" for copy in count(2)))
        first_id = next(each for each in ids if each not in states)
    return unit if first_id == unit.id else replace(unit, id=first_id, listed_as=unit.id)


def _under_stored_id(source: Source, unit: Unit, stored: StoredUnits) -> Unit:
    stored_id = source.stored_id(unit, stored)
    return unit if stored_id in (None, unit.id) else replace(unit, id=stored_id)

"""The lake as the pipeline sees it: what is published, and the ways to change that."""

import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import islice

from ingest.core.errors import ConflictError
from ingest.core.model import FetchedFile, Published, Unit, UnitState
from ingest.core.options import ConvertOptions
from ingest.core.value import replace
from ingest.lake.commit import Draft, WritePrecondition
from ingest.lake.maintenance import purge, rebuild
from ingest.lake.maintenance.rebuild import Rebuild
from ingest.lake.marks import Marks
from ingest.lake.metadata import catalog, manifest_store, nesting, opening, repair
from ingest.lake.metadata.catalog import Catalog
from ingest.lake.metadata.manifest import FORMAT_VERSION, Identity, Manifest, Restamp
from ingest.lake.storage import object_keys, open_store
from ingest.lake.storage.base import ABSENT, Store, each

__all__ = ["DatasetState", "LakeWriter", "WritePrecondition"]

# Up to this many units are looked up one by one, if their dataset is more than one listing's page.
FEW_UNITS = 25
ONE_PAGE = 999


class DatasetState(dict[str, UnitState]):
    """Units' states by id, and what planning needs to know of their dataset as a whole.

    `units` is None if they were looked up one by one.
    """

    def __init__(
        self, store: Store, dataset: str, states: Iterable[UnitState], units: Catalog | None = None
    ) -> None:
        super().__init__((state.unit_id, state) for state in states)
        self._store, self._dataset = store, dataset
        self._dropped = _dropped_columns(units) if units else None
        self.units = units

    @property
    def dropped_columns(self) -> tuple[str, ...]:
        """In lower case. It may cost a reading of the dataset, so ask only for a unit to fetch."""
        if self._dropped is None:
            self._dropped = _dropped_columns(catalog.read(self._store, self._dataset))
        return self._dropped


def _dropped_columns(units: Catalog) -> tuple[str, ...]:
    return tuple(
        sorted({name for m in units.manifests for name in m.dropped_columns(units.schemas)})
    )


class LakeWriter(Marks):
    """Holds no state but its connections, so threads may share it."""

    def __init__(self, location: str) -> None:
        self.store = open_store(location)

    def check(self) -> None:
        """Prove that the lake can be written safely, and create or migrate it."""
        mark, token = opening.read_mark(self.store)
        if not mark:
            nesting.check_parents(self.store.location)
        self.store.check()
        opening.prepare(self.store, (mark, token))

    def dataset_state(
        self, dataset: str, only: Collection[str] | None = None, dry_run: bool = False
    ) -> DatasetState:
        """Writes only the index, and what crashed or stopped jobs left undone."""
        nesting.check_case(self.store, dataset)
        if only is not None and not dry_run and self._is_cheaper_singly(dataset, only):
            found = each(self.store, lambda unit_id: self._state(dataset, unit_id), only)
            return DatasetState(self.store, dataset, filter(None, found))
        units = catalog.refresh(self.store, dataset, dry_run)
        if not units.manifests:
            nesting.check_dataset(self.store, dataset)
        if not dry_run:
            purge.catch_up(self.store, units)
        wanted = None if only is None else set(only)
        states = (
            manifest.state(manifest.unit_id not in units.damaged)
            for manifest in units.manifests
            if wanted is None or manifest.unit_id in wanted
        )
        return DatasetState(self.store, dataset, states, units)

    def observe(self, unit: Unit) -> WritePrecondition:
        record = manifest_store.load(self.store, object_keys.manifest_key(unit.dataset, unit.id))
        nothing = WritePrecondition(attempt=secrets.token_hex(8), format_version=FORMAT_VERSION)
        if record.token == ABSENT:
            return nothing
        found = repair.settle(self.store, Identity.of(unit), record=record)
        if not found.exists:
            return nothing
        manifest = found.manifest
        return replace(
            nothing,
            standing=manifest.state(found.intact),
            number=manifest.number,
            converter_version=manifest.current.converter_version if manifest.current else None,
            stem=manifest.stem,
            outputs=manifest.current.outputs if manifest.current else (),
        )

    def draft(
        self,
        unit: Unit,
        precondition: WritePrecondition,
        files: Sequence[FetchedFile],
        options: ConvertOptions,
        converter: int,
        keep_raw: bool,
    ) -> Draft:
        return Draft(self.store, unit, precondition, files, options, converter, keep_raw)

    def restamp(
        self, unit: Unit, precondition: WritePrecondition, files: Sequence[FetchedFile]
    ) -> Published:
        """Record that the published bytes now have another time, address, release or proof."""
        restamp = Restamp(at=datetime.now(UTC), files=tuple(files), release=unit.release)
        assert precondition.published
        wanted = replace(precondition.published, files=restamp.files, release=restamp.release)

        def change(manifest: Manifest | None) -> Manifest:
            current = manifest.current if manifest else None
            if (
                not manifest
                or not current
                or current.published() not in (precondition.published, wanted)
            ):
                raise ConflictError(f"{unit.name} was changed by another writer.")
            if current.published() != wanted:
                manifest = manifest.with_last(current.with_restamp(restamp))
            return manifest.listed(Identity.of(unit)).untroubled()

        manifest_store.update(self.store, Identity.of(unit).key, change)
        return wanted

    def refresh(self, dataset: str) -> Catalog:
        """Read all of a dataset's manifests, and bring its folder and its index up to date."""
        return catalog.refresh(self.store, dataset)

    def purge_dropped_originals(
        self, units: Catalog, published: Collection[str]
    ) -> dict[str, list[str]]:
        """Delete the originals whose columns these units now drop. Warns of what is left."""
        return purge.after_publishing(self.store, units, published)

    def abandon(self, unit: Unit) -> None:
        """Remove the unfinished uploads and temporary files of a writer that was killed."""
        self.store.abandon(Identity.of(unit).tag)

    def outdated(
        self,
        dataset: str | None,
        converter: int,
        changes: Mapping[str, object],
        force: bool,
        dry_run: bool = False,
        may_differ: rebuild.MayDiffer = lambda *_: True,
    ) -> Iterator[Rebuild]:
        """Reads every current object that has no other reason to be converted again."""
        store = opening.open_existing(self.store.location)
        return rebuild.outdated(store, dataset, converter, changes, force, dry_run, may_differ)

    def read_raw(self, sha256: str) -> Iterator[bytes]:
        return self.store.chunks(object_keys.raw_key(sha256))

    def _is_cheaper_singly(self, dataset: str, only: Collection[str]) -> bool:
        if len(only) > FEW_UNITS:
            return False
        return any(
            islice(self.store.objects(object_keys.manifests_of(dataset)), ONE_PAGE, ONE_PAGE + 1)
        )

    def _state(self, dataset: str, unit_id: str) -> UnitState | None:
        record = manifest_store.load(self.store, object_keys.manifest_key(dataset, unit_id))
        if not record.manifest:
            return None
        found = repair.settle(self.store, record.manifest, record=record)
        if not found.exists:
            return None
        purge.catch_up_unit(self.store, found.manifest)
        return found.manifest.state(found.intact)

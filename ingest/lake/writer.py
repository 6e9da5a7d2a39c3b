"""The lake as the pipeline sees it: what is published, and the ways to change that."""

import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import islice

from ingest.errors import ConflictError
from ingest.lake.commit import Draft, WritePrecondition
from ingest.lake.maintenance import dropped_columns, gc, rebuild
from ingest.lake.maintenance.rebuild import Rebuild
from ingest.lake.metadata import catalog, manifest_store, opening, repair
from ingest.lake.metadata.manifest import Identity, Manifest, Restamp
from ingest.lake.reports import schema_changes
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import each
from ingest.model import FetchedFile, Hold, Published, Unit, UnitState
from ingest.options import ConvertOptions
from ingest.value import replace

__all__ = ["Draft", "LakeWriter", "Rebuild", "WritePrecondition"]

# Up to this many units are looked up one by one, if their dataset is more than one listing's page.
FEW_UNITS = 25
ONE_PAGE = 999


class LakeWriter:
    """Holds no state but its connections, so threads may share it."""

    def __init__(self, location: str) -> None:
        self.store = opening.open_store(location)

    def check(self) -> list[str]:
        """Prove that the lake can be written safely, creating it if need be. Returns warnings."""
        is_marked = opening.is_marked(self.store)
        warnings = self.store.check()
        if not is_marked:
            opening.mark(self.store)
        return warnings

    def survey(
        self, dataset: str, only: Collection[str] | None = None, dry_run: bool = False
    ) -> dict[str, UnitState]:
        """By unit id. Writes only the index, and the manifests that crashes left unwritten."""
        if only is not None and not dry_run and self._is_cheaper_singly(dataset, only):
            found = each(self.store, lambda unit_id: self._standing(dataset, unit_id), only)
            return {standing.unit_id: standing for standing in found if standing}
        units = catalog.refresh(self.store, dataset, dry_run)
        wanted = None if only is None else set(only)
        return {
            manifest.unit_id: manifest.standing(manifest.unit_id not in units.damaged)
            for manifest in units.manifests
            if wanted is None or manifest.unit_id in wanted
        }

    def observe(self, unit: Unit) -> WritePrecondition:
        identity = Identity.of(unit)
        record = manifest_store.load(self.store, identity.key)
        stem = record.manifest.stem if record.manifest else None
        stem = stem or manifest_store.claimed_stem(self.store, identity, identity.suggested_stem)
        state = repair.settle(
            self.store, identity, [stem + object_keys.PARQUET] if stem else [], record
        )
        if not (manifest := state.manifest):
            return WritePrecondition(attempt=secrets.token_hex(8))
        return WritePrecondition(
            attempt=secrets.token_hex(8),
            standing=manifest.standing(state.intact),
            number=manifest.number,
            converter_version=manifest.current.converter_version if manifest.current else None,
            stem=manifest.stem,
            tokens={key: stored.token for key, stored in state.objects.items()},
        )

    def draft(
        self,
        unit: Unit,
        seen: WritePrecondition,
        files: Sequence[FetchedFile],
        options: ConvertOptions,
        converter: int,
        keep_raw: bool,
    ) -> Draft:
        return Draft(self.store, unit, seen, files, options, converter, keep_raw)

    def restamp(
        self, unit: Unit, seen: WritePrecondition, files: Sequence[FetchedFile]
    ) -> Published:
        """Record that the published bytes now have another time, address or release."""
        restamp = Restamp(at=datetime.now(UTC), files=tuple(files), release=unit.release)
        assert seen.published
        wanted = replace(seen.published, files=restamp.files, release=restamp.release)

        def change(manifest: Manifest | None) -> Manifest:
            current = manifest.current if manifest else None
            if not manifest or not current or current.published() not in (seen.published, wanted):
                raise ConflictError(f"{unit.name} was changed by another writer.")
            if current.published() != wanted:
                manifest = manifest.with_last(current.with_restamp(restamp))
            return replace(manifest, source=unit.source, hold=None, missing_since=None)

        manifest_store.update(self.store, Identity.of(unit).key, change)
        return wanted

    def hold(self, unit: Unit, reason: str, files: Sequence[FetchedFile] = ()) -> None:
        identity, now = Identity.of(unit), datetime.now(UTC)

        def change(old: Manifest | None) -> Manifest:
            manifest = old or Manifest.blank(identity)
            since = manifest.hold.since if manifest.hold else now
            hold = Hold(reason=reason, since=since, files=tuple(files))
            return replace(manifest, hold=hold, missing_since=None)

        manifest_store.update(self.store, identity.key, change)

    def mark_missing(self, dataset: str, unit_id: str) -> None:
        now = datetime.now(UTC)
        manifest_store.update(
            self.store,
            object_keys.manifest_key(dataset, unit_id),
            lambda old: old and replace(old, missing_since=old.missing_since or now),
        )

    def mark_present(self, dataset: str, unit_id: str) -> None:
        manifest_store.update(
            self.store,
            object_keys.manifest_key(dataset, unit_id),
            lambda old: old and replace(old, hold=None, missing_since=None),
        )

    def drift(self, dataset: str, published_units: Collection[str]) -> dict[str, list[str]]:
        """End a job: update the index, and warn, by unit id, of what these units changed.

        Originals whose columns these units have begun to drop are removed here.
        """
        units, published = catalog.refresh(self.store, dataset), set(published_units)
        warnings = schema_changes.warnings(units, published)
        copies = {
            manifest.unit_id: keys
            for manifest in units.manifests
            if manifest.unit_id in published and (keys := dropped_columns.copies(manifest))
        }
        if copies:
            shared = gc.release(self.store, set().union(*copies.values()))
            if lines := dropped_columns.warnings(units, shared):
                warnings.setdefault(min(copies), []).extend(lines)
        return warnings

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
    ) -> Iterator[Rebuild]:
        """Reads every current object that has no other reason to be converted again."""
        store = opening.open_existing(self.store.location)
        return rebuild.outdated(store, dataset, converter, changes, force, dry_run)

    def read_raw(self, sha256: str) -> Iterator[bytes]:
        return self.store.chunks(object_keys.raw_key(sha256))

    def _is_cheaper_singly(self, dataset: str, only: Collection[str]) -> bool:
        if len(only) > FEW_UNITS:
            return False
        return any(
            islice(self.store.objects(object_keys.manifests_of(dataset)), ONE_PAGE, ONE_PAGE + 1)
        )

    def _standing(self, dataset: str, unit_id: str) -> UnitState | None:
        record = manifest_store.load(self.store, object_keys.manifest_key(dataset, unit_id))
        if not record.manifest:
            return None
        state = repair.settle(self.store, record.manifest, record=record)
        return state.manifest.standing(state.intact) if state.manifest else None

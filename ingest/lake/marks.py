"""What the lake records of a unit between its versions: holds, failures and absences."""

from collections.abc import Sequence
from datetime import UTC, datetime

from ingest.core.model import Failure, FetchedFile, Hold, ReviewTerms, Unit
from ingest.core.urls import without_signatures
from ingest.core.value import replace
from ingest.lake.metadata import manifest_store
from ingest.lake.metadata.manifest import Identity, Manifest
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import Store


class Marks:
    store: Store

    def hold(
        self,
        unit: Unit,
        reason: str,
        files: Sequence[FetchedFile] = (),
        terms: ReviewTerms | None = None,
    ) -> None:
        identity, now = Identity.of(unit), datetime.now(UTC)

        def change(old: Manifest | None) -> Manifest:
            manifest = old or Manifest.blank(identity)
            since = manifest.hold.since if manifest.hold else now
            hold = Hold(reason=reason, since=since, files=tuple(files), terms=terms)
            return replace(manifest, hold=hold, failure=None, missing_since=None)

        manifest_store.update(self.store, identity.key, change)

    def mark_failed(self, unit: Unit, reason: str) -> None:
        identity, now = Identity.of(unit), datetime.now(UTC)

        def change(old: Manifest | None) -> Manifest:
            manifest = old or Manifest.blank(identity)
            since = manifest.failure.since if manifest.failure else now
            failure = Failure(reason=without_signatures(reason), since=since)
            return replace(manifest, hold=None, failure=failure, missing_since=None)

        manifest_store.update(self.store, identity.key, change)

    def mark_missing(self, dataset: str, unit_id: str) -> None:
        now = datetime.now(UTC)
        manifest_store.update(
            self.store,
            object_keys.manifest_key(dataset, unit_id),
            lambda old: old and replace(old, failure=None, missing_since=old.missing_since or now),
        )

    def mark_present(self, dataset: str, unit_id: str) -> None:
        """Record that the origin offers the unit, and that nothing is wrong with it."""
        manifest_store.update(
            self.store,
            object_keys.manifest_key(dataset, unit_id),
            lambda old: old and replace(old, hold=None, failure=None, missing_since=None),
        )

"""What the lake records of a unit between its versions: holds, failures and absences."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from ingest.core.errors import UsageError
from ingest.core.findings import Finding, doubts
from ingest.core.model import Failure, FetchedFile, Hold, Overlap, ReviewTerms, Unit
from ingest.core.urls import without_signatures
from ingest.core.value import replace
from ingest.lake.metadata import manifest_store
from ingest.lake.metadata.manifest import Identity, Manifest
from ingest.lake.reports import holds
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import ANYTHING, Store


class Marks:
    store: Store

    def manifest(self, dataset: str, unit_id: str) -> Manifest | None:
        return manifest_store.load(self.store, object_keys.manifest_key(dataset, unit_id)).manifest

    def hold(
        self,
        unit: Unit,
        findings: Sequence[Finding],
        terms: ReviewTerms | None = None,
        files: Sequence[FetchedFile] = (),
        keep: Sequence[Path] = (),
    ) -> Hold:
        """`keep` has the bytes of `files`, if they may be stored."""
        identity, now = Identity.of(unit), datetime.now(UTC)
        listed = () if files else tuple(replace(file, signed_url=None) for file in unit.files)
        codes = {each.code for each in doubts(findings)}

        def change(manifest: Manifest) -> Manifest:
            old, current = manifest.hold, manifest.current
            hold = Hold(
                reason=holds.reason_of(findings, unit.name, is_published=bool(current)),
                since=old.since if old else now,
                files=tuple(files),
                listed=listed,
                release=unit.release,
                terms=terms,
                findings=tuple(findings),
                kept=bool(keep),
            )
            before = set(current.review.accepted if current else ())
            if old and (old.recurs or old.fingerprint != hold.fingerprint):
                before |= {each.code for each in doubts(old.findings)}
            hold = replace(hold, recurs=bool(codes & before))
            return replace(manifest, hold=hold, failure=None, missing_since=None)

        for file, path in zip(files, keep, strict=False):
            self.store.put(object_keys.raw_key(file.sha256), path, ANYTHING, writer=identity.tag)
        hold = self._mark(unit, change).hold
        assert hold
        return hold

    def accept(self, held: Manifest) -> None:
        """Accept the hold as `held` shows it, and no later one."""

        def change(manifest: Manifest) -> Manifest:
            hold = manifest.hold
            if not (hold and held.hold and hold.fingerprint == held.hold.fingerprint):
                raise UsageError(f"The hold of {held.name} has just changed. Look at it again.")
            return replace(manifest, hold=replace(hold, accepted=True))

        self._change(held.dataset, held.unit_id, change)

    def mark_failed(self, unit: Unit, reason: str) -> None:
        now = datetime.now(UTC)

        def change(manifest: Manifest) -> Manifest:
            since = manifest.failure.since if manifest.failure else now
            failure = Failure(reason=without_signatures(reason), since=since)
            # An acceptance outlives a night on which the origin is down.
            hold = manifest.hold if manifest.hold and manifest.hold.accepted else None
            return replace(manifest, hold=hold, failure=failure, missing_since=None)

        identity = Identity.of(unit)
        manifest_store.update(
            self.store, identity.key, lambda old: change(old or Manifest.blank(identity))
        )

    def mark_missing(self, dataset: str, unit_id: str) -> None:
        """The origin no longer offers what was held or what failed, either."""
        now = datetime.now(UTC)
        self._change(
            dataset,
            unit_id,
            lambda old: replace(old.untroubled(), missing_since=old.missing_since or now),
        )

    def mark_present(self, dataset: str, unit_id: str) -> None:
        """Record that the origin offers the unit, and that nothing is wrong with it."""
        self._change(dataset, unit_id, Manifest.untroubled)

    def mark_withheld(self, unit: Unit, overlap: Overlap) -> None:
        self._mark(unit, lambda old: replace(old.untroubled(), overlap=overlap))

    def mark_overlap(self, dataset: str, unit_id: str, overlap: Overlap) -> None:
        self._change(dataset, unit_id, lambda old: replace(old, overlap=overlap))

    def set_partitions(self, dataset: str, unit_id: str, partitions: Mapping[str, str]) -> None:
        """Its key stays, since readers take partitions from the manifest."""
        self._change(dataset, unit_id, lambda old: replace(old, partitions=dict(partitions)))

    def add_notes(self, unit: Manifest, notes: Sequence[Finding]) -> None:
        """To the version that `unit` shows as current, if it still is."""

        def change(manifest: Manifest) -> Manifest:
            version = manifest.current
            if not (version and unit.current and version.commit == unit.current.commit):
                return manifest
            findings = tuple(dict.fromkeys([*version.review.findings, *notes]))
            review = replace(version.review, findings=findings)
            return manifest.with_last(replace(version, review=review))

        self._change(unit.dataset, unit.unit_id, change)

    def _mark(self, unit: Unit, change: Callable[[Manifest], Manifest]) -> Manifest:
        """For a unit that the origin offers, and that the lake may not know yet."""
        identity = Identity.of(unit)
        manifest, _ = manifest_store.update(
            self.store,
            identity.key,
            lambda old: change(
                replace(
                    old or Manifest.blank(identity), listed_as=unit.listed_as, source=unit.source
                )
            ),
        )
        assert manifest
        return manifest

    def _change(self, dataset: str, unit_id: str, change: Callable[[Manifest], Manifest]) -> None:
        key = object_keys.manifest_key(dataset, unit_id)
        manifest_store.update(self.store, key, lambda old: old and change(old))

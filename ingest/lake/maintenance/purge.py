"""Removing what a unit no longer keeps: the copies of a dropped column, and repeated files.

A job may be stopped between a commit and its purge. So the debt is worked out from the manifests
by every later run, and the index remembers which versions have been seen to.
"""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta
from functools import partial

from ingest.core.findings import doubts, texts
from ingest.core.value import replace
from ingest.lake.maintenance import dropped_columns, references, trash
from ingest.lake.metadata import catalog, manifest_store
from ingest.lake.metadata.catalog import Catalog
from ingest.lake.metadata.manifest import Manifest, without_text
from ingest.lake.storage.base import Store, each

# A query that began before a file was replaced may still be reading it.
LONGEST_QUERY = timedelta(hours=1)


def catch_up(store: Store, units: Catalog) -> set[str]:
    """Makes no request unless a purge is owed. Returns the copies that other units still need."""
    unseen = [
        m for m in units.manifests if m.versions and m.versions[-1].commit not in units.purged
    ]
    if not (owed := [manifest for manifest in unseen if _drops(manifest) or _unkept(manifest)]):
        return set()
    shared = _release(store, owed)
    if any(manifest.held_keys for manifest in owed):
        catalog.refresh(store, units.dataset)
    catalog.note_purged(store, units, {manifest.versions[-1].commit for manifest in owed})
    return shared


def catch_up_unit(store: Store, manifest: Manifest) -> None:
    """For a run that reads no index. It looks only at a unit that once had more columns."""
    if _drops(manifest) and len({v.options.drop_columns for v in manifest.versions}) > 1:
        _release(store, [manifest])


def without_held_bytes(manifest: Manifest) -> Manifest:
    """The hold stands, but what it kept and what its findings quote may be dropped values."""
    if not (manifest.hold and manifest.hold.kept):
        return manifest
    findings = without_text(manifest.hold.findings)
    reason = " ".join(texts(doubts(findings))) or manifest.hold.reason
    hold = replace(manifest.hold, kept=False, findings=findings, reason=reason)
    return replace(manifest, hold=hold)


def after_publishing(
    store: Store, units: Catalog, published: Collection[str]
) -> dict[str, list[str]]:
    """Purge, and warn under the id of one published unit of where dropped values remain."""
    shared = catch_up(store, units)
    dropping = [
        manifest.unit_id
        for manifest in units.manifests
        if manifest.unit_id in published
        and manifest.current
        and manifest.current.options.drop_columns
    ]
    lines = dropped_columns.warnings(units, shared) if dropping else []
    return {min(dropping): lines} if lines else {}


def leftovers(store: Store, manifests: Iterable[Manifest]) -> list[str]:
    """The keys that a purge would remove. It writes nothing."""
    if not (keys := dropped_columns.copies(manifests)):
        return []
    found = {stored.key: stored.key for stored in filter(None, each(store, store.stat, keys))}
    found |= trash.copies_of(store, keys)
    if not found:
        return []
    needed = references.needed_now(store)
    return [place for place, key in found.items() if key not in needed]


def _drops(manifest: Manifest) -> bool:
    return any(version.options.drop_columns for version in manifest.versions)


def _unkept(manifest: Manifest) -> list[str]:
    """The files of past versions that were damaged, or said only what a later one says."""
    if len(manifest.versions) < 2:
        return []
    age = datetime.now(UTC) - manifest.versions[-1].published_at
    if age < LONGEST_QUERY and not _drops(manifest):
        return []
    return [key for old in manifest.versions[:-1] if not old.archived for key in old.places]


def _release(store: Store, manifests: Collection[Manifest]) -> set[str]:
    for manifest in manifests:
        if _drops(manifest) and manifest.held_keys:
            manifest_store.update(store, manifest.key, lambda old: old and without_held_bytes(old))
    keys = dropped_columns.copies(manifests).union(*map(_unkept, manifests))
    objects = list(filter(None, each(store, store.stat, keys)))
    if not objects and not trash.copies_of(store, keys):
        return set()
    needed = references.needed_now(store)
    unused = [stored for stored in objects if stored.key not in needed]
    removed = trash.remove(store, unused, partial(references.needed_now, store), urgent=keys)
    return {stored.key for stored in objects} - {stored.key for stored in removed}

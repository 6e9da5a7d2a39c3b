"""Removing the originals and copies that still hold a column which their unit now drops.

A job may be stopped between a commit and its purge. So the debt is worked out from the manifests
by every later run, and the index remembers which versions have been seen to.
"""

from collections.abc import Collection, Iterable
from functools import partial

from ingest.lake.maintenance import dropped_columns, references, trash
from ingest.lake.metadata import catalog
from ingest.lake.metadata.catalog import Catalog
from ingest.lake.metadata.manifest import Manifest
from ingest.lake.storage.base import Store, each


def catch_up(store: Store, units: Catalog) -> set[str]:
    """Makes no request unless a purge is owed. Returns the copies that other units still need."""
    owed = [m for m in units.manifests if _drops(m) and m.versions[-1].commit not in units.purged]
    if not owed:
        return set()
    shared = _release(store, dropped_columns.copies(owed))
    catalog.note_purged(store, units, {manifest.versions[-1].commit for manifest in owed})
    return shared


def catch_up_unit(store: Store, manifest: Manifest) -> None:
    """For a run that reads no index. It looks only at a unit that once had more columns."""
    if _drops(manifest) and len({v.options.drop_columns for v in manifest.versions}) > 1:
        _release(store, dropped_columns.copies([manifest]))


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
    needed = references.needed(catalog.read(store, name) for name in catalog.datasets(store))
    return [place for place, key in found.items() if key not in needed]


def _drops(manifest: Manifest) -> bool:
    return any(version.options.drop_columns for version in manifest.versions)


def _release(store: Store, keys: Collection[str]) -> set[str]:
    objects = list(filter(None, each(store, store.stat, keys)))
    if not objects and not trash.copies_of(store, keys):
        return set()
    needed = references.needed_now(store)
    unused = [stored for stored in objects if stored.key not in needed]
    removed = trash.remove(store, unused, partial(references.needed_now, store), urgent=keys)
    return {stored.key for stored in objects} - {stored.key for stored in removed}

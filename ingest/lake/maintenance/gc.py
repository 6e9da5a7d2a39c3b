"""Letting old versions go, and removing the objects that no version needs."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from functools import partial

from ingest.core.value import Value, replace
from ingest.lake.maintenance import dropped_columns, purge, references, stored_secrets, trash
from ingest.lake.metadata import catalog, manifest_store, nesting, opening
from ingest.lake.metadata.catalog import Catalog
from ingest.lake.metadata.manifest import Manifest, Version
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import Store, each


class Retention(Value):
    """A version stays if any stated rule keeps it. With no rule, every version stays."""

    versions: int | None = None
    days: float | None = None
    purge_dropped: bool = False
    purge_secrets: bool = False
    grace: timedelta = timedelta(hours=24)


class Collected(Value):
    versions: int
    removed: tuple[str, ...]
    bytes: int
    unfinished: int
    warnings: tuple[str, ...]
    inner_lakes: tuple[str, ...] = ()
    secrets: int = 0


def collect(store: Store, retention: Retention, dry_run: bool = False) -> Collected:
    now = datetime.now(UTC)
    if not dry_run:
        opening.prepare(store)
    secrets = _purge_secrets(store, dry_run) if retention.purge_secrets else 0
    # Listed before the manifests are read, so that nothing published meanwhile looks unused.
    folders = (object_keys.RAW, object_keys.DATA, object_keys.PAST)
    objects = [stored for folder in folders for stored in store.objects(folder)]
    catalogs = opening.refresh_all(store, dry_run)
    expired = sum(_expire(store, units, retention, now, dry_run) for units in catalogs)

    needed, known = references.needed(catalogs), references.known(catalogs)
    cutoff = now - retention.grace
    unused = [
        stored
        for stored in objects
        if stored.key not in needed
        and (stored.key in known or stored.modified < cutoff.timestamp())
    ]
    warnings = []
    if any(units.unreadable for units in catalogs) or any(store.objects(object_keys.DAMAGED)):
        unused = []
        warnings.append(
            "No object was removed, because a manifest is or was unreadable and its versions are "
            f"not known. Run `ingest verify`, and empty {object_keys.DAMAGED} when you are done "
            "with it."
        )
    elif not dry_run:
        manifests = [manifest for units in catalogs for manifest in units.manifests]
        urgent = dropped_columns.copies(manifests).union(*(m.once_kept for m in manifests))
        unused = trash.remove(store, unused, partial(references.needed_now, store), cutoff, urgent)
    inner_lakes = nesting.inner_lakes(store)
    return Collected(
        versions=expired,
        removed=tuple(sorted(stored.key for stored in unused)),
        bytes=sum(stored.size for stored in unused),
        unfinished=store.sweep(cutoff, dry_run, spare=inner_lakes),
        warnings=tuple(warnings),
        inner_lakes=tuple(inner_lakes),
        secrets=secrets,
    )


def _purge_secrets(store: Store, dry_run: bool) -> int:
    catalogs = opening.refresh_all(store, dry_run)
    found = [m for units in catalogs for m in units.manifests if stored_secrets.has_secret(m)]
    if not dry_run:
        list(each(store, partial(stored_secrets.remove, store), found))
    return len(found)


def _expire(store: Store, units: Catalog, retention: Retention, now: datetime, dry: bool) -> int:
    exposed = dropped_columns.exposure(units).commits if retention.purge_dropped else set()
    drops = any(m.current and m.current.options.drop_columns for m in units.manifests)
    total, before = 0, list(units.manifests)
    for position, manifest in enumerate(before):
        commits = {
            version.commit
            for version in manifest.versions
            if (version.raw or version.archived)
            and version is not manifest.current
            and (version.commit in exposed or not _is_kept(manifest, version, retention, now))
        }
        total += len(commits)
        change = partial(_without, commits, retention.purge_dropped and drops)
        units.manifests[position] = change(manifest) or manifest
        if not dry and units.manifests[position] != manifest:
            manifest_store.update(store, manifest.key, change)
    if not dry and units.manifests != before:
        catalog.refresh(store, units.dataset)  # The index has a copy of each finding.
    return total


def _is_kept(manifest: Manifest, version: Version, retention: Retention, now: datetime) -> bool:
    if retention.versions is None and retention.days is None:
        return True
    later = [one for one in manifest.versions if one.number > version.number]
    ended = version.retired_at or later[0].published_at
    return len(later) < (retention.versions or 0) or (
        retention.days is not None and now - ended < timedelta(days=retention.days)
    )


def _without(commits: Collection[str], purges: bool, manifest: Manifest | None) -> Manifest | None:
    """The record of a version stays for good, so that it can still be cited."""
    if not manifest:
        return None
    versions = []
    for old in manifest.versions:
        version = replace(old, raw=False, archived=False) if old.commit in commits else old
        is_gone = old is not manifest.current and not (version.raw or version.archived)
        versions.append(version.without_quotes() if purges and is_gone else version)
    manifest = replace(manifest, versions=tuple(versions))
    return purge.without_held_bytes(manifest) if purges else manifest

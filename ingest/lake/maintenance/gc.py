"""Letting old versions go, and removing the objects that no version needs."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from functools import partial

from ingest.core.value import Value, replace
from ingest.lake.maintenance import dropped_columns, references, trash
from ingest.lake.metadata import manifest_store, nesting
from ingest.lake.metadata.catalog import Catalog
from ingest.lake.metadata.manifest import Manifest, Version
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import Store


class Retention(Value):
    """A version stays if any stated rule keeps it. With no rule, every version stays."""

    versions: int | None = None
    days: float | None = None
    purge_dropped: bool = False
    grace: timedelta = timedelta(hours=24)


class Collected(Value):
    versions: int
    removed: tuple[str, ...]
    bytes: int
    unfinished: int
    warnings: tuple[str, ...]
    inner_lakes: tuple[str, ...] = ()


def collect(store: Store, retention: Retention, dry_run: bool = False) -> Collected:
    now = datetime.now(UTC)
    # Listed before the manifests are read, so that nothing published meanwhile looks unused.
    objects = [*store.objects(object_keys.RAW), *store.objects(object_keys.PAST)]
    catalogs = references.refresh_all(store, dry_run)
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
        urgent = dropped_columns.copies(m for units in catalogs for m in units.manifests)
        unused = trash.remove(store, unused, partial(references.needed_now, store), cutoff, urgent)
    inner_lakes = nesting.inner_lakes(store)
    return Collected(
        versions=expired,
        removed=tuple(sorted(stored.key for stored in unused)),
        bytes=sum(stored.size for stored in unused),
        unfinished=store.sweep(cutoff, dry_run, spare=inner_lakes),
        warnings=tuple(warnings),
        inner_lakes=tuple(inner_lakes),
    )


def _expire(store: Store, units: Catalog, retention: Retention, now: datetime, dry: bool) -> int:
    exposed = dropped_columns.exposure(units).commits if retention.purge_dropped else set()
    total = 0
    for position, manifest in enumerate(units.manifests):
        commits = {
            version.commit
            for version in manifest.versions
            if (version.raw or version.archived)
            and version is not manifest.current
            and (version.commit in exposed or not _is_kept(manifest, version, retention, now))
        }
        if commits:
            total += len(commits)
            units.manifests[position] = _without(commits, manifest) or manifest
            if not dry:
                manifest_store.update(store, manifest.key, partial(_without, commits))
    return total


def _is_kept(manifest: Manifest, version: Version, retention: Retention, now: datetime) -> bool:
    if retention.versions is None and retention.days is None:
        return True
    later = [one for one in manifest.versions if one.number > version.number]
    ended = version.retired_at or later[0].published_at
    return len(later) < (retention.versions or 0) or (
        retention.days is not None and now - ended < timedelta(days=retention.days)
    )


def _without(commits: Collection[str], manifest: Manifest | None) -> Manifest | None:
    """The record of a version stays for good, so that it can still be cited."""
    return manifest and replace(
        manifest,
        versions=tuple(
            replace(version, raw=False, archived=False) if version.commit in commits else version
            for version in manifest.versions
        ),
    )

"""Which originals and past versions the manifests refer to."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

from ingest.core.errors import UsageError
from ingest.lake.metadata import catalog, nesting
from ingest.lake.metadata.catalog import Catalog
from ingest.lake.metadata.footer import examine
from ingest.lake.metadata.manifest import Manifest, Version
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import Store, each


def known(catalogs: Iterable[Catalog]) -> set[str]:
    """The keys of every version, kept or not."""
    return {key for _, v in _versions(catalogs) for key in (*v.raw_keys, *v.past_keys)}


def needed(catalogs: Iterable[Catalog]) -> set[str]:
    keys: set[str] = set()
    for manifest, version in _versions(catalogs):
        if version.raw:
            keys.update(version.raw_keys)
        # A current version is copied to the past just before it is replaced.
        if manifest.keeps_parquet(version):
            keys.update(version.past_keys)
    return keys


def needed_now(store: Store) -> set[str]:
    return needed(refresh_all(store))


def refresh_all(store: Store, dry_run: bool = False) -> list[Catalog]:
    """Every dataset, also one whose first commit has shown its data but has no manifest yet."""
    catalogs = {name: catalog.refresh(store, name, dry_run) for name in catalog.datasets(store)}
    recorded = {key for units in catalogs.values() for m in units.manifests for key in m.data_keys}
    for found in each(store, partial(examine, store), _data_keys(store) - recorded):
        name = found and found.footer and found.is_at_home and found.footer.unit.dataset
        if name and name not in catalogs:
            catalogs[name] = catalog.refresh(store, name, dry_run)
    return list(catalogs.values())


def _data_keys(store: Store) -> set[str]:
    keys: set[str] = set()
    for folder in {f"{name}/" for name in store.folders("")} - {object_keys.METADATA_PREFIX}:
        with suppress(UsageError):  # Such as lost+found, which only root may read.
            keys.update(stored.key for stored in store.objects(folder))
    theirs = tuple(f"{lake}/" for lake in nesting.lakes_among(keys))
    return {key for key in keys if key.endswith(object_keys.PARQUET) and not key.startswith(theirs)}


def _versions(catalogs: Iterable[Catalog]) -> Iterator[tuple[Manifest, Version]]:
    return ((m, version) for units in catalogs for m in units.manifests for version in m.versions)

"""Which originals and files the manifests refer to."""

from collections.abc import Iterable

from ingest.lake.metadata import catalog
from ingest.lake.metadata.catalog import Catalog
from ingest.lake.storage.base import Store


def known(catalogs: Iterable[Catalog]) -> set[str]:
    """The keys of every version and hold, kept or not."""
    keys: set[str] = set()
    for manifest in (manifest for units in catalogs for manifest in units.manifests):
        keys.update(manifest.once_kept)
        for version in manifest.versions:
            keys.update(version.raw_keys, version.parquet_keys)
    return keys


def needed(catalogs: Iterable[Catalog]) -> set[str]:
    keys: set[str] = set()
    for manifest in (manifest for units in catalogs for manifest in units.manifests):
        keys.update(manifest.held_keys)
        for version in manifest.versions:
            keys.update(version.raw_keys if version.raw else ())
            if manifest.keeps_parquet(version):
                # A migration may be copying the files of format 1 just now.
                is_old = manifest.format_version == 1
                keys.update(version.parquet_keys if is_old else version.places)
    return keys


def needed_now(store: Store) -> set[str]:
    return needed(catalog.read(store, name) for name in catalog.datasets(store))

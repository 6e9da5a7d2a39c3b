"""Which originals and past versions the manifests refer to."""

from collections.abc import Iterable, Iterator

from ingest.lake.metadata import catalog
from ingest.lake.metadata.catalog import Catalog
from ingest.lake.metadata.manifest import Manifest, Version
from ingest.lake.storage.base import Store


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
    return needed(catalog.refresh(store, name) for name in catalog.datasets(store))


def _versions(catalogs: Iterable[Catalog]) -> Iterator[tuple[Manifest, Version]]:
    return ((m, version) for units in catalogs for m in units.manifests for version in m.versions)

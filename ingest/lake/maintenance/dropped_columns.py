"""Where the values of dropped columns still are, after a mirror has begun to drop them."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from ingest.core.model import same_bytes
from ingest.core.text import plural
from ingest.lake.metadata.catalog import Catalog
from ingest.lake.metadata.manifest import Manifest, dropped


class Exposure(NamedTuple):
    """The past versions, by commit, and the current units that hold a dropped column."""

    columns: set[str]
    commits: set[str]
    units: set[str]


def exposure(units: Catalog) -> Exposure:
    """A column counts as dropped if any current version of the dataset drops it."""
    unwanted = {name for m in units.manifests if m.current for name in dropped(m.current.options)}
    holding = {
        schema_id: names
        for schema_id, schema in units.schemas.items()
        if (names := {name for name, _ in schema if name.casefold() in unwanted})
    }
    found = Exposure(set(), set(), set())
    for manifest in units.manifests:
        for version in manifest.versions:
            names = {name for one in version.outputs for name in holding.get(one.schema_id, ())}
            if names and version is manifest.current:
                found.units.add(manifest.unit_id)
            elif names and (version.raw or version.archived):
                found.commits.add(version.commit)
            else:
                continue
            found.columns.update(names)
    return found


def copies(manifests: Iterable[Manifest]) -> set[str]:
    """Where the bytes that were converted without some columns may lie with all of them."""
    keys: set[str] = set()
    for manifest in manifests:
        for version in manifest.versions:
            if version.options.drop_columns:
                keys.update(version.raw_keys, manifest.once_kept)
                for twin in manifest.versions:
                    if same_bytes(twin.files, version.files) and not manifest.keeps_parquet(twin):
                        keys.update(twin.parquet_keys)
    return keys


def warnings(units: Catalog, shared: Collection[str]) -> list[str]:
    """`shared` are the copies that could not be removed."""
    found = exposure(units)
    still = f"The dropped {', '.join(sorted(found.columns))} can still be read in"
    lines = []
    if found.commits:
        lines.append(
            f"{still} {plural(len(found.commits), 'past version')} of {units.dataset}. "
            "`ingest gc LAKE --purge-dropped` removes those versions for good."
        )
    if found.units:
        lines.append(
            f"{still} {plural(len(found.units), 'current unit')} of {units.dataset}. "
            "Convert them again with --drop-columns, by `ingest run` or `ingest rebuild`, or "
            "retire them with `ingest rm`; then run `ingest gc LAKE --purge-dropped`."
        )
    if shared:
        lines.append(
            f"The dropped columns can still be read in {plural(len(shared), 'original')}, such as "
            f"{min(shared)}, kept for another mirror of the same bytes. Drop them there too."
        )
    return lines

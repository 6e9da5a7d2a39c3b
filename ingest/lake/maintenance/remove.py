"""Taking units out of the current data. Their history stays."""

import os
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import partial

from ingest.core.errors import UsageError
from ingest.core.model import UnitState
from ingest.core.paths import as_typed
from ingest.core.value import replace
from ingest.lake.metadata import catalog, manifest_store, opening, repair
from ingest.lake.metadata.manifest import Manifest
from ingest.lake.storage.base import Store, despite_races, each

Covers = Callable[[str, UnitState], bool]


def choose(store: Store, dataset: str, sources: Sequence[str], covers: Covers) -> list[Manifest]:
    """The units that `sources` name, or all. `covers` knows spellings that the lake does not."""
    (name,) = catalog.select(store, dataset)
    units = [m for m in catalog.read(store, name).manifests if m.data_keys or m.hold or m.failure]
    chosen: dict[str, Manifest] = {}
    for source in sources:
        found = [m for m in units if _is_named(m, source) or covers(source, m.state(True))]
        if not found:
            raise UsageError(
                f"No current unit of {name} matches {source!r}, so nothing was retired. "
                "Give a source or key as `ingest ls` shows it, a file's name, or a glob."
            )
        chosen |= {manifest.unit_id: manifest for manifest in found}
    return list(chosen.values()) if sources else units


def retire(store: Store, manifests: Sequence[Manifest]) -> None:
    """A unit that has gained a version since its manifest was read is left as it is."""
    opening.prepare(store)
    list(each(store, lambda m: despite_races(m.name, partial(_retire, store, m)), manifests))
    for dataset in {manifest.dataset for manifest in manifests}:
        catalog.refresh(store, dataset)


def _is_named(manifest: Manifest, source: str) -> bool:
    names = [manifest.unit_id, manifest.name, manifest.source, *manifest.data_keys]
    for file in manifest.current.restamped().files if manifest.current else ():
        names += [file.name, file.url, as_typed(file.url)]
    paths = os.path.abspath(source), os.path.realpath(source)  # noqa: PTH100
    spellings = {source, *(path.replace(os.sep, "/") for path in paths)}
    return any(
        name == one or fnmatchcase(name, one) or name.startswith(f"{one.rstrip('/')}/")
        for name in names
        for one in spellings
        if one.strip("/")
    )


def _retire(store: Store, unit: Manifest) -> None:
    found = repair.settle(store, unit)
    if found.manifest.number != unit.number:
        return
    manifest = found.manifest.untroubled()
    if current := manifest.current:
        now = max(datetime.now(UTC), current.published_at)
        manifest = manifest.with_last(replace(current, retired_at=now, archived=found.intact))
    manifest_store.save(store, manifest, found.record)
    for stored in found.seen.values():
        store.delete(stored.key, stored.token)

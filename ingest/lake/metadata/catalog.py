"""All of a dataset's manifests at once, from two listings and a disposable index.

The index only saves reads. An entry counts while the listing shows the token it was made from.
"""

import gzip
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property, partial
from typing import NamedTuple

from pydantic import Field

from ingest.core.errors import IngestError, UsageError
from ingest.core.value import Value, replace
from ingest.lake.metadata import folder, manifest_store, repair, schema_file
from ingest.lake.metadata.footer import examine
from ingest.lake.metadata.manifest import FORMAT_VERSION, Identity, Manifest, Schema
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import ANYTHING, GoneError, Store, Stored, each, together

_MOST_TIDIES = 4


class _Entry(NamedTuple):
    token: str
    manifest: Manifest


class _Index(Value):
    """Manifests by key, less their schemas, which most of them share.

    `hashed` has the token of each object that was touched but found to have its SHA-256, and
    `foreign` that of each file that Ingest did not write. `purged` has the commits after
    which the originals and files that their units no longer keep have been removed.
    """

    format_version: int = 0
    entries: dict[str, _Entry] = Field(default_factory=dict)
    schemas: dict[str, Schema] = Field(default_factory=dict)
    hashed: dict[str, str] = Field(default_factory=dict)
    foreign: dict[str, str] = Field(default_factory=dict)
    purged: frozenset[str] = frozenset()


@dataclass
class Catalog:
    """`manifests` lack their own `schemas`; `damaged` has the ids of units not intact."""

    dataset: str
    manifests: list[Manifest] = field(default_factory=list)
    schemas: dict[str, Schema] = field(default_factory=dict)
    damaged: set[str] = field(default_factory=set)
    unreadable: list[str] = field(default_factory=list)
    purged: frozenset[str] = frozenset()
    schema_files: list[str] = field(default_factory=list)
    is_as_indexed: bool = False

    @property
    def folder(self) -> folder.VisibleFolder:
        sound = (manifest for manifest in self.manifests if manifest.unit_id not in self.damaged)
        return folder.VisibleFolder(self.dataset, sound, self.schemas)


def datasets(store: Store) -> list[str]:
    return sorted(map(object_keys.dataset_of, store.folders(object_keys.MANIFESTS)))


def nested_folders(store: Store, dataset: str) -> tuple[str, ...]:
    return tuple(f"{name}/" for name in datasets(store) if name.startswith(f"{dataset}/"))


def select(store: Store, dataset: str | None) -> list[str]:
    """The dataset that a user named, or all of them."""
    known = datasets(store)
    if dataset is None:
        return known
    if (name := dataset.strip("/")) in known:
        return [name]
    raise unknown_dataset(dataset, known)


def unknown_dataset(name: str, known: Collection[str]) -> UsageError:
    close = get_close_matches(name.lower(), known, n=3) or sorted(known)[:10]
    hint = f"It has {', '.join(close)}." if close else "It is empty."
    return UsageError(f"The lake has no dataset {name!r}. {hint} `ingest ls` lists them all.")


def read(store: Store, dataset: str, thorough: bool = False) -> Catalog:
    """For readers: writes nothing. Unless `thorough`, an object of the recorded size is trusted."""
    return _CatalogReader(store, dataset, thorough, writing=False).run()


def refresh(store: Store, dataset: str, dry_run: bool = False) -> Catalog:
    """For writers: brings the visible folder in line with the manifests, and saves the index."""

    def look() -> Catalog:
        return _CatalogReader(store, dataset, thorough=True, writing=not dry_run).run()

    is_quiet = True
    for _ in range(0 if dry_run else _MOST_TIDIES):
        units = look()
        is_quiet = is_quiet and units.is_as_indexed
        if not units.folder.tidy(store, units.schema_files, is_quiet):
            return units
    return look()  # If another job keeps adding files, that one tidies when it ends.


def note_purged(store: Store, units: Catalog, commits: Collection[str]) -> None:
    """Spare later runs from looking for these versions' originals again."""
    latest = {manifest.versions[-1].commit for manifest in units.manifests if manifest.versions}
    units.purged = units.purged.union(commits) & latest
    index = _load_index(store, units.dataset)
    _save_index(store, units.dataset, replace(index, purged=units.purged))


class _CatalogReader:
    def __init__(self, store: Store, dataset: str, thorough: bool, writing: bool) -> None:
        self._store = store
        self._dataset = dataset
        self._thorough = thorough
        self._writing = writing
        self._catalog = Catalog(dataset)
        self._entries: dict[str, _Entry] = {}
        self._hashed: dict[str, str] = {}
        self._foreign: dict[str, str] = {}

    def run(self) -> Catalog:
        store, catalog = self._store, self._catalog
        prefixes = [object_keys.manifests_of(self._dataset), f"{self._dataset}/"]
        self._old, listings = together(
            store,
            lambda: _load_index(store, self._dataset),
            lambda: list(each(store, self._list, prefixes)),
        )
        listed, self._objects = listings
        catalog.schemas.update(self._old.schemas)
        catalog.purged = self._old.purged
        self._read_manifests(listed)
        manifests = {key: entry.manifest for key, entry in self._entries.items()}
        doubts = self._find_strays(manifests.values())
        for key, manifest in manifests.items():
            if key not in doubts and not self._looks_intact(manifest):
                doubts[key] = (manifest, [])
        for key, state in zip(doubts, each(store, self._look, doubts.values()), strict=True):
            if state and state.exists:
                manifests[key] = self._note(key, state)
        catalog.unreadable = [key for key in catalog.unreadable if key not in self._entries]
        catalog.manifests = sorted(manifests.values(), key=lambda one: one.stem or one.name)
        catalog.is_as_indexed = self._entries == self._old.entries
        if self._writing:
            self._update_index()
        return catalog

    def _list(self, prefix: str) -> dict[str, Stored]:
        ending = ".json" if prefix.startswith(object_keys.METADATA_PREFIX) else object_keys.PARQUET
        return {one.key: one for one in self._store.objects(prefix) if one.key.endswith(ending)}

    def _read_manifests(self, listed: Mapping[str, Stored]) -> None:
        changed = []
        for key, stored in listed.items():
            entry = self._old.entries.get(key)
            if entry and entry.token == stored.token:
                self._entries[key] = entry
            else:
                changed.append(stored)
        loaded = each(self._store, partial(manifest_store.load_listed, self._store), changed)
        for (key, *_), record in zip(changed, loaded, strict=True):
            if record.manifest:
                self._entries[key] = _Entry(record.token, self._slim(record.manifest))
            elif record.unreadable:
                self._catalog.unreadable.append(key)

    def _slim(self, manifest: Manifest) -> Manifest:
        self._catalog.schemas.update(manifest.schemas)
        return replace(manifest, schemas={})

    def _looks_intact(self, manifest: Manifest) -> bool:
        for key, output in manifest.visible.items():
            stored, shown = self._objects.get(key), output.shown
            if not stored or stored.size != shown.bytes:
                return False
            if stored.token != shown.token and (self._thorough or self._was_archived(manifest)):
                if self._old.hashed.get(shown.sha256) != stored.token:
                    return False
                self._hashed[shown.sha256] = stored.token
        return not (manifest.intent or (self._writing and manifest.format_version < FORMAT_VERSION))

    def _was_archived(self, manifest: Manifest) -> bool:
        """Format 1 did that first, and may then have shown another file of the same size."""
        return manifest.format_version == 1 and manifest.versions[-1].past_keys[0] in self._past

    @cached_property
    def _past(self) -> set[str]:
        return {stored.key for stored in self._store.objects(object_keys.PAST)}

    def _find_strays(self, manifests: Iterable[Manifest]) -> dict[str, tuple[Identity, list[str]]]:
        """Objects that no manifest names, by the manifest that their footers point to."""
        strays = self._objects.keys() - {key for one in manifests for key in one.data_keys}
        if not all(map(schema_file.is_schema_file, strays)):
            nested = nested_folders(self._store, self._dataset)
            strays = {key for key in strays if not key.startswith(nested)}
        self._catalog.schema_files = sorted(filter(schema_file.is_schema_file, strays))
        strays -= {*self._catalog.schema_files}
        self._foreign = {
            key: token
            for key, token in self._old.foreign.items()
            if key in strays and self._objects[key].token == token
        }
        owners: dict[str, Identity] = {}
        keys = defaultdict(list)
        unknown = sorted(strays - self._foreign.keys())
        for found in filter(None, each(self._store, lambda k: examine(self._store, k), unknown)):
            if found.footer and found.is_at_home and found.footer.unit.dataset == self._dataset:
                owners[found.footer.unit.key] = found.footer.unit
                keys[found.footer.unit.key].append(found.stored.key)
            else:
                self._foreign[found.stored.key] = found.stored.token
        return {key: (unit, keys[key]) for key, unit in owners.items()}

    def _look(self, doubt: tuple[Identity, list[str]]) -> repair.Inspection | None:
        if self._writing:
            return repair.settle(self._store, *doubt)
        with suppress(GoneError):  # A writer is at work: the manifest as read will do.
            return repair.inspect(self._store, *doubt)
        return None

    def _note(self, key: str, state: repair.Inspection) -> Manifest:
        manifest = self._slim(state.manifest)
        if self._writing:
            self._entries[key] = _Entry(state.record.token, manifest)
        if not state.intact:
            self._catalog.damaged.add(manifest.unit_id)
        for place, output in manifest.visible.items():
            if place in state.shown and state.seen[place].token != output.shown.token:
                self._hashed[output.shown.sha256] = state.seen[place].token
        return manifest

    def _update_index(self) -> None:
        old = self._old
        has_same_objects = (self._hashed, self._foreign) == (old.hashed, old.foreign)
        if self._catalog.is_as_indexed and has_same_objects:
            return
        index = _Index.model_construct(
            format_version=FORMAT_VERSION,
            entries=self._entries,
            schemas=self._catalog.schemas,
            hashed=self._hashed,
            foreign=self._foreign,
            purged=old.purged,
        )
        _save_index(self._store, self._dataset, index)


def _load_index(store: Store, dataset: str) -> _Index:
    if found := store.read(object_keys.index_key(dataset)):
        with suppress(ValueError, OSError, EOFError, zlib.error):
            index = _Index.model_validate_json(gzip.decompress(found[0]))
            if index.format_version == FORMAT_VERSION:
                return index
            if index.format_version == 1:
                entries = {
                    key: _Entry(token, manifest_store.of_format_1(manifest))
                    for key, (token, manifest) in index.entries.items()
                }
                return replace(index, entries=entries)
    return _Index()


def _save_index(store: Store, dataset: str, index: _Index) -> None:
    body = gzip.compress(index.model_dump_json(exclude_defaults=True).encode(), 1)
    with suppress(IngestError):  # Without it the next read is only slower.
        store.put(object_keys.index_key(dataset), body, ANYTHING, durable=False)

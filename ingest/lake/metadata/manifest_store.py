"""Reading and conditionally writing manifests, and the claims that keep keys apart."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from pydantic import ValidationError

from ingest.core.errors import ConflictError, TransientError
from ingest.core.value import replace
from ingest.lake.metadata.manifest import (
    FORMAT_VERSION,
    Identity,
    Manifest,
    refuse_newer,
    schema_id,
)
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import ABSENT, ANYTHING, MOST_RACES, Store, Stored

_STORED = re.compile(rf"({object_keys.RAW}|{object_keys.DATA}|{object_keys.PAST})[\w-]+")


class Record(NamedTuple):
    """A manifest as read. None with a token means that the object is there but unreadable."""

    manifest: Manifest | None
    token: str

    @property
    def unreadable(self) -> bool:
        return self.manifest is None and self.token != ABSENT


def load(store: Store, key: str) -> Record:
    return _parsed(key, store.read(key))


def load_listed(store: Store, stored: Stored) -> Record:
    return _parsed(stored.key, store.read_listed(stored))


def _parsed(key: str, found: tuple[bytes, Stored] | None) -> Record:
    if not found:
        return Record(None, ABSENT)
    document, stored = found
    try:
        manifest = Manifest.model_validate_json(document)
    except ValidationError:
        manifest = None
    if manifest is None or manifest.format_version > FORMAT_VERSION:
        refuse_newer(document, f"The manifest {key}")
    if manifest and manifest.format_version == 1:
        manifest = of_format_1(manifest)
    return Record(manifest if manifest and _is_sound(manifest, key) else None, stored.token)


def of_format_1(manifest: Manifest) -> Manifest:
    """Format 1 names no files: the current ones are the visible ones, and the rest are in past/."""
    versions = tuple(
        version.placed(version.keys if version is manifest.current else version.past_keys)
        for version in manifest.versions
    )
    return replace(manifest, format_version=1, versions=versions)


def save(store: Store, manifest: Manifest, over: Record) -> Record:
    if over.unreadable and (stored := store.stat(manifest.key)):
        # Its history may yet be recovered by hand.
        name = f"{manifest.tag}-{object_keys.digest(stored.token)[:8]}"
        store.copy(stored, object_keys.DAMAGED + name, ANYTHING)
    if held := manifest.held_keys:
        manifest = replace(manifest, once_kept=tuple(sorted({*manifest.once_kept, *held})))
    old = over.manifest
    if (
        old
        and old.current
        and old.number == manifest.number
        and old.partitions != manifest.partitions
    ):
        manifest = replace(manifest, repartitioned_at=(*old.repartitioned_at, datetime.now(UTC)))
    document = manifest.model_dump_json().encode()
    return Record(manifest, store.put(manifest.key, document, over.token))


def update(store: Store, key: str, change: Callable[[Manifest | None], Manifest | None]) -> Record:
    """Apply `change` to the latest manifest. It must be a no-op on its own result."""
    for _ in range(MOST_RACES):
        record = load(store, key)
        changed = change(record.manifest)  # Its own ConflictError is final.
        if changed is None or changed == record.manifest:
            return record
        with suppress(ConflictError):
            return save(store, changed, record)
    raise TransientError(f"{key} keeps being changed by other writers.")


def claim(store: Store, unit: Identity, stem: str) -> str:
    """Own `<stem>.parquet` for good, in any case of letters, or else a suffixed stem."""
    key = object_keys.claim_key(stem + object_keys.PARQUET)
    try:
        # No fsync: if a power cut takes the claim, the visible file still names its unit.
        store.put(key, unit.tag.encode(), ABSENT, durable=False)
    except ConflictError:
        if not (found := store.read(key)) or found[0] != unit.tag.encode():
            return claim(store, unit, unit.suffixed(stem))
    return stem


def _is_sound(manifest: Manifest, key: str) -> bool:
    """Keys in a manifest are read, deleted and exported to, so none may lead elsewhere."""
    outputs = [output for version in manifest.versions for output in version.outputs]
    keys = {output.key for output in outputs}
    if manifest.intent:
        keys.update(manifest.intent.keys, manifest.intent.loose)
    names = [name for v in manifest.versions for name in (v.commit, *(f.sha256 for f in v.files))]
    names += [output.sha256 for output in outputs]
    if manifest.stem is not None:
        keys.add(manifest.stem)
    return (
        manifest.key == key
        and all(output.schema_id in manifest.schemas for output in outputs)
        and all(schema_id(schema) == name for name, schema in manifest.schemas.items())
        and all(name.isalnum() for name in names)
        and all(map(_STORED.fullmatch, manifest.once_kept))
        and all({*v.places} <= {*v.keys, *v.parquet_keys} for v in manifest.versions)
        and all(one.startswith(f"{manifest.dataset}/") and "/../" not in f"/{one}" for one in keys)
        and not any("\\" in one for one in keys)
    )

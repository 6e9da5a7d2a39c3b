"""Comparing a unit's manifest with its objects, and finishing what a crash left half done."""

import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from ingest.errors import ConflictError, TransientError
from ingest.lake.metadata import manifest_store
from ingest.lake.metadata.footer import ExaminedObject, Footer, examine
from ingest.lake.metadata.manifest import Identity, Intent, Manifest, Output, Version, schema_of
from ingest.lake.metadata.manifest_store import Record
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import GoneError, Store, Stored, hash_chunks
from ingest.value import replace


class RepairPlan(NamedTuple):
    """`manifest` is what `record` should hold, and `stale` objects should not be there."""

    record: Record
    manifest: Manifest | None
    objects: dict[str, Stored]
    intact: bool
    stale: tuple[Stored, ...] = ()

    @property
    def settled(self) -> bool:
        return self.manifest == self.record.manifest and not self.stale


def inspect(
    store: Store, unit: Identity, also: Collection[str] = (), record: Record | None = None
) -> RepairPlan:
    """Look, and write nothing. `also` may be the unit's keys, though its manifest omits them."""
    record = record or manifest_store.load(store, unit.key)
    manifest = record.manifest or Manifest.blank(unit)
    outputs = (
        {output.key: output for output in manifest.current.outputs} if manifest.current else {}
    )
    objects: dict[str, Stored] = {}
    sound: set[str] = set()
    unrecorded: dict[str, Footer] = {}
    found: dict[str, ExaminedObject] = {}
    for key in sorted({*manifest.data_keys, *also}):
        if not (stored := store.stat(key)):
            continue
        if key in outputs and _matches(store, stored, outputs[key]):
            objects[key] = stored
            sound.add(key)
        elif one := examine(store, key):
            if one.footer and one.footer.unit.key == unit.key:
                found[key], unrecorded[key] = one, one.footer
            if key in found or key in manifest.data_keys:
                objects[key] = one.stored

    ahead = {key: footer for key, footer in unrecorded.items() if footer.number > manifest.number}
    if keys := _finished_commit(manifest, ahead):
        stale = tuple(objects.pop(key) for key in objects.keys() - set(keys))
        return RepairPlan(
            record, _adopt(store, manifest, [found[k] for k in keys]), objects, True, stale
        )

    stale = tuple(objects.pop(key) for key in unrecorded.keys() - ahead.keys() - outputs.keys())
    if loose := ahead.keys() - manifest.data_keys:
        intent = manifest.intent or Intent(commit="", keys=())
        manifest = replace(
            manifest,
            stem=manifest.stem or min(loose).rpartition("/")[0],
            intent=replace(intent, loose=tuple(sorted({*intent.loose, *loose}))),
        )
    intact = sound == outputs.keys() and not ahead
    return RepairPlan(
        record, manifest if record.manifest or loose else None, objects, intact, stale
    )


def settle(
    store: Store, unit: Identity, also: Collection[str] = (), record: Record | None = None
) -> RepairPlan:
    """Inspect, and bring the lake in line. Safe beside a writer that turns out to be alive."""
    for _ in range(manifest_store.MOST_RACES):
        with suppress(ConflictError, GoneError):
            state, record = inspect(store, unit, also, record), None
            if state.settled:
                return state
            # The objects were judged by a manifest read before them. It must still stand.
            if manifest_store.load(store, unit.key).token == state.record.token:
                return _apply(store, state)
        record = None
    raise TransientError(f"{unit.name} keeps being changed by other writers.")


def is_archived(store: Store, version: Version | None) -> bool:
    return version is not None and all(store.stat(key) for key in version.past_keys)


def _apply(store: Store, state: RepairPlan) -> RepairPlan:
    for stored in state.stale:
        store.delete(stored.key, stored.token)
    record = state.record
    if state.manifest and state.manifest != record.manifest:
        if record.manifest is None and state.manifest.stem:
            manifest_store.claim(store, state.manifest, state.manifest.stem)
        record = manifest_store.save(store, state.manifest, record)
    return state._replace(record=record, stale=())


def _matches(store: Store, stored: Stored, output: Output) -> bool:
    if stored.size != output.bytes:
        return False
    if stored.token == output.token:
        return True
    with suppress(GoneError):  # The lake was copied, or the object was touched.
        return hash_chunks(store.chunks(stored.key))[0] == output.sha256
    return False


def _finished_commit(manifest: Manifest, ahead: Mapping[str, Footer]) -> tuple[str, ...]:
    """The keys of a commit that wrote all its objects but not its manifest."""
    intent = manifest.intent
    if intent and {ahead[k].commit if k in ahead else None for k in intent.keys} == {intent.commit}:
        return intent.keys
    return tuple(key for key, footer in ahead.items() if footer.table.name is None)[:1]


def _adopt(store: Store, manifest: Manifest, found: list[ExaminedObject]) -> Manifest:
    footers = [one.footer for one in found if one.footer]
    outputs = [one.output(store) for one in found]
    for one in found:
        if (now := store.stat(one.stored.key)) is None or now.token != one.stored.token:
            raise GoneError(one.stored.key)  # It was replaced while we hashed it.
    modified = max(one.stored.modified for one in found)
    # S3 drops the fraction of a second, and a version must not be dated before it existed.
    written = datetime.fromtimestamp(min(modified + modified.is_integer(), time.time()), UTC)
    stem = manifest.stem or found[0].stored.key.removesuffix(object_keys.PARQUET)
    return replace(manifest, stem=stem, source=footers[0].unit.source).succeeded_by(
        footers[0].version(outputs, written),
        [schema_of(footer.table.columns) for footer in footers],
        is_archived(store, manifest.current),
    )

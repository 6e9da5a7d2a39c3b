"""Comparing a unit's manifest with its objects, and finishing or undoing what a crash left."""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from ingest.core.errors import ConflictError, TransientError
from ingest.core.value import replace
from ingest.lake.metadata import manifest_store
from ingest.lake.metadata.footer import ExaminedObject, Footer, examine
from ingest.lake.metadata.manifest import Identity, Intent, Manifest, Output, Version, schema_of
from ingest.lake.metadata.manifest_store import Record
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import ABSENT, GoneError, Store, Stored, hash_chunks

# An intent's commit once nobody may finish it any more.
WITHDRAWN = ""


class Restoration(NamedTuple):
    """An old table's copy in `past/`, to be put back at `key` if that still holds `expect`."""

    copy: Stored
    key: str
    expect: str


class RepairPlan(NamedTuple):
    """`manifest` is what `record` should hold, and `stale` objects should not be there.

    `sound` are the keys that hold what the manifest says. `intact` tells whether all of them will,
    once the plan is carried out.
    """

    record: Record
    manifest: Manifest | None
    objects: dict[str, Stored]
    sound: Collection[str]
    intact: bool
    stale: tuple[Stored, ...] = ()
    restorations: tuple[Restoration, ...] = ()

    @property
    def settled(self) -> bool:
        return self.manifest == self.record.manifest and not (self.stale or self.restorations)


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
            if key in found or key in outputs:
                objects[key] = one.stored

    ahead = {key: footer for key, footer in unrecorded.items() if footer.number > manifest.number}
    if keys := _finished_commit(manifest, ahead):
        stale = tuple(objects.pop(key) for key in objects.keys() - set(keys))
        adopted = _adopt(store, manifest, [found[key] for key in keys])
        return RepairPlan(record, adopted, objects, keys, True, stale)

    stale = tuple(objects.pop(key) for key in unrecorded.keys() - ahead.keys() - outputs.keys())
    if manifest.intent and manifest.intent.keys:
        stale += tuple(objects.pop(key) for key in ahead.keys() - outputs.keys())
        restorations = tuple(_restorations(store, manifest.current, objects, ahead))
        if stale or restorations:
            manifest = replace(manifest, intent=replace(manifest.intent, commit=WITHDRAWN))
        intact = sound | {one.key for one in restorations} == outputs.keys()
        return RepairPlan(record, manifest, objects, sound, intact, stale, restorations)

    # Tables that are newer than the manifest, with no swap on record: the manifest was lost.
    if loose := ahead.keys() - manifest.data_keys:
        intent = manifest.intent or Intent(commit=WITHDRAWN, keys=())
        manifest = replace(
            manifest,
            stem=manifest.stem or _stem_of(unit, min(loose)),
            intent=replace(intent, loose=tuple(sorted({*intent.loose, *loose}))),
        )
    intact = sound == outputs.keys() and not ahead
    known = manifest if record.manifest or loose else None
    return RepairPlan(record, known, objects, sound, intact, stale)


def settle(
    store: Store, unit: Identity, also: Collection[str] = (), record: Record | None = None
) -> RepairPlan:
    """Inspect, and bring the lake in line. Safe beside a writer that turns out to be alive."""
    for _ in range(manifest_store.MOST_RACES):
        with suppress(ConflictError, GoneError):
            plan, record = inspect(store, unit, also, record), None
            if plan.settled:
                return plan
            # The objects were judged by a manifest read before them. It must still stand.
            if manifest_store.load(store, unit.key).token == plan.record.token:
                if not (plan.manifest and plan.manifest.intent and plan.manifest.intent.keys):
                    return _apply(store, plan)
                also = {*also, *plan.manifest.data_keys}
                _undo(store, plan)
        record = None
    raise TransientError(f"{unit.name} keeps being changed by other writers.")


def is_archived(store: Store, version: Version | None) -> bool:
    return version is not None and all(store.stat(key) for key in version.past_keys)


def _apply(store: Store, plan: RepairPlan) -> RepairPlan:
    for stored in plan.stale:
        store.delete(stored.key, stored.token)
    record = plan.record
    if plan.manifest and plan.manifest != record.manifest:
        if record.manifest is None and plan.manifest.stem:
            manifest_store.claim(store, plan.manifest, plan.manifest.stem)
        record = manifest_store.save(store, plan.manifest, record)
    return plan._replace(record=record, stale=())


def _undo(store: Store, plan: RepairPlan) -> None:
    """Take back an unfinished swap. Withdrawing its intent first stops a writer that lives."""
    if plan.manifest and plan.manifest != plan.record.manifest:
        manifest_store.save(store, plan.manifest, plan.record)
    for stored in plan.stale:
        store.delete(stored.key, stored.token)
    for restoration in plan.restorations:
        store.restore(*restoration)


def _restorations(
    store: Store, current: Version | None, objects: Mapping[str, Stored], ahead: Collection[str]
) -> Iterator[Restoration]:
    for key, past in zip(current.keys, current.past_keys, strict=True) if current else ():
        if (key in ahead or key not in objects) and (copy := store.stat(past)):
            yield Restoration(copy, key, objects[key].token if key in objects else ABSENT)


def _stem_of(unit: Identity, key: str) -> str:
    """A table lies in a folder named for its unit, unless it was once the only one."""
    stem = key.removesuffix(object_keys.PARQUET)
    is_own_key = stem in (unit.suggested_stem, unit.suffixed(unit.suggested_stem))
    return stem if is_own_key else key.rpartition("/")[0]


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
    alone = tuple(key for key, footer in ahead.items() if footer.table.name is None)[:1]
    # One table in the place of several is a swap too, and another process may be undoing it.
    return () if intent and manifest.current and manifest.current.keys != alone else alone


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

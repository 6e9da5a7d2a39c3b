"""Making a unit's visible files say what its manifest says. Any process may, at any time.

A late writer must not show old data. So each write is on condition of a token that was seen while
the manifest stood, and the manifest is read once more after it.
"""

from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from ingest.core.errors import ConflictError
from ingest.core.value import replace
from ingest.lake.metadata import manifest_store, recovery
from ingest.lake.metadata.footer import examine
from ingest.lake.metadata.manifest import FORMAT_VERSION, Content, Identity, Manifest, Output
from ingest.lake.metadata.manifest_store import Record
from ingest.lake.storage.base import ABSENT, GoneError, Store, Stored, despite_races, hash_chunks


class Inspection(NamedTuple):
    """`manifest` is how `record` is to be read.

    `seen` has the objects at the unit's visible keys. Those of `shown` are right, and those of
    `stale` should not be there. `sound` has an object with each table's bytes, by their SHA-256.
    """

    record: Record
    manifest: Manifest
    seen: dict[str, Stored]
    shown: set[str]
    stale: list[Stored]
    sound: dict[str, Stored]

    @property
    def intact(self) -> bool:
        """Whether every table of the current version is there to be read."""
        outputs = self.manifest.current.outputs if self.manifest.current else ()
        return all(output.sha256 in self.sound for output in outputs)

    @property
    def exists(self) -> bool:
        return bool(self.record.manifest or self.manifest.versions)


def inspect(
    store: Store,
    unit: Identity,
    also: Collection[str] = (),
    record: Record | None = None,
    deep: bool = False,
) -> Inspection:
    """Look, and write nothing. `also` may be the unit's keys, though its manifest omits them.

    Unless `deep`, a known token is trusted, and so is the file of a table that is shown.
    """
    record = record or manifest_store.load(store, unit.key)
    manifest = record.manifest or Manifest.blank(unit)
    recent = (key for version in manifest.versions[-2:] for key in version.keys)
    keys = {*recent, *also, *recovery.intended_keys(manifest)}
    seen = {stored.key: stored for stored in filter(None, map(store.stat, sorted(keys)))}
    shown = {
        key
        for key, output in manifest.visible.items()
        if _holds(store, seen.get(key), output.shown, deep)
    }
    ours = {
        key: found
        for key in seen.keys() - shown
        if (found := examine(store, key)) and found.footer and found.footer.unit.key == unit.key
    }
    if adopted := recovery.adopt(store, manifest, ours):
        manifest, shown = adopted, adopted.data_keys
    # Tables whose manifest was lost stay, until the unit is published again.
    is_known = manifest.versions or (manifest.intent and manifest.intent.keys)
    stale = [seen[key] for key in ours.keys() - manifest.data_keys] if is_known else []

    sound: dict[str, Stored] = {}
    if current := manifest.current:
        outputs = []
        for output, past in zip(current.outputs, current.past_keys, strict=True):
            visible = seen[output.key] if output.key in shown else None
            copy = _sound_copy(store, output, past, visible, deep)
            sound |= {output.sha256: copy} if copy else {}
            outputs.append(replace(output, file=past) if copy and copy.key == past else output)
        manifest = manifest.with_outputs(outputs)
    return Inspection(record, manifest, seen, shown, stale, sound)


def settle(
    store: Store,
    unit: Identity,
    also: Collection[str] = (),
    record: Record | None = None,
    deep: bool = False,
) -> Inspection:
    """Inspect and mend, until nothing is left that can be mended without converting."""
    keys, known = set(also), [record]

    def step() -> Inspection:
        found = inspect(store, unit, keys, known.pop() if known else None, deep)
        keys.update(found.seen, found.manifest.data_keys)
        if found.exists and _mend(store, found, deep):
            raise ConflictError(unit.name)  # By our own write. Look again.
        return found

    return despite_races(unit.name, step, (ConflictError, GoneError))


def _mend(store: Store, found: Inspection, deep: bool) -> bool:
    """Take the next step. False if there is none."""
    manifest, record = found.manifest, found.record
    if manifest.format_version < FORMAT_VERSION or manifest != record.manifest:
        manifest_store.save(store, recovery.stored(store, manifest, found.sound), record)
        return True
    copies = {}
    for key, output in manifest.visible.items():
        source = found.sound.get(output.sha256)
        if source and key not in found.shown and output.respelled:
            manifest_store.save(store, manifest.respelling(output, None), record)
            return True
        if source and key not in found.shown:
            copies[key] = source, found.seen.get(key)
        elif source and deep and source.key != output.file:
            copies[output.file] = source, store.stat(output.file)
    if not (copies or found.stale):
        if manifest.intent:
            manifest_store.save(store, replace(manifest, intent=None), record)
        return bool(manifest.intent)
    if manifest_store.load(store, manifest.key).token == record.token:
        for stored in found.stale:
            store.delete(stored.key, stored.token)
        for key, (source, there) in copies.items():
            store.copy(source, key, there.token if there else ABSENT, writer=manifest.tag)
    return True


def _sound_copy(
    store: Store, output: Output, past: str, visible: Stored | None, deep: bool
) -> Stored | None:
    same = None if output.respelled else visible
    if same and not deep:
        return same
    # Format 1 copied a table to past/ before it replaced it.
    stored = store.stat(past if output.file == output.key else output.file)
    return stored if _holds(store, stored, output, deep) else same


def _holds(store: Store, stored: Stored | None, content: Content, deep: bool) -> bool:
    if not stored or stored.size != content.bytes:
        return False
    if stored.token == content.token and not deep:
        return True
    with suppress(GoneError):  # The lake was copied, or the object was touched.
        return hash_chunks(store.chunks(stored.key))[0] == content.sha256
    return False

"""Versions that exist only as visible files: those of format 1, and those of a lost manifest."""

import time
from collections.abc import Mapping
from datetime import UTC, datetime

from ingest.core.value import replace
from ingest.lake.metadata import manifest_store
from ingest.lake.metadata.footer import ExaminedObject
from ingest.lake.metadata.manifest import FORMAT_VERSION, Manifest, Output, schema_of
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import ANYTHING, GoneError, Store, Stored, hash_chunks


def intended_keys(manifest: Manifest) -> tuple[str, ...]:
    return (*manifest.intent.keys, *manifest.intent.loose) if manifest.intent else ()


def adopt(store: Store, manifest: Manifest, ours: Mapping[str, ExaminedObject]) -> Manifest | None:
    """The manifest with one more version, if a whole one is shown that it does not know."""
    ahead = {
        key: found.footer
        for key, found in sorted(ours.items())
        if found.footer and found.footer.number > manifest.number
    }
    intent, current = manifest.intent, manifest.current
    if intent and {ahead[k].commit if k in ahead else None for k in intent.keys} == {intent.commit}:
        keys = intent.keys
    else:
        keys = tuple(key for key, footer in ahead.items() if footer.table.name is None)[:1]
        # One table in the place of several was a swap too, which may have been withdrawn.
        if not keys or (intent and current and current.keys != keys):
            return None
    outputs = [ours[key].output(key, hash_chunks(store.chunks(key))[0]) for key in keys]
    for key in keys:
        if store.stat(key) != ours[key].stored:
            raise GoneError(key)  # It was replaced while we hashed it.
    if current and manifest.format_version == 1:
        manifest = manifest.with_last(current := current.placed(current.past_keys))
    modified = max(ours[key].stored.modified for key in keys)
    # S3 drops the fraction of a second, and a version must not be dated before it existed.
    written = datetime.fromtimestamp(min(modified + modified.is_integer(), time.time()), UTC)
    footer = ahead[keys[0]]
    stem = manifest.stem or keys[0].removesuffix(object_keys.PARQUET)
    adopted = manifest.listed(footer.unit).succeeded_by(
        footer.version(outputs, written),
        [schema_of(ahead[key].table.columns) for key in keys],
        archived=bool(current and all(map(store.stat, current.places))),
    )
    return replace(adopted, stem=stem, intent=intent and replace(intent, commit=""))


def stored(store: Store, manifest: Manifest, sound: Mapping[str, Stored]) -> Manifest:
    """Give each current table a file that never changes, and return the manifest that says so."""

    def kept(output: Output) -> Output:
        source = sound.get(output.sha256)
        if output.file == output.key:
            output = replace(output, file=object_keys.data_key(output.sha256))
            if source:
                store.copy(source, output.file, ANYTHING)
        if source and output.table and output.key.startswith(f"{manifest.stem}/"):
            stem = object_keys.table_stem(str(manifest.stem), output.table)
            stem = manifest.suffixed(stem) if store.stat(stem + object_keys.PARQUET) else stem
            key = manifest_store.claim(store, manifest, stem) + object_keys.PARQUET
            output = replace(output, key=key)
        return output

    if manifest.current:
        if manifest.stem and manifest.format_version > 1:
            manifest_store.claim(store, manifest, manifest.stem)
        manifest = manifest.with_outputs(map(kept, manifest.current.outputs))
    # Nobody may finish a swap of format 1 from now on. Its keys stay known until they are tidied.
    intent = manifest.intent and replace(manifest.intent, commit="")
    return replace(manifest, format_version=FORMAT_VERSION, intent=intent)

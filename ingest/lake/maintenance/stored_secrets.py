"""Finding and removing the passwords and tokens that earlier releases stored with addresses."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from ingest.core.text import safe_name
from ingest.core.urls import secrets_in, without_signatures
from ingest.core.value import Value, replace
from ingest.lake.metadata import manifest_store, repair
from ingest.lake.metadata.footer import Footer, rewritten
from ingest.lake.metadata.manifest import Identity, Manifest, Output, Version
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import ANYTHING, GoneError, Store, despite_races, hash_file

Record = TypeVar("Record", bound=Value)

# These fields describe the data, and not where it came from.
_DATA = ("options", "schemas", "table")


def has_secret(manifest: Manifest) -> bool:
    return _mapped(manifest, without_signatures) != manifest


def masked(manifest: Manifest, text: str) -> str:
    """Units of an API had their address in their name, and so in their keys."""
    for secret in secrets_in(manifest.unit_id) if manifest.unit_id.startswith("api+") else ():
        text = text.replace(f"_{safe_name(secret)}", "")
    return text


def remove(store: Store, unit: Identity) -> None:
    """Store each version again with a clean footer. One put of the manifest commits them all."""
    despite_races(unit.dataset, lambda: _remove(store, unit))


def _remove(store: Store, unit: Identity) -> None:
    found = repair.settle(store, unit)
    old = found.manifest
    manifest = _mapped(old, without_signatures)
    if manifest.unit_id != old.unit_id:
        listed_as = manifest.listed_as or manifest.unit_id
        manifest = replace(manifest, unit_id=object_keys.BY_TAG + old.tag, listed_as=listed_as)
    manifest = replace(
        manifest,
        name=masked(old, old.name),
        stem=old.stem and _moved(store, old, old.stem),
        once_kept=(*old.once_kept, *(key for version in old.versions for key in version.places)),
    )
    versions = tuple(_cleaned(store, old, manifest, version) for version in old.versions)
    manifest_store.save(store, replace(manifest, versions=versions), found.record)
    repair.settle(store, unit, found.seen)


def _cleaned(store: Store, old: Manifest, new: Manifest, version: Version) -> Version:
    def clean(text: str) -> str:
        return masked(old, without_signatures(text))

    def footer(was: Footer) -> Footer:
        unit = replace(was.unit, unit_id=new.unit_id, listed_as=new.listed_as)
        return _mapped(replace(was, unit=unit, stem=new.stem), clean)

    def stored(output: Output) -> Output:
        stem = _moved(store, old, output.key.removesuffix(object_keys.PARQUET))
        output = replace(output, key=stem + object_keys.PARQUET, respelled=None)
        if not old.keeps_parquet(version):
            return output
        with suppress(GoneError), rewritten(store, output, footer) as path:
            file = object_keys.data_key(sha256 := hash_file(path))
            token = store.put(file, path, ANYTHING, writer=old.tag)
            return replace(output, file=file, sha256=sha256, bytes=path.stat().st_size, token=token)
        return output

    outputs = tuple(map(stored, version.outputs))
    return replace(_mapped(version, clean), outputs=outputs)


def _moved(store: Store, unit: Manifest, stem: str) -> str:
    clean = masked(unit, stem)
    return stem if clean == stem else manifest_store.claim(store, unit, clean)


def _mapped(record: Record, change: Callable[[str], str]) -> Record:
    """With each of its texts changed, at any depth."""

    def walk(value: Any) -> Any:
        if isinstance(value, Value):
            fields = {name: walk(part) for name, part in value if name not in _DATA}
            return value.model_copy(update=fields)
        if isinstance(value, tuple):
            return tuple(map(walk, value))
        return change(value) if isinstance(value, str) else value

    mapped: Record = walk(record)
    return mapped

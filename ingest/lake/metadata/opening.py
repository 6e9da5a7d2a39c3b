"""Opening a lake by its format mark: migrating an older one, and refusing a newer one."""

import secrets
from contextlib import suppress
from functools import partial

from ingest.core.errors import ConflictError, UsageError
from ingest.core.value import Value, replace
from ingest.lake.metadata import catalog, nesting
from ingest.lake.metadata.catalog import Catalog
from ingest.lake.metadata.footer import examine
from ingest.lake.metadata.manifest import FORMAT_VERSION, refuse_newer
from ingest.lake.storage import object_keys, open_store
from ingest.lake.storage.base import ABSENT, Store, each


class Mark(Value):
    """`id` names the lake for good, wherever it is moved or copied."""

    format_version: int
    id: str | None = None
    migrating: bool = False


def open_existing(location: str) -> Store:
    store = open_store(location)
    if not is_marked(store) and not store.folders(object_keys.MANIFESTS):
        raise UsageError(
            f"There is no lake at {store.location}. Check the spelling, or make one with "
            "`ingest run SOURCE --to LAKE`."
        )
    return store


def read_mark(store: Store) -> tuple[Mark | None, str]:
    """The mark, if it can be read, and its token."""
    if not (found := store.read(object_keys.FORMAT)):
        return None, ABSENT
    is_mark = refuse_newer(found[0], f"The lake {store.location}")
    return Mark.model_validate_json(found[0]) if is_mark else None, found[1].token


def is_marked(store: Store) -> bool:
    return read_mark(store)[0] is not None


def identity(store: Store) -> str | None:
    """None for a lake of format 1."""
    mark, _ = read_mark(store)
    return mark.id if mark else None


def prepare(store: Store, seen: tuple[Mark | None, str] | None = None) -> None:
    """Before any write. The mark goes first, so that older releases stop at once."""
    mark, token = seen or read_mark(store)
    if not mark or mark.format_version < FORMAT_VERSION:
        has_units = bool(mark or store.folders(object_keys.MANIFESTS))
        mark = Mark(format_version=FORMAT_VERSION, id=secrets.token_hex(16), migrating=has_units)
        try:
            token = store.put(object_keys.FORMAT, mark.model_dump_json().encode(), token)
        except ConflictError:
            return prepare(store)
    if mark.migrating:
        refresh_all(store)
        done = replace(mark, migrating=False)
        with suppress(ConflictError):  # Another writer has finished it too.
            store.put(object_keys.FORMAT, done.model_dump_json().encode(), token)
    return None


def refresh_all(store: Store, dry_run: bool = False) -> list[Catalog]:
    """Every dataset, also one that has visible files and has lost all its manifests."""
    catalogs = {name: catalog.refresh(store, name, dry_run) for name in catalog.datasets(store)}
    recorded = {key for units in catalogs.values() for m in units.manifests for key in m.data_keys}
    for found in each(store, partial(examine, store), _visible_keys(store) - recorded):
        name = found and found.footer and found.is_at_home and found.footer.unit.dataset
        if name and name not in catalogs:
            catalogs[name] = catalog.refresh(store, name, dry_run)
    return list(catalogs.values())


def _visible_keys(store: Store) -> set[str]:
    keys: set[str] = set()
    for folder in {f"{name}/" for name in store.folders("")} - {object_keys.METADATA_PREFIX}:
        with suppress(UsageError):  # Such as lost+found, which only root may read.
            keys.update(stored.key for stored in store.objects(folder))
    theirs = tuple(f"{lake}/" for lake in nesting.lakes_among(keys))
    return {key for key in keys if key.endswith(object_keys.PARQUET) and not key.startswith(theirs)}

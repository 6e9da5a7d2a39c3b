"""Opening a lake by its format mark, and refusing one that a later release has written."""

import json

from ingest.core.errors import UsageError
from ingest.lake.metadata.manifest import FORMAT_VERSION, refuse_newer
from ingest.lake.storage import object_keys, open_store
from ingest.lake.storage.base import ANYTHING, Store


def open_existing(location: str) -> Store:
    store = open_store(location)
    if not is_marked(store) and not store.folders(object_keys.MANIFESTS):
        raise UsageError(
            f"There is no lake at {store.location}. Check the spelling, or make one with "
            "`ingest run SOURCE --to LAKE`."
        )
    return store


def is_marked(store: Store) -> bool:
    found = store.read(object_keys.FORMAT)
    return bool(found and refuse_newer(found[0], f"The lake {store.location}"))


def mark(store: Store) -> None:
    store.put(object_keys.FORMAT, json.dumps({"format_version": FORMAT_VERSION}).encode(), ANYTHING)

"""From a location to its store, refusing a lake that a later release has written."""

import json

from ingest.errors import UsageError
from ingest.lake import layout
from ingest.lake.disk import DiskStore
from ingest.lake.location import S3, normalise
from ingest.lake.manifest import FORMAT_VERSION, refuse_newer
from ingest.lake.store import ANYTHING, Store


def open_store(location: str) -> Store:
    location = normalise(location)
    if location.startswith(S3):
        from ingest.lake.s3 import S3Store

        return S3Store(location)
    return DiskStore(location)


def open_existing(location: str) -> Store:
    store = open_store(location)
    if not is_marked(store) and not store.folders(layout.MANIFESTS):
        raise UsageError(
            f"There is no lake at {store.location}. Check the spelling, or make one with "
            "`ingest run SOURCE --to LAKE`."
        )
    return store


def is_marked(store: Store) -> bool:
    found = store.read(layout.FORMAT)
    return bool(found and refuse_newer(found[0], f"The lake {store.location}"))


def mark(store: Store) -> None:
    store.put(layout.FORMAT, json.dumps({"format_version": FORMAT_VERSION}).encode(), ANYTHING)

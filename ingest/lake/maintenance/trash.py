"""Removing originals and files, beside commits that may start to use them at any moment.

A commit writes its manifest and then looks for its objects. We move an object aside and then read
the manifests. So either it sees the object gone and puts it back, or we see its manifest.
"""

import re
import secrets
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import datetime

from ingest.core.errors import ConflictError
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import ANYTHING, Store, Stored, each

# Each removal has copies of its own, named for its start: a hard link keeps the original's time.
_COPY = re.compile(rf"{object_keys.TRASH}(?P<path>.+)\.(?P<removal>(?P<start>\d+)-[0-9a-f]{{8}})")


def copies_of(store: Store, keys: Collection[str]) -> dict[str, str]:
    """The copies that are in the trash, each with the key that it came from."""
    names = (_COPY.fullmatch(stored.key) for stored in store.objects(object_keys.TRASH))
    origins = {name[0]: object_keys.METADATA_PREFIX + name["path"] for name in names if name}
    return {copy: key for copy, key in origins.items() if key in keys}


def remove(
    store: Store,
    unused: list[Stored],
    read_needed: Callable[[], Collection[str]],
    dead_before: datetime | None = None,
    urgent: Collection[str] = (),
) -> list[Stored]:
    """Returns what stays removed.

    Another removal's copies go only if it is taken for dead, or if they are of `urgent` keys.
    """
    ours = f"{int(time.time())}-{secrets.token_hex(4)}"

    def set_aside(stored: Stored) -> None:
        with suppress(ConflictError):  # A commit has just written it again.
            name = stored.key.removeprefix(object_keys.METADATA_PREFIX)
            store.copy(stored, f"{object_keys.TRASH}{name}.{ours}", ANYTHING)
            store.delete(stored.key, stored.token)

    def settle(copy: Stored) -> None:
        if not (name := _COPY.fullmatch(copy.key)):
            return
        key = object_keys.METADATA_PREFIX + name["path"]
        if key in needed and not store.stat(key):
            with suppress(ConflictError):  # Its own removal has just settled it.
                store.copy(copy, key, ANYTHING)
        is_abandoned = dead_before and int(name["start"]) <= dead_before.timestamp()
        if name["removal"] == ours or is_abandoned or (key in urgent and key not in needed):
            store.delete(copy.key, ANYTHING)

    list(each(store, set_aside, unused))
    if not (copies := list(store.objects(object_keys.TRASH))):
        return []
    needed = read_needed()
    list(each(store, settle, copies))
    return [stored for stored in unused if stored.key not in needed]

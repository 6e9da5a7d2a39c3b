"""A lake may lie within another, as with `"to": "team-a"`, but their folders must not overlap."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import PurePath, PurePosixPath

from ingest.core.errors import TransientError, UsageError
from ingest.core.text import fold
from ingest.lake.metadata import catalog
from ingest.lake.storage import object_keys, open_store
from ingest.lake.storage.base import Store, together
from ingest.lake.storage.location import S3, normalise

_METADATA_FOLDER = object_keys.METADATA_PREFIX.rstrip("/")


def inner_lakes(store: Store) -> list[str]:
    """The folders, at any depth, that are lakes of their own. No dataset's folder is listed."""
    return sorted(_lakes_under(store, "", set(catalog.datasets(store))))


def lakes_among(keys: Iterable[str]) -> list[str]:
    """The inner lakes that a listing of objects shows."""
    mark = f"/{object_keys.FORMAT}"
    return sorted(key.removesuffix(mark) for key in keys if key.endswith(mark))


def check_place(location: str, outer: str | None = None) -> None:
    """Refuse to begin a lake among another's records or data. A lake that exists passes.

    `outer` is a folder above it that counts as a lake even before anything is written there.
    """
    location = normalise(location)
    # Credentials may reach only the lake's own prefix, and its first write reports other faults.
    with suppress(UsageError, TransientError):
        if open_store(location).stat(object_keys.FORMAT):
            return
    check_parents(location, outer)


def check_parents(location: str, outer: str | None = None) -> None:
    for parent, inside in _parents(location):
        is_lake, datasets = outer is not None and parent == normalise(outer), []
        with suppress(UsageError, TransientError):
            if (above := open_store(parent)).stat(object_keys.FORMAT):
                is_lake, datasets = True, catalog.datasets(above)
        if is_lake and _METADATA_FOLDER in inside.casefold().split("/"):
            raise _misplaced(location, f"the {_METADATA_FOLDER} folder", parent)
        for dataset in datasets:
            if _overlap(inside, dataset):
                raise _misplaced(location, f"the folder of the dataset {dataset}", parent)


def check_dataset(store: Store, dataset: str) -> None:
    """Refuse to begin a dataset whose folder lies in an inner lake, or holds one."""
    path = PurePosixPath(dataset)
    around, within = together(
        store,
        lambda: [
            str(one) for one in path.parents[:-1] if store.stat(f"{one}/{object_keys.FORMAT}")
        ],
        lambda: lakes_among(stored.key for stored in store.objects(f"{dataset}/")),
    )
    if lakes := around or within:
        raise UsageError(
            f"The dataset {dataset} would share its folder with the lake "
            f"{store.location}/{lakes[0]}, and their rows would mix. Nothing was written to it. "
            "Choose another --dataset, or give that lake as --to."
        )


def check_case(store: Store, dataset: str) -> None:
    """Refuse a dataset that a disk blind to case, as on Windows and macOS, takes for another."""
    known = [] if store.location.startswith(S3) else catalog.datasets(store)
    twin = next((name for name in known if fold(name) == fold(dataset)), None)
    if twin and dataset not in known and any(store.objects(object_keys.manifests_of(dataset))):
        raise UsageError(
            f"On this disk, the dataset {dataset} would share its folder with {twin}. Nothing was "
            f"written to it. Give --dataset {twin} to add to that one, or choose another name."
        )


def _lakes_under(store: Store, folder: str, datasets: set[str]) -> Iterator[str]:
    names = []
    with suppress(UsageError):  # Such as lost+found, which only root may read.
        names = store.folders(folder)
    if folder and _METADATA_FOLDER in names and store.stat(folder + object_keys.FORMAT):
        yield folder.removesuffix("/")
        theirs = store.folders(folder + object_keys.MANIFESTS)
        datasets = datasets | {folder + object_keys.dataset_of(name) for name in theirs}
    for name in names:
        if name != _METADATA_FOLDER and folder + name not in datasets:
            yield from _lakes_under(store, f"{folder}{name}/", datasets)


def _parents(location: str) -> Iterator[tuple[str, str]]:
    """Each folder above a location, with the way from there to the location."""
    scheme = S3 if location.startswith(S3) else ""
    path = PurePosixPath(location.removeprefix(scheme)) if scheme else PurePath(location)
    for parent in path.parents:
        if parent.parts:
            yield scheme + parent.as_posix(), path.relative_to(parent).as_posix()


def _overlap(one: str, other: str) -> bool:
    return f"{one}/".startswith(f"{other}/") or f"{other}/".startswith(f"{one}/")


def _misplaced(location: str, what: str, outer: str) -> UsageError:
    return UsageError(
        f"{location} cannot be a lake: it overlaps {what} of the lake {outer}. Nothing was "
        "written. Choose a folder that no dataset uses, or write to that lake with --dataset."
    )

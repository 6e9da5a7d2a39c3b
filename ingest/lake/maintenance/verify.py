"""Reading every object again, and checking it against its manifest. The index is not trusted."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from ingest.lake.metadata import catalog, manifest_store
from ingest.lake.metadata.footer import describe, examine
from ingest.lake.metadata.manifest import Manifest, Output, Version
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import GoneError, Store, each, hash_chunks
from ingest.value import Value, replace

SECOND_LOOK_AFTER = 1.0

_REBUILD = "`ingest rebuild` converts it again from its original."
_FETCH = "`ingest run --force` fetches it again."
_LET_GO = "Restore it from a backup, or let the version go with `ingest gc`."
_REPAIR = "The next run, or `ingest gc`, repairs this from the data's own footers."


class Problem(Value):
    key: str
    problem: str
    remedy: str


class VerifyReport(Value):
    objects: int
    bytes: int
    problems: tuple[Problem, ...]


class _Checked(NamedTuple):
    manifest_key: str
    data_keys: set[str]
    problems: list[Problem]


def verify(store: Store, dataset: str | None = None) -> VerifyReport:
    names = catalog.select(store, dataset)
    data = _data_keys(store, names[0] if dataset else None)
    manifests = [
        stored.key
        for name in names
        for stored in store.objects(object_keys.manifests_of(name))
        if stored.key.endswith(".json")
    ]
    checker = _Checker(store)
    results = {result.manifest_key: result for result in each(store, checker.check, manifests)}
    strays = data.difference(*(result.data_keys for result in results.values()))
    owners = {key: _owner(store, key) for key in strays}
    if again := {key for key, one in results.items() if one.problems} | set(owners.values()) - {""}:
        # A job may have been between its data and its manifest.
        time.sleep(SECOND_LOOK_AFTER)
        results |= {result.manifest_key: result for result in each(store, checker.check, again)}
    problems = {problem.key: problem for one in results.values() for problem in one.problems}
    for key, owner in owners.items():
        if store.stat(key) and not (owner and key in results[owner].data_keys):
            remedy = (
                _REPAIR if owner else "Ingest did not put it here, but a glob counts it. Move it."
            )
            problems[key] = Problem(key=key, problem="is in no manifest", remedy=remedy)
    return VerifyReport(
        objects=len(checker.sizes),
        bytes=sum(checker.sizes.values()),
        problems=tuple(problems[key] for key in sorted(problems)),
    )


def fault(store: Store, key: str, sha256: str, size: int) -> str | None:
    try:
        found_sha256, found_size = hash_chunks(store.chunks(key))
    except GoneError:
        return "is missing"
    if found_size != size:
        return f"has {found_size:,} bytes, not {size:,}"
    return None if found_sha256 == sha256 else f"has SHA-256 {found_sha256}, not {sha256}"


class _Checker:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._sound: set[tuple[str, str]] = set()
        self.sizes: dict[str, int] = {}

    def check(self, key: str) -> _Checked:
        record = manifest_store.load(self._store, key)
        if manifest := record.manifest:
            keys = set(manifest.current.keys if manifest.current else ())
            return _Checked(key, keys, list(self._problems(manifest)))
        unreadable = Problem(key=key, problem="is not a readable manifest", remedy=_REPAIR)
        return _Checked(key, set(), [unreadable] if record.unreadable else [])

    def _problems(self, manifest: Manifest) -> Iterator[Problem]:
        for version in manifest.versions:
            is_current = version is manifest.current
            for file in version.files if version.raw else ():
                key = object_keys.raw_key(file.sha256)
                if problem := self._fault(key, file.sha256, file.size):
                    remedy = _FETCH if is_current else _LET_GO
                    yield Problem(key=key, problem=f"({file.name}) {problem}", remedy=remedy)
            if not manifest.keeps_parquet(version):
                continue
            remedy = _LET_GO if not is_current else _REBUILD if version.raw else _FETCH
            for output, key in zip(version.outputs, manifest.places(version), strict=True):
                if problem := self._fault(key, output.sha256, output.bytes):
                    yield Problem(key=key, problem=problem, remedy=remedy)
                elif is_current and not self._agrees(version, output):
                    problem = f"does not say what the footer of {key} says"
                    yield Problem(key=manifest.key, problem=problem, remedy=_FETCH)

    def _fault(self, key: str, sha256: str, size: int) -> str | None:
        self.sizes[key] = size
        if (key, sha256) in self._sound:
            return None
        if not (problem := fault(self._store, key, sha256, size)):
            self._sound.add((key, sha256))
        return problem

    def _agrees(self, version: Version, output: Output) -> bool:
        found = examine(self._store, output.key)
        if not found or not found.footer:
            return False
        stored = found.stored._replace(token=output.token)
        told = found.footer.version(version.outputs, version.published_at)
        return told == replace(version, restamps=()) and output == describe(
            found.footer.table, stored, output.sha256, found.group_rows
        )


def _data_keys(store: Store, dataset: str | None) -> set[str]:
    inside = f"{dataset}/" if dataset else ""
    nested = catalog.nested_folders(store, dataset) if dataset else ()
    keys = (stored.key for stored in store.objects(inside))
    return {key for key in keys if key.endswith(object_keys.PARQUET) and not key.startswith(nested)}


def _owner(store: Store, key: str) -> str:
    """The key of the manifest that should name this object, if any should."""
    found = examine(store, key)
    return found.footer.unit.key if found and found.footer and found.is_at_home else ""

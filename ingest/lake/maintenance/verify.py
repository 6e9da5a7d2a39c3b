"""Reading every object again, and checking it against its manifest. The index is not trusted."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from ingest.core.model import Review
from ingest.core.urls import without_signatures
from ingest.core.value import Value, replace
from ingest.lake.maintenance import purge, stored_secrets
from ingest.lake.metadata import catalog, manifest_store, nesting, repair, schema_file
from ingest.lake.metadata.footer import examine
from ingest.lake.metadata.manifest import Content, Identity, Manifest, Output, Version
from ingest.lake.reports import doubles
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import GoneError, Store, each, hash_chunks

SECOND_LOOK_AFTER = 1.0

_MISSING = "is missing"
_REBUILD = "`ingest rebuild` converts it again from its original."
_FETCH = "`ingest run --force` fetches it again."
_LET_GO = "Restore it from a backup, or let the version go with `ingest gc`."
_REPAIR = "The next run, `ingest rebuild` or `ingest gc` repairs this."
_MEND = "`ingest rebuild` puts back a sound copy that the lake has."
_RUN = "The next run of its source publishes it again."
_MOVE = "Ingest did not put it here, but a glob counts it. Move it."
_SECRET = (
    "Revoke it, since copies and pushed tables may hold it too. `ingest gc --purge-secrets` then "
    "removes it from the lake, with no download and no loss of history."
)
_PURGE = "`ingest gc` removes it, and so does the next run of its dataset."


class LakeProblem(Value):
    key: str
    problem: str
    remedy: str


class VerifyReport(Value):
    """`warnings` doubt data that is stored as it was received. `inner_lakes` were not checked."""

    objects: int
    bytes: int
    problems: tuple[LakeProblem, ...]
    warnings: tuple[str, ...] = ()
    inner_lakes: tuple[str, ...] = ()


class _Checked(NamedTuple):
    manifest_key: str
    manifest: Manifest | None
    problems: list[LakeProblem]

    @property
    def current_keys(self) -> tuple[str, ...]:
        return self.manifest.current.keys if self.manifest and self.manifest.current else ()


def verify(store: Store, dataset: str | None = None) -> VerifyReport:
    names = catalog.select(store, dataset)
    data, inner_lakes = _list_data(store, names[0] if dataset else None)
    checker = _Checker(store)
    results = checker.check_all(_manifest_keys(store, names))
    strays = data.difference(*(result.current_keys for result in results.values()))
    owners = {key: _owner(store, key) for key in strays if not schema_file.is_schema_file(key)}
    doubted = {key for key, result in results.items() if result.problems}
    if again := doubted | {owner.key for owner in owners.values() if owner}:
        # A job may have been between its manifest and its visible files.
        time.sleep(SECOND_LOOK_AFTER)
        results |= checker.check_all(again)
    problems = {problem.key: problem for one in results.values() for problem in one.problems}
    for key, owner in owners.items():
        if store.stat(key) and not (owner and key in results[owner.key].current_keys):
            remedy = _MOVE if not owner else _REPAIR if _is_repairable(store, owner, key) else _RUN
            problems[key] = LakeProblem(key=key, problem="is in no manifest", remedy=remedy)
    manifests = _manifests(results)
    for name in names:
        problems |= {problem.key: problem for problem in _folder_problems(store, name)}
    for key in purge.leftovers(store, manifests):
        problems[key] = LakeProblem(key=key, problem="still holds a dropped column", remedy=_PURGE)
    return VerifyReport(
        objects=len(checker.sizes),
        bytes=sum(checker.sizes.values()),
        problems=tuple(problems[key] for key in sorted(problems)),
        warnings=(*_unproven(manifests), *_doubled(store, manifests)),
        inner_lakes=tuple(inner_lakes),
    )


def _fault(store: Store, key: str, sha256: str, size: int) -> str | None:
    try:
        found_sha256, found_size = hash_chunks(store.chunks(key))
    except GoneError:
        return _MISSING
    if found_size != size:
        return f"has {found_size:,} bytes, not {size:,}"
    return None if found_sha256 == sha256 else f"has SHA-256 {found_sha256}, not {sha256}"


class _Checker:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._sound: set[tuple[str, str]] = set()
        self.sizes: dict[str, int] = {}

    def check_all(self, keys: Iterable[str]) -> dict[str, _Checked]:
        return {result.manifest_key: result for result in each(self._store, self._check, keys)}

    def _check(self, key: str) -> _Checked:
        record = manifest_store.load(self._store, key)
        if manifest := record.manifest:
            return _Checked(key, manifest, list(self._problems(manifest)))
        unreadable = LakeProblem(key=key, problem="is not a readable manifest", remedy=_REPAIR)
        return _Checked(key, None, [unreadable] if record.unreadable else [])

    def _problems(self, manifest: Manifest) -> Iterator[LakeProblem]:
        if stored_secrets.has_secret(manifest):
            name = stored_secrets.masked(manifest, manifest.name)
            problem = f"({name} of {manifest.dataset}) holds a secret in an address"
            yield LakeProblem(key=manifest.key, problem=problem, remedy=_SECRET)
        for version in manifest.versions:
            is_current = version is manifest.current
            for file in version.files if version.raw else ():
                key = object_keys.raw_key(file.sha256)
                if fault := self._fault(key, file.sha256, file.size):
                    remedy = _FETCH if is_current else _LET_GO
                    yield LakeProblem(key=key, problem=f"({file.name}) {fault}", remedy=remedy)
            if not manifest.keeps_parquet(version):
                continue
            for output in version.outputs:
                yield from self._table_problems(manifest, version, output)

    def _table_problems(
        self, manifest: Manifest, version: Version, output: Output
    ) -> Iterator[LakeProblem]:
        is_current = version is manifest.current
        copies: dict[str, Content] = {output.file: output}
        if is_current and not output.aside:
            copies[output.key] = output.shown
        faults = {key: self._fault(key, one.sha256, one.bytes) for key, one in copies.items()}
        for key, problem in faults.items():
            if problem:
                remedy = _LET_GO if not is_current else _REBUILD if version.raw else _FETCH
                if is_current and _is_repairable(self._store, manifest, key):
                    remedy = _REPAIR if problem == _MISSING and key == output.key else _MEND
                yield LakeProblem(key=key, problem=problem, remedy=remedy)
        if is_current and not faults[output.file] and not self._agrees(version, output):
            problem = f"does not say what the footer of {output.key} says"
            yield LakeProblem(key=manifest.key, problem=problem, remedy=_FETCH)

    def _fault(self, key: str, sha256: str, size: int) -> str | None:
        self.sizes[key] = size
        if (key, sha256) in self._sound:
            return None
        if not (problem := _fault(self._store, key, sha256, size)):
            self._sound.add((key, sha256))
        return problem

    def _agrees(self, version: Version, output: Output) -> bool:
        found = examine(self._store, output.file)
        if not found or not found.footer:
            return False
        told = found.footer.version(version.outputs, version.published_at)
        own = replace(found.output(output.key, output.sha256), token=output.token)
        bare = replace(version, restamps=(), review=Review())
        return told == bare and own == replace(output, respelled=None)


def _folder_problems(store: Store, dataset: str) -> Iterator[LakeProblem]:
    units = catalog.read(store, dataset)
    # A lake of format 1 made no promise for its folders, and its first write sees to them.
    if any(manifest.format_version == 1 for manifest in units.manifests):
        return
    files = units.folder
    for _, output, _ in (misspelt := files.misspelt()):
        problem = "spells a column otherwise than the other files"
        yield LakeProblem(key=output.key, problem=problem, remedy=_REPAIR)
    # A job that has not ended has its own schema file.
    is_covered = any(map(schema_file.is_front, units.schema_files))
    if misspelt or is_covered or not (key := files.schema_key):
        return
    if not (found := examine(store, key)):
        problem = "is missing, so a tool that is given the folder may miss columns"
        yield LakeProblem(key=key, problem=problem, remedy=_REPAIR)
    elif not found.metadata:
        yield LakeProblem(key=key, problem="is not Parquet", remedy=f"Delete it. {_REPAIR}")


def _manifests(results: Mapping[str, _Checked]) -> list[Manifest]:
    return [result.manifest for result in results.values() if result.manifest]


def _manifest_keys(store: Store, datasets: Iterable[str]) -> list[str]:
    return [
        stored.key
        for name in datasets
        for stored in store.objects(object_keys.manifests_of(name))
        if stored.key.endswith(".json")
    ]


def _list_data(store: Store, dataset: str | None) -> tuple[set[str], list[str]]:
    """The keys of the Parquet that is this lake's to account for, and the lakes within it."""
    keys = [stored.key for stored in store.objects(f"{dataset}/" if dataset else "")]
    inner_lakes = nesting.lakes_among(keys)
    # A lake among a dataset's files is not let off: a glob of the dataset counts its rows.
    folders = tuple(f"{name}/" for name in catalog.datasets(store))
    others = (
        *(f"{lake}/" for lake in inner_lakes if not f"{lake}/".startswith(folders)),
        *(catalog.nested_folders(store, dataset) if dataset else ()),
    )
    data = {key for key in keys if key.endswith(object_keys.PARQUET) and not key.startswith(others)}
    return data, inner_lakes


def _owner(store: Store, key: str) -> Identity | None:
    """The unit whose manifest should name this object, if any should."""
    found = examine(store, key)
    return found.footer.unit if found and found.footer and found.is_at_home else None


def _is_repairable(store: Store, unit: Identity, key: str) -> bool:
    """Whether the key can be put right with no conversion."""
    with suppress(GoneError):
        found = repair.inspect(store, unit, [key], deep=True)
        return found.intact and bool(found.manifest.versions or found.stale)
    return False


def _doubled(store: Store, manifests: Iterable[Manifest]) -> Iterator[str]:
    by_dataset = defaultdict(list)
    for manifest in sorted(manifests, key=lambda one: one.stem or one.name):
        by_dataset[manifest.dataset].append(manifest)
    for name, units in by_dataset.items():
        for double in doubles.find(catalog.Catalog(name, units), store.location):
            yield double.warning


def _unproven(manifests: Iterable[Manifest]) -> Iterator[str]:
    for manifest in manifests:
        files = manifest.current.restamped().files if manifest.current else ()
        for file in files:
            if file.proof == "chunked":
                yield (
                    f"{file.name} in {manifest.dataset} may be incomplete: its only proof is the "
                    "closing chunk of a chunked reply, which a proxy can add. The next run of "
                    f"{without_signatures(manifest.source)} fetches it again."
                )

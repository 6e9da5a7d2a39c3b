"""A dataset's objects as they are now, or as they were at some moment."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from functools import cache, partial
from typing import NamedTuple

from ingest.core.errors import PermanentError, UsageError
from ingest.core.findings import Finding, doubt, note, texts
from ingest.core.text import plural, some_of, suggest
from ingest.core.value import replace
from ingest.lake.metadata import catalog
from ingest.lake.metadata.catalog import Catalog
from ingest.lake.metadata.manifest import Manifest, Output, Schema, Version
from ingest.lake.query import gaps
from ingest.lake.query.computed import ComputedColumn
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import Store, each, hash_chunks


class UnknownTableError(UsageError):
    """A dataset has no member or sheet of that name."""


class DataFile(NamedTuple):
    """One Parquet object, the key to read it at, and the commit that wrote it."""

    manifest: Manifest
    version: Version
    output: Output
    place: str
    commit: str

    @property
    def may_change(self) -> bool:
        """A lake of format 1 has only the visible file, which a run replaces."""
        return self.place == self.output.key

    @property
    def table(self) -> str | None:
        """Its name in its archive or workbook, even if it is the only table there."""
        return self.output.table or self.output.member


@dataclass
class Snapshot:
    """One version of each unit. `files` are in order of period, oldest first.

    `dataset` is the table's name in SQL, which may be DATASET/TABLE.
    """

    dataset: str
    files: list[DataFile]
    schemas: dict[str, Schema]
    findings: list[Finding] = field(default_factory=list)
    # Gives the columns of a dataset that had no rows at the moment.
    examples: list[DataFile] = field(default_factory=list)
    # By unit id. If given, the table has a column with the number of each row's unit.
    unit_numbers: dict[str, int] | None = None
    # For SQL: columns that follow the files' own and the lake's.
    computed: list[ComputedColumn] = field(default_factory=list)

    @property
    def warnings(self) -> list[str]:
        return texts(self.findings)


def parse_moment(moment: str | date) -> datetime:
    """ISO 8601. Without a zone it is UTC, and a date alone means the end of that day."""
    if isinstance(moment, str):
        text = moment.strip()
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise UsageError(
                f"{text!r} is not a time. Write it as 2026-03-01 or 2026-03-01T12:00:00Z."
            ) from None
        if re.fullmatch(r"\d{4}-?\d\d-?\d\d", text):
            moment = datetime.combine(moment, time.max)
    elif not isinstance(moment, datetime):
        moment = datetime.combine(moment, time.max)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def split_name(name: str, datasets: Collection[str]) -> tuple[str, str | None]:
    """DATASET or DATASET/TABLE. The longest name of a dataset wins."""
    name = name.strip("/")
    if not (found := [one for one in datasets if f"{name}/".startswith(f"{one}/")]):
        raise catalog.unknown_dataset(name, datasets)
    dataset = max(found, key=len)
    return dataset, name[len(dataset) + 1 :] or None


def take(store: Store, dataset: str, as_of: datetime | None = None) -> Snapshot:
    return of_units(store, _read_units(store, dataset, as_of), as_of)


def taker(
    store: Store, datasets: Collection[str], as_of: datetime | None = None
) -> Callable[[str], Snapshot]:
    """Gives DATASET or DATASET/TABLE. A dataset is read once, so its tables are of one moment."""
    units = cache(partial(_read_units, store, as_of=as_of))

    def take_named(name: str) -> Snapshot:
        dataset, table = split_name(name, datasets)
        return of_units(store, units(dataset), as_of, table)

    return take_named


def of_units(
    store: Store, units: Catalog, as_of: datetime | None = None, table: str | None = None
) -> Snapshot:
    """The dataset's rows or, with `table`, that one member or sheet of each unit."""
    snapshot = Snapshot(f"{units.dataset}/{table}" if table else units.dataset, [], units.schemas)
    table = _table_named(units, table) if table else None
    if units.unreadable:
        problem = f"{units.dataset} has {plural(len(units.unreadable), 'unreadable manifest')}"
        if as_of:
            raise PermanentError(f"{problem}, so its past is not known. Run `ingest verify`.")
        cause = f"{problem}, so rows may be missing."
        snapshot.findings.append(doubt("listing-incomplete", cause, "Run `ingest verify`."))
    lost = []
    for manifest in units.manifests:
        version = manifest.at(as_of) if as_of else manifest.current
        if version is None:
            continue
        if not (kept := manifest.kept_copy(version)):
            lost.append((manifest, version))
            continue
        if as_of and kept is manifest.current and manifest.unit_id in units.damaged:
            raise PermanentError(
                f"{manifest.name} is damaged, or is being replaced just now. "
                "Try again, and if it fails again run `ingest verify`."
            )
        shown = version.restamped(as_of)
        if kept is not version:
            shown = replace(shown, options=kept.options, converter_version=kept.converter_version)
            if (kept.options, kept.converter_version) != (
                version.options,
                version.converter_version,
            ):
                cause = (
                    f"{manifest.name} is given as it was converted again on "
                    f"{kept.published_at:%Y-%m-%d}, from the same source files."
                )
                snapshot.findings.append(note("converted-again", cause))
        snapshot.files += _files(manifest, kept, shown, table)
    if lost:
        raise _no_longer_kept(units.dataset, lost)
    if as_of:
        list(each(store, partial(_check_bytes, store), snapshot.files))
    snapshot.files.sort(key=lambda data_file: age(data_file.manifest, data_file.version))
    snapshot.examples = snapshot.files or [
        data_file
        for manifest in units.manifests
        for version in manifest.versions[-1:]
        for data_file in _files(manifest, version, version, table)
    ]
    snapshot.findings += gaps.find(units, store.location, as_of)
    return snapshot


def gone(data_file: DataFile) -> PermanentError:
    return PermanentError(
        f"{data_file.output.key} is missing or damaged, or it was replaced and the version that "
        "was asked for is no longer kept. Try again, and if it fails again run `ingest verify`."
    )


def _read_units(store: Store, dataset: str, as_of: datetime | None) -> Catalog:
    # The past is promised byte for byte, so objects that were touched are hashed.
    return catalog.read(store, dataset, thorough=as_of is not None)


def _check_bytes(store: Store, data_file: DataFile) -> None:
    """The catalog has checked only the visible files."""
    if data_file.may_change:
        return
    stored, output = store.stat(data_file.place), data_file.output
    if not stored or (
        stored.token != output.token and hash_chunks(store.chunks(stored.key))[0] != output.sha256
    ):
        raise gone(data_file)


def _files(
    manifest: Manifest, kept: Version, shown: Version, table: str | None
) -> Iterator[DataFile]:
    """Those of `kept`, described as `shown`."""
    for output in kept.outputs:
        data_file = DataFile(manifest, shown, output, output.file, kept.commit)
        if data_file.table == table if table else not output.aside:
            yield data_file


def _table_named(units: Catalog, wanted: str) -> str:
    """As in SQL, case counts only between names that differ in nothing else."""
    known = sorted(
        {
            name
            for manifest in units.manifests
            for version in manifest.versions
            for output in version.outputs
            if (name := output.table or output.member)
        }
    )
    if found := [name for name in known if name.casefold() == wanted.casefold()]:
        return wanted if wanted in found else found[0]
    hint = suggest(wanted, known) or (f" Its tables are {some_of(known, 20)}." if known else "")
    raise UnknownTableError(
        f"The lake has no dataset '{units.dataset}/{wanted}', and {units.dataset} has no table "
        f"{wanted!r}.{hint}"
    )


def age(manifest: Manifest, version: Version) -> tuple[str, float, str]:
    """Sorts the data's own period first, then the origin's time, then the name."""
    modified = max(
        (file.modified.timestamp() for file in version.files if file.modified), default=0
    )
    return manifest.period or "", modified, manifest.name


def _no_longer_kept(dataset: str, lost: list[tuple[Manifest, Version]]) -> PermanentError:
    manifest, version = lost[0]
    raw = object_keys.raw_key(version.files[0].sha256)
    return PermanentError(
        f"{dataset} can no longer be given as of that time: the Parquet of "
        f"{plural(len(lost), 'unit')} was removed by gc, or was damaged when it was replaced. "
        f"One is {manifest.name}, published {version.published_at:%Y-%m-%d %H:%M} UTC. "
        + (f"Its original is kept, at {raw}. " if version.raw else "")
        + "`ingest history` shows which versions are kept."
    )

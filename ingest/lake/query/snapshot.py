"""A dataset's objects as they are now, or as they were at some moment."""

import re
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from typing import NamedTuple

from ingest.core.errors import PermanentError, UsageError
from ingest.core.text import plural
from ingest.core.value import replace
from ingest.lake.metadata import catalog, repair
from ingest.lake.metadata.catalog import Catalog
from ingest.lake.metadata.manifest import Manifest, Output, Schema, Version
from ingest.lake.query.computed import ComputedColumn
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import Store


class DataFile(NamedTuple):
    """One Parquet object, the keys to try for it in turn, and the commit that wrote it."""

    manifest: Manifest
    version: Version
    output: Output
    places: tuple[str, ...]
    commit: str


@dataclass
class Snapshot:
    """One version of each unit. `files` are in order of period, oldest first."""

    dataset: str
    files: list[DataFile]
    schemas: dict[str, Schema]
    warnings: list[str] = field(default_factory=list)
    # Gives the columns of a dataset that had no rows at the moment.
    examples: list[DataFile] = field(default_factory=list)
    # By unit id. If given, the table has a column with the number of each row's unit.
    unit_numbers: dict[str, int] | None = None
    # For SQL: columns that follow the files' own and the lake's.
    computed: list[ComputedColumn] = field(default_factory=list)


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


def take(store: Store, dataset: str, as_of: datetime | None = None) -> Snapshot:
    # The past is promised byte for byte, so objects that were touched are hashed.
    return of_units(store, catalog.read(store, dataset, thorough=as_of is not None), as_of)


def of_units(store: Store, units: Catalog, as_of: datetime | None = None) -> Snapshot:
    snapshot = Snapshot(units.dataset, [], units.schemas)
    if units.unreadable:
        problem = f"{units.dataset} has {plural(len(units.unreadable), 'unreadable manifest')}"
        if as_of:
            raise PermanentError(f"{problem}, so its past is not known. Run `ingest verify`.")
        snapshot.warnings.append(f"{problem}, so rows may be missing. Run `ingest verify`.")
    lost = []
    for manifest in units.manifests:
        version = manifest.at(as_of) if as_of else manifest.current
        if version is None:
            continue
        if not (kept := manifest.kept_copy(version)):
            lost.append((manifest, version))
            continue
        if (kept.options, kept.converter_version) != (version.options, version.converter_version):
            snapshot.warnings.append(
                f"{manifest.name} is given as it was converted again on "
                f"{kept.published_at:%Y-%m-%d}, from the same source files."
            )
        shown = version.restamped(as_of)
        if kept is not version:
            shown = replace(shown, options=kept.options, converter_version=kept.converter_version)
        files = locate(manifest, kept, shown)
        is_damaged = manifest.unit_id in units.damaged
        if kept is manifest.current and (is_damaged or manifest.intent):
            if repair.is_archived(store, kept):  # A commit has begun to replace it.
                files = [file._replace(places=file.places[::-1]) for file in files]
            elif as_of and is_damaged:
                raise PermanentError(
                    f"{manifest.name} is damaged, or is being replaced just now. "
                    "Try again, and if it fails again run `ingest verify`."
                )
        snapshot.files += files
    if lost:
        raise _no_longer_kept(units.dataset, lost)
    snapshot.files.sort(key=lambda data_file: age(data_file.manifest, data_file.version))
    snapshot.examples = snapshot.files or [
        data_file
        for manifest in units.manifests
        for version in manifest.versions[-1:]
        for data_file in locate(manifest, version, version)
    ]
    return snapshot


def locate(manifest: Manifest, kept: Version, shown: Version) -> list[DataFile]:
    """The files of `kept`, described as `shown`. A current one moves to `past/` when replaced."""
    is_current = kept is manifest.current
    return [
        DataFile(
            manifest, shown, output, (output.key, past) if is_current else (past,), kept.commit
        )
        for output, past in zip(kept.outputs, kept.past_keys, strict=True)
    ]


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

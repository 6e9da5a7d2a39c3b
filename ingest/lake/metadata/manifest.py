"""A unit's record in the lake: its versions, and what the origin has done since.

Stored for ever. A field may be added with a default; any other change needs a new FORMAT_VERSION.
"""

import json
from collections.abc import Iterable, Mapping
from datetime import datetime
from itertools import chain
from operator import attrgetter
from typing import Self

from pydantic import Field

from ingest.core.errors import UsageError
from ingest.core.findings import Finding
from ingest.core.model import (
    Column,
    Failure,
    FetchedFile,
    Hold,
    Overlap,
    Published,
    Release,
    RemoteFile,
    Review,
    Table,
    Unit,
    UnitState,
    same_bytes,
)
from ingest.core.options import ConvertOptions
from ingest.core.value import Value, replace
from ingest.lake.storage import object_keys

FORMAT_VERSION = 2

# Each column's name and Arrow type.
Schema = tuple[tuple[str, str], ...]


class Content(Value):
    """What an object holds. `token` spares hashing it while the store shows the same one."""

    sha256: str
    bytes: int
    token: str


class Respelled(Content):
    """A visible copy that has these `names` for columns that its file spells in another case."""

    names: tuple[str, ...]


class Output(Content):
    """One table's Parquet. It is read from `file`, and a current one is also shown at `key`.

    `member` is the name that an archive's only table would have among others.
    """

    key: str
    file: str = ""
    table: str | None
    member: str | None = None
    aside: bool = False
    rows: int
    rows_by_file: tuple[int, ...]
    encoding: str | None = None
    schema_id: str
    respelled: Respelled | None = None

    @property
    def shown(self) -> Content:
        return self.respelled or self


class Restamp(Value):
    """The origin offered the same bytes under a new time, address or release."""

    at: datetime
    files: tuple[FetchedFile, ...]
    release: Release | None


class Version(Value):
    """`raw` and `archived` say whether the origin's bytes, and the replaced Parquet, are kept."""

    number: int
    commit: str
    published_at: datetime
    files: tuple[FetchedFile, ...]
    release: Release | None
    options: ConvertOptions
    converter_version: int
    outputs: tuple[Output, ...]
    raw: bool
    archived: bool = False
    restamps: tuple[Restamp, ...] = ()
    retired_at: datetime | None = None
    review: Review = Field(default_factory=Review)

    @property
    def visible(self) -> dict[str, Output]:
        """The tables whose rows are the dataset's, by key."""
        return {output.key: output for output in self.outputs if not output.aside}

    @property
    def rows(self) -> int:
        return sum(output.rows for output in self.outputs if not output.aside)

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(self.visible)

    @property
    def places(self) -> tuple[str, ...]:
        """Where its Parquet is, if it is kept."""
        return tuple(output.file for output in self.outputs)

    @property
    def raw_keys(self) -> tuple[str, ...]:
        return tuple(object_keys.raw_key(file.sha256) for file in self.files)

    @property
    def past_keys(self) -> tuple[str, ...]:
        return tuple(object_keys.past_key(self.commit, place) for place in range(len(self.outputs)))

    @property
    def parquet_keys(self) -> tuple[str, ...]:
        """Wherever either format may have stored its tables, out of sight."""
        return (*(object_keys.data_key(output.sha256) for output in self.outputs), *self.past_keys)

    @property
    def rows_by_file(self) -> tuple[int, ...]:
        counts = [output.rows_by_file for output in self.outputs if not output.aside]
        return tuple(map(sum, zip(*counts, strict=True))) or (0,) * len(self.files)

    def placed(self, files: Iterable[str]) -> Self:
        pairs = zip(self.outputs, files, strict=True)
        return replace(self, outputs=tuple(replace(output, file=file) for output, file in pairs))

    def without_quotes(self) -> Self:
        """Findings may quote the cells of a column that is dropped later."""
        findings = without_text(self.review.findings)
        return replace(self, review=replace(self.review, findings=findings))

    def restamped(self, moment: datetime | None = None) -> Self:
        """With the origin's files and release as they were at `moment`."""
        for restamp in reversed(self.restamps):
            if moment is None or restamp.at <= moment:
                return replace(self, files=restamp.files, release=restamp.release)
        return self

    def with_restamp(self, restamp: Restamp) -> Self:
        """Of earlier restamps only changes of release stay: some origins restamp every night."""
        kept, release = [], self.release
        for earlier in self.restamps:
            if earlier.release != release:
                kept.append(earlier)
                release = earlier.release
        return replace(self, restamps=(*kept, restamp))

    def published(self) -> Published:
        latest = self.restamped()
        return Published(
            commit=self.commit,
            files=latest.files,
            options=self.options,
            release=latest.release,
            rows_by_file=self.rows_by_file,
            outputs=self.keys,
            findings=self.review.findings,
        )


class Intent(Value):
    """Format 1's unfinished swap of tables. `loose` are keys that earlier ones may have left."""

    commit: str
    keys: tuple[str, ...]
    loose: tuple[str, ...] = ()


class Identity(Value):
    dataset: str
    unit_id: str
    source: str
    name: str
    partitions: dict[str, str]
    listed_as: str | None = None

    @classmethod
    def of(cls, unit: Unit) -> "Identity":
        return Identity(
            dataset=unit.dataset,
            unit_id=unit.id,
            source=unit.source,
            name=unit.name,
            partitions=unit.partitions,
            listed_as=unit.listed_as,
        )

    @property
    def key(self) -> str:
        return object_keys.manifest_key(self.dataset, self.unit_id)

    @property
    def period(self) -> str | None:
        """2024-01, or 2024 for a yearly unit."""
        year, month = self.partitions.get("year"), self.partitions.get("month")
        return f"{year}-{month:0>2}" if year and month else year

    @property
    def suggested_stem(self) -> str:
        return object_keys.suggested_stem(self.dataset, self.partitions, self.name)

    @property
    def tag(self) -> str:
        return object_keys.unit_tag(self.dataset, self.unit_id)

    def suffixed(self, stem: str) -> str:
        """For when another unit owns the stem."""
        return f"{stem}-{self.tag[:8]}"


class Manifest(Identity):
    """`stem` is the unit's key without its ending. `versions` are oldest first.

    `once_kept` has the keys of objects that no version names: those of its holds, past and
    present, and files that were stored again without a secret.
    `repartitioned_at` has each time that its partitions changed with no new version.
    """

    format_version: int = FORMAT_VERSION
    stem: str | None = None
    intent: Intent | None = None
    hold: Hold | None = None
    failure: Failure | None = None
    missing_since: datetime | None = None
    overlap: Overlap | None = None
    once_kept: tuple[str, ...] = ()
    repartitioned_at: tuple[datetime, ...] = ()
    versions: tuple[Version, ...] = ()
    schemas: dict[str, Schema] = Field(default_factory=dict)

    @classmethod
    def blank(cls, identity: Identity) -> Self:
        return cls(**{name: getattr(identity, name) for name in Identity.model_fields})

    @property
    def number(self) -> int:
        return self.versions[-1].number if self.versions else 0

    @property
    def current(self) -> Version | None:
        if self.versions and self.versions[-1].retired_at is None:
            return self.versions[-1]
        return None

    @property
    def visible(self) -> dict[str, Output]:
        return self.current.visible if self.current else {}

    @property
    def data_keys(self) -> set[str]:
        return set(self.visible)

    @property
    def held_keys(self) -> tuple[str, ...]:
        files = self.hold.files if self.hold and self.hold.kept else ()
        return tuple(object_keys.raw_key(file.sha256) for file in files)

    def keeps_parquet(self, version: Version) -> bool:
        return version.archived or version is self.current

    def kept_copy(self, version: Version) -> Version | None:
        """The version itself, or a later conversion of the same bytes, less any dropped columns."""
        options = version.options
        for later in self.versions:
            if later is version and self.keeps_parquet(version):
                return version
            if (
                later.number > version.number
                and self.keeps_parquet(later)
                and same_bytes(later.files, version.files)
                and replace(later.options, drop_columns=options.drop_columns) == options
            ):
                return later
        return None

    def find(self, commit: str) -> Version | None:
        return next((version for version in self.versions if version.commit == commit), None)

    def at(self, moment: datetime) -> Version | None:
        for version in reversed(self.versions):
            if version.published_at <= moment:
                return None if version.retired_at and version.retired_at <= moment else version
        return None

    def state(self, intact: bool) -> UnitState:
        return UnitState(
            unit_id=self.unit_id,
            partitions=self.partitions,
            published=self.current.published() if self.current else None,
            intact=intact,
            hold=self.hold,
            failure=self.failure,
            missing_since=self.missing_since,
            listed_as=self.listed_as,
            overlap=self.overlap,
        )

    def unit(self, files: Iterable[RemoteFile]) -> Unit:
        """As its source would list it with these files."""
        return Unit(
            id=self.unit_id,
            listed_as=self.listed_as,
            source=self.source,
            dataset=self.dataset,
            name=self.name,
            partitions=self.partitions,
            files=tuple(files),
            release=self.hold.release if self.hold else None,
        )

    def tables(self) -> list[Table]:
        """Those of the current version."""
        return [
            Table(
                name=output.table,
                member=output.member,
                aside=output.aside,
                rows=output.rows,
                rows_by_file=output.rows_by_file,
                columns=tuple(
                    Column(name=name, type=kind) for name, kind in self.schemas[output.schema_id]
                ),
            )
            for output in (self.current.outputs if self.current else ())
        ]

    def dropped_columns(self, schemas: Mapping[str, Schema]) -> set[str]:
        """In lower case: those that a version dropped, and no later one has restored."""
        names: set[str] = set()
        for version in self.versions if self.current else ():
            for output in version.outputs if names else ():
                names -= {name.casefold() for name, _ in schemas[output.schema_id]}
            names |= dropped(version.options)
        return names

    def with_last(self, version: Version) -> Self:
        return replace(self, versions=(*self.versions[:-1], version))

    def with_outputs(self, outputs: Iterable[Output]) -> Self:
        return self.with_last(replace(self.versions[-1], outputs=tuple(outputs)))

    def respelling(self, output: Output, copy: Respelled | None) -> Self:
        """Unchanged if the output is no longer among the last version's."""
        changed = replace(output, respelled=copy)
        outputs = self.versions[-1].outputs
        return self.with_outputs(changed if one == output else one for one in outputs)

    def untroubled(self) -> Self:
        return replace(self, hold=None, failure=None, missing_since=None)

    def listed(self, unit: Identity) -> Self:
        """As its source lists it now. Its key stays."""
        partitions = unit.partitions or self.partitions
        return replace(self, source=unit.source, listed_as=unit.listed_as, partitions=partitions)

    def succeeded_by(self, version: Version, schemas: Iterable[Schema], archived: bool) -> Self:
        """Add a version. `archived` says that the Parquet of the one before was kept."""
        earlier = list(self.versions)
        if self.current and archived:
            earlier[-1] = replace(self.current, archived=True)
        if earlier:  # Hosts' clocks differ, and history must stay in order.
            floor = earlier[-1].retired_at or earlier[-1].published_at
            version = replace(version, published_at=max(version.published_at, floor))
        # The origin still has these bytes, so nothing is lost by letting their copies go.
        earlier = [
            replace(old, raw=False, archived=False)
            if same_bytes(old.files, version.files) and drops_more(version.options, old.options)
            else old
            for old in earlier
        ]
        earlier = [
            old.without_quotes() if drops_more(version.options, old.options) else old
            for old in earlier
        ]
        # A rebuild has learnt nothing new about the origin.
        is_rebuild = self.current and self.current.restamped().files == version.files
        return replace(
            self,
            versions=(*earlier, version),
            schemas=self.schemas | {schema_id(schema): schema for schema in schemas},
            intent=None,
            overlap=None,
            hold=self.hold if is_rebuild else None,
            failure=self.failure if is_rebuild else None,
            missing_since=self.missing_since if is_rebuild else None,
        )


def without_text(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    cause = "Its text was removed, since it may quote a dropped column."
    return tuple(replace(finding, cause=cause, remedy="") for finding in findings)


def schema_of(columns: Iterable[Column]) -> Schema:
    return tuple(map(attrgetter("name", "type"), columns))


def schema_id(schema: Schema) -> str:
    return object_keys.digest(*chain.from_iterable(schema))[:16]


def dropped(options: ConvertOptions) -> set[str]:
    return {name.casefold() for name in options.drop_columns}


def drops_more(new: ConvertOptions, old: ConvertOptions) -> bool:
    return bool(dropped(new) - dropped(old))


def refuse_newer(document: bytes, what: str, known: int = FORMAT_VERSION) -> bool:
    """Raise if a later release wrote the document. False if it states no format at all."""
    try:
        version = int(json.loads(document)["format_version"])
    except (ValueError, TypeError, KeyError):
        return False
    if version > known:
        raise UsageError(
            f"{what} is in format {version}, which is newer than this Ingest understands "
            f"(format {known}). Upgrade Ingest. Nothing was changed."
        )
    return True

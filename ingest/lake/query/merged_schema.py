"""The columns of a dataset's one table, worked out from its manifests alone."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count

from ingest.lake.metadata.manifest import Schema
from ingest.lake.query.snapshot import DataFile, Snapshot
from ingest.lake.query.type_promotion import TEXT, has_text_form, plain, widen

SOURCE = "_source"
PRELIMINARY = "_preliminary"
TABLE = "_table"
UNIT = "_unit"

_WHOLE_NUMBER = re.compile(r"0|[1-9][0-9]{0,8}")

Constant = str | int | bool | None


@dataclass
class MergedColumn:
    """One column of the table. `members` has its name and type in each schema, newest first."""

    name: str
    members: dict[str, tuple[str, str]] = field(default_factory=dict)

    @property
    def stored_name(self) -> str:
        """The newest spelling, with no suffix."""
        return next(iter(self.members.values()))[0]

    @property
    def type(self) -> str:
        return widen([kind for _, kind in self.members.values()])


class MergedSchema:
    """`columns` come from the files. `partitions` and `added` are constant for a source file."""

    def __init__(self, snapshot: Snapshot) -> None:
        data_files = snapshot.examples
        self.partitions = partition_types(data_files)
        self.added = {SOURCE: TEXT, PRELIMINARY: "bool"}
        if any(data_file.output.table for data_file in data_files):
            self.added[TABLE] = TEXT
        self._unit_numbers = snapshot.unit_numbers
        if self._unit_numbers is not None:
            self.added[UNIT] = "int64"
        newest_first = dict.fromkeys(
            data_file.output.schema_id for data_file in reversed(data_files)
        )
        self.schemas = {schema_id: snapshot.schemas[schema_id] for schema_id in newest_first}
        self.columns = _merge(self.schemas)
        self.reserve(())

    @property
    def constant_types(self) -> dict[str, str]:
        return self.partitions | self.added

    def reserve(self, names: Iterable[str]) -> None:
        """Give a suffix to each column that has one of these names, or that of another column."""
        _name_apart(self.columns, [*self.constant_types, *names])

    def constants(self, data_file: DataFile) -> dict[str, Constant]:
        """All but the source, which may change within an object."""
        values: dict[str, Constant] = {}
        for name, kind in self.partitions.items():
            value = data_file.manifest.partitions.get(name)
            values[name] = value if value is None or kind == TEXT else int(value)
        values[PRELIMINARY] = data_file.version.release == "preliminary"
        if TABLE in self.added:
            values[TABLE] = data_file.output.table
        if self._unit_numbers is not None:
            values[UNIT] = self._unit_numbers[data_file.manifest.unit_id]
        return values


def partition_types(data_files: list[DataFile]) -> dict[str, str]:
    pairs = dict.fromkeys(
        pair for data_file in data_files for pair in data_file.manifest.partitions.items()
    )
    textual = {name for name, value in pairs if not _WHOLE_NUMBER.fullmatch(value)}
    return {name: TEXT if name in textual else "int32" for name, _ in pairs}


def _merge(schemas: dict[str, Schema]) -> list[MergedColumn]:
    # Where one file has both `a` and `A`, case is all that tells them apart.
    exact = {
        name
        for schema in schemas.values()
        for name, times in Counter(name.casefold() for name, _ in schema).items()
        if times > 1
    }
    columns: dict[tuple[str, str], MergedColumn] = {}
    for schema_id, schema in schemas.items():
        for name, kind in schema:
            identity = name if name.casefold() in exact else name.casefold()
            # Lists, structs and bytes cannot fall back to text, so each such type stands alone.
            family = "" if has_text_form(plain(kind)) else kind
            columns.setdefault((identity, family), MergedColumn(name)).members[schema_id] = (
                name,
                kind,
            )
    return list(columns.values())


def _name_apart(columns: list[MergedColumn], reserved: list[str]) -> None:
    taken = {name.casefold() for name in reserved}
    own = {column.name.casefold() for column in columns}
    for column in columns:
        if column.name.casefold() in taken:
            names = (f"{column.name}_{number}" for number in count(2))
            column.name = next(n for n in names if n.casefold() not in taken | own)
        taken.add(column.name.casefold())

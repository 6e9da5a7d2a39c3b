"""The columns of one output, united by name over its parts, and what is known of each."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from ingest.core.findings import Finding, note
from ingest.core.model import RESCUED
from ingest.core.options import ConvertOptions
from ingest.core.text import plural
from ingest.formats.batches import READER_OPTIONS, Batch, Cells, Reader, Series
from ingest.formats.columns.arrow import as_cells
from ingest.formats.columns.dropping import Dropping
from ingest.formats.columns.inference import Profile
from ingest.formats.columns.types import NUMBER, TEXT, TIMESTAMP, ColumnType, parse_type
from ingest.formats.errors import naming_file
from ingest.formats.limits import check_width
from ingest.formats.options import flag

Plan = tuple[tuple[str, ColumnType | pa.DataType], ...]

_RENAMES_SHOWN = 20


class RowGroup(NamedTuple):
    """A batch of one part, with its columns by the output's names."""

    part: int
    rows: int
    columns: dict[str, Series]
    surplus: Cells | None
    surplus_key: str


class _Names:
    """One part's column names, made unique. Query engines ignore case, so this does too."""

    def __init__(self) -> None:
        self.given: list[str] = []
        self.unique: list[str] = []
        self._taken = {RESCUED}
        self._copies: dict[str, int] = {}

    def extend(self, batch: Batch) -> None:
        new = [series.name.strip() for series in batch.columns[len(self.given) :]]
        reserved = {name.casefold() for name in new}
        for given in new:
            name = stem = given or f"column_{len(self.given) + 1}"
            while name.casefold() in self._taken or (name != given and name.casefold() in reserved):
                copy = self._copies[stem.casefold()] = self._copies.get(stem.casefold(), 1) + 1
                name = f"{stem}_{copy}"
            self._taken.add(name.casefold())
            self.given.append(given)
            self.unique.append(name)


def _stated(native: pa.DataType) -> ColumnType:
    if pa.types.is_floating(native) or pa.types.is_decimal(native):
        return NUMBER
    return TIMESTAMP if pa.types.is_date(native) or pa.types.is_timestamp(native) else TEXT


class SchemaBuilder:
    def __init__(self, parts: Sequence[Reader], options: ConvertOptions) -> None:
        self._parts = parts
        self._options = options
        self._names = [_Names() for _ in parts]
        self._dropping = Dropping(options.drop_columns)
        self._declared = {
            name.casefold(): parse_type(kind) for name, kind in options.column_types.items()
        }
        self._profiles: dict[str, Profile] = {}
        self._wanted: set[str] = set()
        self._plan: Plan | None = None

    def groups(self) -> Iterator[RowGroup]:
        """One pass over all the parts. No group spans two of them."""
        for index, part in enumerate(self._parts):
            with naming_file(part.name):
                for batch in part.batches():
                    columns = self._columns(index, batch)
                    yield RowGroup(index, batch.rows, columns, batch.surplus, batch.surplus_key)
                    del batch, columns  # or two would be in memory while the next is read

    def _columns(self, part: int, batch: Batch) -> dict[str, Series]:
        names, columns = self._names[part], {}
        names.extend(batch)
        keeps_unnamed = not self._parts[part].has_spare_columns
        for given, name, series in zip(names.given, names.unique, batch.columns, strict=False):
            key = name.casefold()
            if self._is_dropped(given, name):
                continue
            if not (profile := self._profiles.get(key)):
                profile = Profile(name, self._options.types, self._declared.get(key, ()))
                self._profiles[key] = profile
            if given or keeps_unnamed:
                self._wanted.add(profile.name)
            columns[profile.name] = self._prepared(name, series)
        check_width(len(self._profiles))
        return columns

    def _is_dropped(self, given: str, name: str) -> bool:
        if not self._options.drop_columns:
            return False
        # A source's own `_rescued` may hold values of the others.
        return self._dropping.takes(given) | self._dropping.takes(name) | (given.lower() == RESCUED)

    def _prepared(self, name: str, series: Series) -> Series:
        values = series.values
        if not isinstance(values, Cells):
            if not self._needs_text(name, values.type):
                return series._replace(values=self._dropping.array_without_keys(name, values))
            series = Series(name, values, _stated(values.type))
            values = as_cells(name, values)
        kept = self._dropping.without_keys(name, values)
        return series if kept is series.values else series._replace(values=kept)

    def _needs_text(self, name: str, native: pa.DataType) -> bool:
        options = self._options
        is_text = native in (pa.string(), pa.large_string())
        return (
            name.casefold() in self._declared
            or options.types == "text"
            or (is_text and options.types == "infer")
            or self._dropping.reaches_into(name, native)
        )

    def observe(self, group: RowGroup) -> None:
        self._plan = None
        for name, series in group.columns.items():
            self._profiles[name.casefold()].observe(series)

    def _kept(self) -> list[Profile]:
        return [
            one for one in self._profiles.values() if one.has_values or one.name in self._wanted
        ]

    def plan(self) -> Plan:
        if self._plan is None:
            self._plan = tuple((profile.name, profile.choice()) for profile in self._kept())
        return self._plan

    def names_seen(self) -> set[str]:
        """Of the source's columns and of the keys that were dropped, in lower case."""
        columns = (name for names in self._names for name in (*names.given, *names.unique))
        return {*map(str.casefold, columns), *self._dropping.matched}

    def findings(self) -> list[Finding]:
        profiles = self._kept()
        kept = {profile.name.casefold() for profile in profiles}
        notes = [
            f"Column {at} {f'repeats the name {given!r}' if given else 'has no name'}, "
            f"so it is called {name!r}."
            for names in self._names
            for at, (given, name) in enumerate(zip(names.given, names.unique, strict=True), 1)
            if name != given and name.casefold() in kept
        ]
        renamed = list(dict.fromkeys(notes))
        unshown = len(renamed) - _RENAMES_SHOWN
        more = [f"Renamed {plural(unshown, 'more column')} in the same way."] * (unshown > 0)
        return [
            *(note("option-unused", text) for text in self._unused_options()),
            *(note("column-renamed", text) for text in (*renamed[:_RENAMES_SHOWN], *more)),
            *(each for profile in profiles for each in profile.findings()),
            *self._dropping.findings(profile.name for profile in profiles),
        ]

    def _unused_options(self) -> list[str]:
        obeyed = frozenset[str]().union(*(part.obeys for part in self._parts))
        return [
            f"{flag(option)} does not apply to this kind of file, and was not used."
            for option in sorted(READER_OPTIONS - obeyed)
            if getattr(self._options, option)
        ]

"""Which code table labels each column in one era.

A pin in the catalogue decides. Without one, a column has a label only if its DEF binds it to
exactly one table. The data never has a say, so two files of an era always agree.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple
from unicodedata import normalize

from ingest.decoding import catalogue
from ingest.decoding.catalogue import Era
from ingest.decoding.code_tables import BoundTable, CodeTable, Mirrored
from ingest.decoding.registers import Register


class ChosenTable(NamedTuple):
    """`start` is where the code starts in the cell, counted from 1."""

    mirrored: Mirrored
    name: str
    start: int = 1

    def load(self) -> CodeTable:
        return self.mirrored.code_table(self.name)


class EraLabels:
    def __init__(
        self, era: Era, mirrored: Mapping[str, Mirrored], registers: Mapping[str, Register]
    ) -> None:
        self._registers = registers
        self._era = era
        self._mirrored = mirrored
        self._kits = [mirrored[name] for name in era.kit_datasets if mirrored[name]]
        self._chosen: dict[str, ChosenTable | None] = {}

    def has_label(self, column: str) -> bool:
        """Whether it is meant to have one. Its table may still be missing."""
        era = self._era
        return column in era.own_labels or bool(era.register_of(column)) or self._is_coded(column)

    def register(self, column: str) -> Register | None:
        return self._registers.get(self._era.register_of(column))

    def _is_coded(self, column: str) -> bool:
        if column in self._era.labels:
            return bool(self._era.labels[column])
        bound = self._bindings.get(column, ())
        is_quantity = column in self._era.numbers or any(not one.code_table for one in bound)
        is_sole = len({one.code_table for one in bound if one.start == 1}) == 1
        return is_sole and not is_quantity and not self._era.is_date(column)

    def choose(self, column: str) -> ChosenTable | None:
        if column not in self._chosen:
            self._chosen[column] = next(self._candidates(column), None)
        return self._chosen[column]

    def groupings(self, column: str) -> dict[str, ChosenTable]:
        """Every table that the DEF binds to the column and the kit has, by its file's name."""
        found: dict[str, ChosenTable] = {}
        for _, chosen in self._bound(column):
            found.setdefault(file_name(chosen.name).upper(), chosen)
        return found

    def title(self, column: str) -> str | None:
        """That of the label's table if there is one, since other titles describe a grouping."""
        chosen = self.choose(column)
        bound = self._bindings.get(column, [])
        own = [one for one in bound if one.code_table == (chosen.name if chosen else None)]
        return next((one.title for one in own or bound), None)

    def _candidates(self, column: str) -> Iterator[ChosenTable]:
        if not self._is_coded(column):
            return
        if column not in self._era.labels:
            yield from (chosen for one, chosen in self._bound(column) if one.start == 1)
        for pin in self._era.labels.get(column, ()):
            if self._mirrored.get(pin):
                yield ChosenTable(self._mirrored[pin], pin)
            for name in catalogue.stand_ins(pin) or [pin]:
                yield from (
                    chosen
                    for one, chosen in self._bound(column)
                    if one.start == 1 and _is_named(chosen.name, name)
                )
                yield from self._named(name)

    def _bound(self, column: str) -> Iterator[tuple[BoundTable, ChosenTable]]:
        for one in self._bindings.get(column, ()):
            kit = self._definitions[0]
            if kit and one.code_table and one.code_table in kit.shapes:
                yield one, ChosenTable(kit, one.code_table, one.start)

    def _named(self, pin: str) -> Iterator[ChosenTable]:
        """A pinned table that the DEF does not bind. Of several, the one beside the DEF."""
        folders = {posixpath.dirname(name) for name in self._definitions[1]}
        for kit in self._kits:
            names = [name for name in kit.shapes if _is_named(name, pin)]
            if len(names) > 1:
                names = [name for name in names if posixpath.dirname(name) in folders]
            if len(names) == 1:
                yield ChosenTable(kit, names[0])

    @cached_property
    def _definitions(self) -> tuple[Mirrored | None, list[str], bool]:
        """The kit, its DEFs for this group, and whether they are only the generic one."""
        era = self._era
        kits = self._kits if era.follows_definitions else []
        code = era.group.partition("/")[2].casefold()
        for kit in kits:
            names = [name for name in kit.patterns if _matches(name, *era.definitions)] or [
                name
                for name, pattern in kit.patterns.items()
                if re.match(rf"{code}[*?]", pattern or "", re.IGNORECASE)
            ]
            if names:
                return kit, _nearest_root(names), False
        for kit in kits if era.generic_definition else ():
            if names := [name for name in kit.patterns if _matches(name, era.generic_definition)]:
                return kit, _nearest_root(names), True
        return None, [], False

    @cached_property
    def _bindings(self) -> dict[str, list[BoundTable]]:
        kit, names, is_generic = self._definitions
        by_column = defaultdict(list)
        for one in kit.bindings(names) if kit else ():
            if not (is_generic and one.column_name in self._era.not_generic):
                by_column[one.column_name].append(one)
        return dict(by_column)


def file_name(code_table: str) -> str:
    """`DBF/CBO.dbf:CBO:DS_CBO` is a table of the file CBO.dbf."""
    return posixpath.basename(code_table).partition(":")[0]


def _nearest_root(paths: list[str]) -> list[str]:
    """Kits keep older copies of a DEF in subfolders."""
    depth = min(path.count("/") for path in paths)
    return [path for path in paths if path.count("/") == depth]


def _matches(path: str, *patterns: str | None) -> bool:
    name = normalize("NFC", file_name(path)).casefold()
    return any(pattern and fnmatchcase(name, pattern.casefold()) for pattern in patterns)


def _is_named(code_table: str, pin: str) -> bool:
    """A pin is a file's name, and for a DBF may go on with the label's field."""
    name, _, label_field = pin.partition(":")
    return _matches(code_table, name) and code_table.endswith(label_field)

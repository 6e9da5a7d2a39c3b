"""What a DATASUS file name means. Only its folder can tell: DORR2023 is DO+RR, DORRR79 DOR+RR."""

import re
from functools import cache
from typing import NamedTuple

from ingest.sources.datasus.catalogue import NATIONAL, PLACES, Group, groups

# The oldest file is from 1979.
_FIRST_YEAR = 1970

# A year and a month. The month is 0 in a group that has one file a year.
Period = tuple[int, int]


class Slice(NamedTuple):
    """A place and period: what one unit holds."""

    year: int
    month: int | None
    place: str

    @property
    def period(self) -> Period:
        return self.year, self.month or 0

    @property
    def month_before(self) -> "Slice":
        year, month = divmod(self.year * 12 + (self.month or 1) - 2, 12)
        return Slice(year, month + 1, self.place)


class Name(NamedTuple):
    """`part` is empty for a whole file, else a letter or `_` and a number."""

    group: Group
    slice: Slice
    stem: str
    part: str
    extension: str


class FolderNames:
    """Reads the names in one folder of the catalogue."""

    def __init__(self, path: str) -> None:
        self._groups = {
            code: group
            for group in groups().values()
            if any(folder.path.lower() == path.lower() for folder in group.folders)
            for code in (group.code, *group.aliases)
        }
        self._pattern = re.compile(
            rf"({'|'.join(self._groups)})({'|'.join(PLACES)}|)(\d\d|\d{{4}})"
            r"([A-Z]|_0?[1-9]|_[1-9]\d|)\.(DBC|DBF|ZIP)",
            re.ASCII,
        )

    def read(self, name: str) -> Name | str:
        """What the name means, or why the file is left."""
        found = self._pattern.fullmatch(name.upper())
        if not found or found[1] not in self._groups:
            return "Its name is not a known group, state and period, ending in .dbc, .dbf or .zip."
        code, place, digits, part, extension = found.groups()
        group = self._groups[code]
        if place not in ("", NATIONAL) if group.national else not place:
            return f"Its name does not fit the way that {group.name} is split by state."
        period = _period(digits, group.monthly)
        if not period or (part and not group.monthly):
            return f"Its name does not end in a {'year and month' if group.monthly else 'year'}."
        where = Slice(*period, place or NATIONAL)
        return Name(group, where, f"{group.code}{place}{digits}", part, extension)


@cache
def names_in(path: str) -> FolderNames:
    return FolderNames(path)


def part_number(part: str) -> int:
    return int(part[1:]) if part.startswith("_") else ord(part) - ord("A") + 1


@cache
def _period(digits: str, monthly: bool) -> tuple[int, int | None] | None:
    if monthly:
        month = int(digits[2:] or 0)
        return (_full_year(digits[:2]), month) if 1 <= month <= 12 else None
    year = _full_year(digits) if len(digits) == 2 else int(digits)
    return (year, None) if _FIRST_YEAR <= year < _FIRST_YEAR + 100 else None


def _full_year(digits: str) -> int:
    return _FIRST_YEAR + (int(digits) - _FIRST_YEAR) % 100

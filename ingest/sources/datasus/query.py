"""Reading `datasus:sih/rd?state=AC,RJ&year=2020-2024&month=1`."""

import re
from collections.abc import Collection
from typing import NamedTuple

from ingest.core.errors import UsageError
from ingest.core.model import Release
from ingest.core.text import fold, suggest
from ingest.sources.base import read_filters
from ingest.sources.datasus import catalogue
from ingest.sources.datasus.catalogue import NATIONAL, PLACES, STATES, Folder, Group
from ingest.sources.datasus.names import Period, Slice

_RELEASES: dict[str, Release] = {
    "final": "final",
    "preliminary": "preliminary",
    "prelim": "preliminary",
}
_BOUNDS = {"year": (1970, 2069), "month": (1, 12)}


class Query(NamedTuple):
    """An empty set of years or months means all of them.

    `named_years` are those of `years` that come from no open range, such as `2020-`. `last` is a
    number of the group's periods. It stays set until a listing shows which periods those are.
    """

    group: Group
    places: frozenset[str]
    years: frozenset[int]
    months: frozenset[int]
    release: Release | None
    named_years: frozenset[int]
    last: int | None = None
    first_period: Period = (0, 0)

    def wants_period(self, where: Slice) -> bool:
        return (
            (not self.years or where.year in self.years)
            and (not self.months or where.month in self.months)
            and where.period >= self.first_period
        )

    def with_newest(self, periods: Collection[Period]) -> "Query":
        """The query with `last` turned into the newest of these periods."""
        if not (self.last and periods):
            return self
        first = sorted(periods)[-self.last :][0]
        years = frozenset(range(first[0], _BOUNDS["year"][1] + 1))
        return self._replace(last=None, first_period=first, years=years)

    def needs(self, folder: Folder) -> bool:
        if self.release and folder.preliminary != (self.release == "preliminary"):
            return False
        return not self.years or any(folder.first <= year <= folder.last for year in self.years)


def read_query(uri: str) -> Query:
    name, _, query = uri.partition(":")[2].partition("?")
    group = _find_group(name.strip("/"))
    filters = read_filters(query, ("state", "uf", "year", "month", "last", "release"), uri)

    def values(*keys: str) -> list[str]:
        texts = [text for key in keys for text in filters.get(key, ())]
        return [value.strip() for text in texts for value in text.split(",")]

    places = frozenset(_place(value) for value in values("state", "uf"))
    if group.national and places - {NATIONAL}:
        raise UsageError(
            f"{group.name} comes in one file for all of Brazil. Leave out state, and filter"
            " the rows when you query."
        )
    if "month" in filters and not group.monthly:
        raise UsageError(f"{group.name} comes in one file a year. Leave out month.")
    if "last" in filters and "year" in filters:
        raise UsageError(f"{uri}: last and year both choose the periods. Leave out one of them.")
    return Query(
        group,
        places or frozenset([NATIONAL] if group.national else STATES),
        frozenset(year for value in values("year") for year in _numbers("year", value)),
        frozenset(month for value in values("month") for month in _numbers("month", value)),
        _release(group, ",".join(values("release"))),
        frozenset(
            year
            for value in values("year")
            if value == value.strip("-")
            for year in _numbers("year", value)
        ),
        _last(group, ",".join(values("last"))),
    )


def _find_group(name: str) -> Group:
    groups = catalogue.groups()
    if name.lower() in groups:
        return groups[name.lower()]
    system, _, code = name.lower().partition("/")
    siblings = [each for each in groups if each.startswith(f"{system}/")]
    if len(siblings) == 1 and not code:
        return groups[siblings[0]]
    by_title = [group.name for group in catalogue.search(name.replace("/", " "))]
    if 0 < len(by_title) <= 4:
        hint = f" Did you mean {' or '.join(by_title)}?"
    else:
        hint = suggest(name, siblings or groups)
    raise UsageError(f"DATASUS has no group {name!r}.{hint} `ingest sources` lists them all.")


def _place(text: str) -> str:
    if text.upper() in PLACES:
        return text.upper()
    by_name = {
        f"{code} ({name})": name for code, name in STATES.items() if fold(text) in fold(name)
    }
    hint = f" Did you mean {' or '.join(by_name)}?" if len(text) > 2 and by_name else ""
    raise UsageError(
        f"Unknown state {text!r}.{hint or suggest(text, STATES)} The states are"
        f" {', '.join(STATES)}; BR is the national file."
    )


def _numbers(key: str, text: str) -> range:
    """One number or a range, which may be open at one end."""
    low, high = _BOUNDS[key]
    found = re.fullmatch(r"(\d{0,4})\s*(?:(-)\s*(\d{0,4}))?", text)
    if found and (found[1] or found[3]):
        first = int(found[1] or low)
        last = int(found[3] or high) if found[2] else first
        if low <= first <= last <= high:
            return range(first, last + 1)
    example = "2024, 2020-2024 or 2020-" if key == "year" else "1, 1-6 or 1,7"
    raise UsageError(f"Cannot read {key}={text}. Write it as {example}, from {low} to {high}.")


def _last(group: Group, text: str) -> int | None:
    if not text:
        return None
    found = re.fullmatch(r"([1-9][0-9]{0,3})([ym])", text.lower())
    if not found:
        raise UsageError(
            f"Cannot read last={text}. Write last=3y for years, or last=18m for months."
        )
    count, is_years = int(found[1]), found[2] == "y"
    if group.monthly:
        return count * 12 if is_years else count
    if not is_years and count % 12:
        raise UsageError(f"{group.name} comes in one file a year. Write last={count // 12 + 1}y.")
    return count if is_years else count // 12


def _release(group: Group, text: str) -> Release | None:
    if not text:
        return None
    release = _RELEASES.get(text.lower())
    if not release:
        raise UsageError(f"Unknown release {text!r}. Write release=final or release=preliminary.")
    if release == "preliminary" and not group.has_releases:
        raise UsageError(f"{group.name} has no preliminary release. Leave out release.")
    return release

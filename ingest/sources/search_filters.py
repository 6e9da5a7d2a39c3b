"""The states and years in a search, as in `óbitos em Roraima de 2020 a 2023`."""

import re
from collections.abc import Collection
from itertools import groupby

from ingest.core.text import fold
from ingest.sources.datasus.catalogue import STATES

YEARS = range(1970, 2070)

_YEAR = r"(19[7-9][0-9]|20[0-6][0-9])"
_YEARS = re.compile(
    rf"\b(?:entre|between) {_YEAR} (?:e|and) {_YEAR}\b"
    rf"|(?:\b(?:desde|since) )?\b{_YEAR} ?(?:-|\u2013|\.\.|a|at[eé]|to|until) ?{_YEAR}\b"
    rf"|\b(?:desde|a partir de|since|from) {_YEAR}\b|\b{_YEAR}(?:-(?!\w)| em diante| onwards?)"
    rf"|\b(?:at[eé]|until|up to) {_YEAR}\b"
    rf"|\b{_YEAR}\b",
    re.IGNORECASE,
)
_NAMES = {fold(name): code for code, name in STATES.items()} | {"brasilia": "DF"}
_CODES = _NAMES | {code.lower(): code for code in STATES}
_LONGEST = max(len(name.split()) for name in _NAMES)
# Also common words, as in "exposed to HIV".
_AMBIGUOUS = {"to", "se", "para"}


def take_years(text: str) -> tuple[set[int], str]:
    """The years, and the rest of the text."""
    years: set[int] = set()
    for found in _YEARS.finditer(text):
        named = [int(year) for year in found.groups() if year]
        first = YEARS[0] if found[7] else min(named)
        last = YEARS[-1] if found[5] or found[6] else max(named)
        years.update(range(first, last + 1))
    return years, _YEARS.sub(" ", text)


def take_states(words: list[str]) -> tuple[list[str], list[str]]:
    """The states' codes, and the other words."""
    states, others, at = [], [], 0
    while at < len(words):
        for end in range(min(at + _LONGEST, len(words)), at, -1):
            name = " ".join(words[at:end])
            is_word = name.lower() in _AMBIGUOUS and not name.isupper() and 0 < at < len(words) - 1
            if not is_word and (code := _CODES.get(fold(name))):
                states.append(code)
                break
        else:
            others.append(words[at])
        at = end
    return list(dict.fromkeys(states)), others


def year_filter(years: Collection[int]) -> str:
    """As a source takes them, such as `2018,2020-2022` or `2020-`."""
    spans = []
    for _, run in groupby(enumerate(sorted(years)), lambda pair: pair[1] - pair[0]):
        ends = [year for _, year in run]
        first = "" if ends[0] == YEARS[0] and ends[-1] != YEARS[-1] else ends[0]
        last = "" if ends[-1] == YEARS[-1] else ends[-1]
        spans.append(f"{first}-{last}" if ends[1:] else str(ends[0]))
    return ",".join(spans)

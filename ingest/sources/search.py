"""Finding a built-in dataset by the words that people use for it, with no network."""

import difflib
import re
import tomllib
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ingest.core.text import fold
from ingest.sources.api import demas_dataset
from ingest.sources.datasus.catalogue import groups
from ingest.sources.datasus.references import references
from ingest.sources.naming import dataset_name
from ingest.sources.portals.portal import RESOURCE_FILTERS
from ingest.sources.search_filters import YEARS, take_states, take_years, year_filter

_LONGEST_SEARCH = 300
_WORD = re.compile(r"[^\W_]+")
_PLURALS = {"oes": "ao", "ais": "al", "eis": "el", "is": "il", "ies": "y", "ns": "m", "s": ""}


class KnownSource(NamedTuple):
    """`source` has the search's filters. `unused` are its words, states and years that it lacks."""

    source: str
    dataset: str
    title_pt: str
    title_en: str
    filters: Sequence[str]
    unused: Sequence[str] = ()


class _Fit(NamedTuple):
    found: KnownSource
    held: int
    lacked: int
    is_named: bool
    is_of_the_year: bool
    rank: int


def search(text: str) -> list[KnownSource]:
    """The datasets that hold every word or, if none does, the most of them. The best come first."""
    text = unicodedata.normalize("NFC", " ".join(text.split()))[:_LONGEST_SEARCH]
    fits = [fit for known in _catalogue() if (fit := _fit(known, text))]
    if not any(fit.held or fit.lacked for fit in fits):
        return [fit.found for fit in fits]
    fits = [fit for fit in fits if fit.held]
    fewest = min((fit.lacked for fit in fits), default=0)
    unknown = sum(not _meanings(word) for word in _read(text)[2])
    # In "deaths from breast cancer" the disease is a matter of rows, so the main datasets stay.
    fits = [fit for fit in fits if fit.lacked == fewest or (fewest > unknown and fit.rank < 0)]
    fits.sort(key=lambda fit: (not fit.is_named, fit.rank, not fit.is_of_the_year))
    return [fit.found for fit in fits]


def _fit(known: KnownSource, text: str) -> _Fit | None:
    """None if the dataset has none of the years."""
    # A dataset's name comes out first, as the end of `sia/pa` is no state.
    name = "[/ _-]".join(_WORD.findall(known.source.partition(":")[2]))
    named = re.search(rf"(?i)(?<![\w/-])(\w+:)?{name}(?![\w/-])", text) if "[" in name else None
    years, states, words = _read(text.replace(named[0], " ") if named else text)
    own_years = take_years(known.title_en)[0]
    if years and not (years := years & (own_years or set(YEARS))):
        return None
    terms = _catalogue()[known]
    lacked = [word for word in words if not terms & _meanings(word)]
    is_of_the_year = bool(years) and len(own_years) == 1
    wanted = {"state": ",".join(states), "year": "" if is_of_the_year else year_filter(years)}
    query = "&".join(f"{key}={it}" for key, it in wanted.items() if it and key in known.filters)
    unused = [*lacked, *(it for key, it in wanted.items() if it and key not in known.filters)]
    main = _lists()["main"]
    return _Fit(
        known._replace(source=f"{known.source}?{query}".removesuffix("?"), unused=unused),
        held=len(words) - len(lacked) + bool(named),
        lacked=len(lacked),
        # "SIH SP" more often means the state.
        is_named=bool(named and not (" " in named[0] and _read(named[0])[1])),
        is_of_the_year=is_of_the_year,
        rank=main.index(known.source) - len(main) if known.source in main else 0,
    )


@lru_cache(maxsize=16)
def _read(text: str) -> tuple[set[int], list[str], list[str]]:
    """The years, the states and the words that choose a dataset."""
    years, rest = take_years(text)
    states, words = take_states(_WORD.findall(rest))
    return years, states, [word for word in words if fold(word) not in _fillers()]


@lru_cache(maxsize=256)
def _meanings(word: str) -> set[str]:
    """The catalogue's terms for a word, which may be cut short or misspelt."""
    term, known = _term(word), set().union(*_catalogue().values())
    if term in known:
        return {term}
    spellings = {each: each for each in known} | _synonyms()
    close = [each for each in spellings if len(term) > 2 and each.startswith(term)]
    close = close or difflib.get_close_matches(term, spellings, n=1, cutoff=0.85)
    return {spellings[each] for each in close}


def _term(word: str) -> str:
    stem = _stem(word)
    return _synonyms().get(stem, stem)


def _stem(word: str) -> str:
    """Without case, accents, plural or gender."""
    word = fold(word)
    ending = next((each for each in _PLURALS if len(word) > 3 and word.endswith(each)), "")
    word = word.removesuffix(ending) + _PLURALS.get(ending, "")
    return word[:-1] if len(word) > 4 and word[-1] in "aeo" else word


@cache
def _synonyms() -> dict[str, str]:
    lines = [line.split() for line in _lists()["synonyms"]]
    return {_stem(word): _stem(line[0]) for line in lines for word in line}


@cache
def _fillers() -> set[str]:
    return set(fold(_lists()["fillers"]).split())


@cache
def _catalogue() -> dict[KnownSource, set[str]]:
    """Each dataset, with its terms."""
    found = {}
    for known, more in _datasets():
        own = _lists()["words"].get(known.source, "")
        text = " ".join([known.source, known.title_pt, known.title_en, own, *more])
        found[known] = set(map(_term, _WORD.findall(text)))
    return found


def _datasets() -> Iterator[tuple[KnownSource, Sequence[str]]]:
    """Each dataset, with the titles of its system."""
    for name, group in groups().items():
        known = KnownSource(f"datasus:{name}", name, *group.title, tuple(group.filters))
        yield known, group.system_title
    for name, each in references().items():
        yield KnownSource(f"datasus:{name}", name, *each.title, tuple(each.filters)), ()
    for name, (pt, en) in _lists()["saude"].items():
        dataset = dataset_name("saude", name)
        yield KnownSource(f"saude:{name}", dataset, pt, en, RESOURCE_FILTERS), ()
    for name, (pt, en) in _lists()["demas"].items():
        yield KnownSource(f"demas:{name}", demas_dataset(name), pt, en, ()), ()


@cache
def _lists() -> Any:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))

"""What the names of files suggest of their rows. A name only says which rows to compare."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from urllib.parse import unquote

from ingest.core.text import fold

_MONTHS = (
    "jan(?:eiro|uary)?|fev(?:ereiro)?|feb(?:ruary)?|mar(?:co|ch)?|abr(?:il)?|apr(?:il)?|maio?|may"
    "|jun(?:ho|e)?|jul(?:ho|y)?|ago(?:sto)?|aug(?:ust)?|set(?:embro)?|sep(?:tember)?"
    "|out(?:ubro)?|oct(?:ober)?|nov(?:embro|ember)?|dez(?:embro)?|dec(?:ember)?"
)
_STATE = re.compile(r"a[clmp]|ba|ce|df|es|go|m[agst]|p[abeir]|r[jnors]|s[cep]|to")
_WORD = re.compile(r"[a-z]+|\d+")
_ALIASES = {"latest", "current", "newest", "last", "atual", "recente", "ultimo", "ultima"}
_WHOLES = {
    *("brasil", "brazil", "br", "nacional", "todos", "todas", "all", "total", "geral", "full"),
    *("completo", "completa", "consolidado", "consolidada", "historico"),
}
# As `rio grande do sul`.
_LONGEST_PART = 4
# The first of each is kept.
_SPELLINGS = ("csv", "parquet", "dbf", "json", "xlsx", "xls", "xml"), ("utf 8", "latin 1", "ansi")
_COPIES = {"copia", "copy", "bak", "backup", "bkp", "old", "antigo", "antiga", "amostra", "sample"}
_DRAFTS = {"preliminar", "preliminares", "prelim", "preliminary", "provisorio", "parcial"}
_REVISIONS = ("final", "definitivo", "corrigido", "retificado", "revisado", "revised", "corrected")
_NUMBERED_COPY = re.compile(r"\(\d\d?\)(?=(\.\w+)*\Z)")
_PART = re.compile(r" (part|parte|pt) \d+\b")
_YEAR = r"(?:19|20)\d\d"
_YEARS = re.compile(rf" ({_YEAR})(?: a| to| ate)? ({_YEAR})\b")
_PERIOD = re.compile(rf" ({_YEAR})( ?[01]?\d| (?:{_MONTHS}))?\b(?! \d)")
_MONTH_FIRST = re.compile(rf"(?<!\d) (?:[01]\d|{_MONTHS}) ({_YEAR})\b")

Words = tuple[str, ...]


@lru_cache(maxsize=20_000)
def words_of(name: str) -> Words:
    return tuple(_WORD.findall(fold(unquote(name))))


@lru_cache(maxsize=20_000)
def series_of(name: str) -> str:
    """The name without its dates and numbers. The editions of one file share it."""
    words = (word for word in words_of(name) if not re.fullmatch(rf"\d+|{_MONTHS}", word))
    return " ".join(words)


def shared_start(one: str, other: str) -> int:
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071 (these are no paths)


def is_alias(stem: str) -> bool:
    """As `latest`, which is usually a copy of a dated file."""
    return not _ALIASES.isdisjoint(words_of(stem))


def roles_of(stem: str) -> list[Words]:
    """The names that it has in `wholes_of`, beside its own words.

    `casos_2020_2021` is also `casos of 2020`, and `casos_total` is `casos *`.
    """
    words = words_of(stem)
    roles = [(*words[:at], "*", *words[at + 1 :]) for at, w in enumerate(words) if w in _WHOLES]
    if found := _YEARS.search(name := _spaced(words)):
        years = range(int(found[1]), int(found[2]) + 1)
        roles += [_with(name, found, f"of {year}") for year in years]
    return roles


def wholes_of(stem: str, name: str) -> Iterator[Words]:
    """The words of the names that a file would have if it had all the rows of this one.

    `name` is that of the file, since a stem has no parentheses.
    """
    words = words_of(stem)
    if _NUMBERED_COPY.search(unquote(name)):
        yield words[:-1]
    yield from _originals(words)
    yield from _other_spellings(_spaced(words))
    yield from _longer_periods(_spaced(words))
    yield from _wider_places(words)


def _originals(words: Words) -> Iterator[Words]:
    """What a copy or a draft is named after, and what a revision of it would be named."""
    kept = tuple(word for word in words if word not in _COPIES and word not in _DRAFTS)
    if kept != words:
        yield kept
    if words[-1:] == ("bak",):  # As in `casos.csv.bak`.
        yield kept[:-1]
    yield from ((*kept, word) for word in _REVISIONS)


def _other_spellings(name: str) -> Iterator[Words]:
    for spellings in _SPELLINGS:
        for at, own in enumerate(spellings):
            if f" {own} " in name:
                yield from (tuple(name.replace(own, best).split()) for best in spellings[:at])


def _longer_periods(name: str) -> Iterator[Words]:
    yield from (_with(name, part, "") for part in _PART.finditer(name))
    if not _YEARS.search(name) and (found := _MONTH_FIRST.search(name) or _PERIOD.search(name)):
        yield _with(name, found, f"of {found[1]}")
        if found[0].strip() != found[1]:
            yield _with(name, found, found[1])


def _wider_places(words: Words) -> Iterator[Words]:
    for at, word in enumerate(words):
        before, after = words[:at], words[at + 1 :]
        for end in range(at, min(at + _LONGEST_PART, len(words))):
            if words[end] in _WHOLES:
                break
            yield (*before, "*", *words[end + 1 :])
        if word == "br":  # TSE's BR is one more place, beside its BRASIL.
            yield (*before, "brasil", *after)
        if _STATE.fullmatch(word):
            yield (*before, *after)
        elif _STATE.fullmatch(word[-2:]):  # As in DOAC2022 and DOBR2022.
            yield (*before, f"{word[:-2]}br", *after)


def _spaced(words: Sequence[str]) -> str:
    return f" {' '.join(words)} "


def _with(name: str, found: re.Match[str], words: str) -> Words:
    return tuple(f"{name[: found.start()]} {words} {name[found.end() :]}".split())

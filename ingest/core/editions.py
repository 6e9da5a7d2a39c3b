"""What the names of files suggest of their rows. A name only says which rows to compare."""

import os
import re
from functools import lru_cache
from urllib.parse import unquote

from ingest.core.text import fold

_MONTHS = (
    "jan(?:eiro|uary)?|fev(?:ereiro)?|feb(?:ruary)?|mar(?:co|ch)?|abr(?:il)?|apr(?:il)?|maio?|may"
    "|jun(?:ho|e)?|jul(?:ho|y)?|ago(?:sto)?|aug(?:ust)?|set(?:embro)?|sep(?:tember)?"
    "|out(?:ubro)?|oct(?:ober)?|nov(?:embro|ember)?|dez(?:embro)?|dec(?:ember)?"
)
_STATES = "ac al am ap ba ce df es go ma mg ms mt pa pb pe pi pr rj rn ro rr rs sc se sp to"
_WORD = re.compile(r"[a-z]+|\d+")
_ALIASES = {"latest", "current", "newest", "last", "atual", "recente", "ultimo", "ultima"}
_WHOLES = {"brasil", "brazil", "br", "nacional", "todos", "todas", "all", "total", "geral"}


def words_of(name: str) -> list[str]:
    return _WORD.findall(fold(unquote(name)))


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


def wholes_of(stem: str) -> list[tuple[str, ...]]:
    """The words of the names that a file would have if it held this one and its fellows."""
    words, states, names = words_of(stem), _STATES.split(), []
    for at, word in enumerate(words):
        before, after = tuple(words[:at]), tuple(words[at + 1 :])
        if word.isalpha() and word not in _WHOLES:
            names += [(*before, whole, *after) for whole in _WHOLES]
        elif word == "br":  # TSE's BR is one more place, beside its BRASIL.
            names.append((*before, "brasil", *after))
        if word in states:
            names.append((*before, *after))
        elif word[-2:] in states:  # As in DOAC2022 and DOBR2022.
            names.append((*before, f"{word[:-2]}br", *after))
    return names

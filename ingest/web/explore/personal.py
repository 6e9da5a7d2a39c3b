"""Recognising and masking personal data: CPF, CNS, people's names and street addresses.

No list holds every name, so text is masked unless it is known to be harmless. The words that
this goes by are in `personal.toml`.
"""

import json
import re
import tomllib
from collections.abc import Callable, Collection, Sequence
from fnmatch import translate
from functools import lru_cache
from importlib.resources import files
from itertools import pairwise
from operator import mul
from typing import Any

from ingest.core.text import fold
from ingest.formats.names import words

MASK = "•••••"

_LISTS = tomllib.loads((files("ingest.web.explore") / "personal.toml").read_text("utf-8"))


def _any_of(*kinds: str) -> Callable[[str], object]:
    patterns = (translate(word) for kind in kinds for word in _LISTS[kind].split())
    return lru_cache(10_000)(re.compile("|".join(patterns)).match)


_DOCUMENTS, _ADDRESSES, _NAMES, _PLACES, _THINGS, _FILLERS = map(
    _any_of, ("documents", "addresses", "names", "places", "things", "fillers")
)
_PEOPLE, _UNSURE = _any_of("people", "roles"), _any_of("roles", "remarks")
_GIVEN_NAME, _ORDINARY = _any_of("given_names"), _any_of("ordinary")
_DESCRIBED = re.compile(
    r"\b(cpf|cns|logradouro|street address|postcode|postal code)\b|^(the )?(endereco|address)\b"
    r"|\b(patient|mother|father|professional|person|doctor)'s (full )?(name|address)"
    r"|\b(name of the|nome d[aeo]) (pa[ct]ient|mother|mae|father|pai\b|profe?i?ssional|person)"
)

# DuckDB reads some of these too, so they keep to what both engines know.
_CPF = r"0{0,4}\d{3}[. ]?\d{3}[. ]?\d{3}[-./ ]?\d\d"
_CNS = r"[12789]\d\d[. ]?\d{4}[. ]?\d{4}[. ]?\d{4}"
_ADDRESS = rf"^\s*({'|'.join(_LISTS['streets'].split())}) \S|\w@\w[\w-]*\.\w"
_BETWEEN_WORDS = r'[\s,;:()/|!?"]'
_JSON = r"""[{,]\s*\\*["'][^"']*["']\s*:|^\s*\[\s*["\[{]"""
NUMBER_OR_JSON = rf"(^|\D)({_CPF}|{_CNS})(\D|$)|{_JSON}"
# For DuckDB alone. It matches every text in which `may_name_someone` finds anything.
WORDY = rf"(^|\pZ|{_BETWEEN_WORDS})\pL[\pL\pM'\x{{2019}}._-]+($|\pZ|{_BETWEEN_WORDS})|@"

_WORD = re.compile(r"[^\W\d_]([^\W\d]|['\u2019.-])+")
_SAINT = re.compile(r"\b(sao|sant[ao]) \w+")
_PARTICLES = {"de", "da", "do", "das", "dos", "e", "di", "del", "van", "von"}

_NUMBER = re.compile(rf"(?<!\d)(?<!\d\.)(?:{_CNS}|{_CPF})(?!\d)")
_WRITTEN_CPF = re.compile(r"\d{3}\.\d{3}\.\d{3}-\d\d")
# By chance, 1% of numbers have the check digits of a CPF, and 9% that of a CNS.
_SHARE_OF_NUMBERS = 0.3
# A column with more different words than these is no list of categories.
_MOST_CATEGORIES = 40


def is_named_so(*path: str) -> bool:
    """By a column's name, or by a key's with those above it. The last that says anything counts."""
    own = _words(path[-1])
    joined = [*own, *map("".join, pairwise(own))]
    if any(map(_DOCUMENTS, joined)):
        return True
    if any(map(_ADDRESSES, joined)):
        return not any(map(_PLACES, own))
    for at, word in enumerate(own):
        if _NAMES(word) or (at, word) == (0, "no"):
            # NOMEMAE and MUNNOME are two words each. The nearest word says whose name it is.
            nearest = [
                re.sub("^(nome|nm|no$)|(nome|name)s?$", "", word),
                *own[at + 1 :],
                *own[:at][::-1],
            ]
            whose = next((it for it in nearest if _PEOPLE(it) or _is_no_ones(it)), None)
            is_bare = not any(nearest) and len(path) > 1
            return bool(_PEOPLE(whose)) if whose else not (is_bare and _is_no_ones(path[-2]))
    if own and all(map(_PEOPLE, own)):
        return True
    above = [word for name in path[:-1] for word in _words(name)]
    is_within = any(_DOCUMENTS(it) or _ADDRESSES(it) or _NAMES(it) for it in above)
    return is_within and not any(map(_is_no_ones, path))


def is_place(word: str) -> bool:
    return bool(_PLACES(word))


def is_named_harmless(*path: str) -> bool:
    """Whether the name alone shows that a column or key holds places or things."""
    own = _words(path[-1])
    # `vacina.nome` is the vaccine's, but `hospital.x` may be anyone.
    names = path[-2:] if own and all(map(_NAMES, own)) else path[-1:]
    return any(map(_is_no_ones, names)) and not any(map(_UNSURE, own))


def _is_no_ones(name: str) -> bool:
    """Whether it names a place or a thing, which may well be called after a person."""
    own = _words(name)
    return any(_PLACES(it) or (_THINGS(it) and not _PEOPLE(own[-1])) for it in own)


def is_described_so(description: str) -> bool:
    return bool(_DESCRIBED.search(fold(description)))


def are_documents(values: Collection[str]) -> bool:
    numbers = [found[0] for text in values for found in _NUMBER.finditer(text)]
    return sum(map(_is_document, numbers)) > _SHARE_OF_NUMBERS * len(numbers)


def may_name_someone(values: Collection[str]) -> bool:
    """False only if they are codes, numbers, ordinary words, or a few words that stand alone."""
    alone: set[str] = set()
    for text in map(fold, values):
        parts = re.split(f"{_BETWEEN_WORDS}+", _SAINT.sub("", text))
        tokens = (it for it in parts if it not in _PARTICLES)
        unknown = [
            it if _WORD.fullmatch(it) and not _ORDINARY(it.rstrip(".")) else "" for it in tokens
        ]
        alone.update(filter(None, unknown))
        is_name = any(map(all, pairwise(unknown))) or any(map(_GIVEN_NAME, filter(None, unknown)))
        if is_name or len(alone) > _MOST_CATEGORIES or re.search(_ADDRESS, text):
            return True
    return False


def is_json(text: str) -> bool:
    return bool(re.search(_JSON, text))


def masked(value: Any, path: Sequence[str], hidden: Collection[str] = ()) -> Any:
    """A cell without what is personal in it. `hidden` has more keys to mask, in upper case."""
    if isinstance(value, dict):
        return {
            masked(key, ["key"]): MASK
            if item is not None and _hides([*path, str(key)], item, hidden)
            else masked(item, [*path, str(key)], hidden)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [masked(item, path, hidden) for item in value]
    if isinstance(value, bytes):
        return MASK
    if isinstance(value, str) and is_json(value):
        try:
            return masked(json.loads(value), path, hidden)
        except (ValueError, RecursionError):
            return MASK
    if isinstance(value, str) and not is_named_harmless(*path) and may_name_someone([value]):
        return MASK
    return without_documents(value)


def without_documents(value: Any) -> Any:
    text = _NUMBER.sub(lambda found: MASK if _is_document(found[0]) else found[0], str(value))
    return text if MASK in text else value


def _hides(path: Sequence[str], item: object, hidden: Collection[str]) -> bool:
    if path[0] == "_rescued" and path[1].startswith("_"):  # Cells whose columns are not known.
        return True
    # An object's own keys tell its municipality from its street.
    parts = item if isinstance(item, list) else [item]
    is_object = all(isinstance(it, dict) or (isinstance(it, str) and is_json(it)) for it in parts)
    return path[-1].upper() in hidden or (not is_object and is_named_so(*path))


def _words(name: str) -> list[str]:
    return [word for word in words(name) if not word.isdigit() and not _FILLERS(word)]


def _is_document(text: str) -> bool:
    digits = [int(char) for char in text if char.isdigit()]
    if len(set(digits)) == 1:  # Stands for an unknown one.
        return False
    if len(digits) == 15 and digits[0]:
        return not sum(map(mul, digits, range(15, 0, -1))) % 11
    digits = digits[-11:]
    checks = [sum(map(mul, digits, range(top, 1, -1))) * 10 % 11 % 10 for top in (10, 11)]
    return checks == digits[9:] or bool(_WRITTEN_CPF.fullmatch(text))

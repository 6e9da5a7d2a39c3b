"""What a row's labels say of its level in a hierarchy, as a state above its municipalities."""

import re
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from ingest.formats.batches import Cells
from ingest.formats.tables.words import BRAZIL, TOTAL


class Scope(IntEnum):
    OTHER = 0
    STATE = 1
    REGION = 2
    WHOLE = 3


_PLACES = re.compile(
    r"[\W\d]*(?:(?P<WHOLE>bra[sz]il|ambos( os sexos)?|tod[oa]s( [oa]s .*)?)"
    r"|(?P<REGION>(regi[aã]o )?(norte|nordeste|sudeste|sul|centro[- ]oeste))"
    r"|(?P<STATE>estado d[aeo] .*|acre|alagoas|amap[aá]|amazonas|bahia|cear[aá]|distrito federal"
    r"|esp[ií]rito santo|goi[aá]s|maranh[aã]o|mato grosso( do sul)?|minas gerais|par[aá]|para[ií]ba"
    r"|paran[aá]|pernambuco|piau[ií]|rio de janeiro|rio grande do (norte|sul)|rond[oô]nia|roraima"
    r"|santa catarina|s[aã]o paulo|sergipe|tocantins))"
)
_CODE = re.compile(r"\d[\d.]*(?=\Z|[ -]+[A-ZÀ-Ú])")
_DECIMAL = re.compile(r"\d+\.\d+")
_STATE_AFTER = re.compile(r"(\([A-Z]{2}\)|[-/] ?[A-Z]{2})\Z")
_PREFIX = 6
_INDENTATION = " .\t\xa0-"


class Level(NamedTuple):
    """Of one label. The wider level compares greater, so the two lengths are negative."""

    is_total: bool = False
    is_above_subtotals: bool = False
    is_blank: bool = False
    indentation: int = 0
    code_length: int = 0
    scope: Scope = Scope.OTHER
    lacks_state: bool = True
    is_upper: bool = False


# Those of a row's labels, from the last column to the first.
Levels = tuple[Level, ...]


def levels_of(labels: Sequence[Cells], has_countries: bool) -> list[Levels]:
    """For each row."""
    columns = []
    for cells in reversed(labels):
        texts = cells.distinct()
        are_codes = _may_be_codes(texts)
        levels = [*(_level(text, are_codes, has_countries) for text in texts), Level(is_blank=True)]
        columns.append(map(levels.__getitem__, cells.indices))
    return list(zip(*columns, strict=True))


def _may_be_codes(texts: Sequence[str]) -> bool:
    """Not if they number the rows, nor if they are decimals. Account 1.2 has an account 1."""
    known = set(texts)
    parents = [text.partition(".")[0] for text in texts if _DECIMAL.fullmatch(text)]
    are_decimals = 2 * sum(map(known.__contains__, parents)) < len(parents) > len(texts) / 2
    return not (are_decimals or {"8", "9", "10"} <= known or "0" in parents)


def _level(label: str, are_codes: bool, has_countries: bool) -> Level:
    text = label.lstrip(_INDENTATION).rstrip()
    if not text or TOTAL.match(text):
        is_above = bool(text) and "sub" not in text[:_PREFIX].lower()
        return Level(is_total=bool(text), is_above_subtotals=is_above, is_blank=not text)
    code = are_codes and _CODE.match(text)
    place = None if has_countries and BRAZIL.fullmatch(text) else _PLACES.fullmatch(text.lower())
    return Level(
        indentation=len(text) - len(label.rstrip()),
        code_length=-len(code[0]) if code else 0,
        scope=Scope[str(place.lastgroup)] if place else Scope.OTHER,
        lacks_state=not _STATE_AFTER.search(text),
        is_upper=text.isupper() and text not in ("NA", "N/A", "NULL"),
    )


def may_cover(wider: Levels, narrower: Levels) -> bool:
    """Whether they may be two levels of one hierarchy, wherever their rows are.

    Rows by sex and rows by age have the same sum too, and neither is a total of the other.
    """
    return any(
        one.is_total > other.is_total
        or one.is_blank > other.is_blank
        or one.scope > other.scope
        or 0 > one.code_length > other.code_length
        for one, other in zip(wider, narrower, strict=True)
    )

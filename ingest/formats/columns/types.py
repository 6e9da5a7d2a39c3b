"""A reading is one way to turn text into a value: a type, and how it is spelled."""

import re
from enum import IntEnum
from typing import NamedTuple

from ingest.errors import UsageError

MAX_DIGITS = 38


class Kind(IntEnum):
    """Up to INSTANT, as in core/core.h."""

    INTEGER = 0
    DECIMAL = 1
    FLOAT = 2
    BOOLEAN = 3
    DATE = 4
    TIME = 5
    TIMESTAMP = 6
    INSTANT = 7
    TEXT = 8
    NUMBER = 9  # whichever of the first three holds every value
    MIXED = 10  # values of several types, which only text can hold


class Notation(IntEnum):
    """As in core/core.h. POINT and COMMA name the decimal mark."""

    POINT = 0
    COMMA = 1
    EITHER_MARK = 2
    YMD = 3
    DMY = 4
    MDY = 5


class ColumnType(NamedTuple):
    """A `strict` reading refuses what may be a code: 007, +55, 20240131."""

    kind: Kind
    spelling: Notation = Notation.POINT
    strict: bool = False
    precision: int = 0
    scale: int = 0


TEXT = ColumnType(Kind.TEXT)
NUMBER = ColumnType(Kind.NUMBER)
MIXED = ColumnType(Kind.MIXED)
BOOLEAN = ColumnType(Kind.BOOLEAN)
DATE = ColumnType(Kind.DATE, Notation.YMD)
TIME = ColumnType(Kind.TIME)
TIMESTAMP = ColumnType(Kind.TIMESTAMP, Notation.YMD)

NUMERIC = frozenset({Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT, Kind.NUMBER})
DATED = frozenset({Kind.DATE, Kind.TIMESTAMP, Kind.INSTANT})

_NAMES = {
    "string": Kind.TEXT,
    "text": Kind.TEXT,
    "integer": Kind.INTEGER,
    "int": Kind.INTEGER,
    "int64": Kind.INTEGER,
    "float": Kind.FLOAT,
    "float64": Kind.FLOAT,
    "double": Kind.FLOAT,
    "boolean": Kind.BOOLEAN,
    "bool": Kind.BOOLEAN,
    "date": Kind.DATE,
    "time": Kind.TIME,
    "timestamp": Kind.TIMESTAMP,
}


def spellings(kind: Kind) -> tuple[Notation, ...]:
    if kind in DATED:
        return Notation.YMD, Notation.DMY, Notation.MDY
    return (Notation.POINT, Notation.COMMA) if kind in NUMERIC else (Notation.POINT,)


def parse_type(text: str) -> tuple[ColumnType, ...]:
    """The readings that a declared type such as "date" or "decimal(12,2):comma" allows."""
    name, _, spelling = text.lower().replace(" ", "").partition(":")
    reading = ColumnType(_NAMES[name]) if name in _NAMES else _decimal(name)
    if reading:
        allowed = [one for one in spellings(reading.kind) if spelling in ("", one.name.lower())]
        if allowed:
            return tuple(reading._replace(spelling=one) for one in allowed)
    raise UsageError(
        f"{text!r} is not a column type. Use string, integer, float, decimal(P,S), boolean, date, "
        "time or timestamp; numbers may end in :point or :comma, dates in :ymd, :dmy or :mdy."
    )


def _decimal(name: str) -> ColumnType | None:
    match = re.fullmatch(r"decimal(?:128)?\(([1-9]\d?),(\d\d?)\)", name, re.ASCII)
    if not match or not int(match[2]) <= int(match[1]) <= MAX_DIGITS:
        return None
    return ColumnType(Kind.DECIMAL, precision=int(match[1]), scale=int(match[2]))


def widen(one: ColumnType, other: ColumnType) -> ColumnType:
    """A reading that holds the values of both without loss."""
    kinds = {one.kind, other.kind}
    if one == other:
        return one
    if kinds == {Kind.DATE, Kind.TIMESTAMP}:
        return TIMESTAMP
    if kinds <= {Kind.INTEGER, Kind.DECIMAL}:
        scale = max(one.scale, other.scale)
        whole = max(one.precision - one.scale, other.precision - other.scale)
        kind = Kind.DECIMAL if Kind.DECIMAL in kinds else Kind.INTEGER
        spelling = max(one.spelling, other.spelling)
        if whole + scale <= MAX_DIGITS:
            return ColumnType(kind, spelling, precision=whole + scale, scale=scale)
    return NUMBER if kinds <= NUMERIC else MIXED

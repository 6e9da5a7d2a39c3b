"""The ways to turn text into a value: a kind of value, and its notation."""

import re
from enum import IntEnum
from typing import NamedTuple

from ingest.core.errors import UsageError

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
    """A `strict` type refuses what may be a code: 007, +55, 20240131."""

    kind: Kind
    notation: Notation = Notation.POINT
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


def notations(kind: Kind) -> tuple[Notation, ...]:
    if kind in DATED:
        return Notation.YMD, Notation.DMY, Notation.MDY
    return (Notation.POINT, Notation.COMMA) if kind in NUMERIC else (Notation.POINT,)


def parse_type(text: str) -> tuple[ColumnType, ...]:
    """A declared type, such as "date" or "decimal(12,2):comma", in each notation it allows."""
    name, _, notation = text.lower().replace(" ", "").partition(":")
    column_type = ColumnType(_NAMES[name]) if name in _NAMES else _decimal(name)
    if column_type:
        allowed = [one for one in notations(column_type.kind) if notation in ("", one.name.lower())]
        if allowed:
            return tuple(column_type._replace(notation=one) for one in allowed)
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
    """A type that holds the values of both without loss."""
    kinds = {one.kind, other.kind}
    if one == other:
        return one
    if kinds == {Kind.DATE, Kind.TIMESTAMP}:
        return TIMESTAMP
    if kinds <= {Kind.INTEGER, Kind.DECIMAL}:
        scale = max(one.scale, other.scale)
        whole = max(one.precision - one.scale, other.precision - other.scale)
        kind = Kind.DECIMAL if Kind.DECIMAL in kinds else Kind.INTEGER
        notation = max(one.notation, other.notation)
        if whole + scale <= MAX_DIGITS:
            return ColumnType(kind, notation, precision=whole + scale, scale=scale)
    return NUMBER if kinds <= NUMERIC else MIXED

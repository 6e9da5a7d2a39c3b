"""The one type that holds every value of several, by Arrow's names for them."""

import re
from collections.abc import Collection

TEXT = "string"

_INTEGER = re.compile(r"(u?)int(8|16|32|64)")
_DECIMAL = re.compile(r"decimal\d+\((\d+), (\d+)\)")
_TIMESTAMP = re.compile(r"timestamp\[(s|ms|us|ns)(?:, tz=(.+))?\]")
_DICTIONARY = re.compile(r"dictionary<values=(.+), indices=.*>")
FLOATS = {"halffloat", "float", "double"}
_DATES = {"date32[day]", "date64[ms]"}
_TEXTS = {TEXT, "large_string", "string_view"}
MOST_DIGITS = 38


def plain(name: str) -> str:
    """Without what only says how the values are held in memory."""
    if match := _DICTIONARY.fullmatch(name):
        name = match[1]
    return TEXT if name in _TEXTS else name


def has_text_form(name: str) -> bool:
    return not any(word in name for word in ("<", "binary", "duration"))


def widen(names: Collection[str]) -> str:
    types = {plain(name) for name in names} - {"null"}
    if len(types) < 2:
        return types.pop() if types else TEXT
    return _integer(types) or _decimal(types) or _float(types) or _timestamp(types) or TEXT


def decimal_parts(name: str) -> tuple[int, int] | None:
    """Precision and scale."""
    match = _DECIMAL.fullmatch(name)
    return (int(match[1]), int(match[2])) if match else None


def timestamp_parts(name: str) -> tuple[str, str | None] | None:
    """Unit and zone."""
    match = _TIMESTAMP.fullmatch(name)
    return (match[1], match[2]) if match else None


def _magnitude(name: str) -> int | None:
    """The bits of an integer type, less its sign."""
    match = _INTEGER.fullmatch(name)
    return int(match[2]) - (not match[1]) if match else None


def _integer(types: set[str]) -> str | None:
    return "int64" if all((_magnitude(name) or 64) < 64 for name in types) else None


def _decimal(types: set[str]) -> str | None:
    whole = scale = 0
    for name in types:
        if bits := _magnitude(name):
            whole = max(whole, len(str(2**bits)))
        elif parts := decimal_parts(name):
            whole, scale = max(whole, parts[0] - parts[1]), max(scale, parts[1])
        else:
            return None
    return f"decimal128({whole + scale}, {scale})" if whole + scale <= MOST_DIGITS else None


def _float(types: set[str]) -> str | None:
    # A double holds integers of up to 53 bits exactly.
    return "double" if all((_magnitude(name) or 64) <= 53 for name in types - FLOATS) else None


def _timestamp(types: set[str]) -> str | None:
    zoned = set()
    for name in types:
        parts = ("s", None) if name in _DATES else timestamp_parts(name)
        # Nanoseconds reach only from 1677 to 2262, and real files have the year 9999.
        if not parts or parts[0] == "ns":
            return None
        zoned.add(bool(parts[1]))
    if len(zoned) > 1:
        return None
    return "timestamp[us, tz=UTC]" if zoned.pop() else "timestamp[us]"

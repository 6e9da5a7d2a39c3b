"""The manifests' Arrow types in DuckDB's SQL."""

from ingest.lake.query.type_promotion import (
    FLOATS,
    MOST_DIGITS,
    TEXT,
    decimal_parts,
    plain,
    timestamp_parts,
)

_INTEGERS = {"int8": "TINYINT", "int16": "SMALLINT", "int32": "INTEGER", "int64": "BIGINT"}
_TYPES = {
    **_INTEGERS,
    **{f"u{name}": f"U{kind}" for name, kind in _INTEGERS.items()},
    **dict.fromkeys(("halffloat", "float"), "FLOAT"),
    **dict.fromkeys(("date32[day]", "date64[ms]"), "DATE"),
    **dict.fromkeys(("time32[s]", "time32[ms]", "time64[us]"), "TIME"),
    **dict.fromkeys(("binary", "large_binary"), "BLOB"),
    **dict.fromkeys((TEXT, "null"), "VARCHAR"),
    "bool": "BOOLEAN",
    "double": "DOUBLE",
}
_TIMESTAMPS = {"s": "TIMESTAMP_S", "ms": "TIMESTAMP_MS", "us": "TIMESTAMP", "ns": "TIMESTAMP_NS"}
_FRACTIONS = {"s": "", "ms": ".%g", "us": ".%f", "ns": ".%n"}


def sql_type(name: str) -> str | None:
    """None for one that DuckDB must find in a file, such as a list."""
    if (decimal := decimal_parts(name)) and decimal[0] <= MOST_DIGITS:
        return f"DECIMAL{decimal}"
    if timestamp := timestamp_parts(name):
        return "TIMESTAMPTZ" if timestamp[1] else _TIMESTAMPS[timestamp[0]]
    return _TYPES.get(plain(name))


def converted(value: str, stored: str, merged: str) -> str:
    """SQL for a stored value in the type of its merged column."""
    if (decimal := decimal_parts(stored)) and decimal[0] > MOST_DIGITS:
        # DuckDB would round it to a double, in silence.
        refusal = f"error('A column has decimals of over {MOST_DIGITS} digits. Leave it out.')"
        return f"CASE WHEN {value} IS NOT NULL THEN {refusal} END::VARCHAR"
    if merged == TEXT and decimal and decimal[0] == decimal[1]:  # A cast would give `.5`.
        return f"regexp_replace({value}::VARCHAR, '^(-?)[.]', '\\10.')"
    if merged == TEXT and stored in FLOATS:  # So that 1.0 equals the 1 of a file of integers.
        return f"regexp_replace({value}::VARCHAR, '[.]0$', '')"
    if merged == TEXT and (timestamp := timestamp_parts(stored)):
        form = f"%Y-%m-%d %H:%M:%S{_FRACTIONS[timestamp[0]]}"
        if timestamp[1]:  # A cast would write it in the reader's own zone.
            return f"strftime({value} AT TIME ZONE 'UTC', '{form}Z')"
        return f"strftime({value}, '{form}')"
    return f"{value}::{kind}" if (kind := sql_type(merged)) else value


def is_plain_cast(stored: str, merged: str) -> bool:
    return converted("", stored, merged) == f"::{sql_type(merged)}"

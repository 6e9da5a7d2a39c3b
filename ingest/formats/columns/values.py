"""Columns from Python values, as workbooks and plug-ins give them."""

import json
import re
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import reduce
from typing import Any

from ingest.formats.batches import Cells, Series
from ingest.formats.columns.types import BOOLEAN, DATE, NUMBER, TEXT, TIME, TIMESTAMP, widen

_STATED = {
    float: NUMBER,
    int: NUMBER,
    Decimal: NUMBER,
    bool: BOOLEAN,
    date: DATE,
    datetime: TIMESTAMP,
    time: TIME,
}
# What stands for a missing number: "-", "...", "#N/A". It does not make its column text.
_PLACEHOLDER = re.compile(r"(?i)[\W_]*|#[A-Z/0_]+[!?]?|\s*(n[/.]?[ad]\.?|nan|null|nil|none)\s*")


def as_text(value: Any) -> str:
    kind = type(value)
    if kind is str:
        return str(value)
    if kind is float:
        return repr(value).removesuffix(".0")
    if kind is bool:
        return "true" if value else "false"
    if kind is timedelta:
        hours, rest = divmod(abs(value), timedelta(hours=1))
        return f"{'-' * (value < timedelta(0))}{hours}{str(rest)[1:]}"
    if kind is list or kind is dict:
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value)


def series_of(name: str, values: Sequence[Any]) -> Series:
    kinds = set(map(type, values)) - {type(None)}
    cells = Cells.of(values if kinds <= {str} else list(map(as_text, values)))
    texts = (one for one in values if type(one) is str and one)
    if str in kinds and all(map(_PLACEHOLDER.fullmatch, texts)):
        kinds.discard(str)
    stated = [_STATED.get(kind, TEXT) for kind in kinds]
    has_points = len(kinds) > 1 and any(type(one) is float and one % 1 for one in values)
    return Series(name, cells, reduce(widen, stated) if stated else None, has_points)

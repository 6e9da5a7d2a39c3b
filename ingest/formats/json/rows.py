"""Parsed JSON records into columns, at a cost that follows their values and not their gaps."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, groupby
from typing import Any

from ingest.formats.batches import Batch, Cells, Series
from ingest.formats.columns.types import BOOLEAN, MIXED, NUMBER, TEXT
from ingest.formats.json.stream import to_text, too_deep
from ingest.formats.limits import check_width, group_rows

_STATED = {bytes: NUMBER, bool: BOOLEAN}


class JsonRows:
    """Records gathered by column. A column is a key, and which repeat of it in its object."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._columns: dict[tuple[str, int], int] = {}
        # Each record's columns and values. Neighbours with the same keys share the first.
        self._rows: list[tuple[list[int], Sequence[Any]]] = []
        self._values = 0
        self._locate(tuple(names))

    @property
    def width(self) -> int:
        return len(self._columns)

    def is_full(self, values: int) -> bool:
        return self._values >= values or len(self._rows) >= self._capacity

    def add(self, record: Any) -> None:
        values: Sequence[Any]
        if isinstance(record, tuple):
            keys, values = zip(*record, strict=True) if record else ((), ())
        elif isinstance(record, list):
            unnamed = (f"column_{at + 1}" for at in range(len(self._names), len(record)))
            keys, values = (*self._names[: len(record)], *unnamed), record
        else:
            keys, values = (("value",), (record,)) if record is not None else ((), ())
        if keys != self._keys:
            self._locate(keys)
        self._rows.append((self._places, values))
        self._values += len(values) + 4

    def _locate(self, keys: tuple[str, ...]) -> None:
        check_width(len(keys))
        repeats: Counter[str] = Counter()
        places = []
        for key in keys:
            places.append(self._columns.setdefault((key, repeats[key]), len(self._columns)))
            repeats[key] += 1
        check_width(self.width)
        self._keys: tuple[str, ...] = keys
        self._places: list[int] = places
        self._capacity: int = group_rows(self.width)

    def take(self) -> Batch:
        rows, self._rows, self._values = self._rows, [], 0
        values: list[list[Any]] = [[] for _ in self._columns]
        spans: list[list[range]] = [[] for _ in self._columns]
        span = range(0)
        for places, run in groupby(rows, key=lambda row: row[0]):
            records = [record for _, record in run]
            span = range(span.stop, span.stop + len(records))
            for place, column in zip(places, zip(*records, strict=True), strict=True):
                values[place] += column
                spans[place].append(span)
        names = [_encodable(key) for key, _ in self._columns]
        columns = zip(names, values, spans, strict=True)
        return Batch(len(rows), [_series(*column, len(rows)) for column in columns])


def _encodable(text: str) -> str:
    """Half a surrogate pair has no UTF-8 form, so it stays the escape that it was."""
    return text.encode(errors="backslashreplace").decode()


def _series(name: str, values: Sequence[Any], spans: list[range], rows: int) -> Series:
    """`spans` are the rows that have the values."""
    kinds = set(map(type, values)) - {type(None)}
    if str in kinds and not any(value for value in values if type(value) is str):
        kinds.remove(str)  # "" is an empty cell, whatever the column's type
    has_points = len(kinds) > 1 and any(type(one) is bytes and b"." in one for one in values)
    if not kinds <= {str, bytes}:
        try:
            values = [one if one is None or type(one) is str else to_text(one) for one in values]
        except RecursionError:
            raise too_deep() from None
    if len(values) < rows:
        spread = [None] * rows
        for place, value in zip(chain.from_iterable(spans), values, strict=True):
            spread[place] = value
        values = spread
    try:
        cells = Cells.of(values)
    except UnicodeEncodeError:
        cells = Cells.of([_encodable(one) if type(one) is str else one for one in values])
    stated = {_STATED.get(kind, TEXT) for kind in kinds}
    return Series(name, cells, MIXED if len(stated) > 1 else next(iter(stated), None), has_points)

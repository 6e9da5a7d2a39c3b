"""JSON records into columns, at a cost that follows their values and not their gaps."""

from collections.abc import Sequence
from typing import Any

from ingest.formats import _core
from ingest.formats.batches import Batch, Cells, Series
from ingest.formats.columns.types import BOOLEAN, MIXED, NUMBER, TEXT
from ingest.formats.json.stream import JsonStream, encoded, store
from ingest.formats.limits import group_rows

# The kinds of core/core.h.
_STATED = {0: None, 1: TEXT, 2: NUMBER, 4: BOOLEAN}
_POINT = 8


class JsonRows:
    """Records gathered by column. A column is a key, and which repeat of it in its object.

    `names` are for records that are arrays.
    """

    def __init__(self, names: Sequence[str]) -> None:
        self._rows = _core.new_json(len(names))
        self.count = self.width = 0
        self.is_full = False
        self.add(tuple((name, None) for name in names))
        self.take()

    def add(self, record: Any) -> None:
        store(record, (self._rows, group_rows(self.width), False, None))
        self._measure()

    def scan(self, stream: JsonStream, in_array: bool, is_flat: bool, label: str | None) -> bool:
        """Adds the next records of the stream. False if the first of them must be parsed."""
        last = None if label is None else encoded(label)
        added = stream.scan(in_array, (self._rows, group_rows(self.width), is_flat, last))
        self._measure()
        return added > 0

    def _measure(self) -> None:
        self.count, self.width, is_full = _core.json_size(self._rows)
        self.is_full = bool(is_full) or self.count >= group_rows(self.width)

    def take(self) -> Batch:
        columns = []
        for name, kinds, indices, column in _core.take_json(self._rows):
            cells = Cells(memoryview(indices).cast("i"), *column)
            stated = _STATED.get(kinds & ~_POINT, MIXED)
            columns.append(Series(name.decode(), cells, stated, stated == MIXED and kinds > _POINT))
        count, self.count, self.is_full = self.count, 0, False
        return Batch(count, columns)

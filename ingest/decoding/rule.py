"""Applying a Python function to whole columns, once for each distinct value."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_SEPARATOR = "\x1f"
# Each batch hashes the known values again, which must not cost much more than its own rows.
_MOST_KNOWN_PER_ROW = 4


class Rule:
    """`value` gets the text of the cells in `inputs`, in which a null is empty."""

    def __init__(
        self, inputs: Sequence[str], kind: pa.DataType, value: Callable[..., object]
    ) -> None:
        self.inputs = inputs
        self.value = value
        self._is_encoded = isinstance(kind, pa.DictionaryType)
        self._kind = pa.string() if self._is_encoded else kind
        self._nothing: tuple[Any, Any] = pa.array([], pa.string()), pa.array([], self._kind)
        # Cells and their results. Replaced as a pair, since several threads use the rule.
        self._known = self._nothing

    def apply(self, cells: "Sequence[pa.Array[Any]]") -> "pa.Array[Any]":
        """One result for each row, in the rows' order."""
        column = _as_one_text(cells)
        known, results = self._known
        if len(known) > _MOST_KNOWN_PER_ROW * len(column):
            known, results = self._nothing
        places: Any = pc.index_in(column, value_set=known)
        if places.null_count:
            new = column.filter(places.is_null()).unique()
            values = [self.value(*_texts(each, len(cells))) for each in new.to_pylist()]
            known = pa.concat_arrays([known, new])
            results = pa.concat_arrays([results, pa.array(values, self._kind)])
            self._known = known, results
            places = pc.index_in(column, value_set=known)
        if self._is_encoded:
            return pa.DictionaryArray.from_arrays(places, results, safe=False)
        taken: pa.Array[Any] = results.take(places)
        return taken


def count_cells(cells: "Sequence[pa.Array[Any]]") -> Iterator[tuple[list[str], int]]:
    """Each combination of the columns' texts, and how many rows have it."""
    for found in _as_one_text(cells).value_counts().to_pylist():
        yield _texts(found["values"], len(cells)), found["counts"]


def _as_one_text(cells: "Sequence[pa.Array[Any]]") -> Any:
    texts: Any = [column.cast(pa.string()) for column in cells]
    if len(texts) == 1:
        return texts[0]
    return pc.call_function(
        "binary_join_element_wise", [*texts, _SEPARATOR], pc.JoinOptions("replace")
    )


def _texts(joined: str | None, count: int) -> list[str]:
    return (joined or "").split(_SEPARATOR, count - 1)

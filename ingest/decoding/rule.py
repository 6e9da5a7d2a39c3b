"""Applying a Python function to whole columns, once for each distinct value."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_SEPARATOR = "\x1f"
# More than the days of a century, for dates of birth.
_MOST_REMEMBERED = 1 << 16


class Rule:
    """`value` gets the text of the cells in `inputs`, in which a null is empty."""

    def __init__(
        self, inputs: Sequence[str], kind: pa.DataType, value: Callable[..., object]
    ) -> None:
        self.inputs = inputs
        self.value = value
        self._kind = kind
        self._result = lru_cache(_MOST_REMEMBERED)(lambda text: value(*_texts(text, len(inputs))))

    def apply(self, cells: "Sequence[pa.Array[Any]]") -> "pa.Array[Any]":
        """One result for each row, in the rows' order."""
        encoded = _as_one_text(cells).dictionary_encode(null_encoding="encode")
        distinct = encoded.dictionary.to_numpy(zero_copy_only=False)
        results: pa.Array[Any] = pa.array(list(map(self._result, distinct)), self._kind)
        return results.take(encoded.indices)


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

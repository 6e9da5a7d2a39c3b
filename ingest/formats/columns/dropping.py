"""What --drop-columns names: columns, keys of the JSON in their cells, and their look-alikes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any

import pyarrow as pa

from ingest.core.findings import Finding, doubt
from ingest.formats.batches import Cells
from ingest.formats.columns.arrow import Array
from ingest.formats.errors import UnreadableError
from ingest.formats.json.stream import JsonStream, to_text, too_deep
from ingest.formats.limits import MAX_COLUMNS
from ingest.formats.names import words

_KEY_END = re.compile(r"""["']\s*:""")
_SHORTEST_PART = 3
_NEARLY_EQUAL = 0.8


class Dropping:
    """The names to drop from one table. A key is named alone, or with those above it: `a.b`."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = {name.casefold(): name for name in names}
        self._keys_kept: dict[str, None] = {}
        self._not_json: dict[str, None] = {}
        self.matched: set[str] = set()
        ends = "|".join(re.escape(name.rpartition(".")[2]) for name in names)
        self._as_key = re.compile(rf"""(?i)[{{,]\s*\\*["']({ends})\\*["']\s*:""")

    def takes(self, *path: str) -> bool:
        spellings = {".".join(path[at:]).strip().casefold() for at in range(len(path))}
        self.matched |= (found := spellings & self._names.keys())
        return bool(found)

    def reaches_into(self, column: str, native: pa.DataType) -> bool:
        """Whether an Arrow column may hold a key to drop, so that it must become JSON text."""
        return bool(self._names) and any(self._may_hold(native, (column,)))

    def _may_hold(self, native: pa.DataType, path: tuple[str, ...]) -> Iterator[bool]:
        yield pa.types.is_map(native)
        for field in map(native.field, range(native.num_fields)):
            below = (*path, field.name) if pa.types.is_struct(native) else path
            yield below != path and not self._keeps(below)
            yield from self._may_hold(field.type, below)

    def without_keys(self, column: str, cells: Cells) -> Cells:
        if not self._names or b"{" not in cells.strings[1]:
            return cells
        texts = cells.distinct()
        kept = [self._text_without(text, (column,)) for text in texts]
        if kept == texts:
            return cells
        return Cells.of([kept[at] if at >= 0 else None for at in cells.indices])

    def array_without_keys(self, column: str, array: Array) -> Array:
        if not self._names or array.type not in (pa.string(), pa.large_string()):
            return array
        texts = array.to_pylist()
        kept = [text and self._text_without(text, (column,)) for text in texts]
        return array if kept == texts else pa.array(kept, array.type)

    def _text_without(self, text: str, path: tuple[str, ...]) -> str:
        if "{" not in text or not _KEY_END.search(text):
            return text
        try:
            (value,) = JsonStream(iter([text])).values()
        except (UnreadableError, ValueError):
            if key := self._as_key.search(text):
                self.takes(key[1])
                self._not_json[path[0]] = None
            return text
        try:
            kept = self._without(value, path)
            return text if kept == value else to_text(kept)
        except RecursionError:
            raise too_deep() from None

    def _without(self, value: Any, path: tuple[str, ...]) -> Any:
        if isinstance(value, tuple):
            items = (((*path, key), item) for key, item in value)
            return tuple((at[-1], self._without(one, at)) for at, one in items if self._keeps(at))
        if isinstance(value, list):
            return [self._without(item, path) for item in value]
        return self._text_without(value, path) if isinstance(value, str) else value

    def _keeps(self, path: tuple[str, ...]) -> bool:
        if self.takes(*path):
            return False
        if len(self._keys_kept) < MAX_COLUMNS:
            self._keys_kept[path[-1]] = None
        return True

    def findings(self, columns: Iterable[str]) -> Iterator[Finding]:
        """`columns` are those that stay. Each doubt's subject is a column or a key."""
        unmatched = [name for folded, name in self._names.items() if folded not in self.matched]
        for kept in dict.fromkeys((*columns, *self._keys_kept)):
            if kept in self._not_json:
                cause = f"{kept!r} has a key to drop, in text that is not valid JSON."
            elif name := next((one for one in unmatched if looks_like(one, kept)), None):
                cause = f"There is no column {name!r} to drop, but {kept!r} looks like it."
            else:
                continue
            yield doubt("looks-dropped", cause, f"Add {kept!r} to --drop-columns.", kept)


def looks_like(name: str, column: str) -> bool:
    """One within the other, as `cpf` and `NU_CPF`, or the two a slip of the hand apart."""
    wanted, found = words(name), words(column)
    short, long = sorted(("".join(wanted), "".join(found)), key=len)
    if len(short) < _SHORTEST_PART:
        return bool(short) and (short == long or "".join(wanted) in found)
    is_near = SequenceMatcher(None, short, long).ratio() >= _NEARLY_EQUAL
    return short in long or is_near or sorted(short) == sorted(long)

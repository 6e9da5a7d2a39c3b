"""JSON as a table: an array of records, such an array within an object, or a record per line."""

import codecs
import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice, repeat, zip_longest
from typing import Any, NamedTuple

from ingest.formats.batches import Batch, Cells, Reader, Series
from ingest.formats.blobs import Blob, drain
from ingest.formats.columns.types import BOOLEAN, MIXED, NUMBER, TEXT
from ingest.formats.encoding import TextStream
from ingest.formats.errors import NoTableError
from ingest.formats.limits import check_width
from ingest.formats.readers.json_stream import JsonStream, to_text, too_deep
from ingest.options import ConvertOptions
from ingest.text import printable

# Parsed values take some twenty times the memory of their text.
_BATCH_CHARACTERS = 8 << 20
_BATCH_CELLS = 1 << 20
_MAX_WRAPPING = 4
_MAX_MEMBERS = 1000
_USUAL_KEYS = ("data", "dados", "records", "results", "rows", "items", "features", "value")
_NAME_LISTS = ("fields", "columns")
_STATED = {bytes: NUMBER, bool: BOOLEAN}


class _Member(NamedTuple):
    """A value within the wrapping object. `start` is the first items, if it is an array."""

    path: tuple[str, ...]
    position: int
    size: int
    start: list[Any] | None

    @property
    def holds_records(self) -> bool:
        if self.start == []:
            return self.path[-1].lower() in _USUAL_KEYS
        return bool(self.start and isinstance(self.start[0], tuple | list))


def _members(stream: JsonStream, path: tuple[str, ...] = ()) -> Iterator[_Member]:
    """Yields an array before reading it, with size 0, and again after."""
    for key in stream.keys():  # noqa: SIM118 (not a dict)
        opening, place, position = stream.peek(), (*path, key), stream.position
        if opening == "{" and len(place) < _MAX_WRAPPING:
            yield from _members(stream, place)
            continue
        yield _Member(place, position, 0, None)
        if stream.position == position and opening != "[":
            stream.value()
        elif stream.position == position:
            items = stream.items()
            start = list(islice(items, _MAX_MEMBERS if key in _NAME_LISTS else 1))
            drain(items)
            yield _Member(place, position, stream.position - position, start)


class JsonReader(Reader):
    def __init__(self, blob: Blob, options: ConvertOptions, needs_records: bool) -> None:
        """With `needs_records`, a lone object is taken for metadata and not for one row."""
        super().__init__(blob.name)
        self._text = TextStream(blob, options.encoding)
        self._no_header = options.no_header
        self._array: _Member | None = None
        self._names: list[str] | None = None
        self._notes: list[str] = []
        # Escapes put UTF-8 among the raw bytes, so these must be judged before any is parsed.
        for piece in self._pieces():
            self._text.decoder.observe(piece)
        self._text.decoder.revise()
        stream = self._stream()
        if stream.peek() == "{":
            self._unwrap(stream, needs_records)

    @property
    def encoding(self) -> str:
        return self._text.encoding

    def _pieces(self) -> Iterator[tuple[bytes, bytes]]:
        """The file as strings for the decoder, never cut within a UTF-8 sequence."""
        rest = b""
        for chunk in chain(self._text.chunks(), [None]):
            data = rest + (chunk or b"")
            tail = data[-3:]
            unfinished = len(tail) - codecs.utf_8_decode(tail, "ignore", chunk is None)[1]
            whole = len(data) - unfinished
            yield struct.pack("2i", 0, whole), data[:whole]
            rest = data[whole:]

    def _stream(self) -> JsonStream:
        return JsonStream(self._text.decoder.recode(piece)[1].decode() for piece in self._pieces())

    def _unwrap(self, stream: JsonStream, needs_records: bool) -> None:
        members: dict[int, _Member] = {}
        for member in _members(stream):
            members[member.position] = member
            check_width(len(members))
        if stream.peek():
            return
        arrays = [member for member in members.values() if member.holds_records]
        if not arrays and (needs_records or not members):
            raise NoTableError("a JSON object with no array of records")
        if not arrays:
            self._notes.append("The file is one JSON object, which became one row.")
            return
        self._array = array = max(
            arrays, key=lambda one: (bool(one.start), one.path[-1].lower() in _USUAL_KEYS, one.size)
        )
        others = [member for member in members.values() if member is not array]
        for member in others:
            if member.path[:-1] == array.path[:-1] and member.path[-1] in _NAME_LISTS:
                self._names = _listed_names(member.start or [])
        if others:
            listed = ", ".join(".".join(member.path) for member in others[:10])
            self._notes.append(
                printable(f"Read the array {'.'.join(array.path)!r} and left out: {listed}")
                + (", ..." if len(others) > 10 else ".")
            )

    def _records(self, stream: JsonStream) -> Iterator[Any]:
        if self._array:
            for member in _members(stream):
                if member.position == self._array.position:
                    yield from stream.items()
                    return
        # Several arrays in a row are pages, unless they hold no records: then each is a row.
        while stream.peek() == "[":
            items = stream.items()
            first = list(islice(items, 1))
            if first and not isinstance(first[0], tuple | list) and self._is_array_per_line():
                yield [*first, *items]
                break
            yield from chain(first, items)
        yield from stream.values()

    def _is_array_per_line(self) -> bool:
        stream = self._stream()
        drain(stream.items())
        return bool(stream.peek())

    def batches(self) -> Iterator[Batch]:
        stream = self._stream()
        records = self._records(stream)
        names, first = self._names, list(islice(records, 1))
        is_header = first and isinstance(first[0], list) and {*map(type, first[0])} == {str}
        if is_header and not (names or self._no_header):
            names, first = first[0], []
        rows = _Rows(names or ())
        start = 0
        for record in chain(first, records):
            rows.add(record)
            if rows.cells >= _BATCH_CELLS or stream.position - start >= _BATCH_CHARACTERS:
                yield rows.take()
                start = stream.position
        last = rows.take()
        # Parquet needs a column, even for [].
        yield last if last.columns else Batch(last.rows, [_series("value", [None] * last.rows)])
        self.warnings = [*self._notes, *self._text.decoder.warnings()]


def _listed_names(fields: list[Any]) -> list[str] | None:
    """Column names given beside the rows, alone or as CKAN's {"id": name}."""
    described = [dict(field) if isinstance(field, tuple) else {"id": field} for field in fields]
    names = [field.get("name", field.get("id")) for field in described]
    return [name for name in names if name is not None] if {*map(type, names)} == {str} else None


class _Rows:
    """Records gathered by column. A column is a key, and which repeat of it in its object."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._columns: dict[tuple[str, int], int] = {}
        self._rows: list[Sequence[Any]] = []
        self._keys: tuple[str, ...] | None = None
        self._places: list[int] | None = None
        self.cells = 0
        self._locate(tuple(names))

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
        if self._places is not None:
            spread = [None] * len(self._columns)
            for place, value in zip(self._places, values, strict=True):
                spread[place] = value
            values = spread
        self._rows.append(values)
        self.cells += len(self._columns) + 4

    def _locate(self, keys: tuple[str, ...]) -> None:
        check_width(len(keys))
        repeats: Counter[str] = Counter()
        places = []
        for key in keys:
            places.append(self._columns.setdefault((key, repeats[key]), len(self._columns)))
            repeats[key] += 1
        check_width(len(self._columns))
        self._keys = keys
        self._places = None if places == list(range(len(places))) else places

    def take(self) -> Batch:
        rows, self._rows, self.cells = self._rows, [], 0
        columns = chain(zip_longest(*rows), repeat((None,) * len(rows)))
        names = [_encodable(key) for key, _ in self._columns]
        return Batch(len(rows), list(map(_series, names, columns)))


def _encodable(text: str) -> str:
    """Half a surrogate pair has no UTF-8 form, so it stays the escape that it was."""
    return text.encode(errors="backslashreplace").decode()


def _series(name: str, values: Sequence[Any]) -> Series:
    kinds = set(map(type, values)) - {type(None)}
    if str in kinds and not any(value for value in values if type(value) is str):
        kinds.remove(str)  # "" is an empty cell, whatever the column's type
    has_points = len(kinds) > 1 and any(type(one) is bytes and b"." in one for one in values)
    if not kinds <= {str, bytes}:
        try:
            values = [one if one is None or type(one) is str else to_text(one) for one in values]
        except RecursionError:
            raise too_deep() from None
    try:
        cells = Cells.of(values)
    except UnicodeEncodeError:
        cells = Cells.of([_encodable(one) if type(one) is str else one for one in values])
    stated = {_STATED.get(kind, TEXT) for kind in kinds}
    return Series(name, cells, MIXED if len(stated) > 1 else next(iter(stated), None), has_points)

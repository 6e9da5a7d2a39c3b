"""JSON as a table: an array of records, such an array within an object, or a record per line."""

import codecs
import struct
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from ingest.core.findings import Finding, doubt, note
from ingest.core.options import ConvertOptions
from ingest.core.text import plural, printable
from ingest.formats.batches import Batch, Cells, Reader, Series, check_sparseness
from ingest.formats.blobs import Blob, drain
from ingest.formats.encoding import TextStream
from ingest.formats.errors import NoTableError
from ingest.formats.json.envelope import (
    Member,
    listed_names,
    main_array,
    members,
    sign_of_more,
)
from ingest.formats.json.rows import JsonRows
from ingest.formats.json.stream import JsonStream
from ingest.formats.limits import check_width
from ingest.formats.readers.table_bounds import check_name_count

# Parsed values take some twenty times the memory of their text.
_BATCH_CHARACTERS = 8 << 20
_BATCH_CELLS = 1 << 20


class JsonReader(Reader):
    obeys = frozenset({"encoding"})

    def __init__(self, blob: Blob, options: ConvertOptions, needs_records: bool) -> None:
        """With `needs_records`, a lone object is taken for metadata and not for one row."""
        super().__init__(blob.name)
        self._text = TextStream(blob, options.encoding)
        self._options = options
        self._array: Member | None = None
        self._names: list[str] | None = None
        self._found: list[Finding] = []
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
        found: dict[int, Member] = {}
        for member in members(stream):
            found[member.position] = member
            check_width(len(found))
        if stream.peek():
            return
        self._array = array = main_array(found.values())
        if not array and (needs_records or not found):
            raise NoTableError("a JSON object with no array of records")
        if not array:
            self._found.append(
                note("one-row", "The file is one JSON object, which became one row.")
            )
            return
        others = [member for member in found.values() if member is not array]
        self._check_whole(array, others)
        self._names = listed_names(array, others)
        if others:
            listed = ", ".join(".".join(member.path) for member in others[:10])
            listed += ", ..." if len(others) > 10 else "."
            cause = f"Read the array {'.'.join(array.path)!r} and left out: {listed}"
            self._found.append(note("envelope", printable(cause)))

    def _check_whole(self, array: Member, others: list[Member]) -> None:
        if not (sign := sign_of_more(array, others, self._records(self._stream()))):
            return
        cause = f"one page of a longer reply: it has {plural(array.length, 'row')}, and {sign}"
        cause = f"The file is {printable(cause)}."
        remedy = (
            "To fetch every page, write the source as api+https://...; to take this page alone, "
            "use --format json."
        )
        is_meant = self._options.format
        self._found.append(
            note("one-page", cause) if is_meant else doubt("one-page", cause, remedy)
        )

    def _records(self, stream: JsonStream) -> Iterator[Any]:
        if self._array:
            for member in members(stream):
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
        if first and isinstance(first[0], list):
            self.obeys |= {"no_header", "column_names"}
            if {*map(type, first[0])} == {str} and not (names or self._options.no_header):
                names, first = first[0], []
            names = self._given_names(names, first) or names
        rows = JsonRows(names or ())
        start = count = 0
        for record in chain(first, records):
            rows.add(record)
            count += 1
            if rows.is_full(_BATCH_CELLS) or stream.position - start >= _BATCH_CHARACTERS:
                check_sparseness(count * rows.width, stream.position)
                yield rows.take()
                start = stream.position
        check_sparseness(count * rows.width, stream.position)
        last = rows.take()
        # Parquet needs a column, even for [].
        nulls = Cells.of([None] * last.rows)
        yield last if last.columns else Batch(last.rows, [Series("value", nulls, None)])
        self.warnings = self._text.decoder.warnings()
        self.findings = list(dict.fromkeys(self._found))

    def _given_names(self, found: list[str] | None, first: list[Any]) -> list[str]:
        """For rows that are arrays. `first` holds the first of them, unless it was the header."""
        given = self._options.column_names
        if given:
            check_name_count(given, len(found or first[0]))
        if self._options.header_row == "1":
            self.obeys |= {"header_row"}
        elif given and not first:
            remedy = "If that is data, add --no-header; if not, --header-row 1 confirms it."
            self._found.append(doubt("header", "The names given replace the first row.", remedy))
        return list(given)

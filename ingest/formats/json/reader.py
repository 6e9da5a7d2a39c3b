"""JSON as a table: an array of records, such an array within an object, or a record per line."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from ingest.core.findings import Finding, doubt, note
from ingest.core.options import ConvertOptions
from ingest.formats.batches import Batch, Cells, Reader, Series, check_sparseness
from ingest.formats.decoded_text import DecodedText
from ingest.formats.json.envelope import members
from ingest.formats.json.rows import JsonRows
from ingest.formats.json.stream import JsonStream
from ingest.formats.tables.header import Header, check_name_count
from ingest.formats.tables.margins import margin_labels
from ingest.formats.tables.sample import TableSample
from ingest.formats.tables.titles import HEAD_ROWS
from ingest.formats.tables.totals import Totals

_BATCH_CHARACTERS = 16 << 20
# As in core/json.c: the key that holds the columns, those that follow them, and those left out.
_WRAPPERS = [
    ("attributes", {"geometry", "centroid"}, set[str]()),
    ("_source", {"_id"}, {"_index", "_type", "_score", "sort", "_version", "_routing", "_ignored"}),
]
_SAMPLE_RECORDS = 20
_MAX_MARGIN_COLUMNS = 30
_WORDS = re.compile(r"[^\W\d_]{3}")
_NUMBER = re.compile(r"-?\d+([.,]\d+)?")


class Wrapped(NamedTuple):
    """The label of each array of records in an object, by its position, and any column names."""

    labels: Mapping[int, str]
    names: list[str] | None


class _RecordsPlace(NamedTuple):
    """Where one or more records are next in a stream. `row` is one that had to be parsed."""

    in_array: bool
    label: str | None = None
    row: list[Any] | None = None

    def record(self, stream: JsonStream) -> Any:
        record = self.row or stream.value()
        is_labelled = self.label is not None and isinstance(record, tuple)
        return (*_flat(record), ("key", self.label)) if is_labelled else record


def _wrapped_places(stream: JsonStream, wrapped: Wrapped) -> Iterator[_RecordsPlace]:
    last = max(wrapped.labels)
    for member in members(stream):
        if (label := wrapped.labels.get(member.position)) is None:
            continue
        place = _RecordsPlace(True, label if len(wrapped.labels) > 1 else None)
        yield from (place for _ in stream.places())
        if member.position == last:
            return


def wrapped_records(stream: JsonStream, wrapped: Wrapped) -> Iterator[Any]:
    return (place.record(stream) for place in _wrapped_places(stream, wrapped))


class JsonReader(Reader):
    obeys = frozenset({"encoding"})

    def __init__(
        self,
        name: str,
        text: DecodedText,
        options: ConvertOptions,
        wrapped: Wrapped | None = None,
        findings: Sequence[Finding] = (),
    ) -> None:
        super().__init__(name)
        self._text = text
        self._options = options
        self._wrapped = wrapped
        self._given_findings = findings
        self._totals: Totals | None = None

    @property
    def encoding(self) -> str:
        return self._text.encoding

    def _stream(self) -> JsonStream:
        return JsonStream(self._text.texts())

    def _places(self, stream: JsonStream) -> Iterator[_RecordsPlace]:
        if self._wrapped:
            yield from _wrapped_places(stream, self._wrapped)
            return
        # Several arrays in a row are pages, unless they hold no records: then each is a row.
        while stream.peek() == "[":
            turns = stream.places()
            first = list(islice(turns, 1))
            if first and stream.peek() not in "{[" and self._is_array_per_line():
                yield _RecordsPlace(False, row=[stream.value() for _ in chain(first, turns)])
                break
            yield from (_RecordsPlace(True) for _ in chain(first, turns))
        while stream.peek():
            yield _RecordsPlace(False)

    def _records(self) -> Iterator[Any]:
        stream = self._stream()
        return (place.record(stream) for place in self._places(stream))

    def _is_array_per_line(self) -> bool:
        stream = self._stream()
        for _ in stream.places():
            stream.skip()
        return bool(stream.peek())

    def revise(self) -> bool:
        return bool(self._totals and self._totals.revise(self._read, has_notes=False))

    def batches(self) -> Iterator[Batch]:
        batches = self._read()
        first = next(batches)
        self._totals = self._totals or _totals_of(first, self._options)
        batches = chain(iter([first]), batches)
        del first  # or it would stay in memory to the end
        if not self._totals:
            yield from batches
            return
        self.obeys |= {"keep_footer"}
        yield from self._totals.left_out_of(batches)
        self.findings += self._totals.findings()

    def _read(self) -> Iterator[Batch]:
        stream = self._stream()
        places = self._places(stream)
        self.findings = list(self._given_findings)
        names, is_flat = self._wrapped.names if self._wrapped else None, False
        first = [place.record(stream) for place in islice(places, 1)]
        if first and isinstance(first[0], list):
            self.obeys |= {"no_header", "column_names"}
            if {*map(type, first[0])} == {str} and not (names or self._options.no_header):
                names, first = first[0], []
            names = self._given_names(names, first) or names
        elif first and _flat(first[0]) is not first[0]:
            if "_source" in dict(first[0]):
                cause = "Read each hit's _source and _id, and left out the search's own keys."
                self.findings.append(note("hits", cause))
            is_flat, first = True, [_flat(first[0])]
        elif first and self._are_labels(first[0]):
            first = []
        rows = JsonRows(names or ())
        for record in first:
            rows.add(record)
        start = taken = 0
        for place in places:
            if rows.is_full or stream.position - start >= _BATCH_CHARACTERS:
                taken += rows.count
                check_sparseness(taken * rows.width, stream.position)
                yield rows.take()
                start = stream.position
            flattens = is_flat or place.label is not None
            if place.row or not rows.scan(stream, place.in_array, flattens, place.label):
                rows.add(_flat(place.record(stream)) if is_flat else place.record(stream))
        check_sparseness((taken + rows.count) * rows.width, stream.position)
        last = rows.take()
        # Parquet needs a column, even for [].
        nulls = Cells.of([None] * last.rows)
        yield last if last.columns else Batch(last.rows, [Series("value", nulls, None)])
        self.findings += self._text.findings()

    def _are_labels(self, first: Any) -> bool:
        """Whether the first record only says what the keys mean."""
        if not isinstance(first, tuple) or not all(type(value) is str for _, value in first):
            return False
        labels, options = dict(first), self._options
        is_sidra = labels.get("V") in ("Valor", "Value") and bool(labels.keys() & {"D1C", "D1N"})
        is_plain = is_sidra or (len(labels) > 1 and list(labels) == list(labels.values()))
        rest = islice(self._records(), 1, _SAMPLE_RECORDS)
        if not (is_plain or options.header_row == "1" or _heads_numbers(labels, list(rest))):
            return False
        self.obeys |= {"no_header", "header_row"}
        if options.no_header:
            return False
        if is_plain or options.header_row == "1":
            cause = "Left out the first record, which holds the labels of the keys."
            self.findings.append(note("labels", cause, "To keep it, use --no-header."))
            return True
        cause = "The first record has words where the others have numbers, so it may hold labels."
        remedy = "To leave it out, use --header-row 1; to keep it, --no-header."
        self.findings.append(doubt("header", cause, remedy))
        return False

    def _given_names(self, found: list[str] | None, first: list[Any]) -> list[str]:
        """For rows that are arrays. `first` holds the first of them, unless it was the header."""
        given = self._options.column_names
        if given:
            check_name_count(given, len(found or first[0]))
        if self._options.header_row == "1":
            self.obeys |= {"header_row"}
        elif given and not first:
            remedy = "If that is data, add --no-header; if not, --header-row 1 confirms it."
            self.findings.append(doubt("header", "The names given replace the first row.", remedy))
        return list(given)


def _totals_of(first: Batch, options: ConvertOptions) -> Totals | None:
    """None unless some label is like `Total`, as in SIDRA's replies."""
    columns = [series.cells for series in first.columns]
    if len(columns) > _MAX_MARGIN_COLUMNS or not any(map(margin_labels, columns)):
        return None
    rows = [[one.text_at(row) for one in columns] for row in range(min(first.rows, HEAD_ROWS))]
    header = Header([series.name for series in first.columns], range(0), 0, [], [], [])
    return Totals(header, TableSample(rows, len(columns)), options, are_records=True)


def _flat(record: Any) -> Any:
    """ArcGIS keeps a feature's columns under `attributes`, and Elasticsearch under `_source`."""
    fields = dict(record) if isinstance(record, tuple) else {}
    for inner, kept, others in _WRAPPERS:
        if isinstance(fields.get(inner), tuple) and fields.keys() <= {inner, *kept, *others}:
            return (*fields[inner], *(field for field in fields.items() if field[0] in kept))
    return record


def _heads_numbers(labels: Mapping[str, str], rest: Sequence[Any]) -> bool:
    """Whether different words stand over two or more columns of numbers."""
    records = [dict(record) for record in rest if isinstance(record, tuple)]
    is_wordy = all(map(_WORDS.search, labels.values())) and len({*labels.values()}) == len(labels)
    numeric = [key for key in labels if all(_is_number(one.get(key)) for one in records)]
    return is_wordy and len(records) > 1 and len(numeric) > 1


def _is_number(value: Any) -> bool:
    return isinstance(value, bytes) or (isinstance(value, str) and bool(_NUMBER.fullmatch(value)))

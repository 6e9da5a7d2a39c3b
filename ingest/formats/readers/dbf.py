"""dBase tables, plain (DBF) or compressed (DBC)."""

import struct
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from ingest.core.findings import Finding, note
from ingest.core.options import ConvertOptions
from ingest.core.text import plural
from ingest.formats import _core
from ingest.formats.batches import Batch, Builder, Cells, Reader, Series
from ingest.formats.blobs import Blob, take
from ingest.formats.columns.types import BOOLEAN, DATE, MAX_DIGITS, TEXT, ColumnType, Kind, Notation
from ingest.formats.encoding import Decoder
from ingest.formats.errors import DamagedError, UnreadableError
from ingest.formats.limits import group_rows
from ingest.formats.readers.dbc import explode_records, is_imploded

_VERSIONS = b"\x03\x05\x30\x31\x32\x43\x63\x7b\x83\x8b\x8e\xb3\xcb\xe5\xeb\xf5\xfb"
_DBASE_7 = b"\x04\x8c"
_DESCRIPTOR = struct.Struct("<11sc4xBB14x")
_MAX_HEADER = 1 << 16
_END_MARK = b"\x1a"
_MAX_JUNK = 1 << 20
_COLUMN_TYPES = {"F": ColumnType(Kind.FLOAT, Notation.EITHER_MARK), "D": DATE, "L": BOOLEAN}
_LACKING = {
    "M": "memo",
    "B": "binary or double",
    "G": "OLE object",
    "P": "picture",
    "W": "blob",
    "I": "binary integer",
    "Y": "currency",
    "T": "date-time",
    "V": "varchar",
    "Q": "varbinary",
    "0": "null flags",
}
_DRIVERS = {
    "cp437": b"\x01\x09\x0b\x0d\x0f\x11\x15\x18\x19\x1b",
    "cp850": b"\x02\x0a\x0e\x10\x12\x14\x16\x1a\x1d\x25\x37",
    "cp852": b"\x1f\x22\x23\x40\x64",
    "cp857": b"\x6b",
    "cp860": b"\x24",
    "cp863": b"\x1c",
    "cp865": b"\x08\x17\x66",
    "cp866": b"\x26\x65",
    "cp737": b"\x6a",
    "cp1250": b"\xc8",
    "cp1251": b"\xc9",
    "cp1253": b"\xcb",
    "cp1254": b"\xca",
    "cp1255": b"\x7d",
    "cp1256": b"\x7e",
    "mazovia": b"\x69",
}


class DbfField(NamedTuple):
    name: bytes
    type: str
    size: int
    decimals: int

    @property
    def column_type(self) -> ColumnType:
        if self.type == "N" and (self.decimals or self.size > 18):
            # A writer that is short of room drops decimals, so every place may be a whole digit.
            precision = min(self.size + self.decimals, MAX_DIGITS)
            notation = Notation.EITHER_MARK if self.decimals else Notation.POINT
            return ColumnType(
                Kind.DECIMAL, notation, False, precision, min(self.decimals, precision)
            )
        if self.type == "N":
            return ColumnType(Kind.INTEGER, precision=self.size)
        return _COLUMN_TYPES.get(self.type, TEXT)


def is_dbf(head: bytes) -> bool:
    """Some version bytes are letters or digits, but text has no NUL where a header has many.

    Some writers leave junk in the reserved bytes, so a small row count's high byte will do too.
    """
    if len(head) < 32 or head[0] not in _VERSIONS + _DBASE_7:
        return False
    if head[12:32].count(0) < 8 and (head[7] or head[43:44] not in (b"C", b"N", b"D")):
        return False
    size, record_size = struct.unpack_from("<HH", head, 8)
    typed = len(head) < 44 or head[0] in _DBASE_7 or head[43:44].isalnum() or head[43] in b"+@"
    return size >= 64 and record_size > 1 and typed


def _refuse_second_table(after: bytes) -> None:
    if is_dbf(after) and after[2] <= 12 and after[3] <= 31:  # the date in a header
        raise DamagedError("another table is joined to its end")


class DbfHeader:
    def __init__(self, head: bytes) -> None:
        if len(head) < 32:
            raise DamagedError(f"it ends at byte {len(head)}, inside its header")
        self.count, size, self.record_size = struct.unpack_from("<IHH", head, 4)
        if head[0] in _DBASE_7:
            raise UnreadableError(
                "dBase 7 tables are not supported. Export it as dBase III or CSV."
            )
        if len(head) < size:
            raise DamagedError(f"it ends at byte {len(head):,}, inside its header of {size:,}")
        if head[15] == 1 and head[0] not in b"\x03":
            raise UnreadableError("the dBase table is encrypted. Export it without a password.")
        self.bytes = head[:size]
        self.hint = next((page for page, ids in _DRIVERS.items() if head[29] in ids), None)
        self.fields = _fields(self.bytes[32:], self.record_size)


@lru_cache(maxsize=64)  # A mirror's files have the same fields, month after month.
def _fields(descriptors: bytes, record_size: int) -> tuple[DbfField, ...]:
    fields, left = [], record_size - 1
    for at in range(0, len(descriptors) - 31, 32):
        name, kind, size, decimals = _DESCRIPTOR.unpack_from(descriptors, at)
        # The list may end in a NUL, and junk may follow it.
        if name[:1] == b"\r" or (name[:1] == b"\0" and (kind == b"\0" or not left)):
            break
        left -= size
        fields.append(DbfField(name.partition(b"\0")[0], chr(kind[0]).upper(), size, decimals))
    # Clipper keeps the high byte of a long text's size where the decimals go.
    long = [
        one._replace(size=one.size + 256 * one.decimals)
        if one.type == "C" and one.decimals
        else one
        for one in fields
    ]
    for layout in (fields, long):
        if 1 + sum(field.size for field in layout) == record_size:
            return tuple(layout)
    raise DamagedError(f"its fields do not add up to its record size of {record_size:,} bytes")


class DbfRecords:
    """The header, and the bytes of exactly as many records as it counts."""

    def __init__(self, blob: Blob) -> None:
        rest = blob.chunks()
        head = take(rest, _MAX_HEADER + 8)
        self.header = DbfHeader(head)
        self.findings: list[Finding] = []
        self.has_end_mark = False
        body = head[len(self.header.bytes) :]
        self.compressed = is_imploded(body)
        self._chunks: Iterator[memoryview] = (
            explode_records(self.header.bytes, body, rest, self.findings, _refuse_second_table)
            if self.compressed
            else map(memoryview, chain([body], rest))
        )

    def __iter__(self) -> Iterator[memoryview]:
        count, record_size = self.header.count, self.header.record_size
        due, after = count * record_size, b""
        for chunk in self._chunks:
            yield chunk[:due]
            after += chunk[due:]
            due = max(due - len(chunk), 0)
            if len(after) > _MAX_JUNK:
                break
        if due:
            found = count + due // -record_size
            raise DamagedError(
                f"its header counts {plural(count, 'record')}, but it holds {found:,}"
            )
        self.has_end_mark = after.startswith(_END_MARK)
        _refuse_second_table(after.removeprefix(_END_MARK))
        if len(after) > 1 and (len(after) > _MAX_JUNK or after.strip(_END_MARK + b"\0 \r\n")):
            if len(after) > _MAX_JUNK or not after.startswith(_END_MARK):
                raise DamagedError(
                    f"it goes on after the {plural(count, 'record')} its header counts"
                )
            cause = f"Left out {plural(len(after) - 1, 'byte')} after the end mark."
            self.findings.append(note("after-the-end", cause))


class DbfReader(Reader):
    obeys = frozenset({"encoding"})

    def __init__(self, blob: Blob, options: ConvertOptions) -> None:
        super().__init__(blob.name)
        self._blob = blob
        header = DbfRecords(blob).header
        self._decoder = Decoder(options.encoding, header.hint)
        dropped = {name.casefold() for name in options.drop_columns}
        for field in header.fields:
            name = field.name.decode("latin-1").strip()
            if field.type not in "CNFDL" and name.casefold() not in dropped:
                raise UnreadableError(_refusal(name, field.type, header))

    @property
    def encoding(self) -> str:
        return self._decoder.encoding

    def revise(self) -> bool:
        return self._decoder.revise()

    def batches(self) -> Iterator[Batch]:
        records = DbfRecords(self._blob)
        header = records.header
        layout, offset = b"", 1
        for field in header.fields:
            layout += struct.pack("3I", offset, field.size, field.type != "C")
            offset += field.size
        width = len(header.fields)
        builder = Builder(width, min(group_rows(width), header.count + 1))
        log = bytearray(16)
        for data in _whole_records(iter(records), header.record_size):
            full = 1
            while full:
                used, full = _core.read_dbf(builder.table, data, header.record_size, layout, log)
                data = data[used:]
                if full:
                    yield self._batch(header, builder.take())
        yield self._batch(header, builder.take())

        deleted, odd = struct.unpack("2q", log)
        self.findings = [*records.findings, *self._decoder.findings()]
        if deleted:
            cause = f"Left out {plural(deleted, 'record')} marked as deleted."
            self.findings.append(note("deleted-records", cause))
        if odd:
            cause = f"Kept {plural(odd, 'record')} flagged neither live nor deleted."
            self.findings.append(note("odd-records", cause))

    def _batch(self, header: DbfHeader, raw: list[Cells]) -> Batch:
        names, columns = self._decoder.decode_with_names([one.name for one in header.fields], raw)
        column_types = [field.column_type for field in header.fields]
        return Batch(raw[0].rows, list(map(Series, names, columns, column_types)))


def _whole_records(chunks: Iterator[memoryview], size: int) -> Iterator[memoryview]:
    """Copies only the record that spans two chunks."""
    split = bytearray()
    for chunk in chunks:
        start = -len(split) % size
        split += chunk[:start]
        if len(split) == size:
            yield memoryview(split)
            split = bytearray()
        end = start + max(len(chunk) - start, 0) // size * size
        yield chunk[start:end]
        split += chunk[end:]


def _refusal(name: str, kind: str, header: DbfHeader) -> str:
    dialect = "Visual FoxPro" if header.bytes[0] in b"012" else "dBase"
    return (
        f"column {name!r} has the {dialect} field type {kind!r} ({_LACKING.get(kind, 'unknown')}), "
        "which is not supported. Leave it out with --drop-columns, or export the table as CSV."
    )

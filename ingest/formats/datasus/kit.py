"""Compiling a TabWin kit into three tables: `codes`, `tables` and `bindings`.

A bad line or file costs only its own labels. Damage to the ZIP archive itself fails the kit.
"""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple
from unicodedata import normalize

import pyarrow as pa

from ingest.core.findings import note
from ingest.core.text import plural, printable, some_of
from ingest.formats.base import Sheet
from ingest.formats.batches import Reader
from ingest.formats.blobs import Blob, drain, take
from ingest.formats.datasus.arrow_tables import MadeTable, field_widths, read_fields
from ingest.formats.datasus.cnv import Cnv, CodeRange, read_cnv
from ingest.formats.datasus.definition import Binding, read_definition
from ingest.formats.datasus.text import plain_label
from ingest.formats.errors import UnreadableError

_TEXT: pa.DataType = pa.string()
_NUMBER: pa.DataType = pa.int64()
CODES = pa.schema(
    {
        "code_table": _TEXT,
        "first_code": _TEXT,
        "last_code": _TEXT,
        "label": _TEXT,
        "kit": _TEXT,
        "file": _TEXT,
        "line": _NUMBER,
    }
)
TABLES = pa.schema({"code_table": _TEXT, "width": _NUMBER, "comparison": _TEXT})
BINDINGS = pa.schema(
    {
        "definition": _TEXT,
        "pattern": _TEXT,
        "line": _NUMBER,
        "title": _TEXT,
        "column_name": _TEXT,
        "start": _NUMBER,
        "code_table": _TEXT,
    }
)
# Small, so that a query reads little besides the table that it needs.
_GROUP_ROWS = 20_000
_MAX_TEXT_BYTES = 64 << 20


class _DbfTable(NamedTuple):
    """One DBF can serve as several code tables."""

    key: str
    label: str
    width: int


class Kit:
    def __init__(self, name: str, members: Sequence[Blob]) -> None:
        self._name = name
        self._members = {_folded(member.name): member for member in members}
        self._bindings: dict[tuple[object, ...], tuple[object, ...]] = {}
        self._dbf_tables: dict[str, dict[str, _DbfTable]] = defaultdict(dict)
        self._dbf_fields: dict[str, dict[str, int]] = {}
        self._tables: dict[str, tuple[str, int, str]] = {}
        self._missing: dict[str, None] = {}
        self._bad: dict[str, None] = {}

    def sheets(self) -> list[Sheet]:
        if not any(path.endswith((".def", ".cnv")) for path in self._members):
            raise UnreadableError("it holds no DEF or CNV file, so it is not a TabWin kit.")
        for path, member in sorted(self._members.items()):
            if path.endswith(".def"):
                self._read_definition(member)
        # In this order: the other two tell what the reading of the codes has found.
        return [
            Sheet("codes", lambda _: MadeTable(self._name, self._code_groups)),
            Sheet("tables", partial(self._small_table, TABLES)),
            Sheet("bindings", partial(self._small_table, BINDINGS)),
        ]

    def _small_table(self, schema: pa.Schema, _: bool) -> Reader:
        def make() -> Iterator[pa.Table]:
            rows = self._tables if schema is TABLES else self._bindings
            if schema is BINDINGS:
                reader.findings = [note("kit-gap", text) for text in self._gaps()]
            yield _table(list(rows.values()), schema)

        reader = MadeTable(self._name, make)
        return reader

    def _gaps(self) -> Iterator[str]:
        if self._missing:
            count, names = plural(len(self._missing), "code table"), some_of(list(self._missing), 4)
            yield printable(f"The kit lacks {count} that it refers to: {names}.")
        if self._bad:
            count, names = plural(len(self._bad), "unreadable part"), some_of(list(self._bad), 4)
            yield printable(f"Left out {count} of the kit: {names}.")

    def _read_definition(self, member: Blob) -> None:
        definition = read_definition(_content(member))
        self._note_bad_lines(member, definition.bad_lines)
        for binding in definition.bindings:
            table = self._table_of(member, binding) if binding.path else None
            start = int(binding.argument[:4]) if binding.argument.isdecimal() else 1
            self._bindings.setdefault(
                (member.name, binding.column, start, table),
                (member.name, definition.pattern, *binding[:3], start, table),
            )

    def _table_of(self, definition: Blob, binding: Binding) -> str:
        """The name of the code table. One that the kit lacks has a name, but no codes."""
        path = posixpath.normpath(posixpath.join(posixpath.dirname(definition.name), binding.path))
        if not (member := self._members.get(_folded(path))):
            self._missing[posixpath.basename(path).upper()] = None
            return path
        if not path.lower().endswith(".dbf"):
            return member.name
        fields = self._fields_of(member)
        key = binding.column if binding.column in fields else next(iter(fields), "")
        label = binding.argument.upper().replace("-", "_")
        if label not in fields and len(fields) == 2:
            (label,) = fields.keys() - {key}
        if label not in fields:
            self._note_bad_lines(definition, [binding.line])
            return member.name
        name = f"{member.name}:{key}:{label}"
        self._dbf_tables[member.name][name] = _DbfTable(key, label, fields[key])
        return name

    def _fields_of(self, member: Blob) -> dict[str, int]:
        if member.name not in self._dbf_fields:
            try:
                self._dbf_fields[member.name] = field_widths(member)
            except UnreadableError:
                self._leave_out(member)
                self._dbf_fields[member.name] = {}
        return self._dbf_fields[member.name]

    def _code_groups(self) -> Iterator[pa.Table]:
        rows: list[tuple[object, ...]] = []
        for member in sorted(self._members.values(), key=lambda member: member.name):
            try:
                for name, table in self._code_tables(member):
                    self._tables[name] = (name, table.width, table.comparison)
                    for first, last, label, line in table.ranges:
                        rows.append((name, first, last, label, self._name, member.name, line))
                        if len(rows) == _GROUP_ROWS:
                            yield _table(rows, CODES)
                            rows = []
            except UnreadableError:
                self._leave_out(member)
        yield _table(rows, CODES)

    def _code_tables(self, member: Blob) -> Iterator[tuple[str, Cnv]]:
        if member.name.lower().endswith(".cnv"):
            table = read_cnv(_content(member))
            self._note_bad_lines(member, table.bad_lines)
            yield member.name, table
        elif uses := self._dbf_tables.get(member.name):
            fields = read_fields(member, {field for use in uses.values() for field in use[:2]})
            for name, use in uses.items():
                records = zip(
                    fields[use.key].to_pylist(), fields[use.label].to_pylist(), strict=True
                )
                ranges = [
                    CodeRange(code, code, plain_label(label, [code]), number)
                    for number, (code, label) in enumerate(records, 1)
                    if code and label
                ]
                yield name, Cnv(use.width, "text", ranges, [])

    def _leave_out(self, member: Blob) -> None:
        drain(member.chunks())  # Raises if the fault is in the archive, not in the file.
        self._bad[member.name] = None

    def _note_bad_lines(self, member: Blob, lines: Sequence[int]) -> None:
        self._bad.update(dict.fromkeys(f"{member.name} line {line}" for line in lines))


def _folded(path: str) -> str:
    return normalize("NFC", path).casefold()


def _content(member: Blob) -> bytes:
    content = take(member.chunks(), _MAX_TEXT_BYTES + 1)
    if len(content) > _MAX_TEXT_BYTES:
        raise UnreadableError(f"{printable(member.name)} is larger than {_MAX_TEXT_BYTES:,} bytes.")
    return content


def _table(rows: Sequence[Sequence[object]], schema: pa.Schema) -> pa.Table:
    columns = [pa.array([row[at] for row in rows], field.type) for at, field in enumerate(schema)]
    return pa.Table.from_arrays(columns, schema=schema)

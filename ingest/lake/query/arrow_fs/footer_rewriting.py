"""Showing pyarrow a Parquet file under the table's column names, without copying it.

A pyarrow dataset matches columns by exact name, and fails when it compares a filter with the
statistics of a column that it has to cast. So such a file is read through a footer in which
names are changed and those statistics are left out. Its pages are read as they are.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import pyarrow as pa

from ingest.lake.metadata.footer import MAGIC, TRAILER
from ingest.lake.query.arrow_fs import thrift
from ingest.lake.query.arrow_fs.files import RandomAccessFile, read_at, read_footer

# Field ids in parquet.thrift.
_SCHEMA, _ROW_GROUPS = 2, 4
_NAME, _CHILDREN = 4, 5
_CHUNKS = 1
_METADATA = 3
_STATISTICS = 12


class _Head(NamedTuple):
    """A footer's first bytes, to the end of its schema, and the retyped columns' positions."""

    old: bytes
    new: bytes
    hidden: set[int]


class FooterRewriter:
    """For the files of one schema. Both arguments hold the files' own names."""

    def __init__(self, renamed: Mapping[str, str], retyped: Collection[str]) -> None:
        self._renamed = renamed
        self._retyped = retyped
        self._head: _Head | None = None

    def applied_to(self, file: pa.NativeFile) -> pa.NativeFile:
        """Raises ValueError, LookupError or RecursionError if the footer is damaged."""
        if not (self._renamed or self._retyped):
            return file
        footer = read_footer(file)
        return pa.PythonFile(_FileWithFooter(file, footer, self._rewrite(footer)), mode="r")

    def _rewrite(self, footer: bytes) -> bytes:
        head = self._head
        if not head or not footer.startswith(head.old):
            head = self._head = self._rename(footer)
        footer = head.new + footer[len(head.old) :]
        if not head.hidden:
            return footer
        metadata = thrift.read_struct(footer)
        groups = thrift.read_list(metadata[_ROW_GROUPS][1])
        metadata[_ROW_GROUPS] = thrift.structs(
            _without_statistics(group, head.hidden) for group in groups
        )
        return thrift.write_struct(metadata)

    def _rename(self, footer: bytes) -> _Head:
        metadata, end = thrift.read_fields(footer, until=_SCHEMA)
        root, *elements = thrift.read_list(metadata[_SCHEMA][1])
        hidden = set()
        leaves = unread_children = 0
        for position, encoded in enumerate(elements):
            element = thrift.read_struct(encoded)
            if unread_children:
                unread_children -= 1
            else:
                name = thrift.read_text(element[_NAME][1])
                if name in self._retyped:
                    hidden.add(leaves)
                element[_NAME] = thrift.text(self._renamed.get(name, name))
                elements[position] = thrift.write_struct(element)
            children = thrift.read_number(element[_CHILDREN][1]) if _CHILDREN in element else 0
            unread_children += children
            leaves += not children
        metadata[_SCHEMA] = thrift.structs([root, *elements])
        return _Head(footer[:end], thrift.write_fields(metadata), hidden)


def _without_statistics(encoded: bytes, leaves: Collection[int]) -> bytes:
    group = thrift.read_struct(encoded)
    chunks = thrift.read_list(group[_CHUNKS][1])
    for leaf in leaves:
        chunk = thrift.read_struct(chunks[leaf])
        kind, value = chunk[_METADATA]
        metadata = thrift.read_struct(value)
        metadata.pop(_STATISTICS, None)
        chunk[_METADATA] = (kind, thrift.write_struct(metadata))
        chunks[leaf] = thrift.write_struct(chunk)
    group[_CHUNKS] = thrift.structs(chunks)
    return thrift.write_struct(group)


class _FileWithFooter(RandomAccessFile):
    """The file's own bytes up to its footer, then another footer."""

    def __init__(self, file: pa.NativeFile, old: bytes, new: bytes) -> None:
        self._file = file
        self._body = file.size() - TRAILER - len(old)
        self._tail = new + len(new).to_bytes(4, "little") + MAGIC
        super().__init__(self._body + len(self._tail))

    def read_range(self, start: int, end: int) -> bytes:
        body = self._body
        pages = read_at(self._file, start, min(end, body) - start) if start < body else b""
        return pages + self._tail[max(0, start - body) : max(0, end - body)]

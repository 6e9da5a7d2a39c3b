"""Showing pyarrow a Parquet file under the table's column names, without copying it.

A pyarrow dataset matches columns by exact name, and fails when it compares a filter with the
statistics of a column that it has to cast. So such a file is read through a footer in which
names are changed and those statistics are left out. Its pages are read as they are.
"""

import io
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, NoReturn

import pyarrow as pa
from pyarrow import fs

from ingest.lake.metadata.footer import MAGIC, TRAILER
from ingest.lake.query import thrift
from ingest.lake.query.renaming_fs_exit import DRAIN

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


class RenamedColumns:
    """For the files of one layout. Both arguments hold the files' own names."""

    def __init__(self, renamed: Mapping[str, str], retyped: Collection[str]) -> None:
        self._renamed = renamed
        self._retyped = retyped
        self._head: _Head | None = None

    def over(self, filesystem: fs.FileSystem, commit: str = "") -> fs.FileSystem:
        """With `commit`, a file that any other commit wrote fails to open."""
        if not (self._renamed or self._retyped or commit):
            return filesystem
        DRAIN.arm()
        return fs.PyFileSystem(_Handler(filesystem, self, commit))

    def refocus(self, footer: bytes) -> bytes:
        head = self._head
        if not head or not footer.startswith(head.old):
            head = self._head = self._rename(footer)
        footer = head.new + footer[len(head.old) :]
        if not head.hidden:
            return footer
        metadata = thrift.read_struct(footer)
        groups = thrift.read_list(metadata[_ROW_GROUPS][1])
        metadata[_ROW_GROUPS] = thrift.structs(_hide(group, head.hidden) for group in groups)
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


def _hide(encoded: bytes, leaves: Collection[int]) -> bytes:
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


class _Refocused(io.RawIOBase):
    """The file's own bytes up to its footer, then the changed footer."""

    def __init__(self, file: pa.NativeFile, lens: RenamedColumns, commit: str) -> None:
        size = file.size()
        self._file = file
        trailer = self._read_at(max(0, size - TRAILER), TRAILER)
        length = int.from_bytes(trailer[: -len(MAGIC)], "little")
        if not trailer.endswith(MAGIC) or length + TRAILER > size:
            raise ValueError("it has no Parquet footer")
        self._body = size - TRAILER - length
        footer = lens.refocus(self._read_at(self._body, length))
        if commit.encode() not in footer:
            raise ValueError("it was replaced since the dataset was opened; open it again")
        self._tail = footer + len(footer).to_bytes(4, "little") + MAGIC
        self._position = 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._body + len(self._tail))[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        DRAIN.admit()
        start = self._position
        end = self._body + len(self._tail) if size < 0 else start + size
        data = self._read_at(start, min(end, self._body) - start) if start < self._body else b""
        data += self._tail[max(0, start - self._body) : max(0, end - self._body)]
        self._position += len(data)
        return data

    def _read_at(self, offset: int, size: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(size)


class _Handler(fs.FileSystemHandler):
    def __init__(self, filesystem: fs.FileSystem, lens: RenamedColumns, commit: str) -> None:
        self._filesystem = filesystem
        self._lens = lens
        self._commit = commit

    def get_type_name(self) -> str:
        return "ingest"

    def normalize_path(self, path: str) -> str:
        return path

    def open_input_file(self, path: str) -> pa.NativeFile:
        DRAIN.arm()
        DRAIN.admit()
        try:
            file = _Refocused(self._filesystem.open_input_file(path), self._lens, self._commit)
        except (ValueError, LookupError, RecursionError) as error:
            raise OSError(f"Cannot read {path}: {error}") from None
        DRAIN.files.add(file)
        return pa.PythonFile(file, mode="r")

    def _unsupported(self, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError("A lake's dataset can only be read.")

    open_input_stream = open_output_stream = open_append_stream = _unsupported
    get_file_info = get_file_info_selector = _unsupported
    create_dir = delete_dir = delete_dir_contents = delete_root_dir_contents = _unsupported
    delete_file = move = copy_file = _unsupported

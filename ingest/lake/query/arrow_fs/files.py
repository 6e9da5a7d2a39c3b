"""Reading parts of a pyarrow file, and implementing one in Python."""

import io
from abc import abstractmethod

import pyarrow as pa

from ingest.lake.metadata.footer import MAGIC, TRAILER
from ingest.lake.query.arrow_fs.shutdown import EXIT_GUARD


def read_at(file: pa.NativeFile, offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)


def read_footer(file: pa.NativeFile) -> bytes:
    """Empty if the file does not end as Parquet does."""
    size = file.size()
    trailer = read_at(file, max(0, size - TRAILER), TRAILER)
    length = int.from_bytes(trailer[: -len(MAGIC)], "little")
    if not trailer.endswith(MAGIC) or length + TRAILER > size:
        return b""
    return read_at(file, size - TRAILER - length, length)


class RandomAccessFile(io.RawIOBase):
    """What `pyarrow.PythonFile` needs, for a subclass that can read a range of its bytes."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._position = 0
        EXIT_GUARD.open_files.add(self)

    @abstractmethod
    def read_range(self, start: int, end: int) -> bytes: ...

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        end = self._size if size < 0 else min(start + size, self._size)
        with EXIT_GUARD.call():
            data = self.read_range(start, end) if start < end else b""
        self._position += len(data)
        return data

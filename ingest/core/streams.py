"""Bytes that arrive in chunks: as a file object, and with their gzip undone."""

import gzip
import io
from collections.abc import Iterator
from typing import Any

_CHUNK = 1 << 18


class ChunkStream(io.RawIOBase):
    """A file object for the libraries that want one. It cannot seek."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._pending = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._pending:
            if (chunk := next(self._chunks, None)) is None:
                return 0
            self._pending = memoryview(chunk)
        size = min(len(buffer), len(self._pending))
        buffer[:size], self._pending = self._pending[:size], self._pending[size:]
        return size


def gunzip(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """All the members. Raises EOFError if cut, and gzip.BadGzipFile or zlib.error if damaged."""
    with gzip.GzipFile(fileobj=io.BufferedReader(ChunkStream(chunks))) as file:
        while chunk := file.read1(_CHUNK):
            yield chunk

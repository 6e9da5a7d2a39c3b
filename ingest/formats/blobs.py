"""A file or an archive's member, as bytes that can be read more than once."""

import io
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from ingest.core.streams import ChunkStream

CHUNK = 1 << 20


class Blob(NamedTuple):
    """`name` is for messages. `path` is set if the bytes are a file of their own."""

    name: str
    chunks: Callable[[], Iterator[bytes]]
    path: Path | None = None

    @classmethod
    def at(cls, path: Path, name: str) -> Self:
        return cls(name, partial(read_range, path), path)

    def head(self, size: int) -> bytes:
        return take(self.chunks(), size)[:size]

    def tail(self, size: int) -> bytes:
        start = max(self.path.stat().st_size - size, 0) if self.path else 0
        last = b""
        for chunk in read_range(self.path, start) if self.path else self.chunks():
            last = (last + chunk[-size:])[-size:]
        return last

    def open(self) -> io.BufferedReader:
        """A binary stream. It can seek only if `path` is set."""
        return self.path.open("rb") if self.path else io.BufferedReader(ChunkStream(self.chunks()))


class BoundedFile(io.FileIO):
    """For libraries that read in one piece whatever size a header states."""

    def __init__(self, path: Path, limit: int, refusal: Exception) -> None:
        super().__init__(path)
        self._limit = limit
        self._refusal = refusal

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > self._limit:
            raise self._refusal
        return super().read(size)


def read_range(path: Path, start: int = 0, size: int = sys.maxsize) -> Iterator[bytes]:
    with path.open("rb", buffering=0) as file:
        file.seek(start)
        while chunk := file.read(min(size, CHUNK)):
            size -= len(chunk)
            yield chunk


def take(chunks: Iterator[bytes], size: int) -> bytes:
    """Whole chunks that make at least `size` bytes, or all that are left."""
    taken = []
    while size > 0 and (chunk := next(chunks, None)) is not None:
        taken.append(chunk)
        size -= len(chunk)
    return b"".join(taken)


def drain(chunks: Iterator[object]) -> None:
    """Read to the end, where checksums are checked."""
    for _ in chunks:
        pass

"""A file or an archive's member, as bytes that can be read more than once."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

CHUNK = 1 << 20


class Blob(NamedTuple):
    """`name` is for messages. `path` is set if the bytes are a file of their own."""

    name: str
    chunks: Callable[[], Iterator[bytes]]
    path: Path | None = None

    @classmethod
    def at(cls, path: Path, name: str) -> Self:
        return cls(name, partial(_read, path), path)

    def head(self, size: int) -> bytes:
        return take(self.chunks(), size)[:size]


def _read(path: Path) -> Iterator[bytes]:
    with path.open("rb", buffering=0) as file:
        while chunk := file.read(CHUNK):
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

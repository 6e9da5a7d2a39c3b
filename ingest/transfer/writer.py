"""The one writer behind every protocol. It counts, hashes, checks, and only then renames."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from ingest.core import system
from ingest.core.errors import TransientError
from ingest.core.paths import not_a_device
from ingest.core.text import safe_name
from ingest.transfer.transport import CHUNK_BYTES, Body


class SpliceError(TransientError):
    """The bytes on disk and the origin's may be of different files, so none can be kept."""


def final_path(directory: Path, name: str) -> Path:
    return directory / not_a_device(safe_name(name))


class Writer:
    """Writes `.<name>.<directory>.part`. BlockingIOError if another writer has that file."""

    def __init__(self, directory: Path, name: str) -> None:
        self.directory = directory
        self._final = final_path(directory, name)
        self.path = directory / f".{self._final.name}.{directory.name}.part"
        self._file = open(self.path, "a+b", opener=system.opener)  # noqa: SIM115
        try:
            system.lock(self._file.fileno(), wait=False)
        except OSError:
            self._file.close()
            raise
        self.size = self._file.seek(0, os.SEEK_END)
        self._digest = hashlib.sha256()

    @property
    def sha256(self) -> str:
        return self._digest.hexdigest()

    def clear(self) -> None:
        if self.size:
            self.size = self._file.truncate(0)
            self._digest = hashlib.sha256()

    def write(self, body: Body, progress: Callable[[int, int | None], None]) -> None:
        """Take the whole body. Where it overlaps the bytes on disk, the two must be equal."""
        overlap = self._rewind(body.start)
        progress(self.size, body.size)
        for chunk in body.chunks:
            if overlap:
                repeated, chunk = chunk[: len(overlap)], chunk[len(overlap) :]
                if not overlap.startswith(repeated):
                    raise SpliceError("the resumed bytes differ from those already fetched.")
                overlap = overlap[len(repeated) :]
            self._file.write(chunk)
            self._file.flush()
            self._digest.update(chunk)
            self.size += len(chunk)
            if body.size is not None and self.size > body.size:
                break
            progress(self.size, body.size)
        check_size(self.size - len(overlap), body.size)

    def commit(self) -> None:
        """Give the file its name. The caller has proof that it is whole.

        It needs no fsync: whoever takes the file checks its hash, and fetches it again if need be.
        """
        system.replace(self.path, self._final)

    def close(self) -> None:
        self._file.close()

    def _rewind(self, start: int) -> bytes:
        """Hash what is kept, and return the part of it that the origin will send again."""
        if not self.size:
            return b""
        self._file.seek(0)
        while block := self._file.read(CHUNK_BYTES):
            self._digest.update(block)
        self._file.seek(start)
        return self._file.read()


def check_size(received: int, expected: int | None) -> None:
    if expected is None or received == expected:
        return
    if received < expected:
        raise TransientError(f"transfer ended at {received:,} of {expected:,} bytes.")
    raise SpliceError(f"the origin sent more than the {expected:,} bytes that it announced.")

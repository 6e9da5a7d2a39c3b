"""A lake in a folder: write aside, fsync, then compare and rename under a lock."""

# Paths are text here: with pathlib, naming a small object costs as much as writing it.
# ruff: noqa: PTH102, PTH108, PTH110, PTH112, PTH116, PTH120

import errno
import os
import secrets
import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from stat import S_ISREG
from typing import BinaryIO, Literal

from ingest.core import system
from ingest.core.errors import TransientError, UsageError
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import CHUNK, GoneError, Stored, check_expected

LOCK_TIMEOUT = 30.0

_NOT_THERE = (FileNotFoundError, NotADirectoryError, IsADirectoryError)
_WILL_NOT_PASS = {
    errno.EACCES,
    errno.EEXIST,
    errno.EISDIR,
    errno.ELOOP,
    errno.ENAMETOOLONG,
    errno.ENOTDIR,
    errno.EPERM,
    errno.EROFS,
    errno.EXDEV,
}
_COARSEST_CLOCK_NS = 2_000_000_000


class DiskStore:
    parallelism = 1

    def __init__(self, location: str) -> None:
        self.location = location
        self._root = system.long_path(location).rstrip(os.sep) + os.sep

    def check(self) -> None:
        try:
            with self._temporary():
                self._remove_unheld(dry_run=False)
        except OSError as error:
            raise self._refusal(error) from error

    def objects(self, folder: str) -> Iterator[Stored]:
        waiting = [folder]
        with self._translated():
            while waiting:
                prefix = waiting.pop()
                for entry in self._entries(prefix):
                    if entry.is_dir():
                        waiting.append(f"{prefix}{entry.name}/")
                        continue
                    try:
                        # Not the entry's own facts, which on Windows may be stale for a link.
                        yield _stored(prefix + entry.name, os.stat(entry.path))
                    except FileNotFoundError:
                        continue

    def folders(self, folder: str) -> list[str]:
        with self._translated():
            return sorted(entry.name for entry in self._entries(folder) if entry.is_dir())

    def stat(self, key: str) -> Stored | None:
        with self._translated():
            return self._stat(key)

    def read(self, key: str, last: int | None = None) -> tuple[bytes, Stored] | None:
        with self._translated(), suppress(*_NOT_THERE), _open(self._path(key), "rb") as file:
            stored = _stored(key, os.fstat(file.fileno()))
            if last is not None:
                file.seek(max(0, stored.size - last))
            return file.read(), stored
        return None

    def read_range(self, key: str, start: int, size: int) -> tuple[bytes, Stored] | None:
        with self._translated(), suppress(*_NOT_THERE), _open(self._path(key), "rb") as file:
            stored = _stored(key, os.fstat(file.fileno()))
            if start < stored.size:
                file.seek(start)
                return file.read(size), stored
        return None

    def chunks(self, key: str) -> Iterator[bytes]:
        with self._translated():
            try:
                with _open(self._path(key), "rb") as file:
                    while chunk := file.read(CHUNK):
                        yield chunk
            except _NOT_THERE:
                raise GoneError(key) from None

    def put(
        self, key: str, body: bytes | Path, expect: str, *, writer: str = "", durable: bool = True
    ) -> str:
        with self._translated(), self._temporary() as file:
            _write(file, body, durable)
            return self._move(file.name, key, expect, durable)

    def copy(
        self, source: Stored, key: str, expect: str, *, local: Path | None = None, writer: str = ""
    ) -> None:
        original = self._path(source.key)
        with self._translated(), self._temporary() as file:
            link = f"{file.name}.link"
            try:
                try:
                    # Objects are never changed in place, so a second name is as good as a copy.
                    os.link(original, staged := link)
                except OSError:
                    staged = file.name
                    with suppress(*_NOT_THERE):
                        _write(file, Path(original))
                check_expected(source.key, self._stat(source.key), source.token)
                # Any run can show a file again, so that need not wait for the disk.
                self._move(staged, key, expect, key.startswith(object_keys.METADATA_PREFIX))
            finally:
                _discard(link)

    def delete(self, key: str, expect: str) -> None:
        target = self._path(key)
        with self._translated():
            with self._locked(key):
                if not (found := self._stat(key)):
                    return
                check_expected(key, found, expect)
                system.remove(target)
            system.sync_folder(os.path.dirname(target))

    def abandon(self, writer: str) -> None:
        with self._translated():
            self._remove_unheld(dry_run=False)

    def sweep(self, before: datetime, dry_run: bool = False, spare: Collection[str] = ()) -> int:
        with self._translated():
            return self._remove_unheld(dry_run)

    def _path(self, key: str) -> str:
        return self._root + key.replace("/", os.sep)

    def _stat(self, key: str) -> Stored | None:
        try:
            status = os.stat(self._path(key))
        except _NOT_THERE:
            return None
        return _stored(key, status) if S_ISREG(status.st_mode) else None

    def _move(self, temporary: str, key: str, expect: str, durable: bool) -> str:
        target = self._path(key)
        folder = os.path.dirname(target)
        _make_folder(folder)
        with self._locked(key):
            found = self._stat(key)
            check_expected(key, found, expect)
            status = os.stat(temporary)
            # A link shares its time with the original, whose token must stay.
            if found and found.token == _stored(key, status).token and status.st_nlink == 1:
                with _open(temporary, "r+b") as file:
                    system.set_time(file.fileno(), status.st_mtime_ns + _COARSEST_CLOCK_NS)
                status = os.stat(temporary)
            system.replace(temporary, target)
        if durable:
            system.sync_folder(folder)
        return _stored(key, status).token

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(self._path(folder)) as entries:
                return list(entries)
        except _NOT_THERE:
            return []

    @contextmanager
    def _temporary(self) -> Iterator[BinaryIO]:
        """A file out of every glob's sight. Its lock tells a sweep that the writer lives.

        The lock also protects a link that has the same name with a suffix.
        """
        while True:
            path = self._path(object_keys.TEMPORARY + secrets.token_hex(8))
            with _create(path, "xb") as file:
                try:
                    system.lock(file.fileno())
                    if os.path.exists(path):  # Or a sweep came between the open and the lock.
                        yield file
                        return
                finally:
                    _discard(path)

    def _remove_unheld(self, dry_run: bool) -> int:
        count = 0
        for entry in self._entries(object_keys.TEMPORARY):
            path = Path(entry.path)
            with suppress(BlockingIOError, PermissionError, *_NOT_THERE), ExitStack() as held:
                with suppress(FileNotFoundError):  # A link can outlive its lock.
                    lock = held.enter_context(_open(str(path.with_suffix("")), "r+b"))
                    system.lock(lock.fileno(), wait=False)
                if not dry_run:
                    path.unlink()
                count += 1
        return count

    @contextmanager
    def _locked(self, key: str) -> Iterator[None]:
        # Many locks, so that a process frozen inside one holds up few other keys.
        with _create(self._path(object_keys.LOCKS + object_keys.digest(key)[:2]), "ab") as file:
            deadline = time.monotonic() + LOCK_TIMEOUT
            while True:
                try:
                    system.lock(file.fileno(), wait=False)
                    break
                except BlockingIOError:
                    if time.monotonic() > deadline:
                        message = f"{key} is locked by a process that seems frozen."
                        raise TransientError(message) from None
                    time.sleep(0.002)
            yield

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in _WILL_NOT_PASS:
                raise self._refusal(error) from error
            raise TransientError(f"The lake {self.location} failed: {error}.") from error

    def _refusal(self, error: OSError) -> UsageError:
        return UsageError(
            f"Cannot use the lake {self.location}: {error}. It must be a folder, all on one "
            "file system, that this user may read and write. Fix that, or choose another."
        )


def _stored(key: str, status: os.stat_result) -> Stored:
    # No inode in the token, so that a copy that keeps times needs no second look.
    token = f"{status.st_size:x}-{status.st_mtime_ns:x}"
    return Stored(key, status.st_size, token, status.st_mtime)


def _open(path: str, mode: Literal["rb", "r+b", "xb", "ab"]) -> BinaryIO:
    return open(path, mode, opener=system.opener)


def _create(path: str, mode: Literal["xb", "ab"]) -> BinaryIO:
    try:
        return _open(path, mode)
    except FileNotFoundError:
        _make_folder(os.path.dirname(path))
        return _open(path, mode)


def _write(file: BinaryIO, body: bytes | Path, durable: bool = True) -> None:
    if isinstance(body, bytes):
        file.write(body)
    else:
        with _open(str(body), "rb") as source:
            shutil.copyfileobj(source, file)
    file.flush()
    # The kernel's own stamp moves only every few milliseconds, too seldom for a token.
    system.set_time(file.fileno(), time.time_ns())
    if durable:
        os.fsync(file.fileno())


def _discard(path: str) -> None:
    with suppress(OSError):  # A sweep takes what is left.
        os.unlink(path)


def _make_folder(folder: str) -> None:
    if not os.path.isdir(folder):
        if os.path.dirname(folder) != folder:  # It is the same for a drive that is missing.
            _make_folder(os.path.dirname(folder))
        try:
            os.mkdir(folder)
        except FileExistsError:
            if not os.path.isdir(folder):
                raise
        system.sync_folder(os.path.dirname(folder))

"""A lake in a folder: write aside, fsync, then compare and rename under a lock."""

# Paths are text here: with pathlib, naming a small object costs as much as writing it.
# ruff: noqa: PTH102, PTH108, PTH110, PTH112, PTH116, PTH120

import errno
import os
import secrets
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from io import BufferedReader, FileIO
from pathlib import Path
from stat import S_ISREG

from ingest.core import system
from ingest.core.errors import TransientError, UsageError
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import CHUNK, GoneError, Stored, check_expected

LOCK_TIMEOUT = 30.0

_NOT_THERE = (FileNotFoundError, NotADirectoryError, IsADirectoryError)
_WILL_NOT_PASS = {
    errno.EACCES,
    errno.EEXIST,
    errno.EINVAL,  # A name that Windows does not allow.
    errno.EISDIR,
    errno.ELOOP,
    errno.ENAMETOOLONG,
    errno.ENOTDIR,
    errno.EPERM,
    errno.EROFS,
    errno.EXDEV,
}
_COARSEST_CLOCK_NS = 2_000_000_000
_NEW = os.O_WRONLY | os.O_CREAT | os.O_EXCL


class DiskStore:
    parallelism = 1

    def __init__(self, location: str) -> None:
        self.location = location
        self._root = system.long_path(location).rstrip(os.sep) + os.sep
        self._errors = _Errors(location)

    def check(self) -> None:
        try:
            with self._temporary():
                self._remove_unheld(dry_run=False)
        except OSError as error:
            raise self._errors.refusal(error) from error

    def objects(self, folder: str) -> Iterator[Stored]:
        waiting = [folder]
        with self._errors:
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
        with self._errors:
            return sorted(entry.name for entry in self._entries(folder) if entry.is_dir())

    def stat(self, key: str) -> Stored | None:
        with self._errors:
            return self._stat(key)

    def read(self, key: str, last: int | None = None) -> tuple[bytes, Stored] | None:
        with self._errors, suppress(*_NOT_THERE), _open(self._path(key)) as file:
            stored = _stored(key, os.fstat(file.fileno()))
            if last is not None:
                file.seek(max(0, stored.size - last))
            return file.readall(), stored
        return None

    def read_listed(self, stored: Stored) -> tuple[bytes, Stored] | None:
        return self.read(stored.key)

    def read_range(self, key: str, start: int, size: int) -> tuple[bytes, Stored] | None:
        with self._errors, suppress(*_NOT_THERE), BufferedReader(_open(self._path(key))) as file:
            stored = _stored(key, os.fstat(file.fileno()))
            if start < stored.size:
                file.seek(start)
                return file.read(size), stored
        return None

    def chunks(self, key: str) -> Iterator[bytes]:
        with self._errors:
            try:
                yield from _chunks(self._path(key))
            except _NOT_THERE:
                raise GoneError(key) from None

    def put(
        self, key: str, body: bytes | Path, expect: str, *, writer: str = "", durable: bool = True
    ) -> str:
        with self._errors, self._temporary() as (path, descriptor):
            _write(descriptor, [body] if isinstance(body, bytes) else _chunks(body), durable)
            return self._move(path, os.fstat(descriptor), key, expect, durable)

    def copy(
        self, source: Stored, key: str, expect: str, *, local: Path | None = None, writer: str = ""
    ) -> None:
        # Any run can show a file again, so that need not wait for the disk.
        durable = key.startswith(object_keys.METADATA_PREFIX)
        original, link = self._path(source.key), self._temporary_path()
        with self._errors:
            try:
                # Objects are never changed in place, so a second name is as good as a copy.
                os.link(original, link)
                status = os.stat(link)
                check_expected(source.key, _stored(source.key, status), source.token)
                self._move(link, status, key, expect, durable)
            except OSError:  # The disk has no links, or a sweep took ours.
                with self._temporary() as (path, descriptor):
                    with suppress(*_NOT_THERE):
                        _write(descriptor, _chunks(original), durable=True)
                    check_expected(source.key, self._stat(source.key), source.token)
                    self._move(path, os.fstat(descriptor), key, expect, durable)
            finally:
                _discard(link)

    def delete(self, key: str, expect: str) -> None:
        target = self._path(key)
        with self._errors:
            with self._locked(key):
                if not (found := self._stat(key)):
                    return
                check_expected(key, found, expect)
                system.remove(target)
            if object_keys.SCHEMA_FILE in key:  # It may have had made-up partitions to itself.
                with suppress(OSError):
                    os.removedirs(os.path.dirname(target))
            else:
                system.sync_folder(os.path.dirname(target))

    def abandon(self, writer: str) -> None:
        with self._errors:
            self._remove_unheld(dry_run=False)

    def sweep(self, before: datetime, dry_run: bool = False, spare: Collection[str] = ()) -> int:
        with self._errors:
            return self._remove_unheld(dry_run)

    def _path(self, key: str) -> str:
        return self._root + key.replace("/", os.sep)

    def _stat(self, key: str) -> Stored | None:
        try:
            status = os.stat(self._path(key))
        except _NOT_THERE:
            return None
        return _stored(key, status) if S_ISREG(status.st_mode) else None

    def _move(
        self, temporary: str, status: os.stat_result, key: str, expect: str, durable: bool
    ) -> str:
        target = self._path(key)
        folder = target.rpartition(os.sep)[0]
        with self._locked(key):
            found = self._stat(key)
            check_expected(key, found, expect)
            # A link shares its time with the original, whose token must stay.
            if found and found.token == _stored(key, status).token and status.st_nlink == 1:
                with _open(temporary, "r+") as file:
                    system.set_time(file.fileno(), status.st_mtime_ns + _COARSEST_CLOCK_NS)
                status = os.stat(temporary)
            try:
                system.replace(temporary, target)
            except FileNotFoundError:
                _make_folder(folder, durable)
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

    def _temporary_path(self) -> str:
        """Out of every glob's sight."""
        return self._path(object_keys.TEMPORARY + secrets.token_hex(8))

    @contextmanager
    def _temporary(self) -> Iterator[tuple[str, int]]:
        """A new file's path and descriptor. Its lock tells a sweep that the writer lives."""
        while True:
            descriptor = _create(path := self._temporary_path(), _NEW)
            try:
                system.lock(descriptor)
                if os.path.exists(path):  # Or a sweep came between the open and the lock.
                    yield path, descriptor
                    return
            finally:
                _discard(path)
                os.close(descriptor)

    def _remove_unheld(self, dry_run: bool) -> int:
        count = 0
        for entry in self._entries(object_keys.TEMPORARY):
            with suppress(BlockingIOError, PermissionError, *_NOT_THERE):
                with _open(entry.path, "r+") as file:
                    system.lock(file.fileno(), wait=False)
                    if not dry_run:
                        os.unlink(entry.path)
                count += 1
        return count

    @contextmanager
    def _locked(self, key: str) -> Iterator[None]:
        # Many locks, so that a process frozen inside one holds up few other keys.
        path = self._path(object_keys.LOCKS + object_keys.digest(key)[:2])
        descriptor = _create(path, os.O_WRONLY | os.O_CREAT)
        deadline = time.monotonic() + LOCK_TIMEOUT
        try:
            while not _try_lock(descriptor):
                if time.monotonic() > deadline:
                    raise TransientError(f"{key} is locked by a process that seems frozen.")
                time.sleep(0.002)
            yield
        finally:
            os.close(descriptor)


class _Errors:
    """Turns the system's errors within a block into ours."""

    def __init__(self, location: str) -> None:
        self._location = location

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, OSError):
            if error.errno in _WILL_NOT_PASS:
                raise self.refusal(error) from error
            raise TransientError(f"The lake {self._location} failed: {error}.") from error

    def refusal(self, error: OSError) -> UsageError:
        return UsageError(
            f"Cannot use the lake {self._location}: {error}. It must be a folder, all on one "
            "file system, that this user may read and write. Fix that, or choose another."
        )


def _stored(key: str, status: os.stat_result) -> Stored:
    # No inode in the token, so that a copy that keeps times needs no second look.
    token = f"{status.st_size:x}-{status.st_mtime_ns:x}"
    return Stored(key, status.st_size, token, status.st_mtime)


def _open(path: str | Path, mode: str = "r") -> FileIO:
    return FileIO(path, mode, opener=system.opener)


def _chunks(path: str | Path) -> Iterator[bytes]:
    with _open(path) as file:
        while chunk := file.read(CHUNK):
            yield chunk


def _create(path: str, flags: int) -> int:
    try:
        return system.opener(path, flags)
    except FileNotFoundError:
        _make_folder(os.path.dirname(path), durable=True)
        return system.opener(path, flags)


def _try_lock(descriptor: int) -> bool:
    try:
        system.lock(descriptor, wait=False)
    except BlockingIOError:
        return False
    return True


def _write(descriptor: int, chunks: Iterable[bytes], durable: bool) -> None:
    for chunk in chunks:
        written = 0
        while written < len(chunk):
            written += os.write(descriptor, chunk[written:])
    # The kernel's own stamp moves only every few milliseconds, too seldom for a token.
    system.set_time(descriptor, time.time_ns())
    if durable:
        os.fsync(descriptor)


def _discard(path: str) -> None:
    with suppress(OSError):  # A sweep takes what is left.
        os.unlink(path)


def _make_folder(folder: str, durable: bool) -> None:
    if not os.path.isdir(folder):
        if os.path.dirname(folder) != folder:  # It is the same for a drive that is missing.
            _make_folder(os.path.dirname(folder), durable)
        try:
            os.mkdir(folder)
        except FileExistsError:
            if not os.path.isdir(folder):
                raise
        if durable:
            system.sync_folder(os.path.dirname(folder))

"""A lake in a folder: write aside, fsync, then compare and rename under a lock."""

import errno
import fcntl
import os
import secrets
import shutil
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from stat import S_ISREG

from ingest.errors import TransientError, UsageError
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import CHUNK, GoneError, Stored, Swap, check_expected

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
        self._root = Path(location)

    def check(self) -> list[str]:
        try:
            with self._temporary():
                self._remove_unheld(dry_run=False)
        except OSError as error:
            raise self._refusal(error) from error
        return []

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
                        yield _stored(prefix + entry.name, entry.stat())
                    except FileNotFoundError:
                        continue

    def folders(self, folder: str) -> list[str]:
        with self._translated():
            return sorted(entry.name for entry in self._entries(folder) if entry.is_dir())

    def stat(self, key: str) -> Stored | None:
        with self._translated(), suppress(*_NOT_THERE):
            status = (self._root / key).stat()
            if S_ISREG(status.st_mode):
                return _stored(key, status)
        return None

    def read(self, key: str, last: int | None = None) -> tuple[bytes, Stored] | None:
        with self._translated(), suppress(*_NOT_THERE), (self._root / key).open("rb") as file:
            stored = _stored(key, os.fstat(file.fileno()))
            if last is not None:
                file.seek(max(0, stored.size - last))
            return file.read(), stored
        return None

    def read_range(self, key: str, start: int, size: int) -> tuple[bytes, Stored] | None:
        with self._translated(), suppress(*_NOT_THERE), (self._root / key).open("rb") as file:
            stored = _stored(key, os.fstat(file.fileno()))
            if start < stored.size:
                file.seek(start)
                return file.read(size), stored
        return None

    def chunks(self, key: str) -> Iterator[bytes]:
        with self._translated():
            try:
                file = (self._root / key).open("rb")
            except _NOT_THERE:
                raise GoneError(key) from None
            with file:
                while chunk := file.read(CHUNK):
                    yield chunk

    def put(
        self, key: str, body: bytes | Path, expect: str, *, writer: str = "", durable: bool = True
    ) -> str:
        with self._translated(), self._temporary() as temporary:
            _write(temporary, body, durable)
            return self._move(temporary, key, expect, durable)

    @contextmanager
    def stage(self, files: Mapping[str, Path], writer: str) -> Iterator[Swap]:
        def swap(key: str, expect: str) -> str:
            with self._translated():
                return self._move(staged[key], key, expect)

        staged: dict[str, Path] = {}
        with ExitStack() as cleanup:
            with self._translated():
                # One lock serves all: an archive may hold more files than a process may open.
                lock = cleanup.enter_context(self._temporary())
                for number, (key, path) in enumerate(files.items()):
                    staged[key] = lock.with_suffix(f".{number}")
                    cleanup.callback(_discard, staged[key])
                    _write(staged[key], path)
                    _make_folder((self._root / key).parent)
            yield swap

    def restore(self, source: Stored, key: str, expect: str) -> None:
        with self._translated(), self._temporary() as lock:
            staged = lock.with_suffix(".0")
            try:
                self.copy(source, object_keys.TEMPORARY + staged.name)
                self._move(staged, key, expect)
            finally:
                _discard(staged)

    def copy(self, source: Stored, key: str) -> None:
        original, target = self._root / source.key, self._root / key
        with self._translated():
            _make_folder(target.parent)
            held = None
            with self._locked(source.key):
                check_expected(source.key, self.stat(source.key), source.token)
                try:
                    # Objects are never changed in place, so a second name is as good as a copy.
                    target.hardlink_to(original)
                except OSError:
                    held = original.open("rb")
            if held:
                with held, self._temporary() as temporary, temporary.open("wb") as file:
                    shutil.copyfileobj(held, file, CHUNK)
                    file.flush()
                    os.fsync(file.fileno())
                    temporary.replace(target)
            _sync(target.parent)

    def delete(self, key: str, expect: str) -> None:
        target = self._root / key
        with self._translated():
            with self._locked(key):
                if not (found := self.stat(key)):
                    return
                check_expected(key, found, expect)
                target.unlink()
            _sync(target.parent)

    def abandon(self, writer: str) -> None:
        with self._translated():
            self._remove_unheld(dry_run=False)

    def sweep(self, before: datetime, dry_run: bool = False, spare: Collection[str] = ()) -> int:
        with self._translated():
            return self._remove_unheld(dry_run)

    def _move(self, temporary: Path, key: str, expect: str, durable: bool = True) -> str:
        target = self._root / key
        _make_folder(target.parent)
        with self._locked(key):
            found = self.stat(key)
            check_expected(key, found, expect)
            written = _stored(key, temporary.stat())
            if found and found.token == written.token:
                _set_time(temporary, temporary.stat().st_mtime_ns + _COARSEST_CLOCK_NS)
                written = _stored(key, temporary.stat())
            temporary.replace(target)
        if durable:
            _sync(target.parent)
        return written.token

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(f"{self.location}/{folder}") as entries:
                return list(entries)
        except _NOT_THERE:
            return []

    @contextmanager
    def _temporary(self) -> Iterator[Path]:
        """A file out of every glob's sight. Its lock tells a sweep that the writer lives.

        The lock also protects files that have the same name with a suffix.
        """
        folder = self._root / object_keys.TEMPORARY
        _make_folder(folder)
        while True:
            path = folder / secrets.token_hex(8)
            with path.open("xb") as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX)
                    if path.exists():  # Otherwise a sweep came between the open and the lock.
                        yield path
                        return
                finally:
                    _discard(path)

    def _remove_unheld(self, dry_run: bool) -> int:
        count = 0
        for entry in self._entries(object_keys.TEMPORARY):
            path = Path(entry.path)
            with suppress(BlockingIOError, PermissionError, *_NOT_THERE), ExitStack() as held:
                with suppress(FileNotFoundError):  # A staged file can outlive its lock.
                    lock = held.enter_context(path.with_suffix("").open("r+b"))
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if not dry_run:
                    path.unlink()
                count += 1
        return count

    @contextmanager
    def _locked(self, key: str) -> Iterator[None]:
        # Many locks, so that a process frozen inside one holds up few other keys.
        path = self._root / object_keys.LOCKS / object_keys.digest(key)[:2]
        _make_folder(path.parent)
        deadline = time.monotonic() + LOCK_TIMEOUT
        with path.open("ab") as file:
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                if time.monotonic() > deadline:
                    raise TransientError(f"{key} is locked by a process that seems frozen.")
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


def _write(path: Path, body: bytes | Path, durable: bool = True) -> None:
    if isinstance(body, Path):
        shutil.copyfile(body, path)
    else:
        path.write_bytes(body)
    _set_time(path, time.time_ns())
    if durable:
        _sync(path)


def _discard(path: Path) -> None:
    with suppress(OSError):  # A sweep takes what is left.
        path.unlink()


def _set_time(path: Path, nanoseconds: int) -> None:
    """The kernel's own stamp moves only every few milliseconds, too seldom for a token."""
    os.utime(path, ns=(nanoseconds, nanoseconds))


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync(folder.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)

"""The scratch folder: one directory for each attempt, and the record of whose it is.

    ROOT/3fa85f64/                    an attempt's directory
    ROOT/.owner-<id>/                 locked for as long as its owner lives
    ROOT/.owner-<id>/3fa85f64.<tag>   the record, which holds a note if the attempt can be resumed

A record is made before its directory and removed after it, so no sweep sees one without the other.
"""

import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import quote, unquote

from ingest.core import system
from ingest.core.errors import UsageError

ATTEMPT_NAME = "[0-9a-f]{8}"
_OWNER_NAME = r"\.owner-[0-9a-f]{16}"


class _Record(NamedTuple):
    folder: Path
    directory: str
    tag: str

    @property
    def path(self) -> Path:
        return self.folder / f"{self.directory}.{quote(self.tag, safe='')}"


class Scratch:
    def __init__(self, root: Path, owner: str) -> None:
        self.root = root
        self.owner = owner
        self._folder = root / f".owner-{owner}"
        self._lock_descriptor: int | None = None

    @classmethod
    @contextmanager
    def own(cls, root: Path) -> Iterator[Self]:
        """Become an owner. Forked children share the lock, which ends with the last of them."""
        scratch, pid = cls(root.expanduser().absolute(), secrets.token_hex(8)), os.getpid()
        try:
            scratch.ensure_exists()
        except OSError as error:
            raise UsageError(
                f"The scratch folder {root} cannot be written: {error.strerror}. "
                "Set INGEST_SCRATCH_DIR to a writable folder on a local disk."
            ) from None
        try:
            yield scratch
        finally:
            if os.getpid() == pid and scratch._lock_descriptor is not None:
                system.unlock(scratch._lock_descriptor)
                os.close(scratch._lock_descriptor)
                # It stays while it has records: the next owner may resume their downloads.
                if not _records(scratch._folder):
                    shutil.rmtree(scratch._folder, ignore_errors=True)

    def ensure_exists(self) -> None:
        """Make and lock the owner's folder. It lies in a cache, which anyone may delete."""
        if self._holds_folder():
            return
        self.root.mkdir(parents=True, exist_ok=True)
        with _locked(self.root):
            if self._holds_folder():  # Another thread was first.
                return
            self._folder.mkdir(exist_ok=True)
            stale, self._lock_descriptor = self._lock_descriptor, system.open_folder(self._folder)
            # Shared, since each of a worker's processes locks a folder that was made again.
            system.lock(self._lock_descriptor, shared=True)
            if stale is not None:
                os.close(stale)

    def new_directory(self, tag: str) -> Path:
        self.ensure_exists()
        while True:
            record = _Record(self._folder, secrets.token_hex(4), tag)
            directory = self.root / record.directory
            if directory.exists():
                continue
            record.path.touch()
            directory.mkdir(mode=0o700)
            return directory

    def remove(self, directory: Path, tag: str) -> None:
        shutil.rmtree(directory, ignore_errors=True)
        with suppress(FileNotFoundError):
            system.remove(_Record(self._folder, directory.name, tag).path)

    def set_note(self, directory: Path, tag: str, note: str) -> None:
        """Say how the directory's partial file can be resumed; "" if it cannot."""
        # Not "w": that would bring back the record of a directory discarded meanwhile.
        with _Record(self._folder, directory.name, tag).path.open("r+b", buffering=0) as record:
            record.truncate(record.write(note.encode()))

    def notes(self, tag: str) -> dict[Path, str]:
        """The directories that can be resumed, each with its note."""
        records = _records(self._folder, tag)
        return {self.root / r.directory: note for r in records if (note := self._note(r))}

    def tags(self) -> set[str]:
        return {record.tag for record in _records(self._folder)}

    def discard(self, tag: str, keep_resumable: bool = False) -> None:
        for record in _records(self._folder, tag):
            if not (keep_resumable and self._note(record)):
                self.remove(self.root / record.directory, tag)

    def sweep(self, adopt: Callable[[str], bool] = lambda _: False) -> int:
        """Remove and count dead owners' directories; take over partials whose tag passes."""
        self.ensure_exists()
        with _locked(self.root):
            # Listed before the records are read, so that each has its record by then.
            orphans = self._directories(ATTEMPT_NAME)
            for folder in (self.root / name for name in self._directories(_OWNER_NAME)):
                alive = _is_locked(folder)
                for record in _records(folder):
                    if alive:
                        orphans.discard(record.directory)
                    elif self._note(record) and adopt(record.tag):
                        record.path.rename(self._folder / record.path.name)
                        orphans.discard(record.directory)
                if not alive:
                    shutil.rmtree(folder, ignore_errors=True)
            for name in orphans:
                shutil.rmtree(self.root / name, ignore_errors=True)
        return len(orphans)

    def free_bytes(self) -> int:
        self.ensure_exists()
        return shutil.disk_usage(self.root).free

    def total_bytes(self) -> int:
        self.ensure_exists()
        return shutil.disk_usage(self.root).total

    def _holds_folder(self) -> bool:
        try:
            held, place = self._lock_descriptor, self._folder / system.FOLDER_LOCK
            return held is not None and os.path.samestat(os.fstat(held), place.stat())
        except OSError:
            return False

    def _directories(self, pattern: str) -> set[str]:
        with os.scandir(self.root) as entries:
            return {
                entry.name
                for entry in entries
                if re.fullmatch(pattern, entry.name) and entry.is_dir(follow_symlinks=False)
            }

    def _note(self, record: _Record) -> str:
        with suppress(OSError):
            if any((self.root / record.directory).glob(".*.part")):
                return record.path.read_text("utf-8")
        return ""


def _records(folder: Path, tag: str | None = None) -> list[_Record]:
    try:
        names = [name for name in os.listdir(folder) if name != system.FOLDER_LOCK]  # noqa: PTH208
    except OSError:
        return []
    wanted = tag and quote(tag, safe="")
    return [_Record(folder, n[:8], unquote(n[9:])) for n in names if wanted in (None, n[9:])]


@contextmanager
def _locked(folder: Path, wait: bool = True) -> Iterator[None]:
    descriptor, pid = system.open_folder(folder), os.getpid()
    try:
        system.lock(descriptor, wait=wait)
        yield
    finally:
        if os.getpid() == pid:  # Closing alone would leave the lock with any forked child.
            system.unlock(descriptor)
        os.close(descriptor)


def _is_locked(folder: Path) -> bool:
    try:
        with _locked(folder, wait=False):
            return False
    except OSError:
        return True

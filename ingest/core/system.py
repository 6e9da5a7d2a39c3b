"""What Windows does otherwise: locks, long paths, and renames and deletes of open files."""

# Paths may be text here: with pathlib, naming a small object costs as much as writing it.
# ruff: noqa: PTH105, PTH107, PTH112

import errno
import mmap
import os
import sys
import time
from collections.abc import Callable

__all__ = [
    "FOLDER_LOCK",
    "blank_memory",
    "lock",
    "long_path",
    "open_folder",
    "opener",
    "remove",
    "replace",
    "set_time",
    "sync_folder",
    "unlock",
]

StrPath = str | os.PathLike[str]

if sys.platform == "win32":
    from ingest.core.system_windows import lock, opener, set_time, unlock

    # Windows locks no folder, so this file in it stands for it.
    FOLDER_LOCK = ".owner-lock"

    def blank_memory(size: int) -> mmap.mmap:
        return mmap.mmap(-1, size)

    def open_folder(folder: StrPath) -> int:
        return opener(f"{folder}/{FOLDER_LOCK}", os.O_RDWR | os.O_CREAT)

    def long_path(path: StrPath) -> str:
        """The spelling in which a path may pass 260 characters, and a file be named `aux.csv`.

        The path must be absolute.
        """
        text = os.path.normpath(path)
        if text.startswith("\\\\?\\"):
            return text
        return "\\\\?\\UNC" + text[1:] if text.startswith("\\\\") else "\\\\?\\" + text

    def replace(source: StrPath, target: StrPath) -> None:
        _when_closed(target, lambda: os.replace(source, target))

    def remove(path: StrPath) -> None:
        _when_closed(path, lambda: os.remove(path))

    def _when_closed(path: StrPath, change: Callable[[], None]) -> None:
        """Windows refuses while the file is open, so this waits for a reader or an antivirus."""
        for doubling in range(11):
            try:
                return change()
            except PermissionError:
                if os.path.isdir(path):
                    raise
            time.sleep(0.001 * 2**doubling)
        cause = "Another program has this file open, or it is read-only. Close that program"
        raise OSError(errno.EBUSY, cause, os.fspath(path))

    def sync_folder(folder: StrPath) -> None:
        """Windows has no such call. NTFS keeps renames in its journal, in their order."""

else:
    import fcntl

    FOLDER_LOCK = ""
    long_path = os.fspath
    remove = os.remove
    replace = os.replace

    def blank_memory(size: int) -> mmap.mmap:
        return mmap.mmap(-1, size, mmap.MAP_PRIVATE)

    def open_folder(folder: StrPath) -> int:
        """A descriptor by which to lock it."""
        return os.open(folder, os.O_RDONLY)

    def opener(path: StrPath, flags: int) -> int:
        """For `open`. The file can be renamed and deleted while it is open."""
        return os.open(path, flags, 0o666)

    def lock(descriptor: int, *, wait: bool = True, shared: bool = False) -> None:
        """It ends with its process, and bars no reader. BlockingIOError if we may not `wait`."""
        kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        fcntl.flock(descriptor, kind if wait else kind | fcntl.LOCK_NB)

    def unlock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_UN)

    def set_time(descriptor: int, nanoseconds: int) -> None:
        os.utime(descriptor, ns=(nanoseconds, nanoseconds))

    def sync_folder(folder: StrPath) -> None:
        descriptor = open_folder(folder)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Shared folders may lack it.
                raise
        finally:
            os.close(descriptor)

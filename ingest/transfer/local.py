"""Local files, copied like any other so that a change while we read is noticed."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import BinaryIO

from ingest.core import system
from ingest.core.errors import IngestError, PermanentError, RefusedError, TransientError
from ingest.core.model import AddressPolicy, Entry, RemoteFile
from ingest.core.paths import local_path, url_of
from ingest.core.settings import Settings
from ingest.core.text import readable
from ingest.core.value import replace
from ingest.transfer.pool import Pool
from ingest.transfer.stillness import age_of
from ingest.transfer.transport import CHUNK_BYTES, Body, RequestContext, Resume

_INVALID_NAME = 123
_JUNCTION = 0xA0000003


class LocalTransport:
    def __init__(self, settings: Settings, pool: Pool) -> None:
        """It makes no connection, so it needs neither."""

    def check_access(self, url: str, policy: AddressPolicy) -> None:
        if policy.public_only:
            raise PermanentError("API jobs and portal links may not read local files.")

    def list_folder(self, url: str, context: RequestContext) -> list[Entry]:
        with _reading(absent=RefusedError):
            folder = Path(local_path(url)).absolute()
            return [_entry(folder / name) for name in sorted(os.listdir(_path(url)))]  # noqa: PTH208

    def stat(self, file: RemoteFile, context: RequestContext) -> RemoteFile:
        with _reading():
            facts = _path(file.url).stat()
        return replace(file, size=facts.st_size, stamp=_stamp(facts), modified=_modified(facts))

    @contextmanager
    def open(
        self, file: RemoteFile, context: RequestContext, resume: Resume | None = None
    ) -> Iterator[Body]:
        path = _path(file.url)
        with _reading():
            if not stat.S_ISREG(path.stat().st_mode):
                raise PermanentError("it is not a regular file.")
            stream = open(path, "rb", opener=system.opener)  # noqa: SIM115
        with stream:
            facts = os.fstat(stream.fileno())
            chunks, modified = _read(stream, facts), _modified(facts)
            yield Body(chunks, facts.st_size, "size", _stamp(facts), modified, age=age_of(modified))


def _read(stream: BinaryIO, before: os.stat_result) -> Iterator[bytes]:
    with _reading():
        while chunk := stream.read(CHUNK_BYTES):
            yield chunk
        after = os.fstat(stream.fileno())
    if _state(after) != _state(before):
        raise TransientError("the file changed while it was being read.")


def _state(facts: os.stat_result) -> tuple[int, int, int]:
    """ctime moves even if a writer puts the old mtime back, but on Windows it is the birth."""
    return facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns


def _entry(path: Path) -> Entry:
    url, name = url_of(path), readable(os.fsencode(path.name))
    path = Path(system.long_path(path))
    try:
        facts = path.stat()
    except OSError:  # A broken link fails by itself, when it is fetched.
        return Entry(url, name, False, None, None, None)
    is_folder = stat.S_ISDIR(facts.st_mode)
    size = None if is_folder else facts.st_size
    return Entry(url, name, is_folder, size, _stamp(facts), _modified(facts), _is_link(path))


def _is_link(path: Path) -> bool:
    """A junction of Windows' is one too."""
    facts = path.lstat()
    return stat.S_ISLNK(facts.st_mode) or getattr(facts, "st_reparse_tag", 0) == _JUNCTION


def _path(url: str) -> Path:
    return Path(system.long_path(Path(local_path(url)).absolute()))


def _stamp(facts: os.stat_result) -> str:
    return str(facts.st_mtime_ns)


def _modified(facts: os.stat_result) -> datetime:
    """Windows has no `fromtimestamp` for a time before 1970."""
    return datetime.fromtimestamp(0, UTC) + timedelta(seconds=facts.st_mtime)


@contextmanager
def _reading(absent: type[IngestError] = PermanentError) -> Iterator[None]:
    try:
        yield
    except ValueError:
        raise PermanentError("a path cannot hold a NUL character.") from None
    except OSError as error:
        is_absent = isinstance(error, FileNotFoundError | NotADirectoryError | PermissionError)
        if is_absent or getattr(error, "winerror", None) == _INVALID_NAME:
            raise absent(f"{error.strerror}. Check the path on the worker's host.") from None
        raise TransientError(f"it could not be read: {error.strerror}.") from None

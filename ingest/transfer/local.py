"""Local files, copied like any other so that a change while we read is noticed."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from ingest.core.errors import IngestError, PermanentError, RefusedError, TransientError
from ingest.core.model import AddressPolicy, Entry, RemoteFile
from ingest.core.settings import Settings
from ingest.core.text import readable
from ingest.core.urls import path_of
from ingest.core.value import replace
from ingest.transfer.pool import Pool
from ingest.transfer.stillness import age_of
from ingest.transfer.transport import CHUNK_BYTES, Body, RequestContext, Resume


class LocalTransport:
    def __init__(self, settings: Settings, pool: Pool) -> None:
        """It makes no connection, so it needs neither."""

    def check_access(self, url: str, policy: AddressPolicy) -> None:
        if policy.public_only:
            raise PermanentError("API jobs and portal links may not read local files.")

    def list_folder(self, url: str, context: RequestContext) -> list[Entry]:
        with _reading(absent=RefusedError):
            return [_entry(path) for path in sorted(_path(url).iterdir())]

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
            facts = path.stat()
            if not stat.S_ISREG(facts.st_mode):
                raise PermanentError("it is not a regular file.")
            stream = path.open("rb")
        with stream:
            chunks, modified = _read(stream, facts), _modified(facts)
            yield Body(chunks, facts.st_size, "size", _stamp(facts), modified, age=age_of(modified))


def _read(stream: BinaryIO, before: os.stat_result) -> Iterator[bytes]:
    with _reading():
        while chunk := stream.read(CHUNK_BYTES):
            yield chunk
        after = os.fstat(stream.fileno())
    # ctime also moves when a writer puts the old mtime back.
    if (after.st_size, after.st_ctime_ns) != (before.st_size, before.st_ctime_ns):
        raise TransientError("the file changed while it was being read.")


def _entry(path: Path) -> Entry:
    url, name = path.as_uri(), readable(os.fsencode(path.name))
    try:
        facts = path.stat()
    except OSError:  # A broken link fails by itself, when it is fetched.
        return Entry(url, name, False, None, None, None)
    is_folder = stat.S_ISDIR(facts.st_mode)
    size = None if is_folder else facts.st_size
    return Entry(url, name, is_folder, size, _stamp(facts), _modified(facts), path.is_symlink())


def _path(url: str) -> Path:
    return Path(os.fsdecode(path_of(url))).absolute()


def _stamp(facts: os.stat_result) -> str:
    return str(facts.st_mtime_ns)


def _modified(facts: os.stat_result) -> datetime:
    return datetime.fromtimestamp(facts.st_mtime, UTC)


@contextmanager
def _reading(absent: type[IngestError] = PermanentError) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
        raise absent(f"{error.strerror}. Check the path on the worker's host.") from None
    except ValueError:
        raise PermanentError("a path cannot hold a NUL character.") from None
    except OSError as error:
        raise TransientError(f"it could not be read: {error.strerror}.") from None

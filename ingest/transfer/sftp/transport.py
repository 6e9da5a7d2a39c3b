"""Listing and reading over SFTP, and noticing a file that changes meanwhile."""

import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import quote

from ingest.core.errors import IngestError, PermanentError, RefusedError, TransientError
from ingest.core.extras import missing_extra
from ingest.core.model import AddressPolicy, Entry, RemoteFile
from ingest.core.settings import Settings
from ingest.core.urls import path_of
from ingest.core.value import replace
from ingest.transfer.pool import Pool
from ingest.transfer.stillness import age_at_server, age_of
from ingest.transfer.transport import CHUNK_BYTES, Body, RequestContext, Resume
from ingest.transfer.writer import SpliceError

if TYPE_CHECKING:
    from paramiko import SFTPAttributes, SFTPClient, SFTPFile

    from ingest.transfer.sftp.session import SftpSession

# This much is asked for at once, so that a far server is not idle between reads.
_WINDOW_BYTES = 16 * CHUNK_BYTES
# What one SFTP request brings. A cut loses no more than this.
_READ_BYTES = 32 * 1024

Result = TypeVar("Result")


class SftpTransport:
    def __init__(self, settings: Settings, pool: Pool) -> None:
        self._settings = settings
        self._pool = pool

    def check_access(self, url: str, policy: AddressPolicy) -> None:
        """Any policy can be kept: see `login.login_at`."""

    def list_folder(self, url: str, context: RequestContext) -> list[Entry]:
        def list_entries(client: "SFTPClient", path: bytes) -> list[Entry]:
            return [_entry(client, url, found) for found in client.listdir_attr(path.decode())]

        with self._begun(url, context, list_entries, absent=RefusedError) as (_, entries):
            return entries

    def stat(self, file: RemoteFile, context: RequestContext) -> RemoteFile:
        with self._begun(file.url, context, lambda client, path: client.stat(path)) as (_, facts):
            size, stamp, modified = _described(facts)
        return replace(file, size=size, stamp=stamp, modified=modified)

    @contextmanager
    def open(
        self, file: RemoteFile, context: RequestContext, resume: Resume | None = None
    ) -> Iterator[Body]:
        def open_file(client: "SFTPClient", path: bytes) -> "tuple[SFTPFile, SFTPAttributes]":
            # Asked first, since opening a pipe would block the server.
            facts = client.stat(path)
            if not stat.S_ISREG(facts.st_mode or stat.S_IFREG) or facts.st_size is None:
                raise PermanentError("it is not a regular file.")
            stream = client.open(path, "rb")
            return stream, stream.stat()

        with self._begun(file.url, context, open_file) as (session, (stream, facts)):
            session.is_reusable = False
            size, stamp, modified = _described(facts)
            age = age_of(modified)
            # Times count whole seconds, so a rewrite within the present one could go unseen.
            version = None if age is None or -2 < age < 0 else f"{size} {stamp}"
            start = resume.offset if resume and resume.version == version else 0
            chunks = _read(session, stream, facts, start)
            age = age_at_server(file.url, modified)
            yield Body(chunks, size, "size", stamp, modified, start, version, age=age)

    @contextmanager
    def _begun(
        self,
        url: str,
        context: RequestContext,
        request: "Callable[[SFTPClient, bytes], Result]",
        absent: type[IngestError] = PermanentError,
    ) -> "Iterator[tuple[SftpSession, Result]]":
        try:
            from ingest.transfer.sftp.login import login_at
            from ingest.transfer.sftp.session import SftpSession
        except ModuleNotFoundError:
            raise PermanentError(str(missing_extra("SFTP", "sftp"))) from None
        login = login_at(url, context.policy)

        def begin(session: SftpSession) -> Result:
            session.watch(context.on_wait)
            with session.explaining(absent):
                return request(session.client, path_of(url))

        with self._pool.use(
            str(login.server),
            login,
            lambda: SftpSession(login, self._settings),
            begin,
            context.on_wait,
        ) as begun:
            yield begun


def _read(
    session: "SftpSession", stream: "SFTPFile", before: "SFTPAttributes", start: int
) -> Iterator[bytes]:
    size = before.st_size or 0
    with session.explaining():
        for window in range(start, size, _WINDOW_BYTES):
            offsets = range(window, min(window + _WINDOW_BYTES, size), _READ_BYTES)
            wanted = [(offset, min(_READ_BYTES, size - offset)) for offset in offsets]
            for (_, length), chunk in zip(wanted, stream.readv(wanted), strict=True):
                if len(chunk) != length:  # paramiko would go on, and leave a gap.
                    raise TransientError("the file was cut, or changed while it was being read.")
                yield chunk
        # Of the open file: one that was replaced by a rename is still read whole.
        if _described(stream.stat()) != _described(before):
            raise SpliceError("the file changed while it was being read.")
        stream.close()
    session.is_reusable = True


def _entry(client: "SFTPClient", folder: str, facts: "SFTPAttributes") -> Entry:
    name, is_link = facts.filename, stat.S_ISLNK(facts.st_mode or 0)
    url = f"{folder.rstrip('/')}/{quote(name, safe='')}"
    if is_link:
        with suppress(FileNotFoundError, PermissionError):  # It fails by itself when it is fetched.
            facts = client.stat(path_of(url))
    size, stamp, modified = _described(facts)
    is_folder = stat.S_ISDIR(facts.st_mode or 0)
    return Entry(url, name, is_folder, None if is_folder else size, stamp, modified, is_link)


def _described(facts: "SFTPAttributes") -> tuple[int | None, str | None, datetime | None]:
    """Its size, stamp and time."""
    if facts.st_mtime is None:
        return facts.st_size, None, None
    return facts.st_size, str(facts.st_mtime), datetime.fromtimestamp(facts.st_mtime, UTC)

"""FTP and FTPS. A 226 proves nothing: a file is whole when it has its size, and did not change.

SIZE and MDTM, asked before and after, show both. For a listed file that holds a checksum, the
listing and that checksum show the same, and four of the six round trips are saved.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar
from urllib.parse import quote

from ingest.core.errors import PermanentError, RefusedError, TransientError
from ingest.core.model import AddressPolicy, Entry, RemoteFile
from ingest.core.settings import Settings
from ingest.core.urls import path_of, server_of
from ingest.core.value import replace
from ingest.transfer.address_policy import must_be_public
from ingest.transfer.ftp.listing import parse_listing, parse_mdtm
from ingest.transfer.ftp.session import Answer, FtpSession
from ingest.transfer.pool import DroppedError, Pool
from ingest.transfer.stillness import age_at_server
from ingest.transfer.transport import Body, RequestContext, Resume
from ingest.transfer.writer import SpliceError

T = TypeVar("T")

MAX_LISTING_BYTES = 128 * 1024 * 1024
# Some servers end a short listing with 226, and say so only in words. Pure-FTPd translates them.
_TRUNCATED = re.compile(r"\btrunca|\btronqu|\btoo many\b", re.IGNORECASE)
_FAILED = re.compile(
    r"\b(failed|unable to|can't|cannot|could not|denied|aborted|out of memory)\b", re.IGNORECASE
)
_DATA_ENDING = re.compile(r".\.(csv|tsv|txt|db[cf]|json|parquet|xlsx?|zip|gz|pdf)$", re.IGNORECASE)


class _Facts(NamedTuple):
    """What SIZE and MDTM say, where the server has them."""

    size: int | None
    stamp: str | None

    @property
    def version(self) -> str | None:
        """None if a rewrite could go unseen: MDTM counts whole seconds."""
        modified = parse_mdtm(self.stamp)
        if self.size is None or modified is None:
            return None
        is_fresh = abs((datetime.now(UTC) - modified).total_seconds()) < 1
        return None if is_fresh else f"{self.size} {self.stamp}"


class FtpTransport:
    def __init__(self, settings: Settings, pool: Pool) -> None:
        self._settings = settings
        self._pool = pool

    def check_access(self, url: str, policy: AddressPolicy) -> None:
        """Any policy can be kept: each connection's address is checked as it is made."""

    def list_folder(self, url: str, context: RequestContext) -> list[Entry]:
        path = _path(url).rstrip("/") or "/"

        def read(session: FtpSession) -> list[Entry]:
            entered, folder = _enter(session, path), url
            if entered != path:
                folder = "/".join(url.split("/")[:3]) + quote(entered, encoding="latin-1")
            entries = parse_listing(folder, _read_listing(session, context))
            return [_resolve_link(session, entry) for entry in entries]

        with self._use(url, context, read) as (_, entries):
            return entries

    def stat(self, file: RemoteFile, context: RequestContext) -> RemoteFile:
        size, stamp = self._facts(file.url, context)
        if size is None:
            size = self._listed_size(file.url, context)
        return replace(file, size=size, stamp=stamp, modified=parse_mdtm(stamp) or file.modified)

    def open(
        self, file: RemoteFile, context: RequestContext, resume: Resume | None = None
    ) -> AbstractContextManager[Body]:
        if context.verifies_checksum and file.size and file.stamp and not resume:
            return self._open_as_listed(file, file.size, context)
        return self._open_and_watch(file, context, resume)

    @contextmanager
    def _open_as_listed(
        self, file: RemoteFile, size: int, context: RequestContext
    ) -> Iterator[Body]:
        url, path = file.url, _path(file.url)
        with self._use(url, context, lambda session: _retrieve(session, path, 0)) as (session, _):
            chunks = _read_as_listed(session, path, size, context)
            yield Body(chunks, size, "size", version=_as_listed(file), needs_checksum=True)
            with suppress(DroppedError):
                session.finish()

    @contextmanager
    def _open_and_watch(
        self, file: RemoteFile, context: RequestContext, resume: Resume | None
    ) -> Iterator[Body]:
        path = _path(file.url)

        def begin(session: FtpSession) -> tuple[_Facts, str | None, int]:
            facts = _ask_facts(session, path)
            version = facts.version
            known = (version, _as_listed(file) if facts.size == file.size else None)
            if not (resume and version and resume.version in known):
                return facts, version, _retrieve(session, path, 0)
            start = _retrieve(session, path, resume.offset)
            return facts, resume.version if start else version, start

        after = None
        with self._use(file.url, context, begin) as (session, (before, version, start)):
            body = Body(
                session.read_data(context.on_wait),
                before.size,
                None if before.size is None else "size",
                before.stamp,
                parse_mdtm(before.stamp),
                start,
                version,
                needs_checksum=version == _as_listed(file),
                age=age_at_server(file.url, parse_mdtm(before.stamp)),
            )
            yield body
            # Servers drop the control connection as idle during a long transfer.
            with suppress(DroppedError):
                session.finish()
                after = _ask_facts(session, path)
        if (after or self._facts(file.url, context)) != before:
            raise SpliceError("the file changed at the origin during the transfer.")

    def _facts(self, url: str, context: RequestContext) -> _Facts:
        path = _path(url)
        with self._use(url, context, lambda session: _ask_facts(session, path)) as (_, facts):
            return facts

    def _listed_size(self, url: str, context: RequestContext) -> int | None:
        entries = self.list_folder(url.rpartition("/")[0], context)
        return next((entry.size for entry in entries if _path(entry.url) == _path(url)), None)

    def _use(
        self, url: str, context: RequestContext, begin: Callable[[FtpSession], T]
    ) -> AbstractContextManager[tuple[FtpSession, T]]:
        server = server_of(url)
        public_only = must_be_public(server, context.policy)
        return self._pool.use(
            str(server),
            (server.scheme, public_only),
            lambda: FtpSession(server, public_only, self._settings),
            begin,
            context.on_wait,
        )


def _path(url: str) -> str:
    path = path_of(url).decode("latin-1")
    if re.search("[\r\n\0]", path):
        raise PermanentError("an FTP path cannot hold a line break or a NUL character.")
    return path


def _ask_facts(session: FtpSession, path: str) -> _Facts:
    size = session.ask_if_known("SIZE", path) or ""
    return _Facts(int(size) if size.isdecimal() else None, session.ask_if_known("MDTM", path))


def _as_listed(file: RemoteFile) -> str:
    """The version of a partial file whose first bytes came with no MDTM before them."""
    return f"listed {file.size} {file.stamp}"


def _read_as_listed(
    session: FtpSession, path: str, size: int, context: RequestContext
) -> Iterator[bytes]:
    received = 0
    for chunk in session.read_data(context.on_wait):
        received += len(chunk)
        yield chunk
    if received < size:
        # Either it was cut, and can be resumed, or the listing is out of date.
        with suppress(DroppedError):
            session.finish()
            if session.ask_if_known("SIZE", path) not in (None, str(size)):
                raise SpliceError("the file changed at the origin since it was listed.")


def _retrieve(session: FtpSession, path: str, offset: int) -> int:
    """Start the transfer, and return the offset that the server agreed to."""
    session.open_data()
    if offset and session.ask(f"REST {offset}").code != 350:
        offset = 0
    answer = session.start(f"RETR {path}")
    if answer.code < 300:
        return offset
    if answer.code < 500:
        raise TransientError(f"the server put off the transfer with {answer}.")
    if offset:
        raise SpliceError(f"the server refused to resume with {answer}.")
    raise PermanentError(
        f"the server answered {answer}. The file is gone, or this login may not read it."
    )


def _enter(session: FtpSession, path: str) -> str:
    """Change to the folder, and return its path as the server spells it."""
    spellings = [path]
    with suppress(UnicodeError):  # Typed in UTF-8, it may be Latin-1 at the server.
        spellings.append(path.encode("latin-1").decode().encode("latin-1").decode("latin-1"))
    for spelling in dict.fromkeys(spellings):
        answer = session.ask(f"CWD {spelling}")
        if answer.code // 100 == 2:
            return spelling
        if answer.code < 500:
            raise TransientError(f"the server put off the listing with {answer}.")
    # Servers have been seen to deny a folder that exists, so this is never "no files".
    raise RefusedError(f"the server refused the folder with {answer}. Check the path.")


def _resolve_link(session: FtpSession, entry: Entry) -> Entry:
    """A listing does not say what a link leads to. One named as data is spared the question."""
    if not entry.is_link or _DATA_ENDING.search(entry.name):
        return entry
    answer = session.ask(f"CWD {_path(entry.url)}")
    if answer.code // 100 == 4:
        raise TransientError(f"the server put off the listing with {answer}.")
    return entry._replace(is_folder=answer.code // 100 == 2)


def _read_listing(session: FtpSession, context: RequestContext) -> bytes:
    verbs = ("MLSD", "LIST") if session.has_mlsd else ("LIST", "MLSD")
    listing = _list(session, verbs, context)
    # Some servers end without a line break. So does a listing that was cut.
    if listing and not listing.endswith(b"\n") and listing != _list(session, verbs, context):
        raise TransientError("the listing was cut short.")
    return listing


def _list(session: FtpSession, verbs: tuple[str, ...], context: RequestContext) -> bytes:
    for verb in verbs:
        session.open_data()
        answer = session.start(verb)
        if not answer.is_unknown_command:
            break
    if answer.code >= 300 or answer.is_unknown_command:
        kind = RefusedError if answer.code == 550 else TransientError
        raise kind(f"the server refused the listing with {answer}.")
    listing = bytearray()
    for chunk in session.read_data(context.on_wait):
        listing += chunk
        if len(listing) > MAX_LISTING_BYTES:
            raise PermanentError(f"the listing is longer than {MAX_LISTING_BYTES:,} bytes.")
    _demand_whole_listing(session.finish())
    return bytes(listing)


def _demand_whole_listing(ending: Answer) -> None:
    words = re.sub(r'"[^"]*"|\S*/\S*', "", ending.text)  # The folder's name may be among them.
    last_line = Answer(ending.code, ending.text.rpartition(f"\n{ending.code} ")[2])
    if _TRUNCATED.search(words):
        raise PermanentError(
            f"the server listed only a part of the folder: it ended with {last_line}. "
            "Name the files one by one, or ask the server's owner to raise its limit."
        )
    if _FAILED.search(words):
        raise RefusedError(
            f"the server could not list the folder: it ended with {ending}. "
            "Check that this login may read it."
        )

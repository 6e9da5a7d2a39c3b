"""One attempt at one file: a directory, a transfer, proof, and the rename that completes it."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from pydantic import Field, ValidationError

from ingest.core.errors import PermanentError, TransientError
from ingest.core.findings import Finding, Findings, about
from ingest.core.model import AddressPolicy, FetchedFile, RemoteFile
from ingest.core.value import Value
from ingest.transfer.network import Network, naming_file
from ingest.transfer.proof import Checks, Proven, Prover
from ingest.transfer.scratch import ATTEMPT_NAME, Scratch
from ingest.transfer.stillness import await_stillness, seconds_to_wait
from ingest.transfer.transport import Body, RequestContext, Resume, Transport
from ingest.transfer.writer import SpliceError, Writer, final_path

Progress = Callable[[int, int | None], None]

_MIN_OVERLAP = 1024
_MAX_OVERLAP = 64 * 1024


class Receipt(Value):
    """Where a complete file lies. It travels between tasks, and is checked on arrival."""

    file: FetchedFile
    directory: str = Field(pattern=f"^{ATTEMPT_NAME}$")
    findings: Findings = ()


class CompleteFile(NamedTuple):
    path: Path
    file: FetchedFile


class _ResumeNote(Value):
    """Whose bytes a partial file holds, and where the last transfer began."""

    url: str
    version: str
    start: int


def fetch(
    network: Network,
    scratch: Scratch,
    file: RemoteFile,
    *,
    tag: str,
    policy: AddressPolicy,
    secret_headers: Mapping[str, str],
    checks: Checks,
    progress: Progress,
) -> Receipt:
    """Make one attempt. Failure leaves nothing, but for an FTP partial after a TransientError.

    `progress(bytes, total)` is called before the first byte, for each chunk, and each second of
    waiting for a slot or for data. It may raise anything to abort.
    """
    with naming_file(file.name):
        transport = network.transport(file.url, policy)
        with _Attempt(scratch, file, tag).running() as attempt:
            still = network.settings.still_seconds
            return attempt.download(transport, policy, secret_headers, checks, progress, still)


def save(scratch: Scratch, file: FetchedFile, chunks: Iterable[bytes], *, tag: str) -> Receipt:
    """Make a complete file of bytes that we stored earlier."""
    with naming_file(file.name), _Attempt(scratch, file, tag).running() as attempt:
        writer = attempt.writer
        writer.write(Body(iter(chunks), None, "checksum"), lambda *_: None)
        if writer.sha256 != file.sha256:
            raise PermanentError(
                f"the stored original is damaged: its SHA-256 is {writer.sha256}, not "
                f"{file.sha256}. Fetch it again with `ingest run --force`."
            )
        writer.commit()
        return Receipt(file=file, directory=writer.directory.name)


def verify_receipt(scratch: Scratch, receipt: Receipt) -> CompleteFile:
    file = receipt.file
    path = final_path(scratch.root / receipt.directory, file.name)
    with naming_file(file.name):
        try:
            with path.open("rb") as stream:
                found = hashlib.file_digest(stream, "sha256").hexdigest(), stream.tell()
        except OSError:
            raise TransientError("the download is gone from the scratch folder.") from None
        if found != (file.sha256, file.size):
            raise TransientError("the download was changed in the scratch folder.")
    return CompleteFile(path, file)


class _Attempt:
    writer: Writer

    def __init__(self, scratch: Scratch, file: RemoteFile, tag: str) -> None:
        self._scratch = scratch
        self._file = file
        self._tag = tag
        self._note: _ResumeNote | None = None
        self._total = file.size
        self._needs_checksum = False
        self._opened = 0.0

    @contextmanager
    def running(self) -> Iterator["_Attempt"]:
        """Hold a directory, and on failure remove it unless it can be resumed."""
        directory = None
        try:
            try:
                if not self._reopen():
                    directory = self._scratch.new_directory(self._tag)
                    self.writer = Writer(directory, self._file.name)
                directory = self.writer.directory
                with closing(self.writer):
                    yield self
            except OSError as error:
                self._note = None
                if isinstance(error, FileNotFoundError):
                    raise TransientError("the download is gone from the scratch folder.") from None
                raise TransientError(
                    f"the scratch folder {self._scratch.root} cannot be written: "
                    f"{error.strerror}. Make room there, or set INGEST_SCRATCH_DIR."
                ) from error
        except BaseException as error:
            resumable = isinstance(error, TransientError) and self._note and self.writer.size
            if directory and not resumable:
                self._scratch.remove(directory, self._tag)
            raise

    def download(
        self,
        transport: Transport,
        policy: AddressPolicy,
        secret_headers: Mapping[str, str],
        checks: Checks,
        progress: Progress,
        still_seconds: float,
    ) -> Receipt:
        writer, file = self.writer, self._file
        context = RequestContext(
            policy,
            secret_headers,
            on_wait=lambda: progress(writer.size, self._total),
            known_sha256=checks.known_sha256,
        )
        resume = self._resume_point()
        try:
            first = replace(context, verifies_checksum=checks.checksum_holds is not None)
            body = self._transfer(transport, first, resume, progress)
            if self._may_be_spliced(body, checks):
                self._set_note(None)
                raise SpliceError("the file fails its format's check.")
        except SpliceError:
            if resume is None and not self._needs_checksum:
                raise
            # From the start, and with the transport watching for a change.
            body = self._transfer(transport, context, None, progress)
        upload = self._await_upload(transport, body, context, checks, still_seconds)
        prover = Prover(writer, file, transport, context, checks, has_end_mark=body.has_end_mark)
        proof, findings = Proven(body.proof) if body.proof else prover.prove()
        paging = checks.doubt_of_paging(writer.path, body)
        writer.commit()
        dated = file if file.stamp else body
        fetched = FetchedFile(
            **file.model_dump(exclude={"signed_url", "size", "stamp", "modified"}),
            stamp=dated.stamp,
            modified=dated.modified or file.modified,
            size=writer.size,
            sha256=writer.sha256,
            proof=proof,
        )
        return Receipt(
            file=fetched,
            directory=writer.directory.name,
            findings=tuple(
                about(file.name, filter(None, [*body.findings, *findings, upload, paging]))
            ),
        )

    def _await_upload(
        self,
        transport: Transport,
        body: Body,
        context: RequestContext,
        checks: Checks,
        still_seconds: float,
    ) -> Finding | None:
        writer, file = self.writer, self._file
        body = replace(body, size=writer.size)  # An FTP server may lack SIZE.
        wait = seconds_to_wait(file, body, still_seconds)
        is_known = writer.sha256 == checks.known_sha256
        if not wait or is_known or checks.ending_of(writer.path) == "whole":
            return None
        self._set_note(None)  # What follows may be a rewrite, so none of this is resumed.
        wait -= monotonic() - self._opened
        return await_stillness(transport, file, body, context, wait, still_seconds)

    def _may_be_spliced(self, body: Body, checks: Checks) -> bool:
        if body.needs_checksum:
            return not (checks.checksum_holds and checks.checksum_holds(self.writer.path))
        # Size, time and overlap can all miss a rewrite; a format's own checksum does not.
        return body.start > 0 and checks.ending_of(self.writer.path) == "cut"

    def _transfer(
        self,
        transport: Transport,
        context: RequestContext,
        resume: Resume | None,
        progress: Progress,
    ) -> Body:
        try:
            with transport.open(self._file, context, resume) as body:
                self._total, self._needs_checksum = body.size, body.needs_checksum
                self._opened = monotonic()
                if not body.start:
                    # In this order, no crash leaves old bytes under the new version's note.
                    self.writer.clear()
                url, version = self._file.url, body.version
                self._set_note(
                    _ResumeNote(url=url, version=version, start=body.start) if version else None
                )
                self.writer.write(body, progress)
        except SpliceError:
            self._set_note(None)
            raise
        return body

    def _reopen(self) -> bool:
        for directory, text in self._scratch.notes(self._tag).items():
            with suppress(ValidationError, BlockingIOError):
                note = _ResumeNote.model_validate_json(text)
                if note.url == self._file.url:
                    self.writer, self._note = Writer(directory, self._file.name), note
                    return True
        return False

    def _resume_point(self) -> Resume | None:
        if self._note is None:
            return None
        # The overlap stays well under what the last transfer brought, or we might never advance.
        overlap = min(max((self.writer.size - self._note.start) // 4, _MIN_OVERLAP), _MAX_OVERLAP)
        offset = self.writer.size - overlap
        return Resume(offset, self._note.version) if offset > 0 else None

    def _set_note(self, note: _ResumeNote | None) -> None:
        if note != self._note:
            self._note = note
            text = note.model_dump_json() if note else ""
            self._scratch.set_note(self.writer.directory, self._tag, text)

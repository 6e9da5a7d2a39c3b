"""Proof that a body is whole, when the origin did not announce its size.

A closed connection ends a cut body too. So does a closing chunk or the end of a gzip encoding,
since a proxy adds those to whatever it received. The evidence is tried in three ranks:

1. What no cut file can pass, and costs no request: the portal's hash or size, and the format.
2. What the origin says when asked: the size, then the datastore's row count. It may have measured
   the same cut reply, so neither outweighs a sign of a cut in the file itself.
3. A second download. It shows only that the end is repeatable, so it settles no doubt.

A file that is shown to be cut is refused. One that differs from a claim, which may be stale, is
passed on with that doubt.
"""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ingest.core.errors import PermanentError, TransientError
from ingest.core.findings import Finding, doubt, note
from ingest.core.model import Ending, Proof, RemoteFile
from ingest.formats.error_bodies import tail_of
from ingest.transfer.transport import Body, RequestContext, Transport
from ingest.transfer.writer import Writer, check_size

_ALGORITHMS = {32: "md5", 40: "sha1", 64: "sha256", 128: "sha512"}
_ROWS_TO_COMPARE = 8
_CUT_OR_STALE = "Either it is cut, or that is out of date."
_TWICE = "The origin gives no length or checksum for this file. It was taken as complete because"


class NoTableSentError(TransientError):
    """A body has no proof because it is an error, or has no rows. It is a case for a hold."""


@dataclass(frozen=True)
class Checks:
    """What the layers that know formats and portals can tell of a download.

    `checksum_holds` is given if the file is expected to hold a checksum of all its content.
    `why_no_table` is asked only of a body that has no proof. `doubt_of_paging` tells whether a
    whole reply is only the first page of an answer. `known_sha256` is that of the last version.
    """

    ending_of: Callable[[Path], Ending]
    rows_in: Callable[[Path], int | None] = lambda _: None
    rows_at_portal: Callable[[], int | None] = lambda: None
    checksum_holds: Callable[[Path], bool] | None = None
    why_no_table: Callable[[Path], str | None] = lambda _: None
    doubt_of_paging: Callable[[Path, Body], Finding | None] = lambda *_: None
    known_sha256: str | None = None


class Proven(NamedTuple):
    proof: Proof
    findings: tuple[Finding, ...] = ()


class Prover:
    """Weighs the evidence on one download. `has_end_mark` is that of its `Body`."""

    def __init__(
        self,
        writer: Writer,
        file: RemoteFile,
        transport: Transport,
        context: RequestContext,
        checks: Checks,
        *,
        has_end_mark: bool,
    ) -> None:
        self._writer = writer
        self._file = file
        self._transport = transport
        self._context = replace(context, bypass_caches=True)
        self._checks = checks
        self._has_end_mark = has_end_mark

    def prove(self) -> Proven:
        """TransientError if there is no proof."""
        try:
            return self._weigh_the_evidence()
        except TransientError:
            # An error message looks like a cut file: it is short, and ends in no whole row.
            if cause := self._checks.why_no_table(self._writer.path):
                raise NoTableSentError(cause) from None
            raise

    def _weigh_the_evidence(self) -> Proven:
        writer, portal = self._writer, self._file.portal
        hash_agrees = _hash_agrees(writer.path, portal.hash if portal else None)
        if hash_agrees:
            return Proven("checksum")
        # Portals write 0 for "unknown", and servers do the same in a reply to HEAD.
        if portal and portal.size and portal.size == writer.size and hash_agrees is None:
            return Proven("size")
        ending = self._checks.ending_of(writer.path)
        if ending == "whole":
            return Proven("format")
        if ending == "cut":
            raise self._refusal("its format shows that it is incomplete")
        return self._ask_the_origin(ending, self._doubt_from_claims(hash_agrees))

    def _ask_the_origin(self, ending: Ending, claim: Finding | None) -> Proven:
        size_agrees = self._size_agrees()
        if size_agrees and not self._writer.size:
            return Proven("size")
        if not self._writer.size:
            raise self._refusal("it is empty")
        if ending == "short-row":
            raise self._refusal("its last row is shorter than a whole one would be")
        if ending == "mid-line" and not (size_agrees or claim):
            claim = _doubt_of_last_line(self._writer.path, self._writer.size)
        if size_agrees and not claim:
            return Proven("size")

        rows, expected = self._row_counts()
        doubts = [claim] if claim else []
        if rows < expected:
            counts = f"It has {rows:,} rows, and the portal's datastore has {expected:,}."
            doubts.append(doubt("count-differs", f"{counts} {_CUT_OR_STALE}"))
        elif ending == "unknown" and size_agrees:
            stale = "It has the size that its server gives, so its listing is out of date."
            return Proven("size", (note("stale-listing", stale),))
        # A cut within the last row leaves the count as it was, so the row must have its line end.
        elif ending == "unknown" and rows == expected > 0 and not claim:
            return Proven("rows")
        return Proven("twice", (self._download_again(), *doubts))

    def _doubt_from_claims(self, hash_agrees: bool | None) -> Finding | None:
        portal, size = self._file.portal, self._writer.size
        listed = self._file.size or (portal.size if portal else None)
        if listed and listed > size:
            cause = f"It has {size:,} bytes, and is listed with {listed:,}."
            return doubt("size-differs", f"{cause} {_CUT_OR_STALE}")
        # A hash that comes with a size no larger than ours is not of a longer file.
        if hash_agrees is False and not listed:
            cause = "It does not have the hash that the portal gives."
            return doubt("hash-differs", f"{cause} {_CUT_OR_STALE}")
        return None

    def _size_agrees(self) -> bool:
        """Whether the origin's own listing or reply gives this size. A larger one is an error."""
        received = self._writer.size
        if self._file.size == received:
            return True
        try:
            size = self._transport.stat(self._file, self._context).size
        except PermanentError:
            return False
        # A smaller size is of something else, such as the empty body of an app's reply to HEAD.
        if not size or size < received:
            return False
        check_size(received, size)
        return True

    def _row_counts(self) -> tuple[int, int]:
        """The rows in the file and at the portal, or zeros if they cannot be compared."""
        expected = self._checks.rows_at_portal()
        rows = self._checks.rows_in(self._writer.path) if expected else None
        return (0, 0) if rows is None or expected is None else (rows, expected)

    def _download_again(self) -> Finding:
        """Raises unless a second download ends where the first did."""
        digest, received = hashlib.sha256(), 0
        try:
            with self._transport.open(self._file, self._context) as body:
                for chunk in body.chunks:
                    digest.update(chunk)
                    received += len(chunk)
                    if received > self._writer.size:
                        raise self._refusal("a second download differed")
                    self._context.on_wait()
        except PermanentError as error:
            raise self._refusal(f"a second download failed: {str(error).rstrip('.')}") from None
        check_size(received, body.size)
        if digest.hexdigest() == self._writer.sha256:
            return note("fetched-twice", f"{_TWICE} two downloads were equal.")
        # An export may hold the time at which it was made.
        if self._has_end_mark and received == self._writer.size:
            return note("fetched-twice", f"{_TWICE} two downloads had the same size.")
        raise self._refusal("a second download differed")

    def _refusal(self, sign: str) -> TransientError:
        return TransientError(
            f"the origin gave no length, and the file may be cut at {self._writer.size:,} bytes: "
            f"{sign}."
        )


def _doubt_of_last_line(path: Path, size: int) -> Finding | None:
    """Whole texts often lack their last line end, but seldom have one of these signs too."""
    if size % 1024 == 0:  # As buffers do.
        return doubt("unproven", f"It stops within a line at exactly {size:,} bytes, as if cut.")
    *others, last = [
        re.split(rb"[,;\t|]", line) for line in tail_of(path).splitlines()[1:] or [b""]
    ]
    lengths = {len(row[-1]) for row in others}
    is_short = len(others) >= _ROWS_TO_COMPARE and len(last[-1]) < min(lengths)
    if is_short and len(last) == len(others[-1]) and (len(lengths) == 1 or not last[-1]):
        return doubt("unproven", "Its last cell has no line end, and is shorter than those above.")
    return None


def _hash_agrees(path: Path, claim: str | None) -> bool | None:
    """None unless the claim is a hex digest, bare or after a label such as `sha256:`."""
    match = re.fullmatch(r"(?:[\w-]+[:=])?([0-9a-f]+)", (claim or "").strip(' "').lower())
    if not match or len(match[1]) not in _ALGORITHMS:
        return None
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, _ALGORITHMS[len(match[1])]).hexdigest() == match[1]

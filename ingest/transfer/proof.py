"""Proof for a body whose only end is a closed connection, which a cut one has too."""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path

from ingest.errors import PermanentError, TransientError
from ingest.model import Ending, Proof, RemoteFile
from ingest.transfer.transport import RequestContext, Transport
from ingest.transfer.writer import Writer, check_size

SelfCheck = Callable[[Path], Ending]

_ALGORITHMS = {32: "md5", 40: "sha1", 64: "sha256", 128: "sha512"}


def prove(
    writer: Writer,
    file: RemoteFile,
    transport: Transport,
    context: RequestContext,
    self_check: SelfCheck,
) -> Proof:
    """Try each kind of proof, cheapest first. TransientError if there is none."""
    if file.size == writer.size:  # As the folder's listing said.
        return "size"
    claimed_size = file.portal.size if file.portal else None
    hash_agrees = _hash_agrees(writer.path, file.portal.hash if file.portal else None)
    if hash_agrees:
        return "checksum"
    # Portals write 0 for "unknown", and servers do the same in a reply to HEAD.
    if claimed_size and claimed_size == writer.size and hash_agrees is None:
        return "size"
    ending = self_check(writer.path)
    if ending == "whole":
        return "format"
    if size := _size_at_origin(file, transport, context):
        check_size(writer.size, size)
        return "size"

    if not writer.size:
        doubt = "it is empty"
    elif ending == "cut":
        doubt = "its format shows that it is incomplete"
    elif (listed_size := file.size or claimed_size or 0) > writer.size:
        doubt = f"it is listed with {listed_size:,}"
    elif hash_agrees is False:
        doubt = "it does not have the hash that the portal gives"
    elif ending == "mid-line":  # A server that cuts at a fixed size gives two equal downloads.
        doubt = "it stops in the middle of a line. If you know it to be whole, mirror a local copy"
    elif _sha256_at_origin(file, transport, context) != writer.sha256:
        doubt = "a second download differed"
    else:
        return "twice"
    raise TransientError(
        f"the origin gave no length, and the file may be cut at {writer.size:,} bytes: {doubt}."
    )


def _hash_agrees(path: Path, claim: str | None) -> bool | None:
    """None unless the claim is a hex digest, bare or after a label such as `sha256:`."""
    match = re.fullmatch(r"(?:[\w-]+[:=])?([0-9a-f]+)", (claim or "").strip(' "').lower())
    if not match or len(match[1]) not in _ALGORITHMS:
        return None
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, _ALGORITHMS[len(match[1])]).hexdigest() == match[1]


def _size_at_origin(file: RemoteFile, transport: Transport, context: RequestContext) -> int | None:
    try:
        return transport.stat(file, context).size
    except PermanentError:
        return None


def _sha256_at_origin(file: RemoteFile, transport: Transport, context: RequestContext) -> str:
    digest, received = hashlib.sha256(), 0
    with transport.open(file, context) as body:
        for chunk in body.chunks:
            digest.update(chunk)
            received += len(chunk)
            context.on_wait()
    check_size(received, body.size)
    return digest.hexdigest()

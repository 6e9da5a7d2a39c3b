"""Checks on what an HTTP body holds: its encoding, and error pages that claim success."""

import re
import zlib
from collections.abc import Iterator

from ingest.errors import TransientError
from ingest.transfer.transport import CHUNK_BYTES

_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_SNIFF_BYTES = 1024
_PAGE = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?>(?:<\?xml.*?\?>|<!--.*?-->)\s*)*+"
    rb"<(?:!doctype\s+html|html|head|body|title|meta|script|h[1-3]|div|center|br|p)[\s>/]",
    re.DOTALL | re.IGNORECASE,
)


def inflate(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Undo gzip or deflate. httpx would keep quiet about a cut, and stop at the first member."""
    member = zlib.decompressobj(_GZIP_OR_ZLIB)
    for pending in chunks:
        while True:
            if member.eof:
                if not (pending := pending.lstrip(b"\0")):
                    break
                member = zlib.decompressobj(_GZIP_OR_ZLIB)
            try:
                block = member.decompress(pending, CHUNK_BYTES)
            except zlib.error:
                raise TransientError("the transfer's gzip encoding is damaged.") from None
            yield block
            pending = member.unused_data if member.eof else member.unconsumed_tail
            if not pending and not block:
                break
    if not member.eof:
        raise TransientError("the transfer's gzip encoding was cut short.")


def refuse_page(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Goes by the bytes alone, since many servers label their CSV files text/html."""
    head = b""
    for chunk in chunks:
        if len(head) < _SNIFF_BYTES:
            head += chunk[:_SNIFF_BYTES]
            if _PAGE.match(head):
                raise TransientError(
                    "the origin sent an HTML page where data was due. "
                    "It may be under maintenance, or want a login."
                )
        yield chunk

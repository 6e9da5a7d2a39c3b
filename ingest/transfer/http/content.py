"""Checks on what an HTTP body holds: its encoding, and error pages that claim success."""

import gzip
import re
import zlib
from collections.abc import Iterator
from itertools import chain

import httpx

from ingest.core.errors import PermanentError, TransientError
from ingest.core.markup import is_export, is_html, is_index
from ingest.core.streams import gunzip
from ingest.transfer.transport import CHUNK_BYTES

# Past the allowance, an encoded reply may unpack to this many times its size, as an archive may.
MAX_EXPANSION = 500
EXPANSION_ALLOWANCE = 256 << 20
SNIFF_BYTES = 1024
_PAGE_HEAD_BYTES = 4096
_NO_SPREADSHEET = re.compile(r"(?i)\.([ct]sv|txt|\w*json\w?|db[cf]|parquet|zip|gz|7z)$")


def encoding_of(response: httpx.Response, name: str = "") -> str | None:
    """The compression that must be undone to get the file of this name."""
    encoding: str = response.headers.get("Content-Encoding", "").strip().lower()
    if encoding in ("br", "zstd", "compress"):
        raise PermanentError(f"the origin encodes it as '{encoding}', though asked not to.")
    # Servers label a .gz file so, too. There the compressed bytes are the file.
    is_archive = name.lower().endswith((".gz", ".tgz"))
    return encoding if encoding in ("gzip", "x-gzip", "deflate") and not is_archive else None


def decoded(chunks: Iterator[bytes], encoding: str | None) -> Iterator[bytes]:
    """Undo the encoding. httpx would keep quiet about a cut, and stop at the first member."""
    return _unpacked(chunks) if encoding else chunks


def _unpacked(chunks: Iterator[bytes]) -> Iterator[bytes]:
    packed = unpacked = 0

    def counted() -> Iterator[bytes]:
        nonlocal packed
        for chunk in chunks:
            packed += len(chunk)
            yield chunk

    source = counted()
    first = next(source, b"")
    # Servers confuse the two labels, so the first byte decides.
    unpack = gunzip if first.startswith(b"\x1f") else _undo_zlib
    try:
        for block in unpack(chain([first], source)):
            unpacked += len(block)
            if unpacked > (limit := max(EXPANSION_ALLOWANCE, packed * MAX_EXPANSION)):
                raise PermanentError(
                    f"the transfer's gzip encoding unpacks past the limit of {limit:,} bytes for "
                    f"a reply of {packed:,}. If the file is genuine, mirror a local copy."
                )
            yield block
    except EOFError:
        raise TransientError("the transfer's gzip encoding was cut short.") from None
    except (gzip.BadGzipFile, zlib.error):
        raise TransientError("the transfer's gzip encoding is damaged.") from None


def _undo_zlib(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The format that HTTP calls `deflate`."""
    stream = zlib.decompressobj()
    for pending in chunks:
        while block := stream.decompress(pending, CHUNK_BYTES):
            yield block
            pending = stream.unconsumed_tail
        if stream.unused_data.strip(b"\0"):
            raise zlib.error
    if not stream.eof:
        raise EOFError


def refuse_page(chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    """Goes by the bytes, since many servers label their CSV files text/html."""
    head = b""
    for chunk in chunks:
        if len(head) < _PAGE_HEAD_BYTES:
            head += chunk[:_PAGE_HEAD_BYTES]
            if len(head) >= _PAGE_HEAD_BYTES:
                _refuse_html(head, name)
        yield chunk
    _refuse_html(head, name)


def _refuse_html(head: bytes, name: str) -> None:
    """Web systems export their spreadsheets as HTML, though under no other format's name."""
    if not is_html(head) or (is_export(head) and not _NO_SPREADSHEET.search(name)):
        return
    if is_index(head):
        raise PermanentError(
            "this address is a folder's index. To mirror its files, end it with a slash."
        )
    raise TransientError(
        "the origin sent an HTML page where data was due. It may be under maintenance, or want a "
        "login. If it is a page of links to files, write links+ before its address."
    )

"""gzip, bzip2, xz and Zstandard, unpacked as streams of bounded chunks.

Each may be several streams one after another, so a file that is cut between two is still valid.
Their own end therefore proves nothing about a download.
"""

import bz2
import gzip
import lzma
import re
import sys
import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Protocol

from ingest.core.streams import ChunkStream, gunzip
from ingest.formats.base import Format, ReadContext
from ingest.formats.blobs import CHUNK, Blob, take
from ingest.formats.errors import DamagedError
from ingest.formats.limits import MAX_DICTIONARY_BYTES, Meter, dictionary_too_large

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_CUT = "its compressed data stops before the end"
# Each new stream copies the input that is left, so a file of tiny streams needs small reads.
_INPUT_BYTES = 1 << 14


class Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int) -> bytes: ...


def decompress(chunks: Iterator[bytes], start: Callable[[], Decompressor]) -> Iterator[bytes]:
    """`bz2.open` and `lzma.open` would end quietly at a damaged second stream."""
    source, stream = ChunkStream(chunks), start()
    while data := source.read(_INPUT_BYTES):
        while data := data.lstrip(b"\0") if stream.eof else data:
            stream = start() if stream.eof else stream
            yield _decompressed(stream, data)
            while not (stream.eof or stream.needs_input):
                yield _decompressed(stream, b"")
            data = stream.unused_data if stream.eof else b""
    if not stream.eof:
        raise DamagedError(_CUT)


def _decompressed(stream: Decompressor, data: bytes) -> bytes:
    try:
        return stream.decompress(data, CHUNK)
    except (OSError, lzma.LZMAError, zstd.ZstdError) as error:
        if "memory" in str(error).lower():
            raise dictionary_too_large() from None
        raise DamagedError(f"its compressed data is corrupt ({error})") from None


class Compression(Format):
    is_container = True
    has_large_dictionary = False

    @abstractmethod
    def unpack(self, chunks: Iterator[bytes]) -> Iterator[bytes]: ...

    def open(self, file: Blob, context: ReadContext) -> Blob:
        if self.has_large_dictionary:
            # Or those of all the layers around it would be in memory together.
            file = Blob.at(context.on_disk(file), file.name)
        meter = Meter(context.budget)

        def chunks() -> Iterator[bytes]:
            pieces, size = filter(None, self.unpack(file.chunks())), 0
            while chunk := take(pieces, CHUNK // 4):
                size += len(chunk)
                meter.reach(size)
                yield chunk

        return Blob(file.name, chunks)


class Gzip(Compression):
    name = "gzip"
    endings = (".gz", ".tgz")
    signature = b"\x1f\x8b"

    def unpack(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        try:
            yield from gunzip(chunks)
        except EOFError:
            raise DamagedError(_CUT) from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise DamagedError(f"its compressed data is corrupt ({error})") from None


class Bzip2(Compression):
    name = "bzip2"
    endings = (".bz2", ".tbz2")
    signature = b"BZh91AY&SY"

    def matches(self, head: bytes) -> bool:
        return bool(re.match(rb"BZh[1-9](1AY&SY|\x17rE8P|.{0,5}\Z)", head))

    def unpack(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        return decompress(chunks, bz2.BZ2Decompressor)


class Xz(Compression):
    name = "xz"
    endings = (".xz", ".txz")
    signature = b"\xfd7zXZ\0"
    has_large_dictionary = True

    def unpack(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        limit = MAX_DICTIONARY_BYTES + CHUNK  # The decoder needs a little beside its dictionary.
        return decompress(chunks, lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ, limit))


class Zstandard(Compression):
    name = "zstd"
    endings = (".zst", ".tzst")
    signature = b"\x28\xb5\x2f\xfd"
    has_large_dictionary = True

    def matches(self, head: bytes) -> bool:
        """pzstd starts with a frame that is to be skipped."""
        return super().matches(head) or bool(re.match(rb"[P-_]\*(M\x18|M?\Z)", head))

    def unpack(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        bits = MAX_DICTIONARY_BYTES.bit_length() - 1
        options: dict[int, int] = {zstd.DecompressionParameter.window_log_max: bits}
        return decompress(chunks, lambda: zstd.ZstdDecompressor(options=options))

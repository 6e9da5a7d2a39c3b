"""gzip and ZIP, unpacked as streams of bounded chunks with their checksums checked."""

import bz2
import copy
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ingest.formats import _core
from ingest.formats.blobs import CHUNK, take
from ingest.formats.errors import DamagedError, UnreadableError
from ingest.formats.limits import MAX_MEMBERS, Budget, past_limit

_DEFLATE64 = 9
_MAX_DIRECTORY_BYTES = MAX_MEMBERS * 1024
# Some decompressors take no bound on their output, so they get their input in sips.
_SIP = 512


class Gunzip:
    """The chunks of a gzip file of one or more members. Each byte is charged for once."""

    def __init__(self, chunks: Callable[[], Iterator[bytes]], budget: Budget) -> None:
        self._chunks = chunks
        self._budget = budget
        self._charged = 0

    def __call__(self) -> Iterator[bytes]:
        chunks, size = self._chunks(), 0
        data = take(chunks, 1)
        while data:
            inflater = zlib.decompressobj(zlib.MAX_WBITS | 16)
            for chunk in _inflate(inflater, data, chunks):
                size += len(chunk)
                self._budget.spend(max(size - self._charged, 0))
                self._charged = max(size, self._charged)
                yield chunk
            data = inflater.unused_data.lstrip(b"\0")
            while not data and (more := take(chunks, 1)):
                data = more.lstrip(b"\0")


def _inflate(inflater: "zlib._Decompress", data: bytes, rest: Iterator[bytes]) -> Iterator[bytes]:
    while not inflater.eof:
        data = data or take(rest, 1)
        try:
            chunk = inflater.decompress(data, CHUNK)
        except zlib.error as error:
            raise DamagedError(f"its compressed data is corrupt ({error})") from None
        if not (data or chunk):
            raise DamagedError("its compressed data stops before the end")
        yield chunk
        data = inflater.unconsumed_tail


def _inflate64(chunks: Iterator[bytes]) -> Iterator[bytes]:
    import inflate64

    inflater = inflate64.Inflater()
    for chunk in chunks:
        for at in range(0, len(chunk), _SIP):
            yield inflater.inflate(chunk[at : at + _SIP])


def _bunzip(chunks: Iterator[bytes]) -> Iterator[bytes]:
    decompressor = bz2.BZ2Decompressor()
    for chunk in chunks:
        yield decompressor.decompress(chunk, CHUNK)
        while not (decompressor.needs_input or decompressor.eof):
            yield decompressor.decompress(b"", CHUNK)


_UNPACKERS: dict[int, Callable[[Iterator[bytes]], Iterator[bytes]]] = {
    zipfile.ZIP_STORED: iter,
    zipfile.ZIP_DEFLATED: lambda chunks: _inflate(zlib.decompressobj(-zlib.MAX_WBITS), b"", chunks),
    _DEFLATE64: _inflate64,
    zipfile.ZIP_BZIP2: _bunzip,
}


@contextmanager
def _zip_errors() -> Iterator[None]:
    try:
        yield
    except (
        zipfile.BadZipFile,
        lzma.LZMAError,
        NotImplementedError,
        EOFError,
        OSError,
        OverflowError,
        ValueError,
    ) as error:
        raise DamagedError(f"the ZIP archive cannot be read ({error or 'it ends early'})") from None


class _BoundedFile(io.FileIO):
    """zipfile reads the directory in one piece, and makes an object of each of its entries."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > _MAX_DIRECTORY_BYTES:
            raise past_limit("the archive", MAX_MEMBERS, "members")
        return super().read(size)


class Zip:
    def __init__(self, path: Path, budget: Budget) -> None:
        self._file = _BoundedFile(path)
        try:
            with _zip_errors():
                self._archive = zipfile.ZipFile(self._file)
            entries = self._archive.infolist()
            self.members = [one for one in entries if one.file_size or one.filename[-1:] != "/"]
            self.size = sum(member.file_size for member in self.members)
            budget.spend(self.size, len(self.members))
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._file.close()

    def chunks(self, member: zipfile.ZipInfo) -> Iterator[bytes]:
        size = crc = 0
        with _zip_errors():
            for chunk in self._unpack(member):
                size += len(chunk)
                if size > member.file_size:
                    break
                crc = _core.crc32(chunk, crc)
                yield chunk
        if (size, crc) != (member.file_size, member.CRC):
            raise DamagedError("its size or CRC-32 is not the one that the ZIP archive records")

    def _unpack(self, member: zipfile.ZipInfo) -> Iterator[bytes]:
        method = member.compress_type
        if member.flag_bits & 1:
            raise UnreadableError("it is encrypted. Unpack it with its password first.")
        if method == zipfile.ZIP_LZMA:
            return self._read(member, _SIP)
        if method not in _UNPACKERS:
            name = zipfile.compressor_names.get(method, method)  # type: ignore[attr-defined]
            raise UnreadableError(
                f"ZIP compression method {name} is not supported. Unpack it first."
            )
        if not member.compress_size:
            return iter(())
        # Opened as if stored, a member gives its compressed bytes.
        raw = copy.copy(member)
        raw.compress_type, raw.file_size = zipfile.ZIP_STORED, member.compress_size
        del raw.CRC
        return _UNPACKERS[method](self._read(raw, CHUNK // 4))

    def _read(self, member: zipfile.ZipInfo, size: int) -> Iterator[bytes]:
        with self._archive.open(member) as stream:
            while chunk := stream.read(size):
                yield chunk


def member_name(member: zipfile.ZipInfo) -> str:
    """Without the UTF-8 flag zipfile assumes cp437, but writers use UTF-8 or their DOS page."""
    name = member.filename.replace("\\", "/")
    if member.flag_bits & 0x800:
        return name
    try:
        raw = name.encode("cp437")
    except UnicodeEncodeError:
        return name  # it came from a Unicode extra field
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("cp850")

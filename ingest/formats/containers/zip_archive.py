"""A ZIP archive's members, unpacked as streams of bounded chunks with their checksums checked."""

import copy
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from ingest.formats import _core
from ingest.formats.base import ReadContext
from ingest.formats.blobs import CHUNK, Blob, BoundedFile, take
from ingest.formats.containers.compression import Bzip2, Xz, Zstandard
from ingest.formats.errors import DamagedError, UnreadableError
from ingest.formats.limits import (
    MAX_DICTIONARY_BYTES,
    MAX_MEMBERS,
    dictionary_too_large,
    past_limit,
)

SIGNATURE = b"PK\3\4"
_DEFLATE64 = 9
_STREAM_METHODS = {zipfile.ZIP_BZIP2: Bzip2(), 93: Zstandard(), 95: Xz()}
_MAX_DIRECTORY_BYTES = MAX_MEMBERS * 1024
_END_RECORD_BYTES = 22
_MAX_COMMENT_BYTES = 1 << 16
# Some decompressors take no bound on their output, so they get their input in sips.
_SIP = 512


@contextmanager
def _zip_errors() -> Iterator[None]:
    try:
        yield
    except (
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
        NotImplementedError,
        EOFError,
        OSError,
        OverflowError,
        ValueError,
    ) as error:
        cause = str(error) or "it ends early"
        raise DamagedError(f"the ZIP archive cannot be read ({cause})") from None


class ZipArchive:
    """`trailer` is what follows the archive: padding, or what a download script printed."""

    def __init__(self, file: Blob, context: ReadContext) -> None:
        path = context.on_disk(file)
        # zipfile reads the directory in one piece, and makes an object of each of its entries.
        too_many = past_limit("the archive", MAX_MEMBERS, "members")
        source = context.cleanup.enter_context(BoundedFile(path, _MAX_DIRECTORY_BYTES, too_many))
        with _zip_errors():
            self._archive = zipfile.ZipFile(source)
        entries = self._archive.infolist()
        self._entries = [one for one in entries if one.file_size or one.filename[-1:] not in "/\\"]
        self._check_start()
        self.trailer = _trailer(Blob.at(path, file.name))
        self.size = sum(entry.file_size for entry in self._entries)
        context.budget.spend(self.size, len(self._entries))

    def _check_start(self) -> None:
        """zipfile goes by the last end record that it finds, which may be another archive's."""
        offsets = (entry.header_offset for entry in self._archive.infolist())
        # The first part of a split archive starts with a mark of four bytes.
        if min(offsets, default=self._archive.start_dir) not in (0, 4):
            raise DamagedError(
                "the ZIP archive's directory does not cover all of it, "
                "so it is cut short or is two archives joined"
            )

    def members(self) -> list[Blob]:
        return [Blob(_member_name(one), partial(self._chunks, one)) for one in self._entries]

    def _chunks(self, entry: zipfile.ZipInfo) -> Iterator[bytes]:
        size = crc = 0
        with _zip_errors():
            for chunk in self._unpack(entry):
                size += len(chunk)
                if size > entry.file_size:
                    break
                crc = _core.crc32(chunk, crc)
                yield chunk
        if (size, crc) != (entry.file_size, entry.CRC):
            raise DamagedError("its size or CRC-32 is not the one that the ZIP archive records")

    def _unpack(self, entry: zipfile.ZipInfo) -> Iterator[bytes]:
        method = entry.compress_type
        if entry.flag_bits & 1:
            raise UnreadableError("it is encrypted. Unpack it with its password first.")
        if not entry.compress_size:
            return iter(())
        if method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            return self._read(entry, CHUNK)
        if method == zipfile.ZIP_LZMA:
            dictionary = int.from_bytes(take(self._compressed(entry), 9)[5:9], "little")
            if min(dictionary, entry.file_size) > MAX_DICTIONARY_BYTES:
                raise dictionary_too_large()
            return self._read(entry, 8 * _SIP)
        if method in _STREAM_METHODS:  # zipfile would put no bound on one read's output
            return _STREAM_METHODS[method].unpack(self._compressed(entry))
        if method == _DEFLATE64:
            import inflate64

            return map(inflate64.Inflater().inflate, self._compressed(entry))
        name = zipfile.compressor_names.get(method, method)  # type: ignore[attr-defined]
        raise UnreadableError(f"ZIP compression method {name} is not supported. Unpack it first.")

    def _compressed(self, entry: zipfile.ZipInfo) -> Iterator[bytes]:
        """Opened as if stored, a member gives its compressed bytes."""
        raw = copy.copy(entry)
        raw.compress_type, raw.file_size = zipfile.ZIP_STORED, entry.compress_size
        return self._read(raw, _SIP)

    def _read(self, entry: zipfile.ZipInfo, size: int) -> Iterator[bytes]:
        """`_chunks` checks every method alike. A byte more lets it see a size that is too small."""
        unchecked = copy.copy(entry)
        unchecked.file_size += 1
        del unchecked.CRC
        with self._archive.open(unchecked) as stream:
            while chunk := stream.read(size):
                yield chunk


def _trailer(file: Blob) -> bytes:
    tail = file.tail(_END_RECORD_BYTES + _MAX_COMMENT_BYTES)
    start = tail.rfind(b"PK\5\6", 0, len(tail) - _END_RECORD_BYTES + 4) + _END_RECORD_BYTES
    end = start + int.from_bytes(tail[start - 2 : start], "little")
    if end > len(tail):
        raise DamagedError("the ZIP archive stops within its comment")
    trailer = tail[end:]
    if trailer and (SIGNATURE in trailer or SIGNATURE.startswith(trailer)):
        raise DamagedError("part of another ZIP archive is joined to its end")
    return trailer


def _member_name(member: zipfile.ZipInfo) -> str:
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

"""7z archives, through py7zr.

Members share compressed blocks, so a block is unpacked once, to a temporary file, when one of its
members is first read. py7zr's own extraction would hold several pieces of 128 MB in memory.
"""

import struct
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from ingest.core.model import Ending
from ingest.formats.base import Format, ReadContext
from ingest.formats.blobs import CHUNK, Blob, read_range
from ingest.formats.errors import DamagedError, UnreadableError
from ingest.formats.limits import MAX_7Z_DICTIONARY_BYTES, dictionary_too_large

_START = struct.Struct("<12xQQ4x")
_LZMA2, _LZMA, _PPMD = b"\x21", b"\x03\x01\x01", b"\x03\x04\x01"
# Copy, Delta, x86, Deflate, Deflate64 and bzip2 need little memory.
_SMALL_METHODS = (
    b"\0",
    b"\x03",
    b"\x03\x03\x01\x03",
    b"\x04\x01\x08",
    b"\x04\x01\x09",
    b"\x04\x02\x02",
)
_ENCRYPTED = "it is encrypted. Unpack it with its password first."
_INPUT_BYTES = 1 << 14


@contextmanager
def _py7zr_errors() -> Iterator[None]:
    from py7zr.exceptions import PasswordRequired

    try:
        yield
    except PasswordRequired:
        raise UnreadableError(_ENCRYPTED) from None
    except (UnreadableError, MemoryError):
        raise
    except Exception as error:  # noqa: BLE001 (damage shows as errors of many classes)
        raise DamagedError(f"the 7z archive cannot be read ({error})") from None


class SevenZip(Format):
    name = "7z"
    endings = (".7z",)
    signature = b"7z\xbc\xaf\x27\x1c"
    is_container = True

    def open(self, file: Blob, context: ReadContext) -> list[Blob]:
        import py7zr

        path = context.on_disk(file)
        _check_size(path)
        with _py7zr_errors(), path.open("rb") as source, py7zr.SevenZipFile(source) as archive:
            entries: list[Any] = [entry for entry in archive.files if not entry.is_directory]
            blocks = _blocks(path, archive.header.main_streams)
        context.budget.spend(sum(entry.uncompressed for entry in entries), len(entries))
        members, filled = [], Counter[int]()
        for entry in entries:
            block, start = blocks.get(id(entry.folder)), filled[id(entry.folder)]
            filled[id(entry.folder)] += entry.uncompressed
            if not entry.is_symlink:  # Its content is only the name of its target.
                chunks = partial(_member, context, block, start, entry)
                members.append(Blob(entry.filename, chunks))
        return members

    def ending(self, file: Blob, context: ReadContext) -> Ending:
        _check_size(context.on_disk(file))
        return "whole"


def _check_size(path: Path) -> None:
    """The first bytes say where the header is, and that is the archive's last part."""
    start, size = b"".join(read_range(path, 0, _START.size)), path.stat().st_size
    if len(start) < _START.size or size != _START.size + sum(_START.unpack(start)):
        raise DamagedError("the 7z archive does not have the size that it records")


def _blocks(path: Path, streams: Any) -> dict[int, Blob]:
    """By the identity of py7zr's object for each, which it calls a folder."""
    if not streams:
        return {}
    blocks, start = {}, _START.size + streams.packinfo.packpos
    for folder, size in zip(streams.unpackinfo.folders, streams.packinfo.packsizes, strict=False):
        for coder in folder.coders:
            if min(_dictionary_size(coder), max(folder.unpacksizes)) > MAX_7Z_DICTIONARY_BYTES:
                raise dictionary_too_large(MAX_7Z_DICTIONARY_BYTES)
        blocks[id(folder)] = Blob(path.name, partial(_unpack, path, start, size, folder))
        start += size
    return blocks


def _dictionary_size(coder: dict[str, Any]) -> int:
    method, properties = coder["method"], coder["properties"]
    if method == _LZMA2:
        return int((2 | properties[0] & 1) << (properties[0] // 2 + 11))
    if method in (_LZMA, _PPMD):
        return int.from_bytes(properties[1:5], "little")
    if method.startswith(b"\x06"):
        raise UnreadableError(_ENCRYPTED)
    if method not in _SMALL_METHODS:
        raise UnreadableError(f"7z method {method.hex()} is not supported. Unpack it first.")
    return 0


def _unpack(path: Path, start: int, size: int, folder: Any) -> Iterator[bytes]:
    from py7zr.compressor import SevenZipDecompressor

    with _py7zr_errors(), path.open("rb") as source:
        source.seek(start)
        stream = SevenZipDecompressor(
            folder.coders, size, folder.unpacksizes, folder.crc, blocksize=_INPUT_BYTES
        )
        due = sum(entry.uncompressed for entry in folder.files)
        while due:
            position = source.tell()
            chunk = stream.decompress(source, min(due, 8 * CHUNK))
            if not chunk and source.tell() == position:
                raise DamagedError("its compressed data stops before the end")
            due -= len(chunk)
            yield chunk


def _member(context: ReadContext, block: Blob | None, start: int, entry: Any) -> Iterator[bytes]:
    if not block:
        return
    crc = 0
    for chunk in read_range(context.on_disk(block), start, entry.uncompressed):
        crc = zlib.crc32(chunk, crc)
        yield chunk
    if entry.crc32 not in (None, crc):
        raise DamagedError("its CRC-32 is not the one that the 7z archive records")

"""DBC: a DBF's header, a CRC-32 of the whole DBF, then its records, imploded."""

from collections.abc import Callable, Iterator

from ingest.core.findings import Finding, doubt
from ingest.formats import _core
from ingest.formats.blobs import drain, take
from ingest.formats.errors import DamagedError

_WINDOW = 4096
_BLOCK = 1 << 18
_ENDED, _CORRUPT = 1, 2
# The core stops this far from the end of its input.
_LOOKAHEAD = 8


def is_imploded(body: bytes) -> bool:
    return len(body) >= 6 and body[4] in (0, 1) and body[5] in (4, 5, 6)


def explode_records(
    header: bytes,
    body: bytes,
    rest: Iterator[bytes],
    findings: list[Finding],
    check_after: Callable[[bytes], None],
) -> Iterator[memoryview]:
    """`body` is the first bytes after the header. The CRC is checked after the last block."""
    stored = int.from_bytes(body[:4], "little")
    crc = _core.crc32(header, 0)
    for block in explode(body[4:], rest, check_after):
        crc = _core.crc32(block, crc)
        yield block
    drain(rest)
    if stored == 0 != crc:
        cause = "The DBC has no checksum, so damage to its values cannot be ruled out."
        findings.append(doubt("no-checksum", cause))
    elif stored != crc:
        raise DamagedError(f"its CRC-32 is {crc:08x}, not the {stored:08x} that it records")


def explode(
    start: bytes, rest: Iterator[bytes], check_after: Callable[[bytes], object] = len
) -> Iterator[memoryview]:
    """Decompress a PKWare DCL stream, of which `start` holds at least two bytes.

    Each block is overwritten by the next. `check_after` is shown what follows the stream.
    """
    coded_literals, window_bits = bool(start[0]), start[1]
    data, bit, padding = start, 16, 0
    output, at = bytearray(_WINDOW + _BLOCK), 0
    view = memoryview(output)
    while True:
        status, bit, end = _core.explode(data, bit, output, at, coded_literals, window_bits)
        if status == _CORRUPT:
            raise DamagedError("its compressed data is corrupt")
        if bit > 8 * (len(data) - padding):
            raise DamagedError("its compressed data stops before the end mark")
        yield view[at:end]
        if status == _ENDED:
            check_after(data[(bit + 7) // 8 : len(data) - padding] + take(rest, 1))
            return
        at = min(end, _WINDOW)
        view[:at] = view[end - at : end]
        if len(data) - bit // 8 <= _LOOKAHEAD:
            more = take(rest, 1)
            padding += 0 if more else _LOOKAHEAD
            data, bit = data[bit // 8 :] + (more or bytes(_LOOKAHEAD)), bit % 8

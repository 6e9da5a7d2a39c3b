"""Make DBF, DBC and ZIP files for tests and benchmarks.

A field is (name, type, size) or (name, type, size, decimals). A value is text, bytes, a number,
a date, a boolean or None; bytes go in as they are.
"""

import io
import struct
import zipfile
import zlib
from datetime import date

_LENGTH_BASES = (3, 2, 4, 5, 6, 7, 8, 9, 10, 12, 16, 24, 40, 72, 136, 264)
_END_OF_STREAM = 519


def _prefix_codes(sizes):
    """Each symbol's (bits, size): canonical codes, inverted, first bit lowest."""
    codes, code = {}, 0
    for size in range(1, max(sizes) + 1):
        for symbol in (symbol for symbol, own in enumerate(sizes) if own == size):
            codes[symbol] = int(f"{code ^ (2**size - 1):0{size}b}"[::-1], 2), size
            code += 1
        code *= 2
    return codes


def _length_tokens():
    codes = _prefix_codes([2, 3, 3, 3, 4, 4, 4, 5, 5, 5, 5, 6, 6, 6, 7, 7])
    tokens = {}
    for symbol, base in enumerate(_LENGTH_BASES):
        (bits, size), extra = codes[symbol], max(symbol - 7, 0)
        for more in range(2**extra):
            tokens[base + more] = 1 | bits << 1 | more << (size + 1), 1 + size + extra
    return tokens


_LENGTHS = _length_tokens()
_DISTANCES = _prefix_codes([2] + [4] * 2 + [5] * 4 + [6] * 15 + [7] * 26 + [8] * 16)


def _tokens(data, window_bits):
    last_seen, at = {}, 0
    while at < len(data):
        start = data[at : at + 3]
        distance = at - last_seen.get(start, at)
        last_seen[start] = at
        if len(start) < 3 or not 0 < distance <= 64 << window_bits:
            yield data[at] << 1, 9
            at += 1
            continue
        ahead = data[at : at + _END_OF_STREAM - 1]
        behind = data[at - distance : at - distance + len(ahead)]
        differences = int.from_bytes(ahead, "big") ^ int.from_bytes(behind, "big")
        length = len(ahead) - (differences.bit_length() + 7) // 8
        high, low = divmod(distance - 1, 2**window_bits)
        yield from (_LENGTHS[length], _DISTANCES[high], (low, window_bits))
        at += length
    yield _LENGTHS[_END_OF_STREAM]


def implode(data, window_bits=6):
    """A PKWare DCL stream with plain literals."""
    stream, pending, count = bytearray([0, window_bits]), 0, 0
    for bits, size in _tokens(bytes(data), window_bits):
        pending |= bits << count
        count += size
        if count >= 64:
            stream += (pending & (2**64 - 1)).to_bytes(8, "little")
            pending >>= 64
            count -= 64
    return bytes(stream + pending.to_bytes((count + 7) // 8, "little"))


def _cell(value, encoding, kind, size, decimals=0):
    if value is None:
        value = ""
    elif isinstance(value, bool):
        value = "T" if value else "F"
    elif isinstance(value, date):
        value = value.isoformat().replace("-", "")
    elif not isinstance(value, str | bytes):
        value = f"{value:.{decimals}f}" if decimals else str(value)
    raw = value if isinstance(value, bytes) else value.encode(encoding)
    if len(raw) > size:
        raise ValueError(f"{value!r} does not fit {size} bytes")
    return raw.rjust(size) if kind in "NF" else raw.ljust(size)


def _descriptor(encoding, name, kind, size, decimals=0):
    raw = name if isinstance(name, bytes) else name.encode(encoding)
    return struct.pack("<11sc4xBB14x", raw, kind.encode(), size % 256, decimals or size // 256)


def make_dbf(
    fields, rows, *, encoding="cp1252", driver=0, flags=None, terminator=b"\r", end=b"\x1a"
):
    """`flags` gives the first byte of some records, by row index: b"*" deletes one."""
    records = [
        (flags or {}).get(index, b" ")
        + b"".join(
            _cell(value, encoding, *field[1:]) for field, value in zip(fields, row, strict=True)
        )
        for index, row in enumerate(rows)
    ]
    descriptors = b"".join(_descriptor(encoding, *field) for field in fields) + terminator
    sizes = len(records), 32 + len(descriptors), 1 + sum(field[2] for field in fields)
    header = struct.pack("<4BIHH17xB2x", 3, 124, 1, 31, *sizes, driver)
    return header + descriptors + b"".join(records) + end


def compress_dbf(dbf):
    size = int.from_bytes(dbf[8:10], "little")
    return dbf[:size] + struct.pack("<I", zlib.crc32(dbf)) + implode(dbf[size:])


def make_dbc(fields, rows, **options):
    return compress_dbf(make_dbf(fields, rows, **options))


def make_zip(members, compression=zipfile.ZIP_DEFLATED):
    """The same members, a mapping of names to contents, always give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, compression)
    return buffer.getvalue()

"""Just enough of Thrift's compact protocol to replace some fields and keep all the rest."""

from collections.abc import Iterable

_BYTE, _DOUBLE, _BINARY, _LIST, _SET, _STRUCT = 3, 7, 8, 9, 10, 12
_BOOLEANS = (1, 2)
_INTEGERS = (4, 5, 6)

# By field id: the type, and the value still encoded.
Struct = dict[int, tuple[int, bytes]]


def read_struct(data: bytes) -> Struct:
    return read_fields(data)[0]


def read_fields(data: bytes, until: int | None = None) -> tuple[Struct, int]:
    """A struct's fields up to the one with the id `until`, and where they end."""
    fields: Struct = {}
    position = field = 0
    while field != until and (header := data[position]):
        position += 1
        if header >> 4:
            field += header >> 4
        else:
            zigzag, position = _varint(data, position)
            field = zigzag >> 1
        kind = header & 15
        end = position if kind in _BOOLEANS else _skip(data, position, kind)
        fields[field] = (kind, data[position:end])
        position = end
    return fields, position


def write_struct(fields: Struct) -> bytes:
    return write_fields(fields) + b"\0"


def write_fields(fields: Struct) -> bytes:
    return b"".join(bytes([kind]) + _encode(n << 1) + value for n, (kind, value) in fields.items())


def read_list(data: bytes) -> list[bytes]:
    size, kind, position = _list_header(data, 0)
    items = []
    for _ in range(size):
        end = _skip(data, position, kind)
        items.append(data[position:end])
        position = end
    return items


def read_number(data: bytes) -> int:
    return _varint(data, 0)[0] >> 1


def read_text(data: bytes) -> str:
    return data[_varint(data, 0)[1] :].decode()


def text(value: str) -> tuple[int, bytes]:
    return _BINARY, _encode(len(value.encode())) + value.encode()


def structs(items: Iterable[bytes]) -> tuple[int, bytes]:
    items = list(items)
    return _LIST, bytes([0xF0 | _STRUCT]) + _encode(len(items)) + b"".join(items)


def _skip(data: bytes, position: int, kind: int) -> int:
    if kind in _INTEGERS:
        while data[position] & 0x80:
            position += 1
        return position + 1
    if kind == _STRUCT:
        while header := data[position]:
            position = position + 1 if header >> 4 else _varint(data, position + 1)[1]
            if header & 15 not in _BOOLEANS:
                position = _skip(data, position, header & 15)
        return position + 1
    if kind == _BINARY:
        return sum(_varint(data, position))
    if kind in (_LIST, _SET):
        size, item, position = _list_header(data, position)
        for _ in range(size):
            position = _skip(data, position, item)
        return position
    if kind in (_BYTE, _DOUBLE, *_BOOLEANS):
        return position + (8 if kind == _DOUBLE else 1)
    raise ValueError(f"Parquet uses no Thrift type {kind}")


def _list_header(data: bytes, position: int) -> tuple[int, int, int]:
    size, kind, position = data[position] >> 4, data[position] & 15, position + 1
    if size == 15:
        size, position = _varint(data, position)
    if size > len(data):
        raise ValueError("a list is longer than its footer")
    return size, kind, position


def _varint(data: bytes, position: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte = data[position]
        value |= (byte & 0x7F) << shift
        position, shift = position + 1, shift + 7
        if not byte & 0x80:
            return value, position


def _encode(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])

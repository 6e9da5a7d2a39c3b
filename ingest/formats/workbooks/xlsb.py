"""What calamine does not tell of an XLSB workbook, read from its records (see [MS-XLSB])."""

import struct
from collections.abc import Iterator
from io import BufferedReader

from ingest.formats.blobs import Blob
from ingest.formats.errors import DamagedError
from ingest.formats.limits import check_merges
from ingest.formats.workbooks.loader import Merge
from ingest.formats.workbooks.lost_cells import LostCell, epoch_of, error_text, packed_number
from ingest.formats.workbooks.number_formats import as_shown, mask_of
from ingest.formats.workbooks.xlsx_package import Parts, links_of, part_named

_ROW, _PACKED, _PROPERTIES, _SHEET, _MERGE = 0, 2, 153, 156, 176
_FORMAT, _STYLE, _CELL_STYLES = 44, 47, 617
# Each as a value, and as a formula's result.
_ERRORS, _NUMBERS = (3, 11), (5, 9)


class XlsbRecords:
    def __init__(self, parts: Parts, main: str) -> None:
        self._parts = parts
        self._sheets: dict[str, str] = {}
        self.epoch = epoch_of(is_1904=False)
        links = links_of(parts, main)
        styles = parts.get(dict(links.values()).get("styles", "xl/styles.bin"))
        self._masks = dict(enumerate(_masks(styles))) if styles else {}
        for kind, body in _records(parts[main]):
            if kind == _PROPERTIES and body:
                self.epoch = epoch_of(bool(body[0] & 1))
            elif kind == _SHEET:
                link, rest = _text(body[8:])
                if link in links:
                    self._sheets[_text(rest)[0]] = links[link].part

    def lost_cells(self, sheet: str, merges: list[Merge]) -> Iterator[LostCell]:
        """Also fills `merges`, which the sheet has after its cells."""
        row = 0
        for kind, body in _records(part_named(self._parts, self._sheets.get(sheet, sheet))):
            if kind == _ROW:
                row = int.from_bytes(body[:4], "little") + 1
            elif kind == _MERGE and len(body) == 16:
                top, bottom, left, right = struct.unpack("<4I", body)
                merges.append(Merge(top + 1, left, bottom + 1, right))
                check_merges(len(merges))
            elif (value := _value(kind, body)) is not None:
                if not isinstance(value, str):
                    value = as_shown(value, self._masks.get(int.from_bytes(body[4:7], "little")))
                if isinstance(value, str) or value < 0:
                    yield LostCell(row, int.from_bytes(body[:4], "little"), value)


def _masks(styles: Blob) -> Iterator[str | None]:
    """That of each cell style, in order."""
    formats: dict[bytes, str | None] = {}
    has_begun = False
    for kind, body in _records(styles):
        has_begun |= kind == _CELL_STYLES
        if kind == _FORMAT:
            formats[body[:2]] = mask_of(_text(body[2:])[0])
        elif kind == _STYLE and has_begun:
            yield formats.get(body[2:4])


def _value(kind: int, body: bytes) -> str | float | None:
    if kind in _ERRORS and len(body) > 8:
        return error_text(body[8])
    if kind in _NUMBERS and len(body) >= 16:
        return float(struct.unpack_from("<d", body, 8)[0])
    return packed_number(body, 8) if kind == _PACKED and len(body) >= 12 else None


def _text(body: bytes) -> tuple[str, bytes]:
    """The text that it starts with, and the rest."""
    end = 4 + 2 * int.from_bytes(body[:4], "little")
    return body[4:end].decode("utf-16-le", "replace"), body[end:]


def _records(part: Blob) -> Iterator[tuple[int, bytes]]:
    with part.open() as file:
        while file.peek(1):
            kind = _number(file)
            yield kind, file.read(_number(file))


def _number(file: BufferedReader) -> int:
    """Seven bits in each byte. The eighth says that another follows."""
    number = 0
    for shift in (0, 7, 14, 21):
        if not (byte := file.read(1)):
            raise DamagedError("the workbook stops within a record")
        number |= (byte[0] & 127) << shift
        if byte[0] < 128:
            break
    return number

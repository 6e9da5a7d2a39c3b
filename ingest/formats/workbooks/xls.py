"""What calamine does not tell of an XLS workbook, read from its records (see [MS-XLS])."""

import struct
from collections.abc import Iterator
from pathlib import Path

from ingest.formats.errors import DamagedError
from ingest.formats.workbooks.lost_cells import LostCell, epoch_of, error_text, packed_number
from ingest.formats.workbooks.number_formats import as_shown, mask_of

_FORMULA, _END, _DATE_1904, _SHEET, _PACKED_RUN = 0x06, 0x0A, 0x22, 0x85, 0xBD
_NUMBER, _BOOLEAN_OR_ERROR, _PACKED, _START = 0x203, 0x205, 0x27E, 0x809
_STYLE, _FORMAT = 0xE0, 0x41E
_WORKSHEET = 0


class XlsRecords:
    """`sheet_starts` has the place of each worksheet, in the workbook's order."""

    def __init__(self, path: Path) -> None:
        import olefile

        try:
            with olefile.OleFileIO(str(path)) as file:
                name = "Workbook" if file.exists("Workbook") else "Book"
                self._stream: bytes = file.openstream(name).read()
        except (OSError, ValueError, IndexError, RecursionError, struct.error) as error:
            raise DamagedError(f"the workbook cannot be read ({error})") from None
        self.epoch = epoch_of(is_1904=False)
        self.sheet_starts: list[int] = []
        formats: dict[bytes, str | None] = {}
        styles: list[bytes] = []
        for kind, body in self._records(0):
            if kind == _FORMAT:
                formats[body[:2]] = mask_of(_format_code(body))
            elif kind == _STYLE:
                styles.append(body[2:4])
            elif kind == _DATE_1904:
                self.epoch = epoch_of(body.startswith(b"\1"))
            elif kind == _SHEET and len(body) > 5 and body[5] == _WORKSHEET:
                self.sheet_starts.append(int.from_bytes(body[:4], "little"))
        self._masks = {at: formats.get(style) for at, style in enumerate(styles)}

    def _records(self, at: int) -> Iterator[tuple[int, bytes]]:
        """Those of the part that starts there, without those of any chart within it."""
        depth = 0
        while at + 4 <= len(self._stream):
            kind, size = struct.unpack_from("<HH", self._stream, at)
            at += 4 + size
            depth += (kind == _START) - (kind == _END)
            if depth < 1:
                return
            if depth == 1:
                yield kind, self._stream[at - size : at]
        raise DamagedError("the workbook stops within a sheet")

    def lost_cells(self, start: int) -> Iterator[LostCell]:
        for kind, body in self._records(start):
            for at, stored in enumerate(_values(kind, body)):
                mask = self._masks.get(struct.unpack_from("<H", body, 4 + 6 * at)[0])
                value = stored if isinstance(stored, str) else as_shown(stored, mask)
                if isinstance(value, str) or value < 0:
                    row, column = struct.unpack_from("<HH", body)
                    yield LostCell(row + 1, column + at, value)


def _format_code(body: bytes) -> str:
    """Before Excel 97, its length took one byte and no flags followed."""
    if len(body) > 2 and len(body) == 3 + body[2]:
        return body[3:].decode("latin-1")
    return body[5:].decode("utf-16-le" if body[4:5] == b"\1" else "latin-1", "replace")


def _values(kind: int, body: bytes) -> list[str | float]:
    """The numbers and errors of a record, for the columns from its first."""
    if kind in (_PACKED, _PACKED_RUN):
        return [packed_number(body, at) for at in range(6, len(body) - 3, 6)]
    if kind == _BOOLEAN_OR_ERROR and body[7:8] == b"\1":
        return [error_text(body[6])]
    if kind == _FORMULA and body[12:14] == b"\xff\xff":
        return [error_text(body[8])] if body[6] == 2 else []
    if kind in (_NUMBER, _FORMULA) and len(body) >= 14:
        return [*struct.unpack_from("<d", body, 6)]
    return []

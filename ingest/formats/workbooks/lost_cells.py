"""Putting back the cells that calamine loses in XLS, XLSB and ODS.

It reads an error cell as empty, a date before the workbook's epoch as a time of day, and a code
without the zeros that its number format shows.
"""

import pickle
import struct
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from heapq import merge
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple, cast

from ingest.core.findings import doubt
from ingest.core.text import plural
from ingest.formats.workbooks.loader import LoadedSheet, NumberedRow

_ERRORS = {
    0x00: "#NULL!",
    0x07: "#DIV/0!",
    0x0F: "#VALUE!",
    0x17: "#REF!",
    0x1D: "#NAME?",
    0x24: "#NUM!",
    0x2A: "#N/A",
}


class LostCell(NamedTuple):
    """An error's or a code's text, or a negative number: perhaps a date. Rows count from 1."""

    row: int
    column: int
    value: str | float


def error_text(code: int) -> str:
    return _ERRORS.get(code, "#ERROR!")


def packed_number(body: bytes, at: int) -> float:
    """The standards call it RK: an integer or a double's first 30 bits, perhaps times 100."""
    (bits,) = struct.unpack_from("<i", body, at)
    number = bits >> 2 if bits & 2 else struct.unpack("<d", struct.pack("<4xi", bits & ~3))[0]
    return number / 100 if bits & 1 else float(number)


def epoch_of(is_1904: bool) -> datetime:
    return datetime.fromisoformat("1904-01-01" if is_1904 else "1899-12-30")


def span_of(days: float) -> timedelta:
    return timedelta(milliseconds=round(days * 86_400_000))


def restore(
    sheet: LoadedSheet, cells: Iterator[LostCell], epoch: datetime, copy: Path
) -> LoadedSheet:
    """`cells` come in the order of their rows. The mended rows are written to `copy`."""
    first = next(cells, None)
    if first is None:
        return sheet
    unplaced = last = 0
    both = merge(sheet.rows(), chain([first], cells), key=itemgetter(0))
    with copy.open("wb") as file:
        for number, items in groupby(both, itemgetter(0)):
            row: list[object] = [""] * sheet.width
            for item in items:
                if not isinstance(item, LostCell):
                    row = cast(NumberedRow, item)[1]
                elif number <= last or not 0 <= (at := item.column - sheet.left) < sheet.width:
                    unplaced += 1
                elif isinstance(item.value, str):
                    row[at] = item.value
                elif isinstance(row[at], time):
                    row[at] = _before_epoch(item.value, epoch)
            if any(cell != "" for cell in row):
                pickle.dump([(number, row)], file)
            last = max(last, number)
    lost = doubt(
        "cells-lost",
        f"Could not place {plural(unplaced, 'cell')} with an error or perhaps a date before 1900.",
        "To keep those, save the workbook as XLSX.",
    )
    return sheet._replace(path=copy, findings=[lost] if unplaced else [])


def _before_epoch(days: float, epoch: datetime) -> object:
    try:
        if days > -1:
            return span_of(days)  # a negative time, such as -6:00
        moment = epoch + span_of(days)
    except OverflowError:
        return days
    return moment.date() if moment.time() == time.min else moment

"""What calamine does not tell of an XLSX sheet: its error cells, and its extent before loading."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from ingest.formats.blobs import take
from ingest.formats.errors import DamagedError
from ingest.formats.limits import MAX_ROW_BYTES, MAX_SHEET_CELLS, past_limit
from ingest.formats.readers.archives import Zip

# Cells that have content: a cell that only has a style closes itself.
_CELL = rb"""\sr=["']([A-Za-z]{1,7})(\d{1,10})["'][^>]*+(?<!/)>"""
_PLACE = re.compile(_CELL)
_ERROR = re.compile(_CELL + rb"(?:<f[^>]*+>[^<]*+(?:</f>)?)?<v>(#[^<]{1,20})<")
_UNCALCULATED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
_EMPTY_RESULT = re.compile(rb't="str"[^>]*+><f[^>]*+>[^<]*+</f>(?:<v ?/>|<v></v>)?</c>')


class SheetFacts(NamedTuple):
    """`errors` is by row, then column, both from 0."""

    errors: dict[int, dict[int, str]]
    uncalculated: int


def sheet_members(archive: Zip) -> dict[str, str]:
    """The archive's member for each sheet's name."""
    targets = {
        link.get("Id"): posixpath.join("/xl", link.get("Target", "")).lstrip("/")
        for link in _xml(archive, "xl/_rels/workbook.xml.rels")
    }
    return {
        sheet.get("name", ""): targets.get(link, "")
        for sheet in _xml(archive, "xl/workbook.xml").iterfind(".//{*}sheet")
        for attribute, link in sheet.items()
        if attribute.endswith("}id")
    }


def _chunks(archive: Zip, name: str) -> Iterator[bytes]:
    for member in archive.members:
        if member.filename.lower() == name.lower():
            return archive.chunks(member)
    raise DamagedError(f"the workbook lacks its part {name!r}")


def _xml(archive: Zip, name: str) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(take(_chunks(archive, name), MAX_ROW_BYTES))
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise DamagedError(f"the workbook's part {name!r} is not valid XML ({error})") from None


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**at for at, letter in enumerate(reversed(letters.upper())))


def scan_sheet(archive: Zip, member: str) -> SheetFacts:
    """Refuses a sheet whose far corner would have calamine allocate all the space between."""
    errors: dict[int, dict[int, str]] = {}
    uncalculated = height = width = 0
    rest = b""
    for chunk in _chunks(archive, member):
        text, mark, rest = (rest + chunk).rpartition(b"c>")
        text += mark
        if len(rest) > MAX_ROW_BYTES:
            raise past_limit("a cell", MAX_ROW_BYTES, "bytes for a cell or a row")
        if places := _PLACE.findall(text):
            columns, rows = map(set, zip(*places, strict=True))
            width = max(width, *map(_column_number, columns))
            height = max(height, *map(int, rows))
        if height * width > MAX_SHEET_CELLS:
            raise past_limit(f"a sheet of {height:,} by {width:,}", MAX_SHEET_CELLS, "cells")
        if b"<v>#" in text:
            for column, row, error in _ERROR.findall(text):
                cells = errors.setdefault(int(row) - 1, {})
                cells[_column_number(column) - 1] = error.decode(errors="replace")
        if b"</f>" in text:
            uncalculated += len(_UNCALCULATED.findall(text)) - len(_EMPTY_RESULT.findall(text))
    return SheetFacts(errors, uncalculated)

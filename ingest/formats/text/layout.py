"""Where the columns of a fixed-width file are: a CSV of name,start,width, or a SAS program."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ingest.core.errors import UsageError
from ingest.core.options import MAX_LAYOUT
from ingest.formats.limits import MAX_COLUMNS, MAX_ROW_BYTES
from ingest.formats.names import words

_HEADER = ("name", "start", "width", "decimals")
# The headings of a layout's columns, without accents, spaces or capitals.
_HEADINGS = {
    "name": "name|column|field|variable|(nome(d[ao])?)?(coluna|campo|variavel)|nome",
    "start": "start|from|inicio|inicial|pos(icao)?ini(cial)?",
    "width": "width|size|length|tam(anho)?|largura",
    "end": "end|to|fim|final|pos(icao)?fi(m|nal)",
    "decimals": "decimals|(casas)?decimais",
}
_MAX_DECIMALS = 31
_FORMS = (
    "A layout is a CSV with the columns name,start,width, or a SAS program with lines such as "
    "'@0001 Ano $4.'. A job sent to the API holds that text itself, and not a file's name."
)
# Whichever opens first hides the others. One that never closes runs to the end.
_SAS_COMMENT = re.compile(r"""(?s)/\*.*?(?:\*/|\Z)|"[^"\n]*"|'[^'\n]*'""")
_SAS_FIELD = re.compile(r"\s*(\d+)\s+(\w+)\s+(\$\s*)?[A-Za-z]*(\d+)\.(\d*)\s*")


class LayoutField(NamedTuple):
    """One column. `start` is counted from 1. A number's last `decimals` digits are its fraction."""

    name: str
    start: int
    width: int
    decimals: int = 0

    @property
    def end(self) -> int:
        return self.start + self.width - 1


def load_layout(path: Path) -> str:
    """Read a layout file into the text that is stored with the options.

    Call it only with a path that the local user gave, never with one from the API.
    """
    try:
        with path.open("rb") as file:
            content = file.read(MAX_LAYOUT + 1)
    except OSError as error:
        raise UsageError(f"Cannot read the layout {path}: {error.strerror}.") from None
    return stored_layout(content)


def stored_layout(content: bytes) -> str:
    _check_size(len(content))
    try:
        text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8")
    except UnicodeDecodeError:
        text = content.decode("cp1252", "replace")
    stored = io.StringIO()
    fields = parse_layout(text)
    # A unit is converted again when its options change, so the text changes only if it must.
    columns = 4 if any(field.decimals for field in fields) else 3
    rows = (row[:columns] for row in (_HEADER, *fields))
    csv.writer(stored, lineterminator="\n").writerows(rows)
    return stored.getvalue()


def parse_layout(text: str) -> list[LayoutField]:
    _check_size(len(text))
    text = "\n".join(text.lstrip("\ufeff").splitlines())
    is_sas = re.search(r"(?im)(^|\binput)[ \t]*@[ \t]*\d", text)
    fields = list(_sas_fields(text) if is_sas else _csv_fields(text))
    if not fields:
        raise UsageError(f"The layout names no column. {_FORMS}")
    if len(fields) > MAX_COLUMNS:
        raise UsageError(f"The layout is past the limit of {MAX_COLUMNS:,} columns.")
    return fields


def _check_size(size: int) -> None:
    if size > MAX_LAYOUT:
        raise UsageError(f"The layout is past the limit of {MAX_LAYOUT:,} bytes. {_FORMS}")


def _csv_fields(text: str) -> Iterator[LayoutField]:
    separator = max(",;\t|", key=text.count)
    try:
        lines = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        rows = [[cell.strip() for cell in row] for row in lines if "".join(row).strip()]
    except csv.Error as error:
        raise UsageError(f"The layout is not valid CSV: {error}. {_FORMS}") from None
    places = {"name": 0, "start": 1, "width": 2}
    for at, row in enumerate(rows):
        found = _places(row)
        if {"name", "start"} <= found.keys() and found.keys() & {"width", "end"}:
            places, rows = found, rows[at + 1 :]
            break
    for row in rows:
        cells = {role: row[place] for role, place in places.items() if place < len(row)}
        name, start, end = (cells.get(role, "") for role in ("name", "start", "end"))
        width = cells.get("width", "")
        if "width" not in places and _is_count(start) and _is_count(end):
            width = str(int(end) - int(start) + 1)
        yield _field(separator.join(row), name, start, width, cells.get("decimals", ""))


def _places(row: list[str]) -> dict[str, int]:
    headings = ["".join(words(cell)) for cell in row]
    return {
        role: at
        for role, pattern in _HEADINGS.items()
        for at, heading in reversed(list(enumerate(headings)))
        if re.fullmatch(pattern, heading)
    }


def _sas_fields(text: str) -> Iterator[LayoutField]:
    statements = _SAS_COMMENT.sub(" ", text).split(";")
    inputs = [one for one in statements if "@" in one and not one.lstrip().startswith("*")]
    if len(inputs) > 1:
        raise UsageError("The layout has several INPUT statements. Keep the one for this file.")
    for statement in inputs:
        for item in statement.split("@")[1:]:
            if not (match := _SAS_FIELD.fullmatch(item)):
                raise _not_a_field(f"@{item.strip()}")
            start, name, is_text, width, decimals = match.groups()
            yield _field(f"@{item.strip()}", name, start, width, "" if is_text else decimals)


def _is_count(text: str) -> bool:
    return bool(re.fullmatch(r"0{0,8}[1-9][0-9]{0,8}", text))


def _field(entry: str, name: str, start: str, width: str, decimals: str) -> LayoutField:
    if not (name and _is_count(start) and _is_count(width)):
        raise _not_a_field(entry)
    if decimals.strip("0") and not (_is_count(decimals) and int(decimals) <= _MAX_DECIMALS):
        raise UsageError(f"The layout's entry {entry[:80]!r} needs 0 to {_MAX_DECIMALS} decimals.")
    field = LayoutField(name, int(start), int(width), int(decimals or 0))
    if field.end > MAX_ROW_BYTES:
        raise UsageError(f"The layout is past the limit of {MAX_ROW_BYTES:,} bytes for a row.")
    return field


def _not_a_field(entry: str) -> UsageError:
    return UsageError(
        f"The layout's entry {entry[:80]!r} does not give a name, a start from 1 and a width. "
        + _FORMS
    )

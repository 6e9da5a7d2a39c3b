import re
from datetime import date
from pathlib import Path

import openpyxl
import pytest

from ingest.core.errors import FormatError, NotDataError
from ingest.formats import limits
from ingest.formats.workbooks import calamine_child
from tests.formats.files import (
    edited,
    parts_of,
    saved,
    xls,
    xlsx,
)
from tests.support.builders import make_zip

TABLE = [["id", "code", "price"], [1, "007", 1.5], [2, "NA", 2]]


COLUMNS = {"id": [1, 2], "code": ["007", "NA"], "price": [1.5, 2.0]}


def sheet_with(rows, cells=(), merges=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for place, value in dict(cells).items():
        book.active[place] = value
    for merge in merges:
        book.active.merge_cells(merge)
    return saved(book)


def test_many_cells_in_a_far_corner_are_refused_before_the_sheet_is_loaded(convert):
    far = {f"XFD{1048576 - at}": at for at in range(21)}
    with pytest.raises(FormatError, match="limit of 50,000,000 cells"):
        convert(sheet_with(TABLE, far))


@pytest.mark.parametrize(
    "content",
    [
        xlsx(s=TABLE)[:-30],
        xls(s=TABLE)[:1500],
        edited(
            xlsx(s=TABLE), "xl/worksheets/sheet1.xml", lambda xml: xml[: xml.index(b'<row r="3"')]
        ),
        edited(xlsx(s=TABLE), "xl/worksheets/sheet1.xml", lambda xml: None),
        edited(xlsx(s=TABLE), "xl/workbook.xml", lambda xml: xml[:-9]),
    ],
    ids=range(5),
)
def test_a_damaged_workbook_fails(convert, content):
    with pytest.raises(FormatError, match="damaged or incomplete"):
        convert(content)


def test_other_office_files_are_named(convert):
    def holding(stream):
        old, new = (name.ljust(32, "\0").encode("utf-16-le") for name in ("Workbook", stream))
        return xls(s=TABLE).replace(old, new)

    with pytest.raises(NotDataError, match="a Word document"):
        convert(holding("WordDocument"))
    with pytest.raises(FormatError, match="encrypted"):
        convert(holding("EncryptedPackage"))


SHEET = "xl/worksheets/sheet1.xml"


@pytest.mark.parametrize("place", ["XFD1", "A1048576", "XFD1048576"])
def test_a_stray_cell_far_from_the_table_is_named_and_left_out(convert, place):
    result = convert(sheet_with([["a", "b"], *([at, at] for at in range(99))], {place: "x"}))
    assert result.columns == {name: list(range(99)) for name in "ab"}
    assert place in result.warnings


def with_prefixes(xml):
    return re.sub(rb"<(/?)(\w+[ />])", rb"<\1x:\2", xml).replace(b"xmlns=", b"xmlns:x=")


def moved(parts):
    return {
        name.replace("xl/", "book/").replace("worksheets/", ""): content.replace(
            b"xl/", b"book/"
        ).replace(b"worksheets/", b"")
        for name, content in parts.items()
    }


PACKAGINGS = {
    "outside xl": moved,
    "prefixes": lambda parts: parts | {SHEET: with_prefixes(parts[SHEET])},
    "backslashes": lambda parts: {name.replace("/", "\\"): parts[name] for name in parts},
    "upper case": lambda parts: {name.replace("sheet1", "Sheet1"): parts[name] for name in parts},
    "no places": lambda parts: parts | {SHEET: re.sub(rb' r="\w+"', b"", parts[SHEET])},
    "wrong extent": lambda parts: parts | {SHEET: parts[SHEET].replace(b"A1:B3", b"A1")},
    "single quotes": lambda parts: parts | {SHEET: parts[SHEET].replace(b'"', b"'")},
}


@pytest.mark.parametrize("kind", PACKAGINGS)
def test_the_packaging_of_other_writers_loses_nothing(convert, kind):
    parts = parts_of(xlsx(s=[["day", "n"], [date(1889, 11, 15), 1], [date(2024, 1, 2), "#DIV/0!"]]))
    changed = PACKAGINGS[kind](parts)
    assert changed != parts
    assert convert(make_zip(changed)).columns == {
        "day": [date(1889, 11, 15), date(2024, 1, 2)],
        "n": [1, None],
        "_rescued": [None, '{"n": "#DIV/0!"}'],
    }


def test_the_two_times_of_a_part_may_differ(convert):
    content = bytearray(xlsx(s=TABLE))
    for header in re.finditer(rb"PK\x03\x04", bytes(content)):
        content[header.start() + 10] ^= 1
    assert convert(bytes(content)).columns == COLUMNS


@pytest.mark.parametrize("error", ["ValueError", "OSError"])
@pytest.mark.posix
def test_a_system_that_refuses_the_memory_limit_still_has_one(
    convert, monkeypatch, tmp_path, error
):
    child = tmp_path / "child.py"
    refusal = (
        "import resource\n"
        "def refuse(kind, _):\n"
        f"    if kind == resource.RLIMIT_AS: raise {error}\n"
        "resource.setrlimit = refuse\n"
    )
    child.write_text(refusal + Path(calamine_child.__file__).read_text())
    monkeypatch.setattr(calamine_child, "__file__", str(child))
    assert convert(xlsx(s=["ab", "xy"])).columns == {"a": ["x"], "b": ["y"]}
    monkeypatch.setattr(limits, "_WORKBOOK_MEMORY_ALLOWANCE", 1 << 20)
    with pytest.raises(FormatError, match="memory is past the limit"):
        convert(xlsx(s=[["a"] * 3000, *[[1]] * 3000]))

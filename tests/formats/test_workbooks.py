import io
import json
import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
import xlwt

from ingest.errors import FormatError, NotDataError
from tests.support.builders import make_zip

TABLE = [["id", "code", "price"], [1, "007", 1.5], [2, "NA", 2]]
COLUMNS = {"id": [1, 2], "code": ["007", "NA"], "price": [1.5, 2.0]}
NOON = datetime.fromisoformat("2024-01-31 12:00:00")


def saved(book):
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


def xlsx(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book)


def sheet_with(rows, cells=(), merges=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for place, value in dict(cells).items():
        book.active[place] = value
    for merge in merges:
        book.active.merge_cells(merge)
    return saved(book)


def xls(**sheets):
    book = xlwt.Workbook()
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        for at, row in enumerate(rows):
            for column, value in enumerate(row):
                sheet.write(at, column, value)
    return saved(book)


def edited(content, name, change):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = change(members[name])
    return make_zip({member: data for member, data in members.items() if data is not None})


@pytest.mark.parametrize("make", [xlsx, xls])
def test_a_second_row_of_the_header_is_kept_with_a_warning(convert, make):
    rows = [["uf", "peso"], [None, "kg"], ["AC", 3.1], ["RJ", 2.9], ["SP", 3.4]]
    result = convert(make(s=rows))
    assert result.columns["uf"] == [None, "AC", "RJ", "SP"]
    assert "first row looks like units" in result.warnings


@pytest.mark.parametrize("make", [xlsx, xls])
def test_titles_margins_gaps_and_notes_are_left_out_and_reported(convert, make):
    rows = [
        ["Prices"],
        ["Month:", "May"],
        [],
        TABLE[0],
        TABLE[1],
        [],
        TABLE[2],
        [],
        ["Made by ANP"],
    ]
    result = convert(make(s=[[], *([None, *row] for row in rows)]))
    assert (result.columns, result.types["id"]) == (COLUMNS, "int64")
    assert result.warnings.splitlines() == [
        "Left out 2 rows above the header (rows 2-3): Prices | Month: May "
        "(To choose the header, use --header-row.)",
        "Left out 1 row with no values.",
        "Left out 1 row below the table (row 10): Made by ANP "
        "(To keep that as data, use --keep-footer.)",
    ]


@pytest.mark.parametrize("make", [xlsx, xls])
def test_each_sheet_is_a_table_and_other_sheets_are_named(convert, make):
    result = convert(
        make(
            Notes=[["Exported from SISAB"], ["Exported on 2024-01-31"]],
            A=TABLE,
            Empty=[],
            B=TABLE[:1],
        )
    )
    assert {name: len(table) for name, table in result.tables.items()} == {"A": 2, "B": 0}
    assert "Skipped sheet 'Notes'" in result.warnings
    assert "Skipped sheet 'Empty'" in result.warnings


def test_cells_keep_their_types(convert):
    row = [True, date(2024, 1, 31), NOON, time(1, 2), timedelta(hours=30, seconds=5), 0.1 + 0.7]
    second = [None, None, NOON.date(), None, None, 1e20]
    content = xlsx(s=[[*"abcde", 2024], row, second])
    columns = convert(content).columns
    assert [values[0] for values in columns.values()] == [*row[:4], "30:00:05", 0.1 + 0.7]
    assert (columns["c"][1], columns["2024"][1]) == (NOON.replace(hour=0), 1e20)
    texts = convert(content, types="text").table.to_pylist()[0]
    assert list(texts.values())[:4] == ["true", "2024-01-31", "2024-01-31 12:00:00", "01:02:00"]


def test_placeholders_and_errors_among_numbers_are_rescued(convert):
    result = convert(xlsx(s=[[None, "a", "b"], [None, 1, 1], [None, "-", "A1"], [None, "#N/A", 3]]))
    assert result.columns["a"] == [1, None, None]
    assert [json.loads(text)["a"] for text in result.columns["_rescued"][1:]] == ["-", "#N/A"]
    assert result.columns["b"] == ["1", "A1", "3"]


def test_a_formula_that_was_never_calculated_is_reported(convert):
    assert "no result for 1 formula" in convert(xlsx(s=[["a", "b"], [1, "=A2+1"]])).warnings


def test_a_long_sheet_keeps_every_row(convert, small_groups):
    rows = [[at, at] for at in range(400)]
    result = convert(xlsx(s=[*rows, [400, "x"], ["Source: us"]]), no_header=True)
    assert result.columns == {
        "column_1": list(range(401)),
        "column_2": [*map(str, range(400)), "x"],
    }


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

import json
from datetime import date, datetime, time, timedelta

import pytest

from tests.formats.files import (
    ods,
    xls,
    xlsb,
    xlsx,
)

KINDS = [xlsx, xls, xlsb, ods]
TABLE = [["id", "code", "price"], [1, "007", 1.5], [2, "NA", 2]]


COLUMNS = {"id": [1, 2], "code": ["007", "NA"], "price": [1.5, 2.0]}


NOON = datetime.fromisoformat("2024-01-31 12:00:00")


@pytest.mark.parametrize("make", KINDS)
def test_a_row_of_units_and_a_total_leave_the_numbers_typed(convert, make):
    rows = [["ano", "peso"], [None, "kg"], [2021, 3.1], [2022, 2.9], [2023, 3.4], ["Total", 9.4]]
    result = convert(make(s=rows))
    assert result.columns == {"ano": [2021, 2022, 2023], "peso": [3.1, 2.9, 3.4]}
    assert [finding.code for finding in result.findings] == ["units", "total"]


@pytest.mark.parametrize("make", KINDS)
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
    assert [finding.cause for finding in result.findings] == [
        "Left out 2 rows above the header (rows 2-3): Prices | Month: May.",
        "Left out 1 row with no values.",
        "Left out 1 row below the table (row 10): Made by ANP.",
    ]


@pytest.mark.parametrize("make", KINDS)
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


@pytest.mark.parametrize("make", KINDS)
def test_a_value_merged_downwards_is_in_each_of_its_rows(convert, make):
    rows = [["uf", "city"], ["AC", "Xapuri"], [None, "Feijó"], [None, "Jordão"], [None, "Tefé"]]
    result = convert(make(["B3:B5"], s=[[None], *([None, *row] for row in rows)]))
    assert result.columns["uf"] == ["AC", "AC", "AC", None]
    assert "merged downwards in 2 cells" in result.warnings


def test_an_amount_merged_downwards_is_counted_once(convert):
    rows = [["city", "ano", "sum"], ["Xapuri", 2023, 100], ["Feijó", None, None], ["Tefé", 2024, 5]]
    columns = convert(xlsx(["B2:B3", "C2:C3"], s=rows)).columns
    assert (columns["ano"], columns["sum"]) == ([2023, 2023, 2024], [100, None, 5])


@pytest.mark.parametrize(
    ("rows", "doubts"),
    [
        ([["uf", "a", None, "town", "b"], ["AC", 1, None, "Tefé", 2]], ["other-table"]),
        ([["uf", "a", None, "b", "c"], ["AC", 1, None, 3, 2]], []),
        ([["uf", "a"], ["AC", 1], ["RR", 2], [], ["town", "b"], ["Tefé", 3]], ["other-table"]),
        ([["uf;price;unit"], ["AC;6", "19;kg"], ["RR;4", "59;kg"]], ["dialect"]),
    ],
)
def test_a_sheet_that_is_not_one_table_is_a_doubt(convert, rows, doubts):
    assert convert(xlsx(s=rows)).doubts == doubts


GROUPED = [["City", "Men", None, "Women", None], [None, "Urban", "Rural", "Urban", "Rural"]]
JOINED = ["City", "Men Urban", "Men Rural", "Women Urban", "Women Rural"]
BODY = [["Xapuri", 1, 2, 3, 4], ["Feijó", 5, 6, 7, 8]]


@pytest.mark.parametrize("make", KINDS)
@pytest.mark.parametrize("down", [[], ["A2:A3"]])
def test_header_rows_that_merged_cells_tie_are_joined(convert, make, down):
    result = convert(make(["A1:E1", "B2:C2", "D2:E2", *down], s=[["Census"], *GROUPED, *BODY]))
    assert result.table.to_pylist() == [dict(zip(JOINED, row, strict=True)) for row in BODY]
    assert "Joined rows 2-3" in result.warnings
    assert "--header-row" in result.warnings


def test_years_can_be_the_lower_row_of_a_header(convert):
    rows = [["City", "Cases", None], [None, 2023, 2024], ["Xapuri", 1, 2], ["Feijó", 3, 4]]
    result = convert(xlsx(["A1:A2", "B1:C1"], s=rows))
    assert result.columns == {
        "City": ["Xapuri", "Feijó"],
        "Cases 2023": [1, 3],
        "Cases 2024": [2, 4],
    }


def test_header_row_joins_rows_that_nothing_ties_and_overrules_those_tied(convert):
    assert list(convert(xlsx(s=[*GROUPED, *BODY]), header_row="1-2").columns) == JOINED
    assert convert(xlsx(["B1:C1", "D1:E1"], s=[*GROUPED, *BODY]), header_row="1").facts.rows == 3


@pytest.mark.parametrize("make", KINDS)
def test_a_sheet_of_one_column_is_a_table(convert, make):
    names = ["Rio Branco", "Cruzeiro do Sul", "Xapuri"]
    cities = [["city"], *([name] for name in names)]
    assert convert(make(s=cities)).columns == {"city": names}
    assert list(convert(make(cities=cities, prices=TABLE)).tables) == ["cities", "prices"]

"""No cell is placed by a guess: a line is mended if one reading fits, or is rescued whole."""

import json

import pytest

TOWNS = ["Xapuri", "Boa Vista", "Tefé", "Rio Branco"]


def table(rows=30, end="\n", **changed):
    lines = [
        changed.get(f"row{at}", f"{at},{TOWNS[at % 4]},{TOWNS[at % 3]},{at * 7}")
        for at in range(1, rows + 1)
    ]
    return "\n".join(["id,born,lives,cases", *lines]) + end


def fifth(result):
    return list(result.table.to_pylist()[4].values())


@pytest.mark.parametrize(
    ("line", "cells"),
    [
        ("5,Tefé,,Natal,9", ["5", "Tefé", "Natal", "9"]),
        ('5,"Tefé,"Natal, RN",9', ["5", '"Tefé', "Natal, RN", "9"]),
        ("5,Tefé,Natal,9,,", ["5", "Tefé", "Natal", "9"]),
        ("5,Tefé,Boa\nVista,9", ["5", "Tefé", "Boa\nVista", "9"]),
        ('5,"Tefé,Natal,9\n6,"Tefé",Natal,1', ["5", '"Tefé', "Natal", "9"]),
    ],
)
def test_a_line_with_one_reading_is_mended(convert, small_groups, line, cells):
    result = convert(table(row5=line))
    assert (fifth(result), result.doubts) == (cells, [])
    assert "(line 6)" in result.warnings


@pytest.mark.parametrize(
    "line", ["5,Tefé,9", "5,Tefé,AM,Natal,9", "5Tefé,Natal,9", "5 Tefé Natal 9", '5,a"b,c",9']
)
def test_a_line_with_two_readings_or_none_is_rescued_whole(convert, line):
    result = convert(table(row5=line, row8="8,Tefé,,1", row9="9,,Tefé,1"))
    *cells, rescued = fifth(result)
    assert (cells, json.loads(rescued), result.doubts) == ([None] * 4, {"_line": line}, [])


@pytest.mark.parametrize(("rows", "doubts"), [(199, ["dialect"]), (200, [])])
def test_past_one_line_in_a_hundred_the_dialect_is_in_doubt(convert, rows, doubts):
    assert convert(table(rows, row5="5,Tefé,9", row90="9,Tefé,9")).doubts == doubts


@pytest.mark.parametrize("first", [1, 300])
@pytest.mark.parametrize("end", ["\n", ""])
def test_a_writer_may_omit_the_empty_cells_that_end_a_row(convert, small_groups, first, end):
    short = {f"row{at}": f"{at},Natal" for at in range(400, first, -3)}
    result = convert(table(400, end, **short))
    assert (result.columns["born"].count("Natal"), result.warnings) == (len(short), "")


def test_decimal_commas_without_quotes_are_a_doubt(convert):
    assert convert("town,rate\nTefé,1,5\nNatal,2,25\n").doubts == ["dialect"]


@pytest.mark.parametrize("rows", [0, 3, 400])
@pytest.mark.parametrize("last", ["4", "4,Xap", "4,Xapuri,", "4,Xapuri,Tef"])
def test_a_text_that_ends_within_a_row_is_cut(convert, small_groups, rows, last):
    result = convert(table(rows) + last)
    assert result.doubts == ["cut-row"]
    assert f"line {rows + 2}" in result.warnings


def test_a_last_row_without_its_closing_separator_is_cut(convert):
    assert convert(table(9).replace("\n", ",\n")[:-3]).doubts == ["cut-row"]


@pytest.mark.parametrize("end", ["", "\nFonte: SIM", "\n\nMade by us", "\nFonte: SIM\nministry"])
def test_a_whole_text_needs_no_final_line_end(convert, end):
    result = convert(table(90, end))
    assert (result.facts.rows, result.doubts) == (90, [])


def test_a_servers_error_among_the_rows_is_a_doubt(convert):
    error = "Warning: fgets(): read failed in /srv/export.php on line 12"
    result = convert(table(900, row500=error))
    assert result.doubts == ["error-body"]
    assert "Line 501" in result.warnings

"""What may be misread is a doubt, with its line and its flag. Ordinary files get none."""

import pytest

from ingest.core.errors import FormatError

SHIFTED = "id,name,cpf,note\n1,Ana,111,\n2,Lima, Bia,222,\n3,Caio,333,late\n4,Davi,444,\n"


def stock(rows, separator=",", **changed):
    lines = [changed.get(f"row{at}", f"{at},item {at},{at % 7}") for at in range(1, rows + 1)]
    return "\n".join(["id,item,count", *lines, ""]).replace(",", separator)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SHIFTED, "line 3 does not have the header's 4 cells"),
        (SHIFTED.replace("\n", ",\n"), "line 3 does not have"),
        ("id,name,cpf,note\n2,Lima, Bia,222,\n", "line 2 does not have"),
        ('id,name,cpf\n1,"Ana,111\n2,Bia,222\n3,Caio",333\n', "line 2 has a quote that hides rows"),
        ("id¦name¦cpf\n1¦Ana¦111\n2¦Bia¦222\n", "--delimiter may be '¦'"),
        ("name,cpf\n1,Ana,111\n2,Bia,222\n", "more cells than its header"),
    ],
)
def test_a_file_that_could_leak_a_dropped_value_is_refused(convert, text, cause):
    with pytest.raises(FormatError, match=cause):
        convert(text, drop_columns=["cpf"])


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("last", [12, 40, 900])
def test_rows_between_two_lone_quotes_are_reported(convert, small_groups, separator, last):
    text = stock(900, separator, row11='11,"Best nails,4', **{f"row{last}": f'{last},pipe 2",1'})
    result = convert(text)
    assert result.doubts == ["dialect"]
    assert "whole rows, in 1 row (line 12). If they are rows, use --quote none" in result.warnings
    assert not convert(text, quote='"').doubts
    told = convert(text, quote="none")
    assert (told.facts.rows, told.columns["item"][10], told.warnings) == (900, '"Best nails', "")


@pytest.mark.parametrize(
    ("line", "cells"),
    [
        ('"2","screen 32"","5"', ["2", 'screen 32"', "5"]),
        ('2,"nail,"5"', ["2", '"nail', "5"]),
        ('"2,nail,"5"', ['"2', "nail", "5"]),
    ],
)
def test_a_lone_quote_within_a_line_is_text_and_is_reported(convert, line, cells):
    result = convert(stock(3, row2=line, row3='"3","bolt","6"'))
    assert list(result.table.to_pylist()[1].values()) == cells
    assert "as text in 1 row (line 3)" in result.warnings


def test_a_lone_quote_in_the_header_is_refused_or_reported(convert):
    with pytest.raises(FormatError, match=r"line 1 is never closed.*--quote none"):
        convert('"' + stock(5))
    assert "The header (line 1) has a quote" in convert('"' + stock(5, row3='3,a",1')).warnings


@pytest.mark.parametrize("mark", "~@#^!: ")
@pytest.mark.parametrize("quote", ["", '"'])
def test_an_unusual_separator_is_found(convert, mark, quote):
    rows = [("uf", "city", "n"), *[("AC", f"Town{at}", str(at)) for at in range(6)]]
    text = "".join(mark.join(quote + cell + quote for cell in row) + "\n" for row in rows)
    result = convert(text)
    assert (list(result.columns), result.warnings) == (["uf", "city", "n"], "")


def test_a_separator_that_may_be_within_values_is_a_doubt(convert):
    text = "name middle last\nAna da Silva\nBia de Lima\nCaio dos Reis\n"
    assert convert(text).doubts == ["dialect"]
    assert not convert(text, delimiter="tab").doubts


@pytest.mark.parametrize("mark", "~@,")
@pytest.mark.parametrize("page", ["Report\n{}", "Cases by state\n{}", "{}Fonte: SIM\n"])
def test_a_title_or_a_note_does_not_hide_the_separator(convert, mark, page):
    result = convert(page.format("uf,n\nAC,1\nRR,2\nAP,3\n".replace(",", mark)))
    assert list(result.columns) == ["uf", "n"]


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("code\nk1\nk2|k3\n", ["code"], 2),
        ("icd\nA00\nB01;B02\nC03;C04\nD05;D06\n", ["icd"], 4),
        ("Births by town, 2023\ntown,births\nBelém,4\nMarabá,5\n", ["town", "births"], 2),
        ("Our schools, Pará, 2023\nname,town\nSol,Belém\nLua,Marabá\n", ["name", "town"], 2),
        ("full name, age\nAna,4\nBia,5\nCaio,6\n", ["full name", "age"], 3),
        (
            "Births by town, Pará, 2023\ntown,births\n" + "Belém,4\nMarabá,5\n",
            ["town", "births"],
            2,
        ),
    ],
)
def test_the_right_line_is_the_header(convert, text, names, rows):
    table = convert(text).table
    assert (table.column_names, len(table)) == (names, rows)


def test_a_full_row_with_several_values_is_never_a_footer(convert):
    result = convert("a,b,c,d,e,f\n1,2,3,4,5,6\nNota de empenho: 9,RR,,,,\nx,,,,,\ny,,,,,\n")
    assert (result.facts.rows, result.warnings) == (4, "")


@pytest.mark.parametrize("again", ["id,item,count", '\ufeff"id","item","count"', "ID,Item,Count"])
def test_a_header_that_comes_again_is_left_out_and_reported(convert, again):
    text = stock(4, row3=again)
    result = convert(text)
    assert result.columns["id"] == ["1", "2", "4"]
    assert "comes again (line 4). To keep that as data, use --keep-footer" in result.warnings
    assert convert(text, keep_footer=True).facts.rows == 4


@pytest.mark.parametrize(
    "text",
    [
        '"uf,town"\n"AC,""Rio, Sul"""\n"RR,Cantá"\n',
        'uf,town\n"AC,""Rio, Sul"""\nRR,Cantá\n',
        "'uf','town'\n'AC','Rio, Sul'\n'RR','Cantá'\n",
        "uf~town\nAC~Rio, Sul\nRR~Cantá\n",
        'uf;town\n="AC";Rio, Sul\n"=""RR""";Cantá\n',
    ],
)
def test_other_ways_of_quoting_are_found(convert, text):
    result = convert(text)
    assert result.columns == {"uf": ["AC", "RR"], "town": ["Rio, Sul", "Cantá"]}
    assert not result.doubts


@pytest.mark.parametrize(
    "text",
    [
        stock(50).replace("\n", ",\n"),
        stock(50).replace("\n", ",\n").replace("count,", "count"),
        stock(9, row4='4,"Rua A, 12, fundos\nCentro, Natal, RN\nBrasil",1'),
        stock(9, row4='4,"first line\n\nsecond, and last",1'),
        stock(9, ";", row4='4,"Dear all\r\nsee you",1'),
        stock(9, row4='4,"C:\\files\\",1'),
        "email\nana@a.org\nbia@b.org\ncaio@c.org\ndavi@d.org\n",
        "name\nSilva, Ana\nSouza, Bia\nLima, Caio\nReis, Davi\n",
        'name\n"Silva, Ana"\n"Souza, Bia"\n"Lima, Caio"\n"Reis, Davi"\n',
        stock(9, row9="n/a,item 9,n/a"),
        stock(9, row9="V01,item 9,V011"),
        "rate\n1,5\n2,5\n3,5\n4,5\n",
        "icd\nA00.1\nB20.2\nC34.9\nD50.0\n",
        "day\n2024-01-01\n2024-01-02\n2024-01-03\n2024-01-04\n",
        "cns\n700000000000001\n700000000000002\n700000000000003\n",
    ],
)
def test_an_ordinary_file_gets_no_warning(convert, text):
    assert convert(text).warnings == ""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.core.errors import FormatError, NotDataError

TABLE = "id,code,city\n1,007,NA\n2,,Rio Branco\n3,0000001,Natal\n"
COLUMNS = {
    "id": ["1", "2", "3"],
    "code": ["007", None, "0000001"],
    "city": ["NA", "Rio Branco", "Natal"],
}


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_any_usual_separator_and_line_end(convert, separator, line_end):
    result = convert(TABLE.replace(",", separator).replace("\n", line_end))
    assert (result.columns, result.warnings) == (COLUMNS, "")


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize(
    ("text", "report"),
    [
        ("Report\n" + TABLE, "1 line above the header (line 1): Report"),
        ("Report, by city\n\n" + TABLE, "above the header (line 1)"),
        ("Report,,\n,,\n" + TABLE, "above the header (line 1)"),
        ("Cases, deaths, cities\n\n" + TABLE, "above the header (line 1)"),
        ("Exported by,Ana\nDate,2024-01-31\nRows,3\n\n" + TABLE, "(lines 1-3)"),
        ("Period:,2024,\n" + TABLE, "(line 1)"),
        ("# made by x, y, z\n" + TABLE, "(line 1)"),
        (",Place,\n" + TABLE, "(line 1): Place"),
        ("sep=,\n" + TABLE, "(line 1)"),
        ("\n\n" + TABLE, ""),
        (
            TABLE + "Fonte: SIM, SINASC\nDados sujeitos a revisão\n",
            "2 lines below the table (lines 5-6)",
        ),
        (TABLE + ",,\nDados de 2024,,\n", "below the table (line 6): Dados de 2024"),
        (TABLE + "\n(3 rows)\n", "(line 6)"),
        (TABLE + ",,\n\n  \n", "3 rows with no values (lines 5, 6, 7)"),
        (TABLE.replace("NA\n", "NA\n\n"), "1 row with no values (line 3)"),
        (TABLE.replace("\n", ",\n"), ""),
        (TABLE.replace("\n", ",,\n", 1), ""),
        (TABLE.replace("Natal", "Natal,,"), "fit the columns in only one way (line 4)"),
        ("," + TABLE.replace("\n", "\n,")[:-1], ""),
        (TABLE.replace(",", ", "), "the space after each separator"),
        (TABLE.replace(",", ", ").replace(" NA", '"NA"'), "the space after each separator"),
        (TABLE.replace("code", " code "), ""),
        (TABLE.replace("007", '"007" ')[:-1], ""),
        (TABLE + "\x1a", ""),
    ],
)
def test_what_surrounds_the_table_is_left_out_and_reported(convert, separator, text, report):
    result = convert(text.replace(",", separator))
    assert result.columns == COLUMNS
    assert report in result.warnings
    assert bool(report) == bool(result.warnings)


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("a;b\n1,5;2,5\n3,5;4,5", {"a": ["1,5", "3,5"], "b": ["2,5", "4,5"]}),
        ("a;b, c\nx;1,5", {"a": ["x"], "b, c": ["1,5"]}),
        ('a,b\n"x;y;z",1\n"p;q;r",2', {"a": ["x;y;z", "p;q;r"], "b": ["1", "2"]}),
        ("valor\n1,5\n2,5\n3,5", {"valor": ["1,5", "2,5", "3,5"]}),
        ("nome\nSilva, Ana\nSouza, Bia\nCaio", {"nome": ["Silva, Ana", "Souza, Bia", "Caio"]}),
        ("tags\na\nb|c\nd\ne", {"tags": ["a", "b|c", "d", "e"]}),
        ('code\n007\n""\n008', {"code": ["007", None, "008"]}),
        ("Some codes\n\ncode\n007\n008", {"code": ["007", "008"]}),
        (",v\n0,5\n1,6", {"column_1": ["0", "1"], "v": ["5", "6"]}),
        ("#id,v\n1,x", {"#id": ["1"], "v": ["x"]}),
        ("Cases\nuf;2019;2020\nAC;1;2", {"uf": ["AC"], "2019": ["1"], "2020": ["2"]}),
        ("a,b\nx,\ny,\nSão Paulo,", {"a": ["x", "y", "São Paulo"], "b": [None] * 3}),
        ("a,b,\nx,y,z\np,q,r", {"a": ["x", "p"], "b": ["y", "q"], "column_3": ["z", "r"]}),
        ("a,b\n\nx,y\n\np,q", {"a": ["x", "p"], "b": ["y", "q"]}),
        ("a,b\n x , \n", {"a": [" x "], "b": [" "]}),
        ('"a","b"\n"x, y", z', {"a": ["x, y"], "b": [" z"]}),
        ("R$, mil\n1\n2", {"R$, mil": ["1", "2"]}),
        (
            "a,b\n1,x\n* very good,\n,Obs: none",
            {"a": ["1", "* very good", None], "b": ["x", None, "Obs: none"]},
        ),
        ("a,b\n", {"a": [], "b": []}),
        ("a", {"a": []}),
        ("[a],[b]\n1,2", {"[a]": ["1"], "[b]": ["2"]}),
        ('a,b\n5" pipe,"say ""hi"""', {"a": ['5" pipe'], "b": ['say "hi"']}),
        ('a,b\n"x "y" z","w" v\n1,2', {"a": ['x "y" z', "1"], "b": ['"w" v', "2"]}),
    ],
)
def test_look_alikes_are_read_as_written(convert, text, columns):
    assert convert(text).columns == columns


@pytest.mark.parametrize("first", ["AM,,", "AM,NA,49", "AM,3.0,49"])
def test_a_first_row_with_gaps_is_not_taken_for_units(convert, first):
    assert not convert(f"uf,peso,altura\n{first}\nAC,3.1,50\nRJ,2.9,48\nSP,3.4,51\n").warnings


@pytest.mark.parametrize(
    ("text", "line"), [('a,b\n1,2\n3,"cut', 3), ('a,b\n1,"open\nmore\n', 2), ('"a,b\n1,2', 1)]
)
def test_a_quote_that_never_closes_is_refused_with_its_line(convert, text, line):
    with pytest.raises(FormatError, match=f"line {line} is never closed"):
        convert(text)


def test_a_file_without_a_header_is_held_and_can_be_read(convert):
    text = '"0111301";"Arroz";""\n"0111302";"Milho";""\n'
    assert convert(text).doubts == ["header"]
    assert convert(text, no_header=True).columns == {
        "column_1": ["0111301", "0111302"],
        "column_2": ["Arroz", "Milho"],
        "column_3": [None, None],
    }


@pytest.mark.parametrize(
    ("name", "separator"), [("~", "~"), ("tab", "\t"), ("\\t", "\t"), (" ", " ")]
)
def test_a_named_delimiter_is_obeyed(convert, name, separator):
    assert convert(f"a,b{separator}c\n1,2{separator}3", delimiter=name).columns["a,b"] == ["1,2"]


@pytest.mark.parametrize(
    "text",
    [
        "Monthly files of the ministry",
        "About this data set.\n\nIt is updated every month by the ministry.\n",
        "This folder holds the monthly files, one per state.\nAsk the ministry for more.\n",
    ],
)
def test_prose_is_not_a_table(convert, text):
    with pytest.raises(NotDataError, match="plain text"):
        convert(text, name="notes.txt")
    with pytest.raises(FormatError) as caught:
        convert(text, name="data.csv")
    assert caught.type is FormatError


def test_a_cell_of_megabytes_is_read(convert):
    shape = "1 2,\n" * 600_000
    assert convert(f'id,shape\n1,"{shape}"\n2,x').columns == {
        "id": ["1", "2"],
        "shape": [shape, "x"],
    }


def test_lines_are_counted_across_reads_and_row_groups(convert, small_groups):
    text = "a;b\r\n" + "".join(f'{at};"x\r\ny"\r\n' for at in range(2000))
    result = convert(text + "3;4;5;6\r\n1;2\r\n\r\nFonte: x\r\n")
    assert result.columns["a"] == [*map(str, range(2000)), None, "1"]
    assert "(line 4002)" in result.warnings
    assert "(line 4005)" in result.warnings


@settings(max_examples=150)
@given(
    rows=st.lists(
        st.lists(st.text('ab é,;|\t"\r\n', max_size=12), min_size=2, max_size=2), max_size=9
    ),
    copies=st.sampled_from([1, 40]),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_random_tables_round_trip(convert, small_groups, rows, copies, separator, quoting):
    rows = [[str(at), *row] for at, row in enumerate(rows * copies)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([["id", "x", "y"], *rows])
    table = convert(text.getvalue()).table
    assert [[cell or "" for cell in row.values()] for row in table.to_pylist()] == rows

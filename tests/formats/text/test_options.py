"""Every guess about a separated text can be overruled."""

import pytest

import ingest
from ingest.core.errors import FormatError, UsageError

TABLE = "uf,n\nAC,1\nRR,2\n"
COLUMNS = {"uf": ["AC", "RR"], "n": ["1", "2"]}


@pytest.mark.parametrize(
    ("text", "options", "columns"),
    [
        ("x,y\n" + TABLE, {"header_row": 2}, COLUMNS),
        ('An "open title\n\n' + TABLE, {"header_row": 3}, COLUMNS),
        (
            "uf,cases,\n,2023,2024\nAC,1,2\n",
            {"header_row": "1-2"},
            {"uf": ["AC"], "cases 2023": ["1"], "cases 2024": ["2"]},
        ),
        (
            TABLE + "Fonte: SIM,\n",
            {"keep_footer": True},
            {"uf": ["AC", "RR", "Fonte: SIM"], "n": ["1", "2", None]},
        ),
        ("a,b\n'x,y','it''s'\n", {"quote": "'"}, {"a": ["x,y"], "b": ["it's"]}),
        ('a,b\n"x,y\n', {"quote": "none"}, {"a": ['"x'], "b": ["y"]}),
        ('a,b\nx\\,y,"\\"z\\\\"\n', {"escape": "\\"}, {"a": ["x,y"], "b": ['"z\\']}),
        ("a, b\n1, 2\n", {"delimiter": ",", "quote": '"'}, {"a": ["1"], "b": [" 2"]}),
        ("AC,1\nRR,2\n", {"no_header": True, "column_names": "uf,n"}, COLUMNS),
        ("AC,1\nRR,2\n", {"column_names": "uf,n"}, COLUMNS),
        ("state,count\nAC,1\nRR,2\n", {"column_names": "uf,n"}, COLUMNS),
        ('["a"],b\n1,2\n', {"format": "csv"}, {'["a"]': ["1"], "b": ["2"]}),
    ],
)
def test_an_option_is_obeyed(convert, text, options, columns):
    assert convert(text, **options).columns == columns


@pytest.mark.parametrize(
    ("text", "flag"),
    [
        ("Cases by state\n" + TABLE, "--header-row"),
        (TABLE + "Fonte: SIM\n", "--keep-footer"),
        ("10,1\n20,2\n", "--no-header"),
        (TABLE.replace(",", ", "), "--delimiter and --quote"),
        ('a,b\n1,"x \\"y\\", z"\n', "--escape"),
        ("a,b\n'x','y'\n'p','q'\n", "--quote"),
    ],
)
def test_a_warning_about_a_guess_names_its_flag(convert, text, flag):
    assert flag in convert(text).warnings


def test_with_a_delimiter_a_padded_column_is_not_taken_for_fixed_width(convert):
    assert convert("01  AC\n02  RR\n", delimiter=",", no_header=True).facts.rows == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"header_row": 9}, "no header at line 9"),
        ({"column_names": "a,b,c"}, "2 columns, but --column-names gives 3"),
        ({"column_names": "a"}, "2 columns, but --column-names gives 1"),
    ],
)
def test_an_option_that_does_not_fit_the_file_is_refused(convert, options, message):
    with pytest.raises(FormatError, match=message):
        convert(TABLE, **options)


@pytest.mark.parametrize(
    ("options", "flag"),
    [
        ({"header_row": "0"}, "--header-row"),
        ({"header_row": "3-2"}, "--header-row"),
        ({"header_row": 1, "no_header": True}, "--no-header and --header-row"),
        ({"quote": "ab"}, "--quote"),
        ({"escape": "n"}, "--escape"),
        ({"quote": ";", "delimiter": ";"}, "--delimiter"),
        ({"column_names": "a,A"}, "--column-names"),
        ({"format": "cvs"}, "not a format"),
    ],
)
def test_a_meaningless_option_is_refused(tmp_path, options, flag):
    (tmp_path / "in.csv").write_text(TABLE)
    with pytest.raises(UsageError, match=flag):
        ingest.convert(tmp_path / "in.csv", tmp_path / "out.parquet", **options)


def test_an_option_that_the_format_has_no_use_for_is_reported(convert):
    assert "--quote does not apply" in convert('[{"a": 1}]', quote="none").warnings

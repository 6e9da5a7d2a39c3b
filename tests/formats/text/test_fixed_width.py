import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.core.errors import FormatError, UsageError
from ingest.formats.text.layout import load_layout
from tests.support.builders import make_zip

LAYOUT = "name,start,width\nyear,1,4\ntown,5,10\nsex,15,1\nincome,16,6\n"
LINES = "2023São Luís  1  1500\n2023Natal     2      \n2024 Macapá    000320\n"
COLUMNS = {
    "year": ["2023", "2023", "2024"],
    "town": ["São Luís", "Natal", "Macapá"],
    "sex": ["1", "2", None],
    "income": ["1500", None, "000320"],
}
SAS = """/* Leitura; os pesos @ fim */
data pessoas;
infile "C:\\dados\\pessoas.txt" lrecl=21 missover;
input
@0001 year   $4.   /* Ano de referência */
@0005 town   $CHAR10.  /* Nome d'origem; "sede" */
@0015 sex    $1.
@0016 income  6.
;
run;
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_cells_are_trimmed_text_in_any_encoding(convert, encoding, end):
    result = convert(LINES.replace("\n", end).encode(encoding), layout=LAYOUT)
    assert (result.columns, result.warnings) == (COLUMNS, "")


def test_utf_8_that_was_padded_by_bytes_is_cut_by_bytes(convert):
    text = LINES.replace("Luís  ", "Luís").replace("Macapá ", "Macapá")
    assert convert(text, layout=LAYOUT).columns == COLUMNS


@pytest.mark.parametrize(
    "content",
    [
        SAS.encode("cp1252"),
        SAS.replace("\n", "\r\n").encode("utf-16"),
        LAYOUT.replace(",", ";").encode("utf-8-sig"),
        b"Width,Label,Name,Start\n4,x,year,1\n10,x,town,5\n\n1,x,sex,15\n6,x,income,16",
        LAYOUT.partition("\n")[2].encode(),
    ],
)
def test_every_form_of_a_layout_is_stored_as_the_same_text(tmp_path, content):
    (tmp_path / "layout").write_bytes(content)
    assert load_layout(tmp_path / "layout") == LAYOUT


@pytest.mark.parametrize("content", ["", "a,0,3", "a,1", "a,1,x", "input @1 a;", "a,1,999999999"])
def test_a_layout_that_cannot_be_followed_is_refused(tmp_path, content):
    (tmp_path / "layout").write_text(content)
    with pytest.raises(UsageError, match="The layout"):
        load_layout(tmp_path / "layout")


def test_lines_of_another_length_are_reported_and_nothing_is_lost(convert):
    text = LINES + "2024Belém\n\n2024Rio Branco1  1500late\n" + LINES
    result = convert(text, layout=LAYOUT)
    assert result.columns["_rescued"][4] == '{"_extra": "late"}'
    for report in ("few characters in 1 row (line 4)", "values (line 5)", "_rescued (line 6)"):
        assert report in result.warnings
    with pytest.raises(FormatError, match="line 4 does not have 21 characters"):
        convert(text, layout=LAYOUT, drop_columns=["town"])


def test_a_layout_may_name_only_some_columns(convert):
    result = convert(LINES, layout="sex,15,1\nyear,1,4")
    assert result.columns == {name: COLUMNS[name] for name in ("sex", "year")}
    assert "Left out positions 16-21" in result.warnings


def test_types_and_a_header_row_apply(convert):
    text = "Survey\nyear town sex income\n" + LINES
    result = convert(text, layout=LAYOUT, header_row=2, column_types={"income": "integer"})
    assert result.columns == {**COLUMNS, "income": [1500, None, 320]}
    assert result.warnings == "Left out 1 line above the header."


@pytest.mark.parametrize("cut", range(2, 21))
def test_a_file_cut_within_a_line_is_refused(convert, cut):
    with pytest.raises(FormatError, match="ends within line 3"):
        convert(LINES[:-cut], layout=LAYOUT)


def test_a_text_that_is_far_from_the_layout_is_refused(convert):
    with pytest.raises(FormatError, match="at most 9 characters, but the --layout has 21"):
        convert("Forbidden\n", layout=LAYOUT)
    assert convert("2024Natal\n", layout=LAYOUT, format="fixed").columns["town"] == ["Natal"]


def test_in_an_archive_the_layout_is_only_for_the_members_that_it_fits(convert):
    members = {
        "people.txt.gz": gzip.compress(LINES.encode()),
        "input.sas": SAS.encode(),
        "towns.csv": b"code,name\n1,Natal\n",
    }
    tables = convert(make_zip(members), layout=LAYOUT).tables
    assert {name: table.to_pydict() for name, table in tables.items()} == {
        "people": COLUMNS,
        "towns": {"code": ["1"], "name": ["Natal"]},
    }


@pytest.mark.parametrize(
    "text",
    [
        LINES,
        "20231100A\n20231200B  7\n20241300CD   1\n",
        "202311000123456\n202312000654321\n202413000111111\n",
    ],
)
def test_without_a_layout_the_file_is_named_for_what_it_is(convert, text):
    with pytest.raises(FormatError, match=r"fixed-width text.*--layout"):
        convert(text)


@settings(max_examples=40)
@given(
    rows=st.lists(st.lists(st.text('aç1 ,"', max_size=9), min_size=3, max_size=3), max_size=5),
    encoding=st.sampled_from(["utf-8", "cp1252"]),
)
def test_random_records_round_trip(convert, small_groups, rows, encoding):
    rows = [[str(at), *row] for at, row in enumerate([["a", "b", "c"], *rows] * 60)]
    text = "".join("".join(cell.ljust(9) for cell in row) + "\n" for row in rows)
    layout = "".join(f"c{at},{9 * at + 1},9\n" for at in range(4))
    table = convert(text.encode(encoding), layout=layout, encoding=encoding).table
    found = [[cell or "" for cell in row.values()] for row in table.to_pylist()]
    assert found == [[cell.strip() for cell in row] for row in rows]


def test_the_decimals_of_a_sas_program_are_applied(convert, tmp_path):
    (program := tmp_path / "input.sas").write_text("input @1 UF $2.1 @3 PESO 5.2 @8 N 2.;")
    text = "011234507\n02    507\n03-001207\n04 1.5 07\n05    .07\n"
    columns = convert(text, layout=load_layout(program)).columns
    assert columns["PESO"] == [123.45, 0.05, -0.12, 1.5, None]
    assert (columns["UF"][0], columns["N"][0]) == ("01", "07")

"""HTML and XML 2003 under the name of a workbook."""

from contextlib import suppress
from datetime import date, datetime, time
from html import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.core.errors import FormatError, NotDataError

ROWS = [["cnes", "nome"], ["0012345", "São João"], ["0054321", "A & B"]]
COLUMNS = {"cnes": ["0012345", "0054321"], "nome": ["São João", "A & B"]}


def table(rows, cell="<td>{}</td>", row="<tr>{}</tr>\n"):
    lines = (row.format("".join(cell.format(escape(one)) for one in cells)) for cells in rows)
    return f"<table>{''.join(lines)}</table>"


def book(*sheets, styles=""):
    space = "urn:schemas-microsoft-com:office:spreadsheet"
    start = f'<?xml version="1.0"?>\n<Workbook xmlns="{space}" xmlns:ss="{space}">'
    return f"{start}<Styles>{styles}</Styles>{''.join(sheets)}</Workbook>"


def sheet(rows, name="s", more=""):
    lines = "".join(f"<Row>{''.join(cells)}</Row>" for cells in rows)
    return f'<Worksheet ss:Name="{name}"><Table>{lines}</Table>{more}</Worksheet>'


def cell(text, kind="String", attributes="", more=""):
    return f'<Cell {attributes}><Data ss:Type="{kind}">{text}</Data>{more}</Cell>'


def xml(rows):
    return book(sheet([[cell(escape(one)) for one in cells] for cells in rows]))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        table(ROWS),
        table(ROWS, "<TD><b>&nbsp;{}\n</b>", "<TR>{}"),
        f"<html><title>SIS</title><script>x='<td>'</script><h1>Os leitos</h1>{table(ROWS)}",
        f"<table><tr><td>{table(ROWS)}</td></tr></table>",
        xml(ROWS),
        "\r\n" + xml(ROWS),
    ],
    ids=range(6),
)
def test_an_export_is_read_as_a_sheet(convert, text, encoding):
    result = convert(text.encode(encoding), name="download")
    assert (result.columns, result.doubts) == (COLUMNS, [])


def test_the_name_tells_an_export_whose_table_starts_late(convert):
    text = f"<html><style>{' ' * 5000}</style>{table(ROWS)}</html>"
    assert convert(text, name="a.xls").columns == COLUMNS
    assert convert(text, name="a.html", format="html").columns == COLUMNS
    with pytest.raises(NotDataError):
        convert(table(ROWS), name="about.html")


def test_spanning_cells_keep_the_others_in_their_columns(convert):
    text = (
        "<table><tr><th rowspan=2>uf<th colspan=2>casos<tr><th>masc<th>fem"
        "<tr><td rowspan=2>AC<td>1<td>2<tr><td>5<td>7</table>"
    )
    assert convert(text).columns == {
        "uf": ["AC", "AC"],
        "casos masc": ["1", "5"],
        "casos fem": ["2", "7"],
    }


@pytest.mark.parametrize(
    "text",
    [
        table([["Código", "Mensagem"], ["500", "Erro interno"]]),
        table([["Aviso", "Data"], ["Sua sessão expirou", "hoje"]]),
        "<html><h1>Sistema em manutenção</h1>" + table(ROWS),
        table([["Volte amanhã"], ["Obrigado"]]),
        table(ROWS * 9, "<td><a href=x>{}</a>"),
        "<html><input type=password>" + table(ROWS * 9),
        table(ROWS * 9)[:-20],
        table(ROWS * 9) + "<br /><b>Fatal error</b>: out of time in <b>a.php</b> on line <b>3</b>",
        table(ROWS).replace("São João", table(ROWS)),
        "<table><tr><td colspan=999999>a",
        xml(ROWS)[:-15],
        xml(ROWS).replace("\n<Work", '<!DOCTYPE x [<!ENTITY a "b">]><Work'),
    ],
    ids=range(12),
)
def test_a_page_or_a_cut_export_fails(convert, text):
    with pytest.raises(FormatError) as caught:
        convert(text, name="a.xls")
    assert caught.type is FormatError


def test_xml_keeps_types_places_and_hidden_sheets(convert):
    comment = "<Comment><Data>note</Data></Comment>"
    values = [
        cell("1.5", "Number", more=comment),
        cell("2024-01-31T00:00:00.000", "DateTime", 'ss:Index="3"'),
        cell("2024-01-31T10:30:00.000", "DateTime"),
        cell("1899-12-31T10:30:00.000", "DateTime"),
        cell("1", "Boolean"),
        cell("1001000", "Number", 'ss:StyleID="cep"'),
        cell("007", "Number"),
        cell("<B>x</B>y"),
    ]
    rows = [[cell(name) for name in "abcdefghi"], values]
    hidden = "<WorksheetOptions><Visible>SheetHidden</Visible></WorksheetOptions>"
    style = '<Style ss:ID="cep"><NumberFormat ss:Format="00000000"/></Style>'
    result = convert(book(sheet(rows), sheet(rows, "draft", hidden), styles=style))
    moment = datetime.fromisoformat("2024-01-31T10:30")
    expected = [1.5, None, date(2024, 1, 31), moment, time(10, 30), True, "01001000", "007", "xy"]
    assert list(result.tables["s"].to_pylist()[0].values()) == expected
    assert result.aside == ["draft"]


WORDS = st.text("xyzçã<>&\"';,", min_size=1, max_size=9)


@settings(max_examples=60)
@given(
    rows=st.lists(st.tuples(WORDS, st.integers(0, 99).map("0{}".format), WORDS), min_size=2),
    write=st.sampled_from([table, lambda rows: table(rows, "<td>{}", "<tr>{}"), xml]),
    cut=st.integers(1, 400),
)
def test_an_export_gives_its_table_back_and_no_start_of_it_gives_one(
    convert, small_groups, rows, write, cut
):
    text = write([["name", "code", "kind"], *rows * 9])
    found = convert(text, name="a.xls", keep_footer=True).table.to_pylist()
    assert [tuple(row.values()) for row in found] == rows * 9
    with pytest.raises(FormatError):
        convert(text[:-cut], name="a.xls")


PIECES = [
    *("<table>", "</table>", "<tr>", "</tr>", "<td>", "</td>", "<br>", "<script>", "</script>"),
    *("<!--", "-->", "<![x[", "a", "1", "&#0;"),
    *[
        "<table>",
        "</table>",
        "<tr>",
        "</tr>",
        "<td>",
        "</td>",
        "<br>",
        "<script>",
        "</script>",
        "<!--",
        "-->",
        "<![x[",
        "a",
        "1",
        "&#0;",
    ],
    *[
        "<td rowspan=3>",
        "<td colspan=2>",
        "<Row>",
        '<Row ss:Index="2">',
        "</Row>",
        cell("1", "Number"),
    ],
    *[cell("x", "DateTime", 'ss:MergeDown="1"'), cell("a", attributes='ss:Index="2"'), "<Cell/>"],
]


@settings(max_examples=150)
@given(text=st.lists(st.sampled_from(PIECES), max_size=25).map("".join), is_xml=st.booleans())
def test_any_markup_gives_a_table_or_a_refusal(convert, text, is_xml):
    content = book(sheet([[text]])) if is_xml else f"<table><tr><td>a<td>b<tr>{text}</table>"
    with suppress(FormatError):
        assert convert(content, name="a.xls").facts.columns


@pytest.mark.parametrize("end", ["<", "</b", "<table cla"])
def test_an_export_cut_within_a_tag_after_its_table_is_refused(convert, end):
    with pytest.raises(FormatError, match="middle of an HTML tag"):
        convert(f"<html><body>{table(ROWS)}{end}", name="a.xls")

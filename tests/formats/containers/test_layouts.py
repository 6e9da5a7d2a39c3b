import pytest

from tests.support.builders import make_zip

LAYOUT = b"Coluna,Tamanho,Inicio,Fim,Tipo\r\nCO,2,1,2,CHAR\r\nNOME,6,3,8,VARCHAR2\r\n"
TEXT = "01Ações \r\n02a,b   \r\n".encode("cp1252")
COLUMNS = {"CO": ["01", "02"], "NOME": ["Ações", "a,b"]}


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("tb_layout.txt", LAYOUT),
        ("Leiaute_TB.csv", "Variável;Posição inicial;Posição final\nCO;1;2\nNOME;3;8\n".encode()),
        ("input_2024.sas", b"input\n@1 CO $2.\n@3 NOME $6.\n;"),
    ],
)
def test_a_text_is_read_by_the_layout_beside_it(convert, name, layout):
    result = convert(make_zip({name: layout, "tb.txt": TEXT, "versao": b"202401"}))
    assert (result.columns, result.doubts) == (COLUMNS, [])


def test_each_text_has_its_own_layout_and_no_layout_is_a_table(convert):
    members = {
        "a.txt": TEXT,
        "b.txt": b"",
        "c.txt": b"x;y\n1;2\n3;4\n",
        "layout.txt": b"a\n" + LAYOUT,
    }
    result = convert(make_zip(members | {f"{name}_layout.txt": LAYOUT for name in "abc"}))
    tables = {name: table.to_pydict() for name, table in result.tables.items()}
    assert tables == {
        "a": COLUMNS,
        "b": {"CO": [], "NOME": []},
        "c": {"x": ["1", "3"], "y": ["2", "4"]},
    }
    assert result.doubts == []


def test_a_text_that_its_layout_does_not_fit_is_a_doubt(convert):
    members = {"a.txt": TEXT, "b.txt": b"0123456789\n" * 3}
    result = convert(make_zip(members | {f"{name}_layout.txt": LAYOUT for name in "ab"}))
    assert (result.columns, result.doubts) == (COLUMNS, ["bad-member"])

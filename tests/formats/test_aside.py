"""Which tables of an archive or a workbook are rows of its dataset."""

import io
import json
from datetime import date

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ingest.core.options import ConvertOptions
from ingest.formats.conversion import Input, convert_files
from tests.formats.files import parquet, saved, xlsx
from tests.support.builders import make_zip


def csv(*rows, header="uf;casos"):
    return "\n".join([header, *rows, ""]).encode()


AC, RR, AP = "AC;10", "RR;7", "AP;3"
DICTIONARY = csv("uf;Sigla", "casos;Quantos", header="campo;descricao")


@pytest.mark.parametrize(
    ("members", "aside"),
    [
        ({"v_AC": [AC, AC], "v_BRASIL": [RR, AC, AC], "v_RR": [RR]}, ["v_AC", "v_RR"]),
        ({"v_AC": [AC], "v_BRASIL": [AC, AP], "v_RR": [RR]}, ["v_AC"]),
        ({"v": [AC, RR, AP], "v_AC": [AC]}, ["v_AC"]),
        ({"x": [AC], "y": [AP, RR], "z": [RR, AC, AP], "w": ["SP;1"]}, ["x", "y"]),
        ({"a_all": [AC], "a_1": [AC], "b_all": [RR, AP], "b_1": [RR]}, ["a_1", "b_1"]),
        ({"2024": [AC, RR], "latest": [AC, RR], "2023": [AC]}, ["latest"]),
        ({"jan": [AC, RR], "feb": [AC, RR], "mar": [AC, RR]}, []),
        ({"jan": [AC], "feb": [AC, RR], "mar": [AC, RR, AP]}, []),
        ({"2023/casos": [AC], "2024/casos": [AC], "24-01-24": [AC], "24-01-01": [AC]}, []),
        ({"v_AC": [AC], "v_BR": ["BR;5"], "v_RR": [RR]}, []),
    ],
)
def test_rows_count_once_but_snapshots_stay(convert, members, aside):
    result = convert(make_zip({f"{name}.csv": csv(*rows) for name, rows in members.items()}))
    assert (result.aside, result.doubts) == (aside, [])


@pytest.mark.parametrize(
    "members",
    [
        {"v_AC.csv": csv(AC), "v_RR.csv": csv(RR), "v_BRASIL.csv": csv("AC;11", "RR;8")},
        {"v_AC.csv": csv(AC, "AC;1"), "v_BRASIL.csv": csv(AC, RR, AP)},
        {"casos.csv": csv(AC, RR), "casos.json": b'[{"uf":"AC","casos":10},{"uf":"RR"}]'},
        {"casos.csv": csv(AC), "casos.json": b'[{"estado": "AC", "n": 10}]'},
    ],
)
def test_what_looks_repeated_but_differs_is_a_doubt_and_stays(convert, members):
    result = convert(make_zip(members))
    assert (result.aside, result.doubts) == ([], ["doubled"])


def test_twins_are_known_however_each_format_spells_its_values(convert):
    members = {
        "json/casos.json": json.dumps([{"DIA": "2024-01-31", "Taxa": 1.5, "UF": ""}]).encode(),
        "casos.xlsx": xlsx(s=[["dia", "taxa", "uf"], [date(2024, 1, 31), 1.5]]),
        "casos_csv.zip": make_zip({"casos.csv": csv("31/01/2024;1,50;", header="dia;taxa;uf")}),
    }
    result = convert(make_zip(members))
    assert (result.aside, result.doubts) == (["json_casos", "casos_s"], [])


@pytest.mark.parametrize(
    ("name", "content", "is_aside"),
    [
        ("Dicionário de dados.csv", csv("a;b", header="nome;texto"), True),
        ("anexo.csv", DICTIONARY, True),
        ("metadados.csv", csv("uf;2", "casos;5", header="nome;bytes"), True),
        ("notas.csv", csv("X;Valor em sigilo", header="sinal;sentido"), True),
        ("notas.csv", csv("Ana de Souza;9", "Rui de Melo;7", header="aluno;nota"), False),
        ("metadata.csv", csv("a1;AC", "a2;RR", header="amostra;uf"), False),
        ("longo.csv", csv(*["uf;a", "casos;b"] * 3, header="variavel;tipo"), False),
        ("dados_e_dicionario/obitos.csv", csv("AC;1", header="uf;obitos"), False),
    ],
)
def test_documentation_is_set_aside_and_data_of_the_same_name_is_not(
    convert, name, content, is_aside
):
    result = convert(make_zip({"casos.csv": csv(AC, RR), name: content}))
    assert result.aside == list(result.tables)[1:] * is_aside


def test_documentation_alone_is_the_data(convert):
    assert convert(make_zip({"dicionario_a.csv": DICTIONARY, "leiame.csv": csv(AC)})).aside == []


def workbook(first):
    book = openpyxl.load_workbook(io.BytesIO(xlsx(shown=first, draft=[["uf", "NU_CPF"], "AB"])))
    book["draft"].sheet_state = "hidden"
    return saved(book)


def test_a_hidden_sheet_is_set_aside_unless_it_is_the_only_data(convert):
    assert convert(workbook([["uf", "n"], ["AC", 1]])).aside == ["draft"]
    assert convert(workbook([["uf", "n"]])).aside == []
    assert convert(workbook([["uf", "n"], ["AC", 1]]), tables="draft").aside == []


def test_a_table_that_is_set_aside_can_still_leak(convert):
    result = convert(workbook([["uf", "n"], ["AC", 1]]), drop_columns=["cpf"])
    assert (result.aside, result.doubts) == (["draft"], ["looks-dropped"])


def test_the_footer_of_a_table_that_is_set_aside_says_so(tmp_path):
    table = pa.table(
        {
            "a": pa.array([1], pa.uint8()),
            "b": [[{"c": "x"}]],
            "d": pa.array(["x"], pa.large_string()),
        }
    )
    source = tmp_path / "[a].zip"
    source.write_bytes(make_zip({"a.parquet": parquet(table), "latest.parquet": parquet(table)}))
    (folder := tmp_path / "[out]").mkdir()
    done = convert_files(
        [Input(source, "a")], folder, ConvertOptions(), lambda one: {"aside": str(one.aside)}
    )
    assert [pq.read_metadata(path).metadata[b"aside"] for _, path in done.outputs] == [
        b"False",
        b"True",
    ]
    assert [pq.ParquetFile(path).read() for _, path in done.outputs] == [table, table]

import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ingest.formats.columns.dropping import looks_like
from tests.support.builders import make_zip

SECRET = "11144477735"
PERSON = {"CPF": SECRET, "age": 7}


def parquet(column):
    buffer = io.BytesIO()
    pq.write_table(pa.table({"id": [1], "who": column}), buffer)
    return buffer.getvalue()


def in_csv(text):
    return 'id,who\n1,"{}"\n'.format(text.replace('"', '""'))


@pytest.mark.parametrize(
    ("content", "kept"),
    [
        (json.dumps([{"id": 1, "who": PERSON}]), {"age": 7}),
        (json.dumps([{"id": 1, "who": [{"a": [PERSON]}]}]), [{"a": [{"age": 7}]}]),
        (json.dumps([{"id": 1, "who": {"a": json.dumps(PERSON)}}]), {"a": '{"age":7}'}),
        (in_csv(json.dumps(PERSON).replace("C", "\\u0043")), {"age": 7}),
        (parquet([[PERSON]]), [{"age": 7}]),
        (parquet([json.dumps(PERSON)]), {"age": 7}),
        (parquet(pa.array([[("cpf", SECRET)]], pa.map_(pa.string(), pa.string()))), {}),
    ],
    ids=range(7),
)
def test_a_key_is_dropped_at_any_depth(convert, content, kept):
    result = convert(content, drop_columns=["cpf"])
    assert json.loads(result.columns["who"][0]) == kept
    assert result.findings == []


def test_a_path_drops_one_key_of_that_name(convert):
    content = json.dumps([{"a": {"id": 1}, "b": {"id": 2}}])
    assert convert(content, drop_columns=["a.id"]).columns == {"a": ["{}"], "b": ['{"id":2}']}


@pytest.mark.parametrize(
    ("content", "subjects"),
    [
        ("id,NU_CPF,cpfMae\n1,2,3\n", ["NU_CPF", "cpfMae"]),
        (json.dumps([{"who": {"nuCpf": SECRET}}]), ["nuCpf"]),
        (in_csv(repr(PERSON)), ["who"]),
        (make_zip({"a.csv": b"cpf,n\n1,2\n", "b.csv": b"NU_CPF,n\n3,4\n"}), ["NU_CPF"]),
        ("cpf,cpf_valid\n1,2\n", []),
    ],
    ids=range(5),
)
def test_what_looks_like_a_name_that_matches_nothing_is_a_doubt(convert, content, subjects):
    found = convert(content, drop_columns=["cpf"]).findings
    assert [(each.code, each.subject) for each in found] == [("looks-dropped", s) for s in subjects]
    assert SECRET not in str(found)


def test_a_name_like_no_column_is_a_note(convert):
    (found,) = convert("id,uf\n1,AC\n", drop_columns=["cpf"]).findings
    assert (found.level, found.cause) == ("note", "There is no column 'cpf' to drop.")


@pytest.mark.parametrize(
    ("name", "alike", "unlike"),
    [
        ("cpf", ["C.P.F.", "NUCPFPAC", "cfp"], ["cep", "uf"]),
        ("rg", ["NU_RG", "R.G."], ["orgao"]),
        ("endereco", ["Endereço", "DS_ENDERECO"], ["enfermeiro"]),
        ("NM_PACIENTE", ["NM_PACIENT", "paciente"], ["nm_bairro", "id"]),
    ],
)
def test_what_looks_alike(name, alike, unlike):
    assert [column for column in alike + unlike if looks_like(name, column)] == alike

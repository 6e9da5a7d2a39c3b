"""The look at rows, and personal data, which no page or download may give away."""

import json
import re
from urllib.parse import quote

import pyarrow as pa
import pytest

from ingest.web.explore import personal
from ingest.web.explore.personal import MASK
from tests.decoding.kits import DecodedLake, cnv, definition
from tests.lake.writer import unit
from tests.web.study import CNS, CPFS, MARKUP, SECRETS, alert_of, ask, table_of

PERSONAL = """cpf CPF_CNPJ GESTOR_CPF AP_CNSPCN CNS_PROF cartao_sus NM_PACIENT NM_MAE_PAC
    NOMEPROF no_cidadao nome Nome_Completo patientName first_name paciente MAE
    nome_responsavel_unidade NM_LOGRADO NU_NUMERO NM_COMPLEM DS_REF_RES Endereço
    address1 CEP paciente_endereco_cep e-mail ENDRES"""
NOT_PERSONAL = """NM_BAIRRO bairro nome_municipio MUNNOME NO_MUNICIPIO
    paciente_endereco_nmMunicipio paciente_endereco_uf vacina_nome NO_FANTASIA CNES
    IDADEMAE ESCMAE paciente_idade CONTRACEP1 COMPLEX NU_ANO ID_RG_RESI NM_ANTIBIO
    end_date"""
MASKED = ["NU_CPF", "nomeDaMãe", "logradouro", "doc", "cartao", "quem", "onde"]
NESTED = ["extra", "endereco", "_rescued"]


@pytest.mark.parametrize(
    "name",
    PERSONAL.split(),
)
def test_a_name_that_says_personal(name):
    assert personal.is_named_so(name)


@pytest.mark.parametrize(
    "name",
    NOT_PERSONAL.split(),
)
def test_a_name_that_does_not(name):
    assert not personal.is_named_so(name)


def test_numbers_that_only_have_the_length_of_a_cpf_or_a_cns_are_not_personal():
    for start in (53_000_000_000, 700_000_000_000_000):
        numbers = [str(start + 7 * n) for n in range(300)]
        assert not personal.are_documents(numbers)


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (f"CPF 123.456.789-09, CNS {CNS}.", f"CPF {MASK}, CNS {MASK}."),
        (f"0000{CPFS[0]}", MASK),
        (float(CPFS[0]), f"{MASK}.0"),
        ("700 0000 0000 0005", MASK),
        ("mora na rua das Flores, 12", MASK),
        (
            '{"x": "Kauê Wojcik", "vacina": {"nome": "Oral Polio"}}',
            {"x": MASK, "vacina": {"nome": "Oral Polio"}},
        ),
        ('{"hospital": {"x": ["Kauê Wojcik"]}}', {"hospital": {"x": [MASK]}}),
        ("00000000000", "00000000000"),
        ('[{"name": {"text": "Zz"}, "uf": "RR"}]', [{"name": {"text": MASK}, "uf": "RR"}]),
        (json.dumps({"a": json.dumps({"cns": 1, "b": 2})}), {"a": {"cns": MASK, "b": 2}}),
        (json.dumps({CPFS[0]: 1}), {MASK: 1}),
    ],
)
def test_a_cell_of_any_column_loses_what_is_personal(value, shown):
    assert personal.masked(value, ["obs"]) == shown


def test_rows_are_masked_but_for_places_and_come_in_pages(analyst):
    reply = ask(analyst, "dataset=clinic", "/rows")
    assert [secret for secret in (*SECRETS, MARKUP) if secret in reply.text] == []
    names, *cells = table_of(reply)
    first = dict(zip(names, cells[0], strict=True))
    assert {name for name in first if first[name] == MASK} == set(MASKED)
    assert (first["bairro"], first["nome_municipio"], len(cells)) == ("Ana Lima", "Pedro Gomes", 25)
    assert [json.loads(first[name]) for name in NESTED] == [
        {"paciente": {"nome": MASK, "idade": 7}, "doc": MASK, "municipio": {"nome": "Cantá"}},
        {"numero": MASK, "bairro": "Centro"},
        {"doc": MASK, "valor": "n/d"},
    ]
    assert len(table_of(ask(analyst, "dataset=clinic&offset=25", "/rows"))) == 1 + 5
    women = table_of(ask(analyst, "dataset=sim/do&in.sex=F&in.year=2021", "/rows"))
    assert [row[:4] for row in women[1:]] == [["RR", "2021", "2 Feminino", "460"]]


def test_rows_need_a_sign_in_even_where_tables_do_not(serve, studied, in_one_process):
    http = serve(INGEST_LAKE=studied, INGEST_SIGN_IN_KEY="key")
    assert ask(http, "dataset=clinic&by=bairro").status_code == 200
    sent_to = ask(http, "dataset=clinic", "/rows").headers["Location"]
    assert sent_to == "/sign-in?next=%2Frows%3Fdataset%3Dclinic"
    assert table_of(http.get(f"{sent_to}&token=key", follow_redirects=True))


def test_a_masked_column_is_not_offered_and_cannot_be_used_in_any_spelling(analyst):
    offered = set(
        re.findall('<option value="(?:sum:|mean:)?([^"]+)"', ask(analyst, "dataset=clinic").text)
    )
    assert offered == {"bairro", "nome_municipio", "valor", "count"}
    uses = ["by={}", "by=bairro,{}&format=csv", "across={}", "measure=sum:{}", "measure=mean:+{}"]
    uses += ["filter={}", "in.{}=1", "starts_with.{}=1&format=xlsx", "at_least.{}=1"]
    questions = [use.format(name) for use in uses for name in ("doc", "DOC", "+Doc")]
    questions += [f"by={quote(name.swapcase())}" for name in (*MASKED, *NESTED)]
    replies = [ask(analyst, f"dataset=clinic&{question}") for question in questions]
    replies += [ask(analyst, f"dataset=clinic&{it}", "/rows") for it in ("in.doc=1", "filter=QUEM")]
    for reply in replies:
        assert (reply.status_code, "is masked" in alert_of(reply)) == (422, True), reply.url
        assert not any(secret in reply.text for secret in SECRETS)


@pytest.mark.parametrize(
    "late", [f"CPF {CPFS[0]}", "Kauê\xa0Wojcik", "a1@b.test", '{"a": 1}', int(CNS)]
)
def test_a_value_far_into_a_column_masks_it_too(http, writer, in_one_process, late):
    usual = "sem queixas" if isinstance(late, str) else 1
    writer.publish(unit("notes", "notes"), pa.table({"obs": [usual] * 5000 + [late]}))
    for query in ("by=obs", "filter=obs", "at_least.obs=1"):
        assert "is masked" in alert_of(ask(http, f"dataset=notes&{query}"))


UNKNOWN = {
    "x": ["Kauê Wojcik", "não informado"],
    "campo2": ["WANDERLÉIA DOS KUHN"],
    "c": ["visto por haruki tanaka em 2020"],
    "d": ["Wojcik, K."],
    "e": ["Maria", "José"],
    "f": [f"Ka{a}{b}" for a in "bcdfghj" for b in "aeiouyw"],
    "medico_unidade": ["Kauê Wojcik"],
    "diretor_hospital": ["Kauê Wojcik"],
    "obs_vacina": ["Kauê Wojcik"],
    "g": ["Rua 7, 120"],
}
HARMLESS = {
    "h": ["A90", "I21.9", "2024-01-31T10:00:00Z", "SP"],
    "i": ["Não informado", "ENSINO MÉDIO COMPLETO", "Óbito por outras causas", "Chikungunya"],
    "j": [f"{age} a {age + 1} anos" for age in range(49)],
    "k": ["Rio Grande do Sul", "São Paulo", "Mato Grosso"],
    "paciente_municipio": ["Pedro Gomes"],
    "hospital": ["Albert Einstein"],
}


def test_text_is_masked_unless_it_is_known_to_be_harmless(serve, writer, in_one_process):
    columns = {name: (values * 49)[:49] for name, values in (UNKNOWN | HARMLESS).items()}
    writer.publish(unit("a", "a"), pa.table(columns | {"doc": [CPFS[0]] * 49}))

    def usable(http):
        return {it for it in [*columns, "doc"] if ask(http, f"dataset=a&by={it}").is_success}

    http = serve(INGEST_API_TOKEN="sesame")
    http.headers["Authorization"] = "Bearer sesame"
    names, first, *_ = table_of(ask(http, "dataset=a", "/rows"))
    assert {name for name, cell in zip(names, first, strict=True) if cell != MASK} == {*HARMLESS}
    assert usable(http) == {*HARMLESS}
    assert usable(serve(INGEST_API_TOKEN="", INGEST_SHOWN_COLUMNS="X, doc")) == {*HARMLESS, "x"}


def test_a_kits_title_masks_a_column_with_its_label_and_groupings(serve, tmp_path, in_one_process):
    lake, titles = DecodedLake(tmp_path), ("Ado*.dbc", "LNome do profissional, QUAL, 1, QUAL.CNV")
    lake.kit(
        "sim",
        {"Obito_1996_CID10.def": definition(*titles), "QUAL.CNV": cnv("1 1", ("Zzsecret", "1"))},
    )
    lake.data("sim/do", 2022, QUAL=["1"], SEXO=["1"])
    assert lake.column("sim/do", "QUAL_label") == ["Zzsecret"]
    http = serve(INGEST_API_TOKEN="sesame")
    http.headers["Authorization"] = "Bearer sesame"
    for name in ("QUAL", "qual_LABEL", "QUAL:qual"):
        assert "is masked" in alert_of(ask(http, f"dataset=sim/do&by={name}"))
    assert table_of(ask(http, "dataset=sim/do", "/rows"))[1][2] == MASK


def test_in_a_table_of_places_a_bare_name_is_a_places(http, writer, in_one_process):
    for dataset in ("ibge/municipios", "pacientes_por_municipio"):
        writer.publish(unit("a", dataset), pa.table({"nome": ["Pedro Gomes"]}))
    assert table_of(ask(http, "dataset=ibge/municipios&by=nome"))[1] == ["Pedro Gomes", "1"]
    assert ask(http, "dataset=pacientes_por_municipio&by=nome").status_code == 422

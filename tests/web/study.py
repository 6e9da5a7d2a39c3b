"""An invented lake for an analyst: deaths with their population, and a clinic's own file."""

import html
import json
import re

import pyarrow as pa

from tests.decoding.kits import SEXES, DecodedLake, definition
from tests.lake.writer import unit
from tests.web.support import HTML

# Their check digits are right, and they are made from 123456789 and the like.
CPFS, CNS = ["12345678909", "98765432100", "11144477735"], "700000000000005"
MARKUP, FORMULA = "<img src=x onerror=alert(1)>", "=HYPERLINK(1)"
SECRETS = (*CPFS, "123.456.789-09", CNS, "Zzsecret", "Maria", "Flores")


def study(folder):
    lake = DecodedLake(folder)
    lake.references()
    lake.kit(
        "sim",
        {
            "Obito_1996_CID10.def": definition("Ado*.dbc", "LSexo, SEXO, 1, SEXO.CNV"),
            "SEXO.CNV": SEXES,
        },
    )
    for year, times in [(2021, 1), (2022, 300)]:
        lake.data(
            "sim/do",
            year,
            SEXO=["1", "1", "2", "1"] * times,
            IDADE=["460", "471", "460", "430"] * times,
            CODMUNRES=["140010", "140010", "140010", "140020"] * times,
            CAUSABAS=["I219", "I219", "R99", "I219"] * times,
            DTOBITO=[f"1506{year}"] * 4 * times,
        )
        people = [
            {"municipality": place, "sex": sex, "age_years": age, "population": 250}
            | {"last_age_years": age if age < 80 else None, "series": "POPSVS"}
            for place in ("140010", "140020")
            for sex in "MF"
            for age in range(81)
        ]
        identity = {"id": f"datasus:ref/population/{year}", "partitions": {"year": str(year)}}
        lake.publish(unit(f"POP{year}", "ref/population", **identity), pa.Table.from_pylist(people))
    lake.publish(unit("visits", "clinic"), visits())
    return lake


def visits(count=30):
    inside = {
        "paciente": {"nome": "Zzsecret", "idade": 7},
        "doc": CPFS[1],
        "municipio": {"nome": "Cantá"},
    }
    columns = {
        "bairro": ["Ana Lima", MARKUP, FORMULA],
        "nome_municipio": ["Pedro Gomes", "Boa Vista", "Boa Vista"],
        "valor": [1.5, 2.5, 1000.25],
        "NU_CPF": ["Zzsecret"] * 3,
        "nomeDaMãe": ["Zzsecret"] * 3,
        "logradouro": ["Zzsecret"] * 3,
        "doc": [int(it) for it in CPFS],
        "cartao": [CNS] * 3,
        "quem": ["Maria da Silva", "MARIA APARECIDA SOUZA", None],
        "onde": ["Rua das Flores, 12", "AV. FLORES 3", None],
        "extra": [json.dumps(inside), '{"cpf": "Zzsecret", ', None],
        "endereco": [{"numero": "Zzsecret", "bairro": "Centro"}] * 3,
        "_rescued": ['{"doc": "Zzsecret", "valor": "n/d"}', '{"_line": "Zzsecret;1"}', None],
    }
    return pa.table({name: (values * count)[:count] for name, values in columns.items()})


def table_of(reply):
    """The texts of the page's table, by row."""
    assert reply.status_code == 200, alert_of(reply)
    rows = re.findall("(?s)<tr>(.*?)</tr>", reply.text)
    cells = (re.findall("(?s)<t[hd][^>]*>(.*?)</t[hd]>", row) for row in rows)
    return [[html.unescape(re.sub("<[^>]*>", "", cell)) for cell in row] for row in cells]


def alert_of(reply):
    found = re.search('(?s)role="alert">(.*?)</p>', reply.text)
    return html.unescape(re.sub("<[^>]*>", "", found[1])).strip() if found else reply.text


def ask(http, query, path="/explore"):
    return http.get(f"{path}?{query}", headers=HTML)

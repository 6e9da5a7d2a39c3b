import json
import tomllib
from importlib.resources import files

import pytest
from typer.testing import CliRunner

from ingest.cli.main import app
from ingest.sources.registry import parse_source
from ingest.sources.search import search
from tests.support.fleet import ingest

FIRST = """
internação | sih/rd
INTERNACOES | sih/rd
hospitalizações | sih/rd
AIH | sih/rd
SIH-SUS | sih/rd
morbidade hospitalar | sih/rd
hospital admissions RR 2023 | sih/rd?state=RR&year=2023
internações em São Paulo de 2019 a 2023 | sih/rd?state=SP&year=2019-2023
internações por diabetes no Ceará | sih/rd?state=CE
internações por câncer de mama | sih/rd
internações 2008 | sih/rd?year=2008
sih rd sp 2024 | sih/rd?state=SP&year=2024
SIH RJ | sih/rd?state=RJ
sih/sp | sih/sp
datasus:sih/rj RJ | sih/rj?state=RJ
AIH rejeitada | sih/rj
sia pa | sia/pa
produção ambulatorial PA | sia/pa?state=PA
óbito | sim/do
mortes | sim/do
SIM | sim/do
taxa de mortalidade no Pará entre 2010 e 2020 | sim/do?state=PA&year=2010-2020
obitos para 2022 | sim/do?state=PA&year=2022
dados para mortalidade | sim/do
óbitos Paraná Paraíba | sim/do?state=PR,PB
deaths in Mato Grosso do Sul since 2020 | sim/do?state=MS&year=2020-
mortalidade mato grosso 2015,2020 | sim/do?state=MT&year=2015,2020
óbitos até 2000 | sim/do?year=1996-2000
óbitos 1990 | sim/dor?year=1990
óbitos por dengue | sim/do
declarações de óbito to | sim/do?state=TO
suicídios RS | sim/do?state=RS
mortalidade infantil | sim/doinf
mortalidade materna 2021 | sim/domat?year=2021
stillbirths | sim/dofet
causas externas | sim/doext
nascidos vivos rio grande do norte | sinasc/dn?state=RN
births 2020-2022 | sinasc/dn?year=2020-2022
partos cesáreos SE | sinasc/dn?state=SE
baixo peso ao nascer | sinasc/dn
dengue | sinan/deng
casos de dengue em Minas Gerais 2024 | sinan/deng?year=2024
arboviroses | sinan/chik
chikungunia | sinan/chik
TB | sinan/tube
tuberc | sinan/tube
lepra | sinan/hans
sífilis congênita | sinan/sifc
sífilis na gravidez | sinan/sifg
children exposed to HIV | sinan/hive
hepatite B | sinan/hepa
sarampo | sinan/exan
picada de escorpião | sinan/anim
violência contra a mulher | sinan/viol
acidentes de trabalho graves | sinan/acgr
leitos de UTI Amazonas 2021 | cnes/lt?state=AM&year=2021
hospital beds | cnes/lt
médicos | cnes/pf
CNES | cnes/st
health facilities | cnes/st
CAPS | sia/ps
SIGTAP 2024 | sigtap?year=2024
tabela de procedimentos | sigtap
base completa do CNES | cnes/base
cnes/base 2023 | cnes/base?year=2023
hemodiálise | sia/atd
câncer | oncology/po
câncer de colo de útero | siscan/cc
prenatal | sisprenatal/pn
microcefalia | resp/resp
cobertura vacinal | pni/cpni
população 2022 | ref/population?year=2022
CID-10 | ref/icd10
municípios | ref/municipalities
tabwin sih 2000 | kit/sih-1998
SRAG | saude:srag-2019-a-2026
COVID-19 | saude:srag-2019-a-2026
sivep gripe 2015 | saude:srag-2013-2018
vacinacao covid | saude:covid-19-vacinacao
vacinas 2024 | saude:doses-aplicadas-pelo-programa-de-nacional-de-imunizacoes-pni-2024
febre amarela | saude:febre-amarela-em-humanos-e-primatas-nao-humanos
sisvan | saude:sisvan-estado-nutricional
água tratamento | saude:sisagua-tratamento-de-agua
api dengue | demas:arboviroses/dengue
"""


@pytest.mark.parametrize("line", FIRST.strip().splitlines())
def test_the_dataset_that_people_mean_comes_first_with_their_states_and_years(line):
    words, source = line.split(" | ")
    found = [each.source for each in search(words)]
    assert found[0].removeprefix("datasus:") == source
    assert [parse_source(each).uri for each in found] == found


def test_what_a_source_is_not_narrowed_to_is_said():
    assert search("óbitos por dengue RR 2023")[0].unused == ["dengue"]
    assert search("hospital admissions RR 2023")[0].unused == []
    shown = CliRunner().invoke(app, ["sources", "dengue", "Roraima", "2023"]).output
    assert "datasus:sinan/deng?year=2023" in shown
    assert "The first source is not narrowed to RR." in shown


@pytest.mark.parametrize(
    "words", ["volcanoes", "vulcões RR 2023", pytest.param("x" * 100_000, id="long")]
)
def test_words_that_no_dataset_has_find_nothing(words):
    assert search(words) == []


def test_the_lists_of_words_name_datasets_that_exist():
    lists = tomllib.loads((files("ingest.sources") / "search.toml").read_text("utf-8"))
    assert {*lists["main"], *lists["words"]} <= {each.source for each in search("")}


def test_every_source_that_the_command_lists_can_be_run_as_written():
    listed = [each["source"] for each in ingest("sources", "--json", status=0).json["sources"]]
    assert [parse_source(source).uri for source in listed] == listed
    assert len(set(listed)) == len(listed) == len(search(""))


def test_every_dataset_of_the_recorded_catalogue_page_is_listed(samples):
    page = json.loads((samples / "api" / "saude_catalog_page1.json").read_text())
    recorded = {f"saude:{each['name']}" for each in page.get("pageProps", page)["packages"]}
    assert recorded
    assert recorded <= {each.source for each in search("")}

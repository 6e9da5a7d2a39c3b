import json

import pytest

from ingest.sources.registry import parse_source
from ingest.sources.search import search
from tests.support.fleet import ingest


@pytest.mark.parametrize(
    ("words", "source"),
    [
        ("srag", "saude:srag-2019-a-2026"),
        ("COVID", "saude:srag-2019-a-2026"),
        ("vacinacao covid", "saude:covid-19-vacinacao"),
        ("sisvan", "saude:sisvan-estado-nutricional"),
        ("água tratamento", "saude:sisagua-tratamento-de-agua"),
        ("dengue", "datasus:sinan/deng"),
    ],
)
def test_a_dataset_is_found_by_the_name_that_people_use(words, source):
    assert source in [each.source for each in search(words)]


def test_every_source_that_the_command_lists_can_be_run_as_written():
    listed = [each["source"] for each in ingest("sources", "--json", status=0).json["sources"]]
    assert [parse_source(source).uri for source in listed] == listed
    assert len(set(listed)) == len(listed) == len(search(""))


def test_every_dataset_of_the_recorded_catalogue_page_is_listed(samples):
    page = json.loads((samples / "api" / "saude_catalog_page1.json").read_text())
    recorded = {f"saude:{each['name']}" for each in page.get("pageProps", page)["packages"]}
    assert recorded
    assert recorded <= {each.source for each in search("")}

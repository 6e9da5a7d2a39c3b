import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.core.errors import PermanentError, TransientError, UsageError
from ingest.core.model import UnitState
from ingest.core.settings import Settings
from ingest.core.value import replace
from ingest.lake.storage.location import check_dataset
from ingest.sources.base import NothingListedError
from ingest.sources.naming import dataset_name
from ingest.sources.registry import (
    parse_source,
    relist,
)
from tests.sources.support import list_units, names, state, stored, taken
from tests.support.origins.portals import Answer, Ckan, DadosGov, Saude, ckan_error, page, resource

LINK = "http://127.0.0.1:9/file"


@pytest.fixture
def ckan():
    with Ckan(prefix="/data", max_rows=2) as portal:
        yield portal


@pytest.fixture
def saude(monkeypatch):
    with Saude() as portal:
        monkeypatch.setenv("INGEST_SAUDE_URL", portal.url)
        yield portal


@pytest.fixture
def dadosgov(monkeypatch):
    with DadosGov("key") as portal:
        monkeypatch.setenv("INGEST_DADOSGOV_URL", portal.url)
        portal.add("beds", resource("1", "Beds", LINK), resource("2", "Notes", LINK, "PDF"))
        yield portal


@pytest.fixture
def offer(ckan, client):
    def units(*resources, query=""):
        ckan.add("beds", *resources)
        return list_units(ckan.source(f"/dataset/beds{query}"), client)

    return units


def add_packages(portal, count):
    for number in range(count):
        portal.add(f"p{number:02}", resource(f"r{number}", "data", LINK), organization="health")


def test_identity_is_the_resource_s_id_whatever_its_name_and_link(offer):
    [before] = offer(resource("1", "Beds 14-09", f"{LINK}-14-09.csv", size=12, hash="abc"))
    [after] = offer(resource("1", "Beds 21-09", f"{LINK}-21-09.csv"))
    assert before.id == after.id
    file = before.files[0]
    assert (file.size, file.stamp, file.portal.size, file.portal.hash) == (None, None, 12, "abc")


def test_resources_of_one_name_stay_apart(offer):
    units = taken(offer(resource("1", "Beds", LINK), resource("2", "beds", LINK)))
    assert [unit.name for unit in units] == ["Beds-1", "beds-2"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("../../etc/passwd", "etc_passwd"),
        ("..\\x\x00\n", "x"),
        ("year=2020/*", "year_2020"),
        ("..", "file"),
        ("Óbitos 2020.csv", "Óbitos_2020"),
        ({"en": "", "de": "Betten"}, "Betten"),
        (None, "linked"),
        ("a\ud800b", "a_b"),
    ],
)
def test_no_name_escapes_its_folder(offer, name, expected):
    [unit] = offer(resource("1", name, f"{LINK}/linked.csv?x=/y"))
    assert (unit.name, names([unit])) == (expected, [f"{expected}.csv"])


@given(st.text(max_size=300), st.text(max_size=300))
def test_the_lake_accepts_every_default_dataset_name(origin, title):
    name = dataset_name(origin, title)
    check_dataset(name)
    assert name.count("/") == 1


@pytest.mark.parametrize(
    ("format", "link", "reason"),
    [
        ("API", LINK, "a link to a service"),
        (".pdf", LINK, "a document"),
        ("", f"{LINK}.PDF", "a document"),
        ("ZIP", f"{LINK}.xml.zip", "does not read"),
        ("CSV", "", "has no link"),
    ],
)
def test_what_is_not_data_is_skipped_with_a_reason(offer, format, link, reason):
    assert reason in offer(resource("1", "Beds", link, format))[0].skip


@pytest.mark.parametrize(
    "format",
    ["", "Planilha", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet+xml"],
)
def test_an_unfamiliar_format_is_fetched_so_that_its_content_can_tell(offer, format):
    assert taken(offer(resource("1", "Beds", LINK, format)))


@pytest.mark.parametrize(
    "link", ["file:///tmp/a.csv", "tmp/a.csv", "http://user:hunter2@127.0.0.1/a", "http://[/a"]
)
def test_a_link_that_is_not_a_plain_web_or_ftp_address_fails_alone(offer, link):
    bad, good = offer(resource("1", "a", link), resource("2", "b", "/b.csv"))
    assert "not followed" in bad.error
    assert link not in bad.model_dump_json()
    assert good.files[0].url.startswith("http://127.0.0.1:")


EDITIONS = (
    resource("j", "Dengue - 2023", f"{LINK}.json.zip", "JSON"),
    resource("c", "Dengue - 2023 (CSV)", f"{LINK}.csv.zip"),
    resource("x", "Dengue - 2023", f"{LINK}.xml.zip", "XML"),
    resource("n", "Região 2024", LINK, "JSON"),
    resource("d", "Deleted", LINK, state="deleted"),
)


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ("", "nc"),
        ("?format=json", "nj"),
        ("?resource=regiao", "n"),
        ("?resource=den*23*", "c"),
        ("?resource=2023&resource=2024", "nc"),
    ],
)
def test_one_format_is_taken_csv_first_and_filters_choose_resources(offer, query, ids):
    assert "".join(unit.id[-1] for unit in taken(offer(*EDITIONS, query=query))) == ids


def test_a_filter_that_matches_nothing_shows_what_there_is(offer):
    with pytest.raises(NothingListedError, match="for example: Dengue - 2023"):
        offer(*EDITIONS, query="?resource=zika")


def test_the_format_that_is_published_is_kept_as_the_offer_changes(ckan, offer, client):
    def preferred(resources, *published):
        ckan.add("beds", *resources)
        source = parse_source(ckan.source("/dataset/beds"))
        units = list(source.units(client, Settings(), False))
        return source.reconcile(units, stored(*published))

    as_json, as_csv = EDITIONS[:2]
    [first] = offer(as_json)
    assert preferred([as_json]) == [first]
    assert [unit.id for unit in taken(preferred([as_json, as_csv], first))] == [first.id]
    [other] = preferred([as_csv], first)
    assert "JSON is already published" in other.skip


def test_a_source_answers_for_its_own_packages_within_its_filter(ckan, offer, client):
    first, second = offer(resource("1", "a", LINK), resource("2", "b", LINK))
    ckan.add("beds", resource("2", "b", LINK), resource("3", "a2", LINK))
    source = parse_source(ckan.source("/dataset/beds?resource=a"))
    list(source.units(client, Settings(), False))
    assert source.datasets() == {first.dataset}
    assert source.covers(state(first))
    assert not source.covers(state(second))
    assert not source.covers(UnitState(unit_id="ckan:elsewhere/id-beds/1"))
    assert relist(first, client, Settings(), False) is None
    assert relist(replace(second, dataset="mine"), client, Settings(), False).dataset == "mine"


@pytest.mark.parametrize(
    "pasted",
    [
        "ckan+{}/data/dataset/id-beds",
        "ckan+{}/data/pt_BR/dataset/beds/resource/1",
        "ckan+{}/data/dataset/?q=bed&sort=score+desc&page=2",
        "ckan+{}/data?q=bed",
        "{}/data/dataset/beds/",
    ],
)
def test_every_uri_of_a_dataset_gives_the_same_units(ckan, offer, client, pasted):
    [expected] = offer(resource("1", "Beds", LINK))
    [unit] = list_units(pasted.format(ckan.url), client)
    assert replace(unit, source=expected.source, required=False) == expected


@pytest.mark.parametrize("ending", ["/resource/r2", "?resource=staff&utm_source=mail"])
def test_a_pasted_page_keeps_its_choice_of_resource(ckan, client, ending):
    ckan.add("beds", resource("r1", "Beds", LINK), resource("r2", "Staff", LINK))
    assert names(list_units(f"{ckan.url}/data/dataset/beds{ending}", client)) == ["Staff.csv"]


def test_resources_with_no_id_are_told_apart_by_their_links(offer):
    first, second = offer(resource(None, "a", f"{LINK}1"), resource(None, "a", f"{LINK}2"))
    assert first.id != second.id


@pytest.mark.parametrize("path", ["/dataset/export?format=csv", "/conjuntos-dados/export"])
def test_a_plain_url_that_only_looks_like_a_dataset_page_is_a_file(ckan, client, path):
    [unit] = list_units(ckan.url + path, client)
    assert unit.files[0].url == ckan.url + path


@pytest.mark.parametrize("search", ["?organization=health", "/organization/health"])
def test_a_search_reads_every_page_of_a_portal_that_clamps_rows(ckan, client, search):
    add_packages(ckan, 5)
    ckan.add("other", resource("o", "data", LINK), organization="roads")
    units = list_units(ckan.source(search), client)
    assert [unit.dataset.partition("/")[2] for unit in units] == ["p00", "p01", "p02", "p03", "p04"]


def test_a_search_value_is_quoted_for_solr(ckan, client):
    ckan.add("beds", resource("1", "data", LINK), tags="public health")
    assert list_units(ckan.source("?tags=public health"), client)
    assert ckan.requests[0].query["fq"] == 'tags:"public health"'


def test_a_search_that_changes_between_pages_is_tried_again_and_never_cut_short(ckan, client):
    add_packages(ckan, 5)

    def withdraw(request):
        if request.query["start"] == "2":
            del ckan.packages["p00"]

    ckan.intercept = withdraw
    with pytest.raises(TransientError, match="do not add up"):
        list_units(ckan.source("?q=p"), client)


def ok(result):
    return Answer(200, {"success": True, "result": result})


@pytest.mark.parametrize(
    ("answer", "error", "text"),
    [
        (ckan_error(404, "Not Found Error", message="Not found"), PermanentError, "Not found"),
        (ckan_error(403, "Authorization Error"), PermanentError, "set INGEST_CKAN_TOKEN"),
        (ckan_error(409, "Validation Error", rows=["Too many"]), PermanentError, "rows.*Too many"),
        (page("Not found", 404), PermanentError, "saude:NAME"),
        (page("Back soon"), TransientError, "not CKAN's JSON"),
        (Answer(503), TransientError, "503"),
        (ok({"count": 1}), TransientError, "no list of 'results'"),
        (ok({"results": []}), TransientError, "no count"),
        (ok({"count": 3, "results": []}), TransientError, "do not add up"),
        (ok({"count": 1, "results": [{}]}), PermanentError, "no 'name'"),
        (ok({"count": 0, "results": []}), NothingListedError, "lists no such file"),
    ],
)
def test_a_failing_portal_is_never_taken_for_an_empty_one(ckan, client, answer, error, text):
    ckan.intercept = lambda _: answer
    with pytest.raises(error, match=text) as raised:
        list_units(ckan.source("?q=x"), client)
    assert type(raised.value) is error


def test_saude_reads_the_build_id_again_after_each_deploy(saude, client):
    add_packages(saude, 23)
    saude.intercept = lambda _: saude.deploy() if len(saude.requests) % 7 == 2 else None
    units = list_units("saude:?q=p", client)
    assert [unit.dataset for unit in units] == [f"saude/p{number:02}" for number in range(23)]
    assert saude.build > 4


def test_saude_tells_an_unknown_dataset_from_a_portal_in_trouble(saude, client):
    add_packages(saude, 1)
    with pytest.raises(PermanentError, match="no such dataset"):
        list_units("saude:unknown", client)
    saude.intercept = lambda _: saude.deploy()
    with pytest.raises(TransientError, match="deploy may be under way"):
        list_units("saude:p00", client)
    saude.intercept = lambda _: page("Em manutenção")
    with pytest.raises(TransientError, match="no build id"):
        list_units("saude:p00", client)
    saude.intercept = lambda request: page("", 404) if request.path != "/" else None
    with pytest.raises(TransientError, match="no catalogue page"):
        list_units("saude:?q=p", client)


def test_saude_refuses_a_reply_about_another_dataset(saude, client):
    other = Answer(200, {"pageProps": saude.add("other", resource("1", "a", LINK))})
    saude.intercept = lambda request: other if request.path != "/" else None
    with pytest.raises(PermanentError, match="no such dataset"):
        list_units("saude:beds", client)


def test_pages_pasted_from_the_brazilian_portals_name_their_datasets(saude, dadosgov, client):
    add_packages(saude, 1)
    pasted = parse_source(f"{saude.url}/dataset/p00")
    [unit] = pasted.units(client, Settings(), False)
    assert [unit] == list_units("saude:p00", client)
    assert (pasted.datasets(), pasted.covers(state(unit))) == ({"saude/p00"}, True)
    url = f"{dadosgov.url}/dados/conjuntos-dados/beds"
    assert list_units(url, client, dadosgov_token="key")[0].dataset == "dadosgov/beds"


def test_dadosgov_lists_a_dataset_alike_by_id_and_by_name(dadosgov, client):
    [unit] = taken(list_units("dadosgov:id-beds", client, dadosgov_token="key"))
    assert (unit.files[0].url, unit.files[0].portal.size) == (LINK, None)
    assert list_units("dadosgov:beds", client, dadosgov_token="key")[0].id == unit.id


@pytest.mark.parametrize(
    ("key", "answer", "error", "text"),
    [
        (None, None, PermanentError, "wants a key. Set INGEST_DADOSGOV_TOKEN"),
        (None, page("Login"), PermanentError, "wants a key"),
        ("old", None, PermanentError, "refused the key"),
        ("key", page("Login"), TransientError, "may have expired"),
        ("key", Answer(404), PermanentError, "Check the id"),
    ],
)
def test_dadosgov_says_what_is_wrong(dadosgov, client, key, answer, error, text):
    dadosgov.intercept = lambda _: answer
    with pytest.raises(error, match=text):
        list_units("dadosgov:beds", client, dadosgov_token=key)


@pytest.mark.parametrize(
    "uri", ["saude:", "saude:../x", "dadosgov:", "saude:x?q=y", "ckan+http://h?organisation=x"]
)
def test_a_wrong_portal_uri_is_refused(uri):
    with pytest.raises(UsageError, match=r"saude:arbo|dadosgov:ID|unknown filter"):
        parse_source(uri)


def test_recorded_replies_give_one_csv_a_year_and_no_documents(samples, saude, ckan, client):
    def recorded(name, key):
        return json.loads((samples / "api" / f"{name}.json").read_bytes())[key]

    saude.add(**recorded("saude_dataset_arboviroses-dengue", "pageProps"))
    units = list_units("saude:arboviroses-dengue", client)
    assert len(units) == 83
    assert [each.name for each in taken(units)] == [f"Dengue_-_{y}" for y in range(2026, 1999, -1)]
    assert all(unit.files[0].url.endswith(".csv.zip") for unit in taken(units))
    for country, wanted in (("ch", 0), ("au", 3)):
        name = ckan.add(**recorded(f"ckan_package_show_{country}", "result"))["name"]
        assert len(taken(list_units(ckan.source(f"/dataset/{name}"), client))) == wanted


@pytest.mark.parametrize(
    ("format", "link", "name"),
    [("ODS", "", "a.ods"), ("", ".7z", "a.7z"), ("", ".csv.xz", "a.csv"), ("XLSB", "", "a.xlsb")],
)
def test_every_format_that_can_be_read_is_taken(offer, format, link, name):
    assert names(taken(offer(resource("1", "a", LINK + link, format)))) == [name]


def test_a_whole_datastore_table_says_where_its_row_count_is(ckan, offer):
    dump = f"{ckan.url}/data/datastore/dump/1"
    units = offer(
        resource("1", "a", dump, datastore_active=True),
        resource("2", "b", f"{dump}?limit=5", datastore_active=True),
        resource("3", "c", LINK, datastore_active=False),
    )
    count = f"{ckan.url}/data/api/3/action/datastore_search?resource_id=1&limit=0"
    assert [unit.files[0].portal.row_count_url for unit in units] == [count, None, None]
    assert len(ckan.requests) == 1


@pytest.mark.parametrize(
    ("rest", "covered"),
    [("beds", True), ("beds?format=csv", True), ("beds?format=json", False), ("bed", False)],
)
def test_a_source_knows_its_stored_units_without_the_portal(ckan, offer, rest, covered):
    [unit] = offer(resource("1", "a", LINK))
    assert parse_source(ckan.source(f"/dataset/{rest}")).covers(state(unit)) is covered

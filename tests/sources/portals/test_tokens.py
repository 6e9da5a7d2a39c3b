import pytest

from ingest.core.errors import PermanentError, UsageError
from ingest.core.settings import Settings
from ingest.core.value import replace
from ingest.sources.registry import relist, secret_headers
from tests.sources.support import list_units
from tests.support.origins.portals import Ckan, DadosGov, Site, ckan_error, redirect, resource

TOKEN = "s3cr3t-t0ken"


@pytest.fixture
def ckan(monkeypatch):
    monkeypatch.setenv("INGEST_CKAN_TOKEN", TOKEN)
    with Ckan(prefix="/data", token=TOKEN) as portal:
        portal.add("open", resource("1", "a", f"{portal.url}/a.csv", url_type="upload"))
        yield portal


@pytest.mark.parametrize(
    ("ckan_url", "restricted", "sent"),
    [
        (None, False, True),
        (None, True, False),
        ("{}", True, True),
        ("{}/data/", True, True),
        ("{}/dat", False, False),
        ("http://127.0.0.1:9", False, False),
    ],
)
def test_the_token_goes_only_to_the_portal_it_is_for(ckan, client, ckan_url, restricted, sent):
    ckan_url = ckan_url and ckan_url.format(ckan.url)
    [unit] = list_units(ckan.source("/dataset/open"), client, restricted, ckan_url=ckan_url)
    assert bool(ckan.saw(TOKEN)) is sent
    headers = secret_headers(unit.source, unit.files[0], Settings(ckan_url=ckan_url), restricted)
    assert headers == ({"Authorization": TOKEN} if sent else {})


def test_a_plain_url_is_not_trusted_with_the_token(ckan, client):
    [unit] = list_units(f"{ckan.url}/data/dataset/open", client)
    assert relist(unit, client, Settings(), False) == unit
    assert not ckan.saw(TOKEN)


def test_only_a_private_file_on_the_portal_itself_takes_the_token(ckan, client):
    elsewhere = ["http://127.0.0.1:9", ckan.url.replace("http", "https"), "http://[", "ftp://h"]
    links = [resource(str(n), str(n), f"{url}/f") for n, url in enumerate([ckan.url, *elsewhere])]
    ckan.packages.clear()
    ckan.add("a-secret", *links, private=True)
    ckan.add("b-open", links[0])
    units = list_units(ckan.source("?q="), client)
    sent = [bool(secret_headers(unit.source, unit.files[0], Settings(), False)) for unit in units]
    assert sent == [True, False, False, False, False, False]
    assert TOKEN not in repr(units)
    moved = replace(units[0].files[0], url="http://127.0.0.1:9/f")
    assert secret_headers(units[0].source, moved, Settings(), False) == {}


def test_the_token_does_not_follow_a_redirect(ckan, client):
    with Site() as other:
        ckan.intercept = lambda request: redirect(other.url + request.path)
        with pytest.raises(PermanentError):
            list_units(ckan.source("/dataset/open"), client)
        assert other.requests
        assert not other.saw(TOKEN)


def test_the_token_stays_out_of_errors(ckan, client):
    ckan.intercept = lambda _: ckan_error(403, "Authorization Error", message=f"Bad {TOKEN}")
    with pytest.raises(PermanentError, match=r"Bad \*\*\*.*INGEST_CKAN_TOKEN is valid"):
        list_units(ckan.source("/dataset/open"), client)
    with pytest.raises(UsageError, match="INGEST_CKAN_TOKEN") as raised:
        list_units(ckan.source("/dataset/open"), client, ckan_token=f"{TOKEN}\nx")
    assert TOKEN not in str(raised.value)


def test_dadosgov_s_key_goes_to_no_file_and_ckan_s_token_not_to_dadosgov(ckan, client):
    with DadosGov("key") as portal:
        portal.add("beds", resource("1", "a", f"{portal.url}/a.csv"))
        settings = {"dadosgov_url": portal.url, "dadosgov_token": "key"}
        [unit] = list_units("dadosgov:beds", client, **settings)
    assert secret_headers(unit.source, unit.files[0], Settings(**settings), False) == {}
    assert not portal.saw(TOKEN)

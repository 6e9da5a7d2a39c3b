from datetime import UTC, datetime

import pytest

from ingest.core.errors import PermanentError, UsageError
from ingest.sources.registry import parse_source
from ingest.sources.template_fields import expand
from tests.sources.support import list_units, names, taken
from tests.support.origins.ftp import FtpOrigin, put
from tests.support.origins.portals import Answer, Site

YEAR = datetime.now(UTC).year


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.mark.parametrize(
    ("field", "values", "partitions"),
    [
        ("{year:2020..2021}", "2021 2020", "2021 2020"),
        (f"{{year:{YEAR - 1}..}}", f"{YEAR} {YEAR - 1}", f"{YEAR} {YEAR - 1}"),
        ("{year:98..99,00}", "00 99 98", "2000 1999 1998"),
        ("{month:09..10}", "10 09", "10 9"),
        ("{month:9..}", "12 11 10 9", "12 11 10 9"),
        ("{state:AC, RJ,AC}", "RJ AC", "RJ AC"),
        ("{part:007..008}", "008 007", "008 007"),
        ("{year:2020}/{year}_{offset}", "2020/2020_{offset}", "2020"),
    ],
)
def test_a_field_gives_addresses_and_partitions(field, values, partitions):
    found = list(expand(f"https://h/{field}"))
    assert [address.removeprefix("https://h/") for address, _ in found] == values.split()
    assert [value for _, each in found for value in each.values()] == partitions.split()


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("{year:2024..2020}", "rising"),
        ("{year:..2020}", "Cannot read"),
        ("{part:1..}", "may leave out the end"),
        ("{state:AC,}", "Cannot read"),
        ("{state:..}", "Cannot read"),
        ("{month:1,01}", "two spellings"),
        ("{year:2020}/{year:2021}", "two sets"),
        ("{n:1..999999999}", "limit is 10,000"),
        ("{a:1..9999}{b:1..9999}", "limit is 10,000"),
    ],
)
def test_a_wrong_template_is_refused_before_any_request(field, message):
    with pytest.raises(UsageError, match=message):
        parse_source(f"https://h/{field}.csv")


@pytest.mark.parametrize("rest", ['?q={"uf":"SP"}', "?q={uf:SP}", "?q={a:1,b:2}", "{guid}.csv"])
def test_other_braces_stay_a_part_of_the_address(rest):
    [unit] = list_units(f"https://h/get{rest}", None)
    assert (unit.files[0].url, unit.partitions) == (f"https://h/get{rest}", {})


def test_every_range_of_a_template_has_one_dataset():
    uris = [f"https://h/pub/{{year:{span}}}/a.csv" for span in ("2020", "2019..2024")]
    assert [parse_source(uri).datasets() for uri in uris] == [["h/pub-year"]] * 2


@pytest.mark.parametrize(
    ("answer", "is_absent"),
    [
        (Answer(404), True),
        (Answer(410), True),
        (Answer(403, headers=(("x-amz-request-id", "1"),)), True),
        (Answer(403), False),
        (Answer(503), False),
    ],
)
def test_only_a_file_that_is_not_there_is_skipped(site, client, answer, is_absent):
    site.put("/2020.csv", "a\n1\n")
    site.intercept = lambda request: answer if "2021" in request.path else None
    units = list_units(site.url + "/{year:2020..2021}.csv", client)
    assert [bool(unit.skip) for unit in units] == [is_absent, False]


def test_a_template_with_no_file_at_all_fails(site, client):
    with pytest.raises(PermanentError, match="no file at any of its addresses"):
        list_units(site.url + "/{year:2020..2021}.csv", client)


def test_each_address_may_be_a_page_of_links_or_an_ftp_glob(site, client, tmp_path):
    site.put("/2020", '<html><a href="a.zip">a</a></html>')
    put(tmp_path, "pub/2020/a.zip", b"x")
    with FtpOrigin(tmp_path) as ftp:
        for start, end in [(f"links+{site.url}/", "#*.zip"), (f"{ftp.url}/pub/", "/*.zip")]:
            units = list_units(start + "{year:2020..2021}" + end, client)
            assert (len(units), names(taken(units))) == (2, ["a.zip"])
            assert taken(units)[0].partitions == {"year": "2020"}

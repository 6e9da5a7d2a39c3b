"""Directory indexes, on servers that nobody here wrote, and on pages that mislead."""

from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from ingest.core.errors import PermanentError, TransientError
from ingest.core.settings import Settings
from ingest.core.value import replace
from ingest.sources.base import NothingListedError
from ingest.sources.registry import parse_source
from ingest.sources.web import index_reader, page
from ingest.sources.web.index_rows import has_same_row, is_settled, read_row
from tests.sources.support import fetched, list_units, names, taken
from tests.support.origins.base import LONG_AGO, put
from tests.support.origins.http import Fault, HttpOrigin
from tests.support.origins.portals import Answer, Site, redirect
from tests.support.servers.indexes import Apache, PythonServer
from tests.support.servers.nginx import Nginx

SERVERS = {
    "nginx": Nginx,
    "nginx in local time": lambda: Nginx(
        "autoindex on; autoindex_localtime on; autoindex_exact_size off;"
    ),
    "apache table": Apache,
    "apache pre": lambda: Apache("FancyIndexing XHTML"),
    "apache plain": lambda: Apache("Charset=UTF-8"),
    "python": PythonServer,
}
AWKWARD = ["São Paulo #1 & 100%.csv", "a:b+c?.csv", "long_" * 20 + ".csv", "B.CSV"]


@pytest.fixture(scope="module", params=SERVERS)
def server(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "BRT3")
        with SERVERS[request.param]() as server:
            server.name = request.param
            for name in (*AWKWARD, "2024/deep/c.csv", "notes.pdf", "d.csv.part", "../outside.csv"):
                put(server.folder / "pub", name, b"x\n1\n")
            (server.folder / "pub" / "empty").mkdir()
            yield server


@pytest.fixture
def site():
    with Site() as site:
        yield site


def index(*links, title="Index of /pub"):
    anchors = "".join(f'<a href="{link}">x</a>\n' for link in links)
    return f"<html><head><title>{title}</title></head><body><pre>{anchors}</pre></body></html>"


def test_a_folder_gives_its_files_and_subfolders_and_nothing_else(server, client):
    units = list_units(f"{server.url}/pub/", client)
    assert sorted(names(taken(units))) == sorted([*AWKWARD, "c.csv"])
    assert sorted(names(unit for unit in units if unit.skip)) == ["d.csv.part", "notes.pdf"]
    assert {unit.dataset.partition("/")[2] for unit in units} == {"pub", "pub-2024-deep"}
    for unit in taken(units):
        assert client.stat(unit.files[0]).size == 4
        [alone] = list_units(unit.source, client)
        assert (alone.id, alone.dataset) == (unit.id, unit.dataset)


@pytest.mark.parametrize(
    ("glob", "expected"),
    [
        ("*.csv", AWKWARD),
        ("**/c.csv", ["c.csv"]),
        ("*/dee?/*.csv", ["c.csv"]),
        ("[b].csv", ["B.CSV"]),
        ("2024/?C=M;O=D", ["c.csv"]),
    ],
)
def test_globs_work_as_in_any_folder(server, client, glob, expected):
    assert sorted(names(taken(list_units(f"{server.url}/pub/{glob}", client)))) == sorted(expected)


@pytest.mark.parametrize("path", ["pub/*.zip", "pub/empty/", "absent/"])
def test_no_match_fails_at_once_and_marks_nothing_as_missing(server, client, path):
    with pytest.raises(PermanentError) as raised:
        list_units(f"{server.url}/{path}", client)
    assert not isinstance(raised.value, NothingListedError)


def test_a_link_back_to_a_folder_above_repeats_no_file(server, client):
    put(server.folder, "loop/inner/a.csv", b"x")
    (server.folder / "loop/inner/up").symlink_to("..")
    (server.folder / "loop/self").symlink_to(".")
    assert names(taken(list_units(f"{server.url}/loop/", client))) == ["a.csv"]


def test_a_folder_that_only_looks_like_its_parent_is_taken(server, client):
    for path in ("same/a.csv", "same/old/a.csv", "same/old/old/a.csv"):
        put(server.folder, path, b"x")
    assert len(list_units(f"{server.url}/same/", client)) == 3


def test_in_a_large_index_a_row_spares_the_request_until_its_file_changes(server, client):
    for number in range(index_reader.FEW_FILES + 1):
        put(server.folder, f"large/{number}.csv", b"x")

    def listed():
        [unit] = list_units(f"{server.url}/large/[7].csv", client)
        return unit

    first = listed()
    [stored] = fetched(replace(first, files=(client.stat(first.files[0]),))).files
    has_rows = server.name not in ("python", "apache plain")
    assert has_same_row(listed().files[0], stored) == has_rows
    older_bytes = replace(stored, modified=stored.modified - timedelta(days=1))
    assert not has_same_row(listed().files[0], older_bytes)
    for content, modified in [(b"longer", LONG_AGO), (b"y", LONG_AGO + 3600)]:
        put(server.folder, "large/7.csv", content, modified)
        assert not has_same_row(listed().files[0], stored)
    assert not any(unit.files[0].index_row for unit in list_units(f"{server.url}/pub/", client))


def test_a_file_written_this_minute_is_always_asked_about(server, client):
    for number in range(index_reader.FEW_FILES + 1):
        put(server.folder, f"fresh/{number}.csv", b"x", datetime.now(UTC).timestamp())
    assert not any(unit.files[0].index_row for unit in list_units(f"{server.url}/fresh/", client))


@pytest.mark.parametrize("zone", [0, -180, 345])
@pytest.mark.parametrize(("age", "settled"), [(0, False), (59, False), (200, True), (86400, True)])
def test_a_row_is_not_trusted_while_its_minute_may_last(zone, age, settled):
    written = datetime(2025, 3, 9, 23, 58, tzinfo=UTC)
    row = read_row(f"{written + timedelta(minutes=zone):%Y-%m-%d %H:%M} 1.2K")
    assert is_settled(row.time, format_datetime(written + timedelta(seconds=age), True)) == settled


def test_links_that_leave_the_folder_or_sort_it_are_never_requested(site, client):
    away = [
        "../b.csv",
        "/b.csv",
        "%2e%2e/",
        "..%2Fb.csv",
        "..\\b.csv",
        "/pub2/",
        "//other.test/pub/",
    ]
    others = ["?C=N;O=D", "./", "#top", "file:///pub/b.csv", "mailto:a@b.csv", "http://[x/"]
    url = site.put("/pub/", index("a.csv?download=1", "./a.csv", "/pub/a.csv", *away, *others))
    [unit] = list_units(url, client)
    assert unit.files[0].download_url == f"{url}a.csv"
    assert [request.path for request in site.requests] == ["/pub/"]


def test_a_subfolder_that_redirects_elsewhere_is_left_out_with_a_warning(site, client):
    site.put("/other/", index("b.csv"))
    source = parse_source(site.put("/pub/", index("a.csv", "away/")))
    site.intercept = lambda request: redirect("/other/") if "away" in request.path else None
    assert names(source.units(client, Settings(), False)) == ["a.csv"]
    assert "/pub/away/ was left out" in source.findings[0].text


def test_a_subfolder_may_not_redirect_to_another_private_host(site, client, tmp_path):
    with HttpOrigin(tmp_path, host="127.0.0.2") as other:
        url = site.put("/pub/", index("a.csv", "away/"))
        site.intercept = lambda request: redirect(other.url) if "away" in request.path else None
        with pytest.raises(PermanentError, match="private address"):
            list_units(url, client)
        assert not other.connections


def test_an_index_that_moves_keeps_its_units(site, client):
    [before] = list_units(site.put("/pub/", index("a.csv")), client)
    site.put("/new/", index("a.csv"))
    site.intercept = lambda request: redirect("/new/") if request.path == "/pub/" else None
    [after] = list_units(f"{site.url}/pub/", client)
    assert (after.id, after.files[0].download_url) == (before.id, f"{site.url}/new/a.csv")


@pytest.mark.parametrize("path", ["/pub/", "/pub/2024/"])
def test_a_maintenance_page_is_not_an_empty_folder(site, client, path):
    url = site.put("/pub/", index("a.csv", "2024/"))
    site.put(path, index("/", "contact.html", title="Back soon"))
    with pytest.raises(TransientError, match="maintenance"):
        list_units(url, client)


def test_a_page_written_by_hand_gives_its_data_files_and_tells_of_the_others(site, client):
    source = parse_source(site.put("/pub/", index("a.csv", "about", "/x/b.zip", title="Data")))
    assert names(source.units(client, Settings(), False)) == ["a.csv"]
    assert "1 file in other folders" in source.findings[0].text


@pytest.mark.parametrize("framing", ["proxied", "close"])
def test_no_cut_of_an_index_loses_a_file(client, tmp_path, framing):
    body = index("a.csv", "b.csv").encode()
    with HttpOrigin(tmp_path) as origin:
        for cut in range(len("<html>"), body.index(b"</body>")):
            origin.always("/pub/", Fault(body=body, cut=cut, framing=framing))
            with pytest.raises(TransientError, match="cut short"):
                list_units(f"{origin.url}/pub/", client)


@pytest.mark.parametrize("path", ["/export/", "/api/*/rows", "/pub/a[1].csv", "/export/?uf=AC"])
def test_an_address_that_gives_data_is_still_one_file(site, client, path):
    site.put("/pub/", index("a1.csv", "a%5B1%5D.csv"))
    data = Answer(200, b"a,b\n1,2\n", (("Content-Type", "text/html"),))
    site.intercept = lambda request: data if request.path == path.partition("?")[0] else None
    [unit] = list_units(site.url + path, client)
    assert (unit.files[0].url, unit.files[0].portal) == (site.url + path, None)


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [
        (index_reader, "MAX_FOLDERS", "3 folders"),
        (page, "MAX_LINKS", "3 links"),
        (None, "", "deep"),
    ],
)
def test_an_endless_index_is_refused_at_a_stated_limit(
    site, client, monkeypatch, module, limit, message
):
    if module:
        monkeypatch.setattr(module, limit, 3)
    site.intercept = lambda request: Answer(
        200, index(*(f"{len(request.path)}-{number}/" for number in range(4))).encode()
    )
    with pytest.raises(PermanentError, match=message):
        list_units(f"{site.url}/pub/", client)


def test_what_iis_lists_and_keeps_for_itself_is_left_out(client):
    with Site() as site:
        links = "".join(
            f'<A HREF="/pub/{name}">{name}</A><br>' for name in ("a.csv", "web.config", "App_Data/")
        )
        site.put("/pub/", f"<html><head><title>h - /pub/</title></head><body>{links}</body></html>")
        assert names(taken(list_units(f"{site.url}/pub/", client))) == ["a.csv"]

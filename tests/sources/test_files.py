import os
import socket

import pytest

from ingest.core.errors import PermanentError, TransientError, UnreachableError, UsageError
from ingest.core.model import AddressPolicy, Entry, UnitState
from ingest.core.settings import Settings
from ingest.core.value import replace
from ingest.sources.base import NothingListedError
from ingest.sources.registry import (
    parse_source,
    relist,
)
from ingest.transfer.network import Network
from tests.sources.support import list_units, names, state, stored, taken
from tests.support.origins.ftp import FULL, Fault, FtpOrigin, put
from tests.transfer.rig import LineSlots

TREE = ["pub/2023/a.csv", "pub/2024/b #1.csv", "pub/2024/c.CSV", "pub/2024/deep/d.dbc", "pub/e.csv"]
DENIED = "550 Access is denied."


@pytest.fixture
def ftp(tmp_path, monkeypatch):
    with FtpOrigin(tmp_path) as origin:
        monkeypatch.setenv("INGEST_DATASUS_URL", origin.url)
        yield origin


@pytest.fixture(params=["disk", "ftp"])
def root(request, tmp_path):
    for day, name in enumerate([*TREE, "pub/.hidden.csv", "pub/lake/_ingest/f.csv"]):
        put(tmp_path, name, b"x", mtime=1_700_000_000 + day * 86400)
    return str(tmp_path) if request.param == "disk" else request.getfixturevalue("ftp").url


@pytest.mark.parametrize(
    ("path", "newest_first"),
    [
        ("pub", "edcba"),
        ("pub/", "edcba"),
        ("pub/**", "edcba"),
        ("pub/*", "e"),
        ("pub/202?/*.csv", "cba"),
        ("*/202[4]/", "dcb"),
        ("pub/**/[ad].*", "da"),
        ("pub/2024/c.CSV", "c"),
    ],
)
def test_a_file_a_folder_or_a_glob_lists_the_same_units(root, client, path, newest_first):
    everything = {unit.name[0]: unit for unit in list_units(f"{root}/pub", client)}
    source = parse_source(f"{root}/{path}")
    units = list(parse_source(source.uri).units(client, Settings(), False))
    is_named = path == "pub/2024/c.CSV"
    assert units == [replace(everything[letter], required=is_named) for letter in newest_first]
    assert [unit for unit in everything.values() if source.covers(state(unit))] == [
        everything[letter] for letter in newest_first
    ]
    assert not source.covers(UnitState(unit_id="https://host/pub/e.csv"))


def test_a_unit_can_be_listed_again_until_it_is_gone(root, client, tmp_path):
    source = parse_source(f"{root}/pub/*/b*")
    [unit] = source.units(client, Settings(), False)
    assert relist(unit, client, Settings(), False) == unit
    (tmp_path / TREE[1]).unlink()
    assert relist(unit, client, Settings(), False) is None
    source = parse_source(source.uri)
    with pytest.raises(NothingListedError):
        list(source.units(client, Settings(), False))
    assert unit.dataset in source.datasets()


@pytest.mark.parametrize("path", ["pub/none.csv", "pub/*.zip", "none/deeper/*", "pub/e.csv/x"])
def test_matching_nothing_is_an_error(root, client, path):
    with pytest.raises(NothingListedError, match="no such file"):
        list_units(f"{root}/{path}", client)


def test_a_lake_is_not_mirrored_as_a_folder(root, client):
    with pytest.raises(PermanentError, match="holds a lake"):
        list_units(f"{root}/pub/lake", client)


def test_a_file_that_exists_is_not_read_as_a_glob(client, tmp_path):
    put(tmp_path, "a1.csv", b"x")
    assert names(list_units(str(put(tmp_path, "a[1].csv", b"x")), client)) == ["a[1].csv"]


def test_one_file_name_from_three_origins_stays_apart(ftp, client, tmp_path):
    put(tmp_path, "open/x.parquet/a.csv.zip", b"x")
    roots = [ftp.url, tmp_path, "HTTPS://Data.Example:443"]
    units = [list_units(f"{root}/open/x.parquet/a.csv.zip", client)[0] for root in roots]
    assert {unit.name for unit in units} == {"a"}
    assert len({unit.id for unit in units}) == 3
    assert [unit.dataset for unit in units] == [
        f"127.0.0.1_{ftp.port}/open-x_parquet",
        "local/x_parquet",
        "data.example/open-x_parquet",
    ]


def test_a_url_keeps_its_query_and_leaves_size_and_time_to_its_server():
    source = parse_source("http://[::1]:80?id=7#top")
    [unit] = source.units(None, Settings(), False)
    assert (unit.id, unit.name, unit.files[0].stamp) == ("http://[::1]/?id=7", "file", None)
    assert source.covers(state(unit))
    assert not source.datasets()


def test_a_dbf_beside_its_dbc_is_left_unless_it_was_published_first(client, tmp_path):
    put(tmp_path, "STSP2007.DBF", b"x")
    [first] = list_units(str(tmp_path), client)
    put(tmp_path, "STSP2007.dbc", b"x")
    units = list_units(str(tmp_path), client)
    assert names(taken(units)) == ["STSP2007.dbc"]
    assert taken(parse_source(str(tmp_path)).reconcile(units, stored(first))) == [first]


@pytest.mark.posix
def test_a_local_path_means_the_same_from_any_folder(client, tmp_path, monkeypatch):
    file = put(tmp_path, "in [new]/a[1].csv", b"x")
    (tmp_path / "link").symlink_to(file.parent)
    (file.parent / "loop").symlink_to(tmp_path)
    monkeypatch.chdir(file.parent)
    monkeypatch.setenv("HOME", str(tmp_path))
    uris = ["a[1].csv", ".", "../link/*.csv", "~/link", file.as_uri()]
    sources = [parse_source(uri) for uri in uris]
    monkeypatch.chdir("/")
    for source in sources:
        assert source.is_local
        assert [unit.id for unit in taken(list_units(source.uri, client))] == [file.as_uri()]


@pytest.mark.posix
def test_names_that_are_not_utf8_are_listed(root, client, tmp_path):
    put(tmp_path, os.fsdecode("old/saúde/órgão.csv".encode("latin-1")), b"x")
    [unit] = list_units(f"{root}/old/*/*.csv", client)
    assert unit.name == "órgão"
    assert relist(unit, client, Settings(), False) == unit


@pytest.mark.posix
def test_a_loop_of_folders_on_a_server_ends_in_an_error(ftp, client, tmp_path):
    (tmp_path / "loop").symlink_to(tmp_path)
    with pytest.raises(PermanentError, match="links may form a loop"):
        list_units(ftp.url, client)


@pytest.mark.parametrize(
    ("uri", "advice"),
    [
        ("ftp://me:hunter2@host/a", ".netrc"),
        ("https://me:hunter2@host/a", ".netrc"),
        ("ckan+https://me:hunter2@host", ".netrc"),
        ("https://me:hunter2/x@host/a", "invalid host or port"),
        ("fpt://me:hunter2@host/a", "Did you mean ftp://"),
        ("sftp://me:hunter2@host/a", "~/.netrc"),
        ("datsus:sih/rd", "Did you mean datasus:"),
        ("https:///a", "no valid host"),
        ("ftp://host/a%0D%0ADELE", "control character"),
        ("ftp://host/a\r\n", "control character"),
        (" ", "empty"),
    ],
)
def test_a_wrong_source_is_refused_without_showing_a_password(uri, advice):
    with pytest.raises(UsageError, match=advice) as raised:
        parse_source(uri)
    assert "hunter2" not in str(raised.value)


def test_a_file_is_fetched_from_a_folder_that_may_not_be_listed(ftp, client, tmp_path):
    put(tmp_path, "drop/a.csv", b"x")
    [listed] = list_units(f"{ftp.url}/drop/a.csv", client)
    ftp.always("/drop", Fault(status=550))
    [unlisted] = list_units(f"{ftp.url}/drop/a.csv", client)
    assert (unlisted.id, unlisted.files[0].url) == (listed.id, listed.files[0].url)
    with pytest.raises(TransientError):
        list_units(f"{ftp.url}/drop/*.csv", client)


@pytest.mark.parametrize("refusals", [1, 2, 9])
def test_a_passing_550_is_never_taken_for_an_absent_folder(ftp, client, tmp_path, refusals):
    put(tmp_path, "dissemin/publicos/SINAN/DADOS/FINAIS/DENGBR24.dbc", b"x")
    put(tmp_path, "dissemin/publicos/SINAN/DADOS/PRELIM/DENGBR24.dbc", b"x")
    ftp.refuse("CWD", *[DENIED] * refusals)
    with pytest.raises(TransientError, match="550"):
        list_units("datasus:sinan/deng", client)


@pytest.mark.parametrize("style", ["dos", "unix"])
def test_a_group_needs_only_one_of_its_folders_in_any_case(ftp, client, tmp_path, style):
    ftp.style = style
    put(tmp_path, "dissemin/publicos/sim/CID10/dofet/DOINF21.dbc", b"x")
    assert names(list_units("datasus:sim/doinf", client)) == ["DOINF21.dbc"]
    with pytest.raises(NothingListedError):
        list_units("datasus:sih/rd", client)


def test_a_full_server_is_not_asked_again_for_each_parent_folder(ftp, client):
    ftp.refuse("PASS", FULL)
    with pytest.raises(TransientError, match="maximum number"):
        list_units("datasus:sih/rd", client)
    assert ftp.connections == 1


def test_a_server_that_never_greets_gets_a_message_that_names_both_causes():
    network = Network(Settings(read_timeout=0.2), LineSlots(1))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"ftp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(UnreachableError, match=r"down.*outside Brazil") as raised:
            list_units("datasus:sih/rd", network.client(AddressPolicy()), datasus_url=url)
    network.close()
    assert str(raised.value).count("Brazil") == 1


@pytest.mark.parametrize(
    "name", ["b.csv.filepart", "b.csv.PART", "b.tmp", "b.csv.crdownload", "~$b.xlsx", "b.csv~"]
)
def test_an_upload_in_progress_is_skipped_unless_it_is_named(client, tmp_path, name):
    put(tmp_path, "in/part.csv", b"x")
    upload = put(tmp_path, f"in/{name}", b"x")
    units = list_units(str(tmp_path / "in"), client)
    assert (names(taken(units)), len(units)) == (["part.csv"], 2)
    assert names(taken(list_units(str(upload), client))) == [name]


def test_the_file_that_a_downloader_is_still_filling_is_skipped(client, tmp_path):
    for name, content in {
        "a.csv": b"",
        "a.csv.part": b"x",
        "b.csv": b"x",
        "b.csv.aria2": b"x",
    }.items():
        put(tmp_path, name, content)
    assert not taken(list_units(f"{tmp_path}/*.csv", client))


@pytest.mark.parametrize("path", ["pub", "pub/*/*.csv"])
def test_a_link_to_a_folder_is_followed_only_when_it_is_named(ftp, client, tmp_path, path):
    link = Entry(f"{ftp.url}/pub/latest", "latest", True, None, None, None, is_link=True)

    class WithLink:
        def list_folder(self, url):
            entries = client.list_folder(url.replace("latest", "2024"))
            return [*entries, link] if url.rstrip("/").endswith("pub") else entries

    put(tmp_path, "pub/2024/a.csv", b"x")
    units = list_units(f"{ftp.url}/{path}", WithLink())
    assert {unit.name: bool(unit.skip) for unit in units} == {"a": False, "latest": True}
    assert names(taken(list_units(link.url, WithLink()))) == ["a.csv"]


@pytest.mark.posix
def test_on_disk_a_star_follows_only_the_links_that_repeat_nothing(client, tmp_path):
    put(tmp_path, "pub/2024/a.csv", b"x")
    put(tmp_path, "disk2/b.csv", b"x")
    (tmp_path / "pub/latest").symlink_to("2024")
    (tmp_path / "pub/2023").symlink_to(tmp_path / "disk2")
    assert sorted(names(taken(list_units(f"{tmp_path}/pub/*/*.csv", client)))) == ["a.csv", "b.csv"]


@pytest.mark.parametrize("ending", ["7z", "tar.xz", "csv.bz2", "csv.zst", "tgz", "ods", "xlsb"])
def test_the_endings_of_archives_and_workbooks_are_left_out_of_a_unit_s_name(ending):
    assert list_units(f"https://host/cases.{ending}", None)[0].name == "cases"

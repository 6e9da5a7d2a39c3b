"""WebDAV and Nextcloud's shares, on rclone's server, and on a scripted one for bad listings."""

import shutil
from functools import partial

import pytest

from ingest import Lake
from ingest.core.errors import PermanentError, TransientError
from ingest.core.model import AddressPolicy
from ingest.testing.sources import SourceContract
from ingest.testing.transports import ServedFolder, TransportContract
from tests.sources.test_contract import in_folder
from tests.support import in_process
from tests.support.origins.base import Fault, put
from tests.support.origins.portals import Answer, Site
from tests.support.origins.relay import Relay
from tests.support.servers.webdav import RcloneDav
from tests.transfer.test_contract import replacing

TOKEN = "Ab3dEf6hIj9kLmN"
NEW_SHARE = ("--baseurl", f"/public.php/dav/files/{TOKEN}")


@pytest.fixture(scope="module")
def running():
    with RcloneDav(*NEW_SHARE) as server:
        server.root = NEW_SHARE[1]
        yield server


@pytest.fixture
def server(running):
    for each in running.folder.iterdir():
        shutil.rmtree(each) if each.is_dir() else each.unlink()
    with Relay("http", running.port, running.folder) as relay:
        relay.dav = f"webdav+{relay.url}{running.root}"
        yield relay


class TestTransport(TransportContract):
    @pytest.fixture
    def origin(self, server):
        return ServedFolder(
            server.dav, replacing(server.folder), lambda _, at: server.script("", Fault(cut=at))
        )


class TestSource(SourceContract):
    @pytest.fixture
    def origin(self, server):
        fail = partial(server.script, "", *[Fault(cut=300)] * 20)
        return in_folder(f"{server.dav}/pub/*.csv", server.folder / "pub", fail=fail)


class TestShare(SourceContract):
    @pytest.fixture
    def origin(self, server):
        fail = partial(server.script, "", *[Fault(cut=300)] * 20)
        uri = f"{server.url}/index.php/s/{TOKEN}?dir=/Dados%20abertos"
        return in_folder(uri, server.folder / "Dados abertos", fail=fail)


def mirror(source, lake):
    return in_process.run({"sources": source, "to": str(lake), "dataset": "d"})


def test_share_of_an_older_nextcloud_is_mirrored_once_with_its_token_as_the_login(tmp_path):
    put(tmp_path, "users", f"{TOKEN}:{{SHA}}2jmj7l5rSw0yVb/vlWAYkK/YBwk=\n".encode())  # Of "".
    with RcloneDav("--baseurl", "/public.php/webdav", "--htpasswd", tmp_path / "users") as server:
        put(server.folder, "2026-01/São Paulo #1.csv", b"n\n1\n")
        put(server.folder, "2026-01/b.txt", b"n\n2\n")
        source = f"{server.url}/s/{TOKEN}?path=%2F2026-*%2F*.csv"
        assert mirror(source, tmp_path / "lake").counts["published"] == 1
        (file,) = mirror(source, tmp_path / "lake").files
    assert (file.state, file.attempts) == ("unchanged", 0)
    assert Lake(tmp_path / "lake").sql("select n from d").fetchall() == [("1",)]


def listing(*members):
    def response(href, status="", kind=""):
        properties = f"<prop><resourcetype>{kind}</resourcetype></prop>"
        found = f"<propstat>{properties}<status>HTTP/1.1 200 OK</status></propstat>"
        return f"<response><href>{href}</href>{status or found}</response>"

    text = "".join(response(*member) for member in members)
    return f'<multistatus xmlns="DAV:">{text}</multistatus>'.encode()


FOLDER = ("/a/", "", "<collection/>")


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        (Answer(207, listing(FOLDER, ("/a/b.csv",))[:-5]), TransientError),
        (
            Answer(207, listing(FOLDER, ("/a/", "<status>HTTP/1.1 507 Full</status>"))),
            TransientError,
        ),
        (Answer(207, listing()), TransientError),
        (Answer(207, listing(FOLDER, ("/other/b.csv",))), PermanentError),
        (Answer(200, b"<html>Maintenance</html>"), PermanentError),
        (Answer(501), PermanentError),
    ],
)
def test_reply_that_is_not_the_whole_folder_is_no_listing(rig, answer, kind):
    with Site() as site:
        site.route = lambda _: answer
        with pytest.raises(kind):
            rig.list(f"webdav+{site.url}/a/")


def test_share_of_one_file_and_a_file_at_such_an_address_are_fetched(tmp_path):
    with Site() as site:
        site.put(f"/s/{TOKEN}/download", "n\n1\n")
        site.put("/s/plain", "n\n2\n")
        site.route = lambda request: TOKEN in request.path and Answer(207, listing(("/",)))
        report = mirror([f"{site.url}/s/{TOKEN}", f"{site.url}/s/plain"], tmp_path / "lake")
    assert report.counts["published"] == 2


def test_restricted_job_may_not_list_a_private_address(rig, server):
    with pytest.raises(PermanentError, match="private address"):
        rig.list(server.dav, AddressPolicy(public_only=True))
    assert not server.connections

"""`ingest run` against servers that nobody here wrote: nginx, vsftpd and Pure-FTPd.

Starting the command costs seconds, so one run meets them all and each test reads its own result.
"""

import gzip
import hashlib
import socket
import zipfile
from contextlib import ExitStack
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest

from tests.support.builders import make_dbc, make_zip
from tests.support.fleet import ingest
from tests.support.origins.base import Fault, Origin, put
from tests.support.origins.http import HttpOrigin
from tests.support.servers.ftp import PureFtpd, Vsftpd
from tests.support.servers.nginx import Nginx

LINES = [b"id,city,cases\n", *(b"%d,Boa Vista,%d\n" % (n, n * 37) for n in range(10_000))]
CSV, HALF = b"".join(LINES), b"".join(LINES[:5001])
DBC = make_dbc([("ID", "N", 5)], [(n,) for n in range(100)])
FIRST_MEMBER = gzip.compress(HALF)
MEMBERS = FIRST_MEMBER + gzip.compress(CSV[len(HALF) :])
INNER = make_zip({"a.csv": CSV}, zipfile.ZIP_STORED)
ZIPS = make_zip({"a.zip": INNER, "b.zip": INNER}, zipfile.ZIP_STORED)

# The app dies at this byte of its first reply, and is sound afterwards.
DIES_ONCE = {
    "line_end.csv": (CSV, len(HALF)),
    "mid_number.csv": (CSV, len(HALF) - 2),
    "members.csv.gz": (MEMBERS, len(FIRST_MEMBER)),
}
DIES_ALWAYS = {
    "short_row.csv": (CSV, len(HALF) + 8),
    "zips.zip": (ZIPS, len(ZIPS) * 6 // 10),
}


class CuttingLink(Origin):
    """Passes each connection on to a server, and breaks it after `limit` bytes of replies."""

    scheme = "http"

    def __init__(self, port, limit):
        super().__init__("")
        self.upstream, self.limit = ("127.0.0.1", port), limit

    def serve(self, connection):
        with socket.create_connection(self.upstream) as server:
            # nginx then hangs up after its reply, so that the read below ends.
            request = connection.recv(65536).replace(b"\r\n", b"\r\nConnection: close\r\n", 1)
            server.sendall(request)
            with server.makefile("rb") as reply:
                connection.sendall(reply.read(self.limit))


def behind_nginx(app, proxy):
    def serve(name, content, *first, cut=None, headers=None):
        put(app.folder, name, content)
        app.script(f"/{name}", *first)
        app.always(f"/{name}", Fault(cut=cut, framing="close", headers=headers or {}))
        return f"{proxy.url}/{name}"

    for name, (content, cut) in DIES_ONCE.items():
        yield serve(name, content, Fault(cut=cut, framing="close"))
    for name, (content, cut) in DIES_ALWAYS.items():
        yield serve(name, content, cut=cut)
    yield serve("unended.csv", CSV[:-1])
    yield serve("endless.csv", CSV * 10)
    yield serve("page.json", b'[{"id": 1}]', headers={"Link": '<?page=2>; rel="next"'})


def on_vsftpd(server):
    put(server.folder, "open/secure.dbc", DBC)
    put(server.folder, "2024/linked.csv", CSV)
    (server.folder / "open/latest").symlink_to("../2024")
    put(server.folder, "closed/a.csv", CSV).parent.chmod(0o711)
    # By another name than Pure-FTPd's, whose login it would refuse.
    paths = ["open/", "open/latest/*.csv", "closed/"]
    return [f"ftps://localhost:{server.port}/{path}" for path in paths]


def on_pure_ftpd(server):
    put(server.folder, "few/pure.dbc", DBC)
    for number in range(server.listing_limit + 1):
        put(server.folder, f"many/{number}.csv", HALF)
    return [f"{server.url}/few/", f"{server.url}/many/"]


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    root = tmp_path_factory.mktemp("night")
    with ExitStack() as stack:
        start = stack.enter_context
        app = start(HttpOrigin(root / "app", without=["HEAD", "Range"]))
        proxy, static = start(Nginx.in_front_of(app.url)), start(Nginx())
        link = start(CuttingLink(static.port, len(CSV) * 6 // 10))
        vsftpd, pure = start(Vsftpd()), start(PureFtpd(listing_limit=8))
        put(static.folder, "resumed.csv", CSV)
        sources = [
            *behind_nginx(app, proxy),
            f"{link.url}/resumed.csv",
            *on_vsftpd(vsftpd),
            *on_pure_ftpd(pure),
        ]
        env = {
            "INGEST_SCRATCH_DIR": root / "scratch",
            "INGEST_MAX_RETRIES": 1,
            "INGEST_MAX_RETRY_DELAY": 0.1,
            "INGEST_EXTRA_CA_FILE": vsftpd.authority,
            "INGEST_MAX_UNSIZED_BYTES": 1_000_000,
            "NETRC": pure.netrc,
        }
        result = ingest("run", *sources, "--to", root / "lake", "--json", env=env, status=1)
    files = {file["source"].rstrip("/").rpartition("/")[2]: file for file in result.json["files"]}
    return SimpleNamespace(files=files, lake=root / "lake", link=link)


def assert_published(night, name, content, rows, attempts=1):
    file = night.files[name]
    assert (file["state"], file["attempts"]) == ("published", attempts), file
    assert file["sha256"] == hashlib.sha256(content).hexdigest()
    assert pq.read_table(night.lake / file["outputs"][0]).num_rows == rows


def assert_failed(night, name, cause):
    file = night.files[name]
    assert (file["state"], file["outputs"]) == ("failed", []), file
    assert cause in file["error"]


@pytest.mark.parametrize("name", DIES_ONCE)
def test_reply_that_nginx_closed_for_a_dead_app_is_fetched_again(night, name):
    assert_published(night, name, DIES_ONCE[name][0], 10_000, attempts=2)


@pytest.mark.parametrize("name", DIES_ALWAYS)
def test_same_cut_each_time_behind_nginx_is_never_published(night, name):
    assert_failed(night, name, "may be cut")


def test_whole_csv_with_no_final_line_end_passes_nginx(night):
    assert_published(night, "unended.csv", CSV[:-1], 10_000)


def test_body_with_no_size_is_refused_once_at_the_limit(night):
    assert_failed(night, "endless.csv", "limit of 1,000,000 bytes")
    assert night.files["endless.csv"]["attempts"] == 1


def test_one_page_of_many_is_not_published(night):
    assert_failed(night, "page.json", "only one page")


def test_file_that_is_always_cut_is_resumed_from_nginx_in_one_attempt(night):
    assert_published(night, "resumed.csv", CSV, 10_000)
    assert night.link.connections == 2


@pytest.mark.parametrize("name", ["secure.dbc", "pure.dbc"])
def test_ftp_and_ftps_servers_are_listed_and_read(night, name):
    assert_published(night, name, DBC, 100)


def test_link_to_a_folder_is_passed_over_by_a_wildcard_and_followed_by_name(night):
    assert night.files["latest"]["state"] == "skipped"
    assert_published(night, "linked.csv", CSV, 10_000)


def test_folder_that_vsftpd_cannot_open_is_not_taken_for_empty(night):
    assert_failed(night, "closed", "failed to open directory")


def test_listing_that_pure_ftpd_truncates_is_an_error(night):
    assert_failed(night, "many", "Output truncated to 8 matches")


def test_lake_holds_only_what_was_published(night):
    in_lake = {str(path.relative_to(night.lake)) for path in night.lake.rglob("*.parquet")}
    assert in_lake == {key for file in night.files.values() for key in file["outputs"]}

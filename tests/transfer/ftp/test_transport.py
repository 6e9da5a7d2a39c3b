import os
import socket
import time
from datetime import UTC, datetime

import pytest
from pyftpdlib.handlers import FTPHandler

from ingest.core.errors import PermanentError, RefusedError, TransientError, UnreachableError
from ingest.transfer.proof import Checks
from tests.support.origins import ftp as ftp_origin
from tests.support.origins.base import LONG_AGO
from tests.support.origins.ftp import FULL, Fault, FtpOrigin, put
from tests.transfer.rig import CONTENT, listed, pyftpdlib_serving, remote

OTHER = CONTENT[::-1]
NAMES = [b"plain.dbc", b" two  words #1?.dbc", "São.dbc".encode(), "Pará\x85.dbc".encode("latin-1")]


@pytest.fixture
def url(ftp, folder):
    put(folder, "a.dbc", CONTENT)
    return f"{ftp.url}/a.dbc"


@pytest.fixture
def interrupted(rig, ftp, url):
    """The first attempt was cut at 200,000 bytes, and the server said 226."""
    ftp.script("/a.dbc", Fault(cut=200_000))
    with pytest.raises(TransientError, match="ended at 200,000 of 300,000 bytes"):
        rig.fetch(url)


@pytest.mark.usefixtures("interrupted")
class TestResume:
    def test_fetches_only_the_rest_and_an_overlap(self, rig, ftp, url):
        assert rig.download(url) == CONTENT
        assert ftp.requests("REST") == ["150000"]

    @pytest.mark.parametrize(
        ("content", "mtime"),
        [
            (OTHER, LONG_AGO + 1),
            (OTHER + b"more", LONG_AGO),
            (b"short", LONG_AGO),
            (OTHER, LONG_AGO),
        ],
        ids=["new time", "longer", "shorter", "same size and time"],
    )
    def test_starts_over_when_the_remote_file_changed(self, rig, url, folder, content, mtime):
        put(folder, "a.dbc", content, mtime)
        assert rig.download(url) == content

    def test_starts_over_when_only_the_formats_checksum_shows_a_change(self, rig, url, folder):
        changed = b"?" + CONTENT[1:]
        put(folder, "a.dbc", changed)

        def check(path):
            return "whole" if path.read_bytes() == changed else "cut"

        assert rig.download(url, checks=Checks(check)) == changed

    def test_starts_over_when_rest_is_accepted_but_ignored(self, rig, ftp, url):
        ftp.ignore_rest = True
        assert rig.download(url) == CONTENT

    def test_starts_over_when_rest_is_unknown(self, rig, ftp, url):
        ftp.without.add("REST")
        assert rig.download(url) == CONTENT

    def test_starts_over_when_the_restarted_retr_is_refused(self, rig, ftp, url):
        ftp.refuse("RETR", "554 Invalid REST parameter.")
        assert rig.download(url) == CONTENT

    def test_survives_an_attempt_that_could_not_connect(self, rig, ftp, url):
        ftp.refuse("", "421 Try later.")
        with pytest.raises(TransientError):
            rig.fetch(url)
        assert rig.download(url) == CONTENT
        assert ftp.requests("REST") == ["150000"]

    def test_is_given_up_when_the_file_is_gone(self, rig, url, folder):
        (folder / "a.dbc").unlink()
        with pytest.raises(PermanentError, match="550"):
            rig.fetch(url)
        assert rig.leftovers() == []

    def test_is_for_the_same_unit_and_url_only(self, rig, ftp, url, folder):
        put(folder, "other/a.dbc", CONTENT)
        rig.fetch(f"{ftp.url}/other/a.dbc")
        rig.fetch(url, tag="another")
        assert ftp.requests("REST") == []

    def test_never_shares_a_partial_with_a_running_attempt(self, rig, url):
        rivals = []

        def start_a_rival(*_):
            if not rivals:
                rivals.append(rig.fetch(url))

        receipt = rig.fetch(url, progress=start_a_rival)
        assert receipt.directory != rivals[0].directory
        assert rig.read(receipt) == rig.read(rivals[0]) == CONTENT


def test_server_that_always_cuts_early_is_outlasted(rig, ftp, url):
    ftp.script("/a.dbc", *[Fault(cut=60_000, ending="426 Connection closed.")] * 6)
    for _ in range(6):
        with pytest.raises(TransientError):
            rig.fetch(url)
    assert rig.download(url) == CONTENT
    assert [int(offset) for offset in ftp.requests("REST")] == list(range(45_000, 270_001, 45_000))


def test_file_modified_this_very_second_is_not_resumed(rig, ftp, url, monkeypatch):
    class Clock(datetime):
        @classmethod
        def now(cls, tz):
            return datetime.fromtimestamp(LONG_AGO + 0.9, UTC)

    monkeypatch.setattr("ingest.transfer.ftp.transport.datetime", Clock)
    ftp.script("/a.dbc", Fault(cut=200_000))
    with pytest.raises(TransientError):
        rig.fetch(url)
    assert rig.leftovers() == []


def test_file_that_changes_during_the_transfer_is_not_kept(rig, ftp, url, folder):
    ftp.script("/a.dbc", Fault(after=lambda: put(folder, "a.dbc", OTHER, LONG_AGO + 1)))
    with pytest.raises(TransientError, match="changed at the origin during the transfer"):
        rig.fetch(url)
    assert rig.leftovers() == []


def test_transfers_are_binary_and_text_mode_damage_is_refused(rig, ftp, url):
    ftp.script("/a.dbc", Fault(body=CONTENT.replace(b"\n", b"\r\n")))
    with pytest.raises(TransientError, match="more than the 300,000 bytes"):
        rig.fetch(url)
    assert rig.download(url) == CONTENT
    assert set(ftp.requests("TYPE")) == {"I"}


@pytest.mark.parametrize("ending", [None, "421 Idle for too long."])
def test_control_connection_closed_as_idle_does_not_waste_the_transfer(rig, ftp, url, ending):
    ftp.script("/a.dbc", Fault(ending=ending))
    assert rig.download(url) == CONTENT
    assert len(ftp.requests("RETR")) == 1


def test_server_that_says_200_before_its_150_is_understood(rig, ftp, url, monkeypatch):
    say = ftp_origin._Session._say
    monkeypatch.setattr(
        ftp_origin._Session,
        "_say",
        lambda self, it: say(self, it.replace("125 ", "200 OK\r\n150 ")),
    )
    assert rig.download(url) == CONTENT


def test_421_between_two_commands_reconnects_and_goes_on(rig, ftp, url):
    rig.list(ftp.url)
    ftp.refuse("SIZE", "421 Timeout.")
    assert rig.download(url) == CONTENT
    assert ftp.connections == 2


@pytest.mark.parametrize(
    ("verb", "reply"),
    [
        ("", "421 Too many connections."),
        ("", FULL),
        ("", "500 No."),
        ("", "Hello."),
        ("PASS", FULL),
        ("PASS", "430 Not now."),
        ("TYPE", "504 No."),
        ("RETR", "421 Closing."),
        ("RETR", "425 Cannot open data connection."),
        ("PASV", "227 Entering Passive Mode (127,0,0,1,0,0)."),
    ],
)
def test_passing_trouble_is_retried(rig, ftp, url, verb, reply):
    ftp.refuse(verb, reply)
    with pytest.raises(TransientError):
        rig.fetch(url)
    assert rig.download(url) == CONTENT


def test_error_after_the_last_byte_is_retried(rig, ftp, url):
    ftp.script("/a.dbc", Fault(ending="550 The network name is no longer available."))
    with pytest.raises(TransientError, match="ended the transfer with '550"):
        rig.fetch(url)


def test_550_on_a_file_fails_at_once_and_its_words_stay_text(rig, ftp, url):
    ftp.refuse("RETR", "550 Access is \x1b[2Jdenied.")
    with pytest.raises(PermanentError, match=r"^a.dbc: .*550 Access is \\x1b\[2Jdenied"):
        rig.fetch(url)


def test_port_that_never_greets_names_both_causes(rig):
    rig.configure(read_timeout=0.3)
    causes = pytest.raises(UnreachableError, match=r"timed out.*is down.*outside Brazil")
    with socket.create_server(("127.0.0.1", 0)) as silent, causes:
        rig.list(f"ftp://127.0.0.1:{silent.getsockname()[1]}/")


def test_closed_passive_port_suggests_the_firewall(rig, ftp, url):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        high, low = divmod(unused.getsockname()[1], 256)
        ftp.refuse("PASV", f"227 Entering Passive Mode (127,0,0,1,{high},{low}).")
        with pytest.raises(TransientError, match="firewall"):
            rig.fetch(url)


def test_reply_that_never_ends_times_out(rig, ftp, url):
    def babble(connection):
        while True:
            connection.sendall(b"220-Welcome\r\n")
            time.sleep(0.02)

    ftp.serve = babble
    rig.configure(read_timeout=0.3)
    with pytest.raises(UnreachableError, match="timed out"):
        rig.fetch(url)


@pytest.mark.parametrize("without", ["SIZE", "MDTM", "SIZE MDTM REST FEAT", "PASV"])
def test_sparse_server_serves_whole_files_and_no_cut_ones(rig, ftp, url, without):
    ftp.without.update(without.split())
    (entry,) = rig.list(ftp.url)
    for file in (listed(entry), remote(url)):
        ftp.script("/a.dbc", Fault(cut=1000))
        with pytest.raises(TransientError, match="ended at 1,000 of 300,000"):
            rig.fetch(file)
        receipt = rig.fetch(file)
        assert (rig.read(receipt), receipt.file.proof) == (CONTENT, "size")


def test_receipt_keeps_the_listings_stamp_and_takes_the_real_size(rig, ftp, url, folder):
    (entry,) = rig.list(ftp.url)
    put(folder, "a.dbc", b"newer", LONG_AGO + 600)
    for file in (rig.fetch(listed(entry)).file, rig.stat(listed(entry))):
        assert (file.stamp, file.modified, file.size) == (entry.stamp, entry.modified, 5)


def test_each_further_file_costs_six_commands(rig, ftp, url):
    rig.fetch(url)
    ftp.log.clear()
    rig.fetch(url)
    assert [request.verb for request in ftp.log] == ["SIZE", "MDTM", "PASV", "RETR", "SIZE", "MDTM"]


def test_line_break_in_a_path_cannot_become_a_command(rig, ftp):
    with pytest.raises(PermanentError, match="line break"):
        rig.fetch(f"{ftp.url}/a%0D%0ANOOP")
    assert ftp.connections == 0


@pytest.mark.parametrize("style", ["dos", "unix", "mlsd"])
@pytest.mark.posix
def test_every_listed_name_can_be_fetched(rig, folder, style):
    for name in NAMES:
        put(folder, f"my files/{os.fsdecode(name)}", name)
    with FtpOrigin(folder, style=style) as ftp:
        (subfolder,) = rig.list(ftp.url)
        entries = rig.list(f"{subfolder.url}/")
        assert (subfolder.name, subfolder.is_folder) == ("my files", True)
        assert {entry.name for entry in entries} >= {"São.dbc", "Pará\x85.dbc"}
        assert sorted(rig.download(listed(entry)) for entry in entries) == sorted(NAMES)
        assert bool(ftp.requests("MLSD")) == (style == "mlsd")


@pytest.mark.posix
def test_folder_typed_in_utf8_is_found_under_its_latin1_name(rig, ftp, folder):
    put(folder, os.fsdecode("Saúde/a.dbc".encode("latin-1")), b"1")
    (entry,) = rig.list(f"{ftp.url}/Sa%C3%BAde")
    assert rig.download(listed(entry)) == b"1"


def test_refused_folder_is_retried_and_never_taken_for_empty(rig, ftp, url):
    ftp.refuse("CWD", "550 Access is denied.", "450 Busy.")
    ftp.refuse("LIST", "550 Access is denied.")
    for error in (RefusedError, TransientError, RefusedError):
        with pytest.raises(error):
            rig.list(ftp.url)
    assert [entry.name for entry in rig.list(ftp.url)] == ["a.dbc"]


def test_listing_cut_in_a_line_is_retried(rig, ftp, url):
    ftp.script("/", Fault(cut=42))
    with pytest.raises(TransientError, match="listing was cut short"):
        rig.list(ftp.url)
    ftp.always("/", Fault(cut=44))  # Only its last line break is missing, each time.
    assert [entry.name for entry in rig.list(ftp.url)] == ["a.dbc"]


def test_endless_listing_is_bounded(rig, ftp, url, monkeypatch):
    monkeypatch.setattr("ingest.transfer.ftp.transport.MAX_LISTING_BYTES", 10)
    with pytest.raises(PermanentError, match="longer than 10 bytes"):
        rig.list(ftp.url)


def test_server_that_claims_mlsd_but_lacks_it_is_listed(rig, ftp, url):
    ftp.refuse("FEAT", "211-Features\r\n MLST size;\r\n211 End")
    assert [entry.size for entry in rig.list(ftp.url)] == [300_000]


@pytest.mark.parametrize("lacking", [(), ("MLSD", "MLST")])
def test_independent_server_is_listed_read_and_resumed(rig, folder, lacking):
    put(folder, "São Paulo/a b.dbc", CONTENT)
    commands = {verb: it for verb, it in FTPHandler.proto_cmds.items() if verb not in lacking}
    starts = []

    def give_up(received, _):
        if received > 100_000:
            raise TransientError("enough")

    with pyftpdlib_serving(folder, proto_cmds=commands) as address:
        (entry,) = rig.list(rig.list(f"ftp://{address}")[0].url)
        assert (entry.name, entry.size, entry.modified.year) == ("a b.dbc", 300_000, 2023)
        with pytest.raises(TransientError, match="enough"):
            rig.fetch(listed(entry), progress=give_up)
        assert rig.download(listed(entry), progress=lambda at, _: starts.append(at)) == CONTENT
    assert min(starts) > 100_000


@pytest.mark.parametrize(
    ("ending", "error", "message"),
    [
        ("226-Options: -l\r\n226 Output truncated to 10000 matches", PermanentError, "only a part"),
        ("226 Transfer done (but failed to open directory).", RefusedError, "could not list"),
        ("226 Sorry, we were unable to read [x]", RefusedError, "could not list"),
    ],
)
def test_226_that_admits_to_a_short_listing_is_an_error(rig, ftp, ending, error, message):
    ftp.script("/", Fault(ending=ending))
    with pytest.raises(error, match=message):
        rig.list(ftp.url)


def test_folders_name_in_a_226_is_no_admission(rig, ftp, folder):
    put(folder, "truncated failed/a.csv", b"1")
    ftp.script("/truncated failed", Fault(ending='226 Transferred "/truncated failed"'))
    assert [entry.name for entry in rig.list(f"{ftp.url}/truncated failed")] == ["a.csv"]


def test_link_is_listed_as_what_it_leads_to(rig, ftp, folder):
    put(folder, "latest/a.csv", b"1")
    put(folder, "dados.old/a.csv", b"1")
    names = ["latest", "dados.old", "newest", "b.csv"]
    lines = "".join(f"lrwxrwxrwx 1 a a 4 Jan  3  1994 {name} -> x\r\n" for name in names)
    ftp.script("/", Fault(body=lines.encode()))
    found = [(entry.is_link, entry.is_folder) for entry in rig.list(ftp.url)]
    assert found == [(True, True), (True, True), (True, False), (True, False)]
    assert ftp.requests("CWD") == ["/", "/latest", "/dados.old", "/newest"]

"""A file that is being uploaded under its final name is not taken for whole."""

import time
from email.utils import formatdate

import pytest

from ingest.core.errors import TransientError
from ingest.core.findings import doubts
from ingest.core.options import JobOptions
from ingest.transfer import stillness
from tests.support.builders import make_zip
from tests.support.origins.http import Fault, put
from tests.support.servers.ssh import OpenSsh
from tests.transfer.rig import listed

ROWS = b"id,cases\n1,2\n"
DAY = 86_400


@pytest.fixture(params=["disk", "ftp", "http"])
def root(request, folder):
    return (
        folder.as_uri() if request.param == "disk" else request.getfixturevalue(request.param).url
    )


@pytest.fixture
def waits(rig, monkeypatch):
    """The pauses taken. Each lasts no time, and the next of `waits.steps` happens in it."""

    class Waits(list):
        steps = iter(())

    def pause(seconds, on_wait):
        taken.append(seconds)
        next(taken.steps, lambda: None)()

    taken = Waits()
    rig.configure(still_seconds=3)
    monkeypatch.setattr(stillness, "_clocks", {})
    monkeypatch.setattr(stillness, "pause", pause)
    monkeypatch.setattr(stillness, "monotonic", lambda: sum(taken))
    return taken


def append(path):
    with path.open("ab") as stream:
        stream.write(b"3,4\n")


def test_a_file_that_grows_is_fetched_again_once_it_is_still(rig, root, folder, waits):
    (path := folder / "a.csv").write_bytes(ROWS)
    waits.steps = iter([lambda: append(path)] * 2)
    with pytest.raises(TransientError, match="still being written"):
        rig.fetch(f"{root}/a.csv", job=JobOptions())
    assert (len(waits), rig.leftovers()) == (3, [])
    receipt = rig.fetch(f"{root}/a.csv", job=JobOptions())
    assert (rig.read(receipt), doubts(receipt.findings)) == (path.read_bytes(), [])


def test_a_file_that_never_settles_is_in_doubt(rig, root, folder, waits):
    (path := folder / "a.csv").write_bytes(ROWS)
    waits.steps = iter([lambda: append(path)] * 100)
    receipt = rig.fetch(f"{root}/a.csv", job=JobOptions())
    assert [each.code for each in doubts(receipt.findings)] == ["still-uploading"]


def test_no_wait_for_an_older_file_or_one_that_proves_its_end(rig, root, folder, waits):
    put(folder, "old.csv", ROWS, mtime=time.time() - (DAY if root.startswith("ftp") else 6))
    (folder / "new.zip").write_bytes(make_zip({"a.csv": ROWS}))
    for name in ("old.csv", "new.zip"):
        rig.fetch(f"{root}/{name}", job=JobOptions())
    assert waits == []


@pytest.mark.parametrize("behind", [40, 600, 3 * 3600, -5.5 * 3600])
def test_an_upload_is_noticed_whatever_the_server_s_clock_says(rig, ftp, waits, behind):
    put(ftp.folder, "a.csv", ROWS, time.time() - behind)
    waits.steps = iter([lambda: put(ftp.folder, "a.csv", ROWS * 2, time.time() - behind)])
    with pytest.raises(TransientError, match="still being written"):
        rig.fetch(f"{ftp.url}/a.csv", job=JobOptions())


def test_an_upload_is_noticed_on_an_sftp_server_that_is_behind(rig, waits, monkeypatch):
    with OpenSsh() as server:
        monkeypatch.setenv("HOME", str(server.home))
        path = put(server.folder, "a.csv", ROWS, time.time() - 3600)
        waits.steps = iter([lambda: append(path)])
        with pytest.raises(TransientError, match="still being written"):
            rig.fetch(f"{server.url}{path}", job=JobOptions())


def test_a_file_that_has_outgrown_its_listing_is_waited_for_however_old(rig, ftp, waits):
    put(ftp.folder, "a.csv", ROWS)
    [entry] = rig.list(ftp.url)
    put(ftp.folder, "a.csv", ROWS * 2)
    waits.steps = iter([lambda: put(ftp.folder, "a.csv", ROWS * 3)])
    with pytest.raises(TransientError, match="still being written"):
        rig.fetch(listed(entry), job=JobOptions())


def test_of_a_server_s_files_of_today_only_the_newest_is_waited_for(rig, ftp, waits):
    newest = time.time() - 3600
    for number in range(5):
        put(ftp.folder, f"{number}.csv", ROWS, newest - 2 * number)
        rig.fetch(f"{ftp.url}/{number}.csv", job=JobOptions())
    assert len(waits) == 1


def test_a_new_file_on_a_server_with_no_size_command_is_taken_once_it_is_still(rig, ftp, waits):
    ftp.without.add("SIZE")
    put(ftp.folder, "a.csv", ROWS, time.time())
    assert rig.download(listed(*rig.list(ftp.url)), job=JobOptions()) == ROWS


def test_a_reply_made_on_request_is_taken(rig, http, waits):
    def made_at(seconds):
        return Fault(body=ROWS, headers={"Last-Modified": formatdate(seconds, usegmt=True)})

    http.always("/a.csv", made_at(time.time()))
    http.heads["/a.csv"] = made_at(time.time() + 3)
    assert rig.fetch(f"{http.url}/a.csv", job=JobOptions()).findings == ()

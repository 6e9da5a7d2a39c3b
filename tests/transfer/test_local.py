import os
import sys

import pytest

from ingest.core.errors import PermanentError, RefusedError, TransientError
from ingest.core.urls import origin_of
from tests.support.origins.base import put
from tests.transfer.rig import CONTENT, listed


def test_listed_files_are_copied_with_the_listings_stamp(rig, folder):
    put(folder, os.fsdecode(b"S\xe3o #1.csv") if sys.platform == "linux" else "São #1.csv", CONTENT)
    (folder / "sub").mkdir()
    file, sub = rig.list(folder.as_uri())
    assert (file.name, file.size, sub.is_folder) == ("São #1.csv", 300_000, True)
    receipt = rig.fetch(listed(file))
    assert rig.read(receipt) == CONTENT
    assert receipt.file.stamp == file.stamp == rig.stat(file.url).stamp


@pytest.mark.posix
def test_file_changed_while_it_is_read_is_retried(rig, folder):
    path = put(folder, "a.csv", CONTENT)
    first = path.stat().st_ctime_ns

    def rewrite(received, _):
        while received and path.stat().st_ctime_ns == first:
            put(folder, "a.csv", CONTENT[::-1])

    with pytest.raises(TransientError, match="changed while it was being read"):
        rig.fetch(path.as_uri(), progress=rewrite)
    assert rig.leftovers() == []


def test_file_that_gets_a_new_time_while_it_is_read_is_retried(rig, folder):
    path = put(folder, "a.csv", CONTENT)
    with pytest.raises(TransientError, match="changed while it was being read"):
        rig.fetch(path.as_uri(), progress=lambda *_: os.utime(path))


@pytest.mark.posix
def test_what_cannot_be_read_fails_alone_and_at_once(rig, folder):
    (folder / "link.csv").symlink_to("nowhere")
    os.mkfifo(folder / "pipe.csv")
    link, pipe = rig.list(folder.as_uri())
    for url, message in [(link.url, "No such"), (pipe.url, "regular"), (f"{link.url}%00", "NUL")]:
        with pytest.raises(PermanentError, match=message):
            rig.fetch(url)


def test_missing_folder_is_refused_not_empty(rig, folder):
    with pytest.raises(RefusedError, match="Check the path"):
        rig.list((folder / "gone").as_uri())


@pytest.mark.parametrize(
    ("url", "origin"),
    [
        ("file:///a.csv", "local"),
        ("FTP://Origin.test/a", "origin.test:21"),
        ("https://saúde.test/a", "xn--sade-rra.test:443"),
        ("http://[::1]:81/", "[::1]:81"),
        ("http://a:b/", "invalid"),
    ],
)
def test_origin_is_the_host_and_port(url, origin):
    assert origin_of(url) == origin

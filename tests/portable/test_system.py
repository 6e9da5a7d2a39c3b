import os
import subprocess
import sys

import pytest

from ingest.core import system

HOLDER = """
import sys
from ingest.core import system
file = open(sys.argv[1], "ab", opener=system.opener)
system.lock(file.fileno())
print(flush=True)
sys.stdin.read()
"""


def test_a_lock_bars_other_lockers_but_no_reader_and_ends_with_its_process(tmp_path):
    path = tmp_path / "ação"
    path.write_bytes(b"one")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with path.open("rb") as file:
        with subprocess.Popen([sys.executable, "-c", HOLDER, path], **pipes) as holder:
            holder.stdout.readline()
            with pytest.raises(BlockingIOError):
                system.lock(file.fileno(), wait=False)
            assert file.read() == b"one"
            holder.kill()
        system.lock(file.fileno())


def test_an_open_file_can_be_renamed_and_deleted(tmp_path):
    with open(tmp_path / "a", "x+b", opener=system.opener) as file:
        file.write(b"one\n")
        file.flush()
        system.replace(tmp_path / "a", tmp_path / "b")
        assert os.listdir(tmp_path) == ["b"]  # noqa: PTH208
        system.remove(tmp_path / "b")
        file.seek(0)
        assert file.read() == b"one\n"
    assert not any(tmp_path.iterdir())


def test_a_time_that_was_set_outlasts_the_close(tmp_path):
    with open(tmp_path / "a", "xb", buffering=0, opener=system.opener) as file:
        file.write(b"one")
        system.set_time(file.fileno(), 10**18 + 100)
    assert (tmp_path / "a").stat().st_mtime_ns == 10**18 + 100


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows has such spellings")
@pytest.mark.parametrize(
    ("path", "long"),
    [
        ("C:/lake/aux.parquet", r"\\?\C:\lake\aux.parquet"),
        ("//server/share/lake", r"\\?\UNC\server\share\lake"),
        (r"\\?\C:\lake", r"\\?\C:\lake"),
    ],
)
def test_the_long_spelling_of_a_path(path, long):
    assert system.long_path(path) == long

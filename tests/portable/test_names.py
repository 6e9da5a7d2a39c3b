import os
import sys
from pathlib import PurePosixPath, PureWindowsPath

import pytest

from ingest.core import extras, paths, text
from ingest.core.urls import normalise


class Windows:
    platform = "win32"
    executable = r"C:\Program Files\Python\python.exe"


@pytest.mark.parametrize(
    "path", ["C:/dados/ação #1.csv", "D:/", "//server/share/a%20b.csv", "//server/share/"]
)
def test_a_path_of_windows_survives_its_url(path, monkeypatch):
    monkeypatch.setattr(paths, "sys", Windows)
    url = paths.url_of(PureWindowsPath(path))
    assert paths.local_path(url) == paths.local_path(normalise(url)) == path


@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("file:C:/a.csv", "C:/a.csv"),
        (r"file://C:\a.csv", r"C:\a.csv"),
        ("file://localhost/C:/a.csv", "C:/a.csv"),
        ("file://server/share/a.csv", "//server/share/a.csv"),
    ],
)
def test_urls_as_people_write_them_on_windows(url, path, monkeypatch):
    monkeypatch.setattr(paths, "sys", Windows)
    assert paths.local_path(url) == path


@pytest.mark.posix
def test_a_posix_name_of_any_bytes_survives_its_url():
    path = os.fsdecode(b"/C:/a\xe7\\?.csv")
    assert paths.local_path(paths.url_of(PurePosixPath(path))) == path


@pytest.mark.parametrize(
    ("name", "usable"),
    [("CON", "CON_"), ("aux.csv.gz", "aux_.csv.gz"), ("com1.a", "com1_.a"), ("conta", "conta")],
)
def test_no_file_is_named_as_a_device(name, usable):
    assert paths.not_a_device(name) == usable


@pytest.mark.parametrize(
    ("word", "typed"),
    [
        (r"C:\lake\RR@12ab", r"C:\lake\RR@12ab"),
        ("C:/Meus dados/d'água", '"C:/Meus dados/d\'água"'),
        ("a,b", '"a,b"'),
        ("a&b", '"a&b"'),
        ("@a", '"@a"'),
        ("", '""'),
        ("$(calc)'\u2019", "'$(calc)''\u2019\u2019'"),
    ],
)
def test_a_word_stays_one_word_in_the_shells_of_windows(word, typed, monkeypatch):
    monkeypatch.setattr(text, "sys", Windows)
    assert text.shell_word(word) == typed


@pytest.mark.parametrize(
    ("has_pip", "start"),
    [
        (True, r'C:\"Program Files\Python\python.exe" -m pip install "paramiko>='),
        (False, r'uv pip install --python "C:\Program Files\Python\python.exe" "paramiko>='),
    ],
)
def test_the_command_that_adds_an_extra_on_windows(has_pip, start, monkeypatch):
    for module in (text, extras):
        monkeypatch.setattr(module, "sys", Windows)
    monkeypatch.setattr(extras, "find_spec", lambda _: has_pip)
    assert f": {start}" in str(extras.missing_extra("SFTP", "sftp"))


@pytest.mark.skipif(sys.platform != "win32", reason="it needs cmd")
def test_cmd_reads_a_printed_command_as_it_was_meant(tmp_path):
    words = ["a b", "a&b", "x>=3", "d'água", "a,b", "a^b|c"]
    (tmp_path / "show.py").write_text("import sys; print(ascii(sys.argv[1:]))")
    with os.popen(text.shell_line([sys.executable, str(tmp_path / "show.py"), *words])) as shown:
        assert shown.read().strip() == ascii(words)

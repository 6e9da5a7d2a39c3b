from datetime import UTC, datetime, timedelta

import pytest

from ingest.core.errors import PermanentError
from ingest.transfer.ftp.listing import parse_listing, parse_mdtm

BASE = "ftp://origin.test/dir"


def parse(*lines):
    return parse_listing(f"{BASE}/", "".join(f"{line}\r\n" for line in lines).encode("latin-1"))


@pytest.mark.parametrize(
    ("line", "name", "size", "time"),
    [
        (
            "01-31-20  02:48PM                76107 DOAC1996.dbc",
            "DOAC1996.dbc",
            76107,
            "2020-01-31T14:48",
        ),
        (
            "12-01-99  12:05AM           5000000000 1 a.DBC",
            "1 a.DBC",
            5_000_000_000,
            "1999-12-01T00:05",
        ),
        ("12-01-2024  12:05PM  1,024 a", "a", 1024, "2024-12-01T12:05"),
        ("12-01-24  23:05  0 a", "a", 0, "2024-12-01T23:05"),
        ("-rw-r--r--   1 ftp ftp  312 Aug  1  1994 a b.zip", "a b.zip", 312, "1994-08-01T00:00"),
        ("-rwsr-xr-T+ 1 0 12 Jan 02 2001 9 Feb 3 2002 x", "9 Feb 3 2002 x", 12, "2001-01-02T00:00"),
        ("-rw-r--r-- 1 me Domain Users 7 2024-02-29 10:00 a", "a", 7, "2024-02-29T10:00"),
        ("Type=file;Size=9;Modify=20240229101112.5; a; b", "a; b", 9, "2024-02-29T10:11:12"),
        ("type=file;size=9;modify=20240229101112; /dir/../a", "a", 9, "2024-02-29T10:11:12"),
    ],
)
def test_file_line_gives_name_size_and_time(line, name, size, time):
    (entry,) = parse(line)
    assert (entry.name, entry.size, entry.is_folder) == (name, size, False)
    assert entry.modified == datetime.fromisoformat(f"{time}Z")
    assert entry.stamp


@pytest.mark.parametrize(
    "line",
    [
        "02-24-18  07:38AM       <DIR>          old data",
        "drwxr-xr-x   8 root wheel 1024 Jan  3  1994 old data",
        "type=dir;size=4096; old data",
    ],
)
def test_folder_line_gives_a_url_to_list(line):
    assert parse(line)[0][:4] == (f"{BASE}/old%20data", "old data", True, None)


@pytest.mark.parametrize(
    "line", ["lrwxrwxrwx 1 a a 7 Jan  3  1994 new -> old.zip", "type=OS.unix=slink:old;size=3; new"]
)
def test_links_own_size_and_time_are_not_taken_for_the_files(line):
    assert parse(line) == [(f"{BASE}/new", "new", False, None, None, None, True)]


@pytest.mark.parametrize("days", [0, 1, 100, 179])
def test_unix_time_without_a_year_is_in_the_last_twelve_months(days):
    time = (datetime.now(UTC) - timedelta(days)).replace(second=0, microsecond=0)
    assert parse(f"-rw-r--r-- 1 a a 1 {time:%b %d %H:%M} a")[0].modified == time


def test_totals_blanks_and_dot_entries_are_not_files():
    dots = [f"drwxr-xr-x 8 a a 1024 Jan  3  1994 {name}" for name in (".", "..")]
    assert parse("total 12", "", *dots, "type=cdir; /dir", "type=pdir; /") == []


@pytest.mark.parametrize("line", ["a.dbc", "<html>", "13-45-20  02:48PM  1 a", "size=x; a"])
def test_line_that_does_not_parse_is_an_error_not_a_missing_file(line):
    with pytest.raises(PermanentError, match="no known style"):
        parse("01-31-20  02:48PM  1 fine.dbc", line)


def test_nonsense_time_is_no_time():
    assert parse_mdtm("yesterday") is None

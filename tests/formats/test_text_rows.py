import gzip

import pytest

from ingest.formats.text_rows import scan_rows
from ingest.options import ConvertOptions

CODES = "id;code\n" + "".join(f"{n};{n:06}\n" for n in range(60))


@pytest.fixture(params=["utf-8", "utf-8-sig", "cp1252", "utf-16", "gzip"])
def scan(request, tmp_path):
    def scan(text, **options):
        is_gzip = request.param == "gzip"
        content = gzip.compress(text.encode()) if is_gzip else text.encode(request.param)
        (tmp_path / "file").write_bytes(content)
        return scan_rows(tmp_path / "file", ConvertOptions(**options))

    return scan


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("a,b\n1,2\n3,4", 2),
        ("a,b\r\n1,2\r\n\r\n3,\r\n\x1a", 2),
        ("a;b\r1,5;São\r2;x", 2),
        ('a,b\n1,"two\nlines, here"\n3,5" disk', 2),
        ("a,b\n1,2\n3,4\nSource: here\n", 3),
        ("a\n10\n2", 2),
        (CODES[:-1], 60),
    ],
)
def test_whole_text_is_counted_and_does_not_end_short(scan, text, rows):
    assert scan(text) == (rows, False)


@pytest.mark.parametrize(
    "text", ["a,b,c\n1,2,3\n4,5", "a\tb\n1", 'a,b\n1,"two\n', 'a,b\n1,2\n3,"fo', CODES[:-2]]
)
def test_text_that_stops_within_a_row_ends_short(scan, text):
    assert scan(text).ends_short


def test_the_jobs_own_options_are_used(scan):
    assert scan('a:b\n1:"2\n3:4', delimiter=":", quote="none", no_header=True) == (3, False)
    assert scan("a:b\n1:2\n3", delimiter=":").ends_short
    assert scan('a\tb,c\n"x\\"\t2,3', delimiter="tab", escape="none") == (1, False)
    assert scan('a,b\n1,"x"', escape='"') == (1, False)
    assert scan('01"A\n02 B\n', layout="code,1,4") is None


@pytest.mark.parametrize("text", ['{"a": "1,2"}\n{"a"', "\x03\x01binary"])
def test_other_content_gives_no_answer(scan, text):
    assert scan(text) is None

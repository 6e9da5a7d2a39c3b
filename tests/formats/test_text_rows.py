import bz2
import gzip
import lzma

import pytest

from ingest.core.options import ConvertOptions
from ingest.formats.text_rows import scan_rows

PACKERS = {"gzip": gzip.compress, "bzip2": bz2.compress, "xz": lzma.compress}
CODES = "id;code\n" + "".join(f"{n};{n:06}\n" for n in range(60))


@pytest.fixture(params=["utf-8", "utf-8-sig", "cp1252", "utf-16", *PACKERS])
def scan(request, tmp_path):
    def scan(text, **options):
        pack = PACKERS.get(request.param)
        content = pack(text.encode()) if pack else text.encode(request.param)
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
        ("a,b\n1,2\n3,4\n\nFonte: IBGE", 3),
        ("a\n10\n2", 2),
        (CODES[:-1], 60),
    ],
)
def test_whole_text_is_counted_and_does_not_end_short(scan, text, rows):
    assert scan(text) == (rows, False)


@pytest.mark.parametrize(
    "text", ["a,b", "a,b,c\n1,2,3\n4,5", "a\tb\n1", 'a,b\n1,"two\n', 'a,b\n1,2\n3,"fo', CODES[:-2]]
)
def test_text_that_stops_within_a_row_ends_short(scan, text):
    assert scan(text).ends_short


def test_a_cut_row_is_not_taken_for_a_note_where_rows_look_like_notes(scan):
    assert scan("a,b\nNota fiscal: 1,2\nNota fiscal: 2,2\nNota fiscal: 3").ends_short


def test_a_long_cell_does_not_hide_a_short_row(scan):
    assert scan(f"a,b\n1,{'x' * 200_000}\n2").ends_short


def test_the_jobs_own_options_are_used(scan):
    assert scan('a:b\n1:"2\n3:4', delimiter=":", quote="none", no_header=True) == (3, False)
    assert scan("a:b\n1:2\n3", delimiter=":").ends_short
    assert scan('a\tb,c\n"x\\"\t2,3', delimiter="tab", escape="none") == (1, False)
    assert scan('a,b\n1,"x"', escape='"') == (1, False)


@pytest.mark.parametrize(
    ("text", "ends_short"),
    [('01"A\n02 B\n', False), ("01 A\r\n02 B", False), ("01 A\n02 ", True)],
)
def test_fixed_width_text_ends_short_if_its_last_line_is(scan, text, ends_short):
    assert scan(text, layout="code,1,4") == (2, ends_short)


@pytest.mark.parametrize("text", ['{"a": "1,2"}\n{"a"', "\x03\x01binary"])
def test_other_content_gives_no_answer(scan, text):
    assert scan(text) is None

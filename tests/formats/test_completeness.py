import gzip
import re
import zipfile

import pyarrow as pa
import pytest

from ingest.core.errors import FormatError
from ingest.formats.completeness import ending_of
from tests.formats.files import (
    COLUMNS,
    CSV,
    FIELDS,
    FILES,
    PDF,
    packed,
    parquet,
    run,
    seven_zip,
    tar,
    zipped,
)
from tests.support.builders import make_dbc, make_zip


@pytest.mark.parametrize(
    "content",
    [
        FILES["dbf"],
        FILES["dbc"],
        FILES["xlsx"],
        FILES["parquet"],
        zipped(CSV),
        gzip.compress(FILES["dbc"]),
    ],
    ids=["dbf", "dbc", "xlsx", "parquet", "zip", "gzip"],
)
def test_a_self_checking_format_proves_only_the_whole_file(tmp_path, content):
    def ending(data):
        (tmp_path / "file").write_bytes(data)
        return ending_of(tmp_path / "file")

    assert (ending(content), ending(content[:-2])) == ("whole", "cut")
    assert "whole" not in {ending(content[:size]) for size in range(0, len(content) - 1, 7)}


@pytest.mark.parametrize(
    "content", [CSV, CSV + b"\x1a", PDF, b"", b'[{"a": 1}]', make_dbc(FIELDS, [])[:97]]
)
def test_other_files_prove_nothing(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    assert ending_of(tmp_path / "file") == "unknown"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_text_shows_whether_it_stops_within_a_line(tmp_path, encoding, line_end):
    text = f"city;beds{line_end}Maceió;120{line_end}"
    for size in range(1, len(text) + 1):
        (tmp_path / "file").write_bytes(text[:size].encode(encoding))
        wanted = "unknown" if text[size - 1] in line_end else "mid-line"
        assert ending_of(tmp_path / "file") == wanted


@pytest.fixture
def ending(tmp_path):
    def of(content):
        (tmp_path / "file").write_bytes(content)
        return ending_of(tmp_path / "file")

    return of


ZIP = make_zip({"a.csv": CSV})
PARQUET = parquet(pa.table({"a": [1]}), store_schema=False)
HOLDERS = {
    "zip of zips": lambda: make_zip({"a.zip": ZIP, "b.zip": ZIP}, zipfile.ZIP_STORED),
    "zip of empty zips": lambda: make_zip({"a": make_zip({}), "b.csv": CSV}, zipfile.ZIP_STORED),
    "zip of workbooks": lambda: make_zip(dict.fromkeys("ab", FILES["xlsb"]), zipfile.ZIP_STORED),
    "streamed zip": lambda: packed("zip -0 -fd archive.out", {"a.zip": ZIP, "b.zip": ZIP}),
    "7z of zips": lambda: seven_zip({"a.zip": ZIP, "b.zip": ZIP}, "-mx0"),
    "parquet in parquet": lambda: parquet(
        pa.table({"file": [PARQUET]}), compression="none", store_schema=False
    ),
}


@pytest.mark.parametrize("kind", HOLDERS)
def test_the_end_of_an_inner_file_is_not_taken_for_the_outer_ones(convert, ending, kind):
    content = HOLDERS[kind]()
    assert ending(content) == "whole"
    assert {ending(content[:size]) for size in range(8, len(content))} == {"cut"}
    ends = [end.end() for end in re.finditer(rb"(?s)PK\x05\x06.{18}|.PAR1", content[:-1])]
    assert ends
    for end in ends:
        with pytest.raises(FormatError, match="damaged or incomplete"):
            convert(content[:end])


@pytest.mark.parametrize(
    "make",
    [
        lambda: ZIP,
        lambda: FILES["xlsx"],
        lambda: PARQUET,
        lambda: seven_zip({"a.csv": CSV}),
        lambda: tar({"a.csv": CSV}),
    ],
    ids=["zip", "xlsx", "parquet", "7z", "tar"],
)
def test_two_files_joined_are_refused(convert, ending, make):
    assert ending(make() * 2) == "cut"
    with pytest.raises(FormatError, match="damaged or incomplete"):
        convert(make() * 2)


@pytest.mark.parametrize("program", ["gzip", "bzip2", "xz", "zstd"])
def test_the_end_of_a_compressed_stream_is_no_proof(ending, program):
    assert ending(run(program, CSV)) == "unknown"
    # What it holds can still show a cut between two streams, or prove the end.
    first, second = run(program, ZIP[:50]), run(program, ZIP[50:])
    assert (ending(first), ending(first + second)) == ("cut", "whole")


def test_a_zip_with_text_after_it_is_read_but_proves_nothing(convert, ending):
    assert (convert(ZIP + b"\n<!-- 0.2 s -->").columns, ending(ZIP + b"\n")) == (
        COLUMNS,
        "unknown",
    )

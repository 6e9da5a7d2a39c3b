import gzip
import io
import struct
import tarfile
import zipfile
import zlib

import inflate64
import pyarrow as pa
import pytest

from ingest.errors import FormatError, NotDataError
from ingest.formats import limits
from ingest.formats.completeness import ending_of
from tests.formats.test_parquet import parquet
from tests.formats.test_workbooks import xls, xlsx
from tests.support.builders import make_dbc, make_dbf, make_zip

CSV = b"a;b\nx;y\n"
COLUMNS = {"a": ["x"], "b": ["y"]}
FIELDS = [("a", "C", 1), ("b", "C", 1)]
FILES = {
    "csv": CSV,
    "dbf": make_dbf(FIELDS, ["xy"]),
    "dbc": make_dbc(FIELDS, ["xy"]),
    "json": b'[{"a": "x", "b": "y"}]',
    "xlsx": xlsx(s=[["a", "b"], ["x", "y"]]),
    "xls": xls(s=["ab", "xy"]),
    "parquet": parquet(pa.table(COLUMNS)),
}
PDF = b"%PDF-1.4\n"


def zipped(content):
    return make_zip({"folder/": b"", "folder/member": content})


def with_fields(archive, flags=0, method=0, crc=None, size=None):
    """Rewrites the two headers of an archive's one stored member."""
    archive = bytearray(archive)
    for start in (6, archive.rindex(b"PK\1\2") + 8):
        struct.pack_into("<HH", archive, start, flags, method)
        for offset, value in ((8, crc), (16, size)):
            if value is not None:
                struct.pack_into("<I", archive, start + offset, value)
    return bytes(archive)


def stored(content):
    return make_zip({"a.csv": content}, zipfile.ZIP_STORED)


def tar():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))
    return buffer.getvalue()


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize(
    "wrap", [bytes, gzip.compress, zipped, lambda content: zipped(gzip.compress(zipped(content)))]
)
def test_the_content_tells_the_format_through_any_wrapping(convert, kind, wrap):
    assert convert(wrap(FILES[kind]), name="misleading.pdf").columns == COLUMNS


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_other_zip_methods(convert, method):
    content = CSV + b"x;y\n" * 300_000
    assert convert(make_zip({"a.csv": content}, method)).facts.rows == 300_001


def test_deflate64(convert):
    content = CSV + b"".join(b"%d;y\n" % at for at in range(6000)) * 3  # repeats beyond 32 KiB
    deflater = inflate64.Deflater()
    archive = stored(deflater.deflate(content) + deflater.flush())
    result = convert(with_fields(archive, 0, 9, zlib.crc32(content), len(content)))
    assert result.columns["a"][1:] == list(map(str, range(6000))) * 3


def test_zip64(convert, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 1)
        archive = stored(CSV)
    assert b"PK\6\6" in archive
    assert convert(archive).columns == COLUMNS


def test_an_archives_only_member_gets_the_benefit_of_the_doubt(convert):
    assert convert(make_zip({"K32.ESTABELE": "1;x"}), no_header=True).facts.rows == 1


def test_gzip_of_several_members_with_padding(convert):
    assert convert(gzip.compress(CSV[:5]) + gzip.compress(CSV[5:]) + bytes(9)).columns == COLUMNS


def test_each_table_gets_a_safe_unique_name_and_the_rest_is_named(convert):
    others = {
        "dicionario.pdf": PDF,
        "LEIAME.txt": b"a;b\nc;d\n",
        "about.txt": b"Monthly files, by state.\nAsk us, any time, by mail.\nThanks\n",
        "map.prj": b'GEOGCS["SIRGAS",DATUM["D",SPHEROID["GRS",6378137,298.2]]]',
        "map.cpg": b"UTF-8",
        "meta.json": b'{"version": 1}',
        "empty.csv": b"",
        "__MACOSX/._a.csv": b"\0\5\x16\7" + bytes(99),
    }
    tables = {
        "a.csv": CSV,
        "A.dbf": FILES["dbf"],
        "../../up.txt": CSV,
        "2024/Região.csv.gz": gzip.compress(CSV),
    }
    inner = {"in.zip": make_zip({"b.xlsx": FILES["xlsx"]})}
    result = convert(make_zip(tables | others | inner))
    assert list(result.tables) == ["a", "A_2", "up", "2024_Região", "in_b_s"]
    assert [name for name in others if f"Skipped {name}: it is " not in result.warnings] == []


@pytest.mark.parametrize("encoding", ["utf-8", "cp850"])
def test_member_names_without_the_utf8_flag_are_decoded(convert, encoding):
    raw = "São".encode(encoding)
    archive = make_zip({"#" * len(raw): CSV, "b": CSV}).replace(b"#" * len(raw), raw)
    assert list(convert(archive).tables) == ["São", "b"]


@pytest.mark.parametrize(
    ("content", "error", "what"),
    [
        (PDF, NotDataError, "a PDF document"),
        (gzip.compress(PDF), NotDataError, "a PDF document"),
        (b"\x89PNG\r\n", NotDataError, "a PNG image"),
        (b"\n<!-- x -->\n<html><body>a,b", NotDataError, "an HTML page"),
        (b'<?xml version="1.0"?><a/>', NotDataError, "an XML document"),
        (make_zip({"word/document.xml": b""}), NotDataError, "a Word document"),
        (make_zip({"a.pdf": PDF}), NotDataError, "holds no table. Skipped a.pdf"),
        (make_zip({}), NotDataError, "holds no table"),
        (b"", FormatError, "empty"),
        (b"\r\n \r\n", FormatError, "blank"),
        (bytes(range(256)), FormatError, "binary data"),
        (zipped(b"Rar!\x1a\7"), FormatError, "a RAR archive"),
        (gzip.compress(tar()), FormatError, "holds no table. Skipped a.csv: it is empty"),
        (
            make_zip({"mimetype": b"opendocument.text", "content.xml": b""}),
            NotDataError,
            "an OpenDocument file",
        ),
        (with_fields(stored(CSV), flags=1), FormatError, "encrypted"),
        (with_fields(stored(CSV), method=98), FormatError, "ppmd"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_anything_else_is_called_what_it_is(convert, content, error, what):
    with pytest.raises(error, match=f"^input.*{what}") as caught:
        convert(content)
    assert caught.type is error


@pytest.mark.parametrize("wrap", [gzip.compress, lambda content: make_zip({"a.csv": content})])
def test_every_cut_and_flipped_byte_of_an_archive_is_refused_or_harmless(convert, wrap):
    archive = wrap(CSV)
    cuts = [archive[:size] for size in range(4, len(archive))]
    flips = [
        archive[:at] + bytes([archive[at] ^ 0x55]) + archive[at + 1 :] for at in range(len(archive))
    ]
    refused = 0
    for damaged in cuts + flips:
        try:
            assert convert(damaged).columns == COLUMNS
        except FormatError:
            refused += 1
    assert refused > len(cuts)


def test_damage_that_disguises_a_table_fails_the_whole_archive(convert):
    archive = make_zip(
        {"a.csv": CSV, "b.csv": CSV, "c.csv": b"#####" + CSV * 999}, zipfile.ZIP_STORED
    )
    with pytest.raises(FormatError, match=r"^data\.zip/c\.csv: .*CRC"):
        convert(archive.replace(b"#####", b"%PDF-"), name="data.zip")


def nested(depth):
    return zipped(nested(depth - 1)) if depth else CSV


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda: nested(6), "5 archives"),
        (lambda: make_zip(dict.fromkeys(map(str, range(10_001)), b""), 0), "10,000 members"),
        (lambda: with_fields(stored(CSV), size=2**31), "268,435,456 bytes"),
        (lambda: b"c," * 20_000 + b"\n", "16,384 columns"),
        (lambda: b"[[" + b"1," * 20_000 + b"1]]", "16,384 columns"),
        (lambda: b"a,b\n" * 99 + b"x" * (36 << 20), "33,554,432 bytes"),
        (lambda: b"x" * (33 << 20), "33,554,432 bytes"),
        (lambda: b'[{"a": "' + b"x" * (48 << 20), "33,554,432 bytes"),
        (lambda: b"[[" + b"1," * 5_000_000, "2,000,000 items"),
        (lambda: b"[" * 100_000, "nesting"),
        (lambda: b'[{"a":' + b"[" * 700 + b"]" * 700 + b"}]", "nesting"),
    ],
)
def test_a_file_past_a_limit_is_refused_by_that_limit(convert, make, limit):
    with pytest.raises(FormatError, match=f"past the limit .*{limit}"):
        convert(make())


def test_a_file_at_the_limits_is_read(convert):
    assert convert(nested(5)).columns == COLUMNS
    assert len(convert(",".join(f"c{at}" for at in range(16_384))).types) == 16_384


def test_gzip_stops_at_its_allowance_but_a_second_pass_is_free(convert, small_groups, monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION_ALLOWANCE", 5000)
    monkeypatch.setattr(limits, "MAX_EXPANSION", 1)
    assert convert(gzip.compress(CSV + b"x;y\n" * 998 + b"1;2;3")).facts.rows == 1000
    with pytest.raises(FormatError, match="unpacked size is past the limit of 5,000"):
        convert(gzip.compress(CSV * 700))


def test_a_member_cannot_unpack_beyond_its_stated_size(convert):
    with pytest.raises(FormatError, match="size or CRC"):
        convert(with_fields(stored(CSV * 9), crc=zlib.crc32(CSV), size=len(CSV)))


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
    def verdict(data):
        (tmp_path / "file").write_bytes(data)
        return ending_of(tmp_path / "file")

    assert (verdict(content), verdict(content[:-2])) == ("whole", "cut")
    assert "whole" not in {verdict(content[:size]) for size in range(0, len(content) - 1, 7)}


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

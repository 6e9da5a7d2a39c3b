import gzip
import zipfile
import zlib

import inflate64
import pytest

from ingest.core.errors import FormatError
from tests.formats.files import (
    COLUMNS,
    CSV,
    packed,
    stored,
    with_fields,
)
from tests.support.builders import make_zip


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


@pytest.mark.parametrize("encoding", ["utf-8", "cp850"])
def test_member_names_without_the_utf8_flag_are_decoded(convert, encoding):
    raw = "São".encode(encoding)
    archive = make_zip({"#" * len(raw): CSV, "b": CSV}).replace(b"#" * len(raw), raw)
    assert list(convert(archive).tables) == ["São", "b"]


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


def test_a_member_cannot_unpack_beyond_its_stated_size(convert):
    with pytest.raises(FormatError, match="size or CRC"):
        convert(with_fields(stored(CSV * 9), crc=zlib.crc32(CSV), size=len(CSV)))


@pytest.mark.parametrize("method", ["Deflate64", "BZip2", "LZMA", "XZ"])
def test_the_methods_of_7_zip(convert, method):
    content = packed(f"7zz a -tzip -mm={method} archive.out", {"a.csv": CSV + b"x;y\n" * 9999})
    assert convert(content).facts.rows == 10_000

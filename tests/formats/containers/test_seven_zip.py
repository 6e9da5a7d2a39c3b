import pytest

from ingest.core.errors import FormatError
from tests.formats.files import (
    COLUMNS,
    CSV,
    run,
    seven_zip,
)

MEMBERS = {
    "AC.txt": CSV + b"1;2\n" * 500,
    "norte/São.txt": CSV,
    "empty.txt": b"",
    "RR.txt": CSV + b"z;w\n" * 2,
}
METHODS = ["LZMA", "PPMd", "BZip2", "Deflate", "Deflate64", "Copy"]


@pytest.mark.parametrize(
    "flags", ["", "-ms=off", "-mhc=off", "-mf=BCJ", *(f"-m0={name}" for name in METHODS)]
)
def test_each_member_is_a_table_whatever_the_method(convert, flags):
    result = convert(seven_zip(MEMBERS, flags))
    rows = {name: len(table) for name, table in result.tables.items()}
    assert rows == {"AC": 501, "norte_São": 1, "RR": 3}
    assert "empty.txt gives no table: it is empty." in result.warnings


@pytest.mark.parametrize("flags", ["-psecret", "-psecret -mhe=on"])
def test_an_encrypted_archive_says_so(convert, flags):
    with pytest.raises(FormatError, match="encrypted"):
        convert(seven_zip({"a.csv": CSV}, flags))


def test_a_changed_byte_fails_the_checksum(convert):
    content = seven_zip({"a.csv": CSV}, "-mx0")
    with pytest.raises(FormatError, match="CRC"):
        convert(content.replace(b"x;y", b"x;z"))


@pytest.mark.posix
def test_a_link_is_not_a_table(convert, tmp_path):
    (tmp_path / "a.csv").write_bytes(CSV)
    (tmp_path / "latest.csv").symlink_to("a.csv")
    run("7zz a -snl all.7z a.csv latest.csv", folder=tmp_path)
    result = convert((tmp_path / "all.7z").read_bytes())
    assert (result.columns, result.warnings) == (COLUMNS, "")

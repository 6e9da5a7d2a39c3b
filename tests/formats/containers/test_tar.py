import pytest

from ingest.core.errors import FormatError
from ingest.formats import limits
from tests.formats.files import (
    COLUMNS,
    CSV,
    run,
    tar,
)

MEMBERS = {"a.csv": CSV, "norte/São.csv": CSV + b"z;w\n"}


@pytest.mark.parametrize("flags", ["-z", "-j", "-J", "--zstd", "-Hv7", "-Hustar", "-Hpax", "-b1"])
def test_each_member_is_a_table(convert, flags):
    tables = convert(tar(MEMBERS, flags)).tables
    assert {name: len(table) for name, table in tables.items()} == {"a": 1, "norte_São": 2}


def test_a_cut_is_refused_even_between_two_members(convert):
    content = tar(MEMBERS, "-b1")
    for size in [*range(0, len(content), 512), *range(1, len(content), 17)]:
        with pytest.raises(FormatError) as caught:
            convert(content[:size], name="set.tar")
        assert caught.type is FormatError


def test_a_damaged_header_is_not_taken_for_the_end(convert):
    with pytest.raises(FormatError, match="damaged header"):
        convert(tar(MEMBERS).replace(b"norte", b"morte"))


@pytest.mark.posix
def test_a_member_that_was_updated_is_read_once_and_a_link_is_not_followed(convert, tmp_path):
    (tmp_path / "a.csv").write_bytes(b"a;b\nold;old\n")
    (tmp_path / "link.csv").symlink_to(tmp_path / "a.csv")
    run("tar -cf all.tar a.csv link.csv", folder=tmp_path)
    (tmp_path / "a.csv").write_bytes(CSV)
    run("tar -rf all.tar ./a.csv", folder=tmp_path)
    assert convert((tmp_path / "all.tar").read_bytes()).columns == COLUMNS


def test_its_bytes_count_once_towards_the_limit_and_holes_count_too(convert, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION_ALLOWANCE", 50_000)
    monkeypatch.setattr(limits, "MAX_EXPANSION", 1)
    assert convert(tar({"a.csv": CSV + b"1;2\n" * 9000}, "-z")).facts.rows == 9001
    with (tmp_path / "a.csv").open("wb") as sparse:
        sparse.truncate(1 << 20)
    run("tar -Sczf all.tar a.csv", folder=tmp_path)
    with pytest.raises(FormatError, match="unpacked size is past the limit"):
        convert((tmp_path / "all.tar").read_bytes())

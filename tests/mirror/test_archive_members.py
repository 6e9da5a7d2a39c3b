"""What becomes of an archive's tables in the lake when a member goes bad or goes away."""

import pytest

from tests.formats.files import ods, seven_zip, tar, xlsx
from tests.mirror.files import csv
from tests.support.builders import make_zip

PAGE = b"<html><body>Erro</body></html>"
PACKERS = {
    "zip": make_zip,
    "7z": seven_zip,
    "tar.xz": lambda members: tar(members, "-J"),
    "zip in zip": lambda members: make_zip({"inner.zip": make_zip(members)}),
}


def stored(mirror):
    """Each data file's key, and its bytes."""
    files = (mirror.folder / "lake" / "d").rglob("*.parquet")
    return {str(path): path.read_bytes() for path in files}


@pytest.mark.parametrize("kind", PACKERS)
def test_bad_members_are_held_and_the_survivor_keeps_its_key(mirror, kind):
    pack = PACKERS[kind]
    mirror.sync(pack({"a.csv": csv(5), "b.csv": csv(6), "c.csv": csv(7)}), "set.bin")
    before = stored(mirror)
    assert len(before) == 3
    bad = pack({"a.csv": csv(8), "b.csv": b"", "c.csv": PAGE})
    outcome = mirror.sync(bad, "set.bin")
    assert (outcome.outcome, stored(mirror)) == ("held", before)
    assert "b.csv gives no table: it is empty" in outcome.error
    assert mirror.sync(pack({"a.csv": csv(8)}), "set.bin", allow=("tables-lost",)).published
    assert list(stored(mirror)) == [min(before)]


@pytest.mark.parametrize("make", [xlsx, ods])
def test_a_workbook_whose_sheet_comes_back_empty_is_held(mirror, make):
    rows = [["uf", "n"], ["AC", 1], ["RR", 2]]
    mirror.sync(make(a=rows, b=rows), "book.bin")
    assert "no longer has 1 table: b." in mirror.sync(make(a=rows, b=[]), "book.bin").error

import gzip

import pytest

from ingest.core.errors import FormatError
from ingest.formats import limits
from tests.formats.files import (
    COLUMNS,
    CSV,
    ods,
    run,
    seven_zip,
    stored,
    tar,
    with_fields,
    xls,
    xlsb,
    xlsx,
    zipped,
)
from tests.support.builders import make_zip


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
        (lambda: b'[{"a":' + b"[" * 1100 + b"]" * 1100 + b"}]", "nesting"),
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


@pytest.mark.parametrize(
    "pack",
    [
        lambda content: run("xz", content),
        lambda content: run("bzip2", content),
        lambda content: run("zstd", content),
        lambda content: seven_zip({"a.csv": content}),
        lambda content: tar({"a.csv": content}, "-z"),
    ],
    ids=["xz", "bzip2", "zstd", "7z", "tar"],
)
def test_every_container_stops_at_the_allowance(convert, monkeypatch, pack):
    monkeypatch.setattr(limits, "EXPANSION_ALLOWANCE", 50_000)
    monkeypatch.setattr(limits, "MAX_EXPANSION", 1)
    assert convert(pack(CSV + b"1;2\n" * 998)).facts.rows == 999
    with pytest.raises(FormatError, match="unpacked size is past the limit of 50,000"):
        convert(pack(CSV * 7000))


@pytest.mark.parametrize("pack", [seven_zip, tar])
def test_every_archive_counts_its_members(convert, monkeypatch, pack):
    monkeypatch.setattr(limits, "MAX_MEMBERS", 3)
    with pytest.raises(FormatError, match="limit of 3 members"):
        convert(pack(dict.fromkeys("abcd", CSV)))


@pytest.mark.parametrize("command", ["xz --lzma2=preset=0,dict=192MiB", "zstd --long=28"])
def test_a_dictionary_past_the_limit_is_refused(convert, command):
    with pytest.raises(FormatError, match="dictionary is past the limit of 134,217,728"):
        convert(run(command, CSV))


@pytest.mark.parametrize("make", [xlsx, xls, xlsb, ods])
def test_merged_ranges_are_limited(convert, monkeypatch, make):
    monkeypatch.setattr(limits, "MAX_MERGES", 1)
    with pytest.raises(FormatError, match="ranges of merged cells"):
        convert(make(["A2:A3", "B2:B3"], s=["ab", "xy"]))

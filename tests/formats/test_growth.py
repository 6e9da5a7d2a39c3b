"""Ten times the input takes about ten times the work. Lines are counted, as time is unsteady."""

import json
import sys

import pytest

from ingest.core.errors import FormatError
from ingest.formats import parquet_writer


def lines_run(action):
    count = 0

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        action()
    finally:
        sys.settrace(previous)
    return count


@pytest.mark.parametrize(
    "make",
    [
        lambda size: "name," * size + "\n" + "1," * size,
        lambda size: "a," + "," * size + "z\n" + "1," * (size + 2),
        lambda size: json.dumps([{f"key{at}": at} for at in range(size)]),
        lambda size: "[{" + ",".join(['"key": 1'] * size) + "}]",
        lambda size: "a,b,c\n" + "x,1,2\n" * 200 + 'x,1\nx,1,2,3\n"x,1,2\nx,1,2\n"x",1,2\n' * size,
        lambda size: "a,b\nx,1\ny,2\nFonte: us\n" + "A note, which is long.\n" * size,
        lambda size: "a,b\n" + "x,1\ny,2\nTotal,3\n" * size,
        lambda size: "a," * size + "b\n" + ("1," * size + "2\n") * 3 + "1," * (size + 1) + "\n",
    ],
    ids=[
        "equal names",
        "no names",
        "sparse keys",
        "equal keys",
        "odd lines",
        "notes",
        "totals",
        "wide odd line",
    ],
)
def test_work_grows_with_the_input(convert, make):
    convert(make(5))
    small, large = (lines_run(lambda size=size: convert(make(size))) for size in (100, 1000))
    assert large < 12 * small


def test_a_table_of_nearly_all_nulls_is_refused_at_its_limit(convert):
    with pytest.raises(FormatError, match="nearly all nulls, is past the limit of 50,000,000"):
        convert(json.dumps([{f"key{at}": at} for at in range(8000)]))


def test_rescued_text_is_refused_at_its_limit(convert, monkeypatch):
    monkeypatch.setattr(parquet_writer, "MAX_RESCUED_BYTES", 100)
    assert convert("a,b\n" + "1,2\n1,2\n1,2,same\n" * 50).facts.rows == 150
    with pytest.raises(FormatError, match="_rescued is past the limit of 100 bytes"):
        convert("a,b\n" + "".join(f"1,2\n1,2\n1,2,{at}\n" for at in range(50)))

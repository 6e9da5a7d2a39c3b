"""Small files that stand for huge tables, at one and at ten times the size, under a memory cap."""

import gzip
import json
import re
import subprocess
import sys

import pyarrow as pa
import pytest
import xlsxwriter

from tests.formats.files import edited, ods, parquet, xlsb

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")

# The cap counts reserved memory too, so it is above the promise, which is about memory in use.
PROGRAM = """
import json, re, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1500 << 20, 1500 << 20))
import ingest
from ingest.core.errors import FormatError

def outcome(path):
    try:
        return ingest.convert(path, path + ".parquet", accept=True).outputs[0].table.rows
    except FormatError as error:
        return str(error)

outcomes = [outcome(path) for path in sys.argv[1:]]
own = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
print(json.dumps([outcomes, max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)]))
"""


def repeated(rows, length):
    return pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, "int32"), rows), ["x" * length])


def long_dictionary_value(path, rows):
    table = pa.table({"a": repeated(rows, 100_000)})
    path.write_bytes(parquet(table, compression="zstd", store_schema=False))


def long_value_in_one_list(path, rows):
    table = pa.table({"a": pa.ListArray.from_arrays([0, rows], repeated(rows, 100_000))})
    path.write_bytes(parquet(table, compression="zstd", store_schema=False))


def long_shared_string(path, rows):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, "ab")
        for row in range(1, rows + 1):
            sheet.write_row(row, 0, [row, "x"])
    longer = b">" + b"x" * 500_000 + b"<"
    strings = "xl/sharedStrings.xml"
    path.write_bytes(edited(path.read_bytes(), strings, lambda xml: xml.replace(b">x<", longer)))


def repeated_ods_row(path, rows):
    def repeat(xml):
        before, _, after = xml.rpartition(b"<table:table-row")
        return before + b'<table:table-row table:number-rows-repeated="%d"' % rows + after

    path.write_bytes(edited(ods(s=["ab", [1, "x" * 100_000]]), "content.xml", repeat))


def far_xlsb_cell(path, rows):
    path.write_bytes(xlsb(s=["ab", *[[]] * rows, [*[None] * 16_000, 1]]))


def equal_column_names(path, rows):
    width = rows * 4 // 5
    path.write_text("name," * width + "\n" + "1," * width + "\n")
    return 1


def sparse_json_keys(path, rows):
    path.write_text(json.dumps([{f"key{at}": at} for at in range(rows // 5)]))
    return rows // 5


def long_column_name(path, rows):
    path.write_bytes(gzip.compress(b"x" * 1500 * rows + b",b\n1,2\n", 1))
    return 1


def long_extra_cells(path, rows):
    block = gzip.compress((b"1,2," + b"x" * 10_000 + b"\n") * 100)
    path.write_bytes(gzip.compress(b"a,b\n" + b"1,2\n" * 300) + block * (rows // 100))
    return rows + 300


@pytest.mark.parametrize(
    "write",
    [
        long_dictionary_value,
        long_value_in_one_list,
        long_shared_string,
        repeated_ods_row,
        far_xlsb_cell,
        equal_column_names,
        sparse_json_keys,
        long_column_name,
        long_extra_cells,
    ],
)
def test_a_small_file_is_read_in_bounded_memory_or_refused_by_a_limit(tmp_path, write):
    sizes = [2000, 20_000]
    # A writer says how many rows it made, if that is not the number that it was given.
    counts = [write(tmp_path / str(rows), rows) or rows for rows in sizes]
    command = [sys.executable, "-c", PROGRAM, *map(str, sizes)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    outcomes, peak_kb = json.loads(done.stdout)
    for rows, outcome in zip(counts, outcomes, strict=True):
        assert outcome == rows or re.search(r"past the limit of [\d,]+ bytes", str(outcome))
    assert peak_kb < 400_000

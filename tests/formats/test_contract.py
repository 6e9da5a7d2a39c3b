"""Each built-in format passes the tests that a plug-in must pass."""

import json

import pyarrow as pa

from ingest.formats.registry import FORMATS
from ingest.testing.formats import FormatContract
from tests.formats import files
from tests.formats.workbooks import test_exports as exports
from tests.support.builders import make_dbc, make_dbf, make_zip


def grid(rows):
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def csv(rows):
    return "".join(",".join(line) + "\n" for line in grid(rows)).encode()


def dbase(make, rows):
    names, *values = grid(rows)
    return make([(name, "C", 20) for name in names], values)


def contract(name, write, **traits):
    members = {"name": name, "write": lambda self, rows: write(rows), **traits}
    return type(f"Test{name.title()}", (FormatContract,), members)


TestCsv = contract("csv", csv, notices_cuts=False)
TestJson = contract("json", lambda rows: json.dumps(rows).encode())
TestDbf = contract("dbf", lambda rows: dbase(make_dbf, rows))
TestDbc = contract("dbc", lambda rows: dbase(make_dbc, rows))
TestParquet = contract(
    "parquet", lambda rows: files.parquet(pa.Table.from_pylist(rows)), cut_step=5
)
TestXlsx = contract("xlsx", lambda rows: files.xlsx(s=grid(rows)), cut_step=13)
TestXlsb = contract("xlsb", lambda rows: files.xlsb(s=grid(rows)), cut_step=13)
TestOds = contract("ods", lambda rows: files.ods(s=grid(rows)), cut_step=13)
TestXls = contract("xls", lambda rows: files.xls(s=grid(rows)), cut_step=256)
TestHtml = contract("html", lambda rows: exports.table(grid(rows)).encode())
TestXml = contract("xml2003", lambda rows: exports.xml(grid(rows)).encode(), cut_step=5)
TestZip = contract("zip", lambda rows: make_zip({"a.csv": csv(rows)}))
Test7z = contract("7z", lambda rows: files.seven_zip({"a.csv": csv(rows)}))
TestTar = contract("tar", lambda rows: files.tar({"a.csv": csv(rows)}), cut_step=32)
TestGzip = contract("gzip", lambda rows: files.run("gzip", csv(rows)))
TestBzip2 = contract("bzip2", lambda rows: files.run("bzip2", csv(rows)))
TestXz = contract("xz", lambda rows: files.run("xz", csv(rows)))
TestZstd = contract("zstd", lambda rows: files.run("zstd", csv(rows)))


def test_no_built_in_format_is_left_out():
    # These cannot be detected, which the contract asks for. They have tests of their own.
    named = {"fixed", "tabwin", "datasus-municipalities", "datasus-icd10", "datasus-population"}
    tested = {kind.name for kind in FormatContract.__subclasses__()} | named
    assert {line.name for line in FORMATS.describe() if line.package == "ingest"} <= tested

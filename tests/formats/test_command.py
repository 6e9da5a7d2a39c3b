"""`ingest convert` and `ingest.convert`."""

import gzip
import json
import os
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

import ingest
from ingest.core.errors import FormatError, UsageError
from ingest.core.options import ConvertOptions
from ingest.formats.conversion import Input, convert_files
from tests.formats.files import FILES
from tests.support.builders import make_dbc, make_dbf, make_zip

DBC = make_dbc([("UF", "C", 2), ("CPF", "C", 3), ("N", "C", 3)], [("AC", "123", "007")])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "RD.dbc").write_bytes(DBC)
    (tmp_path / "two.zip").write_bytes(make_zip({"a.dbc": DBC, "b.dbc": DBC}))
    return tmp_path


def python(*arguments, status=0):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
    return done


def command(line, status=0):
    return python("-m", "ingest", "convert", *line.split(), status=status)


def test_the_command_reports_in_json_and_warns_on_stderr():
    done = command(
        "RD.dbc -o new/out.parquet --json --drop-columns cpf,cns --column-type n=integer"
    )
    report = json.loads(done.stdout)
    assert (report["rows"], report["outputs"]) == (1, [f"new{os.sep}out.parquet"])
    assert report["tables"][0]["encoding"] == "ascii"
    assert done.stderr == f"note: {report['warnings'][0]}\n"
    assert pq.read_table("new/out.parquet").to_pylist() == [{"UF": "AC", "N": 7}]


def test_several_tables_go_in_a_folder():
    assert command("two.zip -o out").stdout.splitlines() == [
        f"out{os.sep}{name}.parquet: 1 row, 3 columns, ascii" for name in "ab"
    ]


def test_an_ascii_locale_still_writes_accented_names(folder, monkeypatch):
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    (folder / "two.zip").write_bytes(make_zip({"São.dbc": DBC, "b.csv": "Título\n\na,b\n1,2"}))
    command("two.zip -o out")
    assert (folder / "out" / "São.parquet").exists()


def test_a_bad_file_exits_1_and_bad_usage_2(folder):
    (folder / "cut.dbc").write_bytes(DBC[:-3])
    assert "error: cut.dbc: " in command("cut.dbc -o out.parquet", status=1).stderr
    assert "NAME=TYPE" in command("RD.dbc -o out.parquet --column-type n", status=2).stderr


def test_a_failure_leaves_the_old_output_and_nothing_else(folder):
    (folder / "bad.zip").write_bytes(make_zip({"a.dbc": DBC, "b.dbc": DBC[:-3]}))
    ingest.convert("two.zip", "out")
    before = {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
    for out in ("out", "other"):
        with pytest.raises(FormatError, match=r"bad\.zip/b\.dbc"):
            ingest.convert("bad.zip", out, drop_columns="UF, N")
    assert {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")} == before


@pytest.mark.parametrize(
    ("file", "out", "options", "message"),
    [
        ("two.zip", "x.parquet", {}, r"holds 2 tables \(a, b\). Give a folder"),
        ("missing.dbc", "x.parquet", {}, "is not a file"),
        ("RD.dbc", "two.zip/x.parquet", {}, "Cannot write in two.zip"),
        ("RD.dbc", "x.parquet", {"types": "guess"}, "types: Input should be 'declared'"),
        ("RD.dbc", "x.parquet", {"dataset": "x"}, "dataset: Extra inputs"),
        ("RD.dbc", "x.parquet", {"encoding": "x"}, "not a text encoding"),
    ],
)
def test_wrong_usage_names_the_remedy(file, out, options, message):
    with pytest.raises(UsageError, match=message):
        ingest.convert(file, out, **options)


def test_a_lone_table_in_a_folder_takes_the_files_name_and_never_replaces_its_source():
    path = ingest.convert("RD.dbc", ".").outputs[0].path
    assert str(path) == "RD.parquet"
    with pytest.raises(UsageError, match="would replace"):
        ingest.convert(path, ".")


def test_an_output_that_cannot_be_replaced_is_a_plain_error(folder):
    (folder / "out" / "RD.parquet").mkdir(parents=True)
    with pytest.raises(ingest.IngestError, match="Cannot convert"):
        ingest.convert("RD.dbc", "out")


def test_the_footer_is_made_from_the_finished_table(folder):
    parts = [Input(folder / "RD.dbc", "RD.dbc")] * 2
    done = convert_files(parts, folder, ConvertOptions(), lambda table: {"n": str(table.rows)})
    assert pq.read_metadata(done.outputs[0].path).metadata == {b"n": b"2"}


def test_conversion_never_loads_pandas(folder):
    (folder / "all.zip").write_bytes(make_zip(FILES))
    code = """
import sys, ingest
for types in ("declared", "infer", "text"):
    ingest.convert("all.zip", "out", types=types)
print(sorted({"pandas", "boto3"} & set(sys.modules)))
"""
    assert python("-c", code).stdout == "[]\n"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_does_not_grow_with_the_file(folder):
    fields = [(f"F{at}", "C", 20) for at in range(50)]
    one = make_dbf(fields, [["value"] * 50], end=b"")
    size, peaks = len(one) - 1001, []
    code = """
import ingest
print(ingest.convert("big", "big.parquet").outputs[0].table.rows)
print(next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
"""
    for rows in (200_000, 1_000_000):
        # gzip members may follow one another, so a gigabyte takes no time to make.
        header = one[:4] + rows.to_bytes(4, "little") + one[8:size]
        body = gzip.compress(one[size:] * 1000, 1) * (rows // 1000)
        (folder / "big").write_bytes(gzip.compress(header) + body)
        converted, kilobytes = map(int, python("-c", code).stdout.split())
        assert converted == rows
        peaks.append(kilobytes / 1000)
    assert peaks[1] < min(300, peaks[0] + 30)

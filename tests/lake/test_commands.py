"""The lake's commands, in this process."""

import hashlib
import json
import re
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ingest.cli.main import main
from ingest.core.findings import doubt
from ingest.lake.reports.coverage import coverage
from tests.lake.writer import KEY, month, now, rows, unit


@pytest.fixture
def ingest(disk, monkeypatch, capsys):
    """Runs a command on the lake. Gives stdout, parsed if it is JSON, or stderr if it fails."""

    def run(command, *arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["ingest", command, disk.location, *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        assert ended.value.code == status, err
        is_json = "--json" in arguments and out
        return json.loads(out, parse_float=Decimal) if is_json else out + err

    return run


def test_verify_names_a_file_that_has_only_a_closing_chunk_for_proof(disk, ingest):
    disk.publish(unit(), rows(1), proof="chunked")
    assert "RDAC2401.dbc in sih/rd may be incomplete" in ingest("verify")


def test_ls_has_one_entry_per_file_of_the_origin(disk, ingest):
    attempt = disk.begin(unit(), [rows(1, 2), rows(3)])
    attempt.commit()
    disk.lake_writer.hold(unit("held"), [doubt("part-missing", "a gap")])
    listed = ingest("ls", "--json")["files"]
    assert [(f["source"], f["sha256"], f["bytes"], f["rows"], f["outputs"]) for f in listed] == [
        (file.url, file.sha256, file.size, count, [KEY])
        for file, count in zip(attempt.files, (2, 1), strict=True)
    ]
    assert "2 files, 3 rows." in ingest("ls", "sih/rd")
    assert "It has sih/rd" in ingest("ls", "sih", status=2)


def test_verify_fails_and_says_what_to_do(disk, ingest):
    disk.publish(unit(), rows(1))
    assert "Checked 3 objects" in ingest("verify")
    disk.remove(KEY, disk.file(unit()))
    assert f"{KEY} is missing. `ingest rebuild`" in ingest("verify", status=1)
    assert ingest("verify", "--json", status=1)["ok"] is False
    assert "1 damaged unit" in ingest("ls")
    assert "ingest verify" in ingest("sql", 'FROM "sih/rd"', status=1)


def test_a_time_from_history_gives_that_version(disk, ingest):
    for value in (1, 2, 3):
        disk.publish(unit(), rows(*range(value)))
    ingest("rm", "sih/rd")
    assert "Would remove the data of 1 past version" in ingest(
        "gc", "--keep-versions=2", "--dry-run"
    )
    assert len(ingest("gc", "--keep-versions=2", "--json")["removed"]) == 2
    versions = ingest("history", "--json")["versions"]
    assert [(one["rows"], one["state"], one["kept"]) for one in versions] == [
        (1, "replaced", False),
        (2, "replaced", True),
        (3, "retired", True),
    ]
    first, second, _ = (line.split()[0] for line in ingest("history").splitlines()[1:])
    count = 'SELECT count(*) AS n FROM "sih/rd"'
    assert ingest("sql", count, "--as-of", second, "--json") == [{"n": 2}]
    assert ingest("sql", count, "--json") == [{"n": 0}]
    assert "can no longer be given" in ingest("sql", count, "--as-of", first, status=1)


def test_sql_gives_exact_values_in_every_form(disk, ingest, tmp_path):
    exact = Decimal("12345678901234567890.10")
    table = pa.table({"d": [exact], "day": [date(2020, 1, 2)], "t": ["a,\x1b"], "n": [2024]})
    disk.publish(unit(), table)
    select = 'SELECT d, day, t, n FROM "sih/rd";'
    assert ingest("sql", select, "--csv") == f'd,day,t,n\n{exact},2020-01-02,"a,\x1b",2024\n'
    assert ingest("sql", select).split()[4:] == [str(exact), "2020-01-02", "a,\\x1b", "2024"]
    assert ingest("sql", select, "--json")[0]["d"] == exact
    ingest("sql", select, "-o", tmp_path / "out.parquet")
    ingest("sql", select, "-o", tmp_path / "out.csv")
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == table.to_pylist()
    assert str(exact) in (tmp_path / "out.csv").read_text()
    odd = "SELECT 'nan'::DOUBLE a, {'k': [DATE '2020-01-02']} a, 'A'::BLOB b, NULL c"
    assert ingest("sql", odd, "--json") == [
        {"a": "nan", "a_2": {"k": ["2020-01-02"]}, "b": "41", "c": None}
    ]
    assert ingest("sql", "SELECT 1 WHERE false", "--json") == []
    assert ingest("sql", "SHOW TABLES", "--json") == [{"name": "sih/rd"}]
    assert "Only the first 1,000 rows" in ingest("sql", "FROM range(1001)")


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["FROM sih/rd"], 2, 'double quotes: "sih/rd"'),
        (['FROM "sih/pa"'], 2, 'double quotes: "sih/rd"'),
        (['SELECT valu FROM "sih/rd"'], 2, "value"),
        ([""], 2, "SELECT"),
        (["SELECT 'x'::INT"], 1, "The query failed"),
        (["SELECT 1", "--csv", "--json"], 2, "Choose one"),
        (["SELECT 1", "-o", "out.txt"], 2, "must end in"),
        (["SELECT 1", "-o", "no/out.csv"], 2, "folder that exists"),
        (["SELECT 1", "-o", "lake/out.parquet"], 2, "inside the lake"),
    ],
)
def test_a_bad_query_is_explained(disk, ingest, monkeypatch, tmp_path, arguments, status, words):
    monkeypatch.chdir(tmp_path)
    disk.publish(unit(), rows(1))
    assert words in ingest("sql", *arguments, status=status)


def test_datasets_that_differ_only_in_case_are_not_mixed_up(disk, ingest):
    disk.publish(unit(dataset="cases"), rows(1))
    if Path(disk.location, "CASES").exists():
        pytest.skip("this file system ignores case")
    disk.publish(unit(dataset="CASES"), rows(2))
    assert ingest("sql", "SELECT value FROM cases", "--json") == [{"value": 1}]
    assert ingest("sql", "SELECT value FROM CASES", "--json") == [{"value": 2}]


def test_schema_shows_each_form_of_a_column_and_its_periods(disk, ingest):
    for number in (1, 2, 3, 5):
        table = pa.table({"Id": ["x"]} if number == 3 else {"ID": [1]})
        disk.publish(month("AC", 2020, number), table)
    assert ingest("schema", "sih/rd", "--json")["columns"][0] == {
        "name": "ID",
        "type": "string",
        "forms": [
            {"name": "ID", "type": "int64", "files": 3, "periods": ["2020-01..2020-02", "2020-05"]},
            {"name": "Id", "type": "string", "files": 1, "periods": ["2020-03"]},
        ],
    }
    assert "2020-01..2020-02, 2020-05" in ingest("schema", "sih/rd")
    own = duckdb.connect()
    own.execute(ingest("schema", "sih/rd", "--view"))
    assert own.sql('SELECT ID FROM "sih/rd" WHERE month = 3').fetchall() == [("x",)]


def test_coverage_shows_holes_troubles_and_row_deltas(disk, ingest):
    for state, year, number in [("AC", 2023, 11), ("AC", 2024, 2), ("RR", 2023, 12)]:
        disk.publish(month(state, year, number), rows(1, 2, 3))
    disk.publish(month("AC", 2024, 2, release="preliminary"), rows(1))
    disk.lake_writer.hold(month("RR", 2024, 1), [doubt("part-missing", "part b is missing")])
    disk.lake_writer.mark_missing("sih/rd", "RDRR2312")
    text = ingest("coverage")
    assert text.splitlines()[1:5] == [
        "     2023         2024",
        "  AC           #! !p",
        "  RR            m H.",
        "  AC has holes: 2023-12..2024-01",
    ]
    assert "3 units, 7 rows, up to 2024-02" in text
    assert "part b is missing" in text
    assert "RDAC2402  replaced  -2 rows" in text
    (report,) = ingest("coverage", "sih/rd", "--days=0", "--json")["datasets"]
    assert [cell["period"] for cell in report["holes"]] == ["2023-12", "2024-01"]
    assert ([one["name"] for one in report["missing"]], report["changes"]) == (["RDRR2312"], [])


def test_yearly_national_and_retired_units_have_their_place(disk, ingest):
    for year in (2018, 2019, 2021, 2022):
        disk.publish(unit(f"DENG{year}", partitions={"year": str(year)}), rows(year))
    disk.remove("sih/rd/year=2022/DENG2022.parquet", disk.file(unit("DENG2022")))
    ingest("rm", "sih/rd", "DENG2019")
    (report,) = coverage(disk.location)
    assert [cell.status for cell in report.cells] == [
        *("published", "hole", "hole", "published", "damaged")
    ]
    assert (report.changes[0].kind, report.changes[0].row_delta) == ("retired", -1)
    assert "  all #    !    !    #    D" in ingest("coverage")


def test_export_gives_the_past_bytes_and_what_to_cite(disk, ingest, tmp_path):
    attempt = disk.begin(month("AC", 2024, 1), rows(1))
    (key,) = attempt.commit().outputs
    then, before = disk.read(key), now().isoformat()
    disk.publish(month("AC", 2024, 1), rows(2))
    disk.publish(month("AC", 2024, 2), rows(3))
    out = tmp_path / "out"
    printed = ingest("export", "sih/rd", "--as-of", before, "-o", out, "--json")
    assert printed == json.loads((out / "provenance.json").read_text())
    (entry,) = printed["files"]
    assert [*out.rglob("*.parquet")] == [out / entry["path"]]
    assert (out / entry["path"]).read_bytes() == then
    assert entry["sha256"] == hashlib.sha256(then).hexdigest()
    assert [(one["url"], one["sha256"]) for one in entry["sources"]] == [
        (file.url, file.sha256) for file in attempt.files
    ]
    assert "Wrote 2 files" in ingest("export", "sih/rd", "-o", tmp_path / "now")


def test_export_writes_all_or_nothing(disk, ingest, tmp_path):
    disk.publish(unit(), rows(1))
    out = tmp_path / "exports" / "out"
    assert "not empty" in ingest("export", "sih/rd", "-o", tmp_path, status=2)
    assert "inside the lake" in ingest("export", "sih/rd", "-o", f"{disk.location}/x", status=2)
    assert "held no data" in ingest("export", "sih/rd", "-o", out, "--as-of=2000-01-01", status=1)
    for harm in (disk.flip_a_bit, disk.remove):
        harm(disk.file(unit()))
        assert "`ingest verify`" in ingest("export", "sih/rd", "-o", out, status=1)
        assert list(out.parent.iterdir()) == []


@pytest.mark.parametrize(
    "source",
    [
        "ftp://origin.test/RDAC2401b.dbc",
        "RDAC2401a.dbc",
        "RDAC*",
        "sih/rd/state=AC",
        "sih/rd/state=AC/year=2024/month=1/RDAC2401.parquet",
    ],
)
def test_rm_retires_the_whole_unit_that_a_source_names(disk, ingest, source):
    disk.publish(month("AC", 2024, 1), [rows(1), rows(2)])
    disk.publish(month("RR", 2024, 1), rows(3))
    assert "nothing was retired" in ingest("rm", "sih/rd", source, "typo", status=2)
    assert len(ingest("rm", "sih/rd", source, "--dry-run", "--json")["retired"]) == 1
    assert disk.values() == [1, 2, 3]
    assert "Retired 1 unit" in ingest("rm", "sih/rd", source)
    assert (list(disk.glob().values()), disk.problems()) == ([[3]], {})


def test_coverage_names_failed_and_doubled_units(disk, ingest):
    disk.publish(month("AC", 2024, 1), rows(1))
    disk.lake_writer.mark_failed(month("AC", 2024, 1), "The file is corrupt.")
    disk.publish(unit("old"), rows(2))
    disk.lake_writer.mark_missing("sih/rd", "old")
    disk.publish(unit("moved"), rows(2))
    text = ingest("coverage")
    assert text.splitlines()[2] == "  AC F"
    assert re.search(r"RDAC2401 is failed since .*: The file is corrupt\.", text)
    assert re.search(r"old is doubled .*moved\.dbc.*`ingest rm .*old\.parquet`", text)

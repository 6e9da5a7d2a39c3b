"""A researcher's month with a lake, through the real command."""

import json
import shutil
import signal
import threading
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest

from tests.support.builders import make_dbc
from tests.support.fleet import Process, ingest, wait_until
from tests.support.origins.ftp import Fault, FtpOrigin, put
from tests.support.servers.s3 import moto

RD = "dissemin/publicos/SIHSUS/200801_/Dados"
DAY = 86400
ROWS = 'SELECT CODE, month, parse_filename(_source) AS file FROM "sih/rd" ORDER BY CODE'


def rows(lake, *arguments, env):
    found = ingest("sql", lake, ROWS, "--json", *arguments, env=env, status=0).json
    return [tuple(row.values()) for row in found]


def test_last_months_analysis_can_be_repeated_from_s3_without_the_origin(tmp_path):
    folder = tmp_path / "origin"
    (folder / RD).mkdir(parents=True)
    old, new = [("code", "N", 4)], [("CODE", "C", 4), ("TOWN", "C", 9)]
    with moto() as s3:
        lake, env = f"s3://{s3.new_bucket()}/mirror", s3.env
        with FtpOrigin(folder) as origin:
            run = ["run", "datasus:sih/rd?state=AC&year=2024", "--to", lake, "--json"]
            mirroring = env | {"INGEST_DATASUS_URL": origin.url}
            put(folder, f"{RD}/RDAC2401.dbc", make_dbc(old, [(1,)]), mtime=20_000 * DAY)
            ingest(*run, env=mirroring, status=0)
            put(folder, f"{RD}/RDAC2401.dbc", make_dbc(old, [(2,)]), mtime=20_030 * DAY)
            for part, code in (("a", "3x"), ("b", "4x")):
                body = make_dbc(new, [(code, "Xapuri")])
                put(folder, f"{RD}/RDAC2403{part}.dbc", body, mtime=20_030 * DAY)
            report = ingest(*run, env=mirroring, status=0).json
        warnings = " ".join(line for file in report["files"] for line in file["warnings"])
        assert "1 new column to sih/rd: TOWN" in warnings
        assert "1 retyped column to sih/rd: CODE" in warnings

        assert rows(lake, env=env) == [
            ("2", 1, "RDAC2401.dbc"),
            ("3x", 3, "RDAC2403a.dbc"),
            ("4x", 3, "RDAC2403b.dbc"),
        ]
        assert "AC has holes: 2024-02" in ingest("coverage", lake, env=env, status=0).stdout
        ingest("rm", lake, "sih/rd", "datasus:sih/rd?state=AC&year=2024&month=1", env=env, status=0)
        first = ingest("history", lake, "--json", env=env, status=0).json["versions"][0]
        then = ["--as-of", first["published_at"]]
        assert rows(lake, *then, env=env) == [(1, 1, "RDAC2401.dbc")]
        ingest("export", lake, "sih/rd", *then, "-o", tmp_path / "cited", env=env, status=0)
        (cited,) = json.loads((tmp_path / "cited" / "provenance.json").read_text())["files"]
        assert cited["sources"][0]["sha256"] == first["sha256"]
        assert pq.read_table(tmp_path / "cited" / cited["path"])["code"].to_pylist() == [1]
        ingest("verify", lake, env=env, status=0)


def test_a_column_dropped_later_can_be_purged_from_the_whole_lake(tmp_path):
    def readable():
        bodies = [path.read_bytes() for path in lake.rglob("*") if path.is_file()]
        tables = [pq.read_table(p) for p in lake.rglob("*") if p.is_file() and is_parquet(p)]
        return any(b"52998" in body for body in bodies) or any(
            "cpf" in t.schema.names for t in tables
        )

    def is_parquet(path):
        return path.read_bytes().startswith(b"PAR1")

    source, lake = tmp_path / "staff.csv", tmp_path / "lake"
    for name in ("Ana", "Beatriz"):
        source.write_text(f"name,cpf\n{name},52998\n")
        ingest("run", source, "--to", lake, status=0)
    assert readable()
    report = ingest("rebuild", lake, "--drop-columns", "CPF", "--json", status=0)
    assert any("--purge-dropped" in line for line in report.files["staff.csv"]["warnings"])
    ingest("gc", lake, "--purge-dropped", status=0)
    assert not readable()
    ingest("rm", lake, str(Path(report.files["staff.csv"]["outputs"][0]).parent), source, status=0)
    assert list(lake.rglob("*.parquet")) == []


def test_a_job_stopped_while_dropping_a_column_is_finished_by_the_next(tmp_path):
    def holders():
        return [path for path in (lake / "_ingest/raw").iterdir() if b"52998" in path.read_bytes()]

    lake, stopped = tmp_path / "lake", threading.Event()
    for name in "ab":
        put(tmp_path / "origin", f"{name}.csv", f"name,cpf\n{name},52998\n".encode())
    with FtpOrigin(tmp_path / "origin") as origin:
        run = ["run", f"{origin.url}/*.csv", "--to", lake, "--dataset", "staff"]
        ingest(*run, status=0)
        origin.script("/b.csv", Fault(before=stopped.wait))
        with Process(*run, "--drop-columns", "cpf", log=tmp_path / "log") as job:
            manifests = [*(lake / "_ingest/manifests/staff").iterdir()]
            wait_until(lambda: any('"number":2' in path.read_text() for path in manifests))
            job.signal_group(signal.SIGINT)
            job.popen.wait()
        stopped.set()
        assert len(holders()) == 2
        assert "still holds a dropped column" in ingest("verify", lake, status=1).stdout
        ingest(*run, "--drop-columns", "cpf", status=0)
    assert holders() == []


def test_a_lake_may_lie_within_another_but_not_among_its_data(tmp_path):
    source, lake = put(tmp_path, "cases.csv", b"a,b\n1,2\n"), tmp_path / "lake"
    for place in (lake, lake / "team-a"):
        ingest("run", source, "--to", place, "--dataset", "d", status=0)
    refused = ingest("run", source, "--to", lake / "d", status=2)
    assert "overlaps the folder of the dataset d" in refused.stderr
    assert [path.name for path in (lake / "d").iterdir()] == ["cases.parquet"]
    assert "team-a is a lake of its own" in ingest("verify", lake, status=0).stderr


@pytest.mark.parametrize(
    ("names", "total"),
    [
        (["DORR1997", "DORR2009", "DORR2022"], 5660),
        (["paac9412", "papb9605", "paro9910", "PAMA0409", "PAAP0607"], None),
    ],
)
def test_decades_of_real_layouts_query_as_one_table(samples, tmp_path, names, total):
    folder, lake = tmp_path / "origin", tmp_path / "lake"
    folder.mkdir()
    for name in names:
        shutil.copy(samples / "dbc" / f"{name}.dbc", folder)
    report = ingest("run", folder, "--to", lake, "--dataset", "all_years", "--json", status=0).json
    counts = [file["rows"] for file in report["files"]]
    assert total in (None, sum(counts))

    filled = {}
    for path in lake.rglob("*.parquet"):
        table = pq.read_table(path)
        for name, column in zip(table.column_names, table.columns, strict=True):
            filled[name.upper()] = filled.get(name.upper(), 0) + len(column) - column.null_count
    filled |= {"_SOURCE": sum(counts), "_PRELIMINARY": sum(counts)}
    own = duckdb.connect()
    own.execute(ingest("schema", lake, "all_years", "--view", status=0).stdout)
    count = "SELECT count(COLUMNS(*)) FROM all_years"
    (by_command,) = ingest("sql", lake, f"{count} WHERE _source > ''", "--json", status=0).json
    assert {name.upper(): number for name, number in by_command.items()} == filled
    assert own.sql(count).fetchall() == [tuple(by_command.values())]

"""Indexes, pages of links and templates, through the command."""

import duckdb

from ingest import Lake
from ingest.lake.reports.coverage import coverage
from tests.support.fleet import ingest
from tests.support.origins.base import LONG_AGO, put
from tests.support.origins.http import HttpOrigin
from tests.support.servers.nginx import Nginx


def values_in(lake):
    return [
        row[0] for row in duckdb.sql(f"select v from '{lake}/**/*.parquet' order by v").fetchall()
    ]


def test_an_index_is_mirrored_once_and_follows_its_changes(tmp_path):
    lake, log = tmp_path / "lake", tmp_path / "access.log"
    with Nginx(f"autoindex on; access_log {log};") as server:

        def run(*sources, status=0):
            log.write_text("")
            done = ingest("run", *sources, "--to", lake, "--json", status=status)
            return done, [line.split('"')[1].split()[:2] for line in log.read_text().splitlines()]

        for number in range(100):  # They make it a large index, and match no glob.
            put(server.folder, f"pub/{number}.other", b"")
        for name in ("a", "b", "c"):
            put(server.folder, f"pub/{name}.csv", f"v,w\nold {name},1\n".encode())
        glob = f"{server.url}/pub/*.csv"
        run(glob)

        put(server.folder, "pub/a.csv", b"v,w\nnew a,1\n", LONG_AGO + 60)
        (server.folder / "pub/b.csv").unlink()
        done, requests = run(glob, f"{server.url}/pub", status=1)
        assert values_in(lake) == ["new a", "old b", "old c"]
        assert "no longer lists 1 unit" in done.json["warnings"][0]
        assert [path for _, path in requests if path.endswith(".csv")] == ["/pub/a.csv"] * 2
        assert done.files["pub"]["attempts"] == 1
        assert "end it with a slash" in done.files["pub"]["error"]


def test_a_page_s_link_cannot_reach_another_private_host(tmp_path):
    lake, folder = tmp_path / "lake", tmp_path / "site"
    with HttpOrigin(folder) as site, HttpOrigin(folder, host="127.0.0.2") as inner:
        put(folder, "a.csv", b"v,w\nopen,1\n")
        put(folder, "b.csv", b"v,w\nprivate,1\n")
        put(folder, "p", f'<html><a href="a.csv">a</a><a href="{inner.url}/b.csv">b</a>'.encode())
        done = ingest("run", f"links+{site.url}/p#*.csv", "--to", lake, "--json", status=1)
        assert "private address" in done.files["b.csv"]["error"]
        assert (values_in(lake), inner.connections) == (["open"], 0)


def test_a_template_s_names_are_partitions_and_a_lost_file_is_not_skipped(tmp_path):
    lake, folder = tmp_path / "lake", tmp_path / "site"
    with HttpOrigin(folder) as site:
        for name in ("2020/AC_01", "2020/AC_03", "2020/RJ_01"):
            put(folder, f"{name}.csv", f"v,w\n{name},1\n".encode())
        source = site.url + "/{year:2020}/{state:AC,RJ}_{month:01..03}.csv"
        run = ["run", source, "--to", lake, "--dataset", "d", "--json"]
        counts = ingest(*run, status=0).json["counts"]
        assert (counts["published"], counts["skipped"]) == (3, 3)

        (folder / "2020/RJ_01.csv").unlink()
        site.log.clear()
        again = ingest(*run, status=0).json
        assert (again["counts"]["unchanged"], again["counts"]["skipped"]) == (2, 3)
        assert "no longer lists 1 unit" in again["warnings"][0]
        assert "/2020/AC_01.csv" not in site.requests("GET")

    rows = Lake(lake).sql("select state, year, month from d order by all").fetchall()
    assert rows == [("AC", 2020, 1), ("AC", 2020, 3), ("RJ", 2020, 1)]
    [report] = coverage(str(lake))
    cells = {(cell.state, cell.period): cell.status for cell in report.cells}
    assert (cells["AC", "2020-02"], cells["RJ", "2020-01"]) == ("hole", "missing")


def test_unrelated_folders_of_one_name_are_two_datasets(tmp_path):
    put(tmp_path, "births/2024/a.csv", b"mother,weight\n1,2\n")
    put(tmp_path, "deaths/2024/b.csv", b"cause,age\n1,2\n")
    folders = tmp_path / "births/2024", tmp_path / "deaths/2024"
    ingest("run", *folders, "--to", tmp_path / "lake", status=0)
    assert [report.rows for report in coverage(str(tmp_path / "lake"))] == [1, 1]

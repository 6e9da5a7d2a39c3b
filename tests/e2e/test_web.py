"""Indexes, pages of links and templates, through the command."""

import duckdb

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

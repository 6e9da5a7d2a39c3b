"""Cursors on Datasette and OpenSearch: under the source contract, and with cuts.

OpenSearch is large, so its tests run only where `opensearch` is on the PATH, as from conda-forge.
"""

import json
import os
import re
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from ingest import Lake
from ingest.testing.sources import Offer, SourceContract, _Lister
from ingest.transfer.paging.fetcher import NoPageError
from tests.support import in_process
from tests.support.fleet import wait_until
from tests.support.origins.base import Fault
from tests.support.origins.relay import Relay
from tests.support.servers.program import ServerProgram

YEARS = "{year:2020..2022}"


class Datasette(ServerProgram):
    program, scheme = sys.executable, "http"
    path = "/open/{table}.json?_shape=objects&_size={size}&_nosuggest=1&_next={{cursor}}"

    def arguments(self):
        self._execute("create table other (n)")
        return ["-m", "datasette", self.home / "open.db", "-h", "127.0.0.1", "-p", self.port]

    def put(self, table, values):
        self.remove(table)
        self._execute(f"create table {table} (id integer primary key, value)")
        rows = "select key, value from json_each(?)"
        self._execute(f"insert into {table} {rows}", json.dumps(values))

    def remove(self, table):
        self._execute(f"drop table if exists {table}")

    def _execute(self, statement, *values):
        with closing(sqlite3.connect(self.home / "open.db")) as database, database:
            database.execute(statement, values)


class OpenSearch(ServerProgram):
    program, scheme = "env", "http"
    path = "/{table}/_search?size={size}"

    def arguments(self):
        program = Path(shutil.which("opensearch")).resolve()
        (program.parents[1] / "plugins").mkdir(exist_ok=True)  # conda-forge's package lacks it.
        shutil.copytree(program.parents[1] / "config", self.folder / "config")
        jvm = self.folder / "config/jvm.options"  # Its log of collections would go to its home.
        jvm.write_text(re.sub("(?m)^.*logs/gc.*$", "", jvm.read_text()))
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": self.port,
            "path.data": self.folder / "data",
            "path.logs": self.folder / "logs",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        user = []
        if os.geteuid() == 0:  # It refuses to run as root.
            user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
            for path in (self.folder, *self.folder.rglob("*")):
                os.chown(path, 65534, 65534)
        options = [f"-E{name}={value}" for name, value in settings.items()]
        return [f"OPENSEARCH_PATH_CONF={self.folder}/config", *user, program, *options]

    def put(self, table, values):
        self.remove(table)
        lines = ([{"index": {}}, {"id": n, "value": value}] for n, value in enumerate(values))
        body = "".join(f"{json.dumps(line)}\n" for pair in lines for line in pair)
        headers = {"Content-Type": "application/x-ndjson"}
        url = f"{self.url}/{table}/_bulk?refresh=true"
        assert not httpx.post(url, content=body, headers=headers, timeout=60).json()["errors"]

    def remove(self, table):
        httpx.delete(f"{self.url}/{table}", timeout=60)


pytestmark = pytest.mark.posix
NO_OPENSEARCH = pytest.mark.skipif(not shutil.which("opensearch"), reason="it needs opensearch")


@pytest.fixture(scope="module", params=[Datasette, pytest.param(OpenSearch, marks=NO_OPENSEARCH)])
def server(request):
    with request.param() as server:
        wait_until(lambda: httpx.get(server.url, timeout=60).is_success, "its first page")
        yield server


@pytest.fixture
def relay(server, monkeypatch):
    monkeypatch.setenv("INGEST_MAX_RETRY_DELAY", "0")
    with Relay("http", server.port, "") as relay:
        yield relay


class Walker(_Lister):
    """An API has no listing: only its pages show what it offers. A row holds one byte."""

    def units(self, source=None, restricted=False):
        if restricted:
            return super().units(source, restricted)
        found, absence = [], None
        for unit in super().units(source):
            try:
                self.content(unit)
                found.append(unit)
            except NoPageError as error:
                absence = error
        if not found:
            raise absence
        return found

    def content(self, unit, *policy):
        pages = map(json.loads, super().content(unit, *policy).splitlines())
        rows = [row.get("_source", row) for page in pages for row in page]
        return bytes(row["value"] for row in sorted(rows, key=lambda row: row["id"]))


class TestCursor(SourceContract):
    @pytest.fixture
    def origin(self, server, relay):
        server.remove("y2022")
        return Offer(
            f"api+{relay.url}{server.path.format(table=f'y{YEARS}', size=10)}",
            lambda year, content: server.put(f"y{year}", list(content)),
            lambda year: server.remove(f"y{year}"),
            lambda: relay.script("", *[Fault(cut=300)] * 100),
        )

    @pytest.fixture
    def lister(self, origin):
        for year in (2020, 2021):
            origin.put(year, b"year,cases\n%d,7\n" % year)
        walker = Walker(origin.uri)
        with closing(walker.network):
            yield walker

    def test_a_replaced_file_does_not_look_unchanged(self, lister):
        """With no stamp, it never does."""
        assert {lister.stamp(unit) for unit in lister.units()} == {None}


@pytest.mark.parametrize("cuts", [(), (100, 30_000, 30_000)], ids=["sound", "cut"])
def test_every_row_is_published_once(server, relay, tmp_path, cuts):
    count = 10_500 if isinstance(server, OpenSearch) else 2500  # Its offsets stop at 10,000.
    server.put("cases", list(range(count)))
    relay.script("", *(Fault(cut=at) for at in cuts))
    source = f"api+{relay.url}{server.path.format(table='cases', size=500)}"
    report = in_process.run({"sources": source, "to": str(tmp_path), "dataset": "d"})
    assert (report.state, relay.connections > len(cuts)) == ("succeeded", True)
    assert Lake(tmp_path).sql("select value from d order by 1").fetchall() == [
        (value,) for value in range(count)
    ]

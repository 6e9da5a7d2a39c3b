"""A copy of DATASUS that lacks a last part, or cuts a reply, does not pass for whole."""

import pytest

from ingest import Lake
from tests.sources.support import list_units, names
from tests.support import in_process
from tests.support.builders import make_dbc
from tests.support.origins.base import Fault, put
from tests.support.origins.ftp import FtpOrigin
from tests.support.origins.relay import Relay
from tests.support.servers.nginx import Nginx
from tests.support.servers.redis import free_port

FIELDS = [("V", "C", 10)]
DECEMBER = {"2312a": 100, "2312b": 100, "2312c": 50}


def fill(copy, sizes):
    for name, size in sizes.items():
        put(copy.folder, f"SIASUS/200801_/Dados/PASP{name}.dbc", bytes(size))


def january(client, *copies):
    [unit] = list_units(
        "datasus:sia/pa?state=SP&year=2024&month=1",
        client,
        datasus_url=f"ftp://127.0.0.1:{free_port()}",
        datasus_fallbacks=[copy.url for copy in copies],
    )
    return unit


@pytest.mark.parametrize("over_http", [False, True])
def test_a_month_with_fewer_parts_and_bytes_than_the_one_before_is_held(
    client, tmp_path, over_http
):
    with Nginx() if over_http else FtpOrigin(tmp_path) as copy:
        fill(copy, DECEMBER | {"2401a": 100, "2401b": 100})
        assert "may lack a last part" in january(client, copy).hold


@pytest.mark.parametrize(
    "sizes", [{"2401a": 120, "2401b": 110}, {"2401a": 50, "2401b": 50, "2401c": 9}, {"2401": 90}]
)
def test_a_month_that_is_only_smaller_or_split_otherwise_is_taken(client, tmp_path, sizes):
    with FtpOrigin(tmp_path) as copy:
        fill(copy, DECEMBER | sizes)
        assert january(client, copy).hold is None


def test_the_copy_that_has_a_further_part_is_preferred(client, tmp_path):
    with FtpOrigin(tmp_path / "1") as first, FtpOrigin(tmp_path / "2") as second:
        for copy in first, second:
            fill(copy, {"2401a": 100, "2401b": 100})
        assert january(client, first, second).fallback == first.url
        fill(second, {"2401c": 5})
        unit = january(client, first, second)
    assert (unit.fallback, names([unit])[-1]) == (second.url, "PASP2401c.dbc")


def test_a_copy_on_nginx_whose_index_and_file_are_cut_gives_every_row(tmp_path, monkeypatch):
    rows = [(f"{number**3:x}",) for number in range(3000)]
    with Nginx() as server, Relay("http", server.port, server.folder) as relay:
        put(server.folder, "dissemin/publicos/SIM/CID10/DORES/DORR2020.dbc", make_dbc(FIELDS, rows))
        relay.script("", Fault(cut=200), Fault(cut=6000))
        monkeypatch.setenv("INGEST_DATASUS_URL", f"ftp://127.0.0.1:{free_port()}")
        monkeypatch.setenv("INGEST_DATASUS_FALLBACKS", relay.url)
        report = in_process.run({"sources": "datasus:sim/do?year=2020", "to": str(tmp_path)})
    assert (report.state, relay.connections > 2) == ("succeeded", True)
    assert Lake(tmp_path).sql('select V from "sim/do"').fetchall() == rows

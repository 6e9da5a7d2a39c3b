"""Paged APIs, through the command."""

import json

from ingest import Lake
from tests.support.fleet import ingest
from tests.support.origins.api import PagedApi
from tests.support.origins.http import HttpOrigin
from tests.support.origins.portals import Answer


def test_an_api_is_one_unit_that_is_replaced_whole_and_can_be_rebuilt(tmp_path):
    lake = tmp_path / "lake"

    def counted():
        return Lake(lake).sql("select count(*), count(distinct id), min(city) from d").fetchone()

    with PagedApi() as api:
        env = {"INGEST_ORIGIN_KEYS": json.dumps({api.url: "X-Key: s3cr3t"})}
        run = [
            "run",
            f"api+{api.url}/v1?offset={{offset}}",
            "--to",
            lake,
            "--dataset",
            "d",
            "--json",
        ]
        api.intercept = lambda _: Answer(503) if len(api.requests) == 3 else None
        [file] = ingest(*run, env=env, status=0).json["files"]
        assert (file["state"], file["attempts"], counted()) == ("published", 1, (95, 95, "Maceió"))
        assert ingest(*run, env=env, status=0).json["counts"]["unchanged"] == 1

        api.wrap = lambda rows, start, _: {"total": 95 + start, "data": rows}
        ingest(*run, env=env | {"INGEST_MAX_RETRIES": 0}, status=1)
    ingest("rebuild", lake, "--force", status=0)
    assert counted() == (95, 95, "Maceió")
    assert not any(b"s3cr3t" in path.read_bytes() for path in lake.rglob("*") if path.is_file())


def test_demas_takes_a_template_and_no_next_link_reaches_another_private_host(tmp_path):
    lake = tmp_path / "lake"
    with PagedApi() as demas, PagedApi() as api, HttpOrigin(tmp_path, host="127.0.0.2") as inner:
        demas.offset_counts_pages = True
        api.wrap = lambda rows, *_: {"data": rows, "next": inner.url}
        sources = "demas:arboviroses/dengue?nu_ano={year:2023..2024}", f"api+{api.url}/v1"
        env = {"INGEST_DEMAS_URL": demas.url}
        done = ingest("run", *sources, "--to", lake, "--json", env=env, status=1)
    assert ("private address" in done.files["v1"]["error"], inner.connections) == (True, 0)
    query = 'select year, count(distinct id) from "demas/arboviroses-dengue" group by 1 order by 1'
    assert Lake(lake).sql(query).fetchall() == [(2023, 95), (2024, 95)]

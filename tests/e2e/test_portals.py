"""Portals as their users meet them: through the command, with a plain glob over the lake."""

import duckdb

from tests.support.builders import make_zip
from tests.support.fleet import ingest
from tests.support.origins.portals import Ckan, DadosGov, Saude, Site, redirect, resource

TOKEN, KEY = "ckan-s3cr3t", "dadosgov-s3cr3t"


def table(value):
    return f"value,n\n{value},1\n"


def values_in(lake):
    found = duckdb.connect().execute("SELECT value FROM read_parquet(?)", [f"{lake}/**/*.parquet"])
    return sorted(value for (value,) in found.fetchall())


def test_each_resource_is_mirrored_once_while_the_portals_change(tmp_path):
    with Ckan(prefix="/data", max_rows=1) as ckan, Saude() as saude, Site() as files:
        env = {"INGEST_SAUDE_URL": saude.url}
        run = ["run", ckan.source("?q="), "saude:dengue", "--to", tmp_path, "--json"]
        beds = ckan.add(
            "beds",
            resource("1", "data", files.put("/1/data.csv", table("one")), size=1, hash="stale"),
            resource("2", "data", files.put("/2/data.csv", table("two"))),
            resource("3", "../../up", files.put("/3.json", '[{"value": "json", "n": 1}]'), "JSON"),
            resource("4", "Swagger", f"{files.url}/api", "API"),
        )
        ckan.add("staff", resource("5", "data", files.put("/5/data.csv", table("five"))))
        zipped = files.put("/D-14-09.csv.zip", make_zip({"D-14-09.csv": table("old")}))
        dengue = saude.add(
            "dengue",
            resource("6", "Dengue - 2025", zipped),
            resource("7", "Dengue - 2025", f"{files.url}/D.json.zip", "JSON"),
            resource("8", "Dicionário", f"{files.url}/D.pdf", "PDF"),
        )
        saude.intercept = lambda _: saude.deploy() if len(saude.requests) == 2 else None
        first = ingest(*run, env=env, status=0)
        assert values_in(tmp_path) == ["five", "json", "old", "one", "two"]
        assert first.json["counts"]["skipped"] == 3

        # One resource is renamed and relinked, one is deleted, and one gains a better format.
        dengue["resources"][0] |= {"name": "2025", "url": files.put("/D-21-09.csv", table("new"))}
        del dengue["resources"][1], beds["resources"][1]
        beds["resources"].append(resource("9", "../../up", files.put("/9.csv", table("csv"))))
        files.requests.clear()
        second = ingest(*run, env=env, status=0)
        assert values_in(tmp_path) == ["five", "json", "new", "one", "two"]
        assert second.files["D-21-09.csv"]["outputs"] == first.files["D-14-09.csv.zip"]["outputs"]
        assert [each.path for each in files.requests if each.method == "GET"] == ["/D-21-09.csv"]


def test_a_token_reaches_its_own_portal_and_nothing_else(tmp_path):
    with Ckan(token=TOKEN) as ckan, DadosGov(KEY) as dadosgov, Site() as files:
        stored = files.put("/bucket/upload.csv", table("upload"))
        ckan.intercept = lambda request: redirect(stored) if "download" in request.path else None
        ckan.add(
            "private",
            resource("1", "upload", f"{ckan.url}/download/upload.csv", url_type="upload"),
            resource("2", "link", files.put("/link.csv", table("link"))),
            resource("3", "broken", f"{ckan.url}/broken.csv"),
            private=True,
        )
        dadosgov.add("beds", resource("4", "beds", files.put("/beds.csv", table("beds"))))
        env = {
            "INGEST_CKAN_TOKEN": TOKEN,
            "INGEST_DADOSGOV_TOKEN": KEY,
            "INGEST_DADOSGOV_URL": dadosgov.url,
        }
        sources = [ckan.source("/dataset/private"), "dadosgov:beds"]
        result = ingest("run", *sources, "--to", tmp_path, "--json", env=env, status=1)
    assert values_in(tmp_path) == ["beds", "link", "upload"]
    assert result.files["broken.csv"]["state"] == "failed"
    assert "/download/upload.csv" in ckan.saw(TOKEN)
    assert (files.saw("s3cr3t"), ckan.saw(KEY), dadosgov.saw(TOKEN)) == ([], [], [])
    assert "s3cr3t" not in result.stdout + result.stderr
    assert not any(b"s3cr3t" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())

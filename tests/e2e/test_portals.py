"""Portals as their users meet them: through the command, with a plain glob over the lake."""

import gzip
from pathlib import Path

import duckdb

from tests.support.builders import make_zip
from tests.support.fleet import ingest
from tests.support.origins.portals import Answer, Ckan, DadosGov, Saude, Site, redirect, resource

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


def test_respelled_signed_and_reuploaded_files_are_published_once_with_no_secret(tmp_path):
    lake, folder = tmp_path / "lake", tmp_path / "in"
    folder.mkdir()
    with Ckan() as ckan, Site() as files:

        def run(signature, city):
            def refuse_unsigned(request):
                is_signed = request.query.get("X-Amz-Signature") == signature
                return Answer(403) if "signed" in request.path and not is_signed else None

            files.intercept = refuse_unsigned
            query = f"?X-Amz-Signature={signature}"
            beds["resources"][0]["url"] = f"{files.url}/signed/beds.csv{query}"
            direct = [f"{files.url}/signed/{name}.csv{query}" for name in ("a", "absent")]
            sources = [ckan.source("/dataset/beds"), *direct, f"{files.url}/{city}", folder]
            done = ingest("run", *sources, "--to", lake, "--json", status=1)
            assert done.json["counts"]["failed"] == 1
            assert "s3cr3t" not in done.stdout + done.stderr
            return {path.relative_to(lake) for path in lake.rglob("*.parquet")}

        beds = ckan.add(
            "beds",
            resource("1", "Beds", ""),
            resource("2", "Staff 1/2", files.put("/staff.csv", table("staff"))),
        )
        for path in ("/signed/beds.csv", "/signed/a.csv", "/S%C3%A3o%20Paulo.csv"):
            files.put(path, table(f"old {path[-8:]}"))
        (folder / "cases.csv").write_text(table("old cases"))
        keys = run("s3cr3t-1", "São Paulo.csv")

        # The twin appears beside a file that does not change, so only the plan can record it.
        twin = resource("3", "Staff 1-2", files.put("/staff.json", '[{"value": "twin"}]'), "JSON")
        beds["resources"].append(twin)
        beds["resources"][0]["id"] = "uploaded-again"
        for path in ("/signed/beds.csv", "/signed/a.csv", "/S%C3%A3o%20Paulo.csv"):
            files.put(path, table(f"new {path[-8:]}"))
        (folder / "cases.csv").rename(folder / "cases.CSV").write_text(table("new cases"))
        (folder / "more.csv.filepart").write_text(table("half"))
        assert run("s3cr3t-2", "S%C3%A3o%20Paulo.csv") == keys

        twin["name"] = "Staff 2-2"
        files.requests.clear()
        assert run("s3cr3t-3", "São Paulo.csv") == keys
        assert {request.path for request in files.requests if request.method == "GET"} <= {
            "/signed/absent.csv"
        }

    assert [value.split()[0] for value in values_in(lake)] == ["new"] * 4 + ["staff"]
    for path in filter(Path.is_file, lake.rglob("*")):
        content = path.read_bytes()
        assert b"s3cr3t" not in (gzip.decompress(content) if path.suffix == ".gz" else content)

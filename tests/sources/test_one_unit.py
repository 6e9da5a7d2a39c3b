"""What the origin offers once reaches the lake once, and what is two stays two."""

import gzip
import json
import logging
from pathlib import Path

import pytest

from ingest import Lake
from ingest.core.findings import doubts
from ingest.core.settings import Settings
from ingest.sources.registry import parse_source
from tests.sources.support import stored
from tests.support import in_process
from tests.support.builders import make_zip
from tests.support.origins.http import put
from tests.support.origins.portals import Answer, Site, page


def table(count, start=0):
    return b"id,city\n" + b"".join(b"%d,Natal\n" % n for n in range(start, start + count))


def twins(count):
    rows = json.dumps([{"id": n, "city": "Natal"} for n in range(count)]).encode()
    return {
        "casos.csv": table(count),
        "casos.csv.gz": gzip.compress(table(count)),
        "casos.json": rows,
        "casos.zip": make_zip({"casos.csv": table(count)}),
    }


@pytest.fixture
def run(tmp_path):
    """One night. Returns the rows of each dataset, and leaves the report in `run.report`."""

    def run(*sources, state="succeeded", **options):
        run.report = in_process.run({"sources": sources, "to": str(run.lake), **options})
        assert run.report.state == state, run.report
        lake = Lake(run.lake, on_warning=lambda _: None)
        return {each.dataset: each.rows for each in lake.coverage()}

    run.lake = tmp_path / "lake"
    return run


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture(params=["disk", "index"])
def offer(request, tmp_path, site):
    """Make these the origin's files. Returns the source."""

    def offer(files):
        for old in tmp_path.glob("pub/*"):
            old.unlink()
        for name, body in files.items():
            put(tmp_path, f"pub/{name}", body, mtime=1_700_000_000 + len(body))
            site.put(f"/pub/{name}", body)
        links = "".join(f'<a href="{name}">{name}</a>' for name in files)
        site.put("/pub/", f"<html><title>Index of /pub/</title><body>{links}</body></html>")
        return f"{tmp_path}/pub/" if request.param == "disk" else f"{site.url}/pub/"

    return offer


def taken(run):
    return [file.source.rpartition("/")[2] for file in run.report.files if file.outputs]


def test_one_of_several_formats_is_taken(run, offer):
    assert run(offer(twins(100)), dataset="d") == {"d": 100}
    assert taken(run) == ["casos.csv"]


def test_the_published_format_stays_until_it_leaves_the_origin(run, offer):
    nights = [
        (100, ["casos.zip"], "casos.zip"),
        (105, ["casos.csv", "casos.zip"], "casos.zip"),
        (110, ["casos.csv", "casos.json"], "casos.csv"),
        (115, ["casos.csv", "casos.json", "casos.zip"], "casos.zip"),
    ]
    for count, names, name in nights:
        assert run(offer({each: twins(count)[each] for each in names}), dataset="d") == {"d": count}
        assert taken(run) == [name]


def test_a_small_text_beside_a_large_archive_of_its_name_does_not_displace_it(run, tmp_path):
    put(tmp_path, "pub/casos.json", b'[{"title": "Cases"}]')
    put(tmp_path, "pub/casos.zip", make_zip({"casos.csv": table(40_000)}))
    assert run(f"{tmp_path}/pub/", dataset="d") == {"d": 40_000}


@pytest.mark.parametrize("together", ["one source", "one job", "two jobs"])
def test_two_folders_of_one_name_are_two_datasets(run, tmp_path, together):
    put(tmp_path, "in/births/2024/a.csv", table(100), mtime=1_700_000_002)
    put(tmp_path, "in/deaths/2024/a.csv", table(30, 500), mtime=1_700_000_001)
    sources = [f"{tmp_path}/in/{name}/2024/" for name in ("births", "deaths")]
    if together == "two jobs":
        run(sources[0])
    sources = {"one source": [f"{tmp_path}/in/"], "one job": sources}.get(together, sources[1:])
    for _ in range(2):
        assert run(*sources) == {"local/2024": 100, "local/deaths-2024": 30}
    (tmp_path / "in/births").rename(tmp_path / "births")
    assert run(f"{tmp_path}/in/deaths/2024/") == {"local/2024": 100, "local/deaths-2024": 30}


def test_a_dataset_that_already_mixes_two_folders_is_in_doubt(run, tmp_path):
    put(tmp_path, "in/births/2024/a.csv", table(100))
    put(tmp_path, "in/deaths/2024/b.csv", table(30, 500))
    run(f"{tmp_path}/in/", dataset="local/2024")
    run(f"{tmp_path}/in/", state="failed")
    assert {each.code for each in doubts(run.report.findings)} == {"other-table"}


@pytest.mark.parametrize("is_linked", [False, True])
@pytest.mark.parametrize("query", ["id=7&token=", "id=7&key=", "token=", "senha="])
def test_a_renewed_token_makes_no_second_unit(run, site, query, is_linked):
    for token, count in [("A", 100), ("B", 105), ("B", 110), ("C", 115)]:
        url = f"{site.put('/download', table(count))}?{query}{token}"
        site.put("/list", f'<html><body><a href="{url}">Cases</a></body></html>')
        source = f"links+{site.url}/list#download" if is_linked else url
        assert run(source, dataset="d") == {"d": count}


@pytest.mark.parametrize("how", ["page", "one job", "two jobs", "template"])
@pytest.mark.parametrize("name", ["key", "token"])
def test_links_that_differ_only_in_a_key_stay_two(run, site, name, how):
    urls = [f"{site.url}/download?{name}={key}" for key in "AB"]
    links = page("".join(f'<a href="{url}">Cases</a>' for url in urls))
    tables = {"A": Answer(200, table(100)), "B": Answer(200, table(100, 500))}
    site.intercept = lambda request: tables.get(request.query.get(name), links)
    jobs = {
        "page": [[f"links+{site.url}/list#download"]],
        "one job": [urls],
        "two jobs": [urls[:1], urls[1:]],
        "template": [[f"{urls[0][:-1]}{{state:{keys}}}&id=7"] for keys in ("A", "A,B")],
    }[how]
    for _ in range(2):
        assert [run(*sources, dataset="d") for sources in jobs][-1] == {"d": 200}


@pytest.mark.parametrize(
    "uri",
    [
        "https://h/download?token=s3cr3t",
        "https://h/a.csv?password=s3cr3t",
        "api+https://h/v1/cases?key=s3cr3t",
        "api+https://h/v1/cases?senha=s3cr3t&uf=AC",
    ],
)
def test_a_unit_that_was_stored_with_its_secret_is_still_found(uri):
    source = parse_source(uri)
    [unit] = source.units(None, Settings(), False)
    old = unit.model_copy(update={"id": uri})
    assert (source.stored_id(unit, stored(old)), "s3cr3t" in repr(unit)) == (uri, False)


@pytest.mark.parametrize(
    "name", ["token", "key", "password", "senha", "chave", "rlkey", "$$app_token", "client_secret"]
)
def test_a_secret_is_sent_with_each_request_and_kept_nowhere(run, site, name, caplog):
    def serve(request):
        if request.query.get(name) != "s3cr3t" or request.path == "/denied":
            return Answer(403)
        if sum(each.path == request.path for each in site.requests) == 1 and "f" in request.path:
            return Answer(503)
        rows = [] if request.query.get("offset", "0") != "0" else [{"id": 1}]
        link = page(f'<a href="/of/b.csv?{name}=s3cr3t">b</a>')
        return {"/v1": Answer(200, rows), "/list": link}.get(request.path, Answer(200, table(3)))

    caplog.set_level(logging.DEBUG)
    site.intercept = serve
    sources = [
        f"{kind}{site.url}/{path}{name}=s3cr3t"
        for kind, path in [
            ("", "file?"),
            ("", "denied?"),
            ("", "years/{year:2024}/file?"),
            ("api+", "v1?offset={offset}&"),
            ("links+", "list?"),
        ]
    ]
    assert sum(run(*sources, state="failed").values()) == 10
    assert run.report.counts["failed"] == 1
    paths = list(Path(run.lake).rglob("*"))
    lake = b"".join(path.read_bytes() for path in paths if path.is_file())
    assert b"s3cr3t" not in lake + f"{paths}{run.report.model_dump_json()}{caplog.text}".encode()

"""A secret in an address's path reaches the origin, and neither the lake nor a report."""

import pytest

from ingest import Lake
from ingest.core import urls
from tests.support import in_process
from tests.support.origins.base import LONG_AGO, put
from tests.support.servers.nginx import Nginx
from tests.support.servers.webdav import RcloneDav

SECRET = "Ab3dEf6hIj9kLmN"
SOURCES = {
    "file": "URL/2024.csv",
    "index": "URL/",
    "glob": "URL/**/*.csv",
    "links": "links+URL/#*.csv",
    "template": "URL/{year:2023..2024}.csv",
    "api": "api+URL/cases",
}


@pytest.fixture(scope="module")
def folder_url():
    with Nginx() as server:
        put(server.folder, f"key/{SECRET}/2024.csv", b"id,city\n1,Natal\n")
        put(server.folder, f"key/{SECRET}/cases", b'{"total": 1, "data": [{"id": 1}]}')
        yield f"{server.url}/key/{SECRET}"


def mirror(source, lake):
    return in_process.run({"sources": source, "to": str(lake)})


def forget():
    urls.normalise.cache_clear()
    urls.without_signature.cache_clear()


def leaks(lake, *reports):
    texts = [report.model_dump_json() for report in reports]
    texts += [f"{path}{path.read_bytes()}" for path in lake.rglob("*") if path.is_file()]
    return [text[:300] for text in texts if SECRET in text]


@pytest.mark.parametrize("kind", SOURCES)
def test_each_kind_of_source_sends_it_and_keeps_it_nowhere(folder_url, tmp_path, kind):
    first, second = (mirror(SOURCES[kind].replace("URL", folder_url), tmp_path) for _ in "12")
    assert (first.state, second.state) == ("succeeded", "succeeded")
    assert first.counts["published"] == second.counts["unchanged"] > 0
    assert leaks(tmp_path, first, second) == []


def test_a_share_s_token_is_kept_nowhere_and_a_file_that_leaves_is_noticed(tmp_path):
    with RcloneDav("--baseurl", f"/public.php/dav/files/{SECRET}") as server:
        paths = [put(server.folder, f"{n}/a.csv", b"n\n%d\n" % n, LONG_AGO) for n in (1, 2)]
        first = mirror(f"{server.url}/s/{SECRET}", tmp_path)
        paths[0].unlink()
        second = mirror(f"{server.url}/s/{SECRET}", tmp_path)
    assert (first.counts["published"], second.counts["unchanged"]) == (2, 1)
    assert [each.code for each in second.findings] == ["left-origin"]
    assert leaks(tmp_path, first, second) == []


@pytest.mark.parametrize("kind", SOURCES)
def test_a_lake_that_was_made_with_the_secret_in_it_keeps_its_dataset_and_units(
    folder_url, tmp_path, kind
):
    source = SOURCES[kind].replace("URL", folder_url)
    with pytest.MonkeyPatch.context() as earlier_release:
        earlier_release.setattr(urls, "_is_secret", lambda *_: False)
        forget()
        published = mirror(source, tmp_path).counts["published"]
    forget()
    before = Lake(tmp_path).datasets()
    report = mirror(source, tmp_path)
    assert (report.counts["unchanged"], report.counts["published"]) == (published, 0)
    assert Lake(tmp_path).datasets() == before

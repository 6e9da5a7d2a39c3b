"""One file is one unit, night after night. The origin and the lake are kept in memory."""

import json
import shutil
import unicodedata
from collections import defaultdict
from pathlib import Path
from urllib.parse import quote

import pytest

from ingest.core.interfaces import Reply
from ingest.core.model import Entry, Unit
from ingest.core.settings import Settings
from ingest.core.value import replace
from ingest.lake.writer import LakeWriter
from ingest.mirror.identity import LakeIndex, ListedUnit
from ingest.mirror.request import JobRequest
from ingest.sources.registry import parse_source, relist
from tests.sources.support import state
from tests.support.origins.portals import resource

FOLDER = "ftp://host/pub/"
PORTAL = "ckan+https://host/dataset/beds"
RELEASED_LAKE = Path(__file__).parent.parent / "fixtures" / "identity" / "lake"


class Origin:
    def __init__(self):
        self.names, self.resources = [], []

    def list_folder(self, url):
        return [Entry(url + quote(name), name, False, 1, "1", None) for name in self.names]

    def get(self, url, secret_headers=None):
        package = {"id": "id-beds", "name": "beds", "resources": self.resources}
        return Reply(200, url, "", json.dumps({"success": True, "result": package}).encode())


class DatasetState(dict):
    units = None


class Mirror:
    """`run` publishes every unit that is not skipped."""

    def __init__(self):
        self.origin, self.lake, self.reads = Origin(), defaultdict(dict), 0

    def dataset_state(self, dataset, only, dry_run):
        self.reads += 1
        return DatasetState(
            {id: each for id, each in self.lake[dataset].items() if id in (only or [id])}
        )

    def match(self, *uris, lake=None):
        sources = [parse_source(uri) for uri in uris]
        index = LakeIndex(lake or self, JobRequest(sources=uris, to="lake", dry_run=True))
        listing = [
            ListedUnit(source, unit)
            for source in sources
            for unit in source.units(self.origin, Settings(), False)
        ]
        units = [unit for unit, _ in index.match(listing)]
        self.gone = [each.unit_id for source in sources for _, each in index.unlisted(source)]
        return [unit for unit in units if not unit.skip]

    def run(self, *uris):
        units = self.match(*uris)
        self.store(*units)
        return units

    def store(self, *units):
        for unit in units:
            self.lake[unit.dataset][unit.id] = state(unit)

    def folder(self, *names, uri=FOLDER):
        self.origin.names = names
        return self.run(uri)

    def portal(self, *resources, query=""):
        self.origin.resources = [
            resource(id, title, f"https://host/{id}", "JSON" if id.startswith("j") else "CSV")
            for id, title in resources
        ]
        return self.run(PORTAL + query)

    @property
    def files(self):
        states = [each for dataset in self.lake.values() for each in dataset.values()]
        return sorted(each.published.files[0].name for each in states)


@pytest.fixture
def mirror():
    return Mirror()


@pytest.mark.parametrize(
    "later",
    [
        "https://host/S%C3%A3o%20Paulo.csv",
        "https://host/São Paulo.CSV",
        "https://host:443/x/../São Paulo.csv?X-Amz-Signature=abc",
        unicodedata.normalize("NFD", "https://host/São Paulo.csv"),
    ],
)
def test_a_respelled_url_is_the_same_unit(mirror, later):
    [first] = mirror.run("https://host/São Paulo.csv")
    [second] = mirror.run(later)
    assert (second.dataset, second.id) == (first.dataset, first.id)


def test_two_spellings_in_one_job_are_fetched_once(mirror):
    assert len(mirror.run("https://host/a b.csv?sig=one", "https://host/a%20b.csv?sig=two")) == 1


@pytest.mark.parametrize("names", [("A.csv", "a.csv"), ("a.CSV", "a.csv"), ("g?id=2", "g?id=1")])
def test_two_urls_of_different_files_stay_apart(mirror, names):
    new, old = (f"https://host/{name}" for name in names)
    mirror.run(old)
    assert [unit.id for unit in mirror.run(new, old)] == [new, old]


def test_a_signature_is_kept_for_the_download_alone(mirror):
    signed = "https://host/a.csv?v=1&X-Amz-Signature=s3cr3t"
    mirror.origin.resources = [resource("1", "a", signed), {"url": signed, "name": "no id"}]
    before = mirror.run(signed, PORTAL)
    for unit in before:
        again = Unit.model_validate_json(unit.model_dump_json())
        assert relist(again, mirror.origin, Settings(), False).files[0].download_url == signed
        assert "s3cr3t" not in unit.id + unit.source + repr(unit) + state(unit).model_dump_json()
    mirror.origin.resources[1]["url"] += "2"
    assert [unit.id for unit in mirror.run(f"{signed}2", PORTAL)] == [unit.id for unit in before]


def test_a_file_renamed_in_case_alone_keeps_its_unit(mirror):
    [first] = mirror.folder("RD.dbc")
    for name in ("RD.DBC", "RD.DBC", "rd.dbc", "RD.dbc"):
        [unit] = mirror.folder(name)
        assert (unit.id, mirror.files, mirror.gone) == (first.id, [name], [])
        assert relist(unit, mirror.origin, Settings(), False) == unit


@pytest.mark.parametrize("uri", [FOLDER, f"{FOLDER}A.csv"])
def test_names_that_differ_in_case_stay_apart_while_both_are_listed(mirror, uri):
    mirror.folder("a.csv")
    mirror.folder("a.csv", "A.csv", uri=uri)
    assert mirror.files == ["A.csv", "a.csv"]


def test_a_renamed_file_keeps_its_unit_when_a_third_name_appears(mirror):
    [first] = mirror.folder("a.csv")
    mirror.folder("A.csv")
    units = mirror.folder("A.csv", "A.CSV")
    assert {unit.files[0].name: unit.id == first.id for unit in units} == {
        "A.csv": True,
        "A.CSV": False,
    }


def test_a_rename_with_two_candidates_overwrites_nothing(mirror):
    mirror.folder("a.csv")
    mirror.folder("A.csv", "A.CSV")
    assert mirror.files == ["A.CSV", "A.csv", "a.csv"]


def test_a_published_upload_is_replaced_by_its_finished_file(mirror):
    [partial] = mirror.folder("a.csv.filepart", uri=f"{FOLDER}*.filepart")
    assert [unit.id for unit in mirror.folder("a.csv")] == [partial.id]


def test_a_unit_stored_with_the_default_ftps_port_keeps_its_dataset(mirror):
    mirror.origin.names = ["a.csv"]
    [unit] = mirror.match("ftps://host/pub/")
    old = replace(unit, id="ftps://host:21/pub/a.csv", dataset="host_21/pub")
    mirror.store(old)
    for uri in ("ftps://host/pub/", "ftps://host:21/pub/"):
        units = mirror.folder("a.csv", "b.csv", uri=uri)
        assert [each.id for each in units] == [old.id, "ftps://host/pub/b.csv"]
        assert {each.dataset for each in units} == {old.dataset}


@pytest.mark.parametrize("renamed_first", ["c", "j"])
def test_twins_stay_twins_while_one_title_is_a_night_behind(mirror, renamed_first):
    titles = {"c": "Beds - 01/02", "j": "Beds 01.02 (JSON)"}
    mirror.portal(*titles.items())
    for day in ("02/02", "02/02", "03/02"):
        titles[renamed_first] = f"Beds - {day}"
        assert [unit.files[0].resource_id for unit in mirror.portal(*titles.items())] == ["c"]


def test_titles_that_differ_in_more_than_punctuation_are_different_tables(mirror):
    assert len(mirror.portal(("c", "Beds 1-12"), ("j", "Beds 11-2"))) == 2


def test_a_resource_uploaded_again_replaces_the_deleted_one(mirror):
    [first] = mirror.portal(("1", "Beds 2024"))
    for id, title in [("2", "Beds - 2024"), ("2", "Hospital beds"), ("3", "Hospital beds")]:
        [unit] = mirror.portal((id, title))
        assert (unit.id, len(mirror.files), mirror.gone) == (first.id, 1, [])
        assert relist(unit, mirror.origin, Settings(), False).id == first.id


def test_a_resource_that_a_filter_leaves_out_is_not_taken_for_deleted(mirror):
    mirror.portal(("one", "Beds"))
    mirror.portal(("one", "Beds"), ("two", "Beds"), query="?resource=two")
    assert len(mirror.files) == 2


def test_a_quiet_night_reads_each_dataset_once(mirror):
    names = [f"{number}.csv" for number in range(60)]
    mirror.folder(*names)
    mirror.run("https://host/a.csv")
    mirror.reads = 0
    mirror.run(FOLDER, "https://host/a.csv")
    assert mirror.reads == 2


def test_the_units_of_a_released_lake_keep_their_ids_and_datasets(mirror, tmp_path):
    lake = LakeWriter(str(shutil.copytree(RELEASED_LAKE, tmp_path / "lake")))
    manifests = [
        json.loads(path.read_bytes()) for path in RELEASED_LAKE.rglob("manifests/*/*.json")
    ]
    [root] = {each["source"].split("/open/")[0] for each in manifests if "/open/" in each["source"]}
    [portal] = {each["source"].partition("?")[0] for each in manifests if "ckan" in each["source"]}
    [folder] = {each["source"].rpartition("/")[0] for each in manifests if "ftp" in each["source"]}
    mirror.origin.names = ["CASES.CSV"]
    mirror.origin.resources = [
        resource("new", "Beds 2024", f"{root}/beds.csv"),
        resource("json", "Beds, 2024", f"{root}/beds.json", "JSON"),
    ]
    uris = [f"{root}/open/S%C3%A3o%20Paulo.csv", f"{root}/open/signed.csv?sig=later", portal]
    units = mirror.match(*uris, f"{folder}/", lake=lake)
    assert len(units) == 4
    assert {(unit.dataset, unit.id) for unit in units} == {
        (each["dataset"], each["unit_id"]) for each in manifests
    }

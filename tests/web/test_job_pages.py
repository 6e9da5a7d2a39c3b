import re

import pytest

from ingest.service.client import Client
from ingest.service.jobs.job_store import JobStore
from ingest.service.jobs.schedules import MirrorState
from ingest.sources.search import search
from tests.web.morning import file
from tests.web.support import HTML, SOURCE, ended_job


def test_jobs_are_filtered_by_state_and_mirror_and_searched_by_source(http, broker):
    sim = ended_job(broker, [file("a", "failed")], sources=["datasus:sim/do"], mirror="deaths")
    sih = ended_job(broker, [file("a", "failed")], sources=["datasus:sih/rd"])
    good = ended_job(broker, [], sources=["datasus:sih/sp"])
    for query, expected in [
        ("state=&mirror=&q=", [good, sih, sim]),
        ("state=failed", [sih, sim]),
        ("mirror=deaths", [sim]),
        ("q=SIH", [good, sih]),
        ("q=sih&state=failed", [sih]),
        ("q=none", []),
    ]:
        assert re.findall('<tr data-key="(.*?)"', http.get(f"/jobs?{query}").text) == expected
    first = http.get("/v1/jobs?state=failed&source=datasus&limit=1")
    pages = [first, http.get(first.links["next"]["url"])]
    assert [page.json()["jobs"][0]["job"] for page in pages] == [sih, sim]


def test_a_short_id_is_enough_unless_two_jobs_share_it(http, broker):
    job = Client().submit(SOURCE).id
    assert job in http.get(f"/jobs/{job[:8]}").text
    assert http.get(f"/v1/jobs/{job[:8]}").json()["job"] == job
    JobStore(broker).create(twin := f"{job[:8]}-twin", {})
    refused = http.post(f"/v1/jobs/{job[:8]}/cancel")
    assert (refused.status_code, twin in refused.text, job in refused.text) == (422, True, True)
    assert {each.state for each in Client().jobs()} == {"queued"}


@pytest.mark.parametrize(
    ("form", "reason"),
    [
        ({"sources": "\n\ndatasus:sih/rd?state=XX"}, "Line 3, “datasus:sih/rd?state=XX”: Unknown"),
        ({"sources": f"{SOURCE}\n" * 1001}, "at most 1,000"),
        ({"sources": SOURCE + "x" * 9000}, "more than 8,192 characters"),
        ({"sources": SOURCE, "dataset": "../x"}, 'id="wrong-dataset"'),
        ({"sources": SOURCE, "dataset": "x" * 9000}, 'id="wrong-dataset"'),
    ],
)
def test_each_wrong_field_comes_back_in_the_form(http, form, reason):
    reply = http.post("/jobs", data=form, headers=HTML)
    assert (reply.status_code, reason in reply.text) == (422, True)
    assert f"\n{form['sources']}</textarea>" in reply.text


def test_a_second_click_on_run_now_finds_the_first_ones_job_even_if_it_has_ended(serve, lake):
    request = {"sources": [SOURCE], "to": str(lake), "mirror": "nightly"}
    http = serve(MirrorState(name="nightly", request=request))
    for _ in range(2):
        http.post(
            http.post("/mirrors/nightly/run", data={"after": ""}).headers["Location"] + "/cancel"
        )
    assert len(Client().jobs()) == 1


def test_every_source_of_the_catalogue_has_a_page_with_a_mirror(http):
    paths = re.findall('href="(/sources/.*?)"', http.get("/sources").text)
    assert len(paths) == len(search(""))
    for path in paths:
        assert "[mirrors." in http.get(path).text, path


def test_the_size_of_another_choice_is_not_shown(http, broker):
    files = [file("RDAC2401", "planned", bytes=1000)]
    plan = ended_job(broker, files, sources=["datasus:sih/rd?state=AC"], dry_run=True)
    pages = [http.get(f"/sources/datasus:sih/rd?state={at}&plan={plan}") for at in ("AC", "SP")]
    assert ["1.0 kB" in page.text for page in pages] == [True, False]


def test_the_menu_links_to_flower(serve):
    http = serve(INGEST_FLOWER_URL="https://flower.test/")
    assert '<a href="https://flower.test/">Flower</a>' in http.get("/jobs").text

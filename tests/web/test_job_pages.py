import re

import pytest

from ingest.service.client import Client
from ingest.service.jobs.job_store import JobStore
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


def test_a_job_is_found_by_whatever_the_list_shows_of_it(http, broker):
    job = ended_job(broker, [], sources=["http://127.0.0.1:9/%C3%93bitos.csv"], mirror="nightly")
    broker.redis.hset(f"ingest:job:{job}", "datasets", '["sim/do"]')
    ended_job(broker, [])
    for text in ("óbitos", "OBITOS", "%C3%93bitos", job[:8], job, "sim/do", "night obitos"):
        listed = http.get("/jobs", params={"q": text}).text
        assert re.findall('<tr data-key="(.*?)"', listed) == [job], text
    assert re.search(f'<a href="/jobs/{job}"[^>]*><b>nightly', listed)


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
        *(
            ({"sources": f"{SOURCE}{gap}{other}"}, "Put each source on a line of its own")
            for gap, other in [(" ", SOURCE), (",", SOURCE), ("; ", "datasus:sih/rd")]
        ),
        ({"sources": SOURCE, "dataset": "../x"}, 'id="wrong-dataset"'),
        ({"sources": SOURCE, "dataset": "x" * 9000}, 'id="wrong-dataset"'),
    ],
)
def test_each_wrong_field_comes_back_in_the_form(http, form, reason):
    reply = http.post("/jobs", data=form, headers=HTML)
    assert (reply.status_code, reason in reply.text) == (422, True)
    assert f"\n{form['sources']}</textarea>" in reply.text


def test_every_source_of_the_catalogue_has_a_page_with_a_mirror(http):
    paths = re.findall('href="(/sources/.*?)"', http.get("/sources").text)
    assert len(paths) == len(search(""))
    for path in paths:
        assert "[mirrors." in http.get(path).text, path


def test_an_address_may_hold_a_space_or_another_address(http):
    for source in (f"{SOURCE[:-5]}casos de dengue.csv", f"{SOURCE}?from={SOURCE}&at=1,2"):
        assert http.post("/jobs", data={"sources": source}).status_code == 303


@pytest.mark.parametrize(
    ("query", "years"),
    [
        ("first=2022", "2022"),
        ("first=2022&onwards=on", "2022-"),
        ("first=2022&last=2023", "2022-2023"),
    ],
)
def test_a_first_year_alone_means_that_year(http, query, years):
    assert f"datasus:sih/rd?year={years}&#34;" in http.get(f"/sources/datasus:sih/rd?{query}").text


def test_the_size_of_another_choice_is_not_shown(http, broker):
    files = [file("RDAC2401", "planned", bytes=1000)]
    plan = ended_job(broker, files, sources=["datasus:sih/rd?state=AC"], dry_run=True)
    pages = [http.get(f"/sources/datasus:sih/rd?state={at}&plan={plan}") for at in ("AC", "SP")]
    assert ["1.0 kB" in page.text for page in pages] == [True, False]


def test_the_menu_links_to_flower(serve):
    http = serve(INGEST_FLOWER_URL="https://flower.test/")
    assert '<a href="https://flower.test/">Flower</a>' in http.get("/jobs").text


def test_a_state_and_years_in_a_search_are_filled_into_the_form(http):
    found = http.get("/sources", params={"q": "internações Roraima desde 2020"}).text
    link = re.search('href="(/sources/.*?)"', found)[1].replace("&amp;", "&")
    assert "datasus:sih/rd?state=RR&amp;year=2020-" in http.get(link).text

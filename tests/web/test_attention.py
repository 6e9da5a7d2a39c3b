"""The list of what needs attention."""

import pytest
from playwright.sync_api import expect

from ingest.core.model import Column, ReviewTerms, Table
from ingest.core.options import ConvertOptions
from ingest.lake.storage import object_keys
from ingest.mirror.report import FileReport
from ingest.mirror.review import Baseline, Candidate, review
from ingest.service.jobs.upkeep import UpkeepReport, UpkeepStore
from tests.lake.writer import month, now, rows
from tests.web.morning import CORRUPT, PART, REFUSED, TARGET, file, morning
from tests.web.support import HTML, SOURCE, ended_job


def test_it_comes_first_with_each_cause_a_remedy_a_link_and_no_idle_button(
    http, page, broker, writer
):
    morning(broker, writer)
    page.goto(str(http.base_url))
    expect(page.get_by_role("heading", level=2).first).to_have_text("Needs attention")
    expected = [
        ("damaged", "RJ, 2024-03", "is gone from the lake", "ingest rebuild", []),
        ("failed", "RJ, 2024-02", CORRUPT, "tries it again", ["Retry"]),
        ("held", "SP, 2024-02", PART, "Wait for the origin", []),
        ("doubled", "AC, 2024-01", "counts their rows twice", "ingest rm", []),
        ("failed push", f"The push of sih to {TARGET}", REFUSED, "Check the target", ["Retry"]),
        ("stale", "The mirror beds", "its max_age is 2 days", "Check that it runs", []),
        ("hole", "AC, 2024-02", "earlier and later periods", "Check that your sources", []),
        ("late", "SP, 2024-04", "have reached 2024-04", "wait", []),
    ]
    no_worker, *items = page.locator("#attention li").all()
    assert "No worker is running" in no_worker.inner_text()
    for item, (kind, subject, cause, remedy, buttons) in zip(items, expected, strict=True):
        assert item.locator(".badge, h3").all_inner_texts() == [kind, subject]
        said = item.locator("p").all_inner_texts()
        assert (cause in said[0], remedy in said[1]) == (True, True), said
        assert item.get_by_role("button").all_inner_texts() == buttons
        paths = item.get_by_role("link").evaluate_all("all => all.map(a => a.href)")
        assert {http.get(path).status_code for path in paths} == {200}
    assert page.locator("#attention code").first.inner_text() == "ingest worker"


@pytest.mark.parametrize(("states", "is_offered"), [(["held"], False), (["held", "failed"], True)])
def test_retry_is_offered_only_where_it_can_help(http, broker, states, is_offered):
    job = ended_job(broker, [file("a", state, error=PART) for state in states])
    for path in ("/", "/jobs", f"/jobs/{job}"):
        assert ("/retry" in http.get(path).text) == is_offered


def test_a_hold_of_the_review_gives_the_reviews_own_remedy(http, writer):
    old, new = (
        Table(name=None, rows=n, rows_by_file=(n,), columns=(Column(name="a", type="string"),))
        for n in (50, 0)
    )
    terms = ReviewTerms(options=ConvertOptions())
    reason = review(Candidate("cases", [new]), Baseline([old]), terms).hold
    writer.lake_writer.hold(month("AC", 2024, 1), reason)
    text = http.get("/").text
    assert "What to do:</b> Check the file at its origin: it is fetched again" in text
    assert "Wait for the origin" not in text


def test_a_flood_of_one_kind_hides_no_other_and_the_whole_list_has_them_all(http, writer):
    for number in range(60):
        writer.lake_writer.mark_failed(month("AC", 2020 + number // 12, number % 12 + 1), CORRUPT)
    writer.publish(month("RJ", 2024, 9), rows(1))
    home = http.get("/").text
    assert (home.count(CORRUPT), "55 more: failed" in home) == (5, True)
    assert "RJ, 2024-10 to 2024-12" in home
    pages = [http.get(f"/attention?kind=failed&offset={offset}").text for offset in (0, 50)]
    assert [text.count(CORRUPT) for text in pages] == [50, 10]


def test_a_mirror_that_failed_before_it_reached_the_lake_is_listed_until_it_succeeds(http, broker):
    files = [FileReport(source=SOURCE, state="failed", error="The folder cannot be listed.")]
    ended_job(broker, files, mirror="nightly")
    assert "The folder cannot be listed." in http.get("/attention").text
    ended_job(broker, [], mirror="nightly")
    assert "The last run of nightly" not in http.get("/attention").text


def test_what_the_upkeep_found_is_listed(http, broker, lake):
    found = UpkeepReport(
        lake=str(lake), finished_at=now(), total_problems=1, problems=("a.parquet has changed.",)
    )
    UpkeepStore(broker).finish(found)
    assert "a.parquet has changed." in http.get("/").text


def test_a_lake_that_cannot_be_read_never_passes_for_a_sound_one(serve, writer):
    writer.publish(month("AC", 2024, 1), rows(1))
    assert "Nothing needs attention" in serve().get("/attention?dataset=sih/rd").text
    writer.overwrite(object_keys.FORMAT, b'{"format_version": 99}')
    http = serve()
    for path in ("/", "/attention?dataset=sih/rd"):
        text = http.get(path).text
        assert ("Upgrade Ingest" in text, "Nothing needs attention" in text) == (True, False)
    assert http.get("/datasets/sih/rd", headers=HTML).status_code == 503

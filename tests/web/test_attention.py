"""The list of what needs attention."""

import pytest
from playwright.sync_api import expect

from ingest.core.findings import doubt
from ingest.lake.storage import object_keys
from ingest.service.jobs.upkeep import UpkeepReport, UpkeepStore
from tests.lake.writer import month, now, rows
from tests.web.morning import CORRUPT, PART, REFUSED, file, morning
from tests.web.support import HTML, ended_job, text_of


def test_it_comes_first_with_each_cause_a_remedy_a_link_and_no_idle_button(
    http, page, broker, writer
):
    morning(broker, writer)
    page.goto(str(http.base_url))
    expect(page.get_by_role("heading", level=2).first).to_have_text("Needs attention")
    expected = [
        ("damaged", "RJ, 2024-03", "is gone from the lake", "ingest rebuild", []),
        ("failed", "RJ, 2024-02", CORRUPT, "tries it again", ["Retry", "Dismiss\nRDRJ2402"]),
        ("held", "SP, 2024-02", PART, "Wait for the origin", []),
        ("doubled", "AC, 2024-01", "counts their rows twice", "ingest rm", []),
        ("failed push", "The mirror sih", REFUSED, "The next push that works", ["Retry"]),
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


def test_a_finding_is_shown_as_it_is_whatever_its_words(http, writer):
    found = doubt(
        "header", "Run with --care is its first cell.", "Name the row with `--header-row`."
    )
    writer.lake_writer.hold(month("AC", 2024, 1), [found])
    assert f"{found.cause} What to do: Name the row with --header-row" in text_of(http, "/")


def test_an_entry_keeps_its_job_however_many_come_later(http, broker, writer):
    writer.lake_writer.mark_failed(month("RJ", 2024, 2), CORRUPT)
    job = ended_job(broker, [file("RDRJ2402", "failed", error=CORRUPT)])
    for _ in range(60):
        ended_job(broker, [file("RDAC2402", "failed", error=CORRUPT)])
    assert f"/jobs/{job}/retry" in http.get("/attention").text
    broker.redis.delete(f"ingest:job:{job}")
    assert "/jobs/" + job not in http.get("/attention").text
    assert CORRUPT in text_of(http, "/attention")


def test_a_dataset_that_does_not_exist_is_not_said_to_be_well(http, writer):
    reply = http.get("/attention?dataset=nope", headers=HTML)
    assert (reply.status_code, "No such dataset" in reply.text) == (404, True)


def test_a_flood_of_one_kind_hides_no_other_and_the_whole_list_has_them_all(http, writer):
    for number in range(60):
        writer.lake_writer.mark_failed(month("AC", 2020 + number // 12, number % 12 + 1), CORRUPT)
    for number in (7, 12):
        writer.publish(month("RJ", 2024, number), rows(number))
    home = http.get("/").text
    assert (home.count(CORRUPT), "55 more: failed" in home) == (5, True)
    assert "RJ, 2024-08 to 2024-11" in home
    pages = [http.get(f"/attention?kind=failed&offset={offset}").text for offset in (0, 50)]
    assert [text.count(CORRUPT) for text in pages] == [50, 10]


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

"""The pages in Chromium. Jobs that really run are in tests/e2e/test_service.py."""

import threading

from playwright.sync_api import expect

from ingest.core.findings import note
from ingest.core.value import replace
from ingest.lake.reports import coverage
from ingest.mirror.report import FileReport
from ingest.service.client import Client
from ingest.service.jobs.job_store import JobStore
from ingest.web import coverage_cache
from tests.lake.writer import Writer, month, rows
from tests.support.origins.http import HttpOrigin, put
from tests.web.morning import hold
from tests.web.support import HTML, SOURCE, click, ended_job

MARKUP = "<img src=x onerror=alert(1)><b id=injected>"


def test_a_user_signs_in_then_submits_cancels_and_retries(serve, page, broker):
    page.goto(str(serve(INGEST_API_TOKEN="sesame").base_url))
    page.get_by_label("Token").fill("guess")
    click(page, "Sign in")
    expect(page.get_by_role("alert")).to_have_text("That is not the token.")
    page.get_by_label("Token").fill("sesame")
    click(page, "Sign in")
    expect(page.get_by_text("No worker is running")).to_be_visible()

    page.get_by_label("New job").fill(f"{SOURCE}\n\n  {SOURCE}2 ")
    page.get_by_label("Force").check()
    click(page, "Submit")
    first = page.url.rpartition("/")[2]
    request = JobStore(broker).request(first)
    assert request["sources"] == [SOURCE, f"{SOURCE}2"]
    assert request["force"] is request["restricted"] is True
    page.on("dialog", lambda dialog: dialog.accept())
    click(page, "Cancel")
    click(page, "Retry")
    assert [job.state for job in Client().jobs()] == ["queued", "cancelled"]

    click(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_visible()


def test_the_page_follows_jobs_and_keeps_what_is_being_typed(http, page):
    page.goto(str(http.base_url))
    page.get_by_label("New job").fill("half a thou")
    job = Client().submit(SOURCE)
    expect(page.locator("#jobs .badge")).to_have_text("queued")
    job.cancel()
    expect(page.locator("#jobs .badge")).to_have_text("cancelled")
    expect(page.get_by_label("New job")).to_have_value("half a thou")
    page.route("**", lambda route: route.abort())
    expect(page.get_by_role("status")).to_contain_text("cannot be updated")


def test_a_form_on_another_site_submits_nothing(http, page, broker, tmp_path):
    form = f'<form method=post action="{http.base_url}/jobs"><input name=sources value="{SOURCE}">'
    put(tmp_path, "lure.html", f"<!doctype html>{form}<button>Win</button></form>".encode())
    with HttpOrigin(tmp_path) as other_site:
        page.goto(f"{other_site.url}/lure.html")
        click(page, "Win")
    expect(page.get_by_role("alert")).to_contain_text("other sites")
    assert not broker.redis.keys()


def test_what_origins_say_stays_text(http, page, broker, writer):
    said = f"{MARKUP}\u202e\x1b[2J"
    fields = {"source": said, "error": said, "warnings": [said], "attempt_errors": [said]}
    job = ended_job(
        broker, [FileReport(state="failed", **fields)], [note("odd", said)], sources=[said]
    )
    hold(writer, month("AC", 2024, 1), said)
    review = f"/hold?lake={writer.location}&dataset=sih/rd&unit=RDAC2401"
    for path, times in [
        (f"/jobs/{job}", 6),
        ("/", 2),
        ("/jobs", 1),
        ("/datasets/sih/rd", 1),
        (review, 1),
    ]:
        page.goto(f"{http.base_url}{path}")
        assert page.inner_text("main").count(rf"{MARKUP}\u202e\x1b[2J") == times, path
        assert page.locator("img, #injected").count() == 0


def test_the_heat_map_shows_holes_holds_and_thin_months(http, page, writer):
    for state, number, count in [("AC", 1, 8), ("AC", 3, 2), ("RJ", 1, 80), ("RJ", 2, 80)]:
        writer.publish(month(state, 2024, number), rows(*range(count)))
    hold(writer, month("RJ", 2024, 2), "Part b is gone.")
    page.goto(str(http.base_url))
    expect(page.get_by_text("Part b is gone.")).to_be_visible()
    expect(page.locator(".heat td")).to_have_count(6)
    page.get_by_role("link", name="sih/rd").first.click()
    expect(page.get_by_role("heading", name="Coverage")).to_be_visible()
    squares = page.locator(".heat td").evaluate_all(
        "all => all.map(td => [td.title, getComputedStyle(td).backgroundColor])"
    )
    assert [title for title, _ in squares] == [
        "AC 2024-01: published, 8 rows",
        "AC 2024-02: hole, 0 rows",
        "AC 2024-03: published, 2 rows",
        "RJ 2024-01: published, 80 rows",
        "RJ 2024-02: held, 80 rows",
        "RJ 2024-03: late, 0 rows",
    ]
    colours = [colour for _, colour in squares]
    assert colours[0] == colours[3]
    assert len(set(colours)) == 5


def test_failed_and_doubled_units_need_attention(http, writer):
    writer.publish(month("AC", 2024, 1), rows(1))
    writer.publish(replace(month("AC", 2024, 1), id="latest", name="latest"), rows(1))
    writer.lake_writer.mark_failed(month("AC", 2024, 2), "The file is <corrupt>.")
    for path in ("/", "/datasets/sih/rd"):
        text = http.get(path, headers=HTML).text
        assert "The file is &lt;corrupt&gt;." in text
        assert "AC 2024-02: failed" in text
        assert "counts their rows twice" in text


def test_a_lake_within_the_lake_is_shown(http, writer, lake, tmp_path):
    inner = Writer(str(lake / "team-a"), tmp_path)
    inner.lake_writer.check()
    inner.publish(month("AC", 2024, 1), rows(1, 2))
    assert f"{lake}/team-a" in http.get("/", headers=HTML).text
    page = http.get("/datasets/sih/rd", params={"lake": f"{lake}/team-a"}, headers=HTML)
    assert "AC 2024-01: published, 2 rows" in page.text


def test_the_api_reference_is_whole_without_outside_assets(http, page):
    page.goto(f"{http.base_url}/docs")
    for heading in (*http.get("/openapi.json").json()["paths"], "Submission", "FileReport"):
        expect(page.get_by_role("heading", name=heading, exact=True).first).to_be_visible()


def test_the_few_failed_files_of_a_large_job_can_be_found(http, broker):
    files = [
        FileReport(source=f"<{n}>", state="failed" if n % 30 == 7 else "unchanged")
        for n in range(6000)
    ]
    files[0] = replace(files[0], warnings=['"state":"failed"'])
    job = ended_job(broker, files)
    last = http.get(f"/jobs/{job}?only=failed&offset=100").text
    assert (last.count("&lt;"), "&lt;3007&gt;" in last, "&lt;5977&gt;" in last) == (100, True, True)
    assert "101 to 200 of 200" in last
    assert "Next" not in last
    assert "?offset=100" in http.get(f"/jobs/{job}").text
    assert "&lt;" not in http.get(f"/jobs/{job}?only=held").text


def test_a_double_click_makes_one_job_and_a_wrong_source_is_explained(http):
    for source in (SOURCE, SOURCE, f"{SOURCE}2"):
        http.post("/jobs", data={"sources": source, "nonce": "1"})
    assert len(Client().jobs()) == 2
    for source, complaint in [("/etc", "local path"), (" ", "at least 1")]:
        reply = http.post("/jobs", data={"sources": source}, headers=HTML)
        assert (reply.status_code, complaint in reply.text) == (422, True)


def test_no_lake_is_opened_on_a_callers_word(http, tmp_path):
    other = Writer(str(tmp_path / "other"), tmp_path)
    other.publish(month("AC", 2024, 1), rows(1))
    assert http.get("/datasets/sih/rd", params={"lake": other.location}).status_code == 404
    assert "There is no lake" in http.get("/").text


def test_the_lake_is_read_again_when_a_job_ends_and_not_for_each_page(http, broker, writer):
    assert "Nothing is published yet" in http.get("/").text
    writer.publish(month("AC", 2024, 1), rows(1))
    assert "/datasets/sih/rd" not in http.get("/").text
    ended_job(broker, [])
    assert "/datasets/sih/rd" in http.get("/").text


def test_a_slow_lake_does_not_hold_up_the_page_or_pass_for_a_sound_one(http, writer, monkeypatch):
    monkeypatch.setattr(coverage_cache, "_WAIT_SECONDS", 0.05)
    release = threading.Event()
    monkeypatch.setattr(coverage, "coverage", lambda *_: release.wait(60) and [])
    assert "Reading the lake" in http.get("/").text
    assert "Nothing needs attention" not in http.get("/attention?dataset=sih/rd").text
    assert http.get("/datasets/sih/rd").status_code == 503
    release.set()


def test_an_older_reading_says_so_until_the_page_has_caught_up(
    http, page, broker, writer, monkeypatch
):
    writer.publish(month("AC", 2024, 1), rows(1))
    http.get("/")
    monkeypatch.setattr(coverage_cache, "_QUICK_SECONDS", 0)
    release, read = threading.Event(), coverage.coverage
    monkeypatch.setattr(coverage, "coverage", lambda *given: release.wait(60) and read(*given))
    hold(writer, month("AC", 2024, 1), "Part b is gone.")
    ended_job(broker, [])
    assert "Nothing needs attention" not in http.get("/attention?dataset=sih/rd").text
    page.goto(f"{http.base_url}/datasets/sih/rd")
    expect(page.get_by_text("Checking the lake")).to_be_visible()
    release.set()
    expect(page.get_by_text("Part b is gone.")).to_be_visible()
    expect(page.get_by_text("Checking the lake")).to_have_count(0)

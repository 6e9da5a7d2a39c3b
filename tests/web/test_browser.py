"""What a person does in a browser. With `screen`, at desktop width and at a phone's."""

import re
import subprocess

import pyarrow as pa
import pytest
from playwright.sync_api import expect

from ingest.service.client import Client
from ingest.service.config import load_config
from ingest.service.jobs.job_store import JobStore
from ingest.service.jobs.leasing.planning_lease import PlanLease
from tests.lake.writer import unit
from tests.web.morning import file, fill_lake, morning
from tests.web.support import SCREENS, SOURCE, check_page, click, ended_job, sign_in, tab


def test_a_bad_line_is_named_beside_the_filled_form(http, screen, broker):
    typed = f"{SOURCE}\nnot a source\n{SOURCE}2"
    screen.goto(str(http.base_url))
    screen.get_by_label("New job").fill(typed)
    screen.get_by_label("Dataset").fill(" cases ")
    screen.get_by_label("Dry run").check()
    click(screen, "Submit")
    expect(screen.get_by_role("alert")).to_contain_text("Line 2, “not a source”: This is not a URL")
    expect(screen.get_by_label("New job")).to_have_value(typed)
    expect(screen.get_by_label("Dry run")).to_be_checked()
    assert not Client().jobs()

    screen.get_by_label("New job").fill(SOURCE)
    click(screen, "Submit")
    expect(screen.get_by_text('dataset = "cases"')).to_be_visible()


def test_two_clicks_on_retry_make_one_job_and_the_two_jobs_name_each_other(http, page, broker):
    old = ended_job(broker, [file("a", "failed", error="gone")])
    page.goto(f"{http.base_url}/jobs/{old}")
    # The first click's job has even ended when the second click comes.
    new = http.post(f"/jobs/{old}/retry").headers["Location"].removeprefix("/jobs/")
    Client().job(new).cancel()
    click(page, "Retry")
    assert [(job.retry_of, job.retried_by) for job in Client().jobs()] == [(old, None), (None, new)]
    page.get_by_role("link", name=old[:8]).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Job {old[:8]}")
    expect(page.get_by_role("button", name="Retry")).to_have_count(0)
    page.get_by_role("link", name=new[:8]).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Job {new[:8]}")


def test_a_dry_run_is_marked_everywhere_and_never_looks_like_a_success(http, page, broker):
    job = ended_job(broker, [file("absent", "planned")], dry_run=True)
    assert http.get(f"/v1/jobs/{job}").json()["dry_run"] is True
    for path in ("/", "/jobs", f"/jobs/{job}"):
        page.goto(f"{http.base_url}{path}")
        expect(page.locator(".badge", has_text="dry run")).to_be_visible()
        expect(page.locator(".succeeded")).to_have_count(0)
    expect(page.get_by_text("so it may not exist")).to_be_visible()


def test_cancel_stays_with_its_job_while_another_arrives_and_asks_first(http, page):
    mine = Client().submit(SOURCE)
    page.goto(str(http.base_url))
    button = page.get_by_role("button", name=f"Cancel job {mine.id[:8]}")
    button.focus()
    button.hover()
    other = Client().submit(f"{SOURCE}2")
    expect(page.get_by_role("link", name=other.id[:8])).to_be_visible()
    expect(button).to_be_focused()

    questions = []
    page.once("dialog", lambda dialog: (questions.append(dialog.message), dialog.dismiss()))
    page.keyboard.press("Enter")
    expect(button).to_be_focused()
    assert questions == [f"Cancel job {mine.id[:8]} (a.csv)? What it has published stays."]
    assert mine.status().state == "queued"
    page.once("dialog", lambda dialog: dialog.accept())
    click(page, f"Cancel job {mine.id[:8]}")
    assert (mine.status().state, other.status().state) == ("cancelled", "queued")


def test_a_job_shows_a_bar_and_counts_by_outcome(http, screen, broker, writer):
    screen.goto(f"{http.base_url}/jobs/{morning(broker, writer).mixed[:8]}")
    expect(screen.get_by_text("121 published, 2 held, 1 failed")).to_be_visible()
    parts = screen.locator(".bar rect").evaluate_all(
        "all => all.map(each => [each.getBoundingClientRect().width, getComputedStyle(each).fill])"
    )
    (published, held, failed), colours = zip(*parts, strict=True)
    assert published > 20 * held > 20 * failed > 20
    assert len(set(colours)) == 3
    screen.get_by_label("File name").fill("rdsp")
    click(screen, "Search")
    expect(screen.locator("#files td > b")).to_have_text(["RDSP2402a.dbc", "RDSP2402c.dbc"])


def test_the_files_that_a_cancel_left_undone_can_be_listed(http, page, broker):
    job = Client().submit(SOURCE)
    files = [file("done", "published"), file("left", "queued")]
    PlanLease(broker, job.id, "host").add_files(enumerate(files))
    job.cancel()
    page.goto(f"{http.base_url}/jobs/{job.id}")
    expect(page.get_by_text("1 published, 1 cancelled")).to_be_visible()
    page.get_by_role("link", name="cancelled 1").click()
    expect(page.locator("#files td > b")).to_have_text(["left.dbc"])


def test_the_map_answers_a_tap_and_the_keyboard(http, screen, writer):
    fill_lake(writer)
    screen.goto(f"{http.base_url}/datasets/sih/rd")
    readout = screen.locator(".readout")
    expect(screen.locator(".months th")).to_have_text(["Month", "1", "2", "3", "4"])
    screen.locator("#attention a").last.focus()
    screen.keyboard.press("Tab")
    expect(readout).to_have_text("AC 2024-04: published, 40 rows")
    for key in ("ArrowDown", "ArrowDown", "ArrowDown"):
        screen.keyboard.press(key)
    expect(readout).to_have_text("SP 2024-04: late, 0 rows")
    hole = screen.get_by_role("gridcell", name="AC 2024-02")
    hole.tap() if screen.viewport_size["width"] < 400 else hole.click()
    expect(readout).to_have_text("AC 2024-02: hole, 0 rows")
    expect(screen.get_by_text("late: other states have it already")).to_be_visible()
    expect(screen.locator("td.is-late")).to_have_css("border-top-style", "dashed")


def test_signing_in_leads_to_the_page_asked_for_and_signing_out_ends_the_session(serve, screen):
    http, other_server = serve(INGEST_API_TOKEN="sesame"), serve()
    assert "Token" in http.get("/sign-in").text
    screen.goto(wanted := f"{http.base_url}/sources?q=%C3%B3bitos")
    sign_in(screen, "guess")
    sign_in(screen, "sesame")
    assert screen.url == wanted
    copied = {"Cookie": "{name}={value}".format(**screen.context.cookies()[0])}
    assert other_server.get("/jobs", headers=copied).status_code == 200
    click(screen, "Sign out")
    for server in (http, other_server):
        assert server.get("/jobs", headers=copied).status_code == 401


def test_what_is_being_typed_outlasts_the_session(serve, page, broker):
    typed = f"{SOURCE}\n{SOURCE}?ano=2024&uf=São+Paulo"
    page.goto(str(serve(INGEST_API_TOKEN="sesame").base_url))
    sign_in(page, "sesame")
    page.get_by_label("New job").fill(typed)
    broker.redis.flushall()
    expect(page.get_by_text("Your session has ended")).to_be_visible()
    click(page, "Submit")
    sign_in(page, "guess")
    sign_in(page, "sesame")
    expect(page.get_by_label("New job")).to_have_value(typed)
    assert not Client().jobs()
    click(page, "Submit")
    assert len(Client().jobs()[0].sources) == 2


def test_on_a_phone_names_stay_whole_and_the_map_opens_on_its_trouble(http, browser, writer):
    names = ("CAUSABAS_O", "CODMUNOCOR", "TPRESGINFO", "DTRECORIGA_DO_SISTEMA_LOCAL")
    table = pa.table({name: ["x"] for name in names})
    for year in {*range(2000, 2025)} - {2002}:
        partitions = {"state": "AC", "year": str(year)}
        writer.publish(unit(f"DOAC{year}", "sim/do", partitions=partitions), table)
    with tab(browser, **SCREENS["phone"]) as page:
        page.goto(f"{http.base_url}/datasets/sim/do")
        lines = page.locator("#columns .name b").evaluate_all(
            "all => all.map(each => each.getClientRects().length)"
        )
        assert set(lines) == {1}
        assert 0 < page.locator("td.is-hole").bounding_box()["x"] < 360


def test_the_reference_is_enough_for_a_first_call(serve, page):
    page.goto(f"{serve(INGEST_API_TOKEN='sesame').base_url}/docs")
    sign_in(page, "sesame")
    example = page.locator("pre").first.inner_text()
    subprocess.run(f"INGEST_API_TOKEN=sesame; {example}", shell=True, check=True)
    assert Client().jobs()[0].sources == ["datasus:sih/rd?state=AC&year=2024"]
    fields = page.locator("#Submission tr")
    expect(fields.first).to_contain_text("sources required")
    assert all(map(str.strip, fields.locator(".wide").all_inner_texts()))
    for status, meaning in [(401, "token is missing"), (422, "is wrong"), (503, "Redis")]:
        expect(page.locator("tr", has_text=f"{status} reply").first).to_contain_text(meaning)


def test_times_stay_true_and_an_offset_past_the_end_gives_the_last_page(http, page, broker):
    jobs = [ended_job(broker, []) for _ in range(53)]
    page.clock.install()
    page.goto(f"{http.base_url}/jobs/{jobs[-1]}")
    page.clock.fast_forward("03:01:00")
    expect(page.locator("time").last).to_have_text("3 hours ago")
    page.goto(f"{http.base_url}/jobs?offset=9999")
    expect(page.get_by_text("51 to 53 of 53")).to_be_visible()
    expect(page.locator("#jobs tbody tr")).to_have_count(3)


# Only colours differ between the schemes.
@pytest.mark.parametrize(
    ("screen", "scheme"),
    [("desktop", "light"), ("phone", "light"), ("desktop", "dark")],
    indirect=["screen"],
)
def test_every_page_fits_the_screen_and_is_accessible(
    serve, screen, broker, writer, scheme, in_one_process
):
    jobs = morning(broker, writer)
    source = "datasus:sih/rd?state=AC"
    plan = ended_job(broker, [file("RDAC2401", "planned", bytes=9)], sources=[source], dry_run=True)
    queued = Client().submit(f"http://127.0.0.1:9/{'long' * 40}/{'name' * 30}.csv")
    url = serve(INGEST_API_TOKEN="sesame").base_url
    screen.emulate_media(color_scheme=scheme)

    def check():
        check_page(screen, ["color-contrast", "link-in-text-block"] if scheme == "dark" else None)

    screen.goto(str(url))
    check()
    sign_in(screen, "sesame")
    check()
    expect(screen.get_by_text("RD*.dbc", exact=True)).to_be_visible()
    screen.get_by_role("link", name="Review").click()
    expect(screen.get_by_role("button", name="Accept")).to_be_visible()
    check()
    screen.get_by_role("link", name="New job").click()
    screen.get_by_label("New job").fill("not a source")
    click(screen, "Submit")
    check()
    if screen.viewport_size["width"] < 400:  # Portuguese has the longer words.
        screen.get_by_role("link", name="Português").click()
    for path in [
        *("/", "/explore?dataset=leitos&by=SEXO&filter=DIAG_PRINC"),
        *("/attention", "/datasets/sih/rd", "/datasets/leitos", "/jobs", "/jobs/unknown", "/docs"),
        *(f"/jobs/{job}?q=24" for job in (jobs.mixed, jobs.pushed, jobs.dry, queued.id)),
        *("/sources?q=dengue", f"/sources/{source}&plan={plan}"),
    ]:
        screen.goto(f"{url}{path}")
        check()


def test_the_catalogue_leads_from_a_word_to_a_job_or_a_mirror(http, screen, broker, tmp_path):
    screen.goto(f"{http.base_url}/sources")
    screen.get_by_role("searchbox").fill("internacoes aih")
    expect(screen.locator("#found code").first).to_have_text("datasus:sih/rd")
    screen.get_by_role("link", name="Internações").first.click()
    for state in ("AC", "RJ"):
        screen.get_by_label(re.compile(rf"^\s*{state}")).check()
    screen.get_by_label("First year").fill("2024")
    screen.get_by_label("Last year").fill("2023")
    expect(screen.get_by_role("alert")).to_contain_text("2024, is after the last")
    screen.get_by_label("Last year").fill("")
    screen.get_by_label("Onwards").check()
    source = "datasus:sih/rd?state=AC,RJ&year=2024-"
    expect(screen.locator("pre")).to_contain_text(source)

    screen.context.grant_permissions(["clipboard-read", "clipboard-write"])
    screen.get_by_role("button", name="Copy").click()
    expect(screen.locator(".copy")).to_have_text("Copied")
    (config := tmp_path / "ingest.toml").write_text(
        screen.evaluate("navigator.clipboard.readText()")
    )
    assert load_config(config).mirrors["sih-rd"].request().sources == (source,)
    click(screen, "Submit the job")
    request = JobStore(broker).request(screen.url.rpartition("/")[2])
    assert (request["sources"], request["restricted"]) == ([source], True)
    assert "dry_run" not in request

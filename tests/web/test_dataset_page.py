import json
import subprocess

from playwright.sync_api import expect

from ingest.service.jobs.schedules import MirrorState
from tests.lake.writer import month, rows, unit
from tests.web.morning import CELL, REFUSED, TARGET, admissions, morning


def test_it_shows_columns_rows_over_time_and_targets_but_no_row(http, page, broker, writer):
    morning(broker, writer)
    page.goto(f"{http.base_url}/datasets/sih/rd")
    race = page.locator("#columns tr", has_text="RACA_COR").get_by_role("cell")
    expect(race).to_contain_text(["RACA_COR", "string", "skin colour", "2024-03 to 2024-04"])
    expect(page.locator("#columns")).to_contain_text("model-written")
    assert page.locator(".chart title").all_text_contents() == [
        "2024-01: 40 rows",
        "2024-02: 20 rows",
        "2024-03: 90 rows",
        "2024-04: 80 rows",
    ]
    expect(page.locator(".chart .partial")).to_have_count(3)
    expect(page.locator("#targets td")).to_contain_text([TARGET, "failed"])
    expect(page.locator("#targets")).to_contain_text(REFUSED)
    assert CELL not in page.content()


def test_its_snippets_run_as_they_are(http, page, writer):
    writer.publish(month("AC", 2024, 1), admissions(3))
    page.goto(f"{http.base_url}/datasets/sih/rd")
    command, program = page.locator("#read pre").all_inner_texts()
    assert len(json.loads(subprocess.check_output(f"{command} --json", shell=True))) == 3
    exec(program, names := {})
    assert list(names["frame"]["N_AIH"]) == [CELL] * 3


def test_changes_come_in_pages_and_a_dataset_without_periods_has_a_chart(http, page, writer):
    for count in range(1, 18):
        writer.publish(unit("beds", "leitos"), rows(*range(count)))
    page.goto(f"{http.base_url}/datasets/leitos")
    sizes = [title.split()[-2] for title in page.locator(".chart title").all_text_contents()]
    assert sizes == [str(count) for count in range(1, 18)]
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#changes .badge")).to_have_text(["replaced", "new"])


def test_a_target_is_shown_before_its_first_push(serve, writer):
    writer.publish(month("AC", 2024, 1), rows(1))
    push = {"dataset": "sih/rd", "options": {"target": TARGET}}
    request = {"sources": ["datasus:sih/rd"], "to": writer.location, "pushes": [push]}
    text = serve(MirrorState(name="sih", request=request)).get("/datasets/sih/rd").text
    assert (TARGET in text, "No push is on record" in text) == (True, True)

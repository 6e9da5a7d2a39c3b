"""Mirrors by name, in the API and on the first page."""

import re
from datetime import timedelta

import pytest

from ingest.core.findings import doubt
from ingest.service.client import Client
from ingest.service.jobs.job_store import JobStore
from ingest.service.jobs.schedules import ConfigState, MirrorState, Schedules
from tests.lake.writer import month, now, rows
from tests.web.morning import PART, declare, file, held, hold, keep_record
from tests.web.support import SOURCE, ended_job, text_of


def test_the_api_lists_runs_pauses_and_resumes(http, broker):
    request = declare(broker, "sih")

    def listed():
        (mirror,) = http.get("/v1/mirrors").json()["mirrors"]
        return mirror

    assert (listed()["name"], listed()["schedule"], listed()["last_run"]) == (
        "sih",
        "0 3 * * *",
        None,
    )
    assert http.post("/v1/mirrors/sih/pause").json()["paused"] is listed()["paused"] is True
    replies = [http.post("/v1/mirrors/sih/run", json={"to": "/"}) for _ in "12"]
    (job,) = {reply.json()["job"] for reply in replies}
    assert (replies[0].status_code, replies[0].headers["Location"]) == (202, f"/v1/jobs/{job}")
    assert (JobStore(broker).request(job), listed()["running"]["job"]) == (request, job)
    assert http.post("/v1/mirrors/sih/resume").json()["paused"] is listed()["paused"] is False
    for action in ("run", "pause", "resume"):
        refused = http.post(f"/v1/mirrors/shi/{action}")
        assert (refused.status_code, "sih" in refused.text) == (404, True)


def test_the_page_runs_a_mirror_as_its_file_says_and_pauses_it(serve, broker, lake):
    request = {"sources": [SOURCE], "to": str(lake), "mirror": "nightly"}
    http = serve(MirrorState(name="nightly", request=request, schedule="0 3 * * *"))
    assert "beat is not running" in http.get("/").text
    for _ in "12":  # The second click finds the first one's job, although that has ended.
        path = http.post("/mirrors/nightly/run", data={"after": "", "to": "/"}).headers["Location"]
        http.post(f"{path}/cancel")
    assert [JobStore(broker).request(job.job) for job in Client().jobs()] == [request]
    assert http.post("/mirrors/other/run").status_code == 404

    declare(broker, "nightly", due=(due := now().replace(year=2096)))
    assert f"{due:%Y-%m-%d %H:%M}" in http.get("/").text
    for pressed, offered in [("pause", "resume"), ("resume", "pause")]:
        home = http.post(f"/mirrors/nightly/{pressed}", follow_redirects=True).text
        assert re.findall('action="/mirrors/nightly/(.*?)"', home) == ["run", offered]
        assert "beat is not running" not in home


def test_the_first_line_tells_held_from_failed_and_a_cancelled_run_is_listed(http, broker, writer):
    declare(broker, "good")
    ended_job(broker, [], mirror="good")
    assert text_of(http, "/").startswith("Dashboard The last run of every mirror succeeded.")

    hold(writer, month("SP", 2024, 2), PART)
    keep_record(writer, "a", datasets=("sih/rd",))
    for name, files in [("a", [held("RDSP2402", PART)]), ("b", [file("x", "failed", error="No.")])]:
        declare(broker, name)
        ended_job(broker, files, mirror=name)
    Client().job(
        http.post(f"/v1/mirrors/{declare(broker, 'c')['mirror']}/run").json()["job"]
    ).cancel()
    home = text_of(http, "/")
    assert home.startswith(
        "Dashboard 1 mirror failed. 1 mirror has a hold. "
        "1 mirror was cancelled. 1 mirror succeeded."
    )
    assert ("a 0 3 * * * UTC held" in home, "b 0 3 * * * UTC failed" in home) == (True, True)
    assert "Its last run was cancelled" in text_of(http, "/attention")

    writer.publish(month("SP", 2024, 2), rows(1))
    ended_job(broker, [])
    assert "1 mirror succeeded. 1 mirror had a hold, which is settled." in text_of(http, "/")


@pytest.mark.parametrize(
    "trouble",
    [
        ([file("x", "failed", error="No listing.")], []),
        ([], [doubt("listing-incomplete", "No listing.")]),
    ],
)
def test_a_trouble_that_left_no_mark_is_listed_for_its_dataset_until_a_run_succeeds(
    http, broker, writer, trouble
):
    writer.publish(month("AC", 2024, 1), rows(1))
    declare(broker, "sih")
    keep_record(writer, "sih", datasets=("sih/rd",))
    for run, is_listed in [(trouble, True), (([], []), False)]:
        ended_job(broker, *run, mirror="sih")
        for path in ("/attention", "/datasets/sih/rd"):
            assert ("No listing." in text_of(http, path)) == is_listed


def test_a_mirror_that_another_service_has_stopped_running_is_listed(http, writer):
    keep_record(writer, "elsewhere", next_run=now() - timedelta(hours=1))
    assert "The mirror elsewhere was due" in text_of(http, "/attention")


def test_a_job_says_what_it_waits_for(http, broker):
    job = Client().submit(SOURCE).id
    waiting = http.get(f"/v1/jobs/{job}").json()["waiting_for"]
    for path in ("/", "/jobs", f"/jobs/{job}"):
        assert waiting.replace("`", "")[:20] in text_of(http, path)


def test_a_refused_edit_of_the_config_is_listed(http, broker):
    Schedules(broker).set_config(ConfigState(path="a.toml", loaded=now(), error="Line 3 is wrong."))
    assert "Line 3 is wrong." in text_of(http, "/")

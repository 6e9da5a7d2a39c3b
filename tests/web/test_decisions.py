"""Accepting a hold and dismissing a failure, from their entries."""

import html
import re

from playwright.sync_api import expect

from ingest import Lake
from ingest.service.client import Client
from tests.lake.writer import Writer, month, rows, unit
from tests.support.fleet import Fleet
from tests.support.origins.base import LONG_AGO
from tests.support.origins.http import HttpOrigin, put
from tests.support.servers.nginx import Nginx
from tests.web.morning import PART, hold, listed
from tests.web.support import HTML, SCREENS, click, tab, text_of


def form_of(http, path, action):
    form = re.search(f'(?s)action="{action}".*?</form>', http.get(path).text)[0]
    return {
        name: html.unescape(value) for name, value in re.findall('name="(.*?)" value="(.*?)"', form)
    }


def form_to_accept(http):
    link = re.search('href="(/hold.*?)"', http.get("/attention").text)[1]
    return form_of(http, html.unescape(link), "/hold")


def test_a_hold_is_accepted_from_its_entry_and_the_change_names_its_columns(
    http, browser, broker, lake, tmp_path
):
    with HttpOrigin(tmp_path / "origin") as origin, Fleet(tmp_path, broker.url) as fleet:
        fleet.worker()
        for time, (column, count) in enumerate([("leitos", 10), ("uti", 40)], LONG_AGO):
            lines = [f"id,municipio,{column}", *(f"{n},Rio,{n}" for n in range(count)), ""]
            put(tmp_path, "origin/beds.csv", "\n".join(lines).encode(), time)
            Client().submit(f"{origin.url}/beds.csv", dataset="beds").wait(90)
        with tab(browser, **SCREENS["phone"]) as page:
            page.goto(str(http.base_url))
            expect(page.locator("#jobs .badge")).to_have_text(["held", "succeeded"])
            page.get_by_role("link", name="Review beds").click()
            expect(page.locator("#changed")).to_contain_text("10 rows, 3 columns. After: 40 rows")
            click(page, "Accept beds")
            expect(page.locator("#job .badge").first).to_have_text("succeeded")
    assert Lake(lake).sql("select count(uti) from beds").fetchall() == [(40,)]
    shown = text_of(http, "/datasets/beds")
    assert "Columns that left: leitos. Columns that came: uti." in shown
    assert ("Notes" in shown, "Needs attention" in shown) == (True, False)


def test_only_the_bytes_that_were_shown_are_accepted(http, writer):
    hold(writer, listed(10), PART)
    shown = form_to_accept(http)
    hold(writer, listed(5), "Another part is missing.")
    for form in (shown, {**shown, "bytes": "*"}, {**shown, "bytes": ""}):
        refused = http.post("/hold", data=form, headers=HTML)
        assert (refused.status_code, "Another part is missing." in refused.text) == (409, True)
    assert (writer.manifest(listed(5)).hold.accepted, Client().jobs()) == (False, [])

    form = form_to_accept(http)
    assert {http.post("/hold", data=form).status_code for _ in "12"} == {303}
    assert (writer.manifest(listed(5)).hold.accepted, len(Client().jobs())) == (True, 1)


def test_with_no_token_another_sites_page_in_a_browser_accepts_nothing(http, browser, writer):
    hold(writer, listed(10), PART)
    form, target = form_to_accept(http), str(http.base_url).rstrip("/")
    fields = "".join(
        f'<input name="{name}" value="{html.escape(it)}">' for name, it in form.items()
    )
    post = """([url, form]) => fetch(url, {method: "POST", mode: "no-cors",
        referrerPolicy: "no-referrer", body: new URLSearchParams(form)})"""
    content = f"<form method=post action={target}/hold>{fields}<button>Go".encode()

    def status_of(page, act):
        with page.expect_response(lambda reply: reply.request.method == "POST") as reply:
            act()
        return reply.value.status

    with Nginx("default_type text/html;") as site, browser.new_context() as tabs:
        put(site.folder, "a.html", content)
        page = tabs.new_page()
        for host in ("rebound.test", "localhost", "127.0.0.1"):
            page.goto(f"{site.url.replace('127.0.0.1', host)}/a.html")
            assert status_of(page, lambda: page.evaluate(post, [f"{target}/hold", form])) == 403
            assert status_of(page, page.get_by_role("button").click) == 403
            page.wait_for_url("**/hold")
        # Under its own name, the page is of the same origin as the dashboard.
        assert page.goto(f"{target.replace('127.0.0.1', 'rebound.test')}/healthz").status == 403
        assert status_of(page, lambda: page.evaluate(post, ["/hold", form])) == 403
        assert (writer.manifest(listed(10)).hold.accepted, Client().jobs()) == (False, [])
        page.goto(target)
        assert status_of(page, lambda: page.evaluate(post, ["/hold", form])) == 303


def test_no_lake_is_changed_on_a_callers_word(http, writer, tmp_path):
    other = Writer(str(tmp_path / "other"), tmp_path)
    for each in (writer, other):
        hold(each, listed(10), PART)
    before, form = other.contents(), {**form_to_accept(http), "lake": other.location}
    assert {http.post(path, data=form).status_code for path in ("/hold", "/dismiss")} == {404}
    assert other.contents() == before


def test_a_mistyped_address_makes_no_dataset_and_can_be_dismissed(http, writer):
    writer.publish(month("AC", 2024, 1), rows(1))
    for one in (month("AC", 2024, 1), unit("tpyo", "host/tpyo")):
        writer.lake_writer.mark_failed(one, f"{one.name} is not there.")
    home = http.get("/").text
    assert ("/datasets/host/tpyo" in home, home.count("Dismiss")) == (False, 1)
    assert http.get("/datasets/host/tpyo").status_code == 404
    assert [each["dataset"] for each in http.get("/v1/datasets").json()["datasets"]] == ["sih/rd"]
    home = http.post("/dismiss", data=form_of(http, "/", "/dismiss"), follow_redirects=True).text
    assert ("tpyo" in home, "RDAC2401 is not there." in home) == (False, True)

"""An analyst's visit in a browser: by keyboard, in both languages, behind nginx under a path."""

import re

import pytest
from playwright.sync_api import expect

from tests.web.study import SECRETS
from tests.web.support import SCREENS, check_page, ended_job, proxied, tab

WORDS = {
    "en": "Explore|By age group and sex|Filter on|Add|Female|"
    "Show the table|Download a CSV|Look at the rows",
    "pt-BR": "Explorar|Por faixa etária e sexo|Filtrar por|Adicionar|Feminino|"
    "Mostrar a tabela|Baixar CSV|Ver os registros",
}


def tab_to(page, target):
    for _ in range(60):
        if target.evaluate("it => it === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab does not reach {target}")


def follow(page, role, name):
    tab_to(page, page.get_by_role(role, name=name).first)
    with page.expect_navigation():
        page.keyboard.press("Enter")


@pytest.mark.parametrize(
    ("size", "locale", "total"), [("desktop", "en", "1,204"), ("phone", "pt-BR", "1.204")]
)
def test_from_the_sign_in_link_to_a_table_a_download_and_rows(
    serve, browser, studied, size, locale, total
):
    explore, ready, filter_on, add, female, show, download, look = WORDS[locale].split("|")
    http = serve(INGEST_LAKE=studied, INGEST_ROOT_PATH="/ingest", INGEST_SIGN_IN_KEY="key")
    with proxied(http) as nginx, tab(browser, locale=locale, **SCREENS[size]) as page:
        page.goto(f"{nginx.url}/ingest/sign-in?token=key")
        follow(page, "link", explore)
        check_page(page)
        follow(page, "link", re.compile("^(Deaths|Óbitos|Decl)"))
        follow(page, "link", ready)
        expect(page.locator("tfoot td").last).to_have_text(total)
        assert page.locator(".drawing img").evaluate("it => it.naturalWidth") > 0

        tab_to(page, page.get_by_label(filter_on))
        page.keyboard.type("Sex")
        follow(page, "button", add)
        tab_to(page, page.get_by_role("checkbox", name=female))
        page.keyboard.press("Space")
        follow(page, "button", show)
        expect(page.locator("tfoot td").last).to_have_text("301")
        check_page(page)
        tab_to(page, page.get_by_role("link", name=download))
        with page.expect_download() as saved:
            page.keyboard.press("Enter")
        assert "60-64,301" in saved.value.path().read_text("utf-8").splitlines()

        follow(page, "link", look)
        expect(page.locator("#answer h2")).to_contain_text("301")
        page.goto(f"{nginx.url}/ingest/rows?dataset=clinic")
        check_page(page)
        assert not any(secret in page.content() for secret in SECRETS)
        follow(page, "link", re.compile("^(Português|English)$"))
        follow(page, "link", "Próxima" if locale == "en" else "Next")
        expect(page.locator("tbody tr")).to_have_count(5)


def test_times_are_in_the_readers_language_and_zone(http, browser, broker):
    job = ended_job(broker, [])
    with tab(browser, locale="pt-BR", timezone_id="America/Manaus") as page:
        page.clock.install()
        page.goto(f"{http.base_url}/jobs/{job}")
        page.clock.fast_forward("03:01:00")
        expect(page.locator("time").last).to_have_text("há 3 horas")
        exact = page.locator("time.exact").first
        hour = (int(exact.get_attribute("datetime")[11:13]) - 4) % 24
        expect(exact).to_have_text(re.compile(rf"^\d+ de \w+\. de \d+, {hour:02}:\d\d AMT$"))

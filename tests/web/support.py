"""Job records without a worker, and a browser."""

import html
import os
import re
import shutil
import uuid
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from ingest.service.jobs.job_store import JobStore
from ingest.service.jobs.leasing.planning_lease import PlanLease
from tests.support.servers.nginx import Nginx

SOURCE = "http://127.0.0.1:9/a.csv"
HTML = {"Accept": "text/html"}
SCREENS = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 390, "height": 800}, "has_touch": True},
}

_OPTIONS = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    # The name of another site, which its owner has pointed at this machine.
    "--host-resolver-rules=MAP rebound.test 127.0.0.1",
)

# What reaches past the screen's edge, or is cut by its own box. Some parts scroll.
_CUT_OFF = """() => [...document.querySelectorAll("body *")]
  .filter((each) => !each.closest(".scroll, .sheet, .drawing, .unseen"))
  .filter((each) => !each.closest("svg, textarea, input, select"))
  .filter((each) => each.getBoundingClientRect().right > innerWidth
    || (each.clientWidth && each.scrollWidth > each.clientWidth + 1))
  .map((each) => each.outerHTML.slice(0, 120))"""


def ended_job(broker, files, findings=(), **request):
    """A job that ended as its files did, written as a planner writes it."""
    job = str(uuid.uuid4())
    JobStore(broker).create(job, {"sources": [SOURCE], "to": broker.settings.lake, **request})
    lease = PlanLease(broker, job, "host")
    lease.add_files(enumerate(files))
    lease.start(list(findings))
    if lease.wrapping_up:
        lease.close(findings)
    return job


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium")):
        assert not os.environ.get("CI"), "CI must have chromium"
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_OPTIONS)
        yield browser
        browser.close()


@contextmanager
def tab(browser, **options):
    """A page that must log no script or policy error, and ask for nothing beyond loopback."""
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    problems = []

    def stay_on_loopback(route):
        if urlsplit(route.request.url).hostname == "127.0.0.1":
            route.continue_()
        else:
            problems.append(route.request.url)
            route.abort()

    def note(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            problems.append(message.text)

    with browser.new_context(**options) as context:
        context.set_default_timeout(60_000)
        context.route("**", stay_on_loopback)
        page = context.new_page()
        page.on("pageerror", problems.append)
        page.on("console", note)
        yield page
    assert not problems


def check_page(page, only=None):
    """It fits the screen, and passes the accessibility rules, or `only` some."""
    from axe_playwright_python.sync_playwright import Axe

    assert page.evaluate(_CUT_OFF) == [], page.url
    rules = {"runOnly": only} if only else {}
    found = Axe().run(page, options={"resultTypes": ["violations"], **rules})
    assert not found.violations_count, f"{page.url}\n{found.generate_report()}"


def proxied(http, ending="", directives=""):
    """Only /ingest/ is passed on. With a slash as the `ending`, nginx takes that off the path."""
    return Nginx(
        f"location /ingest/ {{ proxy_pass {str(http.base_url).rstrip('/')}{ending}; }}"
        f"proxy_set_header Host $http_host; proxy_set_header X-Forwarded-Proto $scheme;{directives}"
    )


def click(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).click()


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    click(page, "Sign in")


def scrape(http):
    """The samples of /metrics, by their name and label values."""
    return {
        " ".join([sample.name, *sample.labels.values()]): sample.value
        for family in text_string_to_metric_families(http.get("/metrics").text)
        for sample in family.samples
    }


def answers(http):
    try:
        return bool(http.get("/"))
    except httpx.TransportError:
        return False


def text_of(http, path):
    """What a page's main part shows, with single spaces."""
    main = re.search("(?s)<main>(.*)</main>", http.get(path, headers=HTML).text)[1]
    return " ".join(html.unescape(re.sub("<p [^>]* hidden>.*|<[^>]*>", " ", main)).split())

"""The pages in Portuguese and English."""

import re
from typing import get_args

import pytest
from babel.messages.pofile import read_po

from ingest.lake.reports.coverage import Change, Status
from ingest.mirror.report import OUTCOMES, FileState, JobState, PushState
from ingest.web import language, wording
from ingest.web.dashboard.attention import KINDS
from tests.web.messages import FOLDER, marked
from tests.web.morning import morning
from tests.web.support import HTML, text_of

PORTUGUESE = {"Accept-Language": "pt-BR,pt;q=0.9,en;q=0.8"}


def fixed_parts(text):
    return sorted(re.findall(r"%\(\w+\)\w|<[^>]+>|`", text))


def test_every_message_has_a_translation_with_the_same_values_and_tags():
    with language.PORTUGUESE.open("rb") as source:
        translated = {it.id: it for it in read_po(source) if it.id and not it.fuzzy}
    assert set(marked()) == translated.keys()
    for it in translated.values():
        pairs = zip(it.id, it.string, strict=True) if it.pluralizable else [(it.id, it.string)]
        for english, portuguese in pairs:
            assert portuguese, english
            assert fixed_parts(portuguese) == fixed_parts(english)


def test_no_template_has_a_word_outside_a_message():
    left = set()
    for path in FOLDER.glob("templates/*.html"):
        code = r"(?s)\{% call ui.snippet.*?endcall %\}|\{#.*?#\}|\{\{.*?\}\}|\{%.*?%\}"
        text = re.sub(code, "", path.read_text("utf-8"))
        said = re.findall(r'(?:label|title|placeholder|alt|confirm)="([^":]*)"', text)
        words = " ".join([re.sub(r'<[^>]*>|[\w-]+="[^"]*"', " ", text), *said])
        left |= set(re.findall("[A-Za-z.]{3,}", words))
    assert left == {"Ingest", "Flower", "API", "openapi.json"}


def test_every_state_has_its_word():
    kinds = (JobState, PushState, Status, Change.model_fields["kind"].annotation)
    states = {state for kind in (*kinds, *get_args(FileState)) for state in get_args(kind)}
    assert {*states, *KINDS} <= wording.STATES.keys()
    assert all(wording.files_in_words(outcome, 2) for outcome in OUTCOMES)


@pytest.mark.parametrize(
    ("liked", "shown"),
    [
        ("pt-BR,pt;q=0.9,en;q=0.8", "pt-BR"),
        ("en-GB, pt;q=0.5", "en"),
        ("es, en;q=0.3, PT-pt;q=0.7", "pt-BR"),
        ("pt;q=0, fr", "en"),
        ("ptx, ;;q=", "en"),
    ],
)
def test_the_language_is_the_one_that_the_browser_likes_best(http, liked, shown):
    assert f'<html lang="{shown}">' in http.get("/sources", headers={"Accept-Language": liked}).text


def test_the_switch_wins_even_before_signing_in_and_the_api_stays_english(serve):
    http = serve(INGEST_API_TOKEN="sesame", INGEST_READ_TOKEN="look")
    back = http.get("/language?to=pt&next=/jobs", headers=HTML, follow_redirects=True)
    assert (back.url.path, "<h1>Entrar</h1>" in back.text) == ("/jobs", True)
    assert http.get("/language?to=pt&next=//other.test").headers["Location"] == "/"
    http.headers["Authorization"] = "Bearer look"
    assert "can only read" in http.post("/v1/jobs").json()["detail"]
    assert "só permite leitura" in http.post("/jobs", headers=HTML).text


def test_words_numbers_and_periods_follow_the_language(http, broker, writer):
    job = morning(broker, writer).mixed
    assert "121 published, 2 held, 1 failed" in text_of(http, f"/jobs/{job}")
    http.headers.update(PORTUGUESE)
    shown = text_of(http, f"/jobs/{job}")
    assert ("121 publicados, 2 retidos, 1 com falha" in shown, "81,0 kB" in shown) == (True, True)
    shown = text_of(http, "/attention")
    assert ("lacuna AC, 02/2024" in shown, "have the same bytes" in shown) == (True, False)

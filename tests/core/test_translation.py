"""Findings and errors in Portuguese."""

import re
import subprocess
import sys

import pytest

from ingest.core import translation
from ingest.core.findings import note
from ingest.core.translation import PLACEHOLDER, read_catalogue, translate
from ingest.decoding.descriptions import describe
from ingest.locale.extract import templates
from ingest.locale.update import updated


def test_every_message_has_a_translation():
    missing = [each.id for each in updated() if each.id and not each.string]
    assert not missing, "Run `python -m ingest.locale.update`, and fill in what it lists."


def test_a_translation_keeps_every_value_option_and_command():
    def kept(text):
        values = {number for number, _ in PLACEHOLDER.findall(text)}
        return values, sorted(re.findall(r"`[^`]*`|--[a-z-]+|\b(?:INGEST|AWS)_\w+", text))

    entries = [each for each in read_catalogue() if each.string]
    assert [each.id for each in entries if kept(each.id) != kept(each.string)] == []


def test_every_sentence_is_found_behind_a_subject():
    entries = [it for it in read_catalogue() if it.string not in ("", it.id) and not it.context]
    sentences = [it.id for it in entries if it.id[-1] in ".?" and re.search("[a-z] [a-z]", it.id)]
    texts = [f"a.csv: {PLACEHOLDER.sub('7', it).replace('(s)', 's')}" for it in sentences]
    assert len(texts) > 500
    assert [text for text in texts if translate(text, "pt") == text] == []


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ('note("x", f"It lost {n:,} rows. Ask {who!r}.")', ["It lost {0:,} rows.", "Ask {0!r}."]),
        ("""f"{url}: it lost {plural(n, 'row')}: {error}" """, ["it lost {0:,} row(s)"]),
        ('"It is " + ("late." if late else "early.")', ["It is late.", "It is early."]),
        ('def f():\n "A docstring."\n log.info("it is logged")\n run("SELECT a FROM b")', []),
    ],
)
def test_sentences_are_found_however_they_are_built(source, found):
    assert [template for template, _ in templates(source)] == found


@pytest.mark.parametrize(
    ("english", "portuguese"),
    [
        (
            "a.csv shrank from 12,500 to 1 row, more than 20%. The old version stays.",
            "a.csv caiu de 12.500 para 1 linha, uma perda de mais de 20%."
            " A versão anterior permanece.",
        ),
        (
            "ftp://h/a.dbc: could not connect to h:21: [Errno 111] Connection refused."
            " Gave up after 3 attempts; run again later.",
            "ftp://h/a.dbc: não foi possível conectar a h:21: [Errno 111] Conexão recusada."
            " O Ingest desistiu após 3 tentativas; execute de novo mais tarde.",
        ),
        (
            "births and deaths 1.5.csv is a PDF document, not a table.",
            "births and deaths 1.5.csv é um documento PDF, e não uma tabela.",
        ),
        (
            "There is no column 'Try again. {0} <b>%s' to drop, but 'It is empty.' looks like it.",
            "Não há coluna 'Try again. {0} <b>%s' para descartar,"
            " mas 'It is empty.' parece ser ela.",
        ),
        (
            "If it is right as it is, run `ingest accept 'my lake' d 'a row'`.",
            "Se estiver certo assim, execute `ingest accept 'my lake' d 'a row'`.",
        ),
        (
            "It has a smell that is odd. Nothing was published.",
            "It has a smell that is odd. Nada foi publicado.",
        ),
        (
            "A change of type would break the table's readers: n from int64 to string."
            " To let the change through, run once: ingest push lake d --accept-types",
            "Uma mudança de tipo quebraria os programas que leem a tabela: n de int64 para string."
            " Para aceitar a mudança, execute uma vez: ingest push lake d --accept-types",
        ),
        (describe("sim/do", "PESO"), "O peso ao nascer, em gramas."),
        (describe("sim/do", "PESO_label"), "O rótulo do código em PESO."),
    ],
)
def test_sentences_and_numbers_are_translated_and_the_rest_is_left(english, portuguese):
    assert (translate(english, "pt"), translate(english, "en")) == (portuguese, english)


@pytest.mark.parametrize(
    "piece", ["a: ", "Foo. ", "' ", "1,", " and ", "after a redirect, ", "Left out 1 a (b c", "\n"]
)
def test_the_work_on_any_text_is_bounded(piece, monkeypatch):
    searches = []
    entries = translation._entries
    monkeypatch.setattr(translation, "_entries", lambda: searches.append(1) or entries())
    for count in (150, 200_000):
        searches.clear()
        assert translate(piece * count, "pt").endswith(piece)
        assert len(searches) <= translation._MOST_SEARCHES + 1


def test_english_needs_no_catalogue():
    code = "import sys, ingest.core.translation as t; t.translate('a b', 'en'); print(*sys.modules)"
    assert "babel" not in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_a_subject_is_left_out_only_if_the_cause_names_it_whole():
    assert note("x", "It has a table.", subject="tab").text == "tab: It has a table."
    assert note("x", "a.csv is empty.", subject="a.csv").text == "a.csv is empty."

"""/explore: its answers, its downloads, what it refuses, and its limits."""

import csv
import html
import io
import multiprocessing
import re
import shlex
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import openpyxl
import pyarrow as pa
import pytest

from ingest.web.explore import processes
from ingest.web.explore.answer import QuestionLimits
from ingest.web.explore.answering import answer
from tests.lake.writer import Writer, rows, unit
from tests.support.fleet import wait_until
from tests.web.study import FORMULA, MARKUP, alert_of, ask, table_of
from tests.web.support import HTML

DEATHS = "dataset=sim/do"


def test_a_table_has_its_labels_totals_and_numbers_in_the_readers_language(analyst):
    question = f"{DEATHS}&by=municipality&across=year"
    assert table_of(ask(analyst, question))[2:] == [
        ["140010", "Boa Vista", "3", "900", "903"],
        ["140020", "Caracaraí", "1", "300", "301"],
        ["Total", "", "4", "1,200", "1,204"],
    ]
    analyst.headers["Accept-Language"] = "pt"
    shown = table_of(ask(analyst, question))
    assert (shown[1][:3], shown[-1][-1]) == (["Município", "Nome", "Óbitos"], "1.204")


@pytest.mark.parametrize(
    ("filters", "count"),
    [
        ("in.sex=F&in.year=2021&in.year=2022", "301"),
        ("in.sex=F&except=sex&in.year=2021", "3"),
        ("at_least.age_years=60&at_most.age_years=69&starts_with.causabas=I2", "301"),
        ("in.municipality=caracarai&in.CAUSABAS=r99,+i219", "301"),
        ("at_least.age_years=60,4&at_most.event_date=2021-06-15", "1"),
        ("filter=sex&in.CAUSABAS=&at_least.year=&measure=count", "1,204"),
        ("in.SEXO=" + quote("x') OR true OR ('"), "0"),
        ("starts_with.CAUSABAS=" + quote("x') OR true OR ('"), "0"),
    ],
)
def test_filters_narrow_the_count_and_are_never_sql(analyst, filters, count):
    assert table_of(ask(analyst, f"{DEATHS}&{filters}"))[1][0] == count


@pytest.mark.parametrize("dataset", ["sim/do", "clinic"])
def test_every_ready_question_has_an_answer(analyst, dataset):
    assert f'href="/explore?dataset={quote(dataset, safe="")}"' in analyst.get("/explore").text
    ready = re.search('(?s)class="ready">(.*?)</ul>', ask(analyst, f"dataset={dataset}").text)[1]
    links = [html.unescape(link) for link in re.findall('href="(.*?)"', ready)]
    assert len(links) >= 3
    assert any("rate=" in link for link in links) == (dataset == "sim/do")
    for link in links:
        assert table_of(analyst.get(link, headers=HTML))[1:]


def test_a_kits_grouping_is_offered_and_can_be_grouped_and_filtered_by(analyst):
    assert 'value="SEXO:SEXO"' in ask(analyst, DEATHS).text
    reply = ask(analyst, f"{DEATHS}&by=SEXO:SEXO&in.SEXO:SEXO=Feminino")
    assert table_of(reply)[1] == ["Feminino", "301"]


def test_the_copied_python_asks_the_same_question(analyst):
    reply = ask(analyst, f"{DEATHS}&by=year&rate=100000&in.sex=F")
    command, python = map(html.unescape, re.findall("(?s)<pre>(.*?)</pre>", reply.text))
    assert shlex.split(command)[3:6] == ["sim/do", "--by", "year"]
    exec(python, names := {})
    assert [row["population"] for row in names["table"].rows] == [40_500] * 2
    assert table_of(reply)[2][:4] == ["2022", "300", "40,500", "740.7"]


def test_text_from_data_stays_text_in_the_page_and_the_downloads(analyst):
    question = "dataset=clinic&by=bairro&measure=sum:valor&filter=bairro"
    reply = ask(analyst, question)
    assert MARKUP not in reply.text
    assert {row[0] for row in table_of(reply)} > {MARKUP, FORMULA}
    text = ask(analyst, f"{question}&format=csv")
    assert text.headers["Content-Disposition"] == "attachment; filename*=UTF-8''clinic-bairro.csv"
    assert [f"'{FORMULA}", "10002.5"] in csv.reader(io.StringIO(text.text))
    book = openpyxl.load_workbook(io.BytesIO(ask(analyst, f"{question}&format=xlsx").content))
    cells = [cell for row in book.active for cell in row if cell.value == FORMULA]
    assert [cell.data_type for cell in cells] == ["s"]


@pytest.mark.parametrize(
    ("query", "status", "cause"),
    [
        (f"{DEATHS}&by=year&where=true", 422, "takes no SQL"),
        (f"{DEATHS}&by=count(*)", 422, "has no column"),
        (f"{DEATHS}&measure=sum:1%2B1", 422, "has no column"),
        (f"{DEATHS}&in.a%22b=1", 422, "has no column"),
        (f"{DEATHS}&in.sex=%00", 422, ""),
        (f"{DEATHS}&at_least.year=soon", 422, "does not fit"),
        (f"{DEATHS}&at_least.year=2.021", 422, "no mark for thousands"),
        (f"{DEATHS}&at_least.year=0+OR+true", 422, "does not fit"),
        (f"{DEATHS}&at_most.CAUSABAS=I21", 422, "holds text"),
        (f"{DEATHS}&at_most.DTOBITO=01012022", 422, "holds text"),
        (f"{DEATHS}&by=year&rate=many", 422, "rate"),
        (f"{DEATHS}&by=year,sex,week,month", 422, "Ask for fewer"),
        (f"{DEATHS}&by=year&per=../other", 422, "No such dataset"),
        (f"{DEATHS}&format=html", 422, "format"),
        (f"{DEATHS}/../../other", 422, "has no table"),
        ("dataset=../other/sim/do", 404, "No such dataset"),
    ],
)
def test_a_wrong_question_is_refused_with_its_cause(analyst, query, status, cause):
    reply = ask(analyst, query)
    assert (reply.status_code, cause in alert_of(reply)) == (status, True), alert_of(reply)


def test_the_text_of_a_csv_is_compared_as_numbers_or_dates_or_not_at_all(
    http, writer, in_one_process
):
    cells = {
        "age": ["9", "60", "100", ""],
        "day": ["2024-01-31 23:00"] * 4,
        "cost": ["9", "1,5", "", ""],
    }
    writer.publish(unit("a", "a"), pa.table(cells))
    reply = ask(http, "dataset=a&at_least.age=60&at_most.day=2024-01-31")
    assert (table_of(reply)[1], "age ≥ 60" in reply.text) == (["2"], True)
    assert "holds text" in alert_of(ask(http, "dataset=a&at_least.cost=1"))


def test_no_other_lake_is_read_on_a_callers_word(analyst, tmp_path):
    other = Writer(str(tmp_path / "other"), tmp_path)
    other.publish(unit("visits", "clinic"), rows(1))
    for path in ("/explore", "/rows"):
        assert ask(analyst, f"dataset=clinic&lake={other.location}", path).status_code == 404


def test_a_column_with_a_comma_and_a_table_of_a_workbook_can_be_asked(http, writer, in_one_process):
    sheets = {"a": pa.table({"x, y": ["p", "p"]}), "b": rows(1)}
    writer.publish(unit("book", "book"), sheets)
    reply = ask(http, "dataset=book/a&by=x,+y&by=")
    assert table_of(reply)[1] == ["p", "2"]
    link = html.unescape(re.search('href="([^"]*format=csv[^"]*)"', reply.text)[1])
    assert http.get(link).text.splitlines()[1] == "p,2"


@pytest.mark.parametrize(
    ("limits", "query", "cause"),
    [
        (QuestionLimits(cells=999), "by=a", "over 999 rows"),
        (QuestionLimits(cells=5000), "by=a&across=b", "over 5,000 rows"),
        (QuestionLimits(memory_mb=1), "by=a", "more memory"),
    ],
)
def test_a_question_past_a_limit_is_refused(
    serve, writer, in_one_process, monkeypatch, limits, query, cause
):
    monkeypatch.setattr(processes, "QuestionLimits", lambda: limits)
    writer.publish(unit("many", "many"), pa.table({"a": range(1000), "b": [*range(100)] * 10}))
    reply = ask(serve(), f"dataset=many&{query}")
    assert (reply.status_code, cause in alert_of(reply)) == (422, True), alert_of(reply)


def test_a_slow_question_is_ended_with_its_process_and_the_next_is_answered(
    serve, studied, monkeypatch
):
    made = []
    monkeypatch.setattr(processes.Answerers, "__init__", _recording(made))
    http, before = serve(INGEST_LAKE=studied), set(multiprocessing.active_children())
    made[0].limits = QuestionLimits(seconds=0.01)
    assert "was stopped" in alert_of(ask(http, f"{DEATHS}&measure=count"))
    assert set(multiprocessing.active_children()) <= before
    made[0].limits = QuestionLimits(seconds=50)
    assert table_of(ask(http, f"{DEATHS}&measure=count"))[1] == ["1,204"]
    assert "has no table" in alert_of(ask(http, f"{DEATHS}/other"))


def test_pages_answer_while_questions_wait_and_one_too_many_is_refused(serve, studied, monkeypatch):
    release, running, made = threading.Event(), [], []

    def slowly(_, task):
        running.append(task)
        release.wait(60)
        return answered

    monkeypatch.setattr(processes.Answerers, "__init__", _recording(made))
    monkeypatch.setattr(processes.Answerers, "_ask", slowly)
    http, count = serve(INGEST_LAKE=studied), processes.AT_ONCE + processes.MOST_WAITING
    with ThreadPoolExecutor(count) as pool:
        replies = [pool.submit(ask, http, "dataset=clinic") for _ in range(count)]
        wait_until(lambda: made[0].waiting == processes.MOST_WAITING, "the questions")
        assert {http.get(path).status_code for path in ("/", "/v1/datasets", "/explore")} == {200}
        refused = ask(http, "dataset=clinic")
        assert (refused.status_code, len(running)) == (503, processes.AT_ONCE)
        assert "Too many questions" in alert_of(refused)
        answered = answer(running[0])
        release.set()
    assert {reply.result().status_code for reply in replies} == {200}


def _recording(made, init=processes.Answerers.__init__):
    return lambda self: made.append(self) or init(self)

"""Workbooks, CSV, pages and charts, read back with other programs."""

import csv
import io
import json
import re
import shlex
import string
import subprocess
import sys
import tomllib
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

from ingest import UsageError
from ingest.analysis import messages, workbook
from ingest.cli.main import app
from tests.analysis.lakes import some
from tests.lake.writer import unit

TEXTS = [
    "007",
    "=1+1",
    "@SUM(A1)",
    "{=A1}",
    "<r>x</r>",
    "<script>x</script>",
    "R$ 5_^ R$",
    "http://a.test",
]


@pytest.fixture
def hostile(country):
    country.publish(unit("file", "plain"), pa.table({"=name": TEXTS, "b": TEXTS[::-1]}))
    return country


def sheets(content):
    return openpyxl.load_workbook(io.BytesIO(content)).worksheets


def test_a_workbook_has_typed_cells_totals_notes_and_sources(country):
    country.file("sim/do", 2022, some(2), some(SEXO="2"), some(SEXO="9"))
    result = country.ask(by="municipality", across="sex", language="pt")
    table, about = sheets(result.to_bytes("xlsx"))
    assert list(table.values)[3:8] == [
        (None, None, "Feminino", "Masculino", "Ignorado", "Total"),
        ("Município", "Nome", *["Óbitos"] * 4),
        ("140010", "Boa Vista", 1, 2, 1, 4),
        ("140020", "Caracaraí", 0, 0, 0, 0),
        ("Total", None, 1, 2, 1, 4),
    ]
    cells = {cell for row in about.values for cell in row}
    source = result.sources[0]
    assert cells >= {result.command, *result.notes, source["sha256"], source["published_at"]}
    assert result.to_bytes("csv").decode().splitlines()[:2] == [
        "municipality,municipality_name,F,M,unknown",
        "140010,Boa Vista,1,2,1",
    ]


def test_text_stays_text_everywhere(hostile):
    result = hostile.ask("plain", by="=name", across="b")
    cells = [cell for sheet in sheets(result.to_bytes("xlsx")) for row in sheet for cell in row]
    assert {cell.value for cell in cells} >= {*TEXTS, "=name"}
    assert not any(cell.data_type == "f" or cell.hyperlink for cell in cells)
    written = [
        cell for row in csv.reader(io.StringIO(result.to_bytes("csv").decode())) for cell in row
    ]
    assert {"'=name", "'=1+1", "'@SUM(A1)", "007"} <= set(written)
    assert not any(cell.startswith(("=", "@")) for cell in written)
    assert "<script" not in result.to_bytes("html").decode() + result._repr_html_()
    drawn = ElementTree.fromstring(result.svg())
    assert set(drawn.itertext()) >= set(TEXTS)
    assert not any(one.tag.endswith("style") or "style" in one.attrib for one in drawn.iter())


def test_a_value_that_a_cell_would_change_is_written_as_text(tmp_path):
    kept = [1, 2.5, True, None, datetime(2022, 1, 2, 3, 4)]  # noqa: DTZ001
    changed = [2**60 + 1, Decimal("1.23456789012345678"), float("inf"), date(1850, 1, 1)]
    changed.append(datetime(2022, 1, 1, tzinfo=UTC))
    workbook.write_rows(tmp_path / "x.xlsx", list("abcde"), [kept, changed, TEXTS[:5]])
    (sheet,) = sheets((tmp_path / "x.xlsx").read_bytes())
    assert list(map(list, sheet.values))[1:] == [kept, list(map(str, changed)), TEXTS[:5]]
    with pytest.raises(UsageError, match="no cell holds"):
        workbook.write_rows(tmp_path / "y.xlsx", ["a"], [["x" * 40_000]])


def test_the_columns_choose_the_chart(country):
    for year in (2019, 2021, 2022):
        country.population(year)
        country.file("sim/do", year, some(year - 2018), some(SEXO="2"))
    (axes,) = country.ask(by="year", rate=1000).chart().axes
    assert np.isnan(axes.lines[0].get_ydata()).tolist() == [False, True, False, False]
    assert axes.get_ylabel() == "Rate per 1,000 a year"
    (axes,) = country.ask(by="age_group", across="sex").chart().axes
    assert [bar.get_width() for bars in axes.containers for bar in bars] == [3, -8]
    (axes,) = country.ask(by="week", where="year = 2022").chart().axes
    assert [bar.get_height() for bar in axes.containers[0]] == [0] * 23 + [5] + [0] * 28
    result = country.ask(by="municipality", rate=1000)
    (axes,) = result.chart().axes
    limits = [[x for x, _ in line] for line in axes.collections[0].get_segments()]
    assert limits == [[row["rate_low"], row["rate_high"]] for row in result.rows]


def test_a_chart_over_time_draws_every_record(country):
    days = ("31012022", "01022022", "01032022")
    country.file("sim/do", 2022, *(some(DTOBITO=day) for day in days))
    for by in ("week,month", "week,event_date", "year,week", "DTOBITO_date", "epi_week,year"):
        (axes,) = country.ask(by=by).chart().axes
        bars = [bar.get_height() for bars in axes.containers for bar in bars]
        assert np.nansum([*bars, *(y for line in axes.lines for y in line.get_ydata())]) == 3, by
        assert len(axes.lines) <= 1 or by == "week,month"
    assert any("of every year" in note for note in country.ask(by="epi_week,year").notes)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"across": "sex"},
        {"by": "SEXO", "where": "sex = 'F'"},
        {"by": "event_date,sex,CAUSABAS"},
    ],
)
def test_every_shape_of_table_can_be_shown_and_saved(country, tmp_path, options):
    country.file("sim/do", 2022, some(2))
    result = country.ask(**options)
    assert result.title in repr(result)
    assert len(result.df()) == len(result.pl()) == len(result.rows)
    for ending, start in {"png": b"\x89PNG", "html": b"<!doctype", "xlsx": b"PK"}.items():
        result.save(tmp_path / f"x.{ending}")
        assert (tmp_path / f"x.{ending}").read_bytes().startswith(start)
    result.save(tmp_path / "x.parquet")
    assert pq.read_table(tmp_path / "x.parquet").to_pylist() == result.rows
    for path in (tmp_path / "x.pdf", tmp_path / "no" / "x.csv", tmp_path / "lake" / "x.csv"):
        with pytest.raises(UsageError):
            result.save(path)


def test_the_command_that_a_result_gives_asks_the_same(country):
    country.population(2022)
    country.file("sim/do", 2022, some(2))
    result = country.ask(by="municipality", where="icd_chapter = 'IX'", rate=1000)
    printed = CliRunner().invoke(app, [*shlex.split(result.command)[1:], "--json"]).stdout
    assert json.loads(printed) == {
        "rows": result.rows,
        "notes": result.notes,
        "sources": result.sources,
    }


def test_a_count_needs_no_extra(country):
    country.file("sim/do", 2022, some(2))
    script = """if True:
        import sys
        sys.modules.update(dict.fromkeys(['scipy', 'matplotlib', 'xlsxwriter']))
        import ingest
        ask = lambda **options: ingest.Lake(sys.argv[1]).tabulate('sim/do', **options)
        print(ask(), ask(by='sex').to_bytes('csv'))
        for call in (ask().chart, lambda: ask().to_bytes('xlsx'), lambda: ask(rate=1)):
            try:
                call()
            except ingest.UsageError as error:
                print(error)
    """
    printed = subprocess.check_output([sys.executable, "-c", script, country.location], text=True)
    assert (printed.count("M,2"), printed.count("needs the extra `analysis`")) == (1, 3)


def test_every_text_has_both_languages_with_the_same_placeholders():
    path = Path(messages.__file__)
    texts = tomllib.loads(path.with_suffix(".toml").read_text(encoding="utf-8"))
    for key, pair in [*texts["messages"].items(), *texts["headings"].items()]:
        english, portuguese = (
            {part[1] for part in string.Formatter().parse(t)} - {None} for t in pair
        )
        assert english == portuguese, key
    source = "".join(one.read_text() for one in path.parent.glob("*.py"))
    used = re.findall(r'(?:message|RefusalError)\(\s*"([\w-]+)"', source)
    assert set(used) <= texts["messages"].keys()

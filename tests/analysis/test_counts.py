"""Counts, sums and means: TabNet's definitions, and what a zero may stand for."""

from datetime import UTC, date, datetime

import pyarrow as pa
import pytest

from ingest.analysis import engine
from ingest.analysis.messages import RefusalError
from ingest.analysis.question import Question
from ingest.analysis.session import Limits
from ingest.core.options import ConvertOptions
from tests.analysis.lakes import BOA_VISTA, BRASILIA, CARACARAI, Country, some
from tests.decoding.kits import SEXES, cnv, definition
from tests.lake.writer import unit


def test_a_place_with_no_events_is_zero_and_an_unknown_one_is_shown(country):
    country.file("sim/do", 2022, some(2), some(CODMUNRES=None))
    assert country.ask(by="municipality").rows == [
        {"municipality": BOA_VISTA, "municipality_name": "Boa Vista", "count": 2},
        {"municipality": CARACARAI, "municipality_name": "Caracaraí", "count": 0},
        {"municipality": None, "municipality_name": None, "count": 1},
    ]
    assert country.ask(by="municipality_name").rows == country.ask(by="municipality").rows
    assert country.cells("residence_state", "count", by="residence_state") == [("RR", 3)]
    assert country.cells("health_region_name", "count", by="health_region")[0] == ("Norte", 2)


def test_groups_and_labels_come_in_their_own_order(country):
    bands = cnv("2 3", ("Young", "000-419"), ("Adult", "420-599"))
    lines = definition("XAge, IDADE, 1, BANDS.CNV", "XAge, IDADE, 1, SEXO.CNV")
    country.kit("sim", {"Obito_1996_CID10.def": lines, "BANDS.CNV": bands, "SEXO.CNV": SEXES})
    country.file("sim/do", 2022, some(IDADE="501", CAUSABAS="X954"), some(2, IDADE="405", SEXO="2"))
    assert country.cells("age_group", "count", by="age_group") == [("5-9", 2), ("80+", 1)]
    assert country.cells("IDADE:bands", by="IDADE:bands") == [("Young",), ("Adult",)]
    assert country.cells("SEXO_label", by="sexo") == [("Masculino",), ("Feminino",)]
    causes = ("icd_chapter", "icd_block", "icd_category")
    assert country.cells(*causes, by=causes) == [("IX", "I20-I25", "I21"), ("XX", "X85-Y09", "X95")]
    assert country.cells("count", where="\"IDADE:BANDS\" = 'Young'") == [(2,)]
    assert country.refusal(by="IDADE:other") == "unknown-grouping"
    top = country.ask(by="sex", across="age_group", top=1)
    assert ([row["count"] for row in top.rows], top.total["count"]) == ([2, 0], 3)


@pytest.mark.parametrize(
    ("word", "column"),
    [
        ("raça", "RACACOR"),
        ("skin colour", "RACACOR"),
        ("faixa etária", "age_group"),
        ("município", "municipality"),
    ],
)
def test_a_wrong_name_gets_the_nearest(country, word, column):
    country.file("sim/do", 2022, some(RACACOR="4"))
    for options in ({"by": word}, {"where": f'"{word}" = 1'}, {"measure": f"sum:{word}"}):
        with pytest.raises(RefusalError, match=f"The nearest are .*{column}"):
            country.ask(**options)


@pytest.mark.parametrize(
    "where",
    [
        "year = 2023",
        "year BETWEEN 2021 AND 2022",
        "year >= 2020",
        "state IN ('RR', 'DF')",
        "residence_state = 'SP'",
        f"municipality = '{BRASILIA}'",
        "event_date >= '2023-01-01'",
        "year(DTOBITO_date) = 2021",
        "epi_year = 2020",
    ],
)
def test_a_place_or_period_that_the_lake_lacks_is_never_zero(country, where):
    country.file("sim/do", 2022, some())
    assert country.refusal(where=where) == "no-answer"


def test_a_condition_that_names_nothing_lacking_is_answered(country):
    country.file("sim/do", 2022, some())
    for where in ("year <> 2020", "year <= 2022", "state <> 'SP'", "epi_year = 2022", "true"):
        assert country.cells("count", where=where) == [(1,)], where
    assert country.cells("count", where="sex = 'F'") == [(0,)]
    assert country.refusal(where="municipality = '149999'") == "no-such-place"
    assert country.refusal(where="CODMUNRES = '355030'") == "zero-or-lacking"


def test_a_row_says_that_its_file_is_missing_held_or_preliminary(country):
    country.file("sim/do", 2019, some())
    country.file("sim/do", 2020, some(2))
    country.hold("sim/do", 2020)
    country.hold("sim/do", 2021)
    country.file("sim/do", 2022, some(3), release="preliminary")
    result = country.ask(by="year", where="year >= 2018")
    assert [tuple(row.values()) for row in result.rows] == [
        (2018, None, "missing"),
        (2019, 1, None),
        (2020, 2, "older"),
        (2021, None, "held"),
        (2022, 3, "preliminary"),
    ]
    assert result.total["count"] is None
    assert country.refusal() == "no-answer"
    assert country.cells("count", where="year = 2019") == [(1,)]


def test_a_year_that_lacks_a_state_is_partial(country):
    country.file("sim/do", 2021, some())
    country.file("sim/do", 2022, some())
    country.file("sim/do", 2022, some(CODMUNRES=BRASILIA), state="DF")
    assert country.cells("count", "marks", by="year") == [(1, "partial"), (2, None)]
    assert country.cells("count", by="municipality,year")[-2:] == [(None,), (1,)]


def test_files_that_lack_a_column_give_no_zero_for_it(country):
    country.file("sim/do", 2021, some())
    country.file("sim/do", 2022, some(RACACOR="4"))
    assert country.cells("count", by="year", where="RACACOR = '4'") == [(None,), (1,)]
    assert country.refusal(where="RACACOR = '4' AND year = 2021") == "no-answer"


def test_events_with_no_date_leave_no_month_at_zero(country):
    country.file("sim/do", 2022, some(2, DTOBITO="00002022"))
    for by in ("month", "week"):
        assert country.cells(by, "count", by=by) == [(None, 2)]


def test_a_filtered_mirror_answers_only_within_its_filter(country):
    options = ConvertOptions(keep_rows=f"CODMUNRES = '{BOA_VISTA}'")
    country.file("sim/do", 2022, some(2), options=options)
    country.population(2022)
    assert country.refusal() == country.refusal(by="municipality") == "filtered"
    assert country.refusal(where=f"municipality = '{CARACARAI}'") == "filtered"
    assert country.cells("count", by="municipality", where=options.keep_rows) == [(2,)]
    assert country.cells("population", where=f"municipality = '{BOA_VISTA}'", rate=1) == [(16200,)]


def test_a_long_stay_is_one_admission_with_all_its_cost(country):
    country.file("sih/rd", "2022-01", some(2), some(IDENT="5", VAL_TOT=50))
    country.file("sih/rd", "2022-03", some(IDENT="5"))
    options = {"dataset": "sih/rd", "measure": "count,sum:VAL_TOT,mean:VAL_TOT"}
    result = country.ask(by="year,month", **options)
    assert [tuple(row.values())[1:] for row in result.rows] == [(1, 2, 250, 125), (3, 0, 100, None)]
    assert any("2022-02" in note for note in result.notes)
    assert country.cells("count", all_records=True, **options) == [(4,)]
    assert country.cells("count", by="IDENT", **options) == [(2,), (2,)]
    assert country.cells("marks", where="year = 2022", **options) == [("part-of-year",)]
    assert country.refusal(where="year = 2022 AND month <= 3", **options) == "no-answer"


def test_a_curve_has_probable_cases_by_week_of_onset(country):
    rows = some(2, DT_SIN_PRI="20220110"), some(DT_SIN_PRI="19800101"), some(CLASSI_FIN="5")
    country.file("sinan/deng", 2022, *rows, some(CLASSI_FIN=None, DT_SIN_PRI=None), state="BR")
    result = country.ask("sinan/deng", by="week")
    weeks = [(row["week"], row["count"], row["marks"]) for row in result.rows]
    assert weeks[0] == ("198001", 1, "outside")
    assert weeks[1:-1] == [(f"2022{week:02}", 2 * (week == 2), None) for week in range(1, 53)]
    assert weeks[-1] == (None, 1, None)
    assert result.rows[2]["week_start"] == date(2022, 1, 9)
    assert country.cells("count", dataset="sinan/deng", by="CLASSI_FIN") == [(1,), (3,), (1,)]


def test_a_curve_of_a_growing_file_ends_at_its_last_case(country):
    rows = some(DT_SIN_PRI="20220120")
    country.file(
        "sinan/zika",
        2022,
        rows,
        some(CLASSI_FIN="2", DT_SIN_PRI="20220103"),
        state="BR",
        release="preliminary",
    )
    assert country.cells("count", dataset="sinan/zika", by="week") == [(0,), (0,), (1,)]


def test_months_of_a_register_are_never_added(country):
    for month in ("2022-01", "2022-02"):
        country.file("cnes/lt", month, some())
    result = country.ask("cnes/lt", by="year,month", measure="sum:QT_EXIST")
    assert ([row["sum"] for row in result.rows], result.total["sum"]) == ([5, 5], None)
    assert country.refusal("cnes/lt", measure="sum:QT_EXIST") == "stock"


def test_a_code_is_not_taken_for_a_quantity(country):
    country.file(
        "sim/do",
        2022,
        some(PESO="3000", ESC2010="9"),
        some(PESO="9999"),
        some(TIPOBITO="1", PESO="1"),
    )
    assert country.cells("count", measure="count") == [(3,)]
    assert country.refusal(measure="mean:IDADE") == "age-code"
    assert country.refusal(measure="sum:CODMUNRES") == "not-a-quantity"
    assert country.refusal(measure="mean:ESC2010") == "not-a-quantity"  # With no kit.
    assert country.cells("mean", measure="mean:PESO", where="PESO <> '1'") == [(3000,)]


def test_fetal_deaths_and_unknown_ages_are_left_out_aloud(country):
    country.file("sim/do", 2022, some(TIPOBITO="2"), some(TIPOBITO="1"), some(2, IDADE=None))
    result = country.ask(where="age_years >= 60")
    assert result.rows == [{"count": 1}]
    assert "Fetal deaths are left out: 1." in result.notes
    assert any(note.endswith("is unknown: 2.") for note in result.notes)
    assert country.lake.sql(result.sql, decoded=True).fetchall() == [(1, 1, 2)]


def test_any_dataset_has_counts_and_sums(country):
    cells = {"count": ["a", "a", None], "n": ["9", "100", ""], "dot": ["1.234", "5", "6"]}
    country.publish(
        unit("file", "plain"),
        pa.table(cells | {"word": ["x", "2", "3"], "br": ["1.000,5", "2", "3"]}),
        ending="csv",
    )
    assert country.ask("plain", by="count", measure="count,sum:n").rows == [
        {"count_2": "a", "count": 2, "sum": 109},
        {"count_2": None, "count": 1, "sum": None},
    ]
    assert country.refusal("plain", measure="sum:dot") == "ambiguous-numbers"
    assert country.refusal("plain", measure="sum:word") == "not-numbers"
    assert country.cells("sum", dataset="plain", measure="sum:br") == [(1005.5,)]
    assert country.refusal("plain", rate=1000) == "no-rates"
    country.hold("plain", 2022)
    assert country.refusal("plain") == "no-answer"


def test_text_is_compared_as_the_numbers_or_dates_that_it_holds(country):
    cells = {
        "n": ["9", "100", "20"],
        "day": ["13/01/2020", "03/04/2021", "20/12/2019"],
        "gaps": ["9", "NA", "100"],
        "either": ["11/01/2020", "03/04/2021", "12/12/2019"],
    }
    country.publish(unit("file", "plain"), pa.table(cells), ending="csv")
    for condition in ("n > 50", "n > '50'", "day >= '2020-06-01'"):
        assert country.ask("plain", by="n", where=condition).total["count"] == 1
        assert country.cells("gaps", dataset="plain", by="gaps", where=condition) == [("NA",)]
    for condition in ("gaps > '50'", "either >= '2020-06-01'", "either >= '01/06/2020'"):
        assert country.refusal("plain", where=condition) == "order-of-text"


def test_the_past_can_be_tabulated(country):
    country.file("sim/do", 2022, some())
    then = datetime.now(UTC)
    country.file("sim/do", 2022, some(2))
    assert (country.cells("count", as_of=then), country.cells("count")) == ([(1,)], [(2,)])


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"where": "true; SELECT 1"}, "not-a-condition"),
        ({"where": "true LIMIT 1"}, "not-a-condition"),
        ({"where": "EXISTS (FROM 'some.csv')"}, "not-a-condition"),
        ({"where": "sex ="}, "bad-condition"),
        ({"where": "age_years = 'old'"}, "bad-value"),
        ({"by": "sex", "across": "SEX"}, "column-twice"),
        ({"measure": "median:IDADE"}, "bad-measure"),
        ({"rate": 0}, "bad-option"),
        ({"colour": "red"}, "bad-option"),
        ({"standard": "who"}, "standard-needs-rate"),
        ({"rate": 10, "measure": "sum:PESO"}, "rate-of-sum"),
    ],
)
def test_a_bad_question_is_refused(country, options, reason):
    country.file("sim/do", 2022, some())
    assert country.refusal(**options) == reason


@pytest.mark.parametrize(
    ("where", "reason"),
    [
        ("CAUSABAS BETWEEN 'I20' AND 'I21'", "category-for-code"),
        ("CAUSABAS IN ('I21', 'R99')", "category-for-code"),
        ("CAUSABAS <> 'I21'", "category-for-code"),
        ("CAUSABAS = 'I21.9'", "no-such-value"),
        ("icd_category IN ('I21', 'I259')", "no-such-value"),
        ("icd_chapter = '9'", "no-such-value"),
        ("sex = 'Feminino'", "no-such-value"),
        ("age_group IN ('60-64', '65+')", "no-such-value"),
        ("municipality IN ('140010', '1400209')", "no-such-value"),
        ("municipality_name IN ('Boa Vista', 'Caracarai')", "no-such-value"),
        ("state IN ('RR', 'df')", "no-such-value"),
        ("age_group BETWEEN '30-34' AND '65-69'", "order-of-text"),
        ("icd_chapter < 'V'", "order-of-text"),
        ("PESO < '2500'", "order-of-text"),
        ("IDADE < 1", "order-of-text"),
        ("DTOBITO >= '2022-06-01'", "order-of-text"),
        ("CODMUNRES IN ('140010', '530010')", "zero-or-lacking"),
    ],
)
def test_a_condition_that_would_count_something_else_is_refused(country, where, reason):
    country.file("sim/do", 2022, some(PESO="950"))
    assert country.refusal(where=where) == reason


def test_conditions_that_mean_what_they_say_are_answered(country):
    country.file("sim/do", 2022, some(PESO="950"), some(CAUSABAS="R99", IDADE="405", SEXO="2"))
    for where in (
        "CAUSABAS = 'R99'",
        "CAUSABAS >= 'I21' AND CAUSABAS < 'I22'",
        "CAUSABAS BETWEEN 'I21' AND 'I219'",
        "left(CAUSABAS, 3) = 'I21'",
        "icd_category BETWEEN 'I20' AND 'I21'",
        "PESO_number < 2500 AND municipality = 140010",
        "IDADE >= '460' AND CODMUNRES <> '530010'",
    ):
        result = country.ask(where=where)
        assert result.rows == eval(result.python, {"ingest": __import__("ingest")}).rows
        assert result.rows == [{"count": 1}], where


@pytest.mark.parametrize(
    "where", ["RACACOR <> '1'", "RACACOR NOT IN ('1')", "RACACOR NOT LIKE '1'", "month = 6"]
)
def test_the_blanks_that_a_condition_drops_are_counted(country, where):
    country.file("sim/do", 2022, some(RACACOR="4"), some(2, DTOBITO=None))
    result = country.ask(where=where)
    assert result.rows == [{"count": 1}]
    assert any(note.endswith("is unknown: 2.") for note in result.notes)


def test_a_long_stay_has_one_age_and_may_end_in_death(country):
    stay = {"COD_IDADE": "4", "IDADE": 60, "MORTE": 0}
    rows = some(**stay), some(2, **stay, IDENT="5"), some(**stay | {"MORTE": 1}, IDENT="5")
    country.file("sih/rd", "2022-01", *rows)
    asked = {"dataset": "sih/rd", "measure": "count,sum:VAL_TOT,mean:age_years"}
    assert country.cells("count", "sum", "mean", **asked) == [(1, 400, 60)]
    assert country.cells("count", dataset="sih/rd", where="MORTE = 1") == [(1,)]
    assert country.refusal("sih/rd", where="IDADE < 1") == "age-code"
    assert country.cells("count", dataset="sih/rd", where="COD_IDADE = 4 AND IDADE > 1") == [(1,)]


def test_days_of_care_are_partial_until_the_next_bills_are_read(country):
    asked = {"dataset": "sih/rd", "where": "event_date BETWEEN '2022-01-01' AND '2022-01-31'"}
    country.file("sih/rd", "2022-01", some(DT_INTER="20220105"))
    assert country.cells("count", "marks", **asked) == [(1, "partial")]
    for month in "234":
        country.file("sih/rd", f"2022-0{month}", some(DT_INTER="20220130"))
    assert country.cells("count", "marks", **asked) == [(4, None)]


def test_files_in_icd_9_give_no_zero_for_a_code_of_icd_10(country):
    country.file("sih/rd", "1997-12", some(DIAG_PRINC="048500"))
    country.file("sih/rd", "1998-01", some(DIAG_PRINC="J189"))
    asked = {"dataset": "sih/rd", "by": "year,month"}
    assert country.cells("count", where="DIAG_PRINC LIKE 'J%'", **asked) == [(None,), (1,)]
    either = "DIAG_PRINC LIKE 'J%' OR DIAG_PRINC LIKE '048%'"
    assert country.cells("count", where=either, **asked) == [(1,), (1,)]


def test_limits_end_the_work(country):
    country.publish(unit("file", "plain"), pa.table({"n": range(300_000)}))

    def reason(limits, **options):
        with pytest.raises(RefusalError) as raised:
            engine.tabulate(country.store, "plain", Question(**options), limits=limits)
        return raised.value.message.key

    assert reason(Limits(cells=10), by="n") == "too-many-cells"
    assert reason(Limits(memory_mb=4), by="n") == "out-of-memory"


def test_a_lake_that_is_read_through_its_store_works_too(tmp_path):
    (folder := tmp_path / "a[1]").mkdir()
    country = Country(folder)
    country.file("sim/do", 2022, some())
    country.population(2022)
    assert country.cells("count", by="municipality", rate=1000) == [(1,), (0,)]

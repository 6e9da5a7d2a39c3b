"""A rate's denominator matches its events, or there is no rate."""

from datetime import UTC, datetime

import pytest

from ingest.analysis.derived import AGE_GROUPS
from ingest.formats.datasus.references import STATE_BY_CODE
from tests.analysis.lakes import BOA_VISTA, BRASILIA, CARACARAI, RORAIMA, some


@pytest.fixture
def deaths(country):
    country.population(2022)
    country.file("sim/do", 2022, some(3, RACACOR="4", CODMUNOCOR=BOA_VISTA, NOVO="1"))
    return country


def test_rates_and_intervals_equal_those_of_r(country):
    """The figures are from R's poisson.test, and ageadjust.direct of epitools 0.5.10.1."""
    counts = [3, 0, 0, 1, 2, 0, 1, 1, 2, 3, 2, 4, 5, 4, 6, 7, 9]
    bands = [(5 * n, 5 * n + 4 if n < 16 else None, 1000 * (17 - n)) for n in range(17)]
    country.population(2022, [(BOA_VISTA, "M", *band) for band in bands])
    country.file("sim/do", 2022, *(some(c, IDADE=f"4{5 * n + 2:02}") for n, c in enumerate(counts)))

    def figures(name, **options):
        (row,) = country.cells(name, f"{name}_low", f"{name}_high", rate=100_000, **options)
        return pytest.approx(row, rel=1e-8)

    assert figures("rate") == (32.67973856, 24.25553185, 43.08416122)
    assert figures("standardised", standard="who") == (43.44682008, 31.56345437, 59.11348311)
    premature = {"standard": "who", "where": "age_years BETWEEN 30 AND 69"}
    assert figures("standardised", **premature) == (37.24455939, 23.33789440, 56.46743251)
    assert figures("rate", where="icd_chapter = 'X'") == (0, 0, 2.411032323)
    # A population that is its own standard keeps its crude rate.
    assert figures("standardised", standard="brazil-2022").expected[0] == pytest.approx(32.67973856)


@pytest.mark.parametrize(
    ("where", "count", "people"),
    [
        (None, 3, RORAIMA),
        ("icd_chapter = 'IX' AND CAUSABAS LIKE 'I2%'", 3, RORAIMA),
        ("sex = 'F'", 0, RORAIMA / 2),
        ("(age_years >= 60) AND icd_category = 'I21'", 3, 2 * 21 * 110),
        ("age_years BETWEEN 80 AND 120", 0, 220),
        ("age_group = '60-64' OR sex = 'F'", 3, (81 + 5) * 110),
        (f"municipality = '{CARACARAI}'", 0, 1620),
        ("municipality_name = 'Boa Vista' AND state = 'RR'", 3, 16200),
        ("health_region = '14001'", 3, 16200),
        ("month <= 6", 3, RORAIMA / 2),
    ],
)
def test_a_condition_narrows_the_population_too(deaths, where, count, people):
    (row,) = deaths.ask(where=where, rate=1000).rows
    assert (row["count"], row["population"]) == (count, people)
    assert row["rate"] == pytest.approx(1000 * count / people)
    assert row["marks"] == "few-events"


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"by": "RACACOR"}, "not-in-population"),
        ({"where": "CODMUNOCOR = '140010'"}, "not-in-population"),
        ({"where": "SEXO = '1'"}, "use-instead"),
        ({"where": "SEXO = '1'", "event_columns": "SEXO"}, "use-instead"),
        ({"where": "IDADE > '460'"}, "use-instead"),
        ({"by": "CODMUNRES"}, "use-instead"),
        ({"where": "event_date < '2022-07-01' AND event_date >= '2022-01-01'"}, "rate-by-date"),
        ({"by": "week"}, "rate-by-date"),
        ({"where": "sex = 'F' OR icd_chapter = 'IX'"}, "mixed-term"),
        ({"where": "age_years >= 85"}, "age-band"),
        ({"by": "age_years"}, "age-band"),
        ({"where": "sex = 'F' AND sex = 'M'"}, "no-population"),
        ({"where": "age_years IS NULL"}, "no-population"),
        ({"where": "age_years >= 18", "standard": "who"}, "standard-cuts-group"),
        ({"by": "age_group", "standard": "who"}, "standard-by-age"),
        ({"standard": "brazil-2010"}, "no-population-of-year"),
    ],
)
def test_a_population_that_cannot_be_matched_is_refused(deaths, options, reason):
    assert deaths.refusal(rate=1000, **options) == reason


def test_the_user_may_say_that_a_column_describes_the_event(deaths):
    assert deaths.cells("population", by="NOVO", event_columns="novo", rate=1) == [(RORAIMA,)]


def test_each_year_has_its_own_population(deaths):
    deaths.file("sim/do", 2021, some(30))
    assert deaths.refusal(rate=1000) == "no-population-of-year"
    deaths.population(2021)
    result = deaths.ask(by="year", across="icd_chapter", rate=1000)
    assert [(row["population"], row["marks"]) for row in result.rows] == [
        (RORAIMA / 2, None),
        (RORAIMA, "few-events"),
    ]
    assert result.total["population"] == RORAIMA * 1.5


def test_a_period_that_is_lacking_held_or_unfinished_has_no_rate(deaths):
    today = datetime.now(UTC).year
    for year in (2020, 2021, today):
        deaths.population(year)
        deaths.file("sim/do", year, some(), release="preliminary")
    for year in (2020, 2022, today):
        deaths.file("sim/do", year, some(CODMUNRES=BRASILIA), state="DF")
    deaths.hold("sim/do", 2020)
    rows = deaths.cells("year", "count", "population", by="year", rate=1000)
    assert rows == [
        (2020, 2, None),
        (2021, 1, None),
        (2022, 4, RORAIMA + 162_000),
        (today, 2, None),
    ]
    assert deaths.refusal(rate=1000) == "no-answer"


def test_unknowns_have_a_count_and_no_rate_and_stay_in_the_total(country):
    country.population(2022)
    country.file("sim/do", 2022, some(30), some(IDADE=None, SEXO="9", CODMUNRES="140000"))
    for by in ("sex", "age_group", "municipality"):
        result = country.ask(by=by, rate=1000)
        assert [row["count"] for row in result.rows if row["rate"] is None] == [1]
        assert result.total["rate"] == pytest.approx(31_000 / RORAIMA)
    assert country.cells("age_group", by="age_group", rate=1)[:-1] == [(one,) for one in AGE_GROUPS]
    result = country.ask(rate=1000, standard="who")
    assert result.rows[0]["standardised"] == pytest.approx(30_000 / 1100 * 3.72 / 100.035)
    assert result.rows[0]["marks"] == "unknown-age"


def test_a_standardised_rate_needs_the_ages(country):
    country.population(2022)
    country.file("sim/do", 2022, some(20), some(5, IDADE=None))
    assert country.refusal(rate=1000, standard="who") == "not-standardised"
    country.population(2022, [(BOA_VISTA, "M", 60, 60, 100)])
    assert country.refusal(rate=1000, standard="who") == "standard-lacks-ages"
    country.population(2022, [(BRASILIA, "M", 60, 60, 100)])
    assert country.refusal(rate=1000) == "no-population-of-state"


def test_admissions_by_residence_need_every_state(country):
    country.population(2022)
    country.file("sih/rd", "2022-01", some(2), some(MUNIC_RES=BRASILIA))
    asked = {"dataset": "sih/rd", "rate": 1000}
    for options in (
        {},
        {"by": "municipality"},
        {"where": "residence_state = 'RR'"},
        {"where": "state = 'RR'"},
    ):
        assert country.refusal(**asked, **options) == "by-facility"
    assert any("Only facilities of RR" in n for n in country.ask("sih/rd", by="municipality").notes)
    own = "state = 'RR' AND residence_state = 'RR'"
    assert country.cells("count", "population", where=own, **asked) == [(2, RORAIMA / 12)]
    for state in set(STATE_BY_CODE.values()) - {"RR"}:
        country.file("sih/rd", "2022-01", some(), state=state)
    rows = country.cells("count", "population", by="residence_state", **asked)
    assert rows == [(1, 13_500), (28, RORAIMA / 12)]
    assert country.refusal(by="state", **asked) == "unmatched"


def test_every_state_gives_the_rate_of_brazil(country):
    country.population(2022, [(f"{code}0010", "M", 60, 60, 10) for code in STATE_BY_CODE])
    for state in STATE_BY_CODE.values():
        country.file("sim/do", 2022, some(), state=state)
    assert country.cells("count", "population", rate=1) == [(27, 270)]
    assert country.cells("count", "population", rate=1, where="state <> 'SP'") == [(26, 260)]


def test_a_national_file_has_the_rates_of_any_state(country):
    country.population(2022)
    country.file(
        "sinan/deng", 2022, some(2), some(CLASSI_FIN="5"), some(ID_MN_RESI=BRASILIA), state="BR"
    )
    asked = {"dataset": "sinan/deng", "rate": 1000}
    assert country.cells("count", "population", **asked) == [(3, RORAIMA + 162_000)]
    assert country.cells("count", "population", where="residence_state = 'RR'", **asked) == [
        (2, RORAIMA)
    ]
    country.file("sinan/lept", 2022, some(), state="BR")
    assert country.refusal("sinan/lept", rate=1000) == "rate-undefined"
    assert country.cells("count", dataset="sinan/lept", where="CLASSI_FIN = '10'", rate=1) == [(1,)]


def test_infant_deaths_divide_by_the_births_of_their_place_year_and_sex(country):
    infant = {"IDADE": "205", "PARTO": "2"}
    country.file("sim/do", 2022, some(2, **infant), some(SEXO="2", **infant), some(9, SEXO="2"))
    assert country.refusal(per="sinasc/dn") == "no-reference"
    country.file("sinasc/dn", 2021, some(999, PARTO="1"))
    assert country.refusal(per="sinasc/dn") == "no-answer"
    births = some(60, PARTO="2"), some(30, SEXO="2", PARTO="1"), some(10, CODMUNRES=CARACARAI)
    country.file("sinasc/dn", 2022, *births, release="preliminary")
    country.file("sinasc/dn", 2022, some(500, CODMUNRES=BRASILIA), state="DF")

    def rates(**options):
        return country.cells(
            "count", "population", per="sinasc/dn", where="age_years = 0", **options
        )

    assert rates() == rates(by="icd_chapter") == [(3, 100)]
    assert rates(by="municipality") == [(3, 90), (0, 10)]
    assert rates(by="sex") == [(1, 30), (2, 70)]
    assert rates(by="PARTO") == [(3, 60)]
    (row,) = country.ask(per="sinasc/dn", where="age_years = 0").rows
    assert (row["rate"], row["marks"]) == (pytest.approx(30), "preliminary,few-events")
    # A woman's death is not to be divided by the births of girls.
    assert country.refusal(per="sinasc/dn", where="sex = 'F'") == "unmatched"


def test_a_national_file_needs_the_births_of_every_state_that_it_counts(country):
    country.file("sim/doinf", 2022, some(IDADE="205"), some(CODMUNRES=BRASILIA), state="BR")
    country.file("sinasc/dn", 2022, some(10))
    assert country.refusal("sim/doinf", per="sinasc/dn") == "per-lacking"
    assert country.cells(
        "rate", dataset="sim/doinf", per="sinasc/dn", where="residence_state = 'RR'"
    ) == [(100,)]


def test_births_have_a_crude_rate_only(country):
    country.population(2022)
    country.file("sinasc/dn", 2022, some())
    assert country.cells("population", dataset="sinasc/dn", rate=1000) == [(RORAIMA,)]
    assert country.refusal("sinasc/dn", rate=1000, by="age_group") == "mother-or-child"

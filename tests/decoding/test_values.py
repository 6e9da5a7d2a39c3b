"""Dates, ages, sex and places, which need no kit."""

# ruff: noqa: E501 (one case on each line)

from datetime import date, timedelta

import pytest

from ingest.decoding.values import epidemiological_week

DAY = date(1995, 4, 3)


@pytest.mark.parametrize(
    ("group", "period", "columns", "decoded", "expected"),
    [
        ("sim/do", 2022, {"IDADE": ["465", "501", "205", "030", "400", "000", "999", None]}, "age_years", [65, 101, 0, 0, 0, None, None, None]),
        ("sih/rd", "2022-03", {"COD_IDADE": ["4", "3", "5", "0", "4"], "IDADE": [5, 12, 1, 0, None]}, "age_years", [5, 0, 101, None, None]),
        ("sinan/zika", 2021, {"NU_IDADE_N": [4030, 2015, 3030, 4999, 30]}, "age_years", [30, 0, 2, None, None]),
        ("sinan/chag", 2003, {"NU_IDADE": ["A053", "M010", "D001", "5003"]}, "age_years", [53, 0, 0, None]),
        ("sinasc/dn", 2019, {"IDADEMAE": ["25", "99"]}, "age_years", [25, None]),
        ("sia/pa", "2022-01", {"PA_IDADE": ["034", "999"]}, "age_years", [34, None]),
        ("sia/aq", "2022-01", {"AP_COIDADE": ["4"], "AP_NUIDADE": ["61"]}, "age_years", [61]),
        ("sim/do", 2022, {"SEXO": ["1", "2", "0", "F"]}, "sex", ["M", "F", None, "F"]),
        ("sih/rd", "2022-03", {"SEXO": ["1", "3", "0"]}, "sex", ["M", "F", None]),
        ("sim/do", 1997, {"DTNASC": ["03041995", "011939", "31021995", "00001939"]}, "DTNASC_date", [DAY, None, None, None]),
        ("sim/doinf", 1995, {"DATAOBITO": ["950403", "950400"]}, "event_date", [DAY, None]),
        ("sih/rd", "1995-04", {"NASC": ["950403", "960101"]}, "NASC_date", [DAY, date(1896, 1, 1)]),
        ("sinasc/dnr", 1995, {"DATA_NASC": ["19950403"]}, "event_date", [DAY]),
        ("cnes/hb", "2021-04", {"DTPORTAR": ["03/04/1995", "01/01/9000"]}, "DTPORTAR_date", [DAY, None]),
        ("sinan/zika", 2021, {"DT_NOTIFIC": [date(2021, 1, 2), None]}, "epi_year, epi_week", [(2020, 53), (None, None)]),
        ("sinasc/dn", 2019, {"PESO": ["0850", "9999"]}, "PESO_number", [850, None]),
        ("sim/do", 2022, {"CAUSABAS": ["I219", "U071", "D49", "0000"]}, "icd_chapter", ["IX", "XXII", None, None]),
        ("sim/doext", 1990, {"CAUSABAS": ["E812"]}, "icd_chapter", [None]),
        ("sih/rd", "1997-12", {"DIAG_PRINC": ["V30001"]}, "icd_chapter", [None]),
        ("cnes/lt", "2023-07", {"CODUFMUN": ["355030"]}, "municipality", ["355030"]),
    ],
)  # fmt: skip
def test_each_system_and_era_is_read_by_its_own_rule(
    site, group, period, columns, decoded, expected
):
    site.data(group, period, **columns)
    assert site.column(group, decoded) == expected


def test_old_and_long_codes_give_todays_municipality(site):
    site.references()
    places = ["1400100", "140020", "530020", "990001", "14"]
    site.data("sim/do", 1997, CODMUNRES=places, CAUSABAS=["I219", "R99", "R99X", "I210", None])
    assert site.column("sim/do", "municipality, municipality_name, CAUSABAS_label") == [
        ("140010", "Boa Vista", "Infarto"),
        ("140020", "Caracaraí", "Mal definida"),
        ("530010", "Brasília", "Mal definida"),
        ("990001", None, None),
        (None, None, None),
    ]


def test_week_one_is_the_week_from_sunday_that_holds_the_fourth_of_january():
    for year in range(1979, 2040):
        fourth = date(year, 1, 4)
        sunday = fourth - timedelta(days=fourth.isoweekday() % 7)
        weeks = [epidemiological_week(sunday + timedelta(days=n)) for n in (-1, 0, 6, 7)]
        assert weeks[0] in ((year - 1, 52), (year - 1, 53))
        assert weeks[1:] == [(year, 1), (year, 1), (year, 2)]

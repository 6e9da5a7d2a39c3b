"""Which table serves a column, and which of its lines a code matches."""

import pytest

from tests.decoding.kits import SEXES, cnv, dbf, definition
from tests.lake.writer import now


def labels_of(site, table, cells):
    site.kit("sih", {"RD2008.DEF": definition("XAny, CODE, 1, T.CNV"), "T.CNV": table})
    site.data("sih/rd", "2022-03", CODE=cells)
    return site.column("sih/rd", "CODE_label")


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (SEXES, {"1": "Masculino", "3": "Feminino", "7": "Ignorado", None: "Ignorado", "X": None}),
        (cnv("2 1", ("First", "1"), ("Last", "0-5")), {"1": "Last", "6": None}),
        (cnv("2 1", ("Dead", "1"), ("Alive", "0")), {"0": "Alive", None: None}),
        (
            cnv("2 2 L", ("School", "04"), ("Rest", " -99")),
            {"04": "School", "77": "Rest", None: "Rest"},
        ),
        (
            cnv("2 3 L", ("Germs", "A00-B99"), ("Blank", ",")),
            {"B349": "Germs", "C00": None, None: "Blank"},
        ),
        (cnv("2 2", ("Rest", "00-99"), ("Ten", "10"), ("One", "01")), {"1": None, " 1": "One"}),
        (cnv("2 2", ("Five", "5"), ("Many", "10-99")), {5: "Five", 12: "Many", 3: None}),
        (cnv("2 3 F", ("Short", "007"), ("Long", "030")), {"7": "Short", "8": "Long", "31": None}),
    ],
)
def test_a_code_gets_the_label_of_its_last_line_or_none(site, table, expected):
    assert labels_of(site, table, list(expected)) == list(expected.values())


def test_a_code_may_run_into_the_next_field_and_a_dbf_key_matches_a_prefix(site):
    lines = ["XAge, COD_IDADE, 1, IDADEDET.CNV", "XGroup, PROC, NAME, GROUP.DBF"]
    ages = cnv("2 3", ("5 anos", "405"), ("50 anos", "450"))
    groups = dbf({"KEY": 2, "NAME": 9}, ("03", "Old"), ("03", "Clinical"))
    site.kit("sih", {"RD2008.DEF": definition(*lines), "IDADEDET.CNV": ages, "GROUP.DBF": groups})
    site.data("sih/rd", "2022-03", COD_IDADE=["4", "4"], IDADE=[5, 50], PROC=["0310", "0410"])
    assert site.column("sih/rd", "COD_IDADE_label, PROC_label") == [
        ("5 anos", "Clinical"),
        ("50 anos", None),
    ]


def test_each_file_takes_the_kit_and_the_table_of_its_own_era(site):
    for kit, name, label in (("sih", "RD2008.DEF", "New"), ("sih-1998", "RD.DEF", "Old")):
        site.kit(
            kit,
            {name: definition("XA, ESPEC, 1, LEITOS.CNV"), "LEITOS.CNV": cnv("1 1", (label, "1"))},
        )
    for period in ("2003-07", "2003-08", "2008-01"):
        site.data("sih/rd", period, ESPEC=["1"])
    assert site.column("sih/rd", "ESPEC_label") == ["Old", None, "New"]
    assert "kit/sih-2003" in site.warnings[0]

    jobs = {
        "CBO2002.CNV": cnv("1 6 L", ("General", "10105")),
        "OCUPACAO.CNV": cnv("1 3", ("Cook", "101")),
    }
    site.kit("sim", jobs)
    for year in (2005, 2006):
        site.data("sim/do", year, OCUP=["10105"])
    assert site.column("sim/do", "OCUP_label") == ["Cook", "General"]


def test_a_column_with_several_tables_and_no_pin_is_not_guessed(site):
    generic = ["XClass, CLASSI_FIN, 1, Classdeng.cnv", "XType, TP_NOT, 1, Type.cnv"]
    own = [
        r"AC:\Base\Hans*.DB?",
        "XA, FORM, 1, Type.cnv",
        "XB, FORM, 1, Classifi.cnv",
        "XEnd, EXIT, 1, Type.cnv",
    ]
    site.kit(
        "sinan",
        {
            "NotIndiviNet.def": definition(*generic),
            "HansNET.def": definition(*own),
            "Classdeng.cnv": cnv("1 1", ("Dengue", "2")),
            "Classifi.cnv": cnv("1 1", ("Descartado", "2")),
            "Type.cnv": cnv("1 1", ("Individual", "2")),
        },
    )
    found = {}
    for group in ("sinan/zika", "sinan/mala", "sinan/hans"):
        site.data(group, 2021, CLASSI_FIN=["2"], TP_NOT=["2"], FORM=["2"], EXIT=["2"])
        row = site.lake.sql(f"SELECT COLUMNS('_label') FROM \"{group}\"", decoded=True)
        found[group] = dict(zip(row.columns, row.fetchone(), strict=True))
    assert found == {
        "sinan/zika": {"CLASSI_FIN_label": "Descartado", "TP_NOT_label": "Individual"},
        "sinan/mala": {"TP_NOT_label": "Individual"},
        "sinan/hans": {"EXIT_label": "Individual"},
    }


def test_of_two_tables_with_one_name_the_defs_own_is_used(site):
    lines = definition("XSex, SEXO, 1, SEXO.CNV")
    other = cnv("1 1", ("Wrong", "1"))
    site.kit("sim", {"a/SEXO.CNV": other, "b/SEXO.CNV": SEXES, "b/Obito_1996_CID10.def": lines})
    site.data("sim/do", 2022, SEXO=["1"])
    assert site.column("sim/do", "SEXO_label") == ["Masculino"]


def test_a_file_without_the_column_is_not_a_file_of_blanks(site):
    site.kit("sim", {"RACACOR.CNV": cnv("1 1 L", ("N Inf", ","), ("Preta", "2"))})
    site.data("sim/do", 1996, SEXO=["1"])
    site.data("sim/do", 2022, racacor=[None, "2"])
    assert site.column("sim/do", "RACACOR_label") == [None, "N Inf", "Preta"]


def test_the_past_has_the_labels_of_its_day_and_an_override_yields_to_a_new_label(site):
    site.data("sim/do", 2022, RACACOR=["5"])
    before_any = now()
    site.kit("sim", {"RACACOR.CNV": cnv("1 1 L", ("Indig", "5"))})
    first, held = now(), site.lake.sql('SELECT RACACOR_label FROM "sim/do"', decoded=True)
    site.kit("sim", {"RACACOR.CNV": cnv("1 1 L", ("Povos indígenas", "5"))})
    labels = [
        site.column("sim/do", "RACACOR_label", moment) for moment in (before_any, first, None)
    ]
    assert labels == [[None], ["Indígena"], ["Povos indígenas"]]
    assert held.fetchall() == [("Indígena",)]

"""Which table serves a column, and which of its lines a code matches."""

import pyarrow as pa
import pytest

from tests.decoding.kits import SEXES, cnv, compiled, dbf, definition
from tests.lake.writer import now
from tests.support.builders import make_zip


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
        (
            cnv("2 4", ("Gut", "A00 -A099"), ("Syphilis", "A50 -A509"), ("Heart", "I10")),
            {"A09": "Gut", "A150": None, "A50": "Syphilis", "A509": "Syphilis", "I10": "Heart"},
        ),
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


ICD = {
    "C50": ("Neopl malig da mama", "Neopl malig da mama"),
    "C500": ("Mamilo", "Neopl malig da mama: Mamilo"),
    "J18": ("Pneumonia p/microorg NE", "Pneumonia p/microorg NE"),
    "J181": ("Pneumonia lobar", "Pneumonia lobar"),
    "Q72": ("Defeitos", "Defeitos"),
    "Q724": ("Da tibia", "Defeitos: Da tibia (Q724)"),
    "Q725": ("Da tibia", "Defeitos: Da tibia (Q725)"),
    "X95": ("Agressao", "Agressao"),
    "X959": ("Local NE", "Agressao: Local NE"),
}


@pytest.mark.parametrize("table", ["compiled", "stored with fragments", "the kit's"])
def test_a_diagnosis_has_a_name_that_stands_alone(site, table):
    fragments, whole = map(list, zip(*ICD.values(), strict=True))
    file = dbf({"CID10": 4, "DESCR": 30}, *zip(ICD, fragments, strict=True))
    if table == "compiled":
        rows = compiled(site.folder, file, "datasus-icd10")[0][None]
        assert rows["description"].to_pylist() == whole
        site.reference("ref/icd10", rows)
    elif table == "the kit's":
        lines = definition("XA, DIAG_PRINC, DESCR, cid10.dbf")
        site.kit("sih", {"RD2008.DEF": lines, "cid10.dbf": file})
    else:
        site.reference("ref/icd10", pa.table({"code": list(ICD), "description": fragments}))
    site.data("sih/rd", "2022-03", DIAG_PRINC=list(ICD))
    assert site.column("sih/rd", "DIAG_PRINC_label") == whole


def test_a_health_region_has_the_name_of_the_active_one_or_none(tmp_path):
    places = {"CO_MUNICIP": 6, "CO_MUNICDV": 7, "CO_STATUS": 6, "DS_NOME": 9, "CO_ALTER": 1}
    regions = [
        ("1", "ATIVO", "Now"),
        ("1", "IGNOR", "Old"),
        ("2", "IGNOR", "A"),
        ("2", "IGNOR", "B"),
    ]
    members = {
        "tb_municip.dbf": dbf(places, *((code, code, "ATIVO", "Town", "") for code in "12")),
        "rl_municip_regsaud.dbf": dbf({"CO_MUNICIP": 6, "CO_REGSAUD": 5}, ("1", "1"), ("2", "2")),
        "tb_regsaud.dbf": dbf({"CO_REGSAUD": 5, "CO_STATUS": 6, "DS_NOME": 9}, *regions),
    }
    tables, _ = compiled(tmp_path, make_zip(members), "datasus-municipalities")
    assert tables[None]["health_region_name"].to_pylist() == ["Now", None]


def test_a_filler_has_no_label_and_a_code_has_its_narrowest(site):
    lines = definition("XA, GESTRISCO, 1, SIMNAO.CNV", "XB, IND_VDRL, 1, SIMNAO.CNV")
    answers = cnv("2 1", ("Sim", "1"), ("Não", "0"))
    natures = cnv("2 4", ("Pública", "1000-1999"), ("The kit's Estado", "1236"))
    site.kit("sih", {"RD2008.DEF": lines, "SIMNAO.CNV": answers, "natjur.cnv": natures})
    codes = ["1244", "1236", "1000"]
    site.data("sih/rd", "2022-03", GESTRISCO=list("110"), IND_VDRL=list("100"), NAT_JUR=codes)
    assert site.column("sih/rd", "GESTRISCO_label, IND_VDRL_label, NAT_JUR_label") == [
        (None, "Sim", "Município"),
        (None, None, "The kit's Estado"),
        (None, None, "Pública"),
    ]


@pytest.mark.parametrize(
    ("disease", "expected"),
    [
        ("deng", ["Dengue com complicações", "Descartado", "Dengue grave"]),
        ("chik", ["Descartado", "Descartado", "Dengue grave"]),
        ("zika", ["Descartado", None, None]),
    ],
)
def test_each_arbovirus_has_its_own_classes_and_a_week_of_onset(site, disease, expected):
    lines = definition(f"A{disease}*.dbf", "XA, CLASSI_FIN, 1, Narrow.cnv")
    site.kit("sinan-online", {"Own.def": lines, "Narrow.cnv": cnv("1 1", ("Wrong", "0-9"))})
    days = {"DT_NOTIFIC": ["20210104"] * 3, "DT_SIN_PRI": ["20210102"] * 3}
    site.data(f"sinan/{disease}", 2021, CLASSI_FIN=["2", "5", "12"], **days)
    found = site.column(f"sinan/{disease}", "CLASSI_FIN_label, epi_week, onset_year, onset_week")
    assert found == [(label, 1, 2020, 53) for label in expected]

"""Reading TabWin's kits and DATASUS's reference tables, with the oddities that real ones have."""

import zipfile

import pytest

from ingest.core.errors import FormatError
from ingest.formats.datasus.cnv import read_cnv
from ingest.formats.datasus.definition import read_definition
from ingest.formats.datasus.text import plain_label
from tests.decoding.kits import ICD10, SEXES, TERRITORY, cnv, compiled, dbf, definition
from tests.support.builders import make_zip

LINES = [("Domicílio à beira", "1,2"), ("Não informado", "9")]
READ = [
    ("1", "1", "Domicílio à beira"),
    ("2", "2", "Domicílio à beira"),
    ("9", "9", "Não informado"),
]
CLEAN = cnv("2 1 L", *LINES)


def ranges(content):
    return [each[:3] for each in read_cnv(content).ranges]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(b"\r\n", b"\n"),
        CLEAN + b"\x1a junk",
        b"; a comment\r\n\r\n" + CLEAN,
        cnv(" 276   1 l ; a wrong count", *LINES),
        cnv("2 1 L", *LINES, encoding="utf-8"),
        cnv("2 1 L", *LINES, encoding="utf-8-sig"),
        cnv("2 1 L", *((label.encode().decode("latin-1"), codes) for label, codes in LINES)),
        cnv("2 1 L", ("..Domicílio à beira", "1 ,2,\t; home"), ("  Não informado", "9,----")),
        cnv(
            "2 1 L",
            "      1  Domicílio à beira\t\t\t\t    1,2",
            "      2  Não informado\t" + " " * 37 + "9",
        ),
        cnv("2 1 L", ("Domicílio à beira", "1"), f"{1:7}{'':53}2", LINES[1]),
        cnv(
            "N 2 1 L",
            *(f"   9 {n:4}  {label:101}{codes}" for n, (label, codes) in enumerate(LINES)),
        ),
    ],
)
def test_a_cnv_as_people_save_it_reads_like_a_clean_one(content):
    assert ranges(content) == READ


@pytest.mark.parametrize(
    ("codes", "expected"),
    [
        (",", [("", "")]),
        ("00,  ,01,", [("00", "00"), ("", ""), ("01", "01")]),
        (" -Z", [("", "Z")]),
        ("A00-B99", [("A00", "B99")]),
        ("", []),
    ],
)
def test_empty_items_are_blanks_and_a_last_comma_is_nothing(codes, expected):
    assert [each[:2] for each in ranges(cnv("1 3 L", ("Label", codes)))] == expected


def test_each_line_keeps_its_own_label_even_one_that_touches_its_codes():
    long = "x" * 51
    table = cnv("1 6", (long, "140000"), f"{1:7}  {'Another':51}530000", "not a line")
    assert ranges(table) == [("140000", "140000", long), ("530000", "530000", "Another")]
    assert read_cnv(table).bad_lines == [4]


@pytest.mark.parametrize(
    ("label", "code", "plain"),
    [
        ("02-Obstétricos", "02", "Obstétricos"),
        ("140010 Boa Vista", "140010", "Boa Vista"),
        ("I21.9 Infarto", "I219", "Infarto"),
        ("O80   Parto", "O80", "Parto"),
        ("101-5 Órgão", "1015", "Órgão"),
        ("1. Administração", "1000", "Administração"),
        ("XIII.Doenças", "M00", "Doenças"),
        *(
            (same, code, same)
            for same, code in [("10 dias", "10"), ("1-3 vezes", "1"), ("37 a 41", "5")]
        ),
        *(
            (same, code, same)
            for same, code in [("1º grau", "1"), ("5 Anos", "405"), ("I.M.L.", "3")]
        ),
    ],
)
def test_only_the_lines_own_code_is_taken_off_a_label(label, code, plain):
    assert plain_label(label, [code]) == plain


def test_a_bad_line_of_a_def_costs_only_itself():
    read = read_definition(
        definition(
            r"aDADOS\RD*.DBC",
            "; Xold, A, 1, OLD.CNV",
            "X* GENERAL, TITULO, A_HEADING",
            r"xSex, of the patient , sexo ,1 , CNV\SEXO.CNV ; why",
            r"LRace   RACA  1, CNV\RACA.CNV",
            r"SPlace, CNES, NAME, DBF\A.DBF, NAME, DBF\B.DBF",
            "Xnothing here",
            "IAmount, VAL_TOT",
        )
    )
    assert (read.pattern, read.bad_lines) == ("RD*.DBC", [7])
    assert [each[1:] for each in read.bindings] == [
        ("Sex, of the patient", "SEXO", "1", "CNV/SEXO.CNV"),
        ("Race", "RACA", "1", "CNV/RACA.CNV"),
        ("Place", "CNES", "NAME", "DBF/A.DBF"),
        ("Amount", "VAL_TOT", "", ""),
    ]


def test_a_kit_records_where_each_label_is_and_survives_bad_members(tmp_path):
    names = [("01", "Ações de promoção e prevenção"), ("02", "Órteses e próteses")]
    tables, warnings = compiled(
        tmp_path,
        make_zip(
            {
                "Tabulação/RD.def": definition(
                    r"XSex, SEXO, NAME, cnv\sexo.cnv",
                    r"XGroup, PROC, DS-REGRA, DBF\GROUP.DBF",
                    r"XPlace, CNES, NAME, DBF\PLACE.DBF",
                    r"XGone, RACA, 1, CNV\GONE.CNV",
                    r"XBad, CBO, NAME, DBF\BAD.DBF",
                ),
                "Tabulação/CNV/SEXO.CNV": SEXES,
                "Tabulação/CNV/EMPTY.CNV": b"",
                "Tabulação/DBF/group.dbf": dbf(
                    {"KEY": 2, "DS_REGRA": 40}, *names, encoding="cp850"
                ),
                "Tabulação/DBF/PLACE.DBF": dbf(
                    {"UF": 2, "NAME": 9, "CNES": 3}, ("14", "Posto", "007")
                ),
                "Tabulação/DBF/BAD.DBF": b"<html>",
            }
        ),
    )
    codes = tables["codes"].select(["first_code", "label", "kit", "file", "line"]).to_pylist()
    found = [tuple(row.values()) for row in codes]
    assert ("3", "Feminino", "KIT.zip", "Tabulação/CNV/SEXO.CNV", 4) in found
    assert {*names, ("007", "Posto")} <= {row[:2] for row in found}
    assert tables["bindings"]["code_table"][0].as_py() == "Tabulação/CNV/SEXO.CNV"
    assert all(name in " ".join(warnings) for name in ("GONE.CNV", "EMPTY.CNV", "BAD.DBF"))


def test_a_damaged_archive_is_no_kit_with_fewer_labels(tmp_path):
    whole = make_zip({"SEXO.CNV": SEXES, "A.DEF": b";"}, zipfile.ZIP_STORED)
    with pytest.raises(FormatError, match="CRC-32"):
        compiled(tmp_path, whole.replace(b"Feminino", b"Femininx"))
    with pytest.raises(FormatError, match="not a TabWin kit"):
        compiled(tmp_path, make_zip({"readme.txt": b"moved"}))


def rows_of(tmp_path, content, name):
    table = compiled(tmp_path, content, f"datasus-{name}")[0][None]
    return [tuple(row.values()) for row in table.to_pylist()]


def test_the_reference_tables_have_the_decoded_tables_keys(tmp_path):
    places = rows_of(tmp_path, TERRITORY, "municipalities")
    assert places[0][:5] == ("140010", "Boa Vista", "RR", "14001", "Norte")
    assert [row[:3] for row in rows_of(tmp_path, ICD10, "icd10")] == [
        ("I219", "Infarto", "IX"),
        ("R99", "Mal definida", "XVIII"),
    ]
    fields = {"MUNCOD": 6, "MUNCODDV": 7, "SITUACAO": 5, "MUNNOME": 9, "MUNSINON": 7}
    older = dbf(fields, ("120040", "1200401", "ATIVO", "Rio", ""))
    assert rows_of(tmp_path, older, "municipalities")[0][:4] == ("120040", "Rio", "AC", None)


def test_both_series_of_population_give_one_row_for_each_place_sex_and_age(tmp_path):
    fields = {"cod_mun": 7, "ano": 4, "sexo": 1, "idade": 3, "pop": 5}
    newer = dbf(fields, ("1400100", "2025", "1", "007", "9"), ("1400100", "2025", "2", "080", "4"))
    assert rows_of(tmp_path, make_zip({"pop25.dbf": newer}), "population") == [
        ("140010", "M", 7, 7, 9, "POPSVS"),
        ("140010", "F", 80, None, 4, "POPSVS"),
    ]
    fields = {"MUNIC_RES": 6, "SEXO": 1, "SITUACAO": 1, "FXETARIA": 4, "POPULACAO": 5}
    cells = [("1", "0509", "2"), ("2", "0509", "3"), ("1", "I000", "1")]
    older = dbf(fields, *(("140010", "1", *row) for row in cells))
    assert rows_of(tmp_path, make_zip({"POPBR91.DBF": older}), "population") == [
        ("140010", "M", 5, 9, 5, "POP"),
        ("140010", "M", None, None, 1, "POP"),
    ]
    with pytest.raises(FormatError, match="layout has changed"):
        rows_of(tmp_path, make_zip({"POP.DBF": ICD10}), "population")

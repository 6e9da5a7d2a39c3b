"""Known answers from real files and kits. They are skipped where the samples are absent."""

import csv
import re
from dataclasses import replace
from datetime import date

import pytest

import ingest
from ingest.decoding import report
from ingest.decoding.table import DecodedTable
from ingest.lake.metadata.opening import open_existing
from ingest.lake.query import snapshot
from tests.decoding import real_origin
from tests.support.origins.ftp import FtpOrigin

# The dataset and year of each file.
UNITS = {
    "DORR2022": ("sim/do", 2022),
    "DORR2009": ("sim/do", 2009),
    "DORR1997": ("sim/do", 1997),
    "DORRR79": ("sim/dor", 1979),
    "DOINF21": ("sim/doinf", 2021),
    "DNAP2019": ("sinasc/dn", 2019),
    "DNRRR1994": ("sinasc/dnr", 1994),
    "RDAC2203": ("sih/rd", 2022),
    "RDRR9504": ("sih/rd", 1995),
    "LTSP2307": ("cnes/lt", 2023),
    "ZIKABR21": ("sinan/zika", 2021),
}
# Where our label is knowingly not the kit's text less its code.
OUR_LABELS = {
    ("RACACOR", "5"): "Indígena",
    ("CODMUNRES", "140000"): "Município ignorado - RR",
    ("LOCNASC", "5"): "Aldeia indígena",
    ("DIAG_PRINC", "O800"): "Parto espontaneo cefalico",
}


@pytest.fixture(scope="module")
def lake(samples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    real_origin.fill(folder / "origin", samples)
    with FtpOrigin(folder / "origin") as origin, pytest.MonkeyPatch.context() as patch:
        patch.setenv("INGEST_DATASUS_URL", origin.url)
        patch.setenv("INGEST_SCRATCH_DIR", str(folder / "scratch"))
        assert ingest.run(real_origin.SOURCES, folder / "lake", decoded=True).state == "succeeded"
    return ingest.Lake(folder / "lake", on_warning=lambda _: None)


def known(samples, kind):
    with (samples / "codes" / "TRUTH.tsv").open(encoding="utf-8") as file:
        rows = [list(row.values())[:7] for row in csv.DictReader(file, delimiter="\t")]
    found = [row[1:] for row in rows if row[0] in kind.split(",")]
    assert found
    return found


def counted(lake, file, value, condition):
    dataset, year = UNITS[file.partition(".")[0]]
    query = (
        f'SELECT {value}, count(*) FROM "{dataset}" WHERE year = {year} AND {condition} GROUP BY 1'
    )
    return lake.sql(query, decoded=True).fetchall()


def has_code(columns, codes):
    pairs = zip(columns.split("+"), codes.split("+"), strict=True)
    return " AND ".join(f"coalesce({column}::TEXT, '') = '{code}'" for column, code in pairs)


def test_every_known_label_whose_table_is_at_hand(lake, samples):
    for file, column, code, label, rows, source in known(samples, "label,no label"):
        is_at_hand = not source.endswith(".pdf")
        ours = OUR_LABELS.get((column, code), label)
        plain = re.sub(r"^(\d+-|[A-Z]?[\d.]{2,} +(?=[A-Z]))", "", ours)
        found = counted(lake, file, f"{column.split('+')[0]}_label", has_code(column, code))
        assert found == [(plain or None if is_at_hand else None, int(rows))], (file, column, code)


def test_every_known_date_and_age(lake, samples):
    for file, column, code, text, rows, _ in known(samples, "date"):
        day = None if "unknown" in text else date.fromisoformat(text)
        for decoded in (f"{column}_date", "event_date"):
            assert counted(lake, file, decoded, has_code(column, code)) == [(day, int(rows))]
    for file, column, code, text, rows, _ in known(samples, "age"):
        years = int(text.split()[0]) if text.endswith("years") else 0
        assert counted(lake, file, "age_years", has_code(column, code)) == [(years, int(rows))]


def test_every_known_total(lake, samples):
    for file, column, code, text, rows, _ in known(samples, "aggregate"):
        conditions = {
            "SEXO": f"sex = '{text[0].upper()}'",
            "CAUSABAS": f"icd_chapter = '{text.partition('.')[0]}'",
            "IDADE": "age_years = 0",
            "DTOBITO": "month(event_date) = 1",
        }
        if column in conditions:
            assert counted(lake, file, "true", conditions[column]) == [(True, int(rows))]
        elif column == "sum(POP)":
            prefix = re.sub(r"\D", "", code)[:6]
            query = f"""SELECT sum(population), count(*) FROM "ref/population"
                WHERE year = 2022 AND municipality LIKE '{prefix}%'"""
            assert lake.sql(query).fetchone() == (int(text), int(rows))


def test_decoded_values_agree_with_what_the_files_say_elsewhere(lake):
    same_week = "SEM_NOT = (epi_year * 100 + epi_week)::TEXT"
    assert counted(lake, "ZIKABR21", same_week, "true") == [(True, 19_090)]
    same_age = "age_years = date_sub('year', NASC_date, event_date)"
    assert counted(lake, "RDAC2203", same_age, "true") == [(True, 4185)]
    assert counted(lake, "DORR1997", "municipality_name IS NOT NULL", "true") == [(True, 926)]
    assert len(counted(lake, "LTSP2307", "ATIVIDAD_label", "true")) > 1


def test_no_two_diseases_share_a_name_and_none_is_a_fragment(lake):
    shared = """SELECT description FROM "ref/icd10" WHERE length(code) = 4
        GROUP BY 1 HAVING count(DISTINCT code) > 1"""
    assert lake.sql(shared).fetchall() == []
    shot = "Agressao disparo outr arma de fogo ou NE: Local NE"
    assert counted(lake, "DORR2022", "CAUSABAS_label", "CAUSABAS = 'X959'")[0][0] == shot
    for file, column in (
        ("DORR2022", "CAUSABAS"),
        ("RDAC2203", "DIAGSEC1"),
        ("LTSP2307", "CODLEITO"),
    ):
        pairs = [pair for pair, _ in counted(lake, file, f"({column}, {column}_label)", "true")]
        assert len({label for _, label in pairs}) == len(pairs) > 20


def test_a_health_region_has_todays_name(lake):
    query = """SELECT name, health_region_name FROM "ref/municipalities"
        WHERE municipality IN ('351880', '354850') ORDER BY 1"""
    expected = [("Guarulhos", "Alto do Tietê"), ("Santos", "Baixada Santista")]
    assert lake.sql(query).fetchall() == expected


def test_a_range_of_icd_codes_takes_no_code_outside_it(lake):
    found = lake.codes("sih/rd", "DIAG_PRINC", grouping="SENSIVEISATB01").codes
    labels = {one.code: one.label or "" for one in found}
    assert labels["A09"].endswith("Gastroenterites")
    assert labels["A150"].endswith("Tuberculose Pulmonar")
    assert {code[:3] for code in labels if "congênita" in labels[code]} == {"A50"}


def test_fillers_have_no_label_and_onset_has_sinans_own_week(lake):
    assert counted(lake, "RDAC2203", "GESTRISCO_label", "true") == [(None, 4185)]
    same_week = "SEM_PRI = (onset_year * 100 + onset_week)::TEXT AND onset_date = DT_SIN_PRI"
    assert counted(lake, "ZIKABR21", same_week, "true") == [(True, 19_090)]


def test_most_coded_cells_have_a_label_where_the_kit_is_whole(lake):
    store, shares = open_existing(lake.location), {}
    for name in ("RDAC2203", "DORR2022", "DNAP2019", "LTSP2307", "ZIKABR21"):
        whole = snapshot.take(store, UNITS[name][0])
        files = [one for one in whole.files if one.manifest.name == name]
        table = DecodedTable(store, replace(whole, files=files, examples=files))
        shares[name] = report.of_dataset(store, table).labelled_share
    print({name: f"{share:.1%}" for name, share in shares.items()})
    assert shares["RDAC2203"] >= 0.85

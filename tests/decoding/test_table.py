"""The decoded table in SQL, `schema`, `export` and `codes`."""

import hashlib
import subprocess
import sys

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest import UsageError
from ingest.decoding import catalogue
from ingest.decoding.table import DecodedTable
from ingest.lake.query import duckdb_functions, snapshot, sql
from ingest.sources.datasus.catalogue import groups
from ingest.sources.registry import parse_source
from tests.decoding.kits import SEXES, DecodedLake, cnv, definition
from tests.lake.writer import rows, unit

KIT = {
    "RD2008.DEF": definition(
        "XSex, SEXO, 1, SEXO.CNV", "XAdult, SEXO, 1, KNOWN.CNV", "XOwn title, X, 1, SEXO.CNV"
    ),
    "SEXO.CNV": SEXES,
    "KNOWN.CNV": cnv("1 1", ("Known", "1-3")),
}
CELLS = (
    st.none() | st.text("0123459 AI-\x1fé²", max_size=8) | st.sampled_from(["140010", "20220301"])
)
CODE_LINES = st.lists(st.tuples(st.just("A label"), st.text("0129 ,-A", max_size=8)), max_size=6)
COLUMNS = ["SEXO", "COD_IDADE", "IDADE", "MUNIC_RES", "DT_INTER", "DIAG_PRINC", "sex", "SEXO_label"]


@st.composite
def files(draw):
    names = draw(st.lists(st.sampled_from(COLUMNS), min_size=1, unique=True))
    size = draw(st.integers(0, 12))
    cells = st.lists(CELLS, min_size=size, max_size=size)
    return {name: pa.array(draw(cells), pa.string()) for name in names}


@settings(max_examples=20)
@given(
    st.lists(files(), min_size=1, max_size=3),
    st.sampled_from(["1 1", "1 2 L", "1 2 F"]),
    CODE_LINES,
)
def test_decoding_changes_no_row_count_and_no_original_column(
    tmp_path_factory, data, header, lines
):
    site = DecodedLake(tmp_path_factory.mktemp("property"))
    site.kit(
        "sih",
        dict.fromkeys(["SEXO.CNV", "IDADEDET.CNV", "MUNICBR.CNV"], cnv(header, *lines, *lines)),
    )
    for year, columns in zip((2022, 1995, 2014), data, strict=False):
        site.data("sih/rd", f"{year}-03", **columns)
    plain, decoded = (
        pa.table(site.lake.sql('FROM "sih/rd"', decoded=on).arrow()) for on in (False, True)
    )
    assert decoded.num_columns > plain.num_columns
    assert decoded.select(range(plain.num_columns)) == plain


@pytest.fixture
def admissions(site):
    site.kit("sih", KIT)
    site.references()
    site.data("sih/rd", "2021-01", SEXO=["1", "3"], X=["1", "X"], DT_INTER=["20210101", None])
    site.data("sih/rd", "2022-01", SEXO=["3", "3", None], DT_INTER=["20220105"] * 3)
    return site


@pytest.mark.parametrize(
    ("condition", "count"),
    [
        ("sex = 'F'", 3),
        ("sex IS NULL OR year = 2021", 3),
        ("SEXO_label IN ('Feminino', 'x') AND SEXO = '3' AND _source LIKE '%2022%'", 2),
        ("event_date > DATE '2021-06-01' AND NOT sex = 'M'", 2),
        ("year = 1900 AND sex = 'F'", 0),
    ],
)
def test_a_filter_on_a_decoded_column_is_exact(admissions, condition, count):
    for selected in ("count(*)", "count(epi_year) + count(*) - count(epi_year)", "count(year)"):
        query = f'SELECT {selected} FROM "sih/rd" WHERE {condition}'
        assert admissions.lake.sql(query, decoded=True).fetchone() == (count,)


def test_a_query_opens_neither_other_partitions_nor_code_tables_that_it_does_not_use(admissions):
    def spoil(part):
        for dataset in ("sih/rd", "kit/sih"):
            for one in snapshot.take(admissions.store, dataset).files:
                if part in one.output.key:
                    admissions.overwrite(one.place, bytes(one.output.bytes))

    spoil("year=2021")
    query = "SELECT count({}) FROM \"sih/rd\" WHERE year = 2022 AND sex = 'F'"
    assert admissions.lake.sql(query.format("SEXO_label"), decoded=True).fetchone() == (2,)
    spoil("codes.parquet")
    assert admissions.lake.sql(query.format("SEXO"), decoded=True).fetchone() == (2,)
    with pytest.raises(duckdb.Error, match=r"kit/sih cannot be read.*--force"):
        admissions.lake.sql(query.format("SEXO_label"), decoded=True).fetchone()


def test_a_process_ends_cleanly_after_reading_only_the_first_rows(admissions):
    for month in range(1, 13):
        admissions.data("sih/rd", f"2020-{month:02}", SEXO=["1"] * 50_000)
    query = ["sql", admissions.location, 'SELECT sex FROM "sih/rd" LIMIT 1', "--decoded", "--csv"]
    done = subprocess.run(
        [sys.executable, "-m", "ingest", *query],
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert (done.returncode, done.stdout.split(), done.stderr) == (0, ["sex", "M"], "")


def test_rows_of_several_files_in_one_batch_get_each_their_own_rules(site):
    site.data("sih/rd", "1995-01", DT_INTER=["950101", "950102"])
    site.data("sih/rd", "2022-01", DT_INTER=["20220101"])
    taken = DecodedTable(site.store, snapshot.take(site.store, "sih/rd")).snapshot
    connection = duckdb.connect()
    functions = duckdb_functions.register(connection, taken, "f")
    function = functions[[one.name for one in taken.computed].index("DT_INTER_date")]
    mixed = "VALUES (2, '20220101'), (1, '950101'), (1, '950102'), (2, NULL)"
    dates = connection.sql(f"SELECT {function}(col0, col1)::VARCHAR FROM ({mixed})").fetchall()
    assert dates == [("2022-01-01",), ("1995-01-01",), ("1995-01-02",), (None,)]


@pytest.mark.parametrize(
    "column", ["sex", "SEXO_label", "municipality", "age_years", "epi_week", "icd_chapter"]
)
def test_a_lookup_gives_what_the_function_does_and_spares_its_calls(site, monkeypatch, column):
    def month(period, *cells):
        names = ["SEXO", "MUNIC_RES", "COD_IDADE", "IDADE", "DT_INTER", "DIAG_PRINC"]
        site.data(
            "sih/rd", period, **dict(zip(names, map(list, zip(*cells, strict=True)), strict=True))
        )

    def counts(where="true"):
        query = f'SELECT year, {column}, count(*) FROM "sih/rd" WHERE {where} GROUP BY ALL'
        return set(site.lake.sql(query, decoded=True).fetchall())

    site.kit("sih", KIT)
    site.kit("sih-1992", {"SEXO.CNV": cnv("1 1", ("Of old", "3"))})
    site.references()
    usual = ("3", "140010", "4", 30, "20220105", "I219")
    odd = [(None,) * 6, (" 1", "5300205", "3", 120, "220105", "A00"), usual]
    for period, cells in {"1995-01": odd, "2021-01": odd, "2022-01": [usual] * 2}.items():
        month(period, *cells)
    expected = counts()
    monkeypatch.setattr(sql, "_ROWS_FOR_LOOKUPS", 0)
    assert counts() == expected
    monkeypatch.setattr(DecodedTable, "_compute", lambda *_: 1 / 0)
    assert counts("year >= 2022") == {row for row in expected if row[0] == 2022}


def test_schema_and_export_have_the_columns_of_the_query(admissions, tmp_path):
    lake, stored = admissions.lake, admissions.contents()
    columns = lake.sql('FROM "sih/rd"', decoded=True).columns
    assert [column.name for column in lake.schema("sih/rd", decoded=True)] == columns
    provenance = lake.export("sih/rd", tmp_path / "out", decoded=True)
    entry = provenance["files"][0]
    path = tmp_path / "out" / entry["path"]
    assert hashlib.sha256(path.read_bytes()).hexdigest() == entry["sha256"]
    exported = pq.ParquetFile(path).read().to_pydict()
    assert (exported["SEXO"], exported["SEXO_label"]) == (["1", "3"], ["Masculino", "Feminino"])
    assert "kit/sih" in [each["dataset"] for each in provenance["decoded"]["code_tables"]]
    assert admissions.contents() == stored


def test_codes_gives_shares_descriptions_and_the_place_of_each_label(admissions):
    lake = admissions.lake
    columns = {one.name: one for one in lake.codes("sih/rd").columns}
    assert (columns["SEXO"].labelled_share, columns["SEXO"].description_source) == (
        1,
        "model-written",
    )
    assert (columns["X"].labelled_share, columns["X"].description) == (0.5, "Own title")
    female = lake.codes("sih/rd", "sexo").codes[-1]
    assert (female.code, female.label, female.count) == ("3", "Feminino", 3)
    assert (female.kit, female.file, female.line) == ("KIT.zip", "SEXO.CNV", 4)
    assert lake.codes("sih/rd", "SEXO", grouping="known").codes[-1].label == "Known"
    with pytest.raises(UsageError, match="Did you mean SEXO"):
        lake.codes("sih/rd", "SEX0")
    with pytest.raises(UsageError, match=r"It has KNOWN\.CNV"):
        lake.codes("sih/rd", "SEXO", grouping="other")


def test_the_fingerprint_follows_the_code_tables_and_not_the_data(admissions):
    def fingerprint():
        return DecodedTable(admissions.store, snapshot.take(admissions.store, "sih/rd")).fingerprint

    first = fingerprint()
    admissions.data("sih/rd", "2023-01", SEXO=["1"])
    assert fingerprint() == first
    admissions.kit("sih", KIT | {"SEXO.CNV": cnv("1 1", ("Homem", "1"))})
    assert fingerprint() != first


def test_a_dataset_with_no_rules_is_given_as_it_is_with_a_warning(site):
    site.publish(unit("cases", "cases"), rows(1))
    assert site.column("cases", "value") == [1]
    assert "cases is not decoded" in site.warnings[0]


def test_every_era_of_a_system_with_a_kit_names_a_kit_that_is_a_source():
    systems = ("sim/", "sinasc/", "sih/", "sia/", "cnes/", "sinan/", "ciha/", "ibge/")
    for group in (name for name in groups() if name.startswith(systems)):
        for year in range(1979, 2030):
            kit, *_ = catalogue.sources_for(f"datasus:{group}/RR/{year}-08")
            assert parse_source(kit).datasets()[0].startswith("kit/")

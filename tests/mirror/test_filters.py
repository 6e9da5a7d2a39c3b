"""`--keep-rows` and `--keep-columns` store less, and the review still sees the whole file."""

import os

import pyarrow.parquet as pq
import pytest

import ingest
from ingest import UsageError
from ingest.core.conditions import columns_in, left_out
from ingest.core.options import ConvertOptions
from tests.mirror.files import codes, zipped
from tests.support.builders import make_dbc

BOA_VISTA = {"keep_rows": "city = '140010'"}


def cases(rows, start=0):
    """Every tenth row is of 140010."""
    lines = (f"{n},{140010 + n % 10 * 10},name{n}x\n" for n in range(start, rows))
    return "".join(["id,CITY,name\n", *lines]).encode()


def originals(nights):
    return list((nights.origin.parent / "lake").glob("_ingest/raw/*"))


def test_only_the_chosen_rows_and_columns_are_stored(nights):
    report = nights.run({"a.csv": cases(100)}, keep_columns="ID", **BOA_VISTA)
    assert (report.state, report.files[0].rows, originals(nights)) == ("succeeded", 10, [])
    table = pq.read_table(nights.origin.parent / "lake" / "d" / "a.parquet")
    assert table.to_pydict() == {"id": [str(n) for n in range(0, 100, 10)]}
    assert nights.coverage.notes[0].text == (
        "Of 1 unit, the lake has only the rows where city = '140010', and the columns ID."
    )
    assert nights.run(keep_columns="ID", **BOA_VISTA).files[0].attempts == 0


def test_no_value_of_another_row_stays_in_the_files_dictionaries(tmp_path):
    rows = [(140010 + n % 10 * 10, f"name{n % 50}") for n in range(1000)]
    (path := tmp_path / "a.dbc").write_bytes(make_dbc([("CITY", "C", 6), ("NAME", "C", 9)], rows))
    ingest.convert(path, tmp_path / "a.parquet", **BOA_VISTA)
    names = pq.read_table(tmp_path / "a.parquet", read_dictionary=["NAME"])["NAME"].chunk(0)
    assert (len(names), len(names.dictionary)) == (100, 5)


def test_the_review_sees_what_the_filter_leaves_out(nights):
    filters = {"keep_rows": "id::int >= 95", "keep_columns": "id"}
    nights.run({"a.csv": cases(100)}, **filters)
    report = nights.run({"a.csv": cases(100, start=50)}, **filters)
    assert "shrank from 100 to 50 rows" in report.files[0].error
    lacking = cases(100).replace(b",name\n", b",other\n")
    assert codes(nights.run({"a.csv": lacking}, **filters)) == ["columns-lost"]


def test_a_file_whose_kept_rows_all_move_away_is_no_loss(nights):
    nights.run({"a.csv": cases(100)}, **BOA_VISTA)
    report = nights.run({"a.csv": cases(100).replace(b"140010", b"140011")}, **BOA_VISTA)
    assert (report.state, nights.rows) == ("succeeded", 0)


@pytest.mark.parametrize("keep_raw", [True, False])
def test_a_new_filter_needs_the_origin_only_if_no_original_was_kept(nights, keep_raw):
    nights.run({"a.csv": cases(100)}, keep_raw=keep_raw, **BOA_VISTA)
    # Other bytes under the same size and time show which of the two is read.
    stamp = (path := nights.origin / "a.csv").stat().st_mtime_ns
    path.write_bytes(cases(100).replace(b"140020", b"140030"))
    os.utime(path, ns=(stamp, stamp))
    assert nights.run(keep_rows="city = '140030'").state == "succeeded"
    assert nights.rows == (10 if keep_raw else 20)


def test_a_job_that_keeps_filters_refreshes_a_filtered_unit_with_its_own(nights):
    nights.run({"a.csv": cases(100)}, **BOA_VISTA)
    nights.run({"a.csv": cases(200)}, keeps_filters=True)
    assert (nights.rows, originals(nights)) == (20, [])


def test_a_dictionary_beside_the_data_is_kept_whole(nights):
    archive = zipped(cases=cases(100), dicionario=b"variavel,descricao\nid,Number\nCITY,Place\n")
    assert (nights.run({"a.zip": archive}, **BOA_VISTA).state, nights.rows) == ("succeeded", 10)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"keep_rows": "citty = '1'"}, "Did you mean CITY"),
        ({"keep_columns": "nome"}, "no column nome for --keep-columns"),
        ({"keep_rows": "name > 5"}, "name is string"),
        ({"keep_rows": "name::int > 5"}, "TRY_CAST"),
        ({"keep_rows": "name"}, "true or false"),
    ],
)
def test_a_filter_that_does_not_fit_fails_the_file_and_quotes_no_cell(nights, options, says):
    (file,) = nights.run({"a.csv": cases(100)}, **options).files
    assert (file.state, says in file.error, "name0x" in file.error) == ("failed", True, False)


@pytest.mark.parametrize(
    "condition",
    [
        "a in (select * from read_csv('other.csv'))",
        "a = getenv('HOME')",
        "a = current_setting('home_directory')",
        "random() < 0.5 and a = 1",
        "a > now()",
        "a = json_serialize_plan('from x.csv')",
        "sum(a) > 1",
        "row_number() over () < a",
        "columns(*) = 1",
        "a = 1; select 2",
        "a = 1 from t",
        "a = 1, b = 2",
        "a = 1 union select 2",
        "a = ?",
        "true",
        "",
    ],
)
def test_a_condition_can_read_nothing_but_its_row(condition):
    with pytest.raises(UsageError, match="--keep-rows"):
        columns_in(condition)


@pytest.mark.parametrize(
    ("kept", "where", "is_within"),
    [
        ("city = '14'", "CITY='14' and sex = 'F'", True),
        ("city in ('14', '15')", "city = '15'", True),
        ("city like '14%'", "city in ('140010', '140020')", True),
        ("left(city, 2) = '14' and age > 5", "age > 5 and city = '1400'", True),
        ("city like '14%'", "city in ('140010', '150020')", False),
        ("city = '14'", "city = '14' or sex = 'F'", False),
        ("city = '14' and age > 5", "city = '14'", False),
        ("city = '14'", "not city = '14'", False),
        ("city = '14'", None, False),
    ],
)
def test_a_question_lies_within_a_filter_only_if_that_is_certain(kept, where, is_within):
    assert (left_out(ConvertOptions(keep_rows=kept), where) is None) == is_within

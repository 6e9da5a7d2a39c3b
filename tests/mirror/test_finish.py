import shlex
from pathlib import Path

import pytest

from ingest import Lake
from ingest.mirror.finish import finish_dataset
from tests.mirror.files import csv


def month(mirror, state, number, rows, header="id,age,sex", release=None):
    name = f"RD{state}24{number:02}.csv"
    partitions = {"state": state, "year": "2024", "month": str(number)}
    mirror.sync(csv(rows, header), name, listed={"partitions": partitions, "release": release})
    return name


def file(mirror, name, body):
    mirror.sync(body, name)
    return name


def warnings(mirror, *published):
    notes = finish_dataset(mirror.writer, mirror.writer.refresh("d"), published)
    stored = {each for listed in Lake(mirror.lake).ls() for each in listed.findings}
    assert stored >= {each for found in notes.values() for each in found}
    return {unit: [each.cause for each in found] for unit, found in notes.items() if found}


def test_a_new_month_with_few_rows_or_a_column_less_is_reported(mirror):
    for number in (9, 10):
        month(mirror, "AC", number, 1000)
    assert warnings(mirror, month(mirror, "AC", 11, 3, "ID,AGE")) == {
        "RDAC2411.csv": [
            "Lacks 1 column that RDAC2410 has: sex.",
            "Has only 3 rows, where RDAC2410 has 1,000.",
        ]
    }


def test_small_states_and_empty_or_preliminary_months_raise_nothing(mirror):
    for number in (1, 2):
        month(mirror, "SP", number, 1000)
        month(mirror, "RR", number, 30)
    month(mirror, "RJ", 2, 1000)
    night = [
        month(mirror, "RR", 3, 1),
        month(mirror, "AP", 3, 2),
        month(mirror, "SP", 3, 0),
        month(mirror, "RJ", 3, 5, release="preliminary"),
    ]
    assert warnings(mirror, *night) == {}


def test_a_column_that_every_state_loses_is_reported_once(mirror):
    for state in ("AC", "RR"):
        month(mirror, state, 1, 5)
    night = [month(mirror, state, 2, 5, "id,age") for state in ("AC", "RR")]
    assert list(warnings(mirror, *night)) == ["RDAC2402.csv"]


def test_a_backfill_reports_only_its_latest_month(mirror):
    sizes = [1000, 4, 1000, 1000, 1000, 3]
    backfill = [month(mirror, "AC", number, rows) for number, rows in enumerate(sizes, 1)]
    assert list(warnings(mirror, *backfill)) == ["RDAC2406.csv"]


def test_files_without_periods_are_compared_by_their_names(mirror):
    file(mirror, "cases_9.csv", csv(1000))
    night = [
        file(mirror, "cases_10.csv", csv(3)),
        file(mirror, "roraima.csv", csv(4)),
        file(mirror, "acre.csv", csv(4, "id,state")),
    ]
    assert warnings(mirror, *night) == {
        "cases_10.csv": ["Has only 3 rows, where cases_9 has 1,000."],
        "acre.csv": ["Lacks 1 column that the rest of d has: cpf."],
    }


def test_a_unit_that_shares_no_column_with_its_dataset_is_reported_even_in_one_job(mirror):
    job = [file(mirror, "births.csv", csv(3, "weight,mother")), file(mirror, "deaths.csv", csv(3))]
    ((unit, (warning,)),) = warnings(mirror, *job).items()
    assert (unit, warning.startswith("Shares no column with the rest of d")) == (job[1], True)


def test_the_same_bytes_twice_name_both_units_and_the_command(mirror):
    file(mirror, "old.csv", csv(5))
    mirror.sync(csv(5), "moved.csv", url="https://origin.test/new/moved.csv")
    (warning,) = [one.reason for one in mirror.coverage().doubled]
    assert "origin.test/old.csv" in warning
    assert "origin.test/new/moved.csv" in warning
    lake = Path(mirror.lake).as_posix()
    assert shlex.split(warning.split("`")[1]) == ["ingest", "rm", lake, "d", "d/old.parquet"]


def test_the_copy_to_remove_is_the_one_that_left_the_origin(mirror):
    mirror.sync(csv(5), "stays.csv", url="https://origin.test/new/stays.csv")
    mirror.writer.mark_missing("d", file(mirror, "gone.csv", csv(5)))
    assert [one.name for one in mirror.coverage().doubled] == ["gone"]


def test_equal_bytes_in_two_partitions_or_with_no_rows_are_no_double(mirror):
    night = [month(mirror, "AC", number, 5, "id,state,cpf") for number in (1, 2)]
    night += [file(mirror, name, csv(0)) for name in ("a.csv", "b.csv")]
    assert (warnings(mirror, *night), mirror.coverage().doubled) == ({}, ())


@pytest.mark.parametrize(
    "urls",
    [
        ("https://h.test/São Paulo.csv", "https://h.test/S%C3%A3o%20Paulo.csv"),
        ("ftps://h.test:21/x.dbc", "ftps://h.test/x.DBC"),
        ("https://h.test/x.csv?sig=secret1", "https://h.test/x.csv?sig=secret2"),
    ],
)
def test_a_lake_that_holds_one_file_under_two_spellings_is_told(mirror, urls):
    for rows, url in enumerate(urls, 5):
        mirror.sync(csv(rows), url=url, listed={"id": url})
    (double,) = mirror.coverage().doubled
    assert "two spellings" in double.reason
    assert "secret" not in double.model_dump_json()


def test_a_new_or_retyped_column_is_noted_once_on_the_earliest_unit_that_brings_it(mirror):
    mirror.sync(b"id,day\n1,x\n", "1.csv", types="infer")
    night = [file(mirror, f"{number}.csv", csv(number, "ID,DAY,age")) for number in (3, 2)]
    assert warnings(mirror, *night) == {
        "2.csv": [
            "Brings 1 new column to d: age.",
            "Brings 1 retyped column to d: ID (int64 until now, here string).",
        ]
    }
    assert warnings(mirror, file(mirror, "2.csv", csv(2, "ID,DAY,age,sex"))) == {
        "2.csv": ["Brings 1 new column to d: sex."]
    }

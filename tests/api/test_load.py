"""`ingest.load` on real origins, and offline on a lake that is already there."""

from datetime import date

import pytest

import ingest
from ingest import IngestError, UsageError
from ingest.api import load as loading
from ingest.core.findings import doubt, note
from ingest.mirror.report import FileReport, JobReport
from tests.lake.writer import month, rows, unit
from tests.support.builders import make_dbc, make_dbf, make_zip
from tests.support.origins.base import put
from tests.support.origins.ftp import FtpOrigin
from tests.support.origins.http import HttpOrigin

SIM = "dissemin/publicos/SIM/CID10/DORES"
URL = "http://127.0.0.1:9/open/cases.csv"


def deaths(*codes):
    return make_dbc([("CODE", "C", 4, 0), ("SEX", "C", 1, 0)], [(c, "F") for c in codes])


def job_gives(monkeypatch, *files, state="succeeded"):
    report = JobReport(job="1", state=state, sources=["cases.csv"], files=list(files))
    monkeypatch.setattr(loading, "_mirror", lambda *_: report)


def test_load_gives_just_the_rows_that_the_source_names_online_and_offline(tmp_path, monkeypatch):
    for name, codes in {"DORR2022": "ab", "DORR2021": "c", "DOAC2022": "d"}.items():
        put(tmp_path / "origin", f"{SIM}/{name}.dbc", deaths(*codes))
    lake, roraima = tmp_path / "lake", "datasus:sim/do?state=RR&year=2022"
    with FtpOrigin(tmp_path / "origin") as origin:
        monkeypatch.setenv("INGEST_DATASUS_URL", origin.url)
        everything = ingest.load("datasus:sim/do?state=RR,AC", lake, ["CODE"])
        assert sorted(everything.fetchall()) == [("a",), ("b",), ("c",), ("d",)]
        online = ingest.load(roraima, lake, ["code", "state"]).fetchall()
        assert (online, len(origin.requests("RETR"))) == ([("a", "RR"), ("b", "RR")], 3)
    with pytest.warns(UserWarning, match="offline.* 1 unit"):
        assert ingest.load(roraima, lake, ["code", "state"]).fetchall() == online
    with pytest.warns(UserWarning, match="offline"):
        newest = ingest.load("datasus:sim/do?state=RR&last=1y", lake, ["code", "state"])
    assert newest.fetchall() == online
    with pytest.raises(IngestError, match="has no copy of datasus:sim/do"):
        ingest.load("datasus:sim/do?state=SP", lake)


def test_load_uses_the_data_folder_and_raises_for_a_file_that_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "user_data_path", lambda name: tmp_path / "data" / name)
    put(tmp_path / "origin", "cases.csv", b"id,town\n1,Boa Vista\n")
    with HttpOrigin(tmp_path / "origin") as origin:
        assert ingest.load(f"{origin.url}/cases.csv").df()["town"].tolist() == ["Boa Vista"]
        with pytest.raises(IngestError, match=r"absent\.csv \(failed\).*404"):
            ingest.load(f"{origin.url}/absent.csv")
    assert len(ingest.Lake(tmp_path / "data" / "ingest" / "lake").ls()) == 1


@pytest.mark.parametrize("state", ["held", "failed"])
def test_one_bad_file_keeps_back_all_the_rows(disk, monkeypatch, state):
    outputs = list(disk.publish(unit(), rows(1)).outputs)
    good = FileReport(source="a", state="unchanged", outputs=outputs)
    job_gives(monkeypatch, good, FileReport(source="b", state=state, error="It has no rows."))
    with pytest.raises(IngestError, match=rf"b \({state}\): It has no rows"):
        ingest.load("cases.csv", disk.location)


def test_a_source_may_span_datasets_and_none_of_it_may_be_gone(disk, monkeypatch):
    keys = [disk.publish(unit(name, name), rows(name)).outputs[0] for name in "abc"]
    job_gives(monkeypatch, FileReport(source="x", state="unchanged", outputs=keys[:2]))
    assert ingest.load("cases.csv", disk.location, "value").fetchall() == [("a",), ("b",)]
    with pytest.raises(UsageError, match="valor"):
        ingest.load("cases.csv", disk.location, ["valor"])
    ingest.Lake(disk.location).remove("b")
    with pytest.raises(IngestError, match="was removed"):
        ingest.load("cases.csv", disk.location)


def test_offline_a_unit_in_two_datasets_is_given_once(disk):
    for dataset in ("one", "two"):
        disk.publish(unit("cases", dataset, id=URL), rows(1))
    disk.publish(unit("other", "one"), rows(2))
    with pytest.warns(UserWarning, match="offline"):
        assert ingest.load(URL, disk.location, ["value"]).fetchall() == [(1,)]


@pytest.mark.parametrize("mark", ["hold", "mark_failed"])
def test_offline_a_held_or_failed_unit_raises_too(disk, mark):
    one = unit("cases", id=URL)
    disk.publish(one, rows(1))
    cause = "It has no rows."
    getattr(disk.lake_writer, mark)(one, [doubt("rows-lost", cause)] if mark == "hold" else cause)
    with pytest.raises(IngestError, match="It has no rows"):
        ingest.load(URL, disk.location)


def test_a_stored_note_is_a_warning_on_every_load_and_a_doubt_raises(disk, monkeypatch):
    outputs = list(disk.publish(unit(), rows(1)).outputs)

    def load(finding):
        file = FileReport(source="a", state="unchanged", outputs=outputs, findings=[finding])
        job_gives(monkeypatch, file)
        return ingest.load("cases.csv", disk.location, ["value"])

    with pytest.warns(UserWarning, match="A title was left out"):
        assert load(note("title", "A title was left out.")).fetchall() == [(1,)]
    with pytest.raises(IngestError, match="It repeats b"):
        load(doubt("doubled", "It repeats b."))


@pytest.mark.parametrize(
    ("filters", "lacking"),
    [
        ("state=RR,AC&year=2020&month=1,2", "AC 2020-02"),
        ("state=RR,SP&year=2020&month=1", "SP 2020-01"),
        ("state=RR,AC", "AC 2020-02"),
        ("state=RR&year=2019,2020&month=1", "RR 2019-01"),
        ("state=RR&year=2020", "RR 2020-03"),
        ("year=2020&month=1", "AL 2020-01"),
        ("state=RR,AC&year=2020&month=1", None),
    ],
)
def test_offline_a_state_or_period_that_was_never_mirrored_raises(
    disk, monkeypatch, filters, lacking
):
    monkeypatch.setenv("INGEST_DATASUS_URL", "ftp://127.0.0.1:9")
    for state, number in (("RR", 1), ("RR", 2), ("AC", 1)):
        one = month(state, 2020, number, id=f"datasus:sih/rd/{state}/2020-{number:02}")
        disk.publish(one, rows(f"{state}{number}"))
    if lacking:
        with pytest.raises(IngestError, match=f"it lacks {lacking}"):
            ingest.load(f"datasus:sih/rd?{filters}", disk.location)
    else:
        with pytest.warns(UserWarning, match="offline"):
            assert len(ingest.load(f"datasus:sih/rd?{filters}", disk.location).fetchall()) == 2


def test_offline_an_address_of_a_template_that_was_never_mirrored_raises(disk):
    template = "http://127.0.0.1:9/cases_{year:2020..2021}.csv"
    url = "http://127.0.0.1:9/cases_2020.csv"
    disk.publish(unit("cases", id=url, partitions={"year": "2020"}), rows(1))
    with pytest.raises(IngestError, match="it lacks year=2021"):
        ingest.load(template, disk.location)


def test_text_gets_the_type_that_all_its_files_agree_on(tmp_path):
    header = "casos;taxa;dia;cep;mixed;unsure\n"
    put(tmp_path, "in/a.csv", f"{header}9;1,200;01/02/2024;69301000;1;1.200\n".encode())
    rest = "100;0,5;31/01/2024;01310100;x;2.300\n20;;;69301000;2;\n"
    put(tmp_path, "in/b.csv", (header + rest).encode())
    with FtpOrigin(tmp_path / "in") as origin, pytest.warns(UserWarning, match="unsure.*ambiguous"):
        loaded = ingest.load(f"{origin.url}/*.csv", tmp_path / "lake")
    assert loaded.df()["casos"].sum() == 129
    assert loaded.order("casos").select("* EXCLUDE (_source, _preliminary)").fetchall() == [
        (9, 1.2, date(2024, 2, 1), "69301000", "1", "1.200"),
        (20, None, None, "69301000", "2", None),
        (100, 0.5, date(2024, 1, 31), "01310100", "x", "2.300"),
    ]
    lake = ingest.Lake(tmp_path / "lake")
    assert lake.schema(lake.datasets()[0])[0].type == "string"


@pytest.mark.parametrize("name", ["a.dbf", "a.zip"])
def test_the_text_of_a_dbf_stays_text(tmp_path, name):
    table = make_dbf([("CODE", "C", 3, 0)], [("140",)])
    put(tmp_path, name, make_zip({"Dados/T 1.DBF": table}) if name == "a.zip" else table)
    assert ingest.load(tmp_path / name, tmp_path / "lake", ["CODE"]).fetchall() == [("140",)]


def test_a_filtered_unit_is_neither_passed_off_as_whole_nor_replaced(tmp_path):
    source, lake = tmp_path / "cases.csv", tmp_path / "lake"
    source.write_text("town,cases,age\na,1,30\nb,2,40\n")
    ingest.run(source, lake, keep_columns="town,cases")
    name = ingest.Lake(lake).datasets()[0]
    for columns in (None, ["age"]):
        with pytest.raises(IngestError, match="keeps only the columns town"):
            ingest.load(source, lake, columns)
    assert ingest.load(source, lake, ["CASES", "_preliminary"]).fetchone() == (1, False)
    ingest.run(source, lake, keep_rows="town = 'b'")
    with pytest.raises(IngestError, match="only the rows where town = 'b'"):
        ingest.load(source, lake, ["cases"])
    with pytest.warns(UserWarning, match="1 filtered unit, with only the rows where"):
        assert ingest.Lake(lake).sql(f'SELECT cases FROM "{name}"').fetchall() == [("2",)]

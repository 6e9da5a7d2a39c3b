from datetime import timedelta
from types import SimpleNamespace

import pytest

from ingest.core.errors import PermanentError
from ingest.lake.reports import mirrors
from ingest.mirror.finish import dataset_change
from ingest.mirror.report import FileReport, JobReport
from ingest.mirror.request import JobRequest
from ingest.service.mirror_record import record_data
from tests.mirror.files import csv

INSTANT, DAY = timedelta(microseconds=1), timedelta(days=1)


def units(mirror):
    return {unit.name: unit for unit in mirror.writer.refresh("d").manifests}


def run(mirror, listed=(), published=(), max_age=INSTANT):
    stored = units(mirror)
    files = [FileReport(source=name, outputs=list(stored[name].data_keys)) for name in listed]
    report = JobReport(job="j", state="running", files=files, total_files=len(files))
    job_store = SimpleNamespace(report=lambda *_, **__: report)
    request = JobRequest(to=mirror.lake, mirror="m", max_age=max_age)
    fresh = {"d": [stored[name] for name in published]}
    return record_data("j", request, ["d"] if listed else [], fresh, mirror.writer.store, job_store)


def test_only_new_bytes_of_the_mirrors_own_files_make_it_younger(mirror):
    mirror.sync(csv(5), "ours.csv")
    first = run(mirror, ["ours"]).newest_data
    assert first == units(mirror)["ours"].current.published_at

    mirror.sync(csv(5), "theirs.csv")
    assert mirror.sync(csv(5), "ours.csv", types="infer").outcome == "published"
    assert run(mirror, ["ours"], ["ours"]).newest_data == first

    mirror.sync(csv(6), "ours.csv")
    assert run(mirror, ["ours"], ["ours"]).newest_data > first


def test_a_mirror_that_never_brings_data_ages_too(mirror):
    assert run(mirror, max_age=DAY).alarm() is None
    assert "The mirror m has had no new data since" in run(mirror).alarm()
    assert run(mirror, max_age=None).alarm() is None


def test_a_night_with_the_origin_down_keeps_the_record_and_writes_nothing(mirror):
    mirror.sync(csv(5))
    record = run(mirror, ["cases"], ["cases"], DAY)
    before = list(mirror.writer.store.objects("_ingest/mirrors/"))
    assert run(mirror, max_age=DAY) == record
    assert list(mirror.writer.store.objects("_ingest/mirrors/")) == before


def test_a_damaged_record_fails_the_check_until_the_mirror_runs(mirror):
    run(mirror)
    (path,) = (mirror.folder / "lake/_ingest/mirrors").iterdir()
    path.write_text("{")
    with pytest.raises(PermanentError, match="is damaged"):
        mirrors.load_all(mirror.writer.store)
    assert [run(mirror)] == mirrors.load_all(mirror.writer.store)


def test_row_deltas_add_up_and_a_loss_is_named_first(mirror):
    for name, rows in (("a", 10), ("b", 10), ("a", 8), ("b", 40), ("c", 5)):
        mirror.sync(csv(rows), f"{name}.csv")
    change = dataset_change("d", list(units(mirror).values()))
    assert (change.added, change.replaced, change.row_delta) == (1, 2, 33)
    deltas = [(unit.name, unit.row_delta) for unit in change.units]
    assert deltas == [
        ("a", -2),
        ("b", 30),
        ("c", 5),
    ]

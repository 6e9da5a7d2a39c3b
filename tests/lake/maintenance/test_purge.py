"""A job is stopped after it has published without a column, and before it has tidied up."""

import pytest

from ingest.lake import writer
from ingest.lake.maintenance import gc
from ingest.lake.storage import object_keys
from tests.lake.maintenance.test_retention import DROP, people, secrets
from tests.lake.writer import unit

LATER_RUNS = {
    "run": lambda lake: lake.lake_writer.dataset_state("sih/rd"),
    "run of another unit": lambda lake: lake.lake_writer.dataset_state("sih/rd", ["other"]),
    "rebuild": lambda lake: list(lake.lake_writer.outdated(None, 1, {}, force=False)),
    "gc": lambda lake: gc.collect(lake.store, gc.Retention()),
}


def stopped(lake, shape=lambda table: table):
    lake.publish(unit(), shape(people(1)))
    lake.state(unit())
    lake.publish(unit(), shape(people(1)), options=DROP)
    (original,) = lake.keys(object_keys.RAW)
    return original


@pytest.mark.parametrize("later", LATER_RUNS)
@pytest.mark.parametrize("shape", [lambda table: table, lambda table: {"a": table, "b": table}])
def test_the_original_is_reported_until_any_later_run_removes_it(disk, later, shape):
    original = stopped(disk, shape)
    disk.lake_writer.dataset_state("sih/rd", dry_run=True)
    assert original in disk.problems()
    assert set(disk.problems().values()) == {"still holds a dropped column"}
    LATER_RUNS[later](disk)
    assert (secrets(disk), disk.problems()) == (set(), {})


def test_a_run_that_looks_units_up_one_by_one_removes_it_too(disk, monkeypatch):
    stopped(disk)
    monkeypatch.setattr(writer, "ONE_PAGE", 0)
    disk.lake_writer.dataset_state("sih/rd", ["RDAC2401"])
    assert secrets(disk) == set()


@pytest.mark.parametrize("later", ["run", "gc"])
def test_a_purge_that_is_stopped_leaves_nothing_in_the_trash_for_long(lake, monkeypatch, later):
    stopped(lake)
    delete = lake.store.delete
    with monkeypatch.context() as patch:
        patch.setattr(lake.store, "delete", lambda key, e: delete(key, e) or "!" in key or 1 / 0)
        with pytest.raises(ZeroDivisionError):
            lake.finish_job(unit())
    assert set(lake.problems()) >= set(lake.keys(object_keys.TRASH)) != set()
    LATER_RUNS[later](lake)
    assert (secrets(lake), lake.problems()) == (set(), {})


def test_a_quiet_night_costs_no_more_with_a_dropped_column(proxied, proxy):
    stopped(proxied)
    proxied.finish_job(unit())
    proxied.publish(unit(dataset="plain"), people(2))
    proxied.lake_writer.dataset_state("plain")
    costs = []
    for dataset in ("plain", "sih/rd"):
        proxy.requests.clear()
        proxied.lake_writer.dataset_state(dataset)
        costs.append([request.method for request in proxy.requests])
    assert costs == [["GET"] * 3] * 2

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ingest.core.errors import TransientError
from ingest.transfer import pool
from ingest.transfer.network import Network
from tests.support.origins.ftp import FULL, Fault, put
from tests.transfer.rig import ANYWHERE, eventually


@pytest.fixture(params=["http", "ftp"])
def origin(request):
    return request.getfixturevalue(request.param)


def fetch_many(rig, origin, count=24):
    """Twelve threads at once. Any failed attempt fails the test."""
    origin.rate = 10_000
    contents = [b"%100d" % number for number in range(count)]
    for number, content in enumerate(contents):
        put(origin.folder, f"{number}.csv", content)
    with ThreadPoolExecutor(12) as threads:
        urls = [f"{origin.url}/{number}.csv" for number in range(count)]
        assert list(threads.map(rig.download, urls)) == contents


def test_many_threads_share_the_allowed_connections(rig, origin):
    rig.configure(host_connections=2)
    fetch_many(rig, origin)
    assert origin.connections == origin.peak_connections == 2


def test_server_that_we_fill_ourselves_costs_no_attempt(rig, ftp):
    ftp.max_clients = 1
    fetch_many(rig, ftp)
    assert rig.slots.limit == 1


def test_server_filled_by_another_of_our_processes_costs_no_attempt(rig, ftp, monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 999)
    ftp.max_clients = 1
    Network(rig.settings, rig.slots).client(ANYWHERE).list_folder(ftp.url)
    fetch_many(rig, ftp, 1)
    assert ftp.connections == 3


def test_server_that_others_fill_fails_each_attempt(rig, ftp):
    ftp.refuse("PASS", *[FULL] * 100)
    with ThreadPoolExecutor(6) as threads:
        attempts = [threads.submit(rig.fetch, f"{ftp.url}/a.dbc") for _ in range(6)]
    for attempt in attempts:
        with pytest.raises(TransientError, match="is full"):
            attempt.result()
    assert rig.slots.lines[ftp.address] == []


def test_idle_connection_holds_its_slot_until_someone_waits(rig, origin, monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 999)
    rig.configure(host_connections=1)
    fetch_many(rig, origin, 1)
    assert (origin.open_connections, len(rig.slots.lines[origin.address])) == (1, 1)
    eventually(lambda: rig.slots.take(origin.address, "another worker"))
    eventually(lambda: origin.open_connections == 0)


def test_idle_connection_closes_by_itself(rig, origin, monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.1)
    fetch_many(rig, origin, 1)
    eventually(lambda: not origin.open_connections and not rig.slots.lines[origin.address])


def test_busy_process_lets_another_have_a_turn(rig, ftp, folder, monkeypatch):
    monkeypatch.setattr(pool, "TURN_SECONDS", 0.1)
    rig.configure(host_connections=1)
    put(folder, "a.dbc", b"1")
    other, done = Network(rig.settings, rig.slots), threading.Event()

    def keep_busy():
        while not done.is_set():
            rig.stat(f"{ftp.url}/a.dbc")

    with ThreadPoolExecutor(3) as threads:
        for _ in range(2):
            threads.submit(keep_busy)
        eventually(lambda: ftp.log)
        try:
            assert threads.submit(other.client(ANYWHERE).list_folder, ftp.url).result(30)
        finally:
            done.set()
            other.close()
    assert ftp.peak_connections == 1


def test_waiting_for_a_slot_reports_progress_and_can_be_aborted(rig, ftp):
    rig.configure(host_connections=1)
    rig.slots.take(ftp.address, "another worker")

    def abort(*_):
        raise RuntimeError

    with pytest.raises(RuntimeError):
        rig.fetch(f"{ftp.url}/a.dbc", progress=abort)
    assert (ftp.connections, rig.slots.lines[ftp.address]) == (0, ["another worker"])


def test_claim_is_renewed_during_a_long_transfer(rig, http, folder):
    rig.configure(lease_seconds=1)
    put(folder, "a.csv", b"1")
    http.script("/a.csv", Fault(before=lambda: eventually(lambda: rig.slots.takes >= 3)))
    assert rig.download(f"{http.url}/a.csv") == b"1"
    assert len(rig.slots.lines[http.address]) == 1


def test_transfer_outlives_its_claim_but_the_connection_does_not(rig, http, folder):
    rig.configure(lease_seconds=1)
    put(folder, "a.csv", b"1")

    def lose_the_slot():
        rig.slots.limit, takes = 0, rig.slots.takes
        eventually(lambda: rig.slots.takes >= takes + 2)

    http.script("/a.csv", Fault(before=lose_the_slot))
    assert rig.download(f"{http.url}/a.csv") == b"1"
    assert rig.slots.lines[http.address] == []


def test_close_gives_back_every_slot(rig, origin):
    fetch_many(rig, origin, 4)
    rig.network.close()
    assert rig.slots.lines[origin.address] == []

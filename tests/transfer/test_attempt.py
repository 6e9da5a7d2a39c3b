"""What holds for every protocol."""

import hashlib
import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.core.errors import PermanentError, TransientError
from ingest.core.model import RemoteFile
from ingest.transfer.attempt import Receipt, save, verify_receipt
from tests.support.origins.base import Fault, put
from tests.transfer.rig import CONTENT


@pytest.fixture(params=["http", "ftp"])
def origin(request, folder):
    put(folder, "a.dbc", CONTENT)
    return request.getfixturevalue(request.param)


@pytest.fixture
def url(origin):
    return f"{origin.url}/a.dbc"


def test_mid_stream_failure_leaves_no_file_and_no_part(rig, http, folder):
    put(folder, "a.dbc", CONTENT)
    http.script("/a.dbc", Fault(cut=1000))
    with pytest.raises(TransientError, match=r"^a.dbc: transfer ended at 1,000 of 300,000 bytes"):
        rig.fetch(f"{http.url}/a.dbc")
    assert rig.leftovers() == []


def test_retry_gets_the_full_content(rig, origin, url):
    origin.script("/a.dbc", Fault(cut=100_000))
    with pytest.raises(TransientError, match="100,000 of 300,000"):
        rig.fetch(url)
    receipt = rig.fetch(url)
    assert rig.read(receipt) == CONTENT
    assert (receipt.file.size, receipt.file.sha256) == (
        300_000,
        hashlib.sha256(CONTENT).hexdigest(),
    )


@pytest.mark.parametrize("status", [404, 500])
def test_http_error_leaves_no_file(rig, http, status):
    http.script("/a.dbc", Fault(status=status, body=b"an,error\n"))
    with pytest.raises((PermanentError, TransientError), match=str(status)):
        rig.fetch(f"{http.url}/a.dbc")
    assert rig.leftovers() == []


def test_complete_download_leaves_no_scratch(rig, url):
    complete = verify_receipt(rig.scratch, rig.fetch(url))
    assert [path.name for path in complete.path.parent.iterdir()] == ["a.dbc"]
    rig.scratch.discard("unit")
    assert rig.leftovers() == []


def test_file_has_its_name_only_once_it_is_complete(rig, url):
    seen = set()

    def look(*_):
        seen.update(path.name for path in rig.scratch.root.glob("????????/*"))

    receipt = rig.fetch(url, progress=look)
    assert seen == {f".a.dbc.{receipt.directory}.part"}


def test_origin_chosen_name_does_not_leak_between_attempts(rig, http, folder):
    put(folder, "download", CONTENT)
    naming = {"Content-Disposition": 'attachment; filename="chosen.csv"'}
    http.script("/download", Fault(cut=1000, headers=naming), Fault(headers=naming))
    file = RemoteFile(url=f"{http.url}/download", name="../../Dengue 2024.csv")
    with pytest.raises(TransientError):
        rig.fetch(file)
    assert rig.leftovers() == []
    receipt = rig.fetch(file)
    assert rig.read(receipt) == CONTENT
    files = list(rig.scratch.root.glob("????????/*"))
    assert files == [rig.scratch.root / receipt.directory / "Dengue_2024.csv"]


def test_attempts_get_distinct_directories(rig, http, folder):
    put(folder, "one/a.csv", b"1")
    put(folder, "two/a.csv", b"2")
    receipts = [rig.fetch(f"{http.url}/{path}/a.csv") for path in ("one", "two", "one")]
    assert len({receipt.directory for receipt in receipts}) == 3
    assert all(re.fullmatch("[0-9a-f]{8}", receipt.directory) for receipt in receipts)
    assert [rig.read(receipt) for receipt in receipts] == [b"1", b"2", b"1"]


def test_ftp_keeps_its_directory_and_http_does_not(rig, ftp, http, folder):
    put(folder, "a.dbc", CONTENT)
    for origin in (http, ftp):
        assert rig.leftovers() == []
        origin.script("/a.dbc", Fault(cut=200_000))
        with pytest.raises(TransientError):
            rig.fetch(f"{origin.url}/a.dbc")
    (partial,) = rig.scratch.root.glob("????????/*")
    assert partial.read_bytes() == CONTENT[:200_000]
    assert rig.fetch(f"{ftp.url}/a.dbc").directory == partial.parent.name


@pytest.mark.parametrize("stop", [KeyboardInterrupt, SystemExit, RuntimeError, PermanentError])
def test_any_interruption_removes_the_directory(rig, url, stop):
    def interrupt(received, _):
        if received:
            raise stop

    with pytest.raises(stop):
        rig.fetch(url, progress=interrupt)
    assert rig.leftovers() == []
    assert rig.download(url) == CONTENT


def test_progress_starts_before_the_first_byte_and_ends_at_the_total(rig, url):
    calls = []
    rig.fetch(url, progress=lambda *call: calls.append(call))
    assert (0, 300_000) in calls
    assert calls[-1] == (300_000, 300_000)


def test_empty_file_is_complete(rig, origin, url, folder):
    put(folder, "a.dbc", b"")
    assert rig.download(url) == b""


def test_stall_ends_the_attempt(rig, origin, url):
    rig.configure(read_timeout=0.5)
    origin.script("/a.dbc", Fault(stall=0))
    with pytest.raises(TransientError, match=r"nothing came for 0.5 s"):
        rig.fetch(url)
    assert rig.leftovers() == []


def test_stalled_attempt_can_be_aborted(rig, origin, url):
    origin.script("/a.dbc", Fault(stall=10))
    calls = []

    def cancel_when_stuck(received, _):
        calls.append(received)
        if calls.count(10) > 1:
            raise RuntimeError

    with pytest.raises(RuntimeError):
        rig.fetch(url, progress=cancel_when_stuck)


def test_trickle_ends_the_attempt(rig, origin, url):
    rig.configure(read_timeout=1)
    origin.script("/a.dbc", Fault(rate=20))
    with pytest.raises(TransientError, match=r"too slow.*INGEST_MIN_SPEED"):
        rig.fetch(url)


def test_slow_but_steady_transfer_outlasts_the_timeout(rig, origin, url, folder):
    rig.configure(read_timeout=1)
    put(folder, "a.dbc", CONTENT[:4000])
    origin.script("/a.dbc", Fault(rate=2000))
    assert rig.download(url) == CONTENT[:4000]


def test_connection_is_reused_between_files(rig, origin, url):
    for _ in range(3):
        rig.stat(url)
        rig.fetch(url)
    assert origin.connections == 1


def test_kept_connection_that_the_server_closed_costs_no_attempt(rig, origin, url):
    rig.fetch(url)
    origin.hang_up()
    assert rig.download(url) == CONTENT


def test_stat_says_what_a_download_records(rig, origin, url, folder):
    found, fetched = rig.stat(url), rig.fetch(url).file
    assert found.stamp
    assert (found.size, found.stamp, found.modified) == (300_000, fetched.stamp, fetched.modified)
    assert len(origin.requests("GET") + origin.requests("RETR")) == 1
    put(folder, "a.dbc", CONTENT, mtime=1_700_000_001)
    assert rig.stat(url).stamp != found.stamp


def test_corrupt_file_served_whole_is_left_to_conversion(rig, url):
    assert rig.download(url, ending="cut") == CONTENT


def test_transfers_cut_at_random_bytes_never_yield_a_partial_file(rig, ftp, http, folder):
    @settings(max_examples=80)
    @given(
        size=st.integers(1, 200_000),
        shares=st.lists(st.floats(0, 1, exclude_max=True), min_size=1, max_size=4),
        way=st.sampled_from(["ftp", "ftp ignoring REST", "length", "chunked", "close"]),
        periodic=st.booleans(),
    )
    def check(size, shares, way, periodic):
        content = b"0" * (size - 1) + b"1" if periodic else random.Random(size).randbytes(size)
        put(folder, "a.bin", content)
        origin, ftp.ignore_rest = ftp if "ftp" in way else http, "REST" in way
        receipt = None
        for share in [*shares, None]:
            origin.always("/a.bin", share is not None and Fault(cut=int(share * size), framing=way))
            try:
                receipt = rig.fetch(f"{origin.url}/a.bin")
                break
            except TransientError:
                assert not list(rig.scratch.root.glob("*/a.bin"))
        try:
            assert rig.read(receipt) == content
        finally:
            rig.scratch.discard("unit")
        assert rig.leftovers() == []

    check()


def test_receipt_is_checked_again_on_arrival(rig, url):
    receipt = Receipt.model_validate_json(rig.fetch(url).model_dump_json())
    path = verify_receipt(rig.scratch, receipt).path
    path.write_bytes(CONTENT[:-1] + b"?")
    with pytest.raises(TransientError, match=r"a.dbc: the download was changed"):
        verify_receipt(rig.scratch, receipt)
    path.unlink()
    with pytest.raises(TransientError, match=r"a.dbc: the download is gone"):
        verify_receipt(rig.scratch, receipt)


def test_stored_original_is_saved_only_if_its_hash_holds(rig, url):
    file = rig.fetch(url).file
    rig.scratch.discard("unit")
    with pytest.raises(PermanentError, match=r"a.dbc: the stored original is damaged.*--force"):
        save(rig.scratch, file, [CONTENT[:-1]], tag="unit")
    assert rig.leftovers() == []
    receipt = save(rig.scratch, file, [CONTENT[:5], CONTENT[5:]], tag="unit")
    assert (receipt.file, rig.read(receipt)) == (file, CONTENT)


def test_full_disk_names_the_remedy_and_frees_the_space(rig, url, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("ingest.core.system.replace", full)
    with pytest.raises(TransientError, match=r"No space left.*INGEST_SCRATCH_DIR"):
        rig.fetch(url)
    assert rig.leftovers() == []


@pytest.mark.parametrize(
    "bad",
    ["gopher://127.0.0.1/a", "a.csv", "ftp:///a", "ftp://127.0.0.1:x/a", "http://", "http://[/a"],
)
def test_bad_url_fails_at_once(rig, bad):
    with pytest.raises(PermanentError, match="is not a valid"):
        rig.fetch(bad)
    assert rig.leftovers() == []

"""A cut reply goes on in the same attempt, but only with the rest of the very same file."""

import gzip
from email.utils import formatdate

import pytest

from ingest.core.errors import TransientError
from tests.support.origins.base import LONG_AGO
from tests.support.origins.http import Fault, HttpOrigin, put
from tests.transfer.rig import CONTENT, RawOrigin

OTHER = CONTENT[::-1]
CUT = Fault(cut=180_000)


@pytest.fixture
def http(folder):
    put(folder, "a.csv", CONTENT)
    with HttpOrigin(folder, resumes=True) as origin:
        yield origin


@pytest.fixture
def url(http):
    return f"{http.url}/a.csv"


def ranges(http):
    return [request.headers["range"] for request in http.log if "range" in request.headers]


@pytest.mark.parametrize("without", [(), ["ETag"]])
def test_file_that_is_always_cut_completes_in_one_attempt(rig, http, url, without):
    rig.configure(host_connections=1)
    http.without = set(without)
    http.always("/a.csv", Fault(cut=110_000))
    receipt = rig.fetch(url)
    assert (rig.read(receipt), receipt.file.proof) == (CONTENT, "length")
    assert ranges(http) == ["bytes=110000-", "bytes=220000-"]
    assert http.log[-1].headers["if-range"] == receipt.file.stamp


@pytest.mark.parametrize(
    "faults",
    [
        [Fault(stall=180_000)],
        [Fault(cut=180_000, framing="chunked")],
        [CUT, Fault(cut=1000, framing="proxied")],
        [CUT, Fault(cut=1000, framing="close")],
    ],
    ids=["stall", "no closing chunk", "rest closed by a proxy", "rest with no length"],
)
def test_every_kind_of_break_is_resumed(rig, http, url, faults):
    rig.configure(read_timeout=1)
    http.script("/a.csv", *faults)
    assert rig.download(url) == CONTENT
    assert len(ranges(http)) == len(faults)


@pytest.mark.parametrize(
    "headers",
    [
        {"Accept-Ranges": "none"},
        {"ETag": 'W/"1"'},
        {"ETag": '"São"'},
        {"Content-Encoding": "gzip"},
    ],
    ids=["no ranges", "weak", "malformed", "encoded"],
)
def test_reply_that_cannot_be_named_again_is_not_resumed(rig, http, url, folder, headers):
    put(folder, "a.csv", gzip.compress(CONTENT))
    http.script("/a.csv", Fault(cut=180_000, headers=headers))
    with pytest.raises(TransientError, match="ended at 180,000"):
        rig.fetch(url)
    assert (len(http.log), rig.leftovers()) == (1, [])


@pytest.mark.parametrize(
    "headers",
    [
        "",
        f"Last-Modified: {formatdate(LONG_AGO, usegmt=True)}\r\n",
        f'Last-Modified: {formatdate(LONG_AGO, usegmt=True)}\r\nETag: "1"\r\n',
    ],
    ids=["no validator", "time", "ETag"],
)
def test_file_modified_this_very_second_is_not_resumed(rig, headers):
    head = f"HTTP/1.1 200 OK\r\nAccept-Ranges: bytes\r\nContent-Length: 300000\r\n{headers}"
    reply = f"{head}Date: {formatdate(LONG_AGO, usegmt=True)}\r\n\r\n".encode() + CONTENT[:9000]
    with RawOrigin(reply) as origin, pytest.raises(TransientError, match="ended at 9,000"):
        rig.fetch(f"{origin.url}/a.csv")
    assert origin.connections == 1


@pytest.mark.parametrize("without", [(), ["If-Range"], ["If-Range", "ETag"]])
def test_file_replaced_after_the_cut_is_never_spliced(rig, http, url, folder, without):
    http.without = set(without)
    http.script("/a.csv", CUT, Fault(before=lambda: put(folder, "a.csv", OTHER, LONG_AGO + 1)))
    with pytest.raises(TransientError, match="did not send the rest of the same file"):
        rig.fetch(url)
    assert rig.leftovers() == []
    assert rig.download(url) == OTHER


def test_redirect_that_now_leads_to_another_file_is_never_spliced(rig, http, url, folder):
    put(folder, "b.csv", OTHER)  # The same size and time, and so the same ETag.
    http.script(
        "/latest", *(Fault(status=302, headers={"Location": to}) for to in ("a.csv", "b.csv"))
    )
    http.script("/a.csv", CUT)
    with pytest.raises(TransientError, match="did not send the rest"):
        rig.fetch(f"{http.url}/latest")


@pytest.mark.parametrize(
    "fault",
    [
        Fault(headers={"Content-Range": "bytes 170000-289999/300000"}),
        Fault(headers={"Content-Range": "bytes 180000-299999/400000"}),
        Fault(headers={"Content-Range": "bytes 180000-299999/*"}),
        Fault(headers={"Content-Encoding": "gzip"}),
        Fault(status=403),
        Fault(status=416),
        Fault(status=302, headers={"Location": "ftp://127.0.0.1/a.csv"}),
    ],
)
def test_any_other_answer_costs_the_attempt_and_not_the_file(rig, http, url, fault):
    http.script("/a.csv", CUT, fault)
    with pytest.raises(TransientError, match="ended at 180,000 of 300,000"):
        rig.fetch(url)
    assert rig.leftovers() == []


def test_wait_asked_for_on_a_resume_is_passed_on(rig, http, url):
    http.script("/a.csv", CUT, Fault(status=503, headers={"Retry-After": "7"}))
    with pytest.raises(TransientError) as caught:
        rig.fetch(url)
    assert caught.value.retry_after == 7


@pytest.mark.parametrize("fault", [Fault(cut=0), Fault(rate=20)], ids=["nothing", "trickle"])
def test_resuming_stops_when_progress_does(rig, http, url, fault):
    rig.configure(read_timeout=0.5)
    http.script("/a.csv", CUT, fault)
    with pytest.raises(TransientError):
        rig.fetch(url)
    assert len(http.log) == 2


def test_resumes_are_limited(rig, http, url, monkeypatch):
    monkeypatch.setattr("ingest.transfer.http.resume.MAX_RESUMES", 3)
    http.always("/a.csv", Fault(cut=10_000))
    with pytest.raises(TransientError, match="transfer ended"):
        rig.fetch(url)
    assert len(ranges(http)) == 3

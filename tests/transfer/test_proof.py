"""What a reply with no length must show, when a proxy may have closed it properly after a cut."""

import gzip
import hashlib
import json

import pytest

from ingest.core.errors import PermanentError, TransientError
from ingest.core.findings import doubts
from ingest.core.model import PortalLink
from ingest.core.options import JobOptions
from ingest.core.settings import Settings
from ingest.mirror.download_checks import unsized_limit
from tests.support.builders import make_zip
from tests.support.origins.http import Fault, HttpOrigin, put
from tests.transfer.rig import remote

ROWS = [b"id,city,cases\n", *(b"%d,Boa Vista,%d\n" % (n, n * 37) for n in range(200))]
CSV, HALF = b"".join(ROWS), b"".join(ROWS[:101])
SHORT_ROW, MID_NUMBER = HALF + b"100,Boa", HALF + b"100,Boa Vista,37"
GZIP = {"Content-Encoding": "gzip"}


@pytest.fixture
def http(folder):
    with HttpOrigin(folder, without=["HEAD", "Range"]) as origin:
        yield origin


@pytest.fixture
def fetch(rig, http):
    """Fetch a file of which every reply brings `body`. `rows` is the datastore's answer.

    Shrinking is accepted throughout, since it must waive nothing here.
    """

    def fetch(body, *, headers=None, framing="proxied", rows=None, **claims):
        http.always("/a.csv", Fault(body=body, framing=framing, headers=headers or {}))
        if rows:
            put(http.folder, "rows", json.dumps({"success": True, "result": rows}).encode())
            claims["row_count_url"] = f"{http.url}/rows"
        file = remote(f"{http.url}/a.csv", portal=PortalLink(url=http.url, **claims))
        return rig.fetch(file, job=JobOptions(accept_shrink=True))

    return fetch


def md5(content):
    return hashlib.md5(content).hexdigest()


def test_closing_chunk_is_no_proof(fetch, http):
    http.script("/a.csv", Fault(body=HALF, framing="proxied"))
    with pytest.raises(TransientError, match="a second download differed"):
        fetch(CSV)


@pytest.mark.parametrize("framing", ["proxied", "close"])
def test_end_of_a_gzip_encoding_is_no_proof(fetch, http, framing):
    http.script("/a.csv", Fault(body=gzip.compress(HALF), headers=GZIP, framing=framing))
    with pytest.raises(TransientError, match="a second download differed"):
        fetch(gzip.compress(CSV), headers=GZIP, framing=framing)


def test_gzip_that_ends_between_two_members_is_no_proof(fetch, http):
    first = gzip.compress(HALF)
    http.script("/a.csv", Fault(body=first, framing="close"))
    with pytest.raises(TransientError, match="a second download differed"):
        fetch(first + gzip.compress(CSV[len(HALF) :]), framing="close")


@pytest.mark.parametrize(
    ("body", "claims", "proof"),
    [
        (CSV, {"hash": md5(CSV)}, "checksum"),
        (CSV, {"size": len(CSV)}, "size"),
        (make_zip({"a.csv": CSV}), {"size": 10**6, "hash": md5(b"stale")}, "format"),
    ],
    ids=["hash", "size", "format"],
)
def test_cheap_proof_costs_no_further_request(fetch, http, body, claims, proof):
    receipt = fetch(body, rows={"total": 200}, **claims)
    assert (receipt.file.proof, receipt.findings, len(http.log)) == (proof, (), 1)


@pytest.mark.parametrize("framing", ["proxied", "close"])
@pytest.mark.parametrize("body", [CSV, CSV[:-1]], ids=["line end", "no final line end"])
@pytest.mark.parametrize("claims", [{}, {"size": len(HALF), "hash": md5(HALF)}], ids=["", "grown"])
def test_whole_csv_with_no_length_is_taken_on_a_second_download(fetch, rig, body, claims, framing):
    receipt = fetch(body, framing=framing, **claims)
    assert (receipt.file.proof, rig.read(receipt), doubts(receipt.findings)) == ("twice", body, [])


@pytest.mark.parametrize(
    ("code", "body", "facts"),
    [
        ("size-differs", HALF, {"size": len(CSV)}),
        ("size-differs", MID_NUMBER, {"size": len(CSV), "hash": md5(CSV)}),
        ("hash-differs", HALF, {"hash": md5(CSV)}),
        ("count-differs", HALF, {"rows": {"total": 200}}),
        ("unproven", b"".join([ROWS[0], *ROWS[50:60]])[:-2], {}),
        ("unproven", MID_NUMBER.ljust(2048, b"0"), {}),
    ],
    ids=["size", "mid-line", "hash", "count", "short last cell", "round size"],
)
def test_a_file_that_differs_from_a_claim_is_in_doubt_if_it_repeats(fetch, http, code, body, facts):
    assert [each.code for each in doubts(fetch(body, **facts).findings)] == [code]
    http.script("/a.csv", Fault(body=body, framing="proxied"))
    with pytest.raises(TransientError, match="a second download differed"):
        fetch(CSV, **facts)


@pytest.mark.parametrize("has_head", [False, True])
@pytest.mark.parametrize(
    "body",
    [SHORT_ROW, HALF + b"100,Boa Vista,", make_zip({"a.csv": CSV})[:-9]],
    ids=["row", "no last cell", "zip"],
)
def test_a_file_that_shows_its_cut_is_never_kept(fetch, rig, http, body, has_head):
    if has_head:
        http.heads["/a.csv"] = Fault(body=body)
    with pytest.raises(TransientError, match="may be cut"):
        fetch(body)
    assert rig.leftovers() == []


def test_size_from_head_spares_the_second_download_and_goes_past_caches(fetch, http):
    http.heads["/a.csv"] = Fault(body=CSV)
    receipt = fetch(CSV, rows={"total": 200})
    assert (receipt.file.proof, receipt.findings) == ("size", ())
    asked = [(request.verb, request.headers.get("cache-control")) for request in http.log]
    assert asked == [("GET", None), ("HEAD", "no-cache")]


@pytest.mark.parametrize(
    ("body", "facts"),
    [
        (MID_NUMBER, {"size": len(CSV)}),
        (HALF, {"size": len(CSV), "rows": {"total": 200}}),
    ],
    ids=["mid-line", "datastore"],
)
def test_head_that_measured_the_cut_reply_does_not_outweigh_signs_of_the_cut(
    fetch, http, body, facts
):
    http.heads["/a.csv"] = Fault(body=body)
    assert doubts(fetch(body, **facts).findings)


def test_head_outweighs_a_stale_size_with_a_note(fetch, http):
    http.heads["/a.csv"] = Fault(body=CSV)
    assert [each.code for each in fetch(CSV, size=999_999).findings] == ["stale-listing"]


def test_head_that_measured_something_smaller_is_ignored(fetch, http):
    http.heads["/a.csv"] = Fault(body=b"ok")
    assert fetch(CSV).file.proof == "twice"


@pytest.mark.parametrize(
    ("body", "rows", "proof"),
    [
        (CSV, {"total": 200}, "rows"),
        (CSV[:-1], {"total": 200}, "twice"),
        (CSV, {"total": 150}, "twice"),
        (CSV, {"total": 900, "total_was_estimated": True}, "twice"),
        (CSV, {"total": "many"}, "twice"),
    ],
    ids=["equal", "last row in doubt", "stale", "estimated", "malformed"],
)
def test_datastore_proves_only_an_exact_count_of_ended_rows(fetch, body, rows, proof):
    assert fetch(body, rows=rows).file.proof == proof


def test_export_that_holds_its_own_time_is_taken_on_two_equal_sizes(fetch, http):
    http.script("/a.csv", Fault(body=b"Made at 10:00:01\n" + CSV, framing="proxied"))
    assert "had the same size" in fetch(b"Made at 10:00:02\n" + CSV).findings[0].text


@pytest.mark.parametrize(
    "headers",
    [
        {"Link": '<http://origin.test/?page=2>; rel="next"'},
        {"Link": '</?a=1;b=2,3>; rel=first, </?page=2>; title="x"; REL="Next last"'},
        {"Link": "</?page=4>; rel=prev"},
        {"Content-Range": "0-19/100"},
    ],
)
def test_one_page_of_many_fails_at_once(fetch, rig, http, headers):
    with pytest.raises(PermanentError, match="only one page"):
        fetch(b'[{"id": 1}]', headers=headers, framing="length")
    # Or a page that an older version published would pass for unchanged.
    with pytest.raises(PermanentError, match="only one page"):
        rig.stat(f"{http.url}/a.csv")


@pytest.mark.parametrize(
    "headers",
    [{"Link": '</?rel=next>; rel="canonical", </>; rel=last'}, {"Content-Range": "0-199/200"}],
)
def test_other_links_and_a_full_range_are_no_sign_of_pages(fetch, headers):
    assert fetch(CSV, headers=headers, framing="length").file.proof == "length"


@pytest.mark.parametrize("body", [CSV, json.dumps([{"id": 1}] * 200).encode()], ids=["csv", "json"])
def test_fewer_rows_than_the_total_count_are_one_page(fetch, body):
    with pytest.raises(PermanentError, match=r"only one page.* 200 rows.* 201"):
        fetch(body, headers={"X-Total-Count": "201"}, framing="length")
    assert fetch(body, headers={"X-Total-Count": "200"}, framing="length").file.proof == "length"


def test_encoding_that_unpacks_past_the_limit_fails_at_once(fetch, rig, monkeypatch):
    monkeypatch.setattr("ingest.transfer.http.content.EXPANSION_ALLOWANCE", 3_000_000)
    with pytest.raises(PermanentError, match="past the limit of 3,000,000 bytes"):
        fetch(gzip.compress(b"0\n" * 2_500_000), headers=GZIP, framing="length")
    assert rig.leftovers() == []


@pytest.mark.parametrize(
    ("settings", "free", "most", "remedy"),
    [
        ({}, 2**40, 8 * 2**30, "INGEST_MAX_UNSIZED_BYTES"),
        ({"scratch_limit": 500}, 2**40, 500, "INGEST_SCRATCH_LIMIT"),
        ({}, 1000, 750, "INGEST_SCRATCH_DIR"),
    ],
)
def test_body_with_no_size_is_stopped_before_the_disk_fills(settings, free, most, remedy):
    limit, error = unsized_limit(Settings(**settings), free)
    assert (limit, f"{most:,} bytes" in error, remedy in error) == (most, True, True)

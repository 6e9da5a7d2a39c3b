import gzip
import hashlib
import socket
import zlib
from email.utils import formatdate

import pytest

from ingest.core.errors import PermanentError, TransientError, UnreachableError
from ingest.core.model import PortalLink
from tests.support.origins.http import Fault, HttpOrigin, put
from tests.transfer.rig import CONTENT, RawOrigin, remote

GZIP = {"Content-Encoding": "gzip"}
PACKED = gzip.compress(CONTENT)


@pytest.fixture
def url(http, folder):
    put(folder, "a.csv", CONTENT)
    return f"{http.url}/a.csv"


def redirect(location, status=302, **headers):
    return Fault(status=status, headers={"Location": location, **headers})


def test_download_is_one_request_that_asks_for_no_encoding(rig, http, url):
    assert rig.fetch(url).file.proof == "length"
    (request,) = http.log
    assert (request.verb, request.headers["accept-encoding"]) == ("GET", "identity")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (Fault(cut=0), "ended at 0 of 300,000"),
        (Fault(cut=299_999), "ended at 299,999 of 300,000"),
        (Fault(cut=1000, framing="chunked"), "ended at 1,000 bytes, before its end"),
        (Fault(cut=300_000, framing="chunked"), "before its end"),
        (Fault(body=PACKED[:-1], headers=GZIP), "gzip encoding was cut short"),
        (Fault(body=PACKED[:9000], headers=GZIP, framing="close"), "gzip encoding was cut short"),
        (Fault(body=PACKED + PACKED[:20], headers=GZIP), "gzip encoding was cut short"),
        (Fault(body=PACKED[:-8] + bytes(8), headers=GZIP), "gzip encoding is damaged"),
        (Fault(headers={"Content-Length": "1000"}), "more than the 1,000 bytes"),
        (Fault(status=206, body=b"a", headers={"Content-Range": "bytes 0-0/9"}), "only a part"),
        (Fault(status=206, body=b"a"), "only a part"),
        (Fault(body=b"a", headers={"Content-Range": "bytes 0-0/9"}), "only a part"),
        (Fault(body=zlib.compress(CONTENT)[:-1], headers=GZIP), "encoding was cut short"),
    ],
)
def test_incomplete_reply_is_retried(rig, http, url, fault, message):
    http.script("/a.csv", fault)
    with pytest.raises(TransientError, match=message):
        rig.fetch(url)
    assert rig.leftovers() == []
    assert rig.download(url) == CONTENT


@pytest.mark.parametrize(
    ("pieces", "message"),
    [
        ([b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n9\r\nabc"], "before its end"),
        ([b"HTTP/1.0 200 OK\r\nContent-Length: 3\r\n\r\nabc", b"def"], "more than the 3 bytes"),
        ([b"HTTP/1.1 200 OK\r\nContent-Le"], "no valid reply"),
        ([b"220 This is FTP\r\n\r\n"], "no valid reply"),
        ([], "no valid reply"),
    ],
)
def test_broken_framing_is_retried(rig, pieces, message):
    with RawOrigin(*pieces) as origin, pytest.raises(TransientError, match=message):
        rig.fetch(f"{origin.url}/a.csv")


def test_early_hints_and_bare_line_feeds_are_understood(rig):
    reply = b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\nContent-Length: 3\n\nabc"
    with RawOrigin(reply) as origin:
        assert rig.download(f"{origin.url}/a.csv") == b"abc"


def test_head_that_never_ends_is_a_trickle(rig):
    rig.configure(read_timeout=1)
    pieces = [b"HTTP/1.1 200 OK\r\nX: ", *[b"x"] * 2000]
    with RawOrigin(*pieces) as origin, pytest.raises(TransientError, match="too slow"):
        rig.fetch(f"{origin.url}/a.csv")


@pytest.mark.parametrize(
    "fault",
    [
        Fault(body=PACKED, headers=GZIP),
        Fault(body=PACKED + bytes(7), headers=GZIP),
        Fault(body=gzip.compress(CONTENT[:9]) + gzip.compress(CONTENT[9:]), headers=GZIP),
        Fault(body=zlib.compress(CONTENT), headers={"Content-Encoding": "deflate"}),
        Fault(headers={"Content-Encoding": "UTF-8", "Content-Type": "text/html"}),
        Fault(status=206, body=CONTENT, headers={"Content-Range": "bytes 0-299999/300000"}),
    ],
)
def test_every_whole_reply_gives_the_files_own_bytes(rig, http, url, fault):
    http.script("/a.csv", fault)
    receipt = rig.fetch(url)
    assert (rig.read(receipt), receipt.findings, len(http.log)) == (CONTENT, (), 1)


def test_gzip_encoding_that_expands_a_lot_comes_in_small_blocks(rig, http, url):
    http.script("/a.csv", Fault(body=gzip.compress(bytes(4 << 20)), headers=GZIP))
    sizes = set()
    assert rig.fetch(url, progress=lambda size, _: sizes.add(size)).file.size == 4 << 20
    assert len(sizes) >= 16


def test_gz_file_labelled_as_an_encoding_stays_compressed(rig, http):
    http.script("/a.csv.gz", Fault(body=PACKED, headers=GZIP))
    assert rig.download(f"{http.url}/a.csv.gz") == PACKED


def test_encoding_that_we_cannot_undo_fails_at_once(rig, http, url):
    http.script("/a.csv", Fault(headers={"Content-Encoding": "br"}))
    with pytest.raises(PermanentError, match="encodes it as 'br'"):
        rig.fetch(url)


@pytest.mark.parametrize("status", [202, 408, 429, 500, 502, 503, 504])
def test_passing_trouble_is_retried(rig, http, url, status):
    http.always("/a.csv", Fault(status=status))
    for call in (rig.fetch, rig.get):
        with pytest.raises(TransientError, match=f"answered HTTP {status}") as caught:
            call(url)
        assert type(caught.value) is TransientError


@pytest.mark.parametrize("status", [204, 302, 304, 400, 401, 403, 404, 410])
def test_refusal_fails_at_once_but_a_portal_may_read_it(rig, http, url, status):
    http.always("/a.csv", Fault(status=status))
    with pytest.raises(PermanentError, match=rf"^a.csv: {http.address} answered HTTP {status}"):
        rig.fetch(url)
    assert rig.get(url).status == status


@pytest.mark.parametrize(
    ("value", "wait"),
    [("7", 7), ("Tue, 14 Nov 2023 22:15:20 GMT", 120), (formatdate(0), 0), ("soon", None)],
)
def test_retry_after_is_passed_on(rig, value, wait):
    head = f"HTTP/1.1 429 Slow\r\nDate: Tue, 14 Nov 2023 22:13:20 GMT\r\nRetry-After: {value}"
    with RawOrigin(f"{head}\r\n\r\n".encode()) as origin:
        for call in (rig.fetch, rig.stat):
            with pytest.raises(TransientError) as caught:
                call(f"{origin.url}/a.csv")
            assert caught.value.retry_after == wait


@pytest.mark.parametrize(
    "page",
    [
        b"<!DOCTYPE html><title>Down</title>",
        b"\xef\xbb\xbf\r\n <HTML lang=pt>",
        b'<?xml version="1.0"?>\n<!-- a -->\n<html>',
        b"<h1>Maintenance</h1>",
    ],
)
def test_html_page_where_data_was_due_is_retried(rig, http, url, page):
    http.script("/a.csv", Fault(body=page, rate=200, headers={"Content-Type": "text/csv"}))
    with pytest.raises(TransientError, match="an HTML page where data was due"):
        rig.fetch(url)


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", b"id,text\n1,<html>"), ("a.xml", b"<?xml?><people><p/>"), ("a.html", b"<html>")],
)
def test_markup_in_its_place_is_no_error_page(rig, http, folder, name, content):
    put(folder, name, content)
    assert rig.download(f"{http.url}/{name}") == content


def test_redirects_are_followed_with_their_cookies_on_one_connection(rig, http, url):
    http.script("/start", redirect("/next", 301, **{"Set-Cookie": "pass=1"}))
    http.script("/next", redirect("a.csv?signed=1", 307))
    receipt = rig.fetch(f"{http.url}/start")
    assert (rig.read(receipt), receipt.file.url) == (CONTENT, f"{http.url}/start")
    assert (http.log[-1].headers["cookie"], http.connections) == ("pass=1", 1)


def test_token_never_crosses_a_redirect(rig, http, url):
    http.always("/start", redirect(url))
    rig.fetch(f"{http.url}/start", secret_headers={"Authorization": "secret"})
    reply = rig.get(f"{http.url}/start", {"Authorization": "secret"})
    assert (reply.url, reply.body) == (url, CONTENT)
    assert [request.headers.get("authorization") for request in http.log] == ["secret", None] * 2


def test_malformed_token_is_not_shown(rig, url):
    with pytest.raises(PermanentError, match="a token holds a character") as caught:
        rig.get(f"{url}?key=secret", {"Authorization": "secret\n"})
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("location", "message"),
    [("/a.csv", "more than 10 times"), ("{file}", "other than"), ("http://a:b/", "other than")],
)
def test_redirect_that_leads_nowhere_fails_at_once(rig, http, url, folder, location, message):
    http.always("/a.csv", redirect(location.format(file=(folder / "a.csv").as_uri())))
    with pytest.raises(PermanentError, match=message):
        rig.fetch(url)


def test_url_with_spaces_and_accents_is_encoded(rig, http, folder):
    put(folder, "São Paulo.csv", b"1")
    assert rig.download(f"{http.url}/São Paulo.csv") == b"1"
    assert rig.download(f"{http.url}/S%C3%A3o%20Paulo.csv") == b"1"


def test_closed_port_and_unknown_name_are_unreachable(rig):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(UnreachableError, match=r"could not connect to 127.0.0.1"):
            rig.fetch(f"http://127.0.0.1:{unused.getsockname()[1]}/a.csv")
    with pytest.raises(UnreachableError, match=r"could not find origin.test"):
        rig.fetch("http://origin.test/a.csv")


def test_dead_host_behind_a_redirect_does_not_condemn_the_first(rig, http):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        target = f"http://127.0.0.1:{unused.getsockname()[1]}/a.csv"
        http.script("/a.csv", Fault(status=302, headers={"Location": target}))
        with pytest.raises(TransientError, match="after a redirect, could not connect") as raised:
            rig.fetch(f"{http.url}/a.csv")
    assert not isinstance(raised.value, UnreachableError)


@pytest.mark.parametrize("link", ["ftp://127.0.0.1/a", "http://127.0.0.1/a\nb"])
def test_portal_is_asked_by_valid_http_only(rig, link):
    with pytest.raises(PermanentError, match="is not a valid"):
        rig.get(link)


def test_portal_reply_is_decoded_and_bounded(rig, http, url, monkeypatch):
    http.script("/a.csv", Fault(body=PACKED, headers={**GZIP, "Content-Type": "text/csv"}))
    *reply, headers = rig.get(url)
    assert (reply, headers["content-encoding"]) == ([200, url, "text/csv", CONTENT], "gzip")
    monkeypatch.setattr("ingest.transfer.http.transport.MAX_REPLY_BYTES", 1000)
    with pytest.raises(PermanentError, match="longer than 1,000 bytes"):
        rig.get(url)


@pytest.mark.parametrize("without", [(), ["HEAD"], ["HEAD", "Range"], ["ETag"]])
def test_stat_works_with_whatever_the_server_has(rig, http, url, without):
    http.without = set(without)
    found, fetched = rig.stat(url), rig.fetch(url).file
    assert found.stamp
    assert (found.size, found.stamp) == (fetched.size, fetched.stamp)


def test_stat_has_no_stamp_when_the_server_gives_none(rig, http, url):
    http.without = {"ETag", "Last-Modified"}
    assert rig.stat(url).stamp is None


def test_stat_of_a_missing_file_fails_at_once(rig, http):
    with pytest.raises(PermanentError, match="404"):
        rig.stat(f"{http.url}/gone.csv")


class TestBodyWithNoLength:
    @pytest.fixture
    def http(self, folder):
        with HttpOrigin(folder, without=["HEAD", "Range"]) as origin:
            origin.always("/a.csv", Fault(framing="close"))
            yield origin

    @staticmethod
    def claimed(url, **claims):
        return remote(url, portal=PortalLink(url=url, **claims))

    @pytest.mark.parametrize(
        ("claims", "ending", "proof"),
        [
            ({"hash": hashlib.md5(CONTENT).hexdigest(), "size": 7}, "unknown", "checksum"),
            ({"hash": f"SHA256:{hashlib.sha256(CONTENT).hexdigest()}"}, "unknown", "checksum"),
            ({"hash": "", "size": 300_000}, "unknown", "size"),
            ({"hash": "0" * 32, "size": 999_999}, "whole", "format"),
        ],
    )
    def test_is_proved_without_another_request(self, rig, http, url, claims, ending, proof):
        receipt = rig.fetch(self.claimed(url, **claims), ending=ending)
        assert (receipt.file.proof, receipt.findings, len(http.log)) == (proof, (), 1)

    @pytest.mark.parametrize("without", ["HEAD", "Range"])
    def test_is_held_to_the_size_that_head_or_range_gives(self, rig, http, url, without):
        http.without = {without}
        http.always("/a.csv", None)
        http.script("/a.csv", Fault(framing="close", cut=1000))
        with pytest.raises(TransientError, match="ended at 1,000 of 300,000"):
            rig.fetch(url)
        http.script("/a.csv", Fault(framing="close"))
        assert rig.fetch(url).file.proof == "size"

    def test_is_taken_on_two_equal_downloads_with_a_warning(self, rig, http, url):
        http.script("/a.csv", Fault(framing="close"), Fault(status=400))
        receipt = rig.fetch(self.claimed(url, size=0, hash="n/a"))
        assert (rig.read(receipt), receipt.file.proof) == (CONTENT, "twice")
        assert "two downloads were equal" in receipt.findings[0].text

    def test_is_refused_when_two_downloads_differ(self, rig, http, url):
        http.script("/a.csv", Fault(framing="close", cut=1000))
        with pytest.raises(TransientError, match="a second download differed"):
            rig.fetch(url)
        assert rig.leftovers() == []

    @pytest.mark.parametrize(
        ("cut", "claims", "ending", "doubt"),
        [
            (0, {"size": 0}, "unknown", "it is empty"),
            (1000, {}, "cut", "its format shows"),
        ],
    )
    def test_cut_twice_at_one_byte_is_refused_if_the_file_shows_it(
        self, rig, http, url, cut, claims, ending, doubt
    ):
        http.always("/a.csv", Fault(framing="close", cut=cut))
        with pytest.raises(TransientError, match=doubt):
            rig.fetch(self.claimed(url, **claims), ending=ending)


def test_stale_claims_of_a_portal_do_not_veto_a_framed_file(rig, url):
    file = remote(url, portal=PortalLink(url=url, size=999_999, hash="0" * 32))
    assert rig.download(file) == CONTENT


def test_signature_is_sent_with_every_request_and_never_recorded(rig, http, url):
    http.always("/a.csv", Fault(framing="chunked"))
    file = remote(f"{http.url}/unsigned.csv", signed_url=url, resource_id="7", twins=("8",))
    fetched = rig.fetch(file).file
    assert (fetched.url, fetched.signed_url, fetched.twins) == (file.url, None, ("8",))
    assert [request.path for request in http.log] == ["/a.csv"] * 2


def test_body_of_a_redirect_is_not_waited_for(rig, http, url):
    endless = Fault(status=302, headers={"Location": url}, body=CONTENT, stall=9, framing="chunked")
    http.script("/start", endless)
    rig.configure(read_timeout=5, host_connections=1)
    assert rig.download(f"{http.url}/start") == CONTENT


def test_cookies_do_not_pass_from_one_download_to_the_next(rig, http, url):
    http.script("/a.csv", Fault(headers={"Set-Cookie": "session=1"}))
    rig.fetch(url)
    rig.fetch(url)
    assert "cookie" not in http.log[-1].headers


def test_a_spreadsheet_exported_as_html_passes_unless_it_has_another_format_s_name(rig, http):
    export = b"<html><body><table><tr><td>uf</td></tr><tr><td>AC</td></tr></table></body></html>"
    for name in ("a.xls", "a.csv"):
        http.always(f"/{name}", Fault(body=export))
    assert rig.download(f"{http.url}/a.xls") == export
    with pytest.raises(TransientError, match="HTML page"):
        rig.fetch(f"{http.url}/a.csv")

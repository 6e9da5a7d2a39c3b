"""FTP and SFTP through a proxy: microsocks and tinyproxy, before vsftpd and OpenSSH."""

import shutil
import traceback
from functools import partial

import pytest

from ingest.core.errors import PermanentError, TransientError, UnreachableError
from ingest.core.model import AddressPolicy
from ingest.testing.sources import SourceContract
from ingest.testing.transports import ServedFolder, TransportContract
from tests.sources.test_contract import in_folder
from tests.support.origins.base import Fault, Origin, put
from tests.support.origins.relay import Relay, cut_once_read
from tests.support.servers.ftp import Vsftpd
from tests.support.servers.proxies import PASSWORD, Microsocks, Tinyproxy
from tests.support.servers.redis import free_port
from tests.support.servers.ssh import OpenSsh, read_in_turn
from tests.transfer.proxy import Proxy
from tests.transfer.rig import CONTENT


@pytest.fixture(scope="module", params=[Microsocks, Tinyproxy])
def proxy(request):
    with request.param() as proxy:
        yield proxy


class TestTransport(TransportContract):
    @pytest.fixture
    def origin(self, proxy, ftp, monkeypatch):
        monkeypatch.setenv("INGEST_FTP_PROXY", proxy.setting())
        return ServedFolder(
            ftp.url,
            partial(put, ftp.folder),
            lambda name, at: ftp.script(f"/{name}", Fault(cut=at)),
        )


class TestSource(SourceContract):
    @pytest.fixture
    def origin(self, proxy, ftp, monkeypatch):
        monkeypatch.setenv("INGEST_FTP_PROXY", proxy.setting())
        fail = partial(shutil.rmtree, ftp.folder)
        return in_folder(f"{ftp.url}/pub/", ftp.folder / "pub", fail=fail)


@pytest.mark.parametrize("kind", [Vsftpd, OpenSsh])
def test_download_that_is_cut_at_the_proxy_resumes(proxy, rig, monkeypatch, kind):
    """The relay is on the way to the proxy, so a direct connection would not be cut."""
    with kind() as server, Relay(proxy.scheme, proxy.port, "") as relay:
        if kind is Vsftpd:
            monkeypatch.setenv("SSL_CERT_FILE", str(server.authority))
        monkeypatch.setenv("HOME", str(server.home))
        put(server.folder, "a.bin", CONTENT)
        url, starts = f"{server.url}{server.folder if kind is OpenSsh else ''}/a.bin", []
        rig.configure(ftp_proxy=proxy.setting().replace(proxy.address, relay.address))
        read_in_turn(monkeypatch)
        fault, progress = cut_once_read(200_000, 150_000)
        relay.script("", *[fault] * (1 if kind is OpenSsh else 2))
        with pytest.raises(TransientError):
            rig.fetch(url, progress=progress)
        assert rig.download(url, progress=lambda size, _: starts.append(size)) == CONTENT
        assert starts[0] > 150_000


def failure(rig, ftp, kind, setting):
    rig.configure(ftp_proxy=setting)
    with pytest.raises(kind) as raised:
        rig.list(f"{ftp.url}/")
    assert PASSWORD not in "".join(traceback.format_exception(raised.value)) + repr(rig.settings)
    return str(raised.value)


def test_wrong_password_is_named_and_never_shown(proxy, rig, ftp):
    text = failure(rig, ftp, PermanentError, proxy.setting(f"1/{PASSWORD}@#"))
    assert ("refused the login" in text, ftp.connections) == (True, 0)


@pytest.mark.parametrize(
    "setting", ["ana:{}@h:1", "socks4://ana:{}@h:1", "http://ana:{}", "http://a:{}@h:99999"]
)
def test_setting_that_is_no_proxy_is_refused_and_never_shown(rig, ftp, setting):
    text = failure(rig, ftp, PermanentError, setting.format(PASSWORD))
    assert ("INGEST_FTP_PROXY" in text, ftp.connections) == (True, 0)


@pytest.mark.parametrize("scheme", ["socks5", "http"])
def test_proxy_that_is_down_is_named_and_not_bypassed(rig, ftp, scheme):
    address = f"127.0.0.1:{free_port()}"
    text = failure(rig, ftp, UnreachableError, f"{scheme}://ana:{PASSWORD}@{address}")
    assert (f"the proxy {address}" in text, ftp.connections) == (True, 0)


def test_proxy_that_forbids_the_passive_ports_is_named(rig, ftp):
    with Tinyproxy(f"ConnectPort {ftp.port}") as strict:
        assert "passive ports" in failure(rig, ftp, PermanentError, strict.setting())


def test_restricted_job_gives_the_proxy_only_a_checked_address(rig, ftp, dns):
    dns["inner.test"] = ["127.0.0.1"]
    with Proxy(ftp, refusal="502 Bad Gateway") as recorder:
        rig.configure(ftp_proxy=recorder.url)
        url = f"ftp://inner.test:{ftp.port}/"
        with pytest.raises(PermanentError, match="private address"):
            rig.list(url, AddressPolicy(public_only=True))
        assert not recorder.log
        with pytest.raises(UnreachableError):
            rig.list(url)
        assert recorder.requests("CONNECT") == [f"inner.test:{ftp.port}"]


def test_greeting_that_comes_with_the_reply_of_the_proxy_is_not_lost(rig, ftp):
    class Hasty(Origin):
        scheme = "http"

        def serve(self, connection):
            connection.recv(4096)
            connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n421 Too many users.\r\n")

    with Hasty("") as hasty:
        assert "Too many users" in failure(rig, ftp, TransientError, hasty.url)

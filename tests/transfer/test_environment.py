"""What the worker's environment decides: certificates, passwords and proxies."""

import base64
import ssl

import pytest
import trustme
from pyftpdlib.handlers import TLS_FTPHandler

from ingest.core.errors import PermanentError, UnreachableError
from tests.support.origins.ftp import FtpOrigin
from tests.support.origins.http import Fault, HttpOrigin, put
from tests.transfer.proxy import Proxy
from tests.transfer.rig import CONTENT, listed, pyftpdlib_serving


@pytest.fixture(autouse=True)
def _file(folder):
    put(folder, "a.csv", CONTENT)


@pytest.fixture(params=[HttpOrigin, FtpOrigin])
def secure(request, folder, tls):
    with request.param(folder, tls=tls) as origin:
        yield origin


@pytest.fixture
def netrc(tmp_path, monkeypatch):
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    return tmp_path / "netrc"


def basic(login):
    return f"Basic {base64.b64encode(login.encode()).decode()}"


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_tls_origin_is_trusted_by_ssl_cert_file(rig, secure, tls, version):
    tls.maximum_version = version
    assert [rig.download(f"{secure.url}/a.csv") for _ in range(2)] == [CONTENT] * 2
    assert secure.connections == 1


def test_unknown_authority_fails_at_once(rig, secure, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(PermanentError, match=r"not trusted.*SSL_CERT_FILE"):
        rig.fetch(f"{secure.url}/a.csv")
    assert secure.requests("GET") == secure.requests("USER") == []


def test_certificate_of_another_name_fails_at_once(rig, secure):
    with pytest.raises(PermanentError, match="mismatch"):
        rig.fetch(f"{secure.url.replace('127.0.0.1', 'localhost')}/a.csv")


def test_bad_ssl_cert_file_is_named_but_only_when_needed(rig, secure, http, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "/nowhere.pem")
    assert rig.download(f"{http.url}/a.csv") == CONTENT
    with pytest.raises(PermanentError, match=r"SSL_CERT_FILE \(/nowhere.pem\)"):
        rig.fetch(f"{secure.url}/a.csv")


def test_ftps_never_falls_back_to_the_clear(rig, ftp):
    with pytest.raises(PermanentError, match="does not offer TLS"):
        rig.fetch(f"ftps://{ftp.address}/a.csv")
    assert ftp.requests("USER") == []


@pytest.mark.usefixtures("tls")
def test_ftps_works_with_an_independent_server(rig, folder, certificate, tmp_path):
    put(folder, "empty.csv", b"")
    certificate.private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    options = {"certfile": str(tmp_path / "server.pem"), "tls_data_required": True}
    with pyftpdlib_serving(folder, TLS_FTPHandler, **options) as address:
        contents = {it.name: rig.download(listed(it)) for it in rig.list(f"ftps://{address}")}
    assert contents == {"a.csv": CONTENT, "empty.csv": b""}


def test_ftp_password_comes_from_netrc(rig, ftp, netrc):
    ftp.login = ("ana", "sênha")
    with pytest.raises(PermanentError, match=r"refused the login.*\.netrc"):
        rig.fetch(f"{ftp.url}/a.csv")
    netrc.write_text("machine 127.0.0.1 login ana password sênha\n")
    assert rig.download(f"{ftp.url}/a.csv") == CONTENT


def test_http_password_goes_to_its_own_machine_only(rig, http, netrc):
    netrc.write_text("machine 127.0.0.1 login ana password one\ndefault login ana password two\n")
    http.script("/a.csv", Fault(status=302, headers={"Location": f"//localhost:{http.port}/a.csv"}))
    assert rig.download(f"{http.url}/a.csv") == CONTENT
    assert [it.headers.get("authorization") for it in http.log] == [basic("ana:one"), None]


def test_password_does_not_follow_a_redirect_out_of_tls(rig, http, folder, tls, netrc):
    netrc.write_text("machine 127.0.0.1 login ana password one\n")
    with HttpOrigin(folder, tls=tls) as secure:
        secure.script("/a.csv", Fault(status=302, headers={"Location": f"{http.url}/a.csv"}))
        rig.fetch(f"{secure.url}/a.csv")
    assert ["authorization" in origin.log[0].headers for origin in (secure, http)] == [True, False]


def test_broken_netrc_is_named_but_not_quoted(rig, http, netrc):
    netrc.write_text("machine 127.0.0.1 login ana hunter2\n")
    with pytest.raises(PermanentError, match="netrc cannot be read") as caught:
        rig.fetch(f"{http.url}/a.csv")
    assert "hunter2" not in str(caught.value)


def test_http_goes_through_the_proxy_with_its_login(rig, http, monkeypatch):
    with Proxy(http) as proxy:
        monkeypatch.setenv("HTTP_PROXY", f"ana:p%40ss@{proxy.address}")
        assert rig.download("http://origin.test/a.csv") == CONTENT
    (request,) = proxy.log
    assert request.path.replace(":80/", "/") == "http://origin.test/a.csv"
    assert request.headers["Proxy-Authorization"] == basic("ana:p@ss")


def test_https_is_tunnelled(rig, folder, tls, monkeypatch):
    with HttpOrigin(folder, tls=tls) as secure, Proxy(secure) as proxy:
        monkeypatch.setenv("all_proxy", proxy.url)
        assert rig.download("https://origin.test/a.csv") == CONTENT
    assert proxy.requests("CONNECT") == ["origin.test:443"]


def test_proxy_may_itself_speak_tls(rig, folder, tls, monkeypatch):
    with HttpOrigin(folder, tls=tls) as secure, Proxy(secure, tls=tls) as proxy:
        monkeypatch.setenv("https_proxy", proxy.url)
        assert rig.download("https://origin.test/a.csv") == CONTENT


def test_no_proxy_is_honoured(rig, http, monkeypatch):
    with Proxy(http) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "origin.test, 127.0.0.1")
        assert rig.download(f"{http.url}/a.csv") == CONTENT
    assert proxy.connections == 0


@pytest.mark.parametrize(
    ("refusal", "error"), [("407 Who", PermanentError), ("502 Gone", UnreachableError)]
)
def test_proxys_refusal_is_told_apart_from_the_origins(rig, http, monkeypatch, refusal, error):
    with Proxy(http, refusal) as proxy:
        monkeypatch.setenv("https_proxy", proxy.url)
        with pytest.raises(error, match=f"the proxy answered '{refusal}'"):
            rig.fetch("https://origin.test/a.csv")


def test_proxy_of_another_kind_is_an_error_not_a_direct_connection(rig, http, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://ana:hunter2@127.0.0.1:9")
    with pytest.raises(PermanentError, match="NO_PROXY") as caught:
        rig.fetch(f"{http.url}/a.csv")
    assert ("hunter2" in str(caught.value), http.connections) == (False, 0)


@pytest.mark.parametrize("kind", [HttpOrigin, FtpOrigin])
@pytest.mark.parametrize("form", ["PEM", "DER"])
def test_omitted_intermediate_is_named_and_can_be_added(rig, folder, tls, tmp_path, kind, form):
    intermediate = trustme.CA().create_child_ca()
    leaf, lacking = intermediate.issue_cert("127.0.0.1"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    alone = leaf.private_key_pem.bytes() + leaf.cert_chain_pems[0].bytes()
    lacking.load_cert_chain(put(tmp_path, "leaf.pem", alone))
    pem = intermediate.cert_pem.bytes()
    extra = put(tmp_path, "ca", pem if form == "PEM" else ssl.PEM_cert_to_DER_cert(pem.decode()))
    with kind(folder, tls=lacking) as origin, kind(folder, tls=tls) as usual:
        with pytest.raises(PermanentError, match=r"omits its intermediate.*INGEST_EXTRA_CA_FILE"):
            rig.fetch(f"{origin.url}/a.csv")
        rig.configure(extra_ca_file=extra)
        assert [rig.download(f"{each.url}/a.csv") for each in (origin, usual)] == [CONTENT] * 2


@pytest.mark.parametrize("content", [None, b"", b"not a certificate"])
def test_bad_file_of_extra_certificates_is_named(rig, secure, tmp_path, content):
    if content is not None:
        put(tmp_path, "ca", content)
    rig.configure(extra_ca_file=tmp_path / "ca")
    with pytest.raises(PermanentError, match=r"INGEST_EXTRA_CA_FILE \(.*not a readable"):
        rig.fetch(f"{secure.url}/a.csv")


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion.TLSv1_1 is deprecated")
@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_1])
def test_old_ciphers_are_named_and_allowed_for_that_host_only(rig, secure, tls, version):
    tls.minimum_version = tls.maximum_version = version
    tls.set_ciphers("ECDHE-ECDSA-AES128-SHA:@SECLEVEL=0")
    rig.configure(legacy_tls_hosts="other.test")
    with pytest.raises(PermanentError, match=r"old ciphers.*INGEST_LEGACY_TLS_HOSTS"):
        rig.fetch(f"{secure.url}/a.csv")
    rig.configure(legacy_tls_hosts="127.0.0.1")
    assert rig.download(f"{secure.url}/a.csv") == CONTENT


def test_user_agent_is_a_setting_that_a_403_names(rig, http):
    http.script("/a.csv", Fault(status=403))
    with pytest.raises(PermanentError, match="INGEST_USER_AGENT"):
        rig.fetch(f"{http.url}/a.csv")
    rig.configure(user_agent="Mozilla/5.0 (mirror)")
    for request in (rig.fetch, rig.stat, rig.get):
        request(f"{http.url}/a.csv")
    assert [it.headers["user-agent"] for it in http.log] == ["ingest"] + [
        "Mozilla/5.0 (mirror)"
    ] * 3

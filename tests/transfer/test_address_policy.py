"""Every socket here is one of our own servers on loopback. Other addresses are only classified."""

import socket

import pytest

from ingest.core.errors import PermanentError, UnreachableError
from ingest.core.model import AddressPolicy
from ingest.transfer import address_policy
from tests.support.origins.ftp import FtpOrigin
from tests.support.origins.http import Fault, HttpOrigin, put
from tests.transfer.proxy import Proxy

PUBLIC = AddressPolicy(public_only=True)
REFUSAL = r"is a private address.*INGEST_ALLOWED_HOSTS"


def allowing(*hosts):
    return AddressPolicy(public_only=True, allowed_hosts=hosts)


@pytest.fixture(autouse=True)
def _file(folder):
    put(folder, "a.csv", b"1")


@pytest.fixture(params=["http", "ftp"])
def origin(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def public_loopback(monkeypatch):
    """127.0.0.1 plays a public address, and the rest of loopback the private ones."""
    monkeypatch.setattr(address_policy, "is_public", lambda address: address == "127.0.0.1")


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1",
        "127.9.9.9",
        "0.0.0.0",
        "10.1.2.3",
        "172.16.0.1",
        "192.168.0.1",
        "169.254.1.1",
        "100.64.0.1",
        "192.0.0.99",
        "198.18.0.1",
        "224.0.0.1",
        "240.0.0.1",
        "255.255.255.255",
        "168.63.129.16",
        "::",
        "::1",
        "fe80::1%eth0",
        "fc00::1",
        "fec0::1",
        "ff0e::1",
        "::ffff:10.0.0.1",
        "::10.0.0.1",
        "64:ff9b::10.0.0.1",
        "64:ff9b:1::1",
        "2002:a00:1::",
        "2001::1",
    ],
)
def test_special_address_is_not_public(address):
    assert not address_policy.is_public(address)


@pytest.mark.parametrize(
    "address", ["200.1.2.3", "172.32.0.1", "2804::1", "::ffff:200.1.2.3", "64:ff9b::200.1.2.3"]
)
def test_ordinary_address_is_public(address):
    assert address_policy.is_public(address)


@pytest.mark.parametrize(
    "host", ["127.0.0.1", "localhost", "127.1", "2130706433", "[::ffff:7f00:1]"]
)
def test_private_address_is_refused_before_any_connection(rig, origin, host):
    url = f"{origin.scheme}://{host}:{origin.port}/a.csv"
    for call in (rig.fetch, rig.stat, rig.get if origin.scheme == "http" else rig.list):
        with pytest.raises(PermanentError, match=REFUSAL):
            call(url, policy=PUBLIC)
    assert origin.connections == 0


def test_allowed_host_may_name_a_port(rig, origin):
    url = f"{origin.url}/a.csv"
    for entry in (origin.host, origin.address):
        assert rig.download(url, policy=allowing("other.test", entry)) == b"1"
    with pytest.raises(PermanentError, match=REFUSAL):
        rig.fetch(url, policy=allowing(f"{origin.host}:1"))


def test_pooled_connection_does_not_get_around_the_guard(rig, origin):
    rig.fetch(f"{origin.url}/a.csv")
    origin.log.clear()
    with pytest.raises(PermanentError, match=REFUSAL):
        rig.fetch(f"{origin.url}/a.csv", policy=PUBLIC)
    assert {request.verb for request in origin.log} <= {"QUIT"}


def test_redirect_to_a_private_address_is_refused(rig, http, folder):
    with HttpOrigin(folder) as inner:
        http.always("/a.csv", Fault(status=302, headers={"Location": f"{inner.url}/a.csv"}))
        with pytest.raises(PermanentError, match=f"{inner.address} {REFUSAL}"):
            rig.fetch(f"{http.url}/a.csv", policy=allowing(http.address))
    assert inner.connections == 0


def test_address_in_a_passive_reply_is_never_used(rig, folder):
    # The data port listens on 127.0.0.1 only, so the transfer shows where we connected.
    with FtpOrigin(folder, passive_host="127.0.0.2") as ftp:
        assert rig.download(f"{ftp.url}/a.csv", policy=allowing(ftp.address)) == b"1"


@pytest.mark.usefixtures("public_loopback")
def test_name_is_resolved_once_so_it_cannot_change_after_the_check(rig, origin, dns, monkeypatch):
    dns["origin.test"] = ["127.0.0.2", "127.0.0.1"]
    resolver, asked = socket.getaddrinfo, []
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, *a, **k: asked.append(host) or resolver(host, *a, **k)
    )
    assert rig.download(f"{origin.scheme}://origin.test:{origin.port}/a.csv", policy=PUBLIC) == b"1"
    assert (asked[0], set(asked[1:])) == ("origin.test", {"127.0.0.1"})


def test_each_address_of_a_name_is_tried(rig, origin, dns):
    with socket.socket() as closed:
        closed.bind(("127.0.0.2", origin.port))
        dns["origin.test"] = ["127.0.0.2", "127.0.0.1"]
        assert rig.download(f"{origin.scheme}://origin.test:{origin.port}/a.csv") == b"1"


def test_proxy_does_not_get_around_the_guard(rig, http, monkeypatch):
    with Proxy(http) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        with pytest.raises(PermanentError, match=REFUSAL):
            rig.fetch(f"{http.url}/a.csv", policy=PUBLIC)
        with pytest.raises(UnreachableError, match="only the proxy knows that name"):
            rig.fetch("http://origin.test/a.csv", policy=PUBLIC)
        assert proxy.connections == 0
        assert rig.download("http://origin.test/a.csv", policy=allowing("origin.test")) == b"1"


@pytest.mark.usefixtures("public_loopback")
def test_proxy_is_given_the_address_that_was_checked(rig, folder, tls, dns, monkeypatch):
    dns["origin.test"] = dns["wrong.test"] = ["127.0.0.1"]
    with HttpOrigin(folder, tls=tls) as secure, Proxy(secure) as proxy:
        monkeypatch.setenv("https_proxy", proxy.url)
        assert rig.download(f"https://origin.test:{secure.port}/a.csv", policy=PUBLIC) == b"1"
        with pytest.raises(PermanentError, match="mismatch"):
            rig.fetch(f"https://wrong.test:{secure.port}/a.csv", policy=PUBLIC)
    assert set(proxy.requests("CONNECT")) == {secure.address}
    assert secure.log[0].headers["host"] == f"origin.test:{secure.port}"


def test_local_files_are_out_of_policy(rig, folder):
    for call in (rig.fetch, rig.stat, rig.list):
        with pytest.raises(PermanentError, match="may not read local files"):
            call((folder / "a.csv").as_uri(), policy=allowing("localhost", "local"))

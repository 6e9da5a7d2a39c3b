import socket
import ssl

import pytest
import trustme

from tests.support.origins.ftp import FtpOrigin
from tests.support.origins.http import HttpOrigin
from tests.transfer.rig import Rig


@pytest.fixture(autouse=True)
def dns(monkeypatch):
    """Names and their addresses. It stands in for the resolver, so no look-up leaves the host."""
    names = {"localhost": ["127.0.0.1"]}
    real = socket.getaddrinfo

    def getaddrinfo(host, port, *_, **__):
        found = []
        for address in names.get(host, [host]):
            found += real(address, port, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)
        return found

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return names


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "origin").mkdir()
    return tmp_path / "origin"


@pytest.fixture
def ftp(folder):
    with FtpOrigin(folder) as origin:
        yield origin


@pytest.fixture
def http(folder):
    with HttpOrigin(folder) as origin:
        yield origin


@pytest.fixture
def rig(scratch_dir):
    with Rig.running(scratch_dir) as rig:
        yield rig


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture
def certificate(authority):
    return authority.issue_cert("origin.test", "127.0.0.1")


@pytest.fixture
def tls(authority, certificate, tmp_path, monkeypatch):
    """A server's context, whose authority SSL_CERT_FILE trusts."""
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    certificate.configure_cert(context)
    return context

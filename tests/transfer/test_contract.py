"""The built-in transports pass the suite that plug-ins get."""

from functools import partial

import pytest

from ingest.testing.transports import ServedFolder, TransportContract
from tests.support.origins.base import Fault, put
from tests.support.servers.ftp import PureFtpd, Vsftpd
from tests.support.servers.nginx import Nginx


def scripted(origin):
    def cut(name, size):
        origin.script(f"/{name}", Fault(cut=size))

    return ServedFolder(origin.url, partial(put, origin.folder), cut)


def replacing(folder):
    """Replace a file as careful publishers do, by a rename."""

    def replace(name, content, modified):
        put(folder, f"{name}.new", content, modified).replace(folder / name)

    return replace


class TestLocal(TransportContract):
    @pytest.fixture
    def origin(self, folder):
        return ServedFolder(folder.as_uri(), partial(put, folder))


class TestFtp(TransportContract):
    @pytest.fixture
    def origin(self, ftp):
        return scripted(ftp)


class TestHttp(TransportContract):
    @pytest.fixture
    def origin(self, http):
        """HTTP cannot show that a file is rewritten in place while it is sent."""
        return scripted(http)._replace(put=replacing(http.folder))


class TestNginx(TransportContract):
    @pytest.fixture
    def origin(self):
        with Nginx() as server:
            yield ServedFolder(server.url, replacing(server.folder))


class TestVsftpd(TransportContract):
    @pytest.fixture
    def origin(self, monkeypatch):
        with Vsftpd() as server:
            monkeypatch.setenv("SSL_CERT_FILE", str(server.authority))
            yield ServedFolder(server.url, partial(put, server.folder))


class TestPureFtpd(TransportContract):
    @pytest.fixture
    def origin(self, monkeypatch):
        with PureFtpd() as server:
            monkeypatch.setenv("NETRC", str(server.netrc))
            yield ServedFolder(server.url, partial(put, server.folder))

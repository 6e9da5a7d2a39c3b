"""The built-in sources pass the suite that plug-ins get."""

import shutil
from functools import partial

import pytest

from ingest.testing.sources import Offer, SourceContract
from tests.support.origins.base import LONG_AGO, put
from tests.support.origins.ftp import FtpOrigin
from tests.support.origins.portals import Answer, Ckan, DadosGov, Saude, resource
from tests.support.servers.nginx import Nginx
from tests.support.servers.redis import free_port


def in_folder(uri, folder, name="cases_{}.csv", fail=None):
    def offer(year, content):
        put(folder, name.format(year), content, LONG_AGO + len(content))

    return Offer(uri, offer, lambda year: (folder / name.format(year)).unlink(), fail)


def on_portal(uri, portal):
    package = portal.add("cases")

    def remove(year):
        package["resources"] = [each for each in package["resources"] if each["id"] != f"r{year}"]

    def offer(year, content):
        remove(year)
        url = portal.put(f"/{year}.csv", content)
        package["resources"].append(resource(f"r{year}", f"Cases {year}", url))

    def fail():
        portal.intercept = lambda _: Answer(503)

    return Offer(uri, offer, remove, fail)


class TestLocal(SourceContract):
    @pytest.fixture
    def origin(self, tmp_path):
        return in_folder(f"{tmp_path}/*.csv", tmp_path)


class TestFtp(SourceContract):
    @pytest.fixture
    def origin(self, tmp_path):
        with FtpOrigin(tmp_path) as ftp:
            yield in_folder(
                f"{ftp.url}/pub/", tmp_path / "pub", fail=lambda: shutil.rmtree(tmp_path)
            )


class TestDatasus(SourceContract):
    @pytest.fixture
    def origin(self, tmp_path, monkeypatch):
        with FtpOrigin(tmp_path) as ftp:
            monkeypatch.setenv("INGEST_DATASUS_URL", ftp.url)
            folder = tmp_path / "dissemin/publicos/SIM/CID10/DORES"
            yield in_folder("datasus:sim/do?state=RR", folder, "DORR{}.dbc")


class TestCopyOfDatasus(SourceContract):
    @pytest.fixture
    def origin(self, monkeypatch):
        with Nginx() as server:
            monkeypatch.setenv("INGEST_DATASUS_URL", f"ftp://127.0.0.1:{free_port()}")
            monkeypatch.setenv("INGEST_DATASUS_FALLBACKS", server.url)
            folder = server.folder / "SIM/CID10/DORES"
            fail = partial(shutil.rmtree, folder)
            yield in_folder("datasus:sim/do?state=RR", folder, "DORR{}.dbc", fail)


class TestCkan(SourceContract):
    @pytest.fixture
    def origin(self):
        with Ckan() as portal:
            yield on_portal(portal.source("/dataset/cases"), portal)


class TestSaude(SourceContract):
    @pytest.fixture
    def origin(self, monkeypatch):
        with Saude() as portal:
            monkeypatch.setenv("INGEST_SAUDE_URL", portal.url)
            yield on_portal("saude:cases", portal)


class TestDadosGov(SourceContract):
    @pytest.fixture
    def origin(self, monkeypatch):
        with DadosGov("key") as portal:
            monkeypatch.setenv("INGEST_DADOSGOV_URL", portal.url)
            monkeypatch.setenv("INGEST_DADOSGOV_TOKEN", "key")
            yield on_portal("dadosgov:cases", portal)


class _OnNginx(SourceContract):
    uri = ""

    @pytest.fixture
    def origin(self):
        with Nginx() as server:
            uri, folder = self.uri.replace("URL", server.url), server.folder / "pub"
            yield in_folder(uri, folder, fail=lambda: shutil.rmtree(folder))


class TestIndex(_OnNginx):
    uri = "URL/pub/"


class TestIndexGlob(_OnNginx):
    uri = "URL/**/*.csv"


class TestLinks(_OnNginx):
    uri = "links+URL/pub/#*.csv"


class TestTemplate(_OnNginx):
    uri = "URL/pub/cases_{year:2019..2022}.csv"

import pytest

from tests.support.origins.http import HttpOrigin, put

CSV = b"code,name\n007,Acre\n012,Bahia\n"


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setenv("INGEST_MAX_RETRY_DELAY", "0.01")


@pytest.fixture
def http(tmp_path):
    with HttpOrigin(tmp_path / "origin") as origin:
        put(origin.folder, "states.csv", CSV)
        yield origin


@pytest.fixture
def lake(tmp_path):
    return tmp_path / "lake"

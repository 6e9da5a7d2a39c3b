import sys

import pytest

from ingest import Lake
from tests.delivery.killer import Killer
from tests.delivery.targets import Delta, Postgres
from tests.lake.writer import Writer


@pytest.fixture(scope="session")
def killer():
    with Killer() as killer:
        yield killer


@pytest.fixture
def postgres(postgres_server):
    return Postgres(postgres_server.new_database())


@pytest.fixture
def delta(tmp_path):
    name = "delta table #1" if sys.platform == "win32" else "delta table #1?"
    return Delta(str(tmp_path / name))


@pytest.fixture
def delta_s3(request, monkeypatch):
    server = request.getfixturevalue("seaweedfs")
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.endpoint)
    return Delta(f"s3://{server.new_bucket()}/some/table")


@pytest.fixture(params=["postgres", "delta"])
def target(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def writer(tmp_path):
    writer = Writer(str(tmp_path / "lake"), tmp_path)
    writer.lake_writer.check()
    return writer


@pytest.fixture
def lake(writer):
    return Lake(writer.location)

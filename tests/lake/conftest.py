import pytest

from ingest.lake.maintenance import verify
from ingest.lake.storage import s3_multipart
from tests.lake.writer import Writer
from tests.support.servers import s3 as servers


@pytest.fixture(autouse=True)
def _no_pause(monkeypatch):
    monkeypatch.setattr(verify, "SECOND_LOOK_AFTER", 0)


@pytest.fixture(scope="session")
def moto():
    with servers.moto() as server:
        yield server


@pytest.fixture
def place(request, tmp_path, monkeypatch):
    """Gives the location of an empty lake on the named kind of store."""
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")

    def make(kind):
        if kind == "disk":
            return str(tmp_path / "lake")
        server = request.getfixturevalue(kind)
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.endpoint)
        return f"s3://{server.new_bucket()}/some/prefix"

    return make


@pytest.fixture
def proxy(moto):
    with servers.proxy(moto) as server:
        yield server


@pytest.fixture
def small_parts(monkeypatch):
    """The least that S3 allows."""
    monkeypatch.setattr(s3_multipart, "PART_SIZE", 5 << 20)
    return s3_multipart.PART_SIZE


@pytest.fixture
def disk(place, tmp_path):
    return Writer(place("disk"), tmp_path)


@pytest.fixture
def proxied(proxy, place, tmp_path):
    return Writer(place("proxy"), tmp_path)


@pytest.fixture(params=["disk", "moto"])
def lake(request, place, tmp_path):
    return Writer(place(request.param), tmp_path)


@pytest.fixture(params=["disk", "moto", "seaweedfs"])
def every_lake(request, place, tmp_path):
    return Writer(place(request.param), tmp_path)

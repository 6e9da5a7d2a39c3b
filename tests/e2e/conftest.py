import pytest

from ingest.service.client import Client
from tests.support.fleet import Fleet
from tests.support.servers.redis import RedisServer


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setenv("INGEST_MAX_RETRY_DELAY", "0.1")


@pytest.fixture
def redis_server(needs_redis, tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis"), persistent=True) as server:
        yield server


@pytest.fixture
def fleet(redis_server, tmp_path_factory):
    """No worker runs until the test calls `fleet.worker()`."""
    with Fleet(tmp_path_factory.mktemp("fleet"), redis_server.url) as fleet:
        yield fleet
        print(fleet.logs()[-20_000:])


@pytest.fixture
def client(redis_server):
    return Client(redis_server.url)

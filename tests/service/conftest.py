"""The scripts' contract runs on both brokers: a real Redis and the built-in fake."""

import pytest

from ingest.core.settings import Settings
from ingest.service.jobs.connection import Broker
from tests.support.servers.redis import RedisServer, fake_redis


@pytest.fixture(scope="module", params=["redis", "fakeredis"])
def broker_url(request, tmp_path_factory):
    if request.param == "fakeredis":
        with fake_redis() as url:
            yield url
    else:
        request.getfixturevalue("needs_redis")
        with RedisServer(tmp_path_factory.mktemp("redis")) as server:
            yield server.url


@pytest.fixture
def broker(broker_url):
    broker = Broker(broker_url, Settings(host_connections=2, lease_seconds=600))
    broker.redis.flushall()
    return broker

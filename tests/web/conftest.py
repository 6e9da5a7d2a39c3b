"""The real server in a thread, on a real Redis. No worker is attached, so nothing is fetched."""

import threading
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from ingest.core.bind import listen
from ingest.core.settings import load_settings
from ingest.service.jobs.connection import Broker
from ingest.web.explore.answering import answer
from ingest.web.explore.processes import Answerers
from ingest.web.server import new_server
from tests.lake.writer import Writer
from tests.support.servers.redis import RedisServer
from tests.web.study import study
from tests.web.support import SCREENS, chromium, tab


@pytest.fixture(scope="module")
def redis_server(needs_redis, tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def lake(tmp_path):
    return tmp_path / "lake"


@pytest.fixture
def broker(redis_server, lake, monkeypatch):
    redis_server.client.flushall()
    monkeypatch.setenv("INGEST_BROKER_URL", redis_server.url)
    monkeypatch.setenv("INGEST_LAKE", str(lake))
    return Broker(None, load_settings())


@contextmanager
def _serving(mirrors):
    server = new_server(load_settings(), mirrors)
    with listen("127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx.Client(base_url=url, timeout=60, verify=False) as http:
                yield http
        finally:
            server.should_exit = server.force_exit = True
            thread.join()


@pytest.fixture
def serve(broker, monkeypatch):
    """Starts a server with these variables, and returns an HTTP client of it."""
    with ExitStack() as stack:

        def start(*mirrors, **env):
            for name, value in env.items():
                monkeypatch.setenv(name, value)
            return stack.enter_context(_serving({mirror.name: mirror for mirror in mirrors}))

        yield start


@pytest.fixture
def http(serve):
    return serve()


@pytest.fixture
def writer(lake, tmp_path):
    writer = Writer(str(lake), tmp_path)
    writer.lake_writer.check()
    return writer


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with tab(browser) as page:
        yield page


@pytest.fixture(params=SCREENS)
def screen(browser, request):
    """A page at desktop width, and then at a phone's."""
    with tab(browser, **SCREENS[request.param]) as page:
        yield page


@pytest.fixture(scope="package")
def studied(tmp_path_factory):
    """A lake that no test changes."""
    return study(tmp_path_factory.mktemp("study")).location


@pytest.fixture
def in_one_process(monkeypatch):
    """Questions are answered with no child process, which takes seconds to start."""
    monkeypatch.setattr(Answerers, "_ask", lambda _, task: answer(task))


@pytest.fixture
def analyst(serve, studied, in_one_process):
    """A client with the token that can only read."""
    http = serve(INGEST_LAKE=studied, INGEST_API_TOKEN="sesame", INGEST_READ_TOKEN="look")
    http.headers["Authorization"] = "Bearer look"
    return http

import gc
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from ingest.runner.collector import collect_less_often

ROOT = Path(__file__).parent.parent
# Fixtures, parameters, folders and files: real servers and workers, the real samples, and the tests
# that try every byte or every write.
SLOW = {
    *("needs_redis", "seaweedfs", "postgres_server", "postgres", "delta_s3", "browser", "samples"),
    *("e2e", "chaos", "test_every_cut", "test_crashes", "test_migration", "test_memory"),
    "test_a_push_killed_at_any_step_leaves_the_old_rows_or_the_new",
}
# The service's processes do not run on Windows.
collect_ignore = ["chaos", "e2e", "tasks", "service/jobs"] if sys.platform == "win32" else []

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure():
    """Whatever the developer's shell holds, tests reach loopback only, with dummy keys."""
    for name in list(os.environ):
        if name.startswith(("INGEST_", "AWS_", "CELERY_", "SSH_")) or name.lower().endswith(
            "_proxy"
        ):
            del os.environ[name]
    closed_port = "127.0.0.1:9"
    programs = [Path(sys.executable).parent, ROOT / ".tools" / "bin"]
    os.environ.update(
        AWS_ACCESS_KEY_ID="dummy",
        AWS_SECRET_ACCESS_KEY="dummy",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        AWS_ENDPOINT_URL=f"http://{closed_port}",
        INGEST_DATASUS_URL=f"ftp://{closed_port}",
        INGEST_SAUDE_URL=f"http://{closed_port}",
        INGEST_DADOSGOV_URL=f"http://{closed_port}",
        INGEST_DEMAS_URL=f"http://{closed_port}",
        INGEST_STILL_SECONDS="0",
        NETRC=os.devnull,
        PATH=os.pathsep.join([*map(str, programs), os.environ["PATH"]]),
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Leave the slow tests to `make test-all`, unless one is marked as a smoke test."""
    for item in items:
        needs_posix = item.get_closest_marker("posix") or "broker_url" in item.fixturenames
        if sys.platform == "win32" and needs_posix:
            item.add_marker(pytest.mark.skip("Windows lacks what this test needs"))
        names = {*item.fixturenames, *re.findall(r"\w+", item.nodeid)}
        if not SLOW.isdisjoint(names) and not item.get_closest_marker("smoke"):
            item.add_marker(pytest.mark.slow)


def pytest_make_parametrize_id(val, argname):
    """An archive holds the time, so its bytes would give each worker another id."""
    return argname if isinstance(val, bytes) and b"\0" in val else None


def pytest_collection_finish():
    """Thousands of tests and their libraries stay in memory, and need not be walked each time."""
    collect_less_often()
    gc.freeze()


@pytest.fixture(autouse=True)
def scratch_dir(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("INGEST_SCRATCH_DIR", str(folder))
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def samples():
    """Real files, which keep their publishers' terms and so are not part of the project."""
    folder = ROOT.parent / "shared" / "samples"
    if not folder.is_dir():
        pytest.skip("the real sample files (../shared/samples) are not on this machine")
    return folder


@pytest.fixture(scope="session")
def needs_redis():
    if not shutil.which("redis-server"):
        assert not os.environ.get("CI"), "CI must have redis-server"
        pytest.skip("redis-server is not installed; `make tools` fetches it")


@pytest.fixture(scope="session")
def seaweedfs():
    from tests.support.servers import s3

    if not s3.has_seaweedfs():
        assert not os.environ.get("CI"), "CI must have weed"
        pytest.skip("SeaweedFS (weed) is not installed; `make tools` fetches it")
    with s3.seaweedfs() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_server():
    from tests.support.servers import postgres

    if not postgres.programs():
        assert not os.environ.get("CI"), "CI must have PostgreSQL"
        pytest.skip("PostgreSQL (initdb) is not installed")
    with postgres.postgres() as server:
        yield server

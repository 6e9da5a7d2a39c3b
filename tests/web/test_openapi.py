import subprocess
import sys

from ingest.mirror.report import FileReport
from tests.web.support import SOURCE, ended_job

_CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance,ignored_auth"
)
# Any look-up or connection of the server in this process, while the list has a member.
_watchers = []


def _watch(event, arguments):
    if _watchers and event in ("socket.getaddrinfo", "socket.gethostbyname"):
        _watchers[0].add(arguments[0])
        if arguments[0] != "127.0.0.1":
            raise OSError("this test resolves no names")


sys.addaudithook(_watch)


def test_schemathesis_finds_no_fault_and_the_server_resolves_no_name(serve, broker, tmp_path):
    http = serve(INGEST_API_TOKEN="token")
    job = ended_job(broker, [FileReport(source=SOURCE, state="failed", error="gone")])
    # Made-up ids are unknown, so half of them are a real one.
    (tmp_path / "schemathesis.toml").write_text(
        f'[dictionaries.jobs]\nvalues = ["{job}"]\n'
        '[parameters]\n"path.id" = { dictionary = "jobs", probability = 0.5 }\n'
    )
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{http.base_url}/openapi.json"]
    command += ["--header", "Authorization: Bearer token", "--checks", _CHECKS]
    command += ["--max-examples", "15", "--seed", "1", "--generation-database", "none"]
    _watchers.append(names := set())
    try:
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    finally:
        _watchers.clear()
    assert done.returncode == 0, done.stdout + done.stderr
    assert any(job in str(broker.redis.hgetall(k)) for k in broker.redis.keys("ingest:job:*"))
    assert "Tested: 14" in done.stdout, done.stdout
    assert broker.redis.llen("ingest"), "no generated job was accepted"
    assert names == {"127.0.0.1"}

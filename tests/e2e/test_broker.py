"""Redis as managed services run it: with failovers, and over TLS."""

import subprocess

import pytest
import trustme

import ingest
from tests.support.fleet import Fleet, wait_until
from tests.support.origins.http import HttpOrigin, put
from tests.support.servers.redis import RedisServer, ReplicatedRedis, free_port


@pytest.fixture
def replicated(redis_server, tmp_path_factory):
    with (
        RedisServer(tmp_path_factory.mktemp("replica")) as replica,
        ReplicatedRedis(redis_server, replica) as pair,
    ):
        yield pair


def test_a_client_submits_to_the_new_primary_after_a_failover(replicated):
    client = ingest.Client(replicated.url)
    client.submit("http://127.0.0.1:9/a.csv", to="lake")
    replicated.fail_over()
    job = client.submit("http://127.0.0.1:9/b.csv", to="lake")
    assert replicated.primary.client.exists(f"ingest:job:{job.id}")
    assert replicated.primary.client.llen("ingest") == 2


def test_a_worker_goes_on_after_a_failover(replicated, tmp_path):
    client = ingest.Client(replicated.url)
    with HttpOrigin(tmp_path / "origin") as http, Fleet(tmp_path, replicated.url) as fleet:
        for name in "ab":
            put(http.folder, f"{name}.csv", f"name,n\n{name},1\n".encode())
        fleet.worker(concurrency=1)
        assert client.submit(f"{http.url}/a.csv", tmp_path / "lake").wait(60).state == "succeeded"
        replicated.fail_over()
        report = client.submit(f"{http.url}/b.csv", tmp_path / "lake").wait(45)
        assert report.counts["published"] == 1
        assert "Restarting" not in fleet.logs()


def test_a_tls_url_may_be_spelt_as_celery_spells_it(needs_redis, tmp_path):
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "pem")
    options = f"--bind 127.0.0.1 --port 0 --tls-port {port} --tls-auth-clients no --logfile log"
    files = "--tls-cert-file pem --tls-key-file pem --tls-ca-cert-file ca.pem"
    url = f"rediss://127.0.0.1:{port}/0?ssl_cert_reqs="
    log = tmp_path / "log"
    server = subprocess.Popen(["redis-server", *options.split(), *files.split()], cwd=tmp_path)
    try:
        wait_until(lambda: log.exists() and "Ready to accept" in log.read_text(), seconds=20)
        for ending in (f"CERT_REQUIRED&ssl_ca_certs={tmp_path}/ca.pem", "CERT_NONE"):
            client = ingest.Client(url + ending)
            assert client.submit("http://127.0.0.1:9/a.csv", "lake").status().state == "queued"
        with pytest.raises(ingest.IngestError, match="certificate verify failed"):
            ingest.Client(f"{url}CERT_REQUIRED").jobs()
    finally:
        server.kill()
        server.wait()

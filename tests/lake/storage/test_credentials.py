"""Credentials that come late, or from a service that is busy."""

import pytest

from ingest.core.errors import TransientError, UsageError
from ingest.lake.storage import open_store
from tests.support.servers import s3 as servers


@pytest.fixture
def without_keys(place, monkeypatch, tmp_path):
    location = place("moto")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / name))
    return location


def test_no_store_is_made_until_there_are_credentials(without_keys, monkeypatch):
    """A worker keeps its stores, and a client made without credentials never gets any."""
    with pytest.raises(UsageError, match="Unable to locate credentials"):
        open_store(without_keys)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    assert open_store(without_keys).stat("k") is None


@pytest.mark.posix
def test_a_credential_helper_that_fails_is_worth_a_retry(without_keys, tmp_path):
    (tmp_path / "AWS_CONFIG_FILE").write_text("[default]\ncredential_process = false\n")
    with pytest.raises(TransientError, match="did not come"):
        open_store(without_keys)


def test_a_busy_sts_is_worth_a_retry(without_keys, moto, monkeypatch, tmp_path):
    (tmp_path / "token").write_text("dummy")
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(tmp_path / "token"))
    monkeypatch.setenv("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/ingest")
    with servers.proxy(moto) as sts:
        monkeypatch.setenv("AWS_ENDPOINT_URL_STS", sts.endpoint)
        sts.fail("throttle", times=float("inf"))
        store = open_store(without_keys)
        with pytest.raises(TransientError, match="Throttling"):
            store.stat("k")


def test_aws_region_is_honoured_before_the_default_one(place, proxy, monkeypatch):
    location = place("proxy")
    monkeypatch.setenv("AWS_REGION", "sa-east-1")
    open_store(location).stat("k")
    assert "/sa-east-1/s3/" in proxy.requests[-1].headers["authorization"]

"""Buckets as origins, on SeaweedFS, and on a scripted server for replies that it never gives."""

import json
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from ingest.core.errors import PermanentError, RefusedError, TransientError
from ingest.core.interfaces import UnlimitedSlots
from ingest.core.model import AddressPolicy, RemoteFile
from ingest.core.settings import Settings
from ingest.testing.sources import Offer, SourceContract
from ingest.testing.transports import ServedFolder, TransportContract
from ingest.transfer import s3
from ingest.transfer.network import Network
from tests.support.fleet import ingest
from tests.support.origins.base import Fault
from tests.support.origins.portals import Answer, Ckan, Site
from tests.support.origins.relay import Relay

ANYWHERE = AddressPolicy()
API_JOB = AddressPolicy(public_only=True, allowed_hosts=("127.0.0.1",))


class Bucket:
    """It is private, and is reached through `relay`."""

    def __init__(self, server, relay):
        self.client, self.name, self.relay = server.client, server.new_bucket(), relay
        self.url = f"s3://{self.name}"

    def put(self, key, content, _=None):
        self.client.put_object(Bucket=self.name, Key=key, Body=content)

    def make_public(self):
        actions = ["s3:GetObject", "s3:ListBucket"]
        resources = [f"arn:aws:s3:::{self.name}", f"arn:aws:s3:::{self.name}/*"]
        rule = {"Effect": "Allow", "Principal": "*", "Action": actions, "Resource": resources}
        policy = {"Version": "2012-10-17", "Statement": [rule]}
        self.client.put_bucket_policy(Bucket=self.name, Policy=json.dumps(policy))


@pytest.fixture
def bucket(seaweedfs, monkeypatch, tmp_path):
    with Relay("http", urlsplit(seaweedfs.endpoint).port, tmp_path) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
        yield Bucket(seaweedfs, relay)


@pytest.fixture
def network():
    with closing(Network(Settings(), UnlimitedSlots())) as network:
        yield network


@pytest.fixture
def no_keys(monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")


class TestBucket(TransportContract, SourceContract):
    @pytest.fixture
    def origin(self, bucket, request):
        if hasattr(TransportContract, request.node.originalname):
            return ServedFolder(
                bucket.url, bucket.put, lambda _, size: bucket.relay.script("", Fault(cut=size))
            )
        return Offer(
            f"{bucket.url}/open/*.csv",
            lambda year, content: bucket.put(f"open/{year}.csv", content),
            lambda year: bucket.client.delete_object(Bucket=bucket.name, Key=f"open/{year}.csv"),
            lambda: bucket.relay.script("", *[Fault(cut=0)] * 20),
        )

    def test_api_job_cannot_use_the_keys_even_on_an_allowed_host(self, bucket, network):
        bucket.put("a.csv", b"a\n1\n")
        file = RemoteFile(url=f"{bucket.url}/a.csv", name="a.csv")
        assert network.stat(file, ANYWHERE).size == 4
        with pytest.raises(PermanentError, match="never uses the worker's keys"):
            network.stat(file, API_JOB)
        with pytest.raises(RefusedError, match="never uses the worker's keys"):
            network.client(API_JOB).list_folder(bucket.url)
        bucket.make_public()
        assert network.stat(file, API_JOB).size == 4

    def test_private_bucket_without_keys_says_what_to_set(self, bucket, network, no_keys):
        with pytest.raises(RefusedError, match="If it is private, set the AWS keys"):
            network.client(ANYWHERE).list_folder(bucket.url)

    def test_public_bucket_is_mirrored_with_no_keys_and_only_what_changed(
        self, bucket, no_keys, monkeypatch, tmp_path
    ):
        bucket.make_public()
        bucket.put("open/", b"")
        for name in ("a.csv", "São Paulo+1?.csv", "inner/c.csv"):
            bucket.put(f"open/{name}", b"n,m\n1,2\n")
        monkeypatch.setenv("INGEST_S3_SOURCE_URL", bucket.relay.url)
        monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
        run = ("run", f"{bucket.url}/open/", "--to", tmp_path / "lake", "--json")
        assert ingest(*run, status=0).json["counts"]["published"] == 3
        bucket.put("open/a.csv", b"n,m\n3,4\n")
        files = ingest(*run, status=0).json["files"]
        assert sorted((file["state"], file["attempts"]) for file in files) == [
            ("published", 1),
            ("unchanged", 0),
            ("unchanged", 0),
        ]

    def test_object_replaced_at_a_cut_is_not_spliced(self, bucket, downloader):
        old, new = b"o" * 700_000, b"n" * 700_000
        bucket.put("a.bin", old)
        file = RemoteFile(url=f"{bucket.url}/a.bin", name="a.bin")
        downloader.download(file)
        bucket.relay.script("", Fault(cut=300_000, after=lambda: bucket.put("a.bin", new)))
        with pytest.raises(TransientError):
            downloader.download(file)
        assert set(downloader.download(file)[0]) == set(b"n")

    def test_listing_follows_its_pages(self, bucket, network, monkeypatch):
        monkeypatch.setattr(s3, "_PAGE_ENTRIES", 2)
        for number in range(5):
            bucket.put(f"{number}.csv", b"1")
        assert len(network.client(ANYWHERE).list_folder(bucket.url)) == 5
        monkeypatch.setattr(s3, "MAX_ENTRIES", 3)
        with pytest.raises(PermanentError, match="over 3 objects"):
            network.client(ANYWHERE).list_folder(bucket.url)


@pytest.fixture
def store(monkeypatch):
    with Ckan() as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        yield server


def listing(rest):
    return f"<ListBucketResult>{rest}</ListBucketResult>".encode()


@pytest.mark.parametrize(
    "body",
    [
        b"<html>Under maintenance</html>",
        listing("<IsTruncated>false</IsTruncated>")[:-3],
        listing("<IsTruncated>true</IsTruncated>"),
        listing("<IsTruncated>true</IsTruncated><NextContinuationToken>a</NextContinuationToken>"),
    ],
    ids=["a page", "cut", "no token", "the same token"],
)
def test_listing_that_is_not_whole_is_never_taken_for_an_empty_bucket(store, network, body):
    store.intercept = lambda _: Answer(200, body)
    with pytest.raises(TransientError, match="listing"):
        network.client(ANYWHERE).list_folder("s3://data")


def test_request_is_signed_for_the_region_that_the_bucket_names(store, network):
    def answer(request):
        if "sa-east-1" in str(request.query):
            return Answer(200, listing("<IsTruncated>false</IsTruncated>"))
        return Answer(403, headers=(("x-amz-bucket-region", "sa-east-1"),))

    store.intercept = answer
    assert network.client(ANYWHERE).list_folder("s3://data") == []


def test_key_with_dots_is_refused_since_http_would_fetch_another(store, network):
    with pytest.raises(PermanentError, match="cannot be fetched"):
        network.stat(RemoteFile(url="s3://data/a/../b.csv", name="b.csv"), ANYWHERE)


@pytest.mark.parametrize("variable", ["INGEST_S3_SOURCE_URL", "AWS_ENDPOINT_URL"])
def test_bucket_is_asked_for_in_its_own_region_of_aws(rig, monkeypatch, variable):
    """A proxy on loopback answers for AWS, whose global endpoint only names the region."""

    def route(request):
        if request.headers["host"] == "s3.sa-east-1.amazonaws.com":
            return Answer(200, b"n\n1\n")
        return Answer(301, headers=(("x-amz-bucket-region", "sa-east-1"),))

    with Site() as aws:
        aws.route = route
        monkeypatch.setenv("http_proxy", aws.url)
        monkeypatch.setenv(variable, "http://s3.amazonaws.com")
        rig.configure()
        assert rig.download("s3://ckan.saude.gov.br/a.csv") == b"n\n1\n"

import itertools
import math
import os

import pyarrow as pa
import pytest

from ingest.core.errors import ConflictError, TransientError, UsageError
from ingest.lake.storage import object_keys, s3_client
from ingest.lake.writer import LakeWriter
from tests.lake.writer import KEY, Writer, now, rows, unit
from tests.support.servers import s3 as servers


def nth(number):
    requests = itertools.count()
    return lambda _: next(requests) == number


def commit_with_one_retry(attempt):
    try:
        return attempt.commit()
    except TransientError:
        return attempt.commit()


@pytest.mark.parametrize("fault", [500, 409, "drop", "lose_reply"])
def test_a_fault_at_any_request_is_retried_and_publishes_once(proxied, proxy, fault):
    for number in itertools.count():
        one = unit(dataset=f"d{number}")
        proxied.publish(one, rows(1))
        before, attempt = now(), proxied.begin(one, rows(2))
        proxy.requests.clear()
        proxy.fail(fault, nth(number))
        published = commit_with_one_retry(attempt)
        proxy.heal()
        if len(proxy.requests) <= number:
            break
        first, second = proxied.manifest(one).versions
        assert (second.commit, first.archived) == (published.commit, True)
        assert first.published_at < before < second.published_at
    assert number >= 6
    assert (set(map(tuple, proxied.glob().values())), proxied.problems()) == ({(2,)}, {})


@pytest.mark.parametrize("target", [".parquet", ".json", "/keys/"])
def test_a_put_that_boto_itself_repeats_is_no_conflict(proxy, place, tmp_path, monkeypatch, target):
    location = place("proxy")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
    lake = Writer(location, tmp_path)
    proxy.fail("lose_reply", lambda request: request.writes and target in request.path)
    assert lake.publish(unit(), rows(1)).outputs == (KEY,)
    assert (len(lake.manifest(unit()).versions), lake.problems()) == (1, {})


@pytest.mark.parametrize("step", ["uploads", "partNumber=2", "uploadId"])
@pytest.mark.parametrize("fault", [409, "lose_reply"])
def test_a_failed_multipart_upload_is_not_left_behind(proxied, proxy, small_parts, step, fault):
    large = pa.table({"value": [1], "blob": [os.urandom(small_parts)]})
    attempt = proxied.begin(unit(), large, keep_raw=False)
    method = "PUT" if "part" in step else "POST"
    proxy.fail(fault, lambda request: request.method == method and step in request.query)
    with pytest.raises(TransientError):
        attempt.commit()
    assert proxy.unfinished_uploads(proxied.location.split("/")[2]) == []
    attempt.commit()
    assert (proxied.glob(), proxied.problems()) == ({KEY: [1]}, {})


def test_silence_is_an_error_worth_a_retry(proxy, place, monkeypatch):
    monkeypatch.setattr(s3_client, "READ_TIMEOUT", 0.2)
    lake_writer = LakeWriter(place("proxy"))
    proxy.fail("stall")
    with pytest.raises(TransientError, match="did not answer"):
        lake_writer.check()


def test_a_cut_read_is_never_taken_for_the_object(proxied, proxy):
    proxied.overwrite("k", b"0123456789")
    proxy.fail("cut", times=2)
    with pytest.raises(TransientError):
        proxied.read("k")
    with pytest.raises(TransientError):
        proxied.store.read("k")


def test_bytes_changed_on_the_way_are_refused(seaweedfs, place, tmp_path, monkeypatch):
    location = place("seaweedfs")
    with servers.proxy(seaweedfs) as between:
        monkeypatch.setenv("AWS_ENDPOINT_URL", between.endpoint)
        lake = Writer(location, tmp_path)
        between.fail("corrupt", lambda request: object_keys.DATA in request.path)
        with pytest.raises(TransientError, match="BadDigest"):
            lake.publish(unit(), rows(1))
        assert lake.glob() == {}


@pytest.mark.parametrize("header", ["if-match", "if-none-match"])
def test_a_server_that_ignores_conditions_is_refused(proxied, proxy, header):
    proxy.fail("ignore_conditions", lambda request: header in request.headers, times=math.inf)
    with pytest.raises(UsageError, match="ignores or mishandles conditional puts"):
        proxied.lake_writer.check()
    assert proxied.keys() == []


@pytest.mark.parametrize(
    ("status", "error", "words"),
    [
        (403, UsageError, "AWS_ACCESS_KEY_ID"),
        (501, UsageError, "conditional puts"),
        (503, TransientError, "failed on"),
    ],
)
def test_the_check_tells_a_wrong_setting_from_a_bad_moment(proxied, proxy, status, error, words):
    proxy.fail(status, lambda request: request.writes)
    with pytest.raises(error, match=words):
        proxied.lake_writer.check()


def test_a_missing_bucket_names_the_remedy(place):
    place("moto")
    with pytest.raises(UsageError, match=r"does not exist\. Create it"):
        LakeWriter("s3://no-such-bucket").check()


@pytest.mark.parametrize(
    ("name", "value"),
    [("AWS_ENDPOINT_URL", "not a url"), ("AWS_PROFILE", "none"), ("AWS_SECRET_ACCESS_KEY", "")],
)
def test_bad_aws_settings_name_the_remedy(place, monkeypatch, name, value):
    location = place("moto")
    monkeypatch.setenv(name, value)
    with pytest.raises(UsageError, match="Check AWS_ACCESS_KEY_ID"):
        LakeWriter(location).check()


def test_an_index_that_cannot_be_saved_costs_only_time(proxied, proxy):
    published = proxied.publish(unit(), rows(1))
    proxy.fail(500, lambda request: request.writes)
    assert proxied.state(unit()).published == published
    assert proxied.store.stat(object_keys.index_key("sih/rd")) is None


def test_a_server_that_takes_only_bare_etags_works_in_every_process(
    proxied, proxy, tmp_path, small_parts
):
    proxy.fail("bare_etags", times=math.inf)
    proxied.lake_writer.check()
    proxied.publish(unit(), rows(1))
    late = proxied.begin(unit(), rows(9))
    large = pa.table({"value": [2], "blob": [os.urandom(small_parts)]})
    for content in (large, {"a": rows(3), "b": rows(3)}):
        Writer(proxied.location, tmp_path).publish(unit(), content, keep_raw=False)
    with pytest.raises(ConflictError):
        late.commit()
    assert (list(proxied.glob().values()), proxied.problems()) == ([[3], [3]], {})


def test_uploads_are_aborted_without_the_right_to_list_them(proxied, proxy, small_parts):
    def lists_uploads(request):
        return request.method == "GET" and "uploads" in request.query

    large = pa.table({"value": [1], "blob": [os.urandom(small_parts)]})
    proxy.fail("drop", lambda request: "uploadId" in request.query, times=math.inf)
    with pytest.raises(TransientError):
        proxied.publish(unit(), large, keep_raw=False)
    proxy.heal()
    bucket = proxied.location.split("/")[2]
    assert len(proxy.unfinished_uploads(bucket)) == 1

    proxy.fail(403, lists_uploads, times=math.inf)
    proxied.lake_writer.abandon(unit())
    assert (proxied.keys(object_keys.TEMPORARY), proxied.store.sweep(now())) == ([], 0)
    assert proxy.upstream.unfinished_uploads(bucket) == []

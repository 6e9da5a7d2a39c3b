"""One contract, kept by every store."""

import os
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from ingest.core.errors import ConflictError, TransientError
from ingest.lake.storage.base import ABSENT, ANYTHING, GoneError


@pytest.fixture
def store(every_lake):
    return every_lake.store


def test_what_was_put_is_read_back_with_one_token(store):
    token = store.put("a/é b=1/c+d.bin", b"0123456789", ABSENT)
    (listed,) = store.objects("a/")
    body, stored = store.read(listed.key)
    assert (body, listed.key, listed.size) == (b"0123456789", "a/é b=1/c+d.bin", 10)
    assert listed.token == stored.token == store.stat(listed.key).token == token
    assert abs(listed.modified - datetime.now(UTC).timestamp()) < 600
    assert b"".join(store.chunks(listed.key)) == body


@pytest.mark.parametrize(("body", "tail"), [(b"0123456789", b"6789"), (b"01", b"01"), (b"", b"")])
def test_a_tail_comes_with_the_whole_size(store, body, tail):
    store.put("k", body, ABSENT)
    found, stored = store.read("k", last=4)
    assert (found, stored.size) == (tail, len(body))


def test_a_missing_object_is_told_from_a_failure(store):
    store.put("folder/k", b"1", ABSENT)
    assert store.stat("other") is store.read("other") is store.read("folder/k/x") is None
    assert list(store.objects("other/")) == store.folders("other/") == []
    with pytest.raises(GoneError):
        list(store.chunks("other"))


def test_a_listing_keeps_to_its_folder(store):
    for key in ("a/1", "a/b/2", "a/c/d/3", "ab/4"):
        store.put(key, b"x", ABSENT)
    assert sorted(stored.key for stored in store.objects("a/")) == ["a/1", "a/b/2", "a/c/d/3"]
    assert store.folders("a/") == ["b", "c"]


def test_a_put_on_a_stale_view_changes_nothing(store):
    first = store.put("k", b"one", ABSENT)
    second = store.put("k", b"two", first)
    for key, stale in (("k", ABSENT), ("k", first), ("gone", second)):
        with pytest.raises(ConflictError):
            store.put(key, b"late", stale)
    assert (store.read("k")[0], store.stat("gone")) == (b"two", None)


def test_a_delete_on_a_stale_view_changes_nothing(store):
    first = store.put("k", b"one", ABSENT)
    second = store.put("k", b"two", first)
    with pytest.raises(ConflictError):
        store.delete("k", first)
    assert store.read("k")[0] == b"two"
    for expect in (second, second, ANYTHING):
        store.delete("k", expect)
    assert store.stat("k") is None


def test_a_copy_is_of_the_object_that_was_seen(store):
    store.put("a=1/k é", b"one", ABSENT)
    store.copy(store.stat("a=1/k é"), "kept/k", ANYTHING)
    store.put("a=1/k é", b"two", ANYTHING)
    assert store.read("kept/k")[0] == b"one"
    seen = store.stat("a=1/k é")
    store.delete(seen.key, ANYTHING)
    with pytest.raises(ConflictError):
        store.copy(seen, "kept/late", ANYTHING)
    assert store.stat("kept/late") is None


def test_of_racing_writers_one_wins(store):
    token = store.put("k", b"start", ABSENT)

    def race(number):
        try:
            return store.put("k", b"%d" % number, token)
        except (ConflictError, TransientError):
            return None

    with ThreadPoolExecutor(6) as pool:
        winners = list(filter(None, pool.map(race, range(6))))
    assert winners == [store.stat("k").token]


def test_a_large_file_is_guarded_like_a_small_one(store, small_parts, tmp_path):
    path = tmp_path / "large"
    path.write_bytes(os.urandom(small_parts + 1000))
    stale = store.put("k.parquet", b"one", ABSENT)
    token = store.put("k.parquet", b"two", stale)
    with pytest.raises(ConflictError):
        store.put("k.parquet", path, stale)
    assert store.put("k.parquet", path, token) == store.stat("k.parquet").token
    assert b"".join(store.chunks("k.parquet")) == path.read_bytes()
    assert store.sweep(datetime.max.replace(tzinfo=UTC)) == 0
    assert list(store.objects("_ingest/tmp/")) == []


def test_a_large_object_can_be_copied_replaced_and_deleted(store, small_parts, tmp_path):
    path = tmp_path / "large"
    path.write_bytes(first := os.urandom(small_parts + 1000))
    token = store.put("a/k", path, ABSENT)
    assert [stored.token for stored in store.objects("a/")] == [token]
    store.copy(store.stat("a/k"), "kept", ABSENT)
    with pytest.raises(ConflictError):
        store.copy(store.stat("a/k"), "kept", ABSENT)
    path.write_bytes(first[::-1])
    store.delete("a/k", store.put("a/k", path, token))
    store.put("a/k", b"small", store.put("a/k", path, ABSENT))
    assert b"".join(store.chunks("kept")) == first
    assert list(store.objects("_ingest/tmp/")) == []


def test_the_check_passes_and_leaves_nothing(store):
    store.check()
    assert list(store.objects("")) == []
    assert store.sweep(datetime.max.replace(tzinfo=UTC)) == 0


def test_a_range_comes_with_the_object_that_it_is_from(store):
    token = store.put("k", b"0123456789", ABSENT)
    body, stored = store.read_range("k", 8, 4)
    assert (body, stored.size, stored.token) == (b"89", 10, token)
    assert store.read_range("k", 11, 4) is store.read_range("other", 0, 4) is None


def test_an_object_is_copied_only_over_what_was_seen(store):
    store.put("kept", b"old", ABSENT)
    token = store.put("k", b"newer", ABSENT)
    with pytest.raises(ConflictError):
        store.copy(store.stat("kept"), "k", ABSENT)
    store.copy(store.stat("kept"), "k", token)
    assert (store.read("k")[0], store.read("kept")[0]) == (b"old", b"old")
    assert list(store.objects("_ingest/tmp/")) == []

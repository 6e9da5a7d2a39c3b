import pytest

from ingest.core.errors import UsageError
from ingest.lake.storage.location import check_dataset, is_within, normalise


@pytest.mark.posix
def test_a_lake_has_one_spelling(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "link").symlink_to("my lake")
    spellings = ["my lake", "./x/../my lake/", "link", (tmp_path / "my lake").as_uri()]
    assert {normalise(spelling) for spelling in spellings} == {str(tmp_path / "my lake")}
    assert normalise("S3://bucket//a/b/") == "s3://bucket/a/b"


@pytest.mark.parametrize(
    "location", ["", "a\0b", "gs://b", "s3://", "s3://b/../c", "s3://key:secret@b", "s3://h:9000/b"]
)
def test_what_is_not_a_lake_is_refused_without_echoing_keys(location):
    with pytest.raises(UsageError, match="s3://bucket/prefix") as caught:
        normalise(location)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("inner", "outer", "within"),
    [
        ("s3://b/a/x", "s3://b/a/", True),
        ("s3://b", "s3://b", True),
        ("s3://b/ab", "s3://b/a", False),
        ("s3://bb", "s3://b", False),
        ("/lake/../etc", "/lake", False),
        ("/lake", "/", True),
    ],
)
def test_within_means_whole_folders(inner, outer, within):
    assert is_within(inner, outer) == within


@pytest.mark.parametrize(
    "name",
    ["", "..", "a/../b", "/a", "a/", "_ingest", "a/.b", "a=1", "a*", "a~b", "a.parquet", "é" * 101],
)
def test_a_dataset_name_that_would_break_the_lake_is_refused(name):
    check_dataset("saúde 2024/sih_rd.v2")
    with pytest.raises(UsageError, match="cannot name a dataset"):
        check_dataset(name)

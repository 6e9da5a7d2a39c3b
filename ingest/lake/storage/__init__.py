"""Objects in a folder or a bucket, with conditional writes. Start at `base.Store`."""

from ingest.lake.storage.base import Store
from ingest.lake.storage.disk import DiskStore
from ingest.lake.storage.location import S3, normalise


def open_store(location: str) -> Store:
    location = normalise(location)
    if location.startswith(S3):
        from ingest.lake.storage.s3 import S3Store  # A lake in a folder never loads boto3.

        return S3Store(location)
    return DiskStore(location)

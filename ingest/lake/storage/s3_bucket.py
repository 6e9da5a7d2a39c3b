"""A lake's place in a bucket: its client, its keys, and the requests that carry a condition."""

import base64
import hashlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from typing import Any

from ingest.core.errors import ConflictError, IngestError
from ingest.lake.storage import s3_client
from ingest.lake.storage.base import ABSENT, ANYTHING, GoneError, Stored
from ingest.lake.storage.location import S3

Arguments = dict[str, Any]


class Bucket:
    """Every key is relative to the lake's prefix."""

    def __init__(self, location: str) -> None:
        self.location = location
        self.name, _, prefix = location.removeprefix(S3).partition("/")
        self.prefix = f"{prefix}/" if prefix else ""
        self.client = s3_client.connect(location)

    def at(self, key: str) -> Any:
        return {"Bucket": self.name, "Key": self.prefix + key}

    def errors(self, key: str, gone: type[IngestError] = GoneError) -> AbstractContextManager[None]:
        return s3_client.translated(self.location, key, gone)

    def objects(self, folder: str) -> Iterator[Stored]:
        pages = self.client.get_paginator("list_objects_v2")
        with self.errors(folder):
            for page in pages.paginate(Bucket=self.name, Prefix=self.prefix + folder):
                for item in page.get("Contents", ()):
                    key = item["Key"].removeprefix(self.prefix)
                    if not key.endswith("/"):
                        modified = item["LastModified"].timestamp()
                        yield Stored(key, item["Size"], item["ETag"], modified)

    def get(self, key: str, byte_range: str | None = None) -> tuple[bytes, Stored] | None:
        """None if there is no such object, or if the range lies outside it."""
        request = self.at(key) | ({"Range": f"bytes={byte_range}"} if byte_range else {})
        with suppress(GoneError), self.errors(key):
            try:
                reply = self.client.get_object(**request)
            except self.client.exceptions.ClientError as error:
                if error.response.get("Error", {}).get("Code") != "InvalidRange":
                    raise
                return None
            body = reply["Body"].read()
            size = int(reply.get("ContentRange", "").rpartition("/")[2] or len(body))
            return body, Stored(key, size, reply["ETag"], reply["LastModified"].timestamp())
        return None

    def put(self, key: str, body: bytes, **condition: Any) -> str:
        with self.errors(key, gone=ConflictError):
            return self.client.put_object(**self.at(key), **with_md5(body), **condition)["ETag"]

    def delete(self, key: str, **condition: Any) -> None:
        with suppress(GoneError), self.errors(key):
            self.client.delete_object(**self.at(key), **condition)


def with_md5(body: bytes) -> Arguments:
    md5 = hashlib.md5(body, usedforsecurity=False).digest()
    return {"Body": body, "ContentMD5": base64.b64encode(md5).decode()}


def condition(expect: str, quoted: bool) -> Arguments:
    """`quoted` says whether the server wants an ETag's quotation marks in If-Match."""
    if expect == ANYTHING:
        return {}
    if expect == ABSENT:
        return {"IfNoneMatch": "*"}
    return {"IfMatch": expect if quoted else expect.strip('"')}

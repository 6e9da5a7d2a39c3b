"""Uploads in parts, and the removal of those that a dead writer left unfinished.

An unfinished upload is in no listing of objects, so a note in `tmp/` says whose it is. The note
holds the key and then the upload's id, for credentials that may not list uploads.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ingest.core.errors import ConflictError, IngestError, UsageError
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import Stored
from ingest.lake.storage.s3_bucket import Arguments, Bucket, with_md5

if TYPE_CHECKING:
    from mypy_boto3_s3.type_defs import CompletedPartTypeDef

PART_SIZE = 16 << 20

_PARTS_AT_ONCE = 4
_MOST_PARTS = 10_000


class Upload:
    """Nothing shows at `key` until `complete`."""

    def __init__(self, bucket: Bucket, key: str) -> None:
        self._bucket = bucket
        self.key = key
        self._parts: list[CompletedPartTypeDef] = []
        self.is_complete = False
        with bucket.errors(key):
            self.id = bucket.client.create_multipart_upload(**bucket.at(key))["UploadId"]

    def send_file(self, path: Path) -> None:
        def send(part: Arguments, start: int, end: int) -> str:
            with path.open("rb") as file, self._bucket.errors(self.key):
                file.seek(start)
                body = with_md5(file.read(end - start))
                return self._bucket.client.upload_part(**part, **body)["ETag"]

        self._in_parts(path.stat().st_size, send)

    def copy_object(self, source: Stored) -> None:
        def copy(part: Arguments, start: int, end: int) -> str:
            with self._bucket.errors(source.key, gone=ConflictError):
                reply = self._bucket.client.upload_part_copy(
                    **part,
                    CopySource=self._bucket.at(source.key),
                    CopySourceRange=f"bytes={start}-{end - 1}",
                )
            return reply["CopyPartResult"]["ETag"]

        self._in_parts(source.size, copy)

    def _in_parts(self, size: int, send: Callable[[Arguments, int, int], str]) -> None:
        step = max(PART_SIZE, -(-size // _MOST_PARTS))

        def part(number: int) -> "CompletedPartTypeDef":
            at = self._bucket.at(self.key) | {"UploadId": self.id, "PartNumber": number}
            etag = send(at, (number - 1) * step, min(number * step, size))
            return {"PartNumber": number, "ETag": etag}

        with ThreadPoolExecutor(_PARTS_AT_ONCE) as pool:
            self._parts = list(pool.map(part, range(1, -(-size // step) + 1)))

    def complete(self, **condition: Any) -> str:
        with self._bucket.errors(self.key, gone=ConflictError):
            reply = self._bucket.client.complete_multipart_upload(
                **self._bucket.at(self.key),
                UploadId=self.id,
                MultipartUpload={"Parts": self._parts},
                **condition,
            )
        self.is_complete = True
        return reply["ETag"]


class UnfinishedUpload(NamedTuple):
    key: str
    id: str
    began: datetime | None


@contextmanager
def begun(bucket: Bucket, key: str, writer: str) -> Iterator[Upload]:
    """An upload that is aborted unless the block completes it."""
    note = f"{object_keys.TEMPORARY}{writer or 'unknown'}/{object_keys.digest(key)}"
    bucket.put(note, key.encode())
    upload = None
    try:
        upload = Upload(bucket, key)
        bucket.put(note, f"{key}\n{upload.id}".encode())
        yield upload
    finally:
        with suppress(IngestError):
            if upload and not upload.is_complete:
                abort(bucket, key, upload.id)
            else:
                # After a win any other upload is doomed; after a lost reply ours has no known id.
                _abort_all(bucket, key)
            bucket.delete(note)


def unfinished(bucket: Bucket, prefix: str) -> list[UnfinishedUpload]:
    """Empty if the credentials may not list uploads, which publishing does not need."""
    pages = bucket.client.get_paginator("list_multipart_uploads")
    with suppress(UsageError), bucket.errors(prefix):
        return [
            UnfinishedUpload(
                one["Key"].removeprefix(bucket.prefix), one["UploadId"], one.get("Initiated")
            )
            for page in pages.paginate(Bucket=bucket.name, Prefix=bucket.prefix + prefix)
            for one in page.get("Uploads", ())
        ]
    return []


def abort(bucket: Bucket, key: str, upload_id: str) -> None:
    with bucket.errors(key), suppress(bucket.client.exceptions.NoSuchUpload):
        bucket.client.abort_multipart_upload(**bucket.at(key), UploadId=upload_id)


def clear_temporary(bucket: Bucket, folder: str = "", before: datetime | None = None) -> None:
    """Empty a folder of `tmp/`, and abort the uploads that its notes name."""
    for stored in list(bucket.objects(object_keys.TEMPORARY + folder)):
        if before is None or stored.modified < before.timestamp():
            is_note = "/" in stored.key.removeprefix(object_keys.TEMPORARY)
            if is_note and (found := bucket.get(stored.key)):
                key, _, upload_id = found[0].decode(errors="replace").partition("\n")
                with suppress(UsageError):  # Parts left behind cost money, but harm no data.
                    if upload_id:
                        abort(bucket, key, upload_id)
                    _abort_all(bucket, key)
            bucket.delete(stored.key)


def _abort_all(bucket: Bucket, key: str) -> None:
    for upload in unfinished(bucket, key):
        if upload.key == key:
            abort(bucket, key, upload.id)

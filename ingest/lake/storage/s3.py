"""A lake in a bucket: checksummed, conditional puts, in parts when large."""

import base64
import hashlib
import secrets
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from boto3.s3.transfer import TransferConfig

from ingest.errors import ConflictError, IngestError, TransientError, UsageError
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import ABSENT, ANYTHING, CHUNK, GoneError, Stored, check_expected
from ingest.lake.storage.location import S3
from ingest.lake.storage.s3_client import CONNECTIONS, connect, translated

if TYPE_CHECKING:
    from mypy_boto3_s3.type_defs import CompletedPartTypeDef, MultipartUploadTypeDef

PART_SIZE = 16 << 20

_PARTS_AT_ONCE = 4
_MOST_PARTS = 10_000
_LARGEST_PLAIN_COPY = 4 << 30
_LONGEST_UPLOAD = timedelta(days=1)
_PROBES = f"{object_keys.TEMPORARY}probe-"
_NO_SUCH_TOKEN = f'"{"0" * 32}"'


class S3Store:
    parallelism = CONNECTIONS

    def __init__(self, location: str) -> None:
        self.location = location
        self._bucket, _, prefix = location.removeprefix(S3).partition("/")
        self._prefix = f"{prefix}/" if prefix else ""
        self.client = connect(location)

    def check(self) -> list[str]:
        key = f"{_PROBES}{secrets.token_hex(8)}"
        try:
            token = self.put(key, b"", ANYTHING)
            for expect, holds in ((token, True), (ABSENT, False), (_NO_SUCH_TOKEN, False)):
                if self._accepts(key, expect) != holds:
                    raise UsageError(
                        f"The S3 server of {self.location} ignores or mishandles conditional puts "
                        "(If-Match, If-None-Match), so a late writer could replace newer data. "
                        "Use a server that honours them, or a folder."
                    )
            guards_large_puts = not self._accepts_in_parts(key)
        finally:
            with suppress(IngestError):
                self.delete(key, ANYTHING)
        with suppress(IngestError):  # Keys that may not list uploads can still publish.
            for upload in self._uploads(_PROBES):
                self._abort(upload["Key"], upload["UploadId"])
            self._remove_notes("", datetime.now(UTC) - _LONGEST_UPLOAD)
        if guards_large_puts:
            return []
        return [
            f"The S3 server of {self.location} ignores conditions on multipart uploads. Objects "
            f"over {PART_SIZE >> 20} MiB are checked just before they are replaced, which leaves "
            "a short gap in which a late writer could win."
        ]

    def region(self) -> str:
        """The bucket's own. boto3 follows a redirect to it, but other clients must be told."""
        with translated(self.location, ""):
            headers = self.client.list_objects_v2(
                Bucket=self._bucket, Prefix=self._prefix, MaxKeys=1
            )["ResponseMetadata"]["HTTPHeaders"]
        is_aws = self.client.meta.endpoint_url.endswith(".amazonaws.com")
        return (is_aws and headers.get("x-amz-bucket-region")) or self.client.meta.region_name

    def objects(self, folder: str) -> Iterator[Stored]:
        pages = self.client.get_paginator("list_objects_v2")
        with translated(self.location, folder):
            for page in pages.paginate(Bucket=self._bucket, Prefix=self._prefix + folder):
                for item in page.get("Contents", ()):
                    key = item["Key"].removeprefix(self._prefix)
                    if not key.endswith("/"):
                        modified = item["LastModified"].timestamp()
                        yield Stored(key, item["Size"], item["ETag"], modified)

    def folders(self, folder: str) -> list[str]:
        prefix = self._prefix + folder
        pages = self.client.get_paginator("list_objects_v2")
        with translated(self.location, folder):
            return sorted(
                item["Prefix"].removeprefix(prefix).rstrip("/")
                for page in pages.paginate(Bucket=self._bucket, Prefix=prefix, Delimiter="/")
                for item in page.get("CommonPrefixes", ())
            )

    def stat(self, key: str) -> Stored | None:
        with suppress(GoneError), translated(self.location, key):
            reply = self.client.head_object(**self._at(key))
            modified = reply["LastModified"].timestamp()
            return Stored(key, reply["ContentLength"], reply["ETag"], modified)
        return None

    def read(self, key: str, last: int | None = None) -> tuple[bytes, Stored] | None:
        request = self._at(key) | ({"Range": f"bytes=-{last}"} if last else {})
        with suppress(GoneError), translated(self.location, key):
            try:
                reply = self.client.get_object(**request)
            except self.client.exceptions.ClientError as error:
                if error.response.get("Error", {}).get("Code") != "InvalidRange":
                    raise
                reply = self.client.get_object(**self._at(key))  # An empty object has no range.
            body = reply["Body"].read()
            size = int(reply.get("ContentRange", "").rpartition("/")[2] or len(body))
            return body, Stored(key, size, reply["ETag"], reply["LastModified"].timestamp())
        return None

    def chunks(self, key: str) -> Iterator[bytes]:
        with translated(self.location, key):
            body = self.client.get_object(**self._at(key))["Body"]
            with body:
                yield from body.iter_chunks(CHUNK)

    def put(
        self, key: str, body: bytes | Path, expect: str, *, writer: str = "", durable: bool = True
    ) -> str:
        if isinstance(body, Path):
            if body.stat().st_size > PART_SIZE:
                return self._put_large(key, body, expect, writer)
            body = body.read_bytes()
        with translated(self.location, key, gone=ConflictError):
            request = self._at(key) | _checked(body) | _condition(expect)
            return self.client.put_object(**request)["ETag"]

    def copy(self, source: Stored, key: str) -> None:
        try:
            self._copy(source, key, {"CopySourceIfMatch": source.token})
        except (ConflictError, UsageError):
            # SeaweedFS calls a source that is gone a bad argument, and fails the condition of
            # one that was uploaded in parts. So copy aside, and see that the source stood still.
            check_expected(source.key, self.stat(source.key), source.token)
            aside = source._replace(key=f"{object_keys.TEMPORARY}copy-{secrets.token_hex(8)}")
            try:
                self._copy(source, aside.key, {})
                check_expected(source.key, self.stat(source.key), source.token)
                self._copy(aside, key, {})
            finally:
                self.delete(aside.key, ANYTHING)

    def delete(self, key: str, expect: str) -> None:
        with suppress(GoneError), translated(self.location, key):
            if expect != ANYTHING:
                # Many servers ignore a condition on a delete, so look first too.
                if not (found := self.stat(key)):
                    return
                check_expected(key, found, expect)
            self.client.delete_object(**self._at(key), **_condition(expect))

    def abandon(self, writer: str) -> None:
        self._remove_notes(f"{writer}/", None)

    def sweep(self, before: datetime, dry_run: bool = False) -> int:
        uploads = [
            upload
            for upload in self._uploads("")
            if self._is_ours(upload["Key"]) and _began_before(upload, before)
        ]
        if not dry_run:
            self._remove_notes("", before)
            for upload in uploads:
                self._abort(upload["Key"], upload["UploadId"])
        return len(uploads)

    def _at(self, key: str) -> Any:
        return {"Bucket": self._bucket, "Key": self._prefix + key}

    def _copy(self, source: Stored, key: str, condition: dict[str, Any]) -> None:
        with translated(self.location, source.key, gone=ConflictError):
            if source.size <= _LARGEST_PLAIN_COPY:
                self.client.copy_object(
                    **self._at(key), CopySource=self._at(source.key), **condition
                )
            else:
                parts = TransferConfig(multipart_threshold=PART_SIZE, multipart_chunksize=PART_SIZE)
                self.client.copy(
                    self._at(source.key), **self._at(key), ExtraArgs=condition, Config=parts
                )

    def _is_ours(self, key: str) -> bool:
        return key.startswith(self._prefix + object_keys.METADATA_PREFIX) or key.endswith(
            object_keys.PARQUET
        )

    def _accepts(self, key: str, expect: str) -> bool:
        try:
            self.put(key, b"", expect)
        except ConflictError:
            return False
        return True

    def _accepts_in_parts(self, key: str) -> bool:
        """False too if it cannot be told just now: this only decides a warning."""
        with suppress(ConflictError, TransientError):
            upload = self._begin(key)
            try:
                self._complete(key, upload, [self._send(key, upload, 1, b"probe")], _NO_SUCH_TOKEN)
            except IngestError:
                self._abort(self._prefix + key, upload)
                raise
            return True
        return False

    def _put_large(self, key: str, path: Path, expect: str, writer: str) -> str:
        # An unfinished upload is in no listing, so a note says whose it is until it ends.
        note = f"{object_keys.TEMPORARY}{writer or 'unknown'}/{object_keys.digest(key)}"
        self.put(note, key.encode(), ANYTHING)
        upload = None
        try:
            upload = self._begin(key)
            parts = self._send_all(key, upload, path)
            if expect != ANYTHING:  # For servers that ignore the condition on completion.
                check_expected(key, self.stat(key), expect)
            token = self._complete(key, upload, parts, expect)
            upload = None
            return token
        finally:
            with suppress(IngestError):
                # After a win any other upload is doomed; after a lost reply ours has no known id.
                if upload is None:
                    self._abort_all(key)
                else:
                    self._abort(self._prefix + key, upload)
                self.delete(note, ANYTHING)

    def _begin(self, key: str) -> str:
        with translated(self.location, key):
            return self.client.create_multipart_upload(**self._at(key))["UploadId"]

    def _send_all(self, key: str, upload: str, path: Path) -> "list[CompletedPartTypeDef]":
        size = path.stat().st_size
        step = max(PART_SIZE, -(-size // _MOST_PARTS))

        def send(offset: int) -> "CompletedPartTypeDef":
            with path.open("rb") as file:
                file.seek(offset)
                return self._send(key, upload, offset // step + 1, file.read(step))

        with ThreadPoolExecutor(_PARTS_AT_ONCE) as pool:
            return list(pool.map(send, range(0, size, step)))

    def _send(self, key: str, upload: str, number: int, body: bytes) -> "CompletedPartTypeDef":
        with translated(self.location, key):
            reply = self.client.upload_part(
                **self._at(key), UploadId=upload, PartNumber=number, **_checked(body)
            )
        return {"PartNumber": number, "ETag": reply["ETag"]}

    def _complete(
        self, key: str, upload: str, parts: "list[CompletedPartTypeDef]", expect: str
    ) -> str:
        with translated(self.location, key, gone=ConflictError):
            return self.client.complete_multipart_upload(
                **self._at(key),
                UploadId=upload,
                MultipartUpload={"Parts": parts},
                **_condition(expect),
            )["ETag"]

    def _uploads(self, prefix: str) -> "list[MultipartUploadTypeDef]":
        pages = self.client.get_paginator("list_multipart_uploads")
        with translated(self.location, prefix):
            return [
                upload
                for page in pages.paginate(Bucket=self._bucket, Prefix=self._prefix + prefix)
                for upload in page.get("Uploads", ())
            ]

    def _abort(self, full_key: str, upload: str) -> None:
        with translated(self.location, full_key), suppress(self.client.exceptions.NoSuchUpload):
            self.client.abort_multipart_upload(Bucket=self._bucket, Key=full_key, UploadId=upload)

    def _abort_all(self, key: str) -> None:
        for upload in self._uploads(key):
            if upload["Key"] == self._prefix + key:
                self._abort(upload["Key"], upload["UploadId"])

    def _remove_notes(self, folder: str, before: datetime | None) -> None:
        for note in list(self.objects(object_keys.TEMPORARY + folder)):
            if before is None or note.modified < before.timestamp():
                is_note = "/" in note.key.removeprefix(object_keys.TEMPORARY)
                if is_note and (found := self.read(note.key)):
                    self._abort_all(found[0].decode(errors="replace"))
                self.delete(note.key, ANYTHING)


def _checked(body: bytes) -> dict[str, Any]:
    md5 = hashlib.md5(body, usedforsecurity=False).digest()
    return {"Body": body, "ContentMD5": base64.b64encode(md5).decode()}


def _condition(expect: str) -> dict[str, Any]:
    if expect == ANYTHING:
        return {}
    return {"IfNoneMatch": "*"} if expect == ABSENT else {"IfMatch": expect}


def _began_before(upload: "MultipartUploadTypeDef", moment: datetime) -> bool:
    return "Initiated" in upload and upload["Initiated"] < moment

"""A lake in a bucket: checksummed, conditional puts, in parts when large."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from ingest.core.errors import ConflictError, IngestError, UsageError
from ingest.lake.storage import object_keys, s3_multipart, s3_probe
from ingest.lake.storage.base import (
    ABSENT,
    ANYTHING,
    CHUNK,
    GoneError,
    Result,
    Stored,
    check_expected,
    together,
)
from ingest.lake.storage.s3_bucket import Bucket, condition
from ingest.lake.storage.s3_client import CONNECTIONS

_LONGEST_UPLOAD = timedelta(days=1)
# A job ends by reading the manifests that it has put. These bound the memory of keeping them.
_MOST_REMEMBERED, _LARGEST_REMEMBERED = 1000, 16 << 10


class S3Store:
    parallelism = CONNECTIONS

    def __init__(self, location: str) -> None:
        self.location = location
        self._bucket = Bucket(location)
        self.client = self._bucket.client
        self._quotes_etags: bool | None = None  # None until the server has been probed.
        self._remembered: dict[tuple[str, str], bytes] = {}

    def check(self) -> None:
        def tidy() -> None:
            with suppress(IngestError):  # That can wait for the next job.
                s3_multipart.clear_temporary(
                    self._bucket, before=datetime.now(UTC) - _LONGEST_UPLOAD
                )

        self._quotes_etags, _ = together(
            self, partial(s3_probe.wants_quoted_etags, self._bucket), tidy
        )

    def region(self) -> str:
        return self.client.meta.region_name

    def objects(self, folder: str) -> Iterator[Stored]:
        return self._bucket.objects(folder)

    def folders(self, folder: str) -> list[str]:
        prefix = self._bucket.prefix + folder
        pages = self.client.get_paginator("list_objects_v2")
        with self._bucket.errors(folder):
            return sorted(
                item["Prefix"].removeprefix(prefix).removesuffix("/")
                for page in pages.paginate(Bucket=self._bucket.name, Prefix=prefix, Delimiter="/")
                for item in page.get("CommonPrefixes", ())
            )

    def stat(self, key: str) -> Stored | None:
        with suppress(GoneError), self._bucket.errors(key):
            reply = self.client.head_object(**self._bucket.at(key))
            modified = reply["LastModified"].timestamp()
            return Stored(key, reply["ContentLength"], reply["ETag"], modified)
        return None

    def read(self, key: str, last: int | None = None) -> tuple[bytes, Stored] | None:
        # An empty object has no last bytes, so it is read whole.
        return (self._bucket.get(key, f"-{last}") if last else None) or self._bucket.get(key)

    def read_listed(self, stored: Stored) -> tuple[bytes, Stored] | None:
        body = self._remembered.pop((stored.key, stored.token), None)
        return (body, stored) if body else self.read(stored.key)

    def read_range(self, key: str, start: int, size: int) -> tuple[bytes, Stored] | None:
        return self._bucket.get(key, f"{start}-{start + size - 1}")

    def chunks(self, key: str) -> Iterator[bytes]:
        with self._bucket.errors(key):
            body = self.client.get_object(**self._bucket.at(key))["Body"]
            with body:
                yield from body.iter_chunks(CHUNK)

    def put(
        self, key: str, body: bytes | Path, expect: str, *, writer: str = "", durable: bool = True
    ) -> str:
        if isinstance(body, Path) and body.stat().st_size > s3_multipart.PART_SIZE:
            with s3_multipart.begun(self._bucket, key, writer) as upload:
                upload.send_file(body)
                return self._complete(upload, expect)
        content = body if isinstance(body, bytes) else body.read_bytes()
        token = self._conditionally(partial(self._bucket.put, key, content), expect)
        if key.startswith(object_keys.MANIFESTS) and len(content) <= _LARGEST_REMEMBERED:
            if len(self._remembered) >= _MOST_REMEMBERED:
                self._remembered.clear()
            self._remembered[key, token] = content
        return token

    def copy(
        self, source: Stored, key: str, expect: str, *, local: Path | None = None, writer: str = ""
    ) -> None:
        if source.size > s3_multipart.PART_SIZE:
            with s3_multipart.begun(self._bucket, key, writer) as upload:
                upload.copy_object(source)
                check_expected(source.key, self.stat(source.key), source.token)
                self._complete(upload, expect)
            return
        if expect == ANYTHING:
            # Some servers refuse the condition though it holds. The way below finds out.
            with suppress(ConflictError, UsageError), self._bucket.errors(key, ConflictError):
                self.client.copy_object(
                    **self._bucket.at(key),
                    CopySource=self._bucket.at(source.key),
                    CopySourceIfMatch=source.token,
                )
                return
        # Few servers honour a condition on the target of a copy, so the bytes pass through here.
        body, found = (local, source) if local else self.read(source.key) or (b"", None)
        check_expected(source.key, found, source.token)
        self.put(key, body, expect)

    def delete(self, key: str, expect: str) -> None:
        if expect != ANYTHING:
            # Many servers ignore a condition on a delete, so look first too.
            if not (found := self.stat(key)):
                return
            check_expected(key, found, expect)
        self._conditionally(partial(self._bucket.delete, key), expect)

    def abandon(self, writer: str) -> None:
        s3_multipart.clear_temporary(self._bucket, f"{writer}/")

    def sweep(self, before: datetime, dry_run: bool = False, spare: Collection[str] = ()) -> int:
        uploads = [
            upload
            for upload in s3_multipart.unfinished(self._bucket, "")
            if upload.began and upload.began < before and _is_ours(upload.key, spare)
        ]
        if not dry_run:
            s3_multipart.clear_temporary(self._bucket, before=before)
            for upload in uploads:
                s3_multipart.abort(self._bucket, upload.key, upload.id)
        return len(uploads)

    def _conditionally(self, send: Callable[..., Result], expect: str) -> Result:
        """Only a job's planner calls `check`. Any other process probes at its first conflict."""
        quoted = self._quotes_etags is not False
        try:
            return send(**condition(expect, quoted))
        except ConflictError:
            if expect in (ABSENT, ANYTHING):
                raise
            if self._quotes_etags is None:
                self._quotes_etags = s3_probe.wants_quoted_etags(self._bucket)
            if self._quotes_etags == quoted:
                raise
        return send(**condition(expect, self._quotes_etags))

    def _complete(self, upload: s3_multipart.Upload, expect: str) -> str:
        if expect != ANYTHING:  # For servers that ignore the condition on completion.
            check_expected(upload.key, self.stat(upload.key), expect)
        return self._conditionally(upload.complete, expect)


def _is_ours(key: str, spare: Collection[str]) -> bool:
    if any(key.startswith(f"{folder}/") for folder in spare):
        return False
    return key.startswith(object_keys.METADATA_PREFIX) or key.endswith(object_keys.PARQUET)

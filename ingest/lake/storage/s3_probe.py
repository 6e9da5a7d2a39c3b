"""Finding out how a server treats conditional puts, by trying them on an object of our own."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from ingest.core.errors import ConflictError, IngestError, TransientError, UsageError
from ingest.lake.storage import object_keys, s3_multipart
from ingest.lake.storage.base import ABSENT
from ingest.lake.storage.s3_bucket import Bucket, condition

_PROBES = f"{object_keys.TEMPORARY}probe-"
_NO_SUCH_TOKEN = f'"{"0" * 32}"'


class ProbeObject(NamedTuple):
    bucket: Bucket
    key: str
    token: str


@contextmanager
def probe_object(bucket: Bucket) -> Iterator[ProbeObject]:
    key = f"{_PROBES}{secrets.token_hex(8)}"
    try:
        yield ProbeObject(bucket, key, bucket.put(key, b""))
    finally:
        with suppress(IngestError):
            bucket.delete(key)


def wants_quoted_etags(probe: ProbeObject) -> bool:
    """Whether If-Match works as the standard says. Ceph takes an ETag only without its quotes.

    Raises UsageError if the server enforces conditions in neither form.
    """
    for quoted in (True, False):
        if _accepts(probe, probe.token, quoted) and not any(
            _accepts(probe, wrong, quoted) for wrong in (ABSENT, _NO_SUCH_TOKEN)
        ):
            return quoted
    raise UsageError(
        f"The S3 server of {probe.bucket.location} ignores or mishandles conditional puts "
        "(If-Match, If-None-Match), so a late writer could replace newer data. "
        "Use a server that honours them, or a folder."
    )


def ignores_conditions_in_parts(probe: ProbeObject, quoted: bool) -> bool:
    """False too if it cannot be told just now: this only decides a warning."""
    with suppress(ConflictError, TransientError):
        upload = s3_multipart.Upload(probe.bucket, probe.key)
        try:
            upload.send_part(1, b"probe")
            upload.complete(**condition(_NO_SUCH_TOKEN, quoted))
        except IngestError:
            with suppress(UsageError):
                s3_multipart.abort(probe.bucket, probe.key, upload.id)
            raise
        return True
    return False


def abort_old_probes(bucket: Bucket) -> None:
    for upload in s3_multipart.unfinished(bucket, _PROBES):
        s3_multipart.abort(bucket, upload.key, upload.id)


def _accepts(probe: ProbeObject, expect: str, quoted: bool) -> bool:
    try:
        probe.bucket.put(probe.key, b"", **condition(expect, quoted))
    except ConflictError:
        return False
    return True

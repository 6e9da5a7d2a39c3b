"""Finding out how a server treats conditional puts, by trying them on an object of our own."""

import secrets
from contextlib import suppress

from ingest.core.errors import ConflictError, IngestError, UsageError
from ingest.lake.storage import object_keys
from ingest.lake.storage.base import ABSENT
from ingest.lake.storage.s3_bucket import Bucket, condition

_NO_SUCH_TOKEN = f'"{"0" * 32}"'


def wants_quoted_etags(bucket: Bucket) -> bool:
    """Whether If-Match works as the standard says. Ceph takes an ETag only without its quotes.

    Raises UsageError if the server enforces conditions in neither form.
    """
    key = f"{object_keys.TEMPORARY}probe-{secrets.token_hex(8)}"

    def accepts(expect: str, quoted: bool) -> bool:
        with suppress(ConflictError):
            return bool(bucket.put(key, b"", **condition(expect, quoted)))
        return False

    try:
        token = bucket.put(key, b"")
        for quoted in (True, False):
            wrong = (accepts(expect, quoted) for expect in (ABSENT, _NO_SUCH_TOKEN))
            if accepts(token, quoted) and not any(wrong):
                return quoted
    finally:
        with suppress(IngestError):
            bucket.delete(key)
    raise UsageError(
        f"The S3 server of {bucket.location} ignores or mishandles conditional puts "
        "(If-Match, If-None-Match), so a late writer could replace newer data. "
        "Use a server that honours them, or a folder."
    )

"""The names a user gives: where a lake is, and what a dataset is called."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ingest.core.errors import UsageError
from ingest.core.paths import local_path

S3 = "s3://"

_DATASET_BYTES = 200
# Not hidden, not a Hive partition, not a glob, and not itself matched by **/*.parquet.
_SEGMENT = re.compile(r"(?![._ ])[\w .$+,()@-]+(?<![ .])(?<!\.parquet)", re.IGNORECASE)


def normalise(location: str) -> str:
    """An absolute folder or s3://bucket/prefix, spelt one way."""
    scheme, separator, rest = location.partition("://")
    if not location.strip() or not location.isprintable():
        raise UsageError(f"{location!r} is not a lake. Give a folder or s3://bucket/prefix.")
    if not separator or Path(location).drive:
        return _folder(Path(location).expanduser())
    if scheme.lower() == "file" and rest.startswith("/"):
        return _folder(Path(local_path(location)))
    if scheme.lower() != "s3":
        raise UsageError(f"A lake cannot be at {scheme}://. Give a folder or s3://bucket/prefix.")
    bucket, *prefix = rest.split("/")
    if not re.fullmatch(r"[\w.-]{1,255}", bucket, re.ASCII) or {".", ".."} & {bucket, *prefix}:
        raise UsageError(
            "An S3 lake is written s3://bucket/prefix, with no keys, port, '.' or '..' in it. "
            "Set AWS_ENDPOINT_URL for a server other than AWS."
        )
    return S3 + "/".join([bucket, *filter(None, prefix)])


def _folder(path: Path) -> str:
    """With forward slashes on Windows too, so that a key can follow."""
    return Path(os.path.realpath(path)).as_posix()


def is_within(inner: str, outer: str) -> bool:
    inner, outer = normalise(inner), normalise(outer)
    if f"{inner}/".startswith(f"{outer.rstrip('/')}/"):
        return True
    if inner.startswith(S3) or outer.startswith(S3):
        return False
    # A disk that ignores case has other spellings for the folder.
    with suppress(OSError):
        return Path(inner[: len(outer)]).samefile(outer) and f"{inner}/"[len(outer) :][:1] == "/"
    return False


def check_dataset(name: str) -> None:
    if len(name.encode(errors="replace")) > _DATASET_BYTES or not all(
        _SEGMENT.fullmatch(segment) for segment in name.split("/")
    ):
        raise UsageError(
            f"{name!r} cannot name a dataset. Use up to {_DATASET_BYTES} letters, digits, '-', '_' "
            "and '.', with '/' between folders, as in sih/rd. No folder may start with '.' or '_', "
            "or end in '.parquet'."
        )

"""A boto3 client set up for AWS and its look-alikes, and its errors turned into ours."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING

import boto3
import botocore.parsers
import botocore.session
from botocore import exceptions
from botocore.config import Config
from botocore.utils import parse_timestamp
from urllib3.exceptions import HTTPError

from ingest.errors import ConflictError, IngestError, TransientError, UsageError
from ingest.lake.storage.base import GoneError

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

CONNECTIONS = 16
READ_TIMEOUT = 60.0

_SETTINGS = "Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL."
_MAY_PASS = {"BadDigest", "ExpiredToken", "IncompleteBody", "InvalidPart", "NoSuchUpload"}
_NETWORK = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    exceptions.FlexibleChecksumError,
    botocore.parsers.ResponseParserError,
    HTTPError,
)


def connect(location: str) -> "S3Client":
    session = botocore.session.get_session()
    parsers = session.get_component("response_parser_factory")
    parsers.set_parser_defaults(timestamp_parser=_parse_time)
    config = Config(
        connect_timeout=10,
        read_timeout=READ_TIMEOUT,
        max_pool_connections=CONNECTIONS,
        retries={"mode": "standard"},
        # Every body carries Content-MD5. The newer default, a trailer, breaks several servers.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    try:
        return boto3.Session(botocore_session=session).client("s3", config=config)
    except (exceptions.BotoCoreError, ValueError) as error:
        raise UsageError(f"Cannot use the lake {location}: {error}. {_SETTINGS}") from error


@contextmanager
def translated(location: str, key: str, gone: type[IngestError] = GoneError) -> Iterator[None]:
    """`gone` is what a missing object means: to a conditional write, it is a conflict."""
    try:
        yield
    except exceptions.ClientError as error:
        raise _explain(error, location, key, gone) from error
    except _NETWORK as error:
        raise TransientError(f"The S3 server of {location} did not answer: {error}") from error
    except exceptions.BotoCoreError as error:
        raise UsageError(f"Cannot use the lake {location}: {error}. {_SETTINGS}") from error


def _explain(
    error: exceptions.ClientError, location: str, key: str, gone: type[IngestError]
) -> IngestError:
    code = error.response.get("Error", {}).get("Code", "")
    status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
    if code == "NoSuchBucket":
        return UsageError(f"The bucket of {location} does not exist. Create it, or name another.")
    if status == 404 and code not in _MAY_PASS and gone is GoneError:
        return GoneError(key)
    if status == 412 or (status == 404 and code not in _MAY_PASS):
        return ConflictError(f"{key} was changed by another writer.")
    if status == 501:
        return UsageError(
            f"The S3 server of {location} lacks something that Ingest needs, such as "
            f"conditional puts: {error}. Use another server, or a folder."
        )
    # A 409 is two conditional puts at once. Neither has lost yet, so it is worth a retry.
    if status >= 500 or status in (408, 409, 429) or code in {*_MAY_PASS, "RequestTimeout"}:
        return TransientError(f"The S3 server of {location} failed on {key}: {error}")
    return UsageError(
        f"The S3 server refused the lake {location}: {error}. {_SETTINGS} "
        "The keys need to list, get, put and delete objects, and to list and abort uploads."
    )


def _parse_time(text: str) -> datetime:
    """botocore's own parser takes most of the time of a long listing."""
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return parse_timestamp(text)

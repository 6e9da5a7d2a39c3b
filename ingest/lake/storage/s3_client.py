"""A boto3 client set up for AWS and its look-alikes, and its errors turned into ours."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, cast

import boto3
import botocore.loaders
import botocore.parsers
import botocore.session
from botocore import exceptions, handlers
from botocore.config import Config
from urllib3.exceptions import HTTPError

from ingest.core.errors import ConflictError, IngestError, TransientError, UsageError
from ingest.lake.storage.base import GoneError

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

CONNECTIONS = 16
READ_TIMEOUT = 60.0

_SETTINGS = "Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL."
_MAY_PASS = {"BadDigest", "ExpiredToken", "IncompleteBody", "InvalidPart", "NoSuchUpload"}
# These come with status 400, most of them from STS while it hands out a role's credentials.
_BUSY = {
    "IDPCommunicationError",
    "RequestLimitExceeded",
    "RequestTimeout",
    "Throttling",
    "ThrottlingException",
    "TooManyRequestsException",
}
_NETWORK = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    exceptions.FlexibleChecksumError,
    botocore.parsers.ResponseParserError,
    HTTPError,
)


# S3's description takes longer to load than a commit takes, so sessions share it.
_LOADER = botocore.loaders.create_loader()


def _session() -> boto3.Session:
    core = botocore.session.get_session()
    core.register_component("data_loader", _LOADER)
    # Asking leave to send each body would double the round trips of a put.
    core.unregister("before-call.s3", cast(Any, handlers.add_expect_header))
    # botocore itself reads only AWS_DEFAULT_REGION.
    return boto3.Session(botocore_session=core, region_name=os.environ.get("AWS_REGION") or None)


def connect(location: str) -> "S3Client":
    config = Config(
        connect_timeout=10,
        read_timeout=READ_TIMEOUT,
        max_pool_connections=5 * CONNECTIONS,  # A run makes many commits at once.
        parameter_validation=False,
        retries={"mode": "standard"},
        # Every body carries Content-MD5. The newer default, a trailer, breaks several servers.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    try:
        with translated(location, "its credentials"):
            session = _session()
            # A client made without credentials never looks for them again, so none is made.
            if session.get_credentials() is None:
                raise exceptions.NoCredentialsError
            return session.client("s3", config=config)
    except ValueError as error:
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
    except (exceptions.CredentialRetrievalError, exceptions.MetadataRetrievalError) as error:
        raise TransientError(f"The credentials for {location} did not come: {error}") from error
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
    if status >= 500 or status in (408, 409, 429) or code in _MAY_PASS | _BUSY:
        return TransientError(f"The S3 server of {location} failed on {key}: {error}")
    return UsageError(
        f"The S3 server refused the lake {location}: {error}. {_SETTINGS} "
        "The keys need to list, get, put and delete objects, and to abort uploads."
    )

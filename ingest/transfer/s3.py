"""Buckets as origins. boto3 only makes the addresses, and the HTTP transport fetches them.

So a bucket gets the same connection limit, address policy, watchdog and resume as any HTTP origin.
"""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote, unquote_plus, urlsplit
from weakref import WeakKeyDictionary
from xml.etree import ElementTree

import boto3
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, ParamValidationError

from ingest.core.errors import PermanentError, RefusedError, TransientError
from ingest.core.interfaces import Reply
from ingest.core.model import AddressPolicy, Entry, RemoteFile
from ingest.core.settings import Settings
from ingest.core.urls import path_of
from ingest.core.value import replace
from ingest.transfer.http.transport import HttpTransport
from ingest.transfer.pool import Pool
from ingest.transfer.transport import Body, RequestContext, Resume

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

MAX_ENTRIES = 1_000_000
_PAGE_ENTRIES = 1000
# A cut download asks for the same address again, maybe hours after it began.
_SIGNATURE_SECONDS = 24 * 3600
_AWS = re.compile(r"(https?)://s3([.-][a-z]{2}-[a-z-]+-\d)?\.amazonaws\.com/?", re.IGNORECASE)

Result = TypeVar("Result")
# Takes the name and the parameters of an S3 call, and gives its address.
Addresser = Callable[..., str]


class _Buckets:
    """What this process has learnt of each bucket, and the clients that make its addresses."""

    def __init__(self) -> None:
        self.regions: dict[str, str | None] = {}
        self.private: set[str] = set()
        self._clients: dict[tuple[str | None, str | None, bool], S3Client] = {}
        self._lock = threading.Lock()

    def addresser(self, bucket: str, endpoint: str | None, with_keys: bool) -> Addresser:
        def address(call: str, **parameters: Any) -> str:
            try:
                client = self._client(endpoint, self.regions.get(bucket), with_keys)
                parameters["Bucket"] = bucket
                return client.generate_presigned_url(call, parameters, _SIGNATURE_SECONDS)
            except NoCredentialsError:
                raise
            except (ParamValidationError, ValueError) as error:
                raise PermanentError(f"this is not a valid S3 address: {error}") from None
            except (BotoCoreError, ClientError) as error:
                raise TransientError(f"the AWS credentials did not come: {error}") from None

        return address

    def _client(self, endpoint: str | None, region: str | None, with_keys: bool) -> "S3Client":
        with self._lock:
            if (endpoint, region, with_keys) not in self._clients:
                session = boto3.Session(region_name=region or os.environ.get("AWS_REGION") or None)
                # A client made without credentials never looks for them again.
                if with_keys and session.get_credentials() is None:
                    raise NoCredentialsError
                config = Config(signature_version="s3v4" if with_keys else UNSIGNED)
                client = session.client("s3", endpoint_url=endpoint, config=config)
                # An endpoint that is named is used as it is, and AWS's serve one region each.
                if region and (aws := _AWS.fullmatch(client.meta.endpoint_url)):
                    regional = f"{aws[1]}://s3.{region}.amazonaws.com"
                    client = session.client("s3", endpoint_url=regional, config=config)
                self._clients[endpoint, region, with_keys] = client
            return self._clients[endpoint, region, with_keys]


# A transport lasts for one request, and its pool for as long as the worker.
_buckets: WeakKeyDictionary[Pool, _Buckets] = WeakKeyDictionary()


class S3Transport:
    def __init__(self, settings: Settings, pool: Pool) -> None:
        self._endpoint = settings.s3_source_url
        self._http = HttpTransport(settings, pool)
        self._buckets = _buckets.setdefault(pool, _Buckets())

    def check_access(self, url: str, policy: AddressPolicy) -> None:
        """Any policy can be kept: under `public_only`, no request is signed."""

    def stat(self, file: RemoteFile, context: RequestContext) -> RemoteFile:
        def stat(address: Addresser) -> RemoteFile:
            found = self._http.stat(_addressed(file, address), context)
            return replace(found, signed_url=None)

        return self._with_access(file.url, context, stat)

    @contextmanager
    def open(
        self, file: RemoteFile, context: RequestContext, resume: Resume | None = None
    ) -> Iterator[Body]:
        with ExitStack() as reply:

            def open_object(address: Addresser) -> Body:
                return reply.enter_context(self._http.open(_addressed(file, address), context))

            yield self._with_access(file.url, context, open_object)

    def list_folder(self, url: str, context: RequestContext) -> list[Entry]:
        prefix = _key_of(url)
        if prefix and not prefix.endswith("/"):
            prefix += "/"
        entries = self._with_access(url, context, lambda by: self._list(by, url, prefix, context))
        if prefix and not entries:
            raise RefusedError("the bucket has no object in this folder.")
        # Consoles mark a folder with an empty object that has the folder's own name.
        return [entry for entry in entries if entry.name]

    def _list(
        self, address: Addresser, url: str, prefix: str, context: RequestContext
    ) -> list[Entry]:
        query = {
            "Prefix": prefix,
            "Delimiter": "/",
            "EncodingType": "url",
            "MaxKeys": _PAGE_ENTRIES,
        }
        entries: dict[str, Entry] = {}
        tokens: set[str] = set()
        while len(entries) + len(tokens) <= MAX_ENTRIES:
            page = _page_of(self._http.get(address("list_objects_v2", **query), context))
            entries |= {entry.url: entry for entry in _entries(page, _bucket_of(url), prefix)}
            if page.findtext("{*}IsTruncated") != "true":
                return list(entries.values())
            token = page.findtext("{*}NextContinuationToken")
            if not token or token in tokens:
                raise TransientError("the listing has more pages, but does not lead to them.")
            tokens.add(token)
            query["ContinuationToken"] = token
        raise PermanentError(f"the folder has over {MAX_ENTRIES:,} objects. Name a smaller one.")

    def _with_access(
        self, url: str, context: RequestContext, request: Callable[[Addresser], Result]
    ) -> Result:
        """Ask with no keys first, since the worker's may be those of another store."""
        bucket, buckets = _bucket_of(url), self._buckets
        anonymous = buckets.addresser(bucket, self._endpoint, with_keys=False)
        if bucket not in buckets.regions:
            # AWS names a bucket's region in every reply, even in a refusal.
            reply = self._http.get(anonymous("list_objects_v2", MaxKeys=1), context)
            region = reply.headers.get("x-amz-bucket-region", "")
            buckets.regions[bucket] = region if re.fullmatch("[a-z0-9-]+", region) else None
        signed = buckets.addresser(bucket, self._endpoint, with_keys=True)
        may_sign = not context.policy.public_only
        if may_sign and bucket in buckets.private:
            with suppress(PermanentError, RefusedError):
                return request(signed)
        try:
            return request(anonymous)
        except (PermanentError, RefusedError) as refusal:
            if not may_sign:
                raise type(refusal)(f"{refusal} An API job never uses the worker's keys.") from None
            try:
                result = request(signed)
            except NoCredentialsError:
                raise type(refusal)(f"{refusal} If it is private, set the AWS keys.") from None
        buckets.private.add(bucket)
        return result


def _bucket_of(url: str) -> str:
    return urlsplit(url).netloc


def _key_of(url: str) -> str:
    key = path_of(url)[1:].decode(errors="replace")
    if {".", ".."} & set(key.split("/")):  # HTTP would take it for the address of another object.
        raise PermanentError("an object with . or .. in its path cannot be fetched.")
    return key


def _addressed(file: RemoteFile, address: Addresser) -> RemoteFile:
    return replace(file, signed_url=address("get_object", Key=_key_of(file.url)))


def _page_of(reply: Reply) -> ElementTree.Element:
    try:
        page = ElementTree.fromstring(reply.body)
    except ElementTree.ParseError:
        page = ElementTree.Element("none")
    code = page.findtext("{*}Code", "")[:80]
    if code == "NoSuchBucket":
        raise PermanentError("there is no such bucket. Check its name and INGEST_S3_SOURCE_URL.")
    if reply.status != 200:
        raise RefusedError(f"the bucket refused to be listed (HTTP {reply.status} {code}).")
    if page.findtext("{*}IsTruncated") not in ("true", "false"):
        raise TransientError("the reply is not a whole listing of a bucket.")
    return page


def _entries(page: ElementTree.Element, bucket: str, prefix: str) -> Iterator[Entry]:
    decode = unquote_plus if page.findtext("{*}EncodingType") == "url" else str
    root = f"s3://{bucket}/"
    for folder in page.iterfind("{*}CommonPrefixes/{*}Prefix"):
        # In `a//b` a folder has no name. Its slash stands for one, or it would be `a` again.
        name = decode(folder.text or "").removeprefix(prefix)[:-1] or "/"
        yield Entry(root + quote(prefix) + quote(name, safe=""), name, True, None, None, None)
    for item in page.iterfind("{*}Contents"):
        key, etag, size, time = (
            item.findtext(f"{{*}}{tag}", "") for tag in ("Key", "ETag", "Size", "LastModified")
        )
        try:
            facts = int(size), f"{etag} {time}", datetime.fromisoformat(time)
        except ValueError:
            raise TransientError("the bucket's listing has an invalid size or time.") from None
        yield Entry(root + quote(decode(key)), decode(key).removeprefix(prefix), False, *facts)

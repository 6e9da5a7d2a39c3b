"""Going on with a cut reply, in the same attempt, by asking for the rest of the same version."""

import re
from collections.abc import Callable, Iterator, Mapping
from time import monotonic

import httpx

from ingest.core.errors import PermanentError, TransientError
from ingest.transfer.http.session import announced_length
from ingest.transfer.http.status import parse_date, raise_if_transient

MAX_RESUMES = 1000
_SPAN = re.compile(r"bytes ([0-9]{1,19})-[0-9]{1,19}/([0-9]{1,19})")

Get = Callable[[Mapping[str, str]], httpx.Response]


def read_resuming(first: httpx.Response, get: Get, min_speed: float) -> Iterator[bytes]:
    """The body of `first`. `get(headers)` closes the last reply, and asks for the file again."""
    validator = _strong_validator(first)
    if validator is None:
        yield from first.iter_raw()
        return
    response, size, received, resumes = first, announced_length(first), 0, 0
    while True:
        start, began = received, monotonic()
        try:
            for chunk in response.iter_raw():
                received += len(chunk)
                yield chunk
            if size in (None, received):
                return
            # A server may send less than the range that was asked for.
            raise TransientError(f"transfer ended at {received:,} of {size:,} bytes.")
        except TransientError as cut:
            has_advanced = received - start > min_speed * (monotonic() - began)
            if not has_advanced or resumes >= MAX_RESUMES or (size and received >= size):
                raise
            resumes += 1
            try:
                response = get({"Range": f"bytes={received}-", "If-Range": validator})
            except PermanentError:  # Such as a link that works once. A new attempt may do better.
                raise cut from None
            raise_if_transient(response)
            if (size := _size_if_rest(response, first, received, size)) is None:
                raise TransientError(
                    f"{cut} The origin did not send the rest of the same file."
                ) from None


def _strong_validator(response: httpx.Response) -> str | None:
    """What names these very bytes in `If-Range`, if the server offers ranges of them."""
    headers = response.headers
    offers_ranges = "bytes" in headers.get("Accept-Ranges", "").lower()
    if response.status_code != 200 or not offers_ranges or "Content-Range" in headers:
        return None
    # A server that compresses as it sends may not give the same bytes twice.
    if _is_encoded(response):
        return None
    modified, now = (parse_date(headers.get(name, "")) for name in ("Last-Modified", "Date"))
    # The file may change again within this second, and most ETags are made from that time.
    if modified and modified == now:
        return None
    etag: str | None = headers.get("ETag")
    if etag is not None:
        return etag if re.fullmatch(r"(?!W/)[!-~]+", etag) else None
    date: str = headers.get("Last-Modified", "")
    return date if modified and now and modified < now and date.isascii() else None


def _size_if_rest(
    response: httpx.Response, first: httpx.Response, start: int, size: int | None
) -> int | None:
    """The file's size, if this reply goes on from `start`. Some servers ignore `If-Range`."""
    span = _SPAN.fullmatch(response.headers.get("Content-Range", ""))
    if response.status_code != 206 or not span or _is_encoded(response):
        return None
    name = "ETag" if "ETag" in first.headers else "Last-Modified"
    # A validator holds for one address only, and a redirect may now lead elsewhere.
    is_same = response.url.path == first.url.path and (
        response.headers.get(name) == first.headers[name]
    )
    total = int(span[2])
    return total if is_same and int(span[1]) == start and size in (None, total) else None


def _is_encoded(response: httpx.Response) -> bool:
    return bool(re.search("gzip|deflate", response.headers.get("Content-Encoding", "").lower()))

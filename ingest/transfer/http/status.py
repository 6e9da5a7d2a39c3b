"""What each HTTP status gets: a retry, and how soon, or an error with its remedy."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx

from ingest.core.errors import PermanentError, TransientError
from ingest.core.interfaces import AbsentError

_REMEDIES = {
    401: "Put a login for that host in the worker's .netrc, or check the portal's token.",
    403: "The origin denies access to it. If a browser can fetch it, set INGEST_USER_AGENT.",
    404: "Check the address; the file may have been removed.",
    407: "Put the proxy's login in its variable, as http://NAME:PASSWORD@HOST:PORT.",
}


def demand_success(response: httpx.Response) -> None:
    raise_if_transient(response)
    if response.status_code not in (200, 203, 206):
        kind = AbsentError if _means_absent(response) else PermanentError
        raise kind(f"{_status(response)} {_REMEDIES.get(response.status_code, '')}".strip())


def raise_if_transient(response: httpx.Response) -> None:
    # 202: the file is still being prepared.
    if response.status_code >= 500 or response.status_code in (202, 408, 425, 429):
        raise TransientError(_status(response), _retry_after(response.headers))


def _means_absent(response: httpx.Response) -> bool:
    """A bucket that we may not list answers 403 for a key that it lacks."""
    is_bucket = "x-amz-request-id" in response.headers
    return response.status_code in (404, 410) or (response.status_code == 403 and is_bucket)


def _status(response: httpx.Response) -> str:
    status = f"{response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}"
    return f"{response.url.netloc.decode()} answered HTTP {status.strip()}."


def _retry_after(headers: httpx.Headers) -> float | None:
    text = headers.get("Retry-After", "").strip()
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", text):
        return float(text)
    if (when := parse_date(text)) is None:
        return None
    # The server's own Date, so that a difference between our clocks does not count.
    now = parse_date(headers.get("Date", "")) or datetime.now(UTC)
    return max(0.0, (when - now).total_seconds())


def parse_date(text: str) -> datetime | None:
    try:
        time = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)

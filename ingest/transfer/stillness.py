"""Waiting to see that a file which changed seconds ago is not still being written.

A size proves only that we have what the origin had at that moment.
"""

from dataclasses import replace
from datetime import UTC, datetime
from time import monotonic

from ingest.core.errors import PermanentError, TransientError
from ingest.core.findings import Finding, doubt
from ingest.core.model import RemoteFile
from ingest.core.urls import scheme_of
from ingest.transfer.transport import Body, RequestContext, Transport, pause

# A file that goes on changing for this many still times is held.
_PATIENCE = 10
# A time further ahead than this is wrong, or of another zone. It says nothing of a change.
_MOST_SKEW = 300


def age_of(modified: datetime | None, now: datetime | None = None) -> float | None:
    """The least that a file's age can be, in seconds. A time may have lost its fraction."""
    if modified is None:
        return None
    age = ((now or datetime.now(UTC)) - modified).total_seconds()
    return age if modified.microsecond else age - 1


def is_fresh(body: Body, still_seconds: float) -> bool:
    return bool(still_seconds) and body.age is not None and -_MOST_SKEW < body.age < still_seconds


def await_stillness(
    transport: Transport, file: RemoteFile, body: Body, context: RequestContext, seconds: float
) -> Finding | None:
    """None if the body is the file as it stays. TransientError once it has settled as another."""
    first = last = _state(file, body.size, body.modified)
    context = replace(context, bypass_caches=True)
    deadline, wait = monotonic() + _PATIENCE * seconds, seconds - max(body.age or 0, 0)
    while monotonic() < deadline:
        pause(wait, context.on_wait)
        try:
            found = transport.stat(file, context)
        except PermanentError:  # A link may be good only once.
            if scheme_of(file.url).startswith("http") and last == first:
                return None
            raise
        now = _state(file, found.size, found.modified)
        if now == first or found.size is None:
            return None
        if now == last:
            raise TransientError("it was still being written, and has now settled.", retry_after=0)
        last, wait = now, seconds
    cause = f"It went on changing at the origin for {_PATIENCE * seconds:g} s, so it may be a part."
    return doubt("still-uploading", cause, "Run again when its upload has ended.")


def _state(file: RemoteFile, size: int | None, modified: datetime | None) -> object:
    """A reply that is made on request has a new time whenever it is asked for."""
    return size if scheme_of(file.url).startswith("http") else (size, modified)

"""Waiting to see that a file which changed seconds ago is not still being written.

A size proves only that we have what the origin had at that moment.
"""

from dataclasses import replace
from datetime import UTC, datetime
from time import monotonic

from ingest.core.errors import PermanentError, TransientError
from ingest.core.findings import Finding, doubt
from ingest.core.model import RemoteFile
from ingest.core.urls import origin_of, scheme_of
from ingest.transfer.transport import Body, RequestContext, Transport, pause

# A file that goes on changing for this many still times is held.
_MOST_WAITS = 10
# A time further ahead than this is wrong, or of another zone. It says nothing of a change.
_MOST_SKEW = 300
_WIDEST_ZONE = 15 * 3600
# What is known of a server's clock is forgotten after this long, since it may be set back.
_CLOCK_SECONDS = 600

# By origin: the latest time that its files have shown, and when we saw it.
_clocks: dict[str, tuple[float, float]] = {}


def age_of(modified: datetime | None, now: datetime | None = None) -> float | None:
    """The least that a file's age can be, in seconds. A time may have lost its fraction."""
    if modified is None:
        return None
    age = ((now or datetime.now(UTC)) - modified).total_seconds()
    return age if modified.microsecond else age - 1


def age_at_server(url: str, modified: datetime | None) -> float | None:
    """As `age_of`, for a server that does not tell its time, and may be hours from ours.

    Its clock has at least passed the time of its newest file. So that file is waited for, and
    the older ones are not.
    """
    by_our_clock = age_of(modified)
    if modified is None or by_our_clock is None or abs(by_our_clock) > _WIDEST_ZONE:
        return by_our_clock
    origin, time, now = origin_of(url), modified.timestamp(), monotonic()
    latest, seen = _clocks.get(origin, (time, now))
    if time >= latest + (now - seen) or now - seen > _CLOCK_SECONDS:
        latest, seen = time, now
    _clocks[origin] = latest, seen
    age = latest + (now - seen) - time - 1
    return min(age, by_our_clock) if by_our_clock > -_MOST_SKEW else age


def seconds_to_wait(file: RemoteFile, body: Body, still_seconds: float) -> float:
    """How long the file must stay as it was opened. One that has outgrown its listing is fresh."""
    if body.age is None:
        return 0
    if file.size not in (None, body.size):
        return still_seconds
    return max(still_seconds - max(body.age, 0), 0) if body.age > -_MOST_SKEW else 0


def await_stillness(
    transport: Transport,
    file: RemoteFile,
    body: Body,
    context: RequestContext,
    wait: float,
    seconds: float,
) -> Finding | None:
    """None if the body is the file as it stays. TransientError once it has settled as another.

    It looks after `wait`, and then every `seconds`.
    """
    first = last = _state(file, body.size, body.modified)
    context = replace(context, bypass_caches=True)
    longest = _MOST_WAITS * seconds
    deadline = monotonic() + longest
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
    cause = f"It went on changing at the origin for {longest:g} s, so it may be a part."
    return doubt("still-uploading", cause, "Run again when its upload has ended.")


def _state(file: RemoteFile, size: int | None, modified: datetime | None) -> object:
    """A reply that is made on request has a new time whenever it is asked for."""
    return size if scheme_of(file.url).startswith("http") else (size, modified)

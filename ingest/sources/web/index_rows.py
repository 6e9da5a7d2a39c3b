"""The time and size that nginx and Apache show beside a name, as a sign that it has not changed.

The time has no seconds and no zone, and the size may be rounded. So a row never says that a file
has changed: it only spares the request that would ask.
"""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import NamedTuple

from ingest.core.model import FetchedFile, RemoteFile

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_ROW = re.compile(
    rf"(?:(\d{{4}}-\d\d-\d\d)|(\d\d)-({'|'.join(_MONTHS)})-(\d{{4}})) (\d\d:\d\d)(?::\d\d)? \S+"
)
# Every zone is a whole number of steps from UTC.
_ZONE_STEP = timedelta(minutes=15)
_WIDEST_ZONE = timedelta(hours=15)
_MINUTE = timedelta(minutes=1)


class Row(NamedTuple):
    text: str
    time: datetime


def read_row(text: str) -> Row | None:
    if not (found := _ROW.match(text)):
        return None
    day = found[1] or f"{found[4]}-{_MONTHS.index(found[3]) + 1:02}-{found[2]}"
    with suppress(ValueError):
        return Row(found[0], datetime.fromisoformat(f"{day} {found[5]}"))
    return None


@lru_cache
def is_settled(minute: datetime, date_header: str) -> bool:
    """Whether a row's minute is over on the server's clock, so that a change would show."""
    try:
        now = parsedate_to_datetime(date_header)
    except (ValueError, OverflowError):
        return False
    return not any(_is_in_minute(now + step * _MINUTE, minute) for step in (-1, 0, 1))


def has_same_row(listed: RemoteFile, stored: FetchedFile) -> bool:
    if not (listed.index_row and listed.modified and stored.modified):
        return False
    # A cache may have given us older bytes than those which the stored row was about.
    return listed.index_row == stored.index_row and _is_in_minute(stored.modified, listed.modified)


def _is_in_minute(moment: datetime, minute: datetime) -> bool:
    """Whether, in some zone, a moment in UTC falls within this minute."""
    shift = moment.replace(tzinfo=None) - minute
    return abs(shift) < _WIDEST_ZONE and shift % _ZONE_STEP < _MINUTE

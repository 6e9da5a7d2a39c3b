"""A mirror's schedule: an interval or a cron expression, and when it is next due."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from ingest.core.errors import UsageError

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_FORMS = 'Write five cron fields, as in "0 3 * * *", or an interval, as in "every 15m".'
_FIELDS = (
    ("minute", 0, 59),
    ("hour", 0, 23),
    ("day of the month", 1, 31),
    ("month", 1, 12),
    ("day of the week", 0, 7),
)
_LONGEST_CLOCK_CHANGE = timedelta(hours=2)


def parse_duration(text: str) -> timedelta:
    found = re.fullmatch(r"(\d{1,6}) ?([smhd])", text.strip().lower())
    if not found or not int(found[1]):
        raise UsageError(
            f'Cannot read {text!r}. Write a number above zero and s, m, h or d, as in "45d".'
        )
    return timedelta(seconds=int(found[1]) * _SECONDS[found[2]])


def parse_schedule(text: str) -> timedelta | str:
    """An interval, or the cron expression as cronsim reads it."""
    if interval := re.fullmatch(r"every +((\d{1,6}) ?[smhd])", text.strip().lower()):
        if not int(interval[2]):
            raise UsageError("An interval cannot be zero.")
        return parse_duration(interval[1])
    fields = text.split()
    if len(fields) != len(_FIELDS):
        raise UsageError(f"Cannot read {text!r}. {_FORMS}")
    cron = " ".join(_in_numbers(field, *kind) for field, kind in zip(fields, _FIELDS, strict=True))
    if not fields[2].startswith("*") and not fields[4].startswith("*"):
        # cron would run on either day, and Celery only on a day that is both.
        raise UsageError(f"{text!r} sets both a day of the month and of the week. Keep one.")
    try:
        next(CronSim(cron, datetime.now(UTC)))
    except (CronSimError, StopIteration):
        raise UsageError(f"{text!r} names a day that never comes.") from None
    return cron


def _in_numbers(field: str, what: str, low: int, high: int) -> str:
    """Celery's parser also reads whole names, and ranges that wrap around, such as `fri-mon`."""
    from celery.schedules import ParseException, crontab_parser

    try:
        numbers = crontab_parser(high - low + 1, low).parse(field)
    except (ValueError, ParseException):
        numbers = set()
    if not numbers or not re.fullmatch(r"((\*|\w+-\w+)(/\d+)?,|\w+,)+", f"{field},"):
        raise UsageError(f"{field!r} is not a valid {what} ({low} to {high}). {_FORMS}")
    # A leading star stays, since it tells cron that both kinds of day must match.
    star = re.findall(r"^\*[^,]*", field)
    return ",".join([*star, *map(str, sorted(numbers))])


def first_run(schedule: str, timezone: str, now: datetime) -> datetime:
    """A new interval starts at once."""
    is_interval = isinstance(parse_schedule(schedule), timedelta)
    return now if is_interval else next_run(schedule, timezone, now)


def next_run(schedule: str, timezone: str, after: datetime) -> datetime:
    """A time that the clocks skip comes an hour late, and one that they repeat comes once."""
    parsed, zone = parse_schedule(schedule), ZoneInfo(timezone)
    if isinstance(parsed, timedelta):
        return after + parsed
    local = after.astimezone(zone)
    # Given a field for the seconds, cronsim follows real time, through the repeated hour too.
    in_real_time = CronSim(f"0 {parsed}", local)
    if len(in_real_time.hours) == 24:
        return next(in_real_time).astimezone(UTC)
    on_the_clock = CronSim(parsed, local.replace(tzinfo=None, fold=0) - _LONGEST_CLOCK_CHANGE)
    moments = (each.replace(tzinfo=zone).astimezone(UTC) for each in on_the_clock)
    return next(moment for moment in moments if moment > after)

"""A mirror's schedule: an interval or a cron expression, and when it is next due."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from ingest.core.errors import UsageError

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_FORMS = 'Write five cron fields, as in "0 3 * * *", or an interval, as in "every 15m".'
# Each field's lowest and highest number.
_RANGES = ((0, 59), (0, 23), (1, 31), (1, 12), (0, 6))
_DAYS = "sun mon tue wed thu fri sat"
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_NUMBERS = {
    **{name: number for number, name in enumerate(_DAYS.split())},
    **{name: number for number, name in enumerate(_MONTHS.split(), 1)},
}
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
    if len(fields) != len(_RANGES):
        raise UsageError(f"Cannot read {text!r}. {_FORMS}")
    cron = " ".join(_plain(field, *ends) for field, ends in zip(fields, _RANGES, strict=True))
    if not fields[2].startswith("*") and not fields[4].startswith("*"):
        # cron would run on either day, and Celery only on a day that is both.
        raise UsageError(f"{text!r} sets both a day of the month and of the week. Keep one.")
    try:
        next(CronSim(cron, datetime.now(UTC)))
    except (CronSimError, StopIteration) as error:
        cause = str(error) or "That day never comes"
        raise UsageError(f"{cause} in {text!r}. {_FORMS}") from None
    return cron


def _plain(field: str, low: int, high: int) -> str:
    """Stored configs may have whole names, and ranges that wrap around, such as `friday-monday`."""

    def unwrapped(found: re.Match[str]) -> str:
        first, last = (int(_NUMBERS.get(end, end)) for end in found.group(1, 2))
        numbers = [*range(first, max(first, high) + 1), *range(low, last + 1)]
        return found[0] if first <= last else ",".join(map(str, numbers[:: int(found[3] or 1)]))

    end = rf"(\d+|{'|'.join(_NUMBERS)})"
    short = re.sub(r"(?<=[a-z]{3})[a-z]+", "", field.lower())
    return re.sub(rf"(?<![^,]){end}-{end}(?:/([1-9]\d*))?(?![^,])", unwrapped, short)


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

"""Dates, weeks, ages and numbers from one cell's text. What is unknown or partial gives None."""

import re
from collections.abc import Collection, Sequence
from datetime import date, timedelta
from functools import cache

from ingest.decoding.catalogue import AgeRule

# A column that is a date in some files and text in others shows its dates in this form.
ISO = "YYYY-MM-DD"
_DATE_PARTS = {"YYYY": "year", "YY": "year", "MM": "month", "DD": "day"}
# Outside these are fillers, such as 01/01/9000, and slips of the hand.
_YEARS = range(1850, 2100)
_OLDEST = 130
_PER_YEAR = {"minutes": 525_600, "hours": 8_760, "days": 365, "months": 12, "years": 1}


def is_digits(text: str) -> bool:
    return text.isascii() and text.isdigit()


def parse_date(text: str, formats: Sequence[str], file_year: int) -> date | None:
    """A year of two digits is the last such year that is not after the file's."""
    for form in (*formats, ISO):
        if found := _date_pattern(form).fullmatch(text):
            year = int(found["year"])
            if len(found["year"]) == 2:
                year = file_year - (file_year - year) % 100
            try:
                return (
                    date(year, int(found["month"]), int(found["day"])) if year in _YEARS else None
                )
            except ValueError:
                return None
    return None


def days_written(form: str, years: Collection[int]) -> list[str]:
    pattern = form.replace("YYYY", "%Y").replace("MM", "%m").replace("DD", "%d")
    days = (date(year, 1, 1) + timedelta(day) for year in years for day in range(366))
    return [day.strftime(pattern) for day in days]


@cache
def _date_pattern(form: str) -> re.Pattern[str]:
    def digits(part: re.Match[str]) -> str:
        return f"(?P<{_DATE_PARTS[part[0]]}>[0-9]{{{len(part[0])}}})"

    return re.compile(re.sub("|".join(_DATE_PARTS), digits, form))


def epidemiological_week(day: date) -> tuple[int, int]:
    """The year and the week. A week starts on Sunday and belongs to the year of its Wednesday."""
    wednesday = day + timedelta(days=3 - day.isoweekday() % 7)
    return wednesday.year, (wednesday.timetuple().tm_yday - 1) // 7 + 1


def age_in_years(cells: Sequence[str], rule: AgeRule) -> int | None:
    if not all(cells):
        return None
    text = "".join(cells).zfill(rule.digits)
    unit, amount = (rule.units.get(text[0]), text[1:]) if rule.units else ("years", text)
    if not unit or not is_digits(amount) or (is_digits(text) and int(text) in rule.unknown):
        return None
    if (unit, int(amount)) == ("months", 12):  # SIH gives this to the days before a first birthday.
        return 0
    years = 100 + int(amount) if unit == "past 100" else int(amount) // _PER_YEAR[unit]
    return years if years <= _OLDEST else None


def number(text: str, unknown: Collection[int]) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,9}", text) and int(text) not in unknown else None

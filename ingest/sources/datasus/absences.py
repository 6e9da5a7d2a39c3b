"""What a DATASUS source asks for and the origin does not have."""

from collections.abc import Collection
from datetime import date

from ingest.sources.datasus.catalogue import STATES
from ingest.sources.datasus.names import Period, Slice
from ingest.sources.datasus.query import Query

# How long after its end a period may take to be published at all.
_DELAY_MONTHS = {"month": 3, "year": 12}


def absent(
    query: Query, offered: Collection[Slice], periods: Collection[Period], today: date
) -> list[str]:
    """Names such as `SP 2021`. `periods` are those that the origin has, for any state.

    What the filters leave open is not asked for one by one: with no `state`, a period is absent
    only if no state has it, and with no `year`, only a state that has nothing is absent.
    """
    places = [] if query.group.national or query.places == STATES.keys() else sorted(query.places)
    if not query.years:
        return sorted(set(places) - {each.place for each in offered})
    found = {(each.place if places else "", each.year, each.month or 0) for each in offered}
    years_found = {(place, year) for place, year, _ in found}
    due = _due(query, periods, today)
    names = []
    for place in places or [""]:
        for year, month in due:
            if (place, year, month) not in found:
                is_one_month = month and (query.months or (place, year) in years_found)
                names.append(f"{place} {year}{f'-{month:02}' if is_one_month else ''}".strip())
    return list(dict.fromkeys(names))


def _due(query: Query, periods: Collection[Period], today: date) -> list[Period]:
    """The periods asked for, less those still to come and those past an open range's real end."""
    first, last = max(min(periods), query.first_period), max(periods)
    listed_years = {year for year, _ in periods}
    monthly = query.group.monthly
    delay = _DELAY_MONTHS["month" if monthly else "year"]
    due = []
    for year in sorted(query.years):
        is_named = year in query.named_years and (query.months or year not in listed_years)
        for month in sorted(query.months or range(1, 13)) if monthly else [0]:
            months_since_end = (today.year - year) * 12 + today.month - (month or 12) - 1
            if months_since_end < 0:
                continue
            if first <= (year, month) <= last or (is_named and months_since_end >= delay):
                due.append((year, month))
    return due

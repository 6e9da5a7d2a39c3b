"""Periods, days and epidemiological weeks, and which of them a condition asks for."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date, timedelta
from itertools import groupby
from typing import Any, NamedTuple

from ingest.analysis import derived
from ingest.analysis.columns import Columns
from ingest.analysis.conditions import Term, all_of, within
from ingest.analysis.session import Session
from ingest.lake.query.duckdb_view import literal

# A year and a month. The month is 0 where a file holds a year.
Period = tuple[int, int]

# A condition that holds in either of these years is open on that side.
_FIRST_YEAR, _LAST_YEAR = 1900, 2099
_WEEK = 7


class Dated(NamedTuple):
    """The periods of the days that a condition allows.

    `asked` leaves out those that only an epidemiological week reaches into.
    """

    touched: set[Period]
    asked: set[Period]


def days_sql(columns: Columns, first: date, last: date) -> tuple[str, list[str]]:
    """A table of days with every date column that the dataset has, and the names of those."""
    year, week = derived.week_parts("_day")
    values = {"week": derived.week("_day")}
    values |= {"event_date": "_day", "epi_year": year, "epi_week": week}
    values |= {"onset_date": "_day", "onset_year": year, "onset_week": week}
    values = {name: sql for name, sql in values.items() if name in columns.all and columns.day}
    for column in columns.all.values():
        if column.instead == "year" and column.type.startswith("date"):
            values[column.name] = "_day"
    days = f"SELECT DATE '{first}' + range::INTEGER AS _day FROM range({(last - first).days + 1})"
    added = "".join(f", {sql} AS {columns.all[name].quoted}" for name, sql in values.items())
    parts = "_day, year(_day)::INTEGER AS year, month(_day)::INTEGER AS month"
    return f"(SELECT {parts}{added} FROM ({days}))", list(values)


def dated(session: Session, columns: Columns, terms: Sequence[Term]) -> Dated | None:
    """None unless a term is about dates alone."""
    days, names = days_sql(columns, date(_FIRST_YEAR, 1, 1), date(_LAST_YEAR, 12, 31))
    if not (terms := within(terms, names)):
        return None
    month = "month" if "month" in columns.partitions else "0"
    rows = session.rows(
        f"SELECT year, {month}, count(*) FROM {days} WHERE {all_of(terms)} GROUP BY 1, 2"
    )
    touched = {(year, month) for year, month, _ in rows}
    return Dated(touched, {(year, month) for year, month, n in rows if n >= _WEEK} or touched)


def passing(
    session: Session, terms: Sequence[Term], is_monthly: bool, states: Collection[str | None]
) -> set[Period]:
    """Every period that terms on the partitions allow, in any of these states."""
    listed = ", ".join(literal(state or "") for state in states) or "NULL::VARCHAR"
    months = "range(1, 13)" if is_monthly else "range(1)"
    terms = [term for term in terms if states or "state" not in term.names]
    return set(
        session.rows(
            f"SELECT DISTINCT year, month FROM range({_FIRST_YEAR}, {_LAST_YEAR + 1}) AS y(year), "
            f"{months} AS m(month), unnest([{listed}]) AS s(state) WHERE {all_of(terms)}"
        )
    )


def named(allowed: set[Period], known: set[Period]) -> set[Period]:
    """Of the periods that a condition allows, those that it names.

    An open end stops where the lake does, and a condition with two open ends names none.
    """
    if not allowed:
        return set()
    first, last = min(allowed), max(allowed)
    has_no_start, has_no_end = first[0] == _FIRST_YEAR, last[0] == _LAST_YEAR
    if has_no_start and has_no_end:
        return set()
    first = min(last, *known) if has_no_start else first
    last = max(first, *known) if has_no_end else last
    return {period for period in allowed if first <= period <= last}


def week_start(year: int, week: int) -> date:
    fourth = date(year, 1, 4)
    return fourth + timedelta(days=_WEEK * (week - 1) - fourth.isoweekday() % _WEEK)


def days_of(cell: Mapping[str, Any]) -> tuple[date, date] | None:
    """The first and last day of a cell, if its date columns tell."""
    if days := [value for value in cell.values() if isinstance(value, date)]:
        return days[0], days[0]
    pairs = [(cell.get(f"{kind}_year"), cell.get(f"{kind}_week")) for kind in ("onset", "epi")]
    for year, week in [divmod(int(cell["week"]), 100)] if cell.get("week") else pairs:
        if year:
            end = week_start(year, week + 1) if week else week_start(year + 1, 1)
            return week_start(year, week or 1), end - timedelta(days=1)
    return None


def periods_of(first: date, last: date, is_monthly: bool, more_months: int = 0) -> set[Period]:
    if not is_monthly:
        return {(year, 0) for year in range(first.year, last.year + 1)}
    start, end = _number((first.year, first.month)), _number((last.year, last.month))
    return {_month(number) for number in range(start, end + more_months + 1)}


def gaps(periods: Collection[Period]) -> set[Period]:
    """Those between the first and the last that are not among them."""
    if not all(isinstance(year, int) and year and isinstance(m, int) for year, m in periods):
        return set()
    first, last = min(periods), max(periods)
    between = range(_number(first), _number(last)) if bool(first[1]) == bool(last[1]) else ()
    return {_month(number) if first[1] else (number, 0) for number in between} - set(periods)


def spans(periods: Collection[Period]) -> list[str]:
    """Such as 2019..2022, or 2022-01..2022-03."""
    runs = groupby(enumerate(sorted(periods)), lambda pair: _number(pair[1]) - pair[0])
    texts = ([f"{y}-{m:02}" if m else str(y) for _, (y, m) in run] for _, run in runs)
    return [run[0] if len(run) == 1 else f"{run[0]}..{run[-1]}" for run in texts]


def _number(period: Period) -> int:
    year, month = period
    return year * 12 + month - 1 if month else year


def _month(number: int) -> Period:
    return number // 12, number % 12 + 1

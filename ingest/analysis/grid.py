"""The cells that a table must have even where nothing happened: its places, periods and ages."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta

import pyarrow as pa

from ingest.analysis import calendar, places
from ingest.analysis.conditions import all_of, within
from ingest.analysis.events import Events
from ingest.analysis.session import Session


def axes(
    session: Session, events: Events, keys: Sequence[int], people: Sequence[int]
) -> Iterator[tuple[list[int], str]]:
    """Some of the keys, by number, and SQL for their values. The cells are every combination.

    `people` are the keys whose values the table `_people` lists in full.
    """
    named = {events.keys[number].name: number for number in keys}
    roles = {name: events.keys[number].role for name, number in named.items()}

    for name, number in list(named.items()):
        if roles[name] in ("date", "period"):
            # Where no event has a date, no period is known to be empty.
            query = f"SELECT count(*) > 0 AND count(k{number}) = 0 FROM _counted WHERE count > 0"
            if session.value(query):
                del named[name], roles[name]

    def taken(names: Sequence[str], table: str) -> Iterator[tuple[list[int], str]]:
        numbers = [named.pop(name) for name in names]
        values = ", ".join(f"{events.keys[n].quoted} AS k{n}" for n in numbers)
        if numbers:
            yield numbers, f"SELECT DISTINCT {values} FROM {table}"

    for role in ("place", "sex", "age"):
        if numbers := [named.pop(n) for n in roles if roles[n] == role and named[n] in people]:
            listed = [f"k{number}" for number in numbers]
            yield (
                numbers,
                f"SELECT DISTINCT {', '.join(listed)} FROM _people WHERE {listed[0]} IS NOT NULL",
            )
    homes = [name for name in named if roles[name] == "place"]
    if homes and (table := _homes(events, set(homes))):
        yield from taken(homes, table)
    if "date" in roles.values():
        times = [name for name in named if roles[name] in ("date", "period")]
        yield from taken(times, _days(session, events))
    if partitions := [name for name in named if name in events.columns.partitions]:
        slices = events.coverage.slices
        cells = {name: [one.partitions.get(name) for one in slices] for name in partitions}
        session.add("_files", pa.table(cells))
        yield from taken(partitions, "_files")
    if "month" in named and roles["month"] == "period":
        months = all_of(within(events.terms, ["month"]))
        yield from taken(
            ["month"], f"(SELECT range::INTEGER AS month FROM range(1, 13)) WHERE {months}"
        )


def _homes(events: Events, names: set[str]) -> str | None:
    """None where the places cannot be listed, or a condition has chosen them by other columns."""
    columns, coverage = events.columns, events.coverage
    is_chosen = any(
        one.instead in ("municipality", "residence_state", "health_region")
        for term in events.terms
        for one in term.columns
    )
    if is_chosen or not (columns.system.files_by and coverage.has_every_resident):
        return None
    terms = places.terms_on_place(events.terms)
    condition = all_of(terms)
    if columns.state_is_residence:
        condition += f" AND state IN {sorted({str(one.state) for one in coverage.slices})}"
    if names.union(*(term.names for term in terms)) <= places.STATE_COLUMNS:
        return f"{places.STATES} WHERE {condition}"
    if places.is_listed(columns):
        return f"{places.PLACES} WHERE status = 'ATIVO' AND {condition}"
    return None


def _days(session: Session, events: Events) -> str:
    """Those of the files' periods. Where the last file is still growing, up to its last event."""
    coverage = events.coverage
    periods = sorted({one.period for one in coverage.slices})
    (year, month), (last_year, last_month) = periods[0], periods[-1]
    last_month = last_month or 12
    last = date(last_year + last_month // 12, last_month % 12 + 1, 1) - timedelta(days=1)
    growing = (
        one.troubles & {"preliminary", "unfinished"}
        for one in coverage.slices
        if one.period == periods[-1]
    )
    if any(growing):
        latest = session.value(f"SELECT max(last_day) FROM _counted WHERE last_day <= '{last}'")
        last = max(latest or date.min, date(last_year, 1, 1))
    days, names = calendar.days_sql(events.columns, date(year, month or 1, 1), last)
    period = "year * 100 + month" if coverage.is_monthly else "year * 100"
    wanted = [year * 100 + month for year, month in periods]
    return (
        f"{days} WHERE {period} IN {wanted} AND {all_of(within(events.terms, [*names, 'month']))}"
    )

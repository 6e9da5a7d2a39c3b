"""A dataset's coverage as rows of shaded squares, and its rows over time as bars."""

from collections import Counter, defaultdict
from datetime import datetime
from typing import NamedTuple

from ingest.lake.reports.coverage import Cell, Coverage

_SHADES = 4
_MOST_CHANGES = 60
_WHOLE = ("published", "preliminary", "missing")


class Square(NamedTuple):
    """`shade` goes from 1 to 4 with the rows, against the state's own fullest period."""

    cell: Cell
    shade: int


class HeatMap(NamedTuple):
    """`years` gives the number of columns under each."""

    years: dict[str, int]
    periods: tuple[str, ...]
    rows: dict[str, list[Square | None]]
    statuses: set[str]


class Bar(NamedTuple):
    """`of` is a period, or the moment of a change."""

    of: str | datetime
    rows: int
    is_whole: bool = True


def heat_map(report: Coverage, last_periods: int = 0) -> HeatMap:
    periods = report.periods[-last_periods:]
    cells: dict[str, dict[str, Cell]] = defaultdict(dict)
    for cell in report.cells:
        cells[cell.state][cell.period] = cell
    rows = {state: _squares([by.get(period) for period in periods]) for state, by in cells.items()}
    statuses = {str(square.cell.status) for row in rows.values() for square in row if square}
    return HeatMap(Counter(period[:4] for period in periods), periods, rows, statuses)


def _squares(cells: list[Cell | None]) -> list[Square | None]:
    # One scale for all would show only which states are populous, and hide a thin month.
    fullest = max((cell.rows for cell in cells if cell), default=0) or 1
    return [
        Square(cell, max(1, round(_SHADES * cell.rows / fullest))) if cell else None
        for cell in cells
    ]


def rows_over_time(report: Coverage) -> list[Bar]:
    """The rows of each period or, with no periods, the dataset's rows after each change."""
    if report.cells:
        rows: Counter[str] = Counter()
        for cell in report.cells:
            rows[cell.period] += cell.rows
        lacking = {cell.period for cell in report.cells if cell.status not in _WHOLE}
        return [Bar(period, rows[period], period not in lacking) for period in report.periods]
    bars, total = [], report.rows
    for change in report.changes[:_MOST_CHANGES]:
        bars.append(Bar(change.at, total))
        total -= change.row_delta
    return bars[::-1]

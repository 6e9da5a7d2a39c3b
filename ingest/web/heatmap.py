"""A dataset's coverage, laid out as rows of shaded squares."""

from collections import Counter, defaultdict
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ingest.lake.reports.coverage import Cell, Coverage

_SHADES = 4


class Square(NamedTuple):
    """`shade` goes from 1 to 4 with the rows, against the state's own fullest period."""

    cell: "Cell"
    shade: int


class HeatMap(NamedTuple):
    """`years` gives the number of columns under each."""

    years: dict[str, int]
    rows: dict[str, list[Square | None]]


def heat_map(report: "Coverage", last_periods: int = 0) -> HeatMap:
    periods = report.periods[-last_periods:]
    cells: dict[str, dict[str, Cell]] = defaultdict(dict)
    for cell in report.cells:
        cells[cell.state][cell.period] = cell
    rows = {state: _squares([by.get(period) for period in periods]) for state, by in cells.items()}
    return HeatMap(Counter(period[:4] for period in periods), rows)


def _squares(cells: "list[Cell | None]") -> list[Square | None]:
    # One scale for all would show only which states are populous, and hide a thin month.
    fullest = max((cell.rows for cell in cells if cell), default=0) or 1
    return [
        Square(cell, max(1, round(_SHADES * cell.rows / fullest))) if cell else None
        for cell in cells
    ]

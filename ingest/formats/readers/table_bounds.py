"""Where a table starts and ends in a text or a sheet, by the user's options or else by detection.

A row comes with its number as the user sees it, and `unit` is its word: "line" or "row".
Blank rows may be absent, provided that each gap still shows as one.
"""

from collections.abc import Sequence
from itertools import groupby, zip_longest
from typing import NamedTuple

from ingest.core.options import ConvertOptions
from ingest.core.text import plural
from ingest.formats.errors import UnreadableError
from ingest.formats.options import header_rows
from ingest.formats.readers import header_detection
from ingest.formats.readers.header_detection import Row, report_left_out

NumberedRow = tuple[int, Row]


class Header(NamedTuple):
    """`rows` are the header's indexes among the rows given; data starts at `rows.stop`.

    `last` is the number of the last row before the data, or 0.
    """

    names: list[str]
    rows: range
    last: int
    warnings: list[str]


class TableFooter(NamedTuple):
    """`start` is the index of the first row that is left out, or else how many there are."""

    start: int
    warnings: list[str]


def choose_header(head: Sequence[NumberedRow], options: ConvertOptions, unit: str) -> Header:
    """`head` is the first rows, not all blank, and reaches past any that --header-row names."""
    rows = [row for _, row in head]
    place = _header_place(head, options, unit)
    names = join_names(rows[place.start : place.stop]) if place else _numbered_names(rows)
    may_quote = not options.drop_columns
    warnings = report_left_out("above the header", unit, head[: place.start], may_quote)
    is_guess = not (options.no_header or options.header_row)
    if is_guess:
        warnings = [f"{note} (To choose the header, use --header-row.)" for note in warnings]
    if is_guess and place:
        warnings += header_detection.header_warning(names)
        warnings += header_detection.units_warning(rows[place.stop :])
    if is_guess and options.column_names:
        warnings.append(
            f"The names given replace the header at {unit} {head[place.start][0]}. "
            "If that is data, add --no-header; if not, --header-row confirms it."
            if place
            else f"The first {unit} looks like data, and was kept. If not, use --header-row."
        )
    if options.column_names:
        names = _given_names(options.column_names, names, rows[place.stop :])
    return Header(names, place, head[place.stop - 1][0] if place.stop else 0, warnings)


def _header_place(head: Sequence[NumberedRow], options: ConvertOptions, unit: str) -> range:
    if options.no_header:
        return range(0)
    if numbers := header_rows(options):
        named = [at for at, (number, _) in enumerate(head) if number in numbers]
        if not any(any(head[at][1]) for at in named):
            raise UnreadableError(
                f"there is no header at {unit} {options.header_row}, which is blank or past the "
                "end. Correct --header-row; it counts from 1."
            )
        return range(named[0], named[-1] + 1)
    at = header_detection.find_header([row for _, row in head])
    is_data = options.column_names and header_detection.header_warning(head[at][1])
    return range(at, at if is_data else at + 1)


def _numbered_names(rows: Sequence[Row]) -> list[str]:
    first = next(row for row in rows if any(row))
    width = max(len(first), header_detection.usual_width(rows)[0])
    return [f"column_{at + 1}" for at in range(width)]


def _given_names(given: Sequence[str], found: Row, body: Sequence[Row]) -> list[str]:
    """Columns at the end that have no values need no name."""
    width = max(len(found), header_detection.usual_width(body)[0])
    if len(given) > width or any(any(row[len(given) : len(found)]) for row in body):
        check_name_count(given, width)
    return [*given, *[""] * (len(found) - len(given))]


def check_name_count(given: Sequence[str], width: int) -> None:
    if len(given) != width:
        raise UnreadableError(
            f"it has {plural(width, 'column')}, but --column-names gives "
            f"{plural(len(given), 'name')}. Give one for each column."
        )


def join_names(rows: Sequence[Row]) -> list[str]:
    """One name for each column of a header, its parts joined by spaces.

    A label also covers the blank cells to its right, where these have a name below them.
    """
    names, previous = [], [""] * len(rows)
    for column in zip_longest(*rows, fillvalue=""):
        top = next((at for at, part in enumerate(column) if part), 0)
        previous = [*previous[:top], *column[top:]]
        names.append(" ".join(part for part, _ in groupby(filter(None, previous))))
    return names


def choose_footer(
    tail: Sequence[NumberedRow], width: int, options: ConvertOptions, unit: str
) -> TableFooter:
    """`tail` is the last rows below the header, and `width` how many columns have a name."""
    rows = [row for _, row in tail]
    start = len(rows) if options.keep_footer else header_detection.find_footer(rows, width)
    left_out = report_left_out("below the table", unit, tail[start:], not options.drop_columns)
    warnings = [f"{note} (To keep that as data, use --keep-footer.)" for note in left_out]
    if not options.keep_footer and (legend := header_detection.find_legend(rows[:start])):
        warnings.append(
            f"From {unit} {tail[legend][0]}, the rows look like a legend or another table. "
            "They were kept as data; --keep-footer confirms that."
        )
    last = next((row for row in reversed(rows[:start]) if any(row)), [])
    return TableFooter(start, warnings + header_detection.total_warning(last))

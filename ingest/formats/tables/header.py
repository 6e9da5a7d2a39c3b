"""The header of a table, by the user's options or else by detection."""

from collections.abc import Sequence
from itertools import groupby, pairwise, takewhile, zip_longest
from typing import NamedTuple

from ingest.core.findings import Finding, doubt, note
from ingest.core.options import ConvertOptions
from ingest.core.text import plural
from ingest.formats.errors import UnreadableError
from ingest.formats.options import header_rows
from ingest.formats.tables.header_rows import is_data, role_of
from ingest.formats.tables.report import left_out
from ingest.formats.tables.sample import MAX_HEADER_ROWS, TableSample
from ingest.formats.tables.titles import find_header, usual_width
from ingest.formats.tables.words import (
    COMMON_NAME,
    STAMP,
    NumberedRow,
    Row,
    are_identifiers,
    could_be_header,
    filled,
    name_key,
)

_CHOOSE = "To choose the header, use --header-row."


class Header(NamedTuple):
    """`rows` are the indexes of the names among the rows given, and data starts at `stop`.

    `written` is the rows of names, and `above` all that come before the data and are not blank.
    """

    names: list[str]
    rows: range
    stop: int
    written: list[Row]
    above: list[Row]
    findings: list[Finding]


class _HeaderPlace(NamedTuple):
    rows: range
    stop: int
    findings: list[Finding]


def choose_header(
    head: Sequence[NumberedRow], options: ConvertOptions, unit: str, tied: range | None = None
) -> Header:
    """`head` is the first rows, not all blank, and reaches past any that --header-row names.

    Blank rows may be absent, provided that each gap still shows as one. `tied` is the numbers of
    rows that merged cells show to be the header.
    """
    rows = [row for _, row in head]
    may_quote, is_guess = not options.drop_columns, not (options.no_header or options.header_row)
    place, stop, findings = (
        _detect(head, options, unit, tied) if is_guess else _obey(head, options, unit)
    )
    written = rows[place.start : place.stop]
    names = join_names(written) if place else _numbered_names(rows[stop:])
    if text := left_out("above the header", unit, head[: place.start], may_quote):
        findings.insert(0, note("titles", text, _CHOOSE * is_guess))
    if text := left_out("of units or codes", unit, head[place.stop : stop], may_quote):
        findings.append(note("units", text, _CHOOSE))
    if options.column_names:
        names = _given_names(options.column_names, names, rows[stop:])
    return Header(names, place, stop, written, list(filter(any, rows[:stop])), findings)


def _obey(head: Sequence[NumberedRow], options: ConvertOptions, unit: str) -> _HeaderPlace:
    if not (numbers := header_rows(options)):
        return _HeaderPlace(range(0), 0, [])
    named = [at for at, (number, _) in enumerate(head) if number in numbers]
    if not any(any(head[at][1]) for at in named):
        raise UnreadableError(
            f"there is no header at {unit} {options.header_row}, which is blank or past the "
            "end. Correct --header-row; it counts from 1."
        )
    return _HeaderPlace(range(named[0], named[-1] + 1), named[-1] + 1, [])


def _detect(
    head: Sequence[NumberedRow], options: ConvertOptions, unit: str, tied: range | None
) -> _HeaderPlace:
    rows = [row for _, row in head]
    named = [at for at, (number, _) in enumerate(head) if tied and number in tied]
    start = named[0] if named else find_header(rows)
    end = stop = named[-1] + 1 if named else start + 1
    verdict = False if named else is_data(rows[start], rows[end:])
    if verdict or (verdict is None and options.column_names):
        cause = f"The first row ({unit} {head[start][0]}) is like the others, so it is data."
        remedy = "To name the columns, use --column-names. If it is the header, use --header-row."
        return _HeaderPlace(range(start, start), start, [note("no-header", cause, remedy)])
    findings = []
    while stop < len(rows) and stop - start < MAX_HEADER_ROWS:
        role = role_of(rows[stop], rows[end - 1], rows[stop + 1 :])
        if role == "unclear":
            findings.append(_unclear(head[start][0], head[stop][0], unit))
        if role in ("data", "unclear") or (role == "header" and stop > start + 1):
            break
        stop += 1
        start = stop - 1 if role == "header" else start
        end = end if role == "units" else stop
    number = head[start][0]
    if end - start > 1:
        cause = f"Joined {unit}s {number}-{head[end - 1][0]} into the header."
        findings.append(note("joined-header", cause, _CHOOSE))
    elif verdict is None and stop == end:
        cause = f"The header ({unit} {number}) looks like data."
        remedy = f"If the file has none, use --no-header. If it is one, use --header-row {number}."
        findings.append(doubt("header", cause, remedy))
    elif rival := _rival(head[:start], rows[start]):
        cause = f"The header may be {unit} {rival} or {unit} {number}, which has more cells."
        findings.append(doubt("header", cause, "Name it with --header-row."))
    if options.column_names:
        cause = f"The names given replace the header at {unit} {number}."
        findings.append(note("header-replaced", cause, "If that is data, add --no-header."))
    return _HeaderPlace(range(start, end), stop, findings)


def _unclear(first: int, second: int, unit: str) -> Finding:
    return doubt(
        "header",
        f"{unit.capitalize()} {second} may be the first row of data, or belong to the header.",
        f"If it is data, use --header-row {first}. If it is the header, use --header-row {second}, "
        f"or --header-row {first}-{second} to join them.",
    )


def _rival(titles: Sequence[NumberedRow], header: Row) -> int | None:
    """The number of a row just above the header that looks more like one."""
    block = list(takewhile(lambda one: len(filled(one[1])) > 1, reversed(titles)))
    if not block or are_identifiers(header):
        return None
    number, row = block[-1]
    is_plain = could_be_header(row) and not any(":" in one or STAMP.search(one) for one in row)
    return number if is_plain and are_identifiers(row) else None


def side_by_side(names: Row, sample: TableSample) -> list[Finding]:
    if start := _past_empty_column(names, sample) or _where_header_repeats(names, sample):
        cause = f"Another table starts at column {start + 1}, beside the first."
        return [doubt("other-table", cause, "Put each table in a sheet or a file of its own.")]
    return []


def _past_empty_column(names: Row, sample: TableSample) -> int | None:
    """An empty column parts two tables if what follows it starts anew, with labels of its own."""
    used = [bool(name or column.cells) for name, column in zip(names, sample.columns, strict=False)]
    runs = [list(run) for is_used, run in groupby(range(len(used)), used.__getitem__) if is_used]
    for left, right in pairwise(runs):
        if min(len(left), len(right)) < 2 or not names[right[0]]:
            continue
        before, first = sample.columns[left[-1]], sample.columns[right[0]]
        is_repeated = name_key(names[right[0]]) == name_key(names[runs[0][0]])
        is_key = not first.is_numeric or COMMON_NAME.fullmatch(name_key(names[right[0]]))
        has_labels = before.is_numeric and first.cells and is_key
        last = sample.rows[-1] if sample.rows else ()
        is_uneven = any(last[left[0] : left[-1] + 1]) != any(last[right[0] : right[-1] + 1])
        if is_repeated or has_labels or (is_uneven and not first.is_numeric):
            return right[0]
    return None


def _where_header_repeats(names: Row, sample: TableSample) -> int | None:
    """The first name comes again, over other labels. The same labels would make it one table."""
    keys = list(map(name_key, takewhile(bool, names[: len(sample.columns)])))
    if not keys or keys[0] not in keys[2:-1]:
        return None
    start = keys.index(keys[0], 2)
    if all(row[0] == row[start] for row in sample.rows if len(row) > start + 1 and any(row[1:])):
        return None
    has_amounts = {at > start for at in sample.numeric if at not in (0, start)} == {False, True}
    return start if has_amounts or keys[start:] == keys[:-start] else None


def _numbered_names(rows: Sequence[Row]) -> list[str]:
    first = next(row for row in rows if any(row))
    width = max(len(first), usual_width(rows)[0])
    return [f"column_{at + 1}" for at in range(width)]


def _given_names(given: Sequence[str], found: Row, body: Sequence[Row]) -> list[str]:
    """Columns at the end that have no values need no name."""
    width = max(len(found), usual_width(body)[0])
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

"""Finding the header below the titles."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile, zip_longest

from ingest.formats.tables.words import (
    NUMERIC,
    PERIOD,
    STAMP,
    Row,
    could_be_header,
    filled,
    has_numbers,
    is_value,
)

HEAD_ROWS = 200
_MAX_TITLE_ROWS = 60


def usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The width that most cells of multi-cell rows are in, and how many rows have it."""
    widths = Counter([len(row) for row in rows if len(row) - row.count("") > 1])
    return max(widths.items(), key=lambda item: item[0] * item[1], default=(1, 0))


def find_header(rows: Sequence[Row]) -> int:
    """The header's index. There must be a row that is not blank."""
    present = [at for at, row in enumerate(rows) if any(row)]
    width = usual_width(rows)[0]
    for at in present[:_MAX_TITLE_ROWS]:
        if at == present[-1]:
            return at if width > 1 else present[0]
        if not _is_title(rows[at], rows[at + 1 :], width):
            return at
    return present[0]


def _is_title(row: Row, following: Sequence[Row], width: int) -> bool:
    below = list(filter(any, following))
    gap = not any(following[0])
    if width == 1:
        return gap and len(below) > 1 and " " in filled(row)[0] and " " not in filled(below[0])[0]
    if len(filled(row)) == 1:
        # Not so the header ",value" of an index and one column.
        is_last_of_two = list(map(bool, row[-2:])) == [False, True] and not gap
        return not (is_last_of_two and len(filled(below[0])) == 2 and has_numbers(below[0]))
    is_labelled = row[0].endswith(":") and not filled(row)[1].endswith(":")
    is_stamped = any(STAMP.match(cell) and re.search(r"\d", cell) for cell in row)
    if (is_labelled or is_stamped) and (
        gap or could_be_header(below[0]) or below[0][0][-1:] == ":"
    ):
        return (
            gap
            or is_labelled
            or heads_numbers(below[0], below[1:])
            or not heads_numbers(row, below)
        )
    if row[0].startswith("#") and (len(row) != width or row[0].startswith("# ")):
        return any(len(other) == width and _is_plain_header(other, ()) for other in below[:20])
    if len(filled(row)) > width == len(below[0]) and heads_numbers(below[0], below[1:]):
        return _is_plain_header(below[0], below[1:])  # a title with separators in it
    return not _heads_block(row, following) and _has_better_header(row, following, width)


def _has_better_header(row: Row, following: Sequence[Row], width: int) -> bool:
    """Whether a likelier header comes before any row of data does."""
    count, apart = len(filled(row)), False
    for at, other in enumerate(following[:_MAX_TITLE_ROWS]):
        if not any(other):
            apart = True
            continue
        other_count = len(filled(other))
        below = [one for one in following[at + 1 : at + 40] if any(one)]
        if not apart and _echoes(other, following[at - 1] if at else row):
            return False
        if count <= other_count <= width and _is_plain_header(other, below):
            typed = any(map(has_numbers, below[:3]))
            narrow = 2 * count <= other_count and (len(row) < width or at > 0)
            wider = other_count > count and (apart or typed or narrow or row[0].endswith(":"))
            if wider or (apart and typed and not any(map(has_numbers, [other, *following[:at]]))):
                return True
        if other_count > count or (other_count == count and 2 * count > width + 1):
            return False
        apart = False
    return False


def heads_numbers(row: Row, below: Sequence[Row], least: int = 2) -> bool:
    """Whether the row has a word in a column where the others have only numbers."""
    return any(
        len(cells := filled(column)) >= least and all(map(NUMERIC.fullmatch, cells))
        for word, *column in zip_longest(row, *below[:20], fillvalue="")
        if word and not NUMERIC.fullmatch(word)
    )


def _heads_block(row: Row, following: Sequence[Row]) -> bool:
    """Whether rows like it follow, with amounts under a name: a table, however narrow."""
    block = list(takewhile(lambda other: len(filled(other)) == len(filled(row)), following[:20]))
    amounts = [
        [cell if cell.isdigit() and is_value(cell) else "?" for cell in one] for one in block
    ]
    return could_be_header(row) and not row[0].endswith(":") and heads_numbers(row, amounts)


def _echoes(row: Row, above: Row) -> bool:
    """Whether it has a cell of the row above it, as rows of data and of one header do."""
    return len(filled(above)) > 1 and any(a == b != "" for a, b in zip(row, above, strict=False))


def _is_plain_header(row: Row, below: Sequence[Row]) -> bool:
    """All names, no two alike, and as many as the rows below have values."""
    names = filled(row)
    widest = max((len(filled(other)) for other in below[:20]), default=0)
    worded = sum(not NUMERIC.fullmatch(name) for name in names)
    periods_below = any(PERIOD.fullmatch(cell) for other in below[:1] for cell in other)
    return (
        could_be_header(row)
        and len(set(names)) == len(names) >= max(widest - 1, 2)
        and (worded == len(names) or not periods_below)
    )

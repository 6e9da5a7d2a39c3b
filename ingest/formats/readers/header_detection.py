"""Finding the table among the titles and notes of a page that was made for people.

Rows are lists of trimmed text. Whatever is judged here to be outside the table gets reported.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile, zip_longest

from ingest.core.text import plural, printable

Row = Sequence[str]

HEAD_ROWS = 200
TAIL_ROWS = 100
_MAX_TITLE_ROWS = 60
_MAX_LEGEND_ROWS = 12
_VALUE = re.compile(r"[-+(\u2212]?(R?\$ ?)?\d[\d.,/:\-T ]*[%)Z]?")
_PERIOD = re.compile(r"(\d\d?[/.-])?(19|20)\d\d([/.-]?\d\d)?")
SOURCE_NOTE = re.compile(
    r"(?i)(fontes?|sources?|fuentes?|not[ae]s?|legendas?|elabora\w+)\b[^:]{0,12}:"
)
_LEGEND = re.compile(r"(?i)(legendas?|legend|leyenda|notas|notes) ?:?")
_MARKED_NOTE = re.compile(r"(?i)obs\w*\.?:|[*#]+ ?\w+ \w|\(\d\) ?\w|```|\(\d+ (rows?|linhas?)")


def filled(row: Row) -> list[str]:
    return [cell for cell in row if cell]


def _is_value(cell: str) -> bool:
    """A number or a date. Years and months do not count, as they often head columns."""
    return bool(_VALUE.fullmatch(cell)) and not _PERIOD.fullmatch(cell)


def could_be_header(row: Row) -> bool:
    return not any(map(_is_value, row))


def _is_sentence(text: str) -> bool:
    words = len(text.split())
    return words >= 7 or (words >= 3 and text.endswith((".", "!", ":")))


def is_prose(lines: Sequence[str]) -> bool:
    """Whether lines that have one cell each are a text, and not a column."""
    if not lines:
        return False
    if len(lines) == 1:
        return len(lines[0].split()) > 1
    named = len(lines[0].split()) == 1 and len(lines) > 3
    return _is_sentence(lines[0]) or (not named and 2 * sum(map(_is_sentence, lines)) >= len(lines))


def usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The width that most cells of multi-cell rows are in, and how many rows have it."""
    widths = Counter(len(row) for row in rows if len(filled(row)) > 1)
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
    below = [other for other in following if any(other)]
    gap = not any(following[0])
    if width == 1:
        return gap and len(below) > 1 and " " in filled(row)[0] and " " not in filled(below[0])[0]
    if len(filled(row)) == 1:
        # Not so the header ",value" of an index and one column.
        is_last_of_two = list(map(bool, row[-2:])) == [False, True] and not gap
        return not (is_last_of_two and len(filled(below[0])) == 2 and _has_numbers(below[0]))
    if row[0].startswith("#") and (len(row) != width or row[0].startswith("# ")):
        return any(len(other) == width and _is_plain_header(other, ()) for other in below[:20])
    if len(filled(row)) > width == len(below[0]) and heads_numbers(below[0], below[1:]):
        return _is_plain_header(below[0], below[1:])  # a title with separators in it
    return _has_better_header(row, following, width)


def _has_better_header(row: Row, following: Sequence[Row], width: int) -> bool:
    """Whether a likelier header comes before any row of data does."""
    count, apart = len(filled(row)), False
    for at, other in enumerate(following[:_MAX_TITLE_ROWS]):
        if not any(other):
            apart = True
            continue
        other_count = len(filled(other))
        below = [one for one in following[at + 1 : at + 40] if any(one)]
        if count <= other_count <= width and _is_plain_header(other, below):
            typed = any(map(_has_numbers, below[:3]))
            narrow = 2 * count <= other_count and (len(row) < width or at > 0)
            wider = other_count > count and (apart or typed or narrow or row[0].endswith(":"))
            if wider or (apart and typed and not any(map(_has_numbers, [other, *following[:at]]))):
                return True
        if other_count > count or (other_count == count and 2 * count > width + 1):
            return False
        apart = False
    return False


def _has_numbers(row: Row) -> bool:
    return any(map(_VALUE.fullmatch, row))


def heads_numbers(row: Row, below: Sequence[Row], least: int = 2) -> bool:
    """Whether the row has a word in a column where the others have only numbers."""
    return any(_words_among_numbers(row, below, least))


def _words_among_numbers(row: Row, others: Sequence[Row], least: int) -> Iterator[str]:
    for word, *column in zip_longest(row, *others[:20], fillvalue=""):
        if word and not _VALUE.fullmatch(word):
            cells = filled(column)
            if len(cells) >= least and all(map(_VALUE.fullmatch, cells)):
                yield word


def _is_plain_header(row: Row, below: Sequence[Row]) -> bool:
    """All names, no two alike, and as many as the rows below have values."""
    names = filled(row)
    widest = max((len(filled(other)) for other in below[:20]), default=0)
    worded = sum(not _VALUE.fullmatch(name) for name in names)
    periods_below = any(_PERIOD.fullmatch(cell) for other in below[:1] for cell in other)
    return (
        could_be_header(row)
        and len(set(names)) == len(names) >= max(widest - 1, 2)
        and (worded == len(names) or not periods_below)
    )


def find_footer(rows: Sequence[Row], width: int) -> int:
    """Where the notes start in a table's last rows, or else how many rows there are.

    A sparse or short last row is data unless it reads as a note or stands apart.
    """
    start = len(rows)
    for at in reversed(range(len(rows))):
        row, cells = rows[at], filled(rows[at])
        if not cells:
            continue
        # A label may have its text in the next cell, as in "Fonte:", "IBGE".
        is_label = len(cells) <= width // 3 and SOURCE_NOTE.fullmatch(cells[0])
        if len(row) >= width and len(cells) > 1 and not is_label:
            break
        if _is_note(row, width, apart=at > 0 and not any(rows[at - 1])):
            start = at
        elif width > 1 and _VALUE.fullmatch(cells[0]):
            break
    return start


def _is_note(row: Row, width: int, apart: bool) -> bool:
    text, *others = filled(row)
    labelled = bool(SOURCE_NOTE.match(text))
    marked = labelled or bool(_MARKED_NOTE.match(text))
    if width == 1 or _VALUE.fullmatch(text):
        return apart and marked
    if len(row) < width:
        return apart or marked or (not others and (len(text.split()) > 2 or ": " in text))
    return labelled or (apart and (marked or (not others and " " in text)))


def report_left_out(
    place: str, unit: str, lines: Sequence[tuple[int, Row]], quote: bool
) -> list[str]:
    """`quote` is off when columns are dropped, since a line may hold their values."""
    lines = [(number, row) for number, row in lines if any(row)]
    if not lines:
        return []
    first, last = lines[0][0], lines[-1][0]
    numbers = f"{unit} {first}" if first == last else f"{unit}s {first}-{last}"
    text = " | ".join(" ".join(filled(row)) for _, row in lines)
    excerpt = f": {printable(text[:200])}{'...' * (len(text) > 200)}" if quote else "."
    return [f"Left out {plural(len(lines), unit)} {place} ({numbers}){excerpt}"]


def header_warning(header: Row) -> list[str]:
    if 4 * sum(map(_is_value, header)) < len(filled(header)):
        return []
    return ["The header looks like data. If the file has none, use --no-header."]


def units_warning(body: Sequence[Row]) -> list[str]:
    """For a first row that has no number, and words where the next rows have only numbers."""
    rows = [row for row in body if any(row)]
    if not rows or _has_numbers(rows[0]):
        return []
    first_block = list(takewhile(any, body))
    if not any(heads_numbers(rows[0], below[1:], least=3) for below in (rows, first_block)):
        return []
    return [
        "The first row looks like units or more of the header. It was kept as data; "
        "to change that, use --header-row."
    ]


def find_legend(rows: Sequence[Row]) -> int | None:
    """Where a table's last rows go on with a label, or with words in its columns of numbers."""
    for at, row in enumerate(rows):
        if at < 2 or not any(row):
            continue
        above = [other for other in rows[:at] if any(other)][:0:-1]
        if len(row) > 1 == len(filled(row)) and _LEGEND.fullmatch(filled(row)[0]):
            return at
        if not any(rows[at - 1]):
            is_set_apart = sum(not any(other) for other in rows[:at]) < len(above)
            if is_set_apart and heads_numbers(row, above):
                return at
        elif at >= len(rows) - _MAX_LEGEND_ROWS:
            # One word may stand for a missing value, and a word with digits for a code.
            words = set(_words_among_numbers(row, above, least=3))
            if sum(len(word) > 2 and not re.search(r"\d", word) for word in words) > 1:
                return at
    return None


def total_warning(last: Row) -> list[str]:
    if not re.fullmatch(r"(?i)(grand )?tota(l|is|ls)( geral)?:?", next(iter(filled(last)), "")):
        return []
    return ["The last row looks like a total. It was kept, so leave it out of sums."]

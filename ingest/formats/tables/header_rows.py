"""Whether a header is one, and what the rows just below it are: more names, units, or data."""

import re
from collections.abc import Sequence
from itertools import pairwise, zip_longest
from typing import Literal

from ingest.formats.tables.sample import TableSample, sample_below
from ingest.formats.tables.words import (
    COMMON_NAME,
    NUMERIC,
    PERIOD,
    STAMP,
    TOTAL,
    Row,
    are_identifiers,
    could_be_header,
    filled,
    is_rule,
    is_value,
    name_key,
)

# "header" means that the row above it was a title.
Role = Literal["names", "units", "header", "data", "unclear"]

_UNIT = re.compile(
    r"(?i)[(\[].*[)\]]|(em |in |por |per ).{1,25}|%|‰|(R|US)?\$( ?\w+)?|n[.º°]{0,2}|[°º][cf]"
    r"|([kmcµu]?[gml]|t|ha|h|min|s|hab|[km]?wh?)[²³23]?(/\w{1,5}[²³]?)?|un(id(ades?)?)?\.?|qt[de]+\.?"
    r"|(ano|dia|hora|minuto|semana|grama|quilo|metro|litro|tonelada|pessoa|habitante)s|meses|reais"
    r"|mil|(year|day|hour|gram|meter|unit)s|count|percent(ual)?|usd|brl|eur"
    r"|int(eger|eiro)?\d*|float\d*|double|decimal|numeric[oa]?|n[uú]m(ber|ero)|dat[ae]"
)
_CODE = re.compile(r"#[a-z][\w +]*|[A-Za-z][A-Za-z\d]*_\w+")
_DATE = re.compile(r"\d\d?/\d\d?/\d\d|\d{4}-\d\d-\d\d")


def role_of(row: Row, above: Row, below: Sequence[Row]) -> Role:
    """`above` is the header's last row so far."""
    if not any(row) or list(map(name_key, filled(row))) == list(map(name_key, filled(above))):
        return "data"
    if is_rule(row):
        return "units"
    # A header that comes again brings all its lines.
    if any(after == row != before != above for before, after in pairwise(below)):
        return "data"
    pairs = list(zip_longest(above, row, fillvalue=""))
    sample = sample_below(below, len(pairs))
    if not sample.rows or TOTAL.match(row[0]):
        return "data"
    is_worded = sample.is_worded(row) and could_be_header(row)
    if _are_units(row, sample, is_worded):
        return "units"
    is_named = is_worded or sample.names_periods(row)
    # Rows of data repeat each other's cells too.
    echoes = any(
        name == cell != "" and cell not in column.cells
        for (name, cell), column in zip(pairs, sample.columns, strict=False)
    )
    has_no_label = bool(above[0]) and not row[0] and not sample.columns[0].has_gaps
    spans = any(not right[0] and right[1] and left[1] for left, right in pairwise(pairs))
    spans |= any(
        left[0] == right[0] != "" and left[1] != right[1] for left, right in pairwise(pairs)
    )
    has_values = any(is_value(cell) and one.is_numeric for one, cell in sample.pairs(row[:1]))
    is_tied = (echoes or has_no_label) and not has_values
    if (is_named and is_tied) or (spans and (is_tied or (is_worded and len(row) <= len(above)))):
        return "names"
    if not _are_names(row, pairs):
        return "data"
    if any(STAMP.search(cell) and re.search(r"\d", cell) for cell in above):
        return "header"
    return _role_of_words(row, above, sample, is_worded)


def _are_units(row: Row, sample: TableSample, is_worded: bool) -> bool:
    """Units, types or codes: one more description of each column, which its name does not need."""
    cells = [(column, cell) for column, cell in sample.pairs(row) if cell]
    if all(
        _CODE.fullmatch(cell) and not any(map(_CODE.fullmatch, one.cells)) for one, cell in cells
    ):
        return len(cells) > 1 or is_worded
    if any(cell in one.cells and not one.is_numeric for one, cell in cells):
        return False  # As N does, in a column of S and N.
    has_no_label = not row[0] and not sample.columns[0].has_gaps
    if has_no_label and all(cell in ("-", "\u2013") or _UNIT.fullmatch(cell) for _, cell in cells):
        return True
    over = sample.over_numbers(row)
    units = sum(bool(_UNIT.fullmatch(cell)) for cell in over)
    return 2 * units > len(over) and not any(map(NUMERIC.fullmatch, over))


def _are_names(row: Row, pairs: Sequence[tuple[str, str]]) -> bool:
    is_whole = all(cell for name, cell in pairs if name)
    return is_whole and could_be_header(row) and len(set(filled(row))) == len(filled(row)) > 1


def _role_of_words(row: Row, above: Row, sample: TableSample, is_worded: bool) -> Role:
    """For a row that could be the header itself."""
    labels = [(column, cell) for column, cell in sample.pairs(row) if not column.is_numeric]
    in_style = [column.is_in_style(cell) for column, cell in labels if cell]
    is_common = bool(COMMON_NAME.match(name_key(row[0])))
    is_title = len(above[0].split()) > 2 or any(_DATE.search(one) or ":" in one for one in above)
    if not is_worded:
        is_unlike = are_identifiers(row) and not any(in_style) and not sample.over_numbers(row)
        is_named = is_unlike or (is_common and sample.names_periods(row))
        return (
            "header" if is_named and is_title else "unclear" if is_named and is_common else "data"
        )
    if any(cell in column.cells for column, cell in labels):
        return "data"
    if are_identifiers(above) and any(" " in cell for cell in row) and not all(in_style):
        return "units"
    if is_common or not (in_style and all(in_style)):
        return "header" if is_title or (not are_identifiers(above) and is_common) else "unclear"
    is_coded = any(column.code_length or column.is_coded for column, _ in labels)
    return "data" if is_coded else "unclear"


def is_data(header: Row, below: Sequence[Row]) -> bool | None:
    """Whether the first row is like those below it. None if it may as well be a header."""
    sample = sample_below(below, len(header))
    pairs = [(column, cell) for column, cell in sample.pairs(header) if cell]
    coded = [(one, cell) for one, cell in pairs if one.is_coded]
    if any(are_identifiers([cell]) or len(cell) not in map(len, one.cells) for one, cell in coded):
        return False
    telling = [*coded, *((one, cell) for one, cell in pairs if one.is_numeric)]
    if not telling:
        if not sample.rows:
            return None if 4 * sum(map(is_value, header)) >= len(pairs) else False
        is_like = all(column.is_in_style(cell) for column, cell in pairs)
        recurs = any(column.cells.count(cell) > (len(pairs) < 3) for column, cell in pairs)
        is_named = any(COMMON_NAME.match(name_key(cell)) for _, cell in pairs)
        has_code = any(column.code_length and cell.isupper() for column, cell in pairs)
        recurs |= has_code and not is_named and len(sample.rows) > 2
        is_repeated = any(list(row) == list(header) for row in sample.rows)
        return None if is_like and recurs and not is_repeated and len(pairs) > 1 else False
    if not all(
        one.may_hold(cell) and (one.is_numeric or one.is_usual(cell)) for one, cell in telling
    ):
        return False
    cells = [cell for _, cell in telling]
    labels = [(one, cell) for one, cell in pairs if not (one.is_numeric or one.is_coded)]
    is_labelled = any(COMMON_NAME.match(name_key(cell)) for _, cell in labels)
    is_like = all(one.is_in_style(cell) for one, cell in labels) and not is_labelled
    if sample.names_periods(header) and all(map(PERIOD.fullmatch, cells)):
        return False
    if is_labelled or not re.search(r"\d", "".join(cells)):
        return False
    if _is_series(cells):
        return None if is_like and any(one.code_length for one, _ in labels) else False
    if _are_dates(cells) and not any(_DATE.match(one.cells[0]) for one, _ in telling):
        return False
    is_coded = any(one.code_length or cell in one.cells for one, cell in labels)
    has_code = any(len(cell) > 4 or re.match(r"0\d", cell) for cell in cells)
    return True if is_like and (is_coded or has_code) and len(sample.rows) > 1 else None


def _is_series(cells: Sequence[str]) -> bool:
    """Weeks, ages and days head columns."""
    if len(cells) < 3:
        return False
    if all(re.fullmatch(r"\d{1,2} ?- ?\d{1,3}", cell) for cell in cells):
        return True
    numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 9]
    steps = {after - before for before, after in pairwise(numbers)}
    return len(numbers) == len(cells) and steps == {1}


def _are_dates(cells: Sequence[str]) -> bool:
    return all(map(_DATE.match, cells))

"""What calamine does not tell of an ODS workbook: merged cells, errors, and codes as shown."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import product
from pathlib import Path

from ingest.core.findings import note
from ingest.core.text import plural
from ingest.formats.blobs import Blob
from ingest.formats.errors import DamagedError
from ingest.formats.limits import MAX_MERGES, check_merges, past_limit
from ingest.formats.workbooks.loader import LoadedSheet, Merge
from ingest.formats.workbooks.lost_cells import LostCell, epoch_of, restore
from ingest.formats.workbooks.xml_stream import Element, part_events

# With zeros in front, or with punctuation that no amount has.
_CODE = re.compile(r"0\d[\d./-]*|\d[\d.]*[/-][\d./-]*\d")
_MAX_CODES = 4 * MAX_MERGES


def scan(content: Blob) -> Callable[[str, LoadedSheet, Path], LoadedSheet]:
    """Returns a function that adds them to the sheet of a name, in a copy at that path."""
    merges: defaultdict[str, list[Merge]] = defaultdict(list)
    codes: defaultdict[str, list[LostCell]] = defaultdict(list)
    errors: Counter[str] = Counter()
    sheet, row, next_row, column, number = "", 0, 1, 0, ""
    ranges = repeats = 0
    for event in part_events(content):
        if isinstance(event, str) and number and _shows_code(event, number):
            if len(codes[sheet]) + repeats * (next_row - row) > _MAX_CODES:
                raise past_limit("the sheet", _MAX_CODES, "numbers that are shown as codes")
            places = product(range(row, next_row), range(column - repeats, column))
            codes[sheet] += (LostCell(*place, event) for place in places)
        if not isinstance(event, Element):
            continue
        tag, attributes, _ = event
        if tag == "table":
            sheet, next_row = attributes.get("table:name", ""), 1
        elif tag == "table-row":
            row, column = next_row, 0
            next_row += _count(attributes, "rows-repeated")
        elif tag in ("table-cell", "covered-table-cell"):
            rows, columns = (_count(attributes, f"{way}-spanned") for way in ("rows", "columns"))
            if rows > 1 or columns > 1:
                merges[sheet].append(Merge(row, column, row + rows - 1, column + columns - 1))
                check_merges(ranges := ranges + 1)
            repeats = _count(attributes, "columns-repeated")
            if attributes.get("calcext:value-type") == "error":
                errors[sheet] += repeats * (next_row - row)
            column, number = column + repeats, attributes.get("office:value", "")

    def complete(name: str, loaded: LoadedSheet, copy: Path) -> LoadedSheet:
        loaded = restore(loaded, iter(sorted(codes[name])), epoch_of(is_1904=False), copy)
        cause = f"The file has an error, such as #DIV/0!, in {plural(errors[name], 'cell')}."
        findings = [*loaded.findings, *[note("error-cells", cause)] * (errors[name] > 0)]
        return loaded._replace(merges=merges[name], findings=findings)

    return complete


def _shows_code(shown: str, number: str) -> bool:
    digits = re.sub(r"\D", "", shown) if _CODE.fullmatch(shown) else None
    return digits is not None and (digits.lstrip("0") or "0") == number


def _count(attributes: dict[str, str], name: str) -> int:
    try:
        return int(attributes.get(f"table:number-{name}", 1))
    except ValueError:
        raise DamagedError(f"a cell's number of {name} is not a number") from None

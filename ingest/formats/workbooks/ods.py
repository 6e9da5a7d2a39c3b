"""What calamine does not tell of an ODS workbook: its merged cells and its error cells."""

from collections import Counter, defaultdict
from collections.abc import Callable

from ingest.core.findings import note
from ingest.core.text import plural
from ingest.formats.blobs import Blob
from ingest.formats.errors import DamagedError
from ingest.formats.limits import check_merges
from ingest.formats.workbooks.loader import LoadedSheet, Merge
from ingest.formats.workbooks.xml_stream import elements


def scan(content: Blob) -> Callable[[str, LoadedSheet], LoadedSheet]:
    """Returns a function that adds them to the sheet of a name."""
    merges: defaultdict[str, list[Merge]] = defaultdict(list)
    errors: Counter[str] = Counter()
    sheet, row, next_row, column = "", 0, 1, 0
    ranges = 0
    for tag, attributes in elements(content):
        if tag == "table":
            sheet, next_row = attributes.get("table:name", ""), 1
        elif tag == "table-row":
            row, column = next_row, 0
            next_row += _count(attributes, "rows-repeated")
        elif tag in ("table-cell", "covered-table-cell"):
            rows, columns = (
                _count(attributes, "rows-spanned"),
                _count(attributes, "columns-spanned"),
            )
            if rows > 1 or columns > 1:
                merges[sheet].append(Merge(row, column, row + rows - 1, column + columns - 1))
                check_merges(ranges := ranges + 1)
            repeats = _count(attributes, "columns-repeated")
            if attributes.get("calcext:value-type") == "error":
                errors[sheet] += repeats * (next_row - row)
            column += repeats

    def complete(name: str, loaded: LoadedSheet) -> LoadedSheet:
        cause = f"The file has an error, such as #DIV/0!, in {plural(errors[name], 'cell')}."
        findings = [note("error-cells", cause)] if errors[name] else []
        return loaded._replace(merges=merges[name], findings=findings)

    return complete


def _count(attributes: dict[str, str], name: str) -> int:
    try:
        return int(attributes.get(f"table:number-{name}", 1))
    except ValueError:
        raise DamagedError(f"a cell's number of {name} is not a number") from None

"""Findings about rows, which name the rows by their numbers."""

from collections.abc import Sequence

from ingest.core.findings import Finding, note
from ingest.core.text import plural, printable
from ingest.formats.tables.words import NumberedRow, filled

KEEP_FOOTER = "To keep that as data, use --keep-footer."
LINES_KEPT = 5
_EXCERPT = 200


class RowCount:
    """How many rows had something, and the numbers of the first few."""

    def __init__(self, count: int = 0, numbers: Sequence[int] = ()) -> None:
        self.count = count
        self.numbers = list(numbers[:LINES_KEPT])

    def __bool__(self) -> bool:
        return self.count > 0

    def add(self, number: int) -> None:
        self.count += 1
        if len(self.numbers) < LINES_KEPT:
            self.numbers.append(number)

    def describe(self, message: str, unit: str = "line") -> str:
        """The message has the fields {rows} and {lines}."""
        numbers = ", ".join(map(str, self.numbers)) + ", ..." * (self.count > len(self.numbers))
        place = f"{unit}{'s' * (self.count > 1)} {numbers}"
        return message.format(rows=plural(self.count, "row"), lines=place)

    def notes(self, code: str, message: str, remedy: str = "", unit: str = "line") -> list[Finding]:
        return [note(code, self.describe(message, unit), remedy)] if self else []


def left_out(place: str, unit: str, lines: Sequence[NumberedRow], may_quote: bool) -> str | None:
    """`may_quote` is off when columns are dropped, since a line may hold their values."""
    lines = [(number, row) for number, row in lines if any(row)]
    if not lines:
        return None
    first, last = lines[0][0], lines[-1][0]
    numbers = f"{unit} {first}" if first == last else f"{unit}s {first}-{last}"
    text = " | ".join(" ".join(filled(row)) for _, row in lines[:_EXCERPT])
    excerpt = f": {printable(text[:_EXCERPT])}{'...' * (len(text) > _EXCERPT)}" * may_quote
    cause = f"Left out {plural(len(lines), unit)} {place} ({numbers}){excerpt}"
    return cause if cause.endswith(".") else f"{cause}."

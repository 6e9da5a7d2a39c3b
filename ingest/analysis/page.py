"""A result as people read it: headings, one column spread across, and totals."""

import math
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from itertools import groupby, islice
from typing import Any, NamedTuple

from ingest.analysis.messages import RefusalError, heading, message, number
from ingest.analysis.result import VALUES, Dimension, Tabulation
from ingest.core.text import printable

ROWS_SHOWN = 200
_MOST_ACROSS = 1000

Row = Mapping[str, Any]


class Heading(NamedTuple):
    """`group` is the value of the column that is spread across. `places` is None for text."""

    name: str
    text: str
    group: str = ""
    places: int | None = None


class ResultPage:
    """With `is_plain` it is for a program: names as in the rows, empty unknowns, and no totals."""

    def __init__(self, result: Tabulation, is_plain: bool = False) -> None:
        self._result, self._is_plain = result, is_plain
        self._language = result.question.language
        self._by = list(result.dimensions)
        self._across = self._by.pop() if result.question.across else None
        has_marks = any(part["marks"].null_count < len(part) for part in result.parts)
        names = result.table.column_names if is_plain else result.parts[0].column_names
        self._values = [one for one in VALUES if one in names and (one != "marks" or has_marks)]
        self._columns: Sequence[Row] = result.parts[2].to_pylist() if self._across else []
        if len(self._columns) > _MOST_ACROSS:
            refusal = RefusalError("too-wide", most=_MOST_ACROSS)
            refusal.language = self._language
            raise refusal
        self.size = len(result.parts[1])
        self.headings = list(self._headings())

    def rows(self) -> Iterator[list[Any]]:
        cells, totals = self._result.parts[:2]
        across = [self._across] if self._across else []
        found = {
            (_key(row, self._by), _key(row, across)): row
            for row in (cells.to_pylist() if across else ())
        }
        for batch in totals.to_batches(4096):
            for row in batch.to_pylist():
                key = _key(row, self._by)
                spread = [found.get((key, _key(one, across)), {}) for one in self._columns]
                yield [*self._stub(row), *self._cells(spread, row)]

    def total(self) -> list[Any] | None:
        if not self._by or self._is_plain:
            return None
        cells = self._cells(self._columns, self._result.total)
        blanks = [None] * (len(self.headings) - len(cells) - 1)
        return [heading("total", self._language), *blanks, *cells]

    def texts(self, row: Sequence[Any]) -> list[str]:
        return [
            ""
            if cell is None
            else str(cell)
            if one.places is None
            else number(cell, self._language, one.places)
            for one, cell in zip(self.headings, row, strict=True)
        ]

    def _headings(self) -> Iterator[Heading]:
        for one in self._by:
            yield Heading(one.name, one.heading)
            if one.label:
                text = "week_start" if one.name == "week" else "name"
                yield Heading(one.label, heading(text, self._language))
        across = self._across
        groups = [
            str(row[across.name] if row[across.name] is not None else "unknown")
            if self._is_plain
            else name_of(row, across, self._result)
            for row in self._columns
            if across
        ]
        if not (self._is_plain and across):
            groups.append(heading("total", self._language) if across else "")
        places = {value: self._places(value) for value in self._values}
        for group in groups:
            for value in self._values:
                name = (
                    value if not across else f"{group}_{value}" if len(self._values) > 1 else group
                )
                yield Heading(name, self._result.heading(value), group, places[value])

    def _places(self, value: str) -> int | None:
        """Whole numbers get none, and a rate gets enough for two digits of the smallest."""
        if value == "marks":
            return None
        measure = value.removesuffix("_low").removesuffix("_high")
        numbers = [
            abs(one)
            for one in self._result.parts[0][measure].to_pylist()
            if one and math.isfinite(one)
        ]
        if measure in ("count", "sum", "population") and all(one == int(one) for one in numbers):
            return 0
        least = 2 if measure in ("sum", "mean") else 1
        return min(max(least, 1 - math.floor(math.log10(min(numbers, default=1)))), 6)

    def _stub(self, row: Row) -> Iterator[Any]:
        for one in self._by:
            is_unknown = row[one.name] is None and not self._is_plain
            yield heading("unknown", self._language) if is_unknown else row[one.name]
            if one.label:
                yield row[one.label]

    def _cells(self, spread: Sequence[Row], total: Row) -> list[Any]:
        rows = spread if self._is_plain and self._across else [*spread, total]
        return [self._cell(row, value) for row in rows for value in self._values]

    def _cell(self, row: Row, value: str) -> Any:
        cell = row.get(value)
        if value == "marks" and cell and not self._is_plain:
            return ", ".join(heading(mark, self._language) for mark in cell.split(","))
        return cell


def name_of(row: Row, dimension: Dimension, result: Tabulation) -> str:
    """A code with its label, as one text."""
    code, label = row[dimension.name], row.get(dimension.label or "")
    if code is None:
        return str(label or heading("unknown", result.question.language))
    if dimension.role == "sex":
        return heading(f"sex-{code}", result.question.language)
    return f"{code} {label}" if label and dimension.name != "week" else str(code)


def as_text(result: Tabulation, most: int) -> Iterator[str]:
    page = ResultPage(result)
    rows = [[one.group for one in page.headings]] if result.question.across else []
    rows += [[one.text for one in page.headings], *_shown(page, most)]
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield from (printable(result.title), printable(result.subtitle), "")
    for row in rows:
        cells = zip(row, widths, page.headings, strict=True)
        yield "  ".join(
            t.ljust(w) if h.places is None else t.rjust(w) for t, w, h in cells
        ).rstrip()
    yield from _more(result, page, most)


def as_html(result: Tabulation, most: int) -> str:
    page = ResultPage(result)

    def line(tag: str, texts: Sequence[str]) -> str:
        sides = ("left" if one.places is None else "right" for one in page.headings)
        cells = (
            f'<{tag} style="text-align:{side}">{escape(text)}</{tag}>'
            for text, side in zip(texts, sides, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    groups = groupby(one.group for one in page.headings)
    spread = "".join(
        f'<th colspan="{len(list(same))}">{escape(text)}</th>' for text, same in groups
    )
    notes = "".join(
        f"<li>{escape(text)}</li>" for text in (*_more(result, page, most), *result.notes)
    )
    # The classes keep a notebook from reading dollar signs as mathematics.
    return (
        f'<div lang="{result.question.language}" class="tex2jax_ignore mathjax_ignore"><table>'
        f"<caption><b>{escape(result.title)}</b><br>{escape(result.subtitle)}</caption><thead>"
        + (f"<tr>{spread}</tr>" if result.question.across else "")
        + f"{line('th', [one.text for one in page.headings])}</thead>"
        f"<tbody>{''.join(line('td', row) for row in _shown(page, most))}</tbody>"
        f"</table><ul>{notes}</ul></div>"
    )


def _shown(page: ResultPage, most: int) -> list[list[str]]:
    return [page.texts(row) for row in (*islice(page.rows(), most), page.total()) if row]


def _more(result: Tabulation, page: ResultPage, most: int) -> Iterator[str]:
    if page.size > most:
        yield message("first-rows", most=most, rows=page.size).text(result.question.language)


def _key(row: Row, dimensions: Sequence[Dimension]) -> str:
    """As text, since a value may be a list, or a NaN that equals nothing."""
    return repr([row[name] for one in dimensions for name in (one.name, one.label) if name])

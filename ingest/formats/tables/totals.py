"""Rows that are totals of the others. A label makes a row a suspect, and the numbers decide."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import accumulate
from math import isnan, nan
from operator import sub
from typing import NamedTuple

from ingest.core.findings import Finding, note
from ingest.core.options import ConvertOptions
from ingest.core.text import plural
from ingest.formats.batches import Batch, Cells
from ingest.formats.tables.header import Header
from ingest.formats.tables.report import KEEP_FOOTER, RowCount
from ingest.formats.tables.sample import TableSample
from ingest.formats.tables.words import TOTAL, filled

_LABEL_COLUMNS = 4
_MAX_MEASURES = 12
_ONLY_TOTAL = re.compile(r"(?i)(sub[- ]?)?tota(l|is|ls|les):?")
_GRAND_TOTAL = re.compile(r"(?i)(grand total|total gen?eral):?")
# These may as well name a row like any other.
_WHOLE = re.compile(
    r"(?i)bra[sz]il|br|soma|sum|m[eé]dia|mean|average|geral|tod[oa]s( .*)?|all|overall"
)
# Each may be the sum of rows beside it, in any part of the table. The smaller come first.
_AREAS = [
    re.compile(rf"(?i)[\W\d]{{0,8}}({names})")
    for names in ("(regi[aã]o )?(norte|nordeste|sudeste|sul|centro[- ]oeste)", "bra[sz]il")
]
_AREA_HINTS = b"norte", b"deste", b"sul", b"oeste", b"brasil", b"brazil"
_MAX_AREA_ROWS = 10_000
# Below this, one number may be the sum of a few others by chance.
_LARGE = 1000
_AVERAGE = re.compile(r"(?i)m[eé]dia|mean|average")
_TABNET_TITLE = re.compile(r"(?i)per.{1,2}odo ?:")
_AMOUNT = re.compile(r"(?:R?\$ ?)?(-?\d[\d., ]{0,30})%?")
_POINT, _COMMA = str.maketrans("", "", ", "), str.maketrans(",", ".", ". ")
# Rounded parts need not add up exactly.
_ROUNDING = 0.002
_MANY_ROWS = 5


class _Suspect(NamedTuple):
    """Each measure is there twice: read with a decimal point, and with a decimal comma."""

    row: int
    label: str
    has_blank_labels: bool
    amounts: list[float]
    sums_above: list[float]

    @property
    def sums_through(self) -> list[float]:
        return _plus(self.sums_above, self.amounts)


class _Block(NamedTuple):
    sums: list[float]
    rows: int


class Totals:
    """The first pass only looks for labels. If it finds one, `revise` adds the columns up.

    Rows count from 0, as the reader gives them before any total is left out.
    """

    def __init__(self, header: Header, sample: TableSample, options: ConvertOptions) -> None:
        self._header, self._sample = header, sample
        self._measures = [at for at in sample.numeric if at][-_MAX_MEASURES:]
        self._labels = [
            at
            for at, column in enumerate(sample.columns[:_LABEL_COLUMNS])
            if column.cells and (at == 0 or not column.is_numeric or column.has_periods)
        ]
        self._is_settled = options.keep_footer or not (self._measures and self._labels)
        self._first = self._last = self._within = False
        self._areas: dict[int, str] = {}
        self._only: Batch | None = None  # A table of one batch need not be read again to add up.
        self._rows = 0
        self.rows: set[int] = set()
        """Those to leave out."""
        self._kept = RowCount()

    def watch(self, batch: Batch) -> None:
        if self._is_settled or not batch.rows:
            return
        if not self._rows:
            self._first = self._label(batch, 0) is not None
        self._last = self._label(batch, batch.rows - 1) is not None
        self._within = not self._rows and any(map(_says_total, self._label_cells(batch)))
        self._areas = {} if self._rows else self._area_rows(batch)
        self._only = batch if self._has_suspects and not self._rows else None
        self._rows += batch.rows

    @property
    def _has_suspects(self) -> bool:
        return self._first or self._last or self._within or bool(self._areas)

    def revise(self, read: Callable[[], Iterator[Batch]], has_notes: bool) -> bool:
        """Whether there are totals, so that the table must be read again without them."""
        if self._is_settled:
            return False
        self._is_settled = True
        only, self._only = self._only, None
        if self._has_suspects:
            self._decide(*self._add_up([only] if only else read()), has_notes)
        return bool(self.rows)

    def findings(self) -> list[Finding]:
        places = RowCount(len(self.rows), [row + 1 for row in sorted(self.rows)])
        left_out = f"Left out {plural(places.count, 'total')} ({{lines}} below the header)."
        kept = "Kept {rows} named Total as data ({lines} below the header)."
        found = places.notes("total", left_out, KEEP_FOOTER, "row")
        if self._kept:
            cause = f"{self._kept.describe(kept, 'row')} The other rows do not add up to it."
            found.append(note("named-total", cause))
        return found

    def _label_cells(self, batch: Batch) -> list[Cells]:
        return [_cells(batch, at) for at in self._labels]

    def _label(self, batch: Batch, row: int) -> str | None:
        """The label that makes the row a suspect. That of a sum under its column is empty."""
        texts = [_text_at(cells, row) for cells in self._label_cells(batch)]
        if not any(texts):
            return "" if any(_text_at(_cells(batch, at), row) for at in self._measures) else None
        found = [*filter(TOTAL.match, texts), *filter(_WHOLE.fullmatch, filled(texts)[:2])]
        return found[0] if found else None

    def _area_rows(self, batch: Batch) -> dict[int, str]:
        """Where most rows name a region, only those that lack another label may be its sum."""
        labels, found = self._label_cells(batch), dict[int, str]()
        for cells in filter(_may_name_area, labels):
            names = [text.strip() for text in cells.distinct()]
            wanted = [any(area.fullmatch(name) for area in _AREAS) for name in names]
            count = sum(map([*wanted, False].__getitem__, cells.indices)) if any(wanted) else 0
            gappy = [other.indices for other in labels if other.empty_count]
            is_common = 2 * count > batch.rows and any(other is not cells for other in labels)
            if count and (gappy or not is_common):
                found |= {
                    row: text.strip()
                    for row, text in cells.select(wanted)
                    if not is_common or any(indices[row] < 0 for indices in gappy)
                }
        return found if len(found) <= _MAX_AREA_ROWS else {}

    def _add_up(self, batches: Iterable[Batch]) -> tuple[list[_Suspect], list[float]]:
        suspects: list[_Suspect] = []
        sums, start = [0.0] * 2 * len(self._measures), 0
        for batch in batches:
            rows = {0, self._rows - 1} & {start, start + batch.rows - 1} if batch.rows else set()
            for cells in self._label_cells(batch) if self._within else ():
                wanted = [bool(TOTAL.match(text.strip())) for text in cells.distinct()]
                rows.update(start + row for row, _ in cells.select(wanted))
            found = [
                _Suspect(row, label, self._has_blank_labels(batch, row - start), [], [])
                for row in sorted({*rows, *self._areas})
                if (label := self._label(batch, row - start)) is not None
                or (label := self._areas.get(row))
            ]
            for at, amounts in enumerate(self._amounts(batch)):
                known = (0.0 if isnan(amount) else amount for amount in amounts)
                running = list(accumulate(known, initial=sums[at]))
                sums[at] = running[-1]
                for one in found:
                    one.amounts.append(amounts[one.row - start])
                    one.sums_above.append(running[one.row - start])
            suspects += found
            start += batch.rows
        return suspects, sums

    def _has_blank_labels(self, batch: Batch, row: int) -> bool:
        """Whether it lacks a text that every other row has."""
        blank = (cells for cells in self._label_cells(batch) if cells.indices[row] < 0)
        return any(cells.empty_count == 1 and cells.rows > 2 for cells in blank)

    def _amounts(self, batch: Batch) -> Iterator[list[float]]:
        for cells in (_cells(batch, at) for at in self._measures):
            texts = cells.distinct()
            for marks in (_POINT, _COMMA):
                amounts = [*(_amount(text, marks) for text in texts), nan]
                yield list(map(amounts.__getitem__, cells.indices))

    def _decide(self, suspects: list[_Suspect], sums: list[float], has_notes: bool) -> None:
        last = self._rows - 1
        named = [one for one in suspects if TOTAL.match(one.label)]
        for level, area in enumerate(_AREAS):
            wider = {
                one.row
                for one in suspects
                if TOTAL.match(one.label)
                or any(p.fullmatch(one.label) for p in _AREAS[level + 1 :])
            }
            areas = [one for one in suspects if area.fullmatch(one.label)]
            self.rows |= _sums_of_areas(areas, self._blocks(areas, suspects, wider, sums))
        self.rows |= _subtotals(named, self._blocks(named, suspects, set(), sums))
        for one in sorted(suspects, key=lambda one: one.row != last):
            if _AVERAGE.fullmatch(one.label):
                self.rows |= {one.row} if one.row - 1 in self.rows else set()
            elif one.row in {0, last} - self.rows and not _AREAS[0].fullmatch(one.label):
                others = [other for other in suspects if other.row in self.rows]
                rest = _minus(sums, [one, *others])
                if self._is_grand_total(one, rest, last - len(others), has_notes):
                    self.rows.add(one.row)
        for one in named:
            if one.row not in self.rows and _ONLY_TOTAL.fullmatch(one.label):
                self._kept.add(one.row + 1)

    def _blocks(
        self,
        parting: list[_Suspect],
        suspects: list[_Suspect],
        skipped: set[int],
        sums: list[float],
    ) -> list[_Block]:
        """The rows before, between and after `parting`, but for `skipped` and the known totals."""
        edges, skipped = {one.row for one in parting}, skipped | self.rows
        blocks, before, start = [], [0.0] * len(sums), 0
        for one in suspects:
            if one.row in edges:
                blocks.append(_Block(list(map(sub, one.sums_above, before)), one.row - start))
                before, start = one.sums_through, one.row + 1
            elif one.row in skipped:
                before, start = _plus(before, one.amounts), start + 1
        return [*blocks, _Block(list(map(sub, sums, before)), self._rows - start)]

    def _is_grand_total(self, one: _Suspect, rest: list[float], rows: int, has_notes: bool) -> bool:
        matches = _matches(one.amounts, rest)
        if not TOTAL.match(one.label):
            amounts = sum(not isnan(amount) for amount in one.amounts[::2])
            return rows > 1 and 2 * matches >= max(amounts, 1)
        if rows < 1 or matches or _GRAND_TOTAL.fullmatch(one.label):
            return rows > 0
        if not _ONLY_TOTAL.fullmatch(one.label):
            return False
        # Rates and withheld cells do not add up. Then the layout has to show it.
        titles = [" ".join(row) for row in self._header.above]
        has_total_column = any(map(_ONLY_TOTAL.fullmatch, self._header.names))
        if any(map(_TABNET_TITLE.match, titles)) or one.has_blank_labels:
            return True
        is_report = has_notes or has_total_column or len(titles) > len(self._header.written)
        columns = (self._sample.columns[at] for at in self._measures)
        is_withheld = any(len(column.numbers) < len(column.cells) for column in columns)
        exceeds = any(amount > total > 0 for amount, total in zip(one.amounts, rest, strict=True))
        return exceeds and (is_report or is_withheld or rows >= _MANY_ROWS)


def _subtotals(named: list[_Suspect], blocks: list[_Block]) -> set[int]:
    """Each is the sum of the rows above it, or below it; or together they are of all others."""
    if len(named) < 2:
        above = blocks[0]
        return {one.row for one in named if above.rows > 1 and _matches(one.amounts, above.sums)}
    for side in (blocks, blocks[1:]):
        if found := _summing(named, side, 1):
            return found
    amounts, rest = _together(named, blocks)
    is_block = _matches(amounts, rest.sums) and len(named) < rest.rows
    return {one.row for one in named} if is_block else set()


def _sums_of_areas(areas: list[_Suspect], blocks: list[_Block]) -> set[int]:
    """As `_subtotals`, on more evidence, since most such rows are data."""
    for side in (blocks[1:], blocks):
        if _summing(areas, side, 2):  # The others differ by withheld cells, or a row of unknowns.
            return {one.row for one, block in zip(areas, side, strict=False) if block.rows}
    amounts, rest = _together(areas, blocks)
    matches = _matches(amounts, rest.sums)
    is_chance = matches < 2 and rest.rows < _MANY_ROWS and max(amounts) < _LARGE
    is_sum = 2 * matches >= max(sum(map(bool, amounts[::2])), 1) and len(areas) < rest.rows
    return {one.row for one in areas} if is_sum and not is_chance else set()


def _summing(suspects: list[_Suspect], blocks: list[_Block], least_rows: int) -> set[int]:
    """Those that are the sums of their blocks, if most are."""
    found = {
        one.row
        for one, block in zip(suspects, blocks, strict=False)
        if block.rows >= least_rows and _matches(one.amounts, block.sums)
    }
    return found if len(found) > 1 and 2 * len(found) > len(suspects) else set()


def _together(suspects: list[_Suspect], blocks: list[_Block]) -> tuple[list[float], _Block]:
    zeros = [0.0] * len(blocks[0].sums)
    rest = reduce(_plus, (one.sums for one in blocks), zeros)
    amounts = reduce(_plus, (one.amounts for one in suspects), zeros)
    return amounts, _Block(rest, sum(one.rows for one in blocks))


def _may_name_area(cells: Cells) -> bool:
    text = cells.strings[1].lower()
    return any(hint in text for hint in _AREA_HINTS)


def _cells(batch: Batch, at: int) -> Cells:
    cells = batch.columns[at].values
    assert isinstance(cells, Cells)
    return cells


def _says_total(cells: Cells) -> bool:
    return b"otal" in cells.strings[1] or b"OTAL" in cells.strings[1]


def _text_at(cells: Cells, row: int) -> str:
    offsets, at = memoryview(cells.strings[0]).cast("i"), cells.indices[row]
    return cells.strings[1][offsets[at] : offsets[at + 1]].decode().strip() if at >= 0 else ""


def _amount(text: str, marks: dict[int, int | None] | dict[int, int]) -> float:
    found = _AMOUNT.fullmatch(text.strip())
    try:
        return float(found[1].translate(marks)) if found else nan
    except ValueError:
        return nan


def _plus(sums: Sequence[float], amounts: Sequence[float], sign: int = 1) -> list[float]:
    pairs = zip(sums, amounts, strict=True)
    return [total if isnan(amount) else total + sign * amount for total, amount in pairs]


def _minus(sums: list[float], suspects: Sequence[_Suspect]) -> list[float]:
    for one in suspects:
        sums = _plus(sums, one.amounts, -1)
    return sums


def _matches(amounts: Sequence[float], sums: Sequence[float]) -> int:
    """In how many measures the amount is the sum, with either decimal mark."""
    equal = [
        amount != 0 and abs(amount - total) <= abs(amount) * (_ROUNDING if amount % 1 else 1e-12)
        for amount, total in zip(amounts, sums, strict=True)
    ]
    return sum(map(max, equal[::2], equal[1::2]))

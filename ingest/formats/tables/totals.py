"""Rows that are totals of the others: the first or the last by its label, and any subtotals."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ingest.core.findings import Finding, doubt, note
from ingest.core.options import ConvertOptions
from ingest.core.text import plural
from ingest.formats.batches import Batch, Cells
from ingest.formats.tables.amounts import ROUNDING, readings_of
from ingest.formats.tables.header import Header
from ingest.formats.tables.report import KEEP_FOOTER, RowCount
from ingest.formats.tables.sample import TableSample
from ingest.formats.tables.subtotals import Subtotals
from ingest.formats.tables.words import TOTAL, filled

_LABEL_COLUMNS = 4
_MAX_MEASURES = 12
_ONLY_TOTAL = re.compile(r"(?i)(sub[- ]?)?tota(l|is|ls|les):?")
_GRAND_TOTAL = re.compile(r"(?i)(grand total|total gen?eral):?")
# These may as well name a row like any other.
_WHOLE = re.compile(r"(?i)[\W\d]*bra[sz]il|br|soma|sum|geral|tod[oa]s( .*)?|all|overall")
_AVERAGE = re.compile(r"(?i)m[eé]dia|mean|average")
_TABNET_TITLE = re.compile(r"(?i)per.{1,2}odo ?:")
_MANY_ROWS = 5
# A longer table is searched for subtotals only if a label has one of these.
_LONG_TABLE = 10_000
_HINTS = b"otal", b"OTAL", b"Brasil", b"BRASIL", b"Nordeste", b"NORDESTE", b"Acre", b"ACRE"
_MAX_NAMES = 30_000


class _Suspect(NamedTuple):
    """Each measure is there twice: read with a decimal point, and with a decimal comma."""

    row: int
    label: str
    has_blank_labels: bool
    amounts: list[float]


class Totals:
    """The first pass only looks at the first and the last label. `revise` adds the columns up.

    Rows count from 0, as the reader gives them before any total is left out.
    """

    def __init__(self, header: Header, sample: TableSample, options: ConvertOptions) -> None:
        self._header, self._sample = header, sample
        first = sample.columns[:_LABEL_COLUMNS]
        last_text = max((at for at, one in enumerate(first) if not one.is_numeric), default=0)
        self._measures = [at for at in sample.numeric if at][-_MAX_MEASURES:]
        self._labels = [
            at
            for at, column in enumerate(first)
            if column.cells and (at == 0 or not column.is_numeric or column.has_periods)
        ]
        self._is_settled = options.keep_footer or not (self._measures and self._labels)
        self._is_crosstab = 2 * len(sample.numeric) >= len(sample.columns) - last_text
        self._first = self._last = False
        self._only: Batch | None = None  # Subtotals are sought in a table of one batch.
        self._rows = 0
        self.rows: set[int] = set()
        """Those to leave out."""
        self._unclear: set[int] = set()
        self._kept = RowCount()

    def watch(self, batch: Batch) -> None:
        if self._is_settled or not batch.rows:
            return
        if not self._rows:
            self._first = self._label(batch, 0) is not None
        self._last = self._label(batch, batch.rows - 1) is not None
        self._only = batch if not self._rows and self._may_have_subtotals(batch) else None
        self._rows += batch.rows

    def revise(self, read: Callable[[], Iterator[Batch]], has_notes: bool) -> bool:
        """Whether the table must be read again, without its totals or with a finding on them."""
        if self._is_settled:
            return False
        self._is_settled = True
        only, self._only = self._only, None
        if only:
            self._find_subtotals(only)
        if self._first or self._last:
            self._decide(*self._add_up([only] if only else read()), has_notes)
        return bool(self.rows or self._unclear or self._kept)

    def findings(self) -> list[Finding]:
        left_out = f"Left out {plural(len(self.rows), 'total')} ({{lines}} below the header)."
        kept = "Kept {rows} named Total as data ({lines} below the header)."
        found = _counted(self.rows).notes("total", left_out, KEEP_FOOTER, "row")
        if unclear := _counted(self._unclear):
            cause = "Some rows may be the sums of others ({lines} below the header)."
            remedy = "To keep every row, use --keep-footer. To leave some out, add --keep-rows."
            found.append(doubt("doubled", unclear.describe(cause, "row"), remedy))
        elif self._kept:
            cause = f"{self._kept.describe(kept, 'row')} The other rows do not add up to it."
            found.append(note("named-total", cause))
        return found

    def _may_have_subtotals(self, batch: Batch) -> bool:
        labels = _columns(batch, self._labels)
        if self._is_crosstab and batch.rows <= _LONG_TABLE:
            return True
        hints = _HINTS if self._is_crosstab else _HINTS[:2]
        return all(cells.distinct_count <= _MAX_NAMES for cells in labels) and any(
            hint in cells.strings[1] for cells in labels for hint in hints
        )

    def _find_subtotals(self, batch: Batch) -> None:
        columns = []
        for cells in _columns(batch, self._measures):
            point, comma = readings_of(cells)
            if point.by_row == comma.by_row or point.misfits != comma.misfits:
                columns.append(min(point, comma, key=lambda one: one.misfits))
            else:
                columns += [point, comma]
        found = Subtotals(_columns(batch, self._labels), columns)
        self.rows, self._unclear = found.rows, found.unclear

    def _label(self, batch: Batch, row: int) -> str | None:
        """The label that makes the row a suspect. That of a sum under its column is empty."""
        texts = [cells.text_at(row) for cells in _columns(batch, self._labels)]
        if not any(texts):
            return "" if any(one.text_at(row) for one in _columns(batch, self._measures)) else None
        names = (*filter(_WHOLE.fullmatch, filled(texts)[:2]), *filter(_AVERAGE.fullmatch, texts))
        return next(filter(TOTAL.match, texts), None) or next(iter(names), None)

    def _add_up(self, batches: Iterable[Batch]) -> tuple[list[_Suspect], list[float]]:
        """The suspects among the first row and the last two, and the sums of all but subtotals."""
        suspects: list[_Suspect] = []
        sums, start = [0.0] * 2 * len(self._measures), 0
        ends = sorted({0, self._rows - 2, self._rows - 1} - self.rows)
        for batch in batches:
            measures = _columns(batch, self._measures)
            columns = [one.by_row for cells in measures for one in readings_of(cells)]
            for at, amounts in enumerate(columns):
                sums[at] += sum(amounts) - sum(amounts[row] for row in self.rows)
            for row in (end - start for end in ends if 0 <= end - start < batch.rows):
                if (label := self._label(batch, row)) is not None:
                    is_blank = self._has_blank_labels(batch, row)
                    suspects.append(
                        _Suspect(start + row, label, is_blank, [c[row] for c in columns])
                    )
            start += batch.rows
        return suspects, sums

    def _has_blank_labels(self, batch: Batch, row: int) -> bool:
        """Whether it lacks a text that every other row has."""
        blank = (cells for cells in _columns(batch, self._labels) if cells.indices[row] < 0)
        return any(cells.empty_count == 1 and cells.rows > 2 for cells in blank)

    def _decide(self, suspects: list[_Suspect], sums: list[float], has_notes: bool) -> None:
        last = self._rows - 1
        averages = [one for one in suspects if one.row == last and _AVERAGE.fullmatch(one.label)]
        for one in averages:
            sums = _without(sums, one)
        for one in reversed(suspects):
            if one.row not in (0, last - len(averages)) or _AVERAGE.fullmatch(one.label):
                continue
            rest = _without(sums, one)
            if self._is_grand_total(one, rest, last - len(self.rows) - len(averages), has_notes):
                self.rows.add(one.row)
                sums = rest
            elif _ONLY_TOTAL.fullmatch(one.label):
                self._kept.add(one.row + 1)
        if averages and last - 1 in self.rows:
            self.rows.add(last)

    def _is_grand_total(self, one: _Suspect, rest: list[float], rows: int, has_notes: bool) -> bool:
        matches = _matches(one.amounts, rest)
        if not TOTAL.match(one.label):
            amounts = sum(map(any, zip(one.amounts[::2], one.amounts[1::2], strict=True)))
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


def _columns(batch: Batch, places: Iterable[int]) -> list[Cells]:
    return [batch.columns[at].cells for at in places]


def _counted(rows: set[int]) -> RowCount:
    return RowCount(len(rows), [row + 1 for row in sorted(rows)])


def _without(sums: Sequence[float], one: _Suspect) -> list[float]:
    return [total - amount for total, amount in zip(sums, one.amounts, strict=True)]


def _matches(amounts: Sequence[float], sums: Sequence[float]) -> int:
    """In how many measures the amount is the sum, with either decimal mark."""
    equal = [
        amount != 0 and abs(amount - total) <= abs(amount) * (ROUNDING if amount % 1 else 1e-12)
        for amount, total in zip(amounts, sums, strict=True)
    ]
    return sum(map(max, equal[::2], equal[1::2]))

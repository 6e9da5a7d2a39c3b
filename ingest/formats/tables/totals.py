"""Rows that are totals of the others: the first or the last by its label, and any subtotals."""

import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ingest.core.findings import Finding, doubt, note
from ingest.core.options import ConvertOptions
from ingest.core.text import plural, printable
from ingest.formats.batches import Batch, Cells
from ingest.formats.tables.amounts import ROUNDING, Amounts, readings_of
from ingest.formats.tables.column_roles import roles_in_records, roles_in_sheet
from ingest.formats.tables.header import Header
from ingest.formats.tables.margins import MAX_NAMES, Margins, doubling_label, margin_labels
from ingest.formats.tables.report import KEEP_FOOTER, RowCount
from ingest.formats.tables.sample import TableSample
from ingest.formats.tables.subtotals import Subtotals
from ingest.formats.tables.words import BRAZIL, ONLY_TOTAL, TOTAL, filled, name_key

_GRAND_TOTAL = re.compile(r"(?i)[\W_]*(grand total|total gen?eral)[\W_]*")
# These may as well name a row like any other.
_WHOLE = re.compile(
    r"(?i)soma(t[oó]ri[oa])?|sum|geral|tod[oa]s( .*)?|all|overall|acumulad[oa]|consolidad[oa]"
    r"|conjunto|nacional|mundo|world|(19|20)\d\d ?(-|a|to) ?(19|20)\d\d"
)
_COUNTRIES = re.compile(r"(?i)(.*[ _])?(pa[ií]s(es)?|countr(y|ies)|nacionalidade)")
_AVERAGE = re.compile(r"(?i)m[eé]dia( geral| anual| mensal)?|mean|average")
_STATISTIC = re.compile(
    rf"{_AVERAGE.pattern}|m[ií]n(imo|imum)?|m[aá]x(imo|imum)?|median[a]?|desvio.padr[aã]o|%"
    r"|percentual|porcentagem"
)
_MAX_STATISTICS = 6
_KEYS = re.compile(r"(uf|estado|unidade da federacao|regiao|municipio|mes|sexo|faixa)\b")
_TABNET_TITLE = re.compile(r"(?i)per.{1,2}odo ?:")
_MANY_ROWS = 5
# A longer table is searched for subtotals only if a label has one of these.
_LONG_TABLE = 10_000
_HINTS = b"otal", b"OTAL", b"Brasil", b"BRASIL", b"Nordeste", b"NORDESTE", b"Acre", b"ACRE"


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

    def __init__(
        self,
        header: Header,
        sample: TableSample,
        options: ConvertOptions,
        are_records: bool = False,
    ) -> None:
        """Records, as in JSON, have no order and no layout. Only their margins are sought."""
        self._header, self._sample = header, sample
        self._are_records = are_records
        self._labels, self._measures = (roles_in_records if are_records else roles_in_sheet)(sample)
        names = (header.names[at] for at in self._labels if at < len(header.names))
        self._has_countries = any(map(_COUNTRIES.fullmatch, names))
        self._is_settled = options.keep_footer or not (self._measures and self._labels)
        texts = (at for at in self._labels if not sample.columns[at].is_numeric)
        self._is_crosstab = 2 * len(sample.numeric) >= len(sample.columns) - max(texts, default=0)
        self._first = self._last = False
        self._only: Batch | None = None  # The first batch, until a second comes.
        self._has_margin = False
        self._doubling: str | None = None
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
        if not self._has_margin:
            self._has_margin = any(map(margin_labels, _columns(batch, self._labels)))
        if self._only:
            # One batch can show that a long table has subtotals, but not where they all are.
            found = self._subtotals(self._only)
            self._unclear = found.rows | found.unclear
        self._only = batch if not self._rows and self._may_have_subtotals(batch) else None
        self._rows += batch.rows

    def left_out_of(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Watches the batches, and gives them without the totals that are known."""
        start = 0
        for batch in batches:
            self.watch(batch)
            rows = {row - start for row in self.rows if 0 <= row - start < batch.rows}
            start += batch.rows
            yield _without_rows(batch, rows) if rows else batch
            del batch  # or two would be in memory while the next is read

    def revise(self, read: Callable[[], Iterator[Batch]], has_notes: bool) -> bool:
        """Whether the table must be read again, without its totals or with a finding on them."""
        if self._is_settled:
            return False
        self._is_settled = True
        only, self._only = self._only, None
        if only:
            found = self._subtotals(only)
            self.rows, self._unclear = found.rows, found.unclear
        if (self._first or self._last) and not self._are_records:
            self._decide(*self._add_up([only] if only else read()), has_notes)
        if self._has_margin and not (only or self.rows or self._unclear):
            self._doubling = doubling_label(map(self._labels_and_amounts, read()))
        return bool(self.rows or self._unclear or self._kept or self._doubling)

    def findings(self) -> list[Finding]:
        left_out = f"Left out {plural(len(self.rows), 'total')} ({{lines}} below the header)."
        kept = "Kept {rows} named Total as data ({lines} below the header)."
        found = _counted(self.rows).notes("total", left_out, KEEP_FOOTER, "row")
        remedy = "To keep every row, use --keep-footer. To leave some out, add --keep-rows."
        if self._doubling:
            label = printable(self._doubling)
            cause = f"The rows named {label} add up to as much as all the others."
            found.append(doubt("doubled", cause, remedy))
        elif unclear := _counted(self._unclear):
            cause = "Some rows may be the sums of others ({lines} below the header)."
            found.append(doubt("doubled", unclear.describe(cause, "row"), remedy))
        elif self._kept:
            cause = f"{self._kept.describe(kept, 'row')} The other rows do not add up to it."
            found.append(note("named-total", cause))
        return found

    def _may_have_subtotals(self, batch: Batch) -> bool:
        labels = _columns(batch, self._labels)
        if self._has_margin or (self._is_crosstab and batch.rows <= _LONG_TABLE):
            return True
        hints = _HINTS if self._is_crosstab else _HINTS[:2]
        return all(cells.distinct_count <= MAX_NAMES for cells in labels) and any(
            hint in cells.strings[1] for cells in labels for hint in hints
        )

    def _labels_and_amounts(self, batch: Batch) -> tuple[list[Cells], list[Amounts]]:
        amounts = [one for cells in _columns(batch, self._measures) for one in readings_of(cells)]
        return _columns(batch, self._labels), amounts

    def _subtotals(self, batch: Batch) -> Margins | Subtotals:
        columns = []
        for cells in _columns(batch, self._measures):
            point, comma = readings_of(cells)
            if point.by_row == comma.by_row or point.misfits != comma.misfits:
                columns.append(min(point, comma, key=lambda one: one.misfits))
            else:
                columns += [point, comma]
        kind = Margins if self._are_records else Subtotals
        return kind(_columns(batch, self._labels), columns, self._has_countries)

    def _label(self, batch: Batch, row: int) -> str | None:
        """The label that makes the row a suspect. That of a sum under its column is empty."""
        texts = [cells.text_at(row) for cells in _columns(batch, self._labels)]
        if not any(texts):
            if all(
                4 * one.empty_count >= max(one.rows, 5) for one in _columns(batch, self._labels)
            ):
                return None  # Many rows have no label.
            return "" if any(one.text_at(row) for one in _columns(batch, self._measures)) else None
        names = (*filter(self._is_whole, filled(texts)[:2]), *filter(_STATISTIC.fullmatch, texts))
        return next(filter(TOTAL.match, texts), None) or next(iter(names), None)

    def _is_whole(self, label: str) -> bool:
        is_brazil = BRAZIL.fullmatch(label) and not self._has_countries
        return bool(is_brazil or _WHOLE.fullmatch(label))

    def _add_up(self, batches: Iterable[Batch]) -> tuple[list[_Suspect], list[float]]:
        """The suspects among the first row and the last few, and the sums of all but subtotals."""
        suspects: list[_Suspect] = []
        sums, start = [0.0] * 2 * len(self._measures), 0
        ends = sorted({0, *range(self._rows)[-_MAX_STATISTICS - 1 :]} - self.rows)
        for batch in batches:
            columns = [one.by_row for one in self._labels_and_amounts(batch)[1]]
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
        last, statistics, earlier = self._rows - 1, [], set(self.rows)
        while suspects and suspects[-1].row == last and _STATISTIC.fullmatch(suspects[-1].label):
            statistics.append(suspects.pop())
            sums, last = _without(sums, statistics[-1]), last - 1
        for one in reversed(suspects):
            if one.row not in (0, last) or _STATISTIC.fullmatch(one.label):
                continue
            rest = _without(sums, one)
            verdict = self._is_grand_total(one, rest, last - len(self.rows), has_notes)
            if verdict:
                self.rows.add(one.row)
                sums = rest
            elif verdict is None:
                self._unclear.add(one.row)
            elif ONLY_TOTAL.fullmatch(one.label):
                self._kept.add(one.row + 1)
        rows = last + 1 - len(self.rows)
        if last in self.rows or any(_is_mean(one, sums, rows) for one in statistics):
            self.rows.update(one.row for one in statistics)
        self._unclear -= self.rows - earlier

    def _is_grand_total(
        self, one: _Suspect, rest: list[float], rows: int, has_notes: bool
    ) -> bool | None:
        """None if it may as well be a row of that name."""
        if not TOTAL.match(one.label):
            return rows > 1 and _mostly_matches(one, rest)
        if rows < 1 or _matches(one.amounts, rest) or _GRAND_TOTAL.fullmatch(one.label):
            return rows > 0
        if not ONLY_TOTAL.fullmatch(one.label):
            return False
        # Rates, zeros and withheld cells do not add up. Then the layout has to show it.
        titles = [" ".join(row) for row in self._header.above]
        if any(map(_TABNET_TITLE.match, titles)) or one.has_blank_labels:
            return True
        if not any([*one.amounts, *rest]) or self._is_among_keys(one.label):
            return True
        if not any(amount > total > 0 for amount, total in zip(one.amounts, rest, strict=True)):
            return False
        has_total_column = any(map(ONLY_TOTAL.fullmatch, self._header.names))
        is_report = has_notes or has_total_column or len(titles) > len(self._header.written)
        columns = (self._sample.columns[at] for at in self._measures)
        is_withheld = any(len(column.numbers) < len(column.cells) for column in columns)
        return is_report or is_withheld or (None if rows >= _MANY_ROWS else False)

    def _is_among_keys(self, label: str) -> bool:
        """No year, code or place is named Total."""
        labels = [at for at in self._labels if label in self._sample.columns[at].cells]
        return any(
            self._sample.columns[at].is_numeric or _KEYS.match(name_key(self._header.names[at]))
            for at in labels or self._labels[: len(self._labels) == 1]
            if at < len(self._header.names)
        )


def _columns(batch: Batch, places: Iterable[int]) -> list[Cells]:
    return [batch.columns[at].cells for at in places]


def _counted(rows: set[int]) -> RowCount:
    return RowCount(len(rows), [row + 1 for row in sorted(rows)])


def _without(sums: Sequence[float], one: _Suspect) -> list[float]:
    return [total - amount for total, amount in zip(sums, one.amounts, strict=True)]


def _is_mean(one: _Suspect, sums: Sequence[float], rows: int) -> bool:
    """With fewer rows, `Média` may be a class between a low and a high one."""
    return (
        bool(_AVERAGE.fullmatch(one.label))
        and rows > 2
        and _mostly_matches(one, [total / rows for total in sums])
    )


def _mostly_matches(one: _Suspect, sums: Sequence[float]) -> bool:
    amounts = sum(map(any, zip(one.amounts[::2], one.amounts[1::2], strict=True)))
    telling = [0 if amount == 1 else amount for amount in one.amounts]  # A 1 is most often a flag.
    return 2 * _matches(telling, sums) >= max(amounts, 1)


def _matches(amounts: Sequence[float], sums: Sequence[float]) -> int:
    """In how many measures the amount is the sum, with either decimal mark."""
    equal = [
        amount != 0 and abs(amount - total) <= abs(amount) * (ROUNDING if amount % 1 else 1e-12)
        for amount, total in zip(amounts, sums, strict=True)
    ]
    return sum(map(max, equal[::2], equal[1::2]))


def _without_rows(batch: Batch, rows: set[int]) -> Batch:
    kept = array("i", [row for row in range(batch.rows) if row not in rows])
    columns = [series._replace(values=series.cells.at_rows(kept)) for series in batch.columns]
    return Batch(len(kept), columns, batch.surplus and batch.surplus.at_rows(kept))

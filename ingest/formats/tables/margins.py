"""The margins of a long table, as `sexo` = `Total` for each place and year, in any order."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress
from math import isclose

from ingest.formats.batches import Cells
from ingest.formats.tables.amounts import Amounts
from ingest.formats.tables.sums import RunningSum, weight_of
from ingest.formats.tables.words import BRAZIL

_MARGIN = re.compile(
    r"(?i)[\W_]*(tota(l|is)( geral)?|geral|amb[oa]s( [oa]s .*)?|tod[oa]s( [oa]s .*)?|bra[sz]il"
    r"|all( ages| causes)?|both( sexes)?)[\W_]*"
)
_HINTS = re.compile(rb"(?i)tota|geral|amb[oa]s|tod[oa]s|bra[sz]il|all|both")
# A column with more distinct texts is not searched for labels.
MAX_NAMES = 30_000
_LARGE = 1000
# The odds that a margin needs, in powers of ten.
_IF_TOTAL, _IF_OTHER = 0.3, 1

# The rows of a margin, and the other rows that have the same labels in the other columns.
_Group = tuple[list[int], list[int]]


def margin_labels(cells: Cells) -> dict[int, str]:
    """By their places among the distinct texts."""
    if cells.distinct_count > MAX_NAMES or not _HINTS.search(cells.strings[1]):
        return {}
    return {at: text for at, text in enumerate(cells.distinct()) if _MARGIN.fullmatch(text)}


class Margins:
    """`rows` are sums, and `unclear` may be. Both count from 0."""

    def __init__(
        self, labels: Sequence[Cells], columns: Sequence[Amounts], has_countries: bool
    ) -> None:
        self.rows: set[int] = set()
        self.unclear: set[int] = set()
        self._measures: list[RunningSum] = []
        for cells in labels:
            for index, text in margin_labels(cells).items():
                if has_countries and BRAZIL.fullmatch(text):
                    continue
                self._measures = self._measures or [
                    RunningSum(column, range(cells.rows)) for column in columns
                ]
                needed = _IF_TOTAL if "tota" in text.lower() else _IF_OTHER
                self._judge(_groups(labels, cells, index), needed)
        self.unclear -= self.rows

    def _judge(self, groups: list[_Group], needed: float) -> None:
        exact, weight = 0, 0.0
        zeros, judged, near = list[int](), list[_Group](), list[bool]()
        for wholes, parts in groups:
            sums = [(one, one.sum_of(wholes), one.sum_of(parts)) for one in self._measures]
            if not any(amount or total for _, amount, total in sums):
                zeros += wholes
                continue
            matches = [(amount, one.odds(amount, total, len(parts))) for one, amount, total in sums]
            is_exact = any(odds for _, odds in matches)
            exact += is_exact
            weight += weight_of(matches) * (len(parts) > len(wholes))
            judged.append((wholes, parts))
            near.append(is_exact or any(_is_near(*each, parts) for each in sums))
        if 2 * sum(near) <= len(judged):
            return
        if weight >= needed and 5 * exact > len(judged):
            self.rows.update(zeros)
            for (wholes, _), is_near in zip(judged, near, strict=True):
                (self.rows if is_near else self.unclear).update(wholes)
        elif sum(len(parts) > len(wholes) for wholes, parts in compress(judged, near)) > 2:
            self.unclear.update(row for wholes, _ in judged for row in wholes)


def _groups(labels: Sequence[Cells], cells: Cells, index: int) -> list[_Group]:
    """Those that have both a margin and parts."""
    is_margin = [one == index for one in cells.indices]
    others = [one.indices for one in labels if not _goes_with(one, is_margin)]
    groups: defaultdict[tuple[int, ...], _Group] = defaultdict(lambda: ([], []))
    for row, key in enumerate(zip(*others, [0] * cells.rows, strict=True)):
        groups[key][not is_margin[row]].append(row)
    return [group for group in groups.values() if all(group)]


def _goes_with(cells: Cells, is_margin: Sequence[bool]) -> bool:
    """Whether the margin has a value of its own there, as in the column of its code."""
    own = set(compress(cells.indices, is_margin))
    return len(own) == 1 and sum(map(own.__contains__, cells.indices)) == sum(is_margin)


def _is_near(measure: RunningSum, amount: float, total: float, parts: list[int]) -> bool:
    """A total also counts the cases that are withheld, and the few whose class is not known."""
    if not measure.withheld.isdisjoint(parts):
        return amount >= total and amount > 0
    return 0.95 * amount <= total <= amount and amount > 0


def doubling_label(batches: Iterable[tuple[list[Cells], list[Amounts]]]) -> str | None:
    """In a table of any length, a label whose rows add up to as much as all the others."""
    everything: defaultdict[int, float] = defaultdict(float)
    named: defaultdict[tuple[int, str, int], float] = defaultdict(float)
    for labels, columns in batches:
        for at, column in enumerate(columns):
            everything[at] += sum(column.by_row)
        for place, cells in enumerate(labels):
            for index, text in margin_labels(cells).items():
                is_margin = [one == index for one in cells.indices]
                for at, column in enumerate(columns):
                    named[place, text, at] += sum(compress(column.by_row, is_margin))
    doubling = (
        text
        for (_, text, at), amount in named.items()
        if amount > _LARGE and isclose(2 * amount, everything[at], rel_tol=1e-6)
    )
    return next(doubling, None)

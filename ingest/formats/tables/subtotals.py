"""Rows within a table that are the sums of others, at any level of a hierarchy.

Any row may equal a sum by chance. The plainer the labels show a level, the less the numbers must
prove. The narrowest level goes first, so that each is compared with rows that hold no sums.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from math import log10

from ingest.core.text import fold
from ingest.formats.batches import Cells
from ingest.formats.tables.amounts import Amounts
from ingest.formats.tables.levels import Levels, levels_of, may_cover
from ingest.formats.tables.margins import Margins
from ingest.formats.tables.sums import RowOrder, RunningSum, SumGroup, weight_of
from ingest.formats.tables.words import TOTAL

# The odds that a level needs, in powers of ten: if it is named `Total`, if it has a name such as
# `Acre`, if it has another mark such as a shorter code, and if only the numbers show it.
_IF_TOTAL, _IF_NAMED, _IF_MARKED, _IF_PLAIN = 0.3, 1, 2, 4
_FOR_A_DOUBT = 1.7
# Between two states may come a region and the country.
_MAX_WIDER_ROWS = 3
_MAX_LEVELS = 60
_FEW_ROWS = 3
_LARGE = 500
# States whose name a town has too.
_ALSO_TOWNS = re.compile(
    r"amapa|espirito.santo|goias|mato.grosso|parana|rio.de.janeiro|sao.paulo|tocantins"
)


class Subtotals:
    """`rows` are sums, and `unclear` may be. Both count from 0."""

    def __init__(
        self, labels: Sequence[Cells], columns: Sequence[Amounts], has_countries: bool
    ) -> None:
        self._labels, self._columns = labels, columns
        self._levels = levels_of(labels, has_countries)
        margins = Margins(labels, columns, has_countries)
        self.rows, self.unclear = set(margins.rows), margins.unclear
        self._parts: set[int] = set()  # A total that counts a row shows that it is no sum.
        self._order = _by_series(labels)
        self._line_up()
        tops = [(run.rows[0], [one.top for one in run.measures]) for run in self._runs]
        while self._find_marked() or any(
            self._find_plain(run, measure) for run in self._runs for measure in run.measures
        ):
            pass
        self.unclear.update(self._named_like(self.rows - margins.rows))
        self.unclear -= self.rows | self._parts
        self.unclear.update(row for row, amounts in tops if self._is_counted_again(row, amounts))

    def _named_like(self, sums: set[int]) -> Iterator[int]:
        """Where `State total` is a sum for several states, it hardly is data for the others."""
        for cells in self._labels:
            counts = Counter(cells.indices[row] for row in sums if TOTAL.match(cells.text_at(row)))
            usual = {index for index, count in counts.items() if count >= _FEW_ROWS}
            yield from (
                row for row, index in enumerate(cells.indices if usual else ()) if index in usual
            )

    def _line_up(self) -> None:
        rows = [row for row in self._order if row not in self.rows]
        self._runs = RowOrder(rows, self._columns), RowOrder(rows[::-1], self._columns)
        self._by_level: dict[Levels, list[int]] = defaultdict(list)
        for at, row in enumerate(rows):
            self._by_level[self._levels[row]].append(at)

    def _leave_out(self, run: RowOrder, places: Iterable[int]) -> bool:
        self.rows.update(run.rows[at] for at in places)
        self._line_up()
        return True

    def _find_marked(self) -> bool:
        down, up = self._runs
        for level in sorted(self._by_level)[1:_MAX_LEVELS]:
            places = self._by_level[level]
            upwards = [len(up.rows) - 1 - at for at in reversed(places)]
            if self._heads_rows(down, level, places) or self._heads_rows(up, level, upwards):
                return True
            if self._sums_a_level(level, places):
                return True
        return False

    def _needed(self, level: Levels, rows: Sequence[int]) -> float:
        names = ({fold(cells.text_at(row)) for cells in self._labels} for row in rows)
        if all(any(map(_ALSO_TOWNS.fullmatch, own)) for own in names):
            return _IF_PLAIN
        lowest = min(self._by_level)
        if any(one.is_total for one in level):
            return _IF_TOTAL
        is_named = any(a.scope > b.scope for a, b in zip(level, lowest, strict=True))
        # Each measure is one more chance of a match.
        return _IF_NAMED if is_named else _IF_MARKED + log10(len(self._columns))

    def _heads_rows(self, run: RowOrder, level: Levels, places: list[int]) -> bool:
        """Leaves out the level if most of its rows are the sums of the rows after them."""
        below = {other for other in self._by_level if other < level}
        narrower = [self._levels[row] in below for row in run.rows]
        ends = dict(_stretches(narrower))
        blocks = {SumGroup(at, ends[at + 1]) for at in places if at + 1 in ends}
        is_total = any(one.is_total for one in level)
        for measure in run.measures if blocks else ():
            exact = [
                group
                for group in measure.groups(places, are_marked=True)
                if group in blocks or 2 * sum(narrower[group.parent : group.end]) > group.size
            ]
            taken = {at for group in exact for at in range(group.parent, group.end)}
            rest = [block for block in blocks if block.parent not in taken]
            withheld = list(filter(measure.may_add_up, rest))
            found = [*exact, *withheld]
            if 2 * len(found) <= len(exact) + len(rest):
                continue
            is_whole = is_total or 2 * sum(one.size + 1 for one in found) > len(run.rows)
            needed = self._needed(level, [run.rows[one.parent] for one in found])
            weight = run.weight(exact, blocks, is_plain=needed > _IF_NAMED)
            if needed <= _IF_NAMED:
                weight += sum(
                    one.size > 1 and 2 * measure.total(one) > measure.amounts[one.parent]
                    for one in withheld
                )
            else:
                # Capitals and blanks mark rows for many reasons, so each miss counts against.
                weight -= sum(not _is_near(measure, one) for one in rest if one not in withheld)
                weight -= len(withheld) / 4 + sum(one not in blocks for one in exact) / 2
                if len(found) == 1 and needed <= weight < _IF_PLAIN and is_whole:
                    self.unclear.add(run.rows[found[0].parent])
                    continue
            if weight >= needed + (0 if is_whole else _IF_PLAIN):
                found += [block for block in rest if _is_near(measure, block)]
                self.unclear.update(run.rows[block.parent] for block in rest if not is_total)
                self._parts.update(run.rows[at] for at in taken if is_total)
                return self._leave_out(run, (group.parent for group in found))
        return False

    def _sums_a_level(self, level: Levels, places: list[int]) -> bool:
        """Leaves out the level if its rows together are the sum of a narrower one, or of all."""
        run, alone = self._runs[0], _alone(places)
        # The city of São Paulo is far from the block of states.
        strays = alone if 2 * len(alone) < len(places) else set()
        places = [at for at in places if at not in strays]
        levels = [these for other, these in self._by_level.items() if may_cover(level, other)]
        parts = [*strays, *chain(*levels)]
        if len(places) == 1 or 2 * len(parts) <= len(run.rows) - len(places):
            return False
        needed = self._needed(level, [run.rows[at] for at in places]) + log10(len(places))
        for these in (parts, *levels[:_MAX_LEVELS] * (len(levels) > 1)):
            matches = (_as_sum(measure, places, these) for measure in run.measures)
            if len(these) > 1.2 * len(places) and weight_of(matches) >= needed:
                return self._leave_out(run, places)
        return False

    def _find_plain(self, run: RowOrder, measure: RunningSum) -> bool:
        """Where no label shows a level, nearly every row must be in a group."""
        found = measure.groups(range(len(run.rows)), are_marked=False)
        if 2 * sum(group.size > 1 for group in found) <= len(found):
            return False
        is_outside = list(map(bool, measure.amounts))
        for parent, end in found:
            is_outside[parent:end] = [False] * (end - parent)
        is_lone = len(found) == 1
        # A row at either end that is the sum of all the others had no other way to match.
        is_of_all = found == [SumGroup(0, len(run.rows))] and len(run.rows) > _FEW_ROWS
        weight = run.weight(found, found * is_of_all, is_plain=True)
        weight -= sum(is_outside) / 2 + log10(len(run.measures)) + 2 * (is_lone and not is_of_all)
        if weight < _FOR_A_DOUBT or 3 * sum(is_outside) > len(run.rows) or _is_recurrence(measure):
            return False
        is_tiled = all(
            stop - start <= _MAX_WIDER_ROWS and measure.withheld.isdisjoint(range(start, stop + 1))
            for start, stop in _stretches(is_outside)
        )
        is_top = is_lone and self.rows
        is_sure = weight >= _IF_PLAIN and 2 * len(run.steady(found)) >= len(run.measures)
        if is_sure and is_tiled and (is_top or self._have_own_names(run, found)):
            return self._leave_out(run, (group.parent for group in found))
        self.unclear.update(run.rows[group.parent] for group in found)
        return False

    def _is_counted_again(self, row: int, amounts: Sequence[float]) -> bool:
        """Whether the other rows add up to it several times, as rows by sex and by age do."""
        return any(
            amount > _LARGE * measure.roundness
            and measure.sums[-1] / amount - (row not in self.rows) in (2, 3, 4, 5)
            for amount, measure in zip(amounts, self._runs[0].measures, strict=True)
            if amount
        )

    def _have_own_names(self, run: RowOrder, groups: Sequence[SumGroup]) -> bool:
        """`Hired` is `Left` plus `Balance` in every town, and is no total. Nor is `Gross`."""
        pairs = [(run.rows[parent], run.rows[parent + 1]) for parent, _ in groups]
        return any(
            len({cells.indices[a] for a, b in pairs if cells.indices[a] != cells.indices[b]}) > 1
            for cells in self._labels
        )


def _by_series(labels: Sequence[Cells]) -> Sequence[int]:
    """Where each place has a row for each year, all the rows of one year come together."""
    names = max(labels, key=lambda cells: cells.distinct_count).indices
    step = sum(1 for _ in next(groupby(names))[1])
    if 1 < step < len(names) and names[::step] == names[step - 1 :: step]:
        return [row for start in range(step) for row in range(start, len(names), step)]
    return range(len(names))


def _stretches(flags: Iterable[bool]) -> Iterable[tuple[int, int]]:
    """Where each stretch of true flags starts and stops."""
    start = 0
    for flag, run in groupby(flags):
        stop = start + len(list(run))
        if flag:
            yield start, stop
        start = stop


def _alone(places: Sequence[int]) -> set[int]:
    return set(places).difference(at + step for at in places for step in (-1, 1))


def _is_near(measure: RunningSum, block: SumGroup) -> bool:
    """A state's row also counts the few cases whose municipality is not known."""
    amount = measure.amounts[block.parent]
    return abs(amount - measure.total(block)) <= abs(amount) / 20


def _as_sum(measure: RunningSum, wholes: list[int], parts: list[int]) -> tuple[float, float]:
    amount, total = measure.sum_of(wholes), measure.sum_of(parts)
    if {measure.amounts[at] for at in wholes} <= {0, *(measure.amounts[at] for at in parts)}:
        return amount, 0  # The same few values, as of a code.
    is_withheld = 0.9 * amount < total < amount and not measure.withheld.isdisjoint(parts)
    return amount, measure.odds(amount, total, len(parts)) or 10 * len(wholes) * is_withheld


def _is_recurrence(measure: RunningSum) -> bool:
    """As in 13, 8, 5, 3, where every row is the sum of the next two."""
    amounts = measure.amounts
    sums = sum(a == b + c != 0 for a, b, c in zip(amounts, amounts[1:], amounts[2:], strict=False))
    return 2 * sums > len(amounts)

"""Which rows equal the sums of others, and what the odds are against that being chance."""

from bisect import bisect_left
from collections.abc import Container, Iterable, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from math import gcd, isfinite, log10, sqrt
from typing import NamedTuple

from ingest.formats.tables.amounts import ROUNDING, Amounts

# A search stops once this many more rows have failed than have matched.
_MAX_MISSES = 20
_NEARLY_ALWAYS = 0.8


class SumGroup(NamedTuple):
    """A row's place in a `RowOrder`, and the place at which the rows after it end."""

    parent: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.parent - 1


class RunningSum:
    """One column of amounts, over the rows of a `RowOrder`."""

    def __init__(self, column: Amounts, rows: Sequence[int]) -> None:
        self._column, self._rows = column, rows
        self.amounts = list(map(column.by_row.__getitem__, rows))
        self.sums = list(accumulate(self.amounts, initial=0.0))

    @cached_property
    def unit(self) -> float:
        return 1 if all(map(float.is_integer, self.amounts)) else 0.01

    @cached_property
    def roundness(self) -> int:
        """In units. 100, 200 and 300 add up by chance as often as 1, 2 and 3."""
        units = filter(isfinite, (amount / self.unit for amount in self.amounts))
        return gcd(*map(round, units)) or 1

    @cached_property
    def withheld(self) -> set[int]:
        rows = self._column.withheld_rows()
        return {at for at, row in enumerate(self._rows) if row in rows} if rows else rows

    @property
    def top(self) -> float:
        """The first amount if it is the greatest, or else 0."""
        return self.amounts[0] if self.amounts[0] > max(self.amounts[1:], default=0) else 0

    def total(self, group: SumGroup) -> float:
        return self.sums[group.end] - self.sums[group.parent + 1]

    def sum_of(self, places: Iterable[int]) -> float:
        return sum(map(self.amounts.__getitem__, places))

    def odds(self, amount: float, total: float, parts: int) -> float:
        """Against the two being equal by chance. 0 if they differ by more than rounding."""
        error = abs(amount - total)
        is_equal = error <= min(ROUNDING * abs(amount), sqrt(parts))
        return abs(amount) / (2 * error + self.unit) if is_equal else 0

    def adds_up(self, group: SumGroup) -> float:
        return self.odds(self.amounts[group.parent], self.total(group), group.size)

    def match(self, group: SumGroup, by_roundness: bool) -> tuple[float, float]:
        """The amount and its odds."""
        step = self.roundness if by_roundness else 1
        amount = self.amounts[group.parent]
        is_copy = amount in self.amounts[group.parent + 1 : group.end]
        return round(amount / self.unit / step, 0), 0 if is_copy else self.adds_up(group) / step

    def nearly_always_adds_up(self, groups: Sequence[SumGroup]) -> bool:
        fits = [
            bool(self.adds_up(group))
            for group in groups
            if (self.amounts[group.parent] or self.total(group)) and not self.may_add_up(group)
        ]
        return sum(fits) >= _NEARLY_ALWAYS * len(fits)

    def may_add_up(self, group: SumGroup) -> bool:
        """Whether cells that are withheld can make up the difference."""
        has_gap = not self.withheld.isdisjoint(range(group.parent, group.end))
        is_unknown = group.parent in self.withheld
        return has_gap and (is_unknown or self.amounts[group.parent] >= self.total(group))

    def groups(self, parents: Sequence[int], are_marked: bool) -> list[SumGroup]:
        """Those of `parents` that are the sums of the rows after them.

        Where labels mark them, the rows of each most likely end at the next.
        """
        found: list[SumGroup] = []
        misses = 0
        for at, following in pairwise([*parents, len(self.amounts)]):
            if found and at < found[-1].end:
                continue
            least = self.sums[at + 1] + self.amounts[at] - self.unit / 2
            reached = bisect_left(self.sums, least, at + 2)
            ends = [following, reached, reached - 1] if are_marked else [reached]
            tried = (SumGroup(at, end) for end in ends if at + 1 < end < len(self.sums))
            if group := next(filter(self.adds_up, tried), None):
                found.append(group)
            elif self.amounts[at] and not (are_marked and following == at + 1):
                misses += 1
            if misses > _MAX_MISSES + len(found):
                return []
        return found


class RowOrder:
    """Rows in an order in which a sum would come just before its parts."""

    def __init__(self, rows: Sequence[int], columns: Sequence[Amounts]) -> None:
        self.rows = rows
        self.measures = [RunningSum(column, rows) for column in columns]

    def steady(self, groups: Sequence[SumGroup]) -> list[RunningSum]:
        return [one for one in self.measures if one.nearly_always_adds_up(groups)]

    def weight(
        self, groups: Sequence[SumGroup], bounded: Container[SumGroup], is_plain: bool = False
    ) -> float:
        """The odds against all of them being chance, in powers of ten.

        Small counts often add up by chance, so a measure counts only if it nearly always adds up,
        and each amount counts once. A row that equals one of its parts proves nothing. A group
        that is not `bounded` might have ended anywhere, and proves less. So do round amounts, in
        rows that are plain.
        """
        groups = [group for group in groups if group.size > 1]
        steady = self.steady(groups)
        seen: set[float] = set()
        weight = 0.0
        for group in groups:
            matches = (one.match(group, is_plain) for one in steady)
            new = [(amount, odds) for amount, odds in matches if odds and amount not in seen]
            seen.update(amount for amount, _ in new)
            weight += max(weight_of(new) - log10(1 if group in bounded else group.size), 0)
        return weight


def weight_of(matches: Iterable[tuple[float, float]]) -> float:
    """Each is an amount and its odds. Two columns with the same amount prove no more than one."""
    return sum(log10(max(odds, 1)) for odds in dict(matches).values())

"""Tables that repeat the rows of others in one file: twins, and the parts of a whole.

Names say where to look, and the rows decide. Tables that are merely equal, such as two monthly
snapshots, are both data.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ingest.core.findings import Finding, doubt
from ingest.core.text import some_of
from ingest.formats.aside.row_counts import row_counts
from ingest.formats.aside.written import Written
from ingest.formats.names import words

# Of twins with the same rows, the first of these is kept.
_FORMATS = (
    *("csv", "tsv", "parquet", "dbc", "dbf", "jsonl", "ndjson", "json", "geojson"),
    *("xlsx", "xlsm", "xlsb", "xls", "ods", "txt", "xml", "zip", "gz", "bz", "xz", "zst"),
)
_ALIASES = {"latest", "current", "last", "atual", "ultimo", "ultima", "recente", "copy", "copia"}
_WHOLES = {
    *("brasil", "brazil", "br", "nacional", "national", "geral", "total", "todos", "todas"),
    *("tudo", "ambos", "all", "full", "completo", "completa", "consolidado", "consolidada"),
}
# In a larger group, a whole is sought only where a name or the row counts suggest one.
_SMALL_GROUP_CELLS, _SMALL_GROUP_TABLES = 5_000_000, 100


class Repeat(NamedTuple):
    """`found` names the table that has all the rows of this one, or is a doubt about the two."""

    name: str
    found: str | Finding


def find_repeats(tables: Sequence[Written]) -> Iterator[Repeat]:
    left = {one.name: one for one in tables if one.table.rows}
    rules: list[tuple[Callable[[Written], Hashable], Callable[..., Iterator[Repeat]]]] = [
        (_stem, _twins),
        (lambda one: frozenset(one.columns), _parts),
    ]
    for likeness, rule in rules:
        for group in _groups(left.values(), likeness):
            for repeat in rule(group):
                left.pop(repeat.name, None)
                yield repeat


def _groups(
    tables: Iterable[Written], likeness: Callable[[Written], Hashable]
) -> list[list[Written]]:
    """Each has several tables, the largest first."""
    groups: defaultdict[Hashable, list[Written]] = defaultdict(list)
    for one in sorted(tables, key=lambda one: (-one.table.rows, _rank(one))):
        groups[likeness(one)].append(one)
    return [group for group in groups.values() if len(group) > 1]


def _rank(one: Written) -> int:
    kinds = [_FORMATS.index(word) for word in words(one.member) if word in _FORMATS]
    return min(kinds, default=len(_FORMATS))


def _stem(one: Written) -> tuple[tuple[str, ...], ...]:
    """The same for `casos.csv`, `json/casos.json` and `casos_csv.zip/casos.csv`."""
    steps = (words(step) for step in one.member.split("/"))
    stems = (tuple(word for word in step if word not in _FORMATS) for step in steps)
    return tuple(dict.fromkeys(filter(None, stems)))


def _twins(group: Sequence[Written]) -> Iterator[Repeat]:
    kept: list[Written] = []
    for one in group:
        others = (other for other in kept if other.member != one.member)
        if repeat := next(filter(None, (_as_twin(one, other) for other in others)), None):
            yield repeat
        else:
            kept.append(one)


def _as_twin(one: Written, other: Written) -> Repeat | None:
    rows, shared = one.table.rows, 0
    if one.columns.keys() <= other.columns.keys():
        with row_counts([other, one], by_value=True) as counts:
            shared = counts.shared_with(0)[1]
    if shared == rows:
        return Repeat(one.name, other.name)
    is_other_format = _rank(one) != _rank(other)
    if 2 * shared >= rows or (is_other_format and rows == other.table.rows):
        return _doubled(one, f"{one.name} and {other.name} look like one table in two formats")
    return None


def _parts(group: Sequence[Written]) -> Iterator[Repeat]:
    names = [set(words(" ".join(one.label))) for one in group]
    rows = [one.table.rows for one in group]
    common = set.intersection(*names)
    # `votos_BRASIL` and `votos` are both named as the whole of `votos_AC`.
    named = [at for at, own in enumerate(names) if (own - common) & _WHOLES or own == common]
    aliases = [at for at, own in enumerate(names) if (own - common) & _ALIASES]
    is_small = len(group) <= _SMALL_GROUP_TABLES
    is_small &= sum(rows) * len(group[0].columns) <= _SMALL_GROUP_CELLS
    may_add_up = len(group) > 2 and rows[0] >= rows[-1] + rows[-2]
    may_add_up &= is_small or rows[0] == sum(rows[1:])
    if not (named or aliases or may_add_up):
        return
    gone: set[int] = set()
    with row_counts(group) as counts:
        for alias in aliases:
            shared = counts.shared_with(alias)
            copies = [at for at in shared if shared[at] == rows[at] == rows[alias]]
            if originals := [at for at in copies if at not in gone]:
                gone.add(alias)
                yield Repeat(group[alias].name, group[originals[0]].name)
        for whole in sorted({*named, *[0] * may_add_up}):
            if whole in gone:
                continue
            shared = {
                at: count for at, count in counts.shared_with(whole).items() if at not in gone
            }
            parts = [at for at in shared if shared[at] == rows[at]]
            if whole in named or (len(parts) > 1 and counts.add_up_to(whole, parts)):
                gone.update(parts)
                yield from (Repeat(group[at].name, group[whole].name) for at in parts)
            rest = [at for at in shared if at not in parts]
            is_sum = len(rest) > 1 and rows[whole] == sum(rows[at] for at in shared)
            alike = [group[at].name for at in rest if is_sum or 2 * shared[at] >= rows[at]]
            if whole in named and not alike and counts.has_the_sums(whole, rest):
                alike = [group[at].name for at in rest]
            if whole in named and alike:
                one = group[whole]
                yield _doubled(one, f"{one.name} looks like the whole of {some_of(alike)}")


def _doubled(one: Written, likeness: str) -> Repeat:
    cause = f"{likeness}, but the rows are not all the same. They may be counted twice."
    return Repeat(one.name, doubt("doubled", cause, "To choose the tables, use --tables."))

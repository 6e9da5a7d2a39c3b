"""The review before every commit: what a converted unit has lost since its last version.

These are pure rules, the same for every kind of source.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Literal, NamedTuple

from ingest.core.editions import series_of, shared_start
from ingest.core.findings import (
    NEVER_ACCEPTED,
    NEVER_ALLOWED,
    Finding,
    about,
    doubt,
    doubts,
    note,
    settled,
)
from ingest.core.model import RESCUED, Review, ReviewTerms, Table
from ingest.core.text import plural, printable, some_of

MAX_SHRINK = 0.1
# A small table loses a tenth of its rows by chance.
_FEWEST_LOST_ROWS = 5
# The rows below a header that fit in a sheet, before and since Excel 2007.
_OLD_SHEET, _SHEET = 65_535, 1_048_575
_FEWEST_REPEATED_ROWS = 20

# Where new bytes end, if they are only the start of the last version's.
Cut = Literal["between rows", "in a row"]


class Baseline(NamedTuple):
    """The unit's current version. Names of columns are in lower case.

    `dropped_columns` are those that the unit or its dataset drops. The functions read the lake, so
    each is asked only where the new version gives a reason.
    """

    tables: Sequence[Table] = ()
    review: Review = Review()
    dropped_columns: Collection[str] = ()
    same_bytes: bool = False
    cut: Cut | None = None
    has_values: Callable[[Table, str], bool] = lambda table, _: table.rows > 0
    mostly_filled: Callable[[Table, Sequence[str]], Sequence[str]] = lambda *_: ()
    is_repeated: Callable[[], bool] = lambda: False


def review(
    name: str,
    tables: Sequence[Table],
    found: Sequence[Finding],
    old: Baseline,
    terms: ReviewTerms,
    accepted: Collection[str] = (),
) -> Review:
    """`found` comes from the listing, the download and the conversion. Any doubt left is a hold.

    `accepted` are the codes that a person has settled for these bytes.
    """
    restored = list(_restored_columns(name, tables, old, terms))
    wholes = {_key(table): table.whole for table in tables if table.whole}
    tables = [table.unfiltered() for table in tables]
    old = old._replace(tables=[t.unfiltered(old.review.wholes.get(_key(t))) for t in old.tables])
    pairs = _counterparts(old.tables, tables)
    findings = [*found, *_losses(name, tables, pairs, old, terms), *restored]
    if not old.same_bytes:
        findings += [*_full_sheets(name, tables, old), *_repeated(name, tables, old)]
    cleared = set(old.review.cleared_columns)
    findings = [
        each
        for each in findings
        if not (each.code == "looks-dropped" and each.subject.casefold() in cleared)
    ]
    accepted = {*accepted, *(old.review.accepted if old.same_bytes else ())}
    accepted &= {each.code for each in doubts(findings)} - NEVER_ACCEPTED
    if "looks-dropped" in accepted:
        cleared |= {each.subject.casefold() for each in findings if each.code == "looks-dropped"}
    is_reset = old.same_bytes or any(each.code == "rows-lost" for each in doubts(findings))
    findings = allowed(settled(findings, accepted, "It was accepted."), terms)
    if doubts(findings):
        findings.append(_changes(old.tables, tables))
    peaks = {_key(table): table.rows for table in tables}
    for before, after in () if is_reset else pairs:
        if after:
            peaks[_key(after)] = max(after.rows, _peak(before, old))
    return Review(
        findings=tuple(dict.fromkeys(about(name, findings))),
        accepted=tuple(sorted(accepted)),
        peaks={_key(each): peaks[_key(each)] for each in tables if peaks[_key(each)] > each.rows},
        wholes=wholes,
        cleared_columns=tuple(sorted(cleared)),
    )


def allowed(findings: Sequence[Finding], terms: ReviewTerms) -> list[Finding]:
    if terms.accept_shrink:
        findings = settled(findings, ["rows-lost"], "It was accepted with --accept-shrink.")
    return settled(findings, set(terms.allow) - NEVER_ALLOWED, "It is allowed by --allow.")


Pairs = Sequence[tuple[Table, Table | None]]


def _counterparts(before: Sequence[Table], after: Sequence[Table]) -> Pairs:
    """Each old table, with the new one of its name, or else with a renamed one of its columns."""
    if len(before) == len(after) == 1:
        return [(before[0], after[0])]
    free = {_key(table): table for table in after}
    found = {_key(table): free.pop(_key(table)) for table in before if _key(table) in free}
    renames = sorted(
        (
            (series_of(_key(old)) != series_of(key), -shared_start(_key(old), key)),
            (abs(new.rows - old.rows), _key(old), key),
        )
        for old in before
        if _key(old) not in found
        for key, new in free.items()
        if _columns([old]).keys() <= _columns([new]).keys()
    )
    for _, (_, old_key, key) in renames:
        if old_key not in found and key in free:
            found[old_key] = free.pop(key)
    return [(table, found.get(_key(table))) for table in before]


def _losses(
    name: str, tables: Sequence[Table], pairs: Pairs, old: Baseline, terms: ReviewTerms
) -> Iterator[Finding]:
    if old.same_bytes:  # The user reads them another way, which may change all but this.
        if _rows(old.tables) and not _rows(tables):
            yield doubt(
                "rows-lost", f"{name} fell from {plural(_rows(old.tables), 'row')} to none."
            )
        return
    if old.cut:
        cause = f"{name} is only the start of its last version, and ends {old.cut}."
        yield doubt("cut-row" if old.cut == "in a row" else "rows-lost", cause)
    # What had one row or none may have been an error itself, and this its repair.
    is_alien = _columns(old.tables).keys().isdisjoint(_columns(tables))
    if is_alien and _rows(old.tables) <= 1 < _rows(tables):
        return
    if lost := [before for before, after in pairs if not after]:
        names = some_of([printable(_key(table) or name) for table in lost])
        cause = f"{name} no longer has {plural(len(lost), 'table')}: {names}."
        yield doubt("tables-lost", cause) if _rows(lost) else note("tables-lost", cause)
    kept = [(a, b) for a, b in pairs if b and not (a.aside or b.aside)]
    shrunk: list[Finding] = []
    for before, after in kept:
        subject = name if len(pairs) == 1 else f"The table {printable(_key(after))} of {name}"
        shrunk += _rows_lost(subject, _peak(before, old), after.rows, terms)
        yield from _columns_lost(subject, before, after, old, terms)
        yield from _columns_emptied(subject, before, after, old)
    peak, rows = sum(_peak(a, old) for a, _ in kept), sum(b.rows for _, b in kept)
    yield from shrunk or _rows_lost(name, peak, rows, terms)


def _rows_lost(subject: str, peak: int, rows: int, terms: ReviewTerms) -> Iterator[Finding]:
    limit, fewest = terms.max_shrink, 1
    if limit is None:
        limit, fewest = MAX_SHRINK, _FEWEST_LOST_ROWS
    if peak and not rows:
        yield doubt("rows-lost", f"{subject} fell from {plural(peak, 'row')} to none.")
    elif peak - rows >= fewest and (peak - rows) / peak > limit:
        cause = f"{subject} shrank from {peak:,} to {plural(rows, 'row')}, more than {limit:.0%}."
        yield doubt("rows-lost", cause)


def _columns_lost(
    subject: str, before: Table, after: Table, old: Baseline, terms: ReviewTerms
) -> Iterator[Finding]:
    present = _columns([after]).keys() | {name.casefold() for name in terms.options.drop_columns}
    gone = [column for folded, column in _columns([before]).items() if folded not in present]
    if gone:
        names = printable(some_of(gone))
        cause = f"{subject} lacks {plural(len(gone), 'column')} that it had: {names}."
        had_values = any(old.has_values(before, column) for column in gone)
        yield doubt("columns-lost", cause) if had_values else note("columns-lost", cause)


def _columns_emptied(subject: str, before: Table, after: Table, old: Baseline) -> Iterator[Finding]:
    if not after.empty_columns or min(before.rows, after.rows) < _FEWEST_LOST_ROWS:
        return
    if emptied := old.mostly_filled(before, after.empty_columns):
        names = printable(some_of(emptied))
        cause = (
            f"{subject} has no values in {plural(len(emptied), 'column')} that had them: {names}."
        )
        yield doubt("columns-lost", cause)


def _full_sheets(name: str, tables: Sequence[Table], old: Baseline) -> Iterator[Finding]:
    """A spreadsheet that opens and saves a longer table drops the rest."""
    data = [table for table in tables if not table.aside]
    if len(data) == 1 and (
        data[0].rows == _SHEET or data[0].rows == _OLD_SHEET < _rows(old.tables)
    ):
        cause = f"{name} has {data[0].rows:,} rows, which is just what fits in a spreadsheet."
        yield doubt("rows-lost", cause, "Check whether its publisher cut it there.")


def _repeated(name: str, tables: Sequence[Table], old: Baseline) -> Iterator[Finding]:
    """An export that runs again may append to its file."""
    # An archive that gains a table has gained a snapshot.
    before = _rows(old.tables) * (len(tables) == len(old.tables))
    if before >= _FEWEST_REPEATED_ROWS and _rows(tables) > 1.8 * before and old.is_repeated():
        yield doubt("doubled", f"{name} now has the rows of its last version twice.")


def _restored_columns(
    name: str, tables: Sequence[Table], old: Baseline, terms: ReviewTerms
) -> Iterator[Finding]:
    columns = _columns(tables)
    # Converting the same bytes again shows nothing new of a column that is still published.
    published = _columns(old.tables) if old.same_bytes else {}
    restored = [
        column
        for folded, column in columns.items()
        if folded in old.dropped_columns and folded not in published
    ]
    # Options such as --no-header bring it back under another name.
    is_wider = old.same_bytes and len(columns) > len(published)
    if not restored and is_wider and not terms.options.drop_columns:
        restored = sorted(old.dropped_columns)
    if restored and not terms.restore_columns:
        unwanted = ",".join(sorted({*old.dropped_columns, *terms.options.drop_columns}))
        yield doubt(
            "dropped-column",
            f"{name} would bring back the dropped {some_of(restored)}.",
            f"Run with --drop-columns {printable(unwanted)} as before, or with --restore-columns "
            "to publish those values on purpose.",
        )


def _changes(before: Sequence[Table], after: Sequence[Table]) -> Finding:
    def size(tables: Sequence[Table]) -> str:
        members = f", {plural(len(tables), 'member')}" if max(len(before), len(after)) > 1 else ""
        return f"{plural(_rows(tables), 'row')}, {plural(len(_columns(tables)), 'column')}{members}"

    if not before:
        return note("changes", f"It has {size(after)}.")
    sentences = [f"Before: {size(before)}. After: {size(after)}."]
    members = [{_key(t): _key(t) for t in each if _key(t)} for each in (before, after)]
    for kind, (old, new) in ("Columns", map(_columns, (before, after))), ("Members", members):
        for verb, these, those in ("leave", old, new), ("come", new, old):
            if names := [name for folded, name in these.items() if folded not in those]:
                sentences.append(f"{kind} that {verb}: {printable(some_of(names))}.")
    return note("changes", " ".join(sentences))


def _key(table: Table) -> str:
    return (table.name or table.member or "").casefold()


def _peak(table: Table, old: Baseline) -> int:
    return old.review.peaks.get(_key(table), table.rows)


def _rows(tables: Sequence[Table]) -> int:
    return sum(table.rows for table in tables if not table.aside)


def _columns(tables: Sequence[Table]) -> dict[str, str]:
    """Names by their lower case, since queries take `CPF` and `cpf` for one column."""
    names = (column.name for table in tables for column in table.columns)
    return {name.casefold(): name for name in names if name != RESCUED}

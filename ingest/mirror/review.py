"""The review before every commit: whether a converted unit may be published.

These are pure rules, the same for every kind of source. Comparisons that only warn, and need the
whole dataset, wait for the job's end: see `lake.reports.outliers` and `lake.reports.doubles`.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from ingest.core.model import RESCUED, ReviewTerms, Table
from ingest.core.text import plural, printable, some_of
from ingest.formats import error_bodies
from ingest.formats.discovery import Skipped

# A smaller table halves by chance.
_FEWEST_ROWS_TO_HALVE = 10
_BINARY_NAME = re.compile(r"(?i)\.(dbc|dbf|zip|xlsx?|parquet)\Z")


class Candidate(NamedTuple):
    """A converted version. `text_tails` has the end of each text that was read, by its name."""

    name: str
    tables: Sequence[Table]
    text_tails: Mapping[str, bytes] = {}
    skipped: Sequence[Skipped] = ()


class Baseline(NamedTuple):
    """The unit's current tables, and the columns that it or its dataset drops, in lower case."""

    tables: Sequence[Table] = ()
    dropped_columns: Collection[str] = ()
    same_bytes: bool = False


class Findings(NamedTuple):
    """`hold` says why the version may not be published, and what to do."""

    hold: str | None
    warnings: list[str]


def review(new: Candidate, old: Baseline, terms: ReviewTerms) -> Findings:
    holds, warnings = [], list(_milder_signs(new, old, terms))
    state = _lake_state(bool(old.tables))
    if loss := next(_losses(new, old, terms), None):
        if terms.accept_shrink:
            warnings = [loss]
        else:
            holds.append(hold_reason(loss, is_published=bool(old.tables)))
    if not terms.restore_columns and (restored := _restored_columns(new, old, terms)):
        unwanted = ",".join(sorted({*old.dropped_columns, *terms.options.drop_columns}))
        holds.append(
            f"{new.name} would bring back the dropped {some_of(restored)}. {state} Run with "
            f"--drop-columns {printable(unwanted)} as before, or with --restore-columns to "
            "publish those values on purpose."
        )
    return Findings(" ".join(holds) or None, warnings)


def hold_reason(loss: str, *, is_published: bool) -> str:
    return (
        f"{loss} {_lake_state(is_published)} Check the file at its origin: it is fetched again "
        "when it changes. If it is right as it is, run with --accept-shrink."
    )


def _lake_state(is_published: bool) -> str:
    return "The old version stays." if is_published else "Nothing was published."


def _restored_columns(new: Candidate, old: Baseline, terms: ReviewTerms) -> list[str]:
    columns = _columns(new.tables)
    # Converting the same bytes again shows nothing new of a column that is still published.
    published = _columns(old.tables) if old.same_bytes else {}
    restored = [
        name
        for folded, name in columns.items()
        if folded in old.dropped_columns and folded not in published
    ]
    # Options such as --no-header bring it back under another name.
    is_wider = old.same_bytes and len(columns) > len(published)
    if not restored and is_wider and not terms.options.drop_columns:
        return sorted(old.dropped_columns)
    return restored


def _losses(new: Candidate, old: Baseline, terms: ReviewTerms) -> Iterator[str]:
    """Signs that good data would be replaced by bad, the plainest first."""
    if not old.same_bytes:  # Those were accepted once, and now the user reads them another way.
        yield from _error_texts(new, old)
        yield from _tables_lost_to_bad_members(new, old)
    for name, before, after in _counterparts(new, old):
        if _rows(before) and not _rows(after):
            yield f"{name} fell from {plural(_rows(before), 'row')} to none."
        # What had one row or none may have been an error itself, and this its repair.
        is_repair = _rows(before) <= 1 and _rows(after) > _rows(before)
        if not (old.same_bytes or is_repair or _columns(before).keys() & _columns(after).keys()):
            yield f"{name} shares no column with its last version."
    rows_before, rows, limit = _rows(old.tables), _rows(new.tables), terms.max_shrink
    if limit is not None and rows_before and (rows_before - rows) / rows_before > limit:
        yield f"{new.name} shrank from {rows_before:,} to {rows:,} rows, more than {limit:.0%}."


def _error_texts(new: Candidate, old: Baseline) -> Iterator[str]:
    for name, tail in new.text_tails.items():
        if error := error_bodies.error_in(tail):
            yield f"{name} {error}"
        elif old.tables or _rows(new.tables) > 1:
            continue
        elif _BINARY_NAME.search(name):
            yield f"{name} is a short text, not the kind of file that its name says."
        elif not _rows(new.tables) and len(_columns(new.tables)) == 1 and b"\n" not in tail:
            yield f"{name} is a single word, not a table."


def _tables_lost_to_bad_members(new: Candidate, old: Baseline) -> Iterator[str]:
    lost = _lost_tables(new, old)
    for member in new.skipped:
        was_table = any(f"{name}_".startswith(f"{member.table.casefold()}_") for name in lost)
        # Members whose names carry a date are renamed with each version.
        if (was_table or member.suspect) and (
            len(new.tables) < len(old.tables) or (was_table and member.suspect)
        ):
            yield f"{new.name} would lose a table, since {printable(member.name)} is {member.what}."


def _milder_signs(new: Candidate, old: Baseline, terms: ReviewTerms) -> Iterator[str]:
    if old.same_bytes:
        return
    if not old.tables and new.text_tails and not _rows(new.tables):
        yield "It has a header and no rows."
    if len(new.tables) < len(old.tables):
        lost = _lost_tables(new, old)
        yield f"It no longer has {plural(len(lost), 'table')}: {some_of(lost)}."
    unwanted = {name.casefold() for name in terms.options.drop_columns}
    for name, before, after in _counterparts(new, old):
        if _rows(before) >= max(2 * _rows(after), _FEWEST_ROWS_TO_HALVE):
            yield f"{name} shrank from {_rows(before):,} to {plural(_rows(after), 'row')}."
        present = _columns(after).keys() | unwanted
        if gone := [column for folded, column in _columns(before).items() if folded not in present]:
            yield f"{name} lacks {plural(len(gone), 'column')} that it had: {some_of(gone)}."


def _counterparts(
    new: Candidate, old: Baseline
) -> Iterator[tuple[str, Sequence[Table], Sequence[Table]]]:
    """What to compare, with its name: each table that kept its name, or else the whole unit."""
    before, after = _by_name(old.tables), _by_name(new.tables)
    if len(before) > 1 or len(after) > 1:
        for name in sorted(before.keys() & after.keys()):
            yield f"The table {name} of {new.name}", [before[name]], [after[name]]
        if before.keys() & after.keys():
            return
    if before:
        yield new.name, old.tables, new.tables


def _lost_tables(new: Candidate, old: Baseline) -> list[str]:
    return sorted(_by_name(old.tables).keys() - _by_name(new.tables).keys())


def _by_name(tables: Sequence[Table]) -> dict[str, Table]:
    return {(table.name or table.member or "").casefold(): table for table in tables}


def _rows(tables: Sequence[Table]) -> int:
    return sum(table.rows for table in tables)


def _columns(tables: Sequence[Table]) -> dict[str, str]:
    """Names by their lower case, since queries take `CPF` and `cpf` for one column."""
    names = (column.name for table in tables for column in table.columns)
    return {name.casefold(): name for name in names if name != RESCUED}

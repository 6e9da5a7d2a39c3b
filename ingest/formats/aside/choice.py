"""Setting tables aside: hidden sheets, dictionaries, notes, and what repeats other tables."""

from collections.abc import Sequence

from ingest.core.findings import Finding, doubts, note, settled
from ingest.core.model import Table
from ingest.core.value import replace
from ingest.formats.aside.documentation import kind_of_documentation
from ingest.formats.aside.repeats import find_repeats
from ingest.formats.aside.written import Written

_LEAKS = {"looks-dropped"}


def with_some_aside(written: Sequence[Written]) -> list[Table]:
    """The same tables, in order. At least one stays."""
    if len(written) < 2:
        return [one.table for one in written]
    reasons = _not_data(written)
    rivals: dict[str, Finding] = {}
    for repeat in find_repeats([one for one in written if one.name not in reasons]):
        if isinstance(repeat.found, Finding):
            rivals[repeat.name] = repeat.found
        else:
            reasons[repeat.name] = f"its rows are all in {repeat.found}"
    return [
        _aside(one.table, reasons[one.name])
        if one.name in reasons
        else _with(one.table, rivals.get(one.name))
        for one in written
    ]


def _not_data(written: Sequence[Written]) -> dict[str, str]:
    """Why each such table is none, by its name."""
    kinds = {one.name: kind_of_documentation(one, written) for one in written}
    data = [one for one in written if not kinds[one.name]]
    if any(one.table.rows and not one.is_hidden for one in data):
        kinds |= {one.name: "a hidden sheet" for one in data if one.is_hidden}
    return {name: f"it is {kind}" for name, kind in kinds.items() if kind} if data else {}


def _aside(table: Table, reason: str) -> Table:
    how = f'In a lake, read it as "DATASET/{table.name}".'
    found = note("set-aside", f"{table.name} is no part of the dataset's rows, as {reason}.", how)
    # How it was read cannot make the dataset wrong. It can still leak.
    harmless = {each.code for each in doubts(table.findings)} - _LEAKS
    findings = settled(table.findings, harmless, "The table is set aside.")
    return replace(table, aside=True, findings=(found, *findings))


def _with(table: Table, finding: Finding | None) -> Table:
    return replace(table, findings=(*table.findings, finding)) if finding else table

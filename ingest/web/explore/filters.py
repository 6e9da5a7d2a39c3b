"""A form's filters as conditions, and in words. No text of the caller's enters SQL unquoted."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date

from ingest.analysis.columns import AskableColumn
from ingest.core.errors import UsageError
from ingest.core.text import fold
from ingest.lake.query.duckdb_view import literal
from ingest.web.explore.address import Narrowing
from ingest.web.explore.answer import Choices
from ingest.web.language import gettext as _

# 1.234 is over a thousand in Brazil, and less than 2 elsewhere.
_AMBIGUOUS = re.compile(r"-?[1-9][0-9]{0,2}[.,][0-9]{3}")


def with_codes(given: Narrowing, choices: Choices) -> Narrowing:
    """A person may type a name in place of its code, or several codes with commas."""
    by_name: dict[str, list[str]] = {}
    for code, label in choices.labels.items():
        for name in {fold(code), fold(label)}:
            by_name.setdefault(name, []).append(code)

    def codes(text: str) -> list[str]:
        parts = [by_name.get(fold(part.strip()), []) for part in text.split(",")]
        listed = [code for part in parts for code in part] if all(parts) else [text]
        return [text] if text in choices.labels else by_name.get(fold(text.strip()), listed)

    chosen = [code for text in given.values.get("in", ()) for code in codes(text)]
    return given._replace(values=given.values | {"in": list(dict.fromkeys(chosen))})


def conditions(given: Narrowing, column: AskableColumn, choices: Choices) -> Iterator[str]:
    cell = column.quoted
    if listed := ", ".join(map(literal, given.values.get("in", ()))):
        others = f"({cell} NOT IN ({listed}) OR {cell} IS NULL)"
        yield others if given.is_inverted else f"{cell} IN ({listed})"
    for start in given.values.get("starts_with", ()):
        yield f"starts_with({cell}::VARCHAR, {literal(start)})"
    for end in given.values.get("at_least", ()):
        yield _bound(column, choices, ">=", end.strip())
    for end in given.values.get("at_most", ()):
        yield _bound(column, choices, "<=", end.strip())


def in_words(given: Narrowing, choices: Choices) -> Iterator[str]:
    name, values = choices.field.heading, given.values
    if chosen := ", ".join(choices.labels.get(it) or it for it in values.get("in", ())):
        yield (
            _("%(name)s: all but %(values)s", name=name, values=chosen)
            if given.is_inverted
            else f"{name}: {chosen}"
        )
    yield from (
        _("%(name)s starts with %(value)s", name=name, value=it)
        for it in values.get("starts_with", ())
    )
    yield from (f"{name} ≥ {it}" for it in values.get("at_least", ()))
    yield from (f"{name} ≤ {it}" for it in values.get("at_most", ()))


def _bound(column: AskableColumn, choices: Choices, sign: str, end: str) -> str:
    """Text is never compared as text, in which 9 comes after 60, and I251 after I25."""
    if not choices.order:
        raise UsageError(
            _(
                "%(column)s holds text, which has no from and to. Choose its values, or say what "
                "they start with.",
                column=column.name,
            )
        )
    if choices.order == "date":
        with suppress(ValueError):
            return f"TRY_CAST({column.quoted} AS DATE) {sign} '{date.fromisoformat(end)}'"
    elif re.fullmatch(r"-?[0-9]{1,18}([.,][0-9]{1,12})?", end) and not _AMBIGUOUS.fullmatch(end):
        cell = f"TRY_CAST({column.quoted} AS DOUBLE)" if choices.is_text else column.quoted
        return f"{cell} {sign} {end.replace(',', '.')}"
    raise UsageError(
        _(
            "“%(value)s” does not fit %(column)s. Write a number with no mark for thousands, as "
            "1500 or 2.5, and a date as 2024-01-31.",
            value=end[:80],
            column=column.name,
        )
    )

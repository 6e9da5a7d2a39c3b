"""Titles and notes in which a publisher says that the table lacks some of its rows."""

import re
from collections.abc import Iterable

from ingest.core.findings import Finding, doubt
from ingest.core.text import fold
from ingest.formats.tables.words import Row, filled

_LONGEST = 300
_ROWS = "(rows?|records?|results?|entries|linhas?|registros?|resultados?)"
_NUMBER = r"(\d[\d.,]{0,14})"
_CUT = re.compile(
    rf"\b({_ROWS}|output|consulta|exportacao|arquivo) (\w+ )?trunca(ted|d[oa]s?)\b"
    r"|exceeded the (allowed|maximum)|excede(u|ram) o (volume|limite)"
    rf"|\b(only|showing|apenas|somente|exibindo|mostrando) (the|[oa]s) (first|primeir[oa]s)"
    rf" {_NUMBER} {_ROWS}|\b(consulta|exportacao|resultado) limitad[oa] a {_NUMBER} {_ROWS}"
)
_PART_OF = re.compile(
    rf"(?:page|pagina|(?:showing|exibindo|mostrando)(?: (?:de )?\d+ (?:to|a|ate|-))?)"
    rf" {_NUMBER} (?:of|de) {_NUMBER}"
)
# As database clients print it.
_COUNT = re.compile(rf"\({_NUMBER} (?:rows|linhas)\b.*\)|{_NUMBER} rows selected\.?")


def doubts_of_cut(titles: Iterable[Row], notes: Iterable[Row], most_rows: int) -> list[Finding]:
    """`most_rows` is no less than the table's rows."""
    below = list(map(_text, notes))
    is_cut = any(map(_CUT.search, [*map(_text, titles), *below]))
    parts = [found for text in below if (found := _PART_OF.match(text))]
    counts = [found[1] or found[2] for text in below if (found := _COUNT.fullmatch(text))]
    is_part = any(_integer(found[1]) < _integer(found[2]) for found in parts[-1:])
    if not (is_cut or is_part or any(_integer(count) > most_rows for count in counts)):
        return []
    cause = "A title or a note of the table says that it has only some of its rows."
    return [doubt("one-page", cause, "Export it again in parts, or with a higher limit.")]


def _text(row: Row) -> str:
    return fold(",".join(filled(row))[:_LONGEST])


def _integer(text: str) -> int:
    return int(re.sub(r"\D", "", text))
